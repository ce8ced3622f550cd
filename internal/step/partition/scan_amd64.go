//go:build !purego

package partition

import "golang.org/x/sys/cpu"

var hasAVX2 = cpu.X86.HasAVX2

// skipInside returns a number of leading points that are all inside the box.
func skipInside(points []Point, box *Box) int {
	if !hasAVX2 {
		return 0
	}
	return skipInsideAVX2(points, box)
}

// skipInsideAVX2 tests whole blocks of eight points, and stops at the first with one outside.
//
//go:noescape
func skipInsideAVX2(points []Point, box *Box) int
