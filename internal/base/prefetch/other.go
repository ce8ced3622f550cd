//go:build !(amd64 || arm64) || purego

package prefetch

func line(uintptr)       {}
func lines(_, _ uintptr) {}
func pair(_, _ uintptr)  {}
