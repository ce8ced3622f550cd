package mesh

import (
	"math"
	"slices"

	"github.com/throng-sim/throng/gameplay/internal/vec"
)

// Outcome is how a search for a path has ended.
type Outcome uint8

const (
	// NoWay means that there is none.
	NoWay Outcome = iota
	// Found means that the path leads to the goal.
	Found
	// Partial means that the steps ran out. The path leads to the place nearest the goal that the search has come to.
	Partial
)

// Path describes what a search has found.
type Path struct {
	Outcome Outcome
	// Corners counts all its points but the start, and Steps the triangles that the search has entered.
	Corners, Steps int
	// Length is in metres.
	Length float64
}

// haste weighs the distance that is left against that already gone. Above 1, a search takes far fewer steps for a slightly longer path.
const haste = 1.25

// Path searches for at most so many steps. It yields the corners in order, with their numbers.
// The same arguments always give the same path.
func (f *Floor) Path(from, to Spot, steps int, yield func(int, Point)) (path Path) {
	if !f.Connected(from, to) {
		return Path{}
	}
	s := f.begin()
	defer f.end(s)
	s.portals, path.Outcome = s.portals[:0], Found
	if _, straight := f.Reach(from, to.Point); !straight {
		var last int32
		if last, path.Outcome, path.Steps = f.explore(s, from, to, steps); path.Outcome == NoWay {
			return path
		}
		if path.Outcome == Partial {
			to = f.within(s.nodes[last].edge/3, s.nodes[last].at)
		}
		for ; last != none; last = s.nodes[last].parent {
			left, right := f.ends(s.nodes[last].edge)
			s.portals = append(s.portals, portal{left, right}) //hotloop:allow it keeps its capacity
		}
		slices.Reverse(s.portals)
	}
	s.portals = append(s.portals, portal{to.Point, to.Point}) //hotloop:allow it keeps its capacity
	for at, rest := from.Point, s.portals; len(rest) > 0; {
		corner, passed := pull(at, rest)
		if corner != at || path.Corners == 0 && passed == len(rest) {
			if yield != nil {
				yield(path.Corners, corner) //hotloop:allow once for each corner of a search
			}
			path.Corners++
			path.Length += corner.Metres().Sub(at.Metres()).Len()
		}
		at, rest = corner, rest[passed:]
	}
	return path
}

// explore is A* over half-edges. It returns the last node of the way.
func (f *Floor) explore(s *search, from, to Spot, steps int) (last int32, outcome Outcome, taken int) {
	goal := to.float()
	for h := 3 * from.Triangle; h < 3*from.Triangle+3; h++ {
		f.offer(s, h, none, from.float(), 0, goal)
	}
	for least := math.Inf(1); len(s.heap) > 0; {
		i := s.pop()
		n := s.nodes[i]
		if s.index[n.edge] != i+1 {
			continue // A shorter way has replaced it.
		}
		if n.edge/3 == to.Triangle {
			return i, Found, taken
		}
		if rest := goal.Sub(n.at); rest.Dot(rest) < least {
			last, least = i, rest.Dot(rest)
		}
		if taken++; taken > steps {
			return last, Partial, taken
		}
		s.nodes[i].done = true
		f.offer(s, next(n.edge), i, n.at, n.length, goal)
		f.offer(s, previous(n.edge), i, n.at, n.length, goal)
	}
	return none, NoWay, taken
}

// offer notes the way over a half-edge, unless a shorter one is known.
func (f *Floor) offer(s *search, h, parent int32, at vec.V, length float64, goal vec.V) {
	twin := f.halves[h].twin
	known := s.index[twin] - 1
	if known != none && s.nodes[known].done || !f.open(twin/3) {
		return
	}
	a, b := f.ends(h)
	via := crossing(at, goal, a.float(), b.float())
	length += via.Sub(at).Len()
	rest := goal.Sub(via).Len()
	if known == none || length+rest < s.nodes[known].length+goal.Sub(s.nodes[known].at).Len() {
		s.push(node{at: via, length: length, edge: twin, parent: parent}, length+float64(haste*rest))
	}
}

// crossing returns the point of the segment ab over which the way from p to q is shortest.
func crossing(p, q, a, b vec.V) vec.V {
	span := b.Sub(a)
	p, q = p.Sub(a), q.Sub(a)
	offP, offQ := math.Abs(p.Dot(span.Right())), math.Abs(q.Dot(span.Right()))
	part := (float64(p.Dot(span)*offQ) + float64(q.Dot(span)*offP)) / ((offP + offQ) * span.Dot(span))
	if !(part > 0) { // also if all four are in line
		return a
	}
	return a.Add(span.Scale(min(part, 1)))
}

// portal is an edge that a path passes, as one sees it on the way.
type portal struct{ left, right Point }

// pull returns the first corner of a string that is drawn tight through some portals, and how many of them lie before it.
// The last portal is the goal.
func pull(from Point, portals []portal) (corner Point, passed int) {
	left, right, leftAt, rightAt := from, from, 0, 0
	for i, p := range portals {
		if side(from, right, p.right) >= 0 {
			if side(from, left, p.right) > 0 {
				return left, leftAt + 1
			}
			right, rightAt = p.right, i
		}
		if side(from, left, p.left) <= 0 {
			if side(from, right, p.left) < 0 {
				return right, rightAt + 1
			}
			left, leftAt = p.left, i
		}
	}
	return portals[len(portals)-1].left, len(portals)
}
