// Package arm64 tests that a plain arm64 build computes the same bits as an amd64 one. It runs on amd64 Linux,
// with THRONG_TEST_ARM64 set to an emulator such as qemu-aarch64. Without that it skips, since the build takes minutes.
package arm64
