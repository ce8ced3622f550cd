package partition

import (
	"math"

	"github.com/throng-sim/throng/internal/scenario"
)

// Point is a position. The partition looks at X and Y only.
type Point = [3]float64

// Box is the half-open rectangle [MinX, MaxX) x [MinY, MaxY).
type Box struct{ MinX, MinY, MaxX, MaxY float64 }

// Contains reports whether the box holds the point. No box holds NaN.
func (b *Box) Contains(x, y float64) bool {
	return x >= b.MinX && x < b.MaxX && y >= b.MinY && y < b.MaxY
}

// nowhere holds no point, however it is grown.
var nowhere = Box{math.Inf(1), math.Inf(1), math.Inf(-1), math.Inf(-1)}

func (b Box) along(axis int) (low, high float64) {
	if axis == 0 {
		return b.MinX, b.MaxX
	}
	return b.MinY, b.MaxY
}

func (b Box) halves(c Cut) (low, high Box) {
	low, high = b, b
	if c.Axis == 0 {
		low.MaxX, high.MinX = c.At, c.At
	} else {
		low.MaxY, high.MinY = c.At, c.At
	}
	return low, high
}

// Grow moves each side outwards by d.
func (b Box) Grow(d float64) Box {
	return Box{b.MinX - d, b.MinY - d, b.MaxX + d, b.MaxY + d}
}

// grid cuts a rectangle into equal cells, numbered row by row.
type grid struct {
	// Shards counts the world's shards, also those that it may no longer use. It is for messages, and may be zero.
	Shards int
	Size   [2]float64
	Wrap   bool
	Margin float64
	// edges[axis][i] is where column or row i starts. Locating and bounds both read
	// these very numbers, so they cannot disagree through rounding.
	edges [2][]float64
	// perUnit gives a first guess at the column or row.
	perUnit [2]float64
}

func newGrid(w scenario.World) *grid {
	g := &grid{Size: w.Size, Wrap: w.Wrap, Margin: w.Margin}
	for axis, n := range w.Shards {
		for i := range n + 1 {
			g.edges[axis] = append(g.edges[axis], w.Edge(axis, i))
		}
		g.perUnit[axis] = min(float64(n)/w.Size[axis], math.MaxFloat64)
	}
	return g
}

func (g *grid) count(axis int) int { return len(g.edges[axis]) - 1 }

func (g *grid) cellBounds(cell int) Box {
	col, row := cell%g.count(0), cell/g.count(0)
	return Box{g.edges[0][col], g.edges[1][row], g.edges[0][col+1], g.edges[1][row+1]}
}

// extend returns the positions that go with some bounds. In a bounded world, what lies past
// an edge belongs to the shard at that edge.
func (g *grid) extend(b Box) Box {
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

// Plane returns all positions, which is what a room has to itself.
func (g *grid) Plane() Box { return g.extend(Box{0, 0, g.Size[0], g.Size[1]}) }

// reach is the margin plus more than rounding can take from it.
func (g *grid) reach() float64 { return g.Margin + float64(max(g.Size[0], g.Size[1])*0x1p-40) }

// Normalize brings a finite position into a wrapping world. It leaves one in a bounded world as it is.
func (g *grid) Normalize(x, y float64) (float64, float64) {
	if !g.Wrap {
		return x, y
	}
	return wrap(x, g.Size[0]), wrap(y, g.Size[1])
}

func wrap(v, size float64) float64 {
	// Which way a value is out is a coin toss, so the usual cases share one branch.
	shifts, side := [3]float64{size, 0, -size}, 0
	if v >= 0 {
		side = 1
	}
	if v >= size {
		side = 2
	}
	if shifted := v + shifts[side]; shifted > 0 && shifted < size {
		return shifted
	}
	switch {
	case v >= 0 && v < size:
		return v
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

func (g *grid) cell(axis int, v float64) int {
	edges, n := g.edges[axis], g.count(axis)
	if v <= 0 {
		return 0
	}
	if v >= edges[n] {
		return n - 1
	}
	i := min(int(v*g.perUnit[axis]), n-1)
	for v < edges[i] {
		i--
	}
	for v >= edges[i+1] {
		i++
	}
	return i
}

// span returns the first column or row within the margin of v, and how many follow, wrapping around.
func (g *grid) span(axis int, v float64) (first, n int) {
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

// near reports whether v is within the margin of a box along an axis.
func (g *grid) near(axis int, v float64, b Box) bool {
	low, high := b.along(axis)
	low, high = low-g.reach(), high+g.reach()
	size := g.Size[axis]
	return v >= low && v < high || g.Wrap && (v-size >= low || v+size < high)
}
