package partition

// FirstOutside returns the index of the first point that the box does not hold or whose Z is not finite, or len(points).
// Every moving entity passes through here in every tick.
func FirstOutside(points []Point, box *Box) int {
	inside := skipInside(points, box)
	return inside + firstOutsidePortable(points[inside:], box)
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
