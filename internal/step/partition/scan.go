package partition

import "math"

// FirstOutside returns the index of the first point that the box does not hold or whose Z is not finite, or len(points).
// Every moving entity passes through here in every tick.
func FirstOutside(points []Point, box *Box) int {
	inside := skipInside(points, box)
	return inside + firstOutsidePortable(points[inside:], box)
}

// Outside has a bit for each of up to 64 points that FirstOutside would stop at. It takes no branch on any.
func Outside(points []Point, box *Box) (mask uint64) {
	b := *box
	for i := range points {
		p := &points[i]
		inside := oneIf(p[0] >= b.MinX) & oneIf(p[0] < b.MaxX) & oneIf(p[1] >= b.MinY) & oneIf(p[1] < b.MaxY) & oneIf(math.Abs(p[2]) <= math.MaxFloat64)
		mask |= (inside ^ 1) << (i & 63)
	}
	return mask
}

func oneIf(b bool) uint64 {
	if b {
		return 1
	}
	return 0
}

func firstOutsidePortable(points []Point, box *Box) int {
	b := *box
	for i := range points {
		if p := &points[i]; !b.Holds(p) {
			return i
		}
	}
	return len(points)
}

// Holds reports whether a point is in the box, at a finite height.
func (b *Box) Holds(p *Point) bool { return b.Contains(p[0], p[1]) && p[2]*0 == 0 }
