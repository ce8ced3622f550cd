package mesh

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/paulmach/orb"
	"github.com/paulmach/orb/quadtree"
)

// MaxCrossings is how often the edges of a ground may cross each other, as given or as widened for a radius.
const MaxCrossings = 1_000_000

// edge is a directed part of a shape's outline. The shape's winding number is one higher on its left.
type edge struct {
	from, to Point
	shape    int32
}

// Point files an edge under its start.
func (e *edge) Point() orb.Point { return e.from.orb() }

func (e *edge) bounds() orb.Bound { return e.from.orb().Bound().Extend(e.to.orb()) }

func (e *edge) extent() int64 {
	dx, dy := e.from.to(e.to)
	return max(abs(dx), abs(dy))
}

func (p Point) orb() orb.Point { return orb.Point{float64(p.X), float64(p.Y)} }

// outline appends the edges of a closed ring.
func outline(edges []edge, ring []Point, shape int32) []edge {
	for i, p := range ring {
		if next := ring[(i+1)%len(ring)]; next != p {
			edges = append(edges, edge{p, next, shape})
		}
	}
	return edges
}

// snap cuts edges into pieces that do not cross, by snap rounding: each end and crossing marks its square
// millimetre, and every edge bends through the centres of the marked squares that it touches.
//
//hotloop:allow the index only halves its bounds, which is exact
func snap(edges []edge) (points []Point, pieces []edge, err error) {
	if points, err = crossings(edges); err != nil {
		return nil, nil, err
	}
	for _, e := range edges {
		points = append(points, e.from) // Outlines are closed, so these are all the ends.
	}
	slices.SortFunc(points, func(a, b Point) int { return cmp.Compare(a.hilbert(), b.hilbert()) })
	points = slices.Compact(points)

	marked := newIndex(edges)
	for _, p := range points {
		_ = marked.Add(p.orb()) // It is within the bounds.
	}
	var stops []Point
	var near []orb.Pointer
	for _, e := range edges {
		stops, near = stops[:0], marked.InBound(near, e.bounds())
		for _, mark := range near {
			if p := (Point{int32(mark.Point()[0]), int32(mark.Point()[1])}); e.touches(p) {
				stops = append(stops, p)
			}
		}
		slices.SortFunc(stops, func(a, b Point) int { return cmp.Compare(along(e.from, e.to, a), along(e.from, e.to, b)) })
		for i := 1; i < len(stops); i++ {
			pieces = append(pieces, edge{stops[i-1], stops[i], e.shape})
		}
	}
	return points, pieces, nil
}

func newIndex(edges []edge) *quadtree.Quadtree {
	var bounds orb.Bound
	for i := range edges {
		bounds = bounds.Extend(edges[i].Point())
	}
	return quadtree.New(bounds)
}

// crossings sorts edges by size, and returns where they cross. One that crosses a longer one starts near that.
func crossings(edges []edge) (points []Point, err error) {
	slices.SortStableFunc(edges, func(a, b edge) int { return cmp.Compare(a.extent(), b.extent()) })
	shorter := newIndex(edges)
	var near []orb.Pointer
	for i := range edges {
		e := &edges[i]
		near = shorter.InBound(near, e.bounds().Pad(float64(edges[max(i-1, 0)].extent())))
		for _, found := range near {
			if f, _ := found.(*edge); cross(e.from, e.to, f.from, f.to) {
				points = append(points, meet(e.from, e.to, f.from, f.to))
			}
		}
		if len(points) > MaxCrossings {
			return nil, fmt.Errorf("the edges cross each other more than %d times", MaxCrossings)
		}
		_ = shorter.Add(e) // It is within the bounds.
	}
	return points, nil
}

// touches reports whether the edge's line meets the square around p. Of its corners, a square has only the lower left.
func (e *edge) touches(p Point) bool {
	dx, dy := e.from.to(e.to)
	off := 2 * side(e.from, e.to, p)
	return abs(off) < abs(dx)+abs(dy) || off == dx-dy
}

// hilbert returns the point's place on a curve that fills the plane. Points that are close on it are close in the plane.
func (p Point) hilbert() (place uint64) {
	const half = 1 << 29
	x, y := uint32(p.X+half), uint32(p.Y+half)
	for bit := 29; bit >= 0; bit-- {
		right, up := x>>bit&1, y>>bit&1
		place = place<<2 | uint64(3*right^up)
		if up == 0 {
			x, y = y^-right, x^-right
		}
	}
	return place
}
