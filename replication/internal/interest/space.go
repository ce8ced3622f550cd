// Package interest is the geometry of who wants to see what: areas in a world that may
// wrap, a filter for all that a gateway wants, and an index to find entities by area.
package interest

import "math"

// Box is a rectangle with its edges.
type Box struct{ MinX, MinY, MaxX, MaxY float64 }

// Nowhere holds no point, and adds nothing to a union.
var Nowhere = Box{math.Inf(1), math.Inf(1), math.Inf(-1), math.Inf(-1)}

// Contains reports whether the box holds a point. No box holds NaN.
func (b *Box) Contains(x, y float64) bool {
	return x >= b.MinX && x <= b.MaxX && y >= b.MinY && y <= b.MaxY
}

// Union returns the least box that holds both.
func (b Box) Union(o Box) Box {
	return Box{min(b.MinX, o.MinX), min(b.MinY, o.MinY), max(b.MaxX, o.MaxX), max(b.MaxY, o.MaxY)}
}

// Circle is a disc with its edge.
type Circle struct{ X, Y, Radius float64 }

// reach is a little more than the radius, so that a point that Inside accepts by rounding does not fall outside.
func (c *Circle) reach() float64 { return c.Radius + 1e-9*(c.Radius+math.Abs(c.X)+math.Abs(c.Y)) }

// Space is the extent of a world.
type Space struct {
	Size [2]float64
	Wrap bool
}

// Apart returns how far two points are from each other on each axis, the short way round.
func (s *Space) Apart(x0, y0, x1, y1 float64) (dx, dy float64) {
	dx, dy = math.Abs(x1-x0), math.Abs(y1-y0)
	if s.Wrap {
		if dx > s.Size[0]/2 {
			dx = s.Size[0] - dx
		}
		if dy > s.Size[1]/2 {
			dy = s.Size[1] - dy
		}
	}
	return dx, dy
}

// Inside reports whether a circle holds a point.
func (s *Space) Inside(c *Circle, x, y float64) bool {
	dx, dy := s.Apart(c.X, c.Y, x, y)
	return dx*dx+dy*dy <= c.Radius*c.Radius
}

// Fold returns the point of a wrapping world that a point outside it stands for.
func (s *Space) Fold(x, y float64) (float64, float64) {
	if !s.Wrap {
		return x, y
	}
	fold := func(v, size float64) float64 {
		v = math.Mod(v, size)
		if v < 0 {
			v += size
		}
		return v
	}
	return fold(x, s.Size[0]), fold(y, s.Size[1])
}

// Cover appends up to four boxes that do not overlap and together hold a circle.
func (s *Space) Cover(dst []Box, c Circle) []Box {
	reach := c.reach()
	xs, nx := s.spans(c.X, reach, s.Size[0])
	ys, ny := s.spans(c.Y, reach, s.Size[1])
	for _, y := range ys[:ny] {
		for _, x := range xs[:nx] {
			dst = append(dst, Box{x[0], y[0], x[1], y[1]})
		}
	}
	return dst
}

func (s *Space) spans(centre, reach, size float64) ([2][2]float64, int) {
	low, high := centre-reach, centre+reach
	switch {
	case !s.Wrap || low >= 0 && high < size:
		return [2][2]float64{{low, high}}, 1
	case 2*reach >= size:
		return [2][2]float64{{0, size}}, 1
	case low < 0:
		return [2][2]float64{{0, high}, {low + size, size}}, 2
	}
	return [2][2]float64{{0, high - size}, {low, size}}, 2
}

// grid maps points to cells. What lies outside belongs to the nearest cell.
type grid struct {
	side           int
	minX, minY     float64
	scaleX, scaleY float64
}

// newGrid covers the part of bounds that is in the world.
func newGrid(bounds Box, s *Space, side int) grid {
	g := grid{side: side, minX: max(bounds.MinX, 0), minY: max(bounds.MinY, 0)}
	if width := min(bounds.MaxX, s.Size[0]) - g.minX; width > 0 {
		g.scaleX = float64(side) / width
	}
	if height := min(bounds.MaxY, s.Size[1]) - g.minY; height > 0 {
		g.scaleY = float64(side) / height
	}
	return g
}

func (g *grid) column(x float64) int { return g.clamp((x - g.minX) * g.scaleX) }
func (g *grid) row(y float64) int    { return g.clamp((y - g.minY) * g.scaleY) }

func (g *grid) clamp(v float64) int {
	if !(v > 0) {
		return 0
	}
	if v >= float64(g.side) {
		return g.side - 1
	}
	return int(v)
}
