//go:build !amd64 || purego

package partition

// skipInside returns a number of leading points that are all inside the box.
func skipInside([]Point, *Box) int { return 0 }
