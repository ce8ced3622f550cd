package mesh

import (
	"math"

	"github.com/throng-sim/throng/gameplay/internal/vec"
)

// Floor is a mesh with some of its doors closed.
type Floor struct {
	*Mesh
	Closed *Doors
}

// Spot is a point on a floor, with a triangle that has it.
type Spot struct {
	Point
	Triangle int32
}

// opens reports whether the triangle of a half-edge can be entered. With no floor, any can.
func (f *Floor) opens(h int32) bool { return h != none && (f == nil || f.open(h/3)) }

func (f *Floor) open(t int32) bool {
	c := f.cells[t]
	if c.doorway != 0 {
		for _, door := range f.doorways[c.doorway] {
			if f.Closed.Has(int(door)) {
				return false
			}
		}
	}
	return c.piece != 0
}

// Find returns the spot at a point, unless that is in a wall. It tries a triangle first, which may be any number.
func (f *Floor) Find(p Point, guess int32) (Spot, bool) {
	if guess >= 0 && int(guess) < len(f.cells) && f.holds(guess, p) && f.open(guess) {
		return Spot{p, guess}, true
	}
	t := f.locate(p)
	if f.open(t) {
		return Spot{p, t}, true
	}
	for h := 3 * t; h < 3*t+3; h++ {
		if from, to := f.ends(h); side(from, to, p) == 0 && f.holds(t, p) { // It may be on the face of the wall.
			s, found := f.Nearest(p, nil)
			return s, found && s.Point == p
		}
	}
	return Spot{}, false
}

// Place is like Find, but takes the nearest spot for a point in a wall. It fails only if closed doors leave none.
func (f *Floor) Place(p Point, guess int32) (Spot, bool) {
	if s, ok := f.Find(p, guess); ok {
		return s, true
	}
	return f.Nearest(p, nil)
}

// Goal returns the spot at a point. For one in a wall, it returns the nearest on the start's piece of the ground.
func (f *Floor) Goal(start Spot, p Point) Spot {
	s, ok := f.Find(p, start.Triangle)
	if !ok {
		s, _ = f.Nearest(p, &start)
	}
	return s
}

// Move is Slide from a place that may be in a wall. From there, it goes to the nearest spot instead.
func (f *Floor) Move(guess int32, from, to vec.V) (Spot, vec.V) {
	if s, ok := f.Find(At(from), guess); ok {
		return f.Slide(s, from, to)
	}
	if s, ok := f.Nearest(At(from), nil); ok {
		return s, s.Metres()
	}
	return Spot{}, from
}

// Reach returns the spot at a point if a straight line leads there.
func (f *Floor) Reach(from Spot, to Point) (Spot, bool) {
	t, wall := f.trace(from.Triangle, from.Point, to, f)
	return Spot{to, t}, wall == none
}

// clearance is how far before a wall a move ends, in metres. It is more than rounding takes.
const clearance = 0.001

// Slide moves from a place, which is at a spot, towards another. What a wall takes from the move is lost, and the rest goes along it.
func (f *Floor) Slide(spot Spot, from, to vec.V) (Spot, vec.V) {
	first := to
	for attempt := range 3 {
		t, wall := f.trace(spot.Triangle, spot.Point, At(to), f)
		if wall == none {
			return Spot{At(to), t}, to
		}
		a, b := f.ends(wall)
		into := b.float().Sub(a.float()).Unit().Right()
		depth, gap := to.Sub(a.Metres()).Dot(into)+clearance, a.Metres().Sub(from).Dot(into)-clearance
		if attempt == 0 {
			if first = from; gap > 0 && depth > 0 {
				first = from.Add(to.Sub(from).Scale(gap / (gap + depth)))
			}
		}
		to = to.Sub(into.Scale(max(depth, clearance)))
	}
	if end, ok := f.Reach(spot, At(first)); ok { // It has run into a corner.
		return end, first
	}
	return spot, from
}

// Nearest returns the spot that is closest to a point, to a millimetre or two. Given another spot, it looks only on that one's piece of the ground.
func (f *Floor) Nearest(p Point, like *Spot) (Spot, bool) {
	s := f.begin()
	defer f.end(s)
	visit := func(t int32) {
		if s.index[3*t] != 0 {
			return
		}
		n := node{edge: 3 * t, at: p.float()}
		least := 0.0
		if !f.holds(t, p) {
			least = math.Inf(1)
			for h := 3 * t; h < 3*t+3; h++ {
				a, b := f.ends(h)
				if at := p.float().OnSegment(a.float(), b.float()); at.Sub(p.float()).Len() < least {
					n.at, least = at, at.Sub(p.float()).Len()
				}
			}
		}
		s.push(n, least)
	}
	for visit(f.locate(p)); len(s.heap) > 0; {
		n := s.nodes[s.pop()]
		if t := n.edge / 3; f.open(t) && (like == nil || f.cells[t].piece == f.cells[like.Triangle].piece) {
			return f.within(t, n.at), true
		}
		for _, h := range f.halves[n.edge:][:3] {
			if h.twin != none {
				visit(h.twin / 3)
			}
		}
	}
	return Spot{}, false
}

// within returns an open spot by a place on a triangle, given in millimetres. In a sliver that may be as far as its corner.
func (f *Floor) within(t int32, at vec.V) Spot {
	x, y := int32(math.Floor(at.X)), int32(math.Floor(at.Y))
	best, least := Spot{}, math.Inf(1)
	try := func(s Spot) {
		if distance := s.float().Sub(at).Len(); distance < least {
			best, least = s, distance
		}
	}
	for i := range int32(4) {
		if p := (Point{x + i%2, y + i/2}); f.holds(t, p) {
			try(Spot{p, t})
		}
	}
	if !math.IsInf(least, 1) {
		return best
	}
	for _, h := range f.halves[3*t:][:3] {
		corner := Spot{h.from, t}
		try(corner)
		for i := range int32(16) {
			if s, ok := f.Reach(corner, Point{x + i%4 - 1, y + i/4 - 1}); ok {
				try(s)
			}
		}
	}
	return best
}
