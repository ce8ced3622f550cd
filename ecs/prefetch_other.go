//go:build !(amd64 || arm64) || purego

package ecs

import "unsafe"

func prefetch(unsafe.Pointer) {}
