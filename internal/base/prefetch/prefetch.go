// Package prefetch asks the processor for memory that will soon be used. A world is larger than the
// caches, and a loop that asks ahead waits for many misses at once. Nothing here reads, so nothing can race or fault.
package prefetch

import "unsafe"

// Line asks for the cache line of a value.
func Line[T any](p *T) { line(uintptr(unsafe.Pointer(p))) }

// Ends asks for the first and the last of some bytes.
func Ends(address, size uintptr) { pair(address, address+size-1) }

// Ahead asks for the line that lies so many bytes into a buffer. That may be past its end.
func Ahead(buffer []byte, offset int) {
	line(uintptr(unsafe.Pointer(unsafe.SliceData(buffer))) + uintptr(offset))
}

// All asks for a whole slice.
func All[T any](s []T) {
	if len(s) > 0 {
		start := uintptr(unsafe.Pointer(&s[0]))
		lines(start&^63, start+uintptr(len(s))*unsafe.Sizeof(s[0]))
	}
}
