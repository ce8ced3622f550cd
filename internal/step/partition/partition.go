// Package partition says which shard a place belongs to, and which shards can see it.
package partition

import "math"

// Point is a position. The partition looks at X and Y only.
type Point = [3]float64

// Box is the half-open rectangle [MinX, MaxX) x [MinY, MaxY).
type Box struct{ MinX, MinY, MaxX, MaxY float64 }

// Contains reports whether the box holds the point. No box holds NaN.
func (b *Box) Contains(x, y float64) bool {
	return x >= b.MinX && x < b.MaxX && y >= b.MinY && y < b.MaxY
}

// Grow moves each side outwards by d.
func (b Box) Grow(d float64) Box {
	return Box{b.MinX - d, b.MinY - d, b.MaxX + d, b.MaxY + d}
}

// Grid cuts a rectangle into equal shards, numbered row by row.
type Grid struct {
	Size   [2]float64
	Wrap   bool
	Margin float64
	// edges[axis][i] is where column or row i starts. Locating and bounds both read
	// these very numbers, so they cannot disagree through rounding.
	edges [2][]float64
}

// NewGrid returns a grid of shards[0] columns and shards[1] rows.
func NewGrid(size [2]float64, shards [2]int, wrap bool, margin float64) *Grid {
	g := &Grid{Size: size, Wrap: wrap, Margin: margin}
	for axis, n := range shards {
		g.edges[axis] = make([]float64, n+1)
		for i := range n {
			g.edges[axis][i] = size[axis] * float64(i) / float64(n)
		}
		g.edges[axis][n] = size[axis]
	}
	return g
}

func (g *Grid) count(axis int) int { return len(g.edges[axis]) - 1 }

// Bounds returns a shard's part of the world.
func (g *Grid) Bounds(shard int) Box {
	col, row := shard%g.count(0), shard/g.count(0)
	return Box{g.edges[0][col], g.edges[1][row], g.edges[0][col+1], g.edges[1][row+1]}
}

// Territory returns the positions that a shard owns. In a bounded world, what lies past
// an edge belongs to the shard at that edge.
func (g *Grid) Territory(shard int) Box {
	b := g.Bounds(shard)
	if g.Wrap {
		return b
	}
	if b.MinX == 0 {
		b.MinX = -math.MaxFloat64
	}
	if b.MinY == 0 {
		b.MinY = -math.MaxFloat64
	}
	if b.MaxX == g.Size[0] {
		b.MaxX = math.MaxFloat64
	}
	if b.MaxY == g.Size[1] {
		b.MaxY = math.MaxFloat64
	}
	return b
}

// Sight returns the positions that a shard can see: its territory and margin, closed at the far sides.
func (g *Grid) Sight(shard int) Box { return g.Territory(shard).Grow(g.Margin) }

// Interior returns positions of a shard that no other shard can see.
func (g *Grid) Interior(shard int) Box { return g.Territory(shard).Grow(-g.reach()) }

// reach is the margin plus more than rounding can take from it.
func (g *Grid) reach() float64 { return g.Margin + float64(max(g.Size[0], g.Size[1])*0x1p-40) }

// Normalize brings a finite position into a wrapping world. It leaves one in a bounded world as it is.
func (g *Grid) Normalize(x, y float64) (float64, float64) {
	if !g.Wrap {
		return x, y
	}
	return wrap(x, g.Size[0]), wrap(y, g.Size[1])
}

func wrap(v, size float64) float64 {
	switch {
	case v >= 0 && v < size:
		return v
	case v >= size && v < 2*size:
		return v - size
	case v < -size || v >= size:
		v = math.Mod(v, size)
	}
	if v < 0 {
		v += size
	}
	if v >= size || v == 0 { // A tiny negative number rounds up to size, and Mod can return -0.
		return 0
	}
	return v
}

// Locate returns the shard that owns a normalized position.
func (g *Grid) Locate(x, y float64) int { return g.cell(1, y)*g.count(0) + g.cell(0, x) }

func (g *Grid) cell(axis int, v float64) int {
	edges, n := g.edges[axis], g.count(axis)
	if v <= 0 {
		return 0
	}
	if v >= edges[n] {
		return n - 1
	}
	i := min(int(v/edges[n]*float64(n)), n-1)
	for v < edges[i] {
		i--
	}
	for v >= edges[i+1] {
		i++
	}
	return i
}

// AppendWatchers appends each shard whose sight holds a normalized position, once. The owner is among them.
func (g *Grid) AppendWatchers(dst []int, x, y float64) []int {
	col0, cols := g.span(0, x)
	row0, rows := g.span(1, y)
	for r := range rows {
		row := (row0 + r) % g.count(1)
		for c := range cols {
			dst = append(dst, row*g.count(0)+(col0+c)%g.count(0))
		}
	}
	return dst
}

// span returns the first column or row within the margin of v, and how many follow, wrapping around.
func (g *Grid) span(axis int, v float64) (first, n int) {
	lo, hi, size, count := v-g.reach(), v+g.reach(), g.Size[axis], g.count(axis)
	if !g.Wrap || lo >= 0 && hi < size {
		first = g.cell(axis, lo)
		return first, g.cell(axis, hi) - first + 1
	}
	if hi-lo >= size {
		return 0, count
	}
	first = g.cell(axis, wrap(lo, size))
	return first, min(count, g.cell(axis, wrap(hi, size))+count-first+1)
}
