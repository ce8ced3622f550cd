package arm64

import (
	"os"
	"testing"

	"github.com/throng-sim/throng/internal/testing/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// nodes returns the commands that start the stock node on this machine and on the emulated one.
func nodes(t *testing.T) (native, emulated []string) {
	emulator := os.Getenv("THRONG_TEST_ARM64")
	if emulator == "" {
		t.Skip("set THRONG_TEST_ARM64 to an emulator, such as qemu-aarch64")
	}
	t.Parallel()
	return []string{harness.Build(t, "./cmd/node")}, []string{emulator, harness.BuildFor(t, "arm64", "./cmd/node")}
}

// run returns what a node prints before it exits.
func run(t *testing.T, command []string, args ...string) string {
	t.Helper()
	n := harness.Lone(t, "", args...)
	n.Command = command
	n.Start()
	return output(t, n)
}

func output(t *testing.T, n *harness.Node) string {
	t.Helper()
	code, stdout := n.Wait()
	if code != 0 || stdout == "" {
		t.Fatalf("%v exited with code %d: %s", n.Command, code, stdout)
	}
	return stdout
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}
