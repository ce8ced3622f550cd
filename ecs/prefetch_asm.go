//go:build (amd64 || arm64) && !purego

package ecs

import "unsafe"

// prefetch asks the processor for a cache line. It reads nothing, so it cannot race.
//
//go:noescape
func prefetch(p unsafe.Pointer)
