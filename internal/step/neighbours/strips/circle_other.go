//go:build !amd64 || purego

package strips

// InCircle returns a bit for each of 1 to 64 items whose squared distance from (x, y) is at most limit.
func InCircle(items []Item, x, y, limit float64) uint64 { return inCirclePortable(items, x, y, limit) }
