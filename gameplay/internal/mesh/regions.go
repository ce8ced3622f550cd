package mesh

import (
	"math"
	"slices"

	"github.com/throng-sim/throng/gameplay/internal/vec"
)

// paint calls fn once for each region between the outlines, with its triangles and the shapes that wind round it, in their order.
func (b *builder) paint(fn func(triangles []int32, around []winding)) {
	type entry struct {
		triangle int32
		around   []winding
	}
	seen := make([]bool, len(b.halves)/3)
	var region []int32
	for todo := []entry{{b.out[0] / 3, nil}}; len(todo) > 0; todo = todo[1:] {
		at := todo[0]
		if seen[at.triangle] {
			continue
		}
		seen[at.triangle], region = true, append(region[:0], at.triangle)
		for i := 0; i < len(region); i++ {
			for h := 3 * region[i]; h < 3*region[i]+3; h++ {
				twin := b.halves[h].twin
				if twin == none || seen[twin/3] {
					continue
				}
				if e := b.pairAt(h); b.fixed[e] != nil {
					todo = append(todo, entry{twin / 3, step(at.around, b.fixed[e], b.halves[twin].corner == e[0])})
				} else {
					seen[twin/3], region = true, append(region, twin/3)
				}
			}
		}
		fn(region, at.around)
	}
}

// step returns the windings on the other side of an edge.
func step(around, rises []winding, leftwards bool) []winding {
	around = slices.Clone(around)
	for _, rise := range rises {
		if !leftwards {
			rise.count = -rise.count
		}
		i, found := slices.BinarySearchFunc(around, rise.shape, func(w winding, shape int32) int { return int(w.shape - shape) })
		if !found {
			around = slices.Insert(around, i, rise)
		} else if around[i].count += rise.count; around[i].count == 0 {
			around = slices.Delete(around, i, i+1)
		}
	}
	return around
}

// rims returns the rings round the triangles that are inside, each with the inside on its left.
func (m *triangles) rims(inside func(t int32) bool) (rings [][]Point) {
	seen := make([]bool, len(m.halves))
	onRim := func(h int32) bool { return !inside(m.halves[h].twin / 3) }
	for first := range int32(len(m.halves)) {
		if seen[first] || !inside(first/3) || !onRim(first) {
			continue
		}
		var ring []Point
		for h := first; !seen[h]; {
			from, to := m.ends(h)
			for seen[h], h = true, next(h); !onRim(h); {
				h = next(m.halves[h].twin)
			}
			if _, after := m.ends(h); side(from, to, after) != 0 {
				ring = append(ring, to)
			}
		}
		rings = append(rings, ring)
	}
	return rings
}

// union returns the rims of the regions that a rule picks.
func union(edges []edge, rule func(around []winding) bool) ([][]Point, error) {
	b, err := triangulate(edges)
	if err != nil {
		return nil, err
	}
	inside := make([]bool, len(b.halves)/3)
	b.paint(func(triangles []int32, around []winding) {
		in := rule(around)
		for _, t := range triangles {
			inside[t] = in
		}
	})
	return b.rims(func(t int32) bool { return inside[t] }), nil
}

// shift returns a ring whose edges are so many metres further left. It winds once less round all that they have swept.
// Round a corner it stays outside the true arc, by at most a tenth of the distance.
func shift(ring []Point, distance float64) (shifted []Point) {
	if distance == 0 {
		return ring
	}
	left := func(from, to Point) vec.V { return to.float().Sub(from.float()).Unit().Right().Scale(-1) }
	for i, p := range ring {
		before, after := ring[(i+len(ring)-1)%len(ring)], ring[(i+1)%len(ring)]
		add := func(direction vec.V) {
			by := direction.Scale(distance * perMetre)
			shifted = append(shifted, Point{p.X + int32(math.Round(by.X)), p.Y + int32(math.Round(by.Y))})
		}
		in, out := left(before, p), left(p, after)
		if side(before, p, after) > 0 {
			add(in)
			add(vec.V{})
			add(out)
			continue
		}
		round(in, out, add)
	}
	return shifted
}

// round gives the corners of a polygon outside the unit circle, clockwise from one direction to another.
func round(from, to vec.V, add func(vec.V)) {
	const sharpest = 0.66 // the cosine of the largest turn at one corner
	if cos := from.Dot(to); cos >= sharpest {
		add(from.Add(to).Scale(1 / (1 + cos)))
		return
	}
	middle := from.Sub(to).Right().Unit()
	round(from, middle, add)
	round(middle, to, add)
}
