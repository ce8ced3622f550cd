package mesh

// none stands for no triangle or half-edge.
const none = -1

// triangles is a triangulation of a rectangle. Triangle t has the half-edges 3t, 3t+1 and 3t+2, anticlockwise.
type triangles struct {
	points []Point
	halves []half
}

// half is one side of an edge, with its triangle on the left.
type half struct {
	// from is the point where it starts, which is also points[corner].
	from   Point
	corner int32
	// twin is the other side, or none on the rectangle.
	twin int32
}

func next(h int32) int32 {
	if h%3 == 2 {
		return h - 2
	}
	return h + 1
}

func previous(h int32) int32 {
	if h%3 == 0 {
		return h + 2
	}
	return h - 1
}

func (m *triangles) ends(h int32) (from, to Point) { return m.halves[h].from, m.halves[next(h)].from }

// holds reports whether a point is in a triangle or on its edge.
func (m *triangles) holds(t int32, p Point) bool {
	h := m.halves[3*t : 3*t+3]
	return side(h[0].from, h[1].from, p) >= 0 && side(h[1].from, h[2].from, p) >= 0 && side(h[2].from, h[0].from, p) >= 0
}

// trace follows the segment from p, which is in triangle t, to q. It returns the last triangle, and the half-edge
// that has stopped it or none. A segment may touch what it cannot enter. Without a floor, only the rectangle stops it.
func (m *triangles) trace(t int32, p, q Point, floor *Floor) (last, wall int32) {
	for {
		exit, corner := m.exit(t, p, q)
		switch {
		case exit == none:
			return t, none
		case corner != none:
			found, wall := m.turn(corner, q, floor)
			if found == none {
				return t, wall
			}
			t = found
		case !floor.opens(m.halves[exit].twin):
			return t, exit
		default:
			t = m.halves[exit].twin / 3
		}
	}
}

// exit returns the half-edge by which the segment leaves a triangle, or none if it ends there.
// If it leaves through a corner, it also returns the half-edge that starts at that one.
func (m *triangles) exit(t int32, p, q Point) (exit, corner int32) {
	for h := 3 * t; h < 3*t+3; h++ {
		a, b := m.ends(h)
		if side(a, b, q) >= 0 {
			continue
		}
		switch right, left := side(p, q, a), side(p, q, b); {
		case right > 0 || left < 0:
		case right == 0:
			return h, h
		case left == 0:
			return h, next(h)
		default:
			return h, none
		}
	}
	return none, none
}

// turn looks round the start of a half-edge for the triangle that leads towards q. If walls bar both ways, it returns one of them.
func (m *triangles) turn(start int32, q Point, floor *Floor) (t, wall int32) {
	wall = none
	for _, clockwise := range [2]bool{false, true} {
		for h := start; ; {
			at, right := m.ends(h)
			if side(at, right, q) >= 0 && side(at, m.halves[previous(h)].from, q) <= 0 {
				return h / 3, none
			}
			over := h
			if !clockwise {
				over = previous(h)
			}
			if h = m.halves[over].twin; !floor.opens(h) {
				if a, b := m.ends(over); wall == none || side(a, b, q) < 0 {
					wall = over
				}
				break
			}
			if clockwise {
				h = next(h)
			}
		}
	}
	return none, wall
}
