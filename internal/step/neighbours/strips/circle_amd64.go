//go:build !purego

package strips

import "golang.org/x/sys/cpu"

var hasAVX2 = cpu.X86.HasAVX2

// InCircle returns a bit for each of 1 to 64 items whose squared distance from (x, y) is at most
// limit. Whether a candidate is inside is close to random, so a branch for each would be
// mispredicted often enough to cost more than the arithmetic.
func InCircle(items []Item, x, y, limit float64) uint64 {
	if !hasAVX2 || cap(items)-len(items) < Slack {
		return inCirclePortable(items, x, y, limit)
	}
	return inCircleAVX2(&items[0], len(items), x, y, limit) & (1<<len(items) - 1)
}

// inCircleAVX2 tests n items, rounded up to a multiple of four.
//
//go:noescape
func inCircleAVX2(items *Item, n int, x, y, limit float64) uint64
