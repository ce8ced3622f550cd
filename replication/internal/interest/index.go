package interest

import (
	"math"
	"slices"
)

// pointsPerCell trades the cost of building an index against the points that a search sees in vain.
const pointsPerCell = 4

// Point is a place with a label.
type Point struct {
	X, Y float64
	Label
}

// Label is whatever the user wants to know a point by.
type Label struct {
	ID      int32
	Flagged bool
}

// Within appends the labels of the points that are Inside a circle.
func (s *Space) Within(dst []Label, points []Point, c *Circle) []Label {
	n, space, circle := len(dst), *s, *c
	dst = slices.Grow(dst, len(points))[:n+len(points)]
	limit := circle.Radius * circle.Radius
	for i := range points {
		p := &points[i]
		dx, dy := p.X-circle.X, p.Y-circle.Y
		if space.Wrap {
			dx, dy = space.Apart(circle.X, circle.Y, p.X, p.Y)
		}
		// Storing each and counting some avoids a branch that is hard to predict.
		dst[n] = p.Label
		inside := 0
		if dx*dx+dy*dy <= limit {
			inside = 1
		}
		n += inside
	}
	return dst[:n]
}

// Index finds points by area. It is built anew whenever they move, in linear time.
type Index struct {
	grid   grid
	starts []int32 // of each cell in sorted, row by row
	cells  []int32
	sorted []Point
}

// Build indexes the points, which it does not keep. It leaves out those whose X is NaN.
func (ix *Index) Build(points []Point, s *Space) {
	bounds := Nowhere
	for i := range points {
		// Comparisons, unlike min and max, pass over NaN.
		p := &points[i]
		if p.X < bounds.MinX {
			bounds.MinX = p.X
		}
		if p.X > bounds.MaxX {
			bounds.MaxX = p.X
		}
		if p.Y < bounds.MinY {
			bounds.MinY = p.Y
		}
		if p.Y > bounds.MaxY {
			bounds.MaxY = p.Y
		}
	}
	side := int(math.Sqrt(float64(len(points)/pointsPerCell))) + 1
	ix.grid = newGrid(bounds, s, side)
	ix.starts = resize(ix.starts, side*side+3)
	ix.cells = resize(ix.cells, len(points))
	ix.sorted = resize(ix.sorted, len(points))
	clear(ix.starts)
	for i := range points {
		cell := side * side // past the last, where no search looks
		if p := &points[i]; !math.IsNaN(p.X) {
			cell = ix.grid.row(p.Y)*side + ix.grid.column(p.X)
		}
		ix.cells[i] = int32(cell)
		ix.starts[cell+2]++
	}
	for i := 2; i < len(ix.starts); i++ {
		ix.starts[i] += ix.starts[i-1]
	}
	for i, cell := range ix.cells {
		ix.sorted[ix.starts[cell+1]] = points[i]
		ix.starts[cell+1]++
	}
}

// Bytes is the memory that the index takes.
func (ix *Index) Bytes() int { return 4*(cap(ix.starts)+cap(ix.cells)) + 24*cap(ix.sorted) }

// Search calls fn with runs of points that include all those in the box.
func (ix *Index) Search(b Box, fn func([]Point)) {
	first, last := ix.grid.column(b.MinX), ix.grid.column(b.MaxX)
	for row, end := ix.grid.row(b.MinY), ix.grid.row(b.MaxY); row <= end; row++ {
		cell := row * ix.grid.side
		fn(ix.sorted[ix.starts[cell+first]:ix.starts[cell+last+1]])
	}
}

func resize[T any](s []T, n int) []T { return slices.Grow(s[:0], n)[:n] }
