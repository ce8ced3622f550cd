//go:build (amd64 || arm64) && !purego

package prefetch

func line(address uintptr)

// lines asks for at least one.
func lines(from, to uintptr)

func pair(first, second uintptr)
