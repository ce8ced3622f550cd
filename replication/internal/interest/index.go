package interest

import (
	"math"
	"slices"

	"github.com/throng-sim/throng/internal/step/neighbours/strips"
)

// pointsPerCell trades the rows that a search visits against the points that it sees in vain.
const pointsPerCell = 12

// Point is a place, and whatever number the user wants to know it by.
type Point struct {
	X, Y float64
	ID   int32
}

// Index finds points by area. It is built anew whenever they move, in linear time.
type Index struct {
	grid   grid
	starts []int32 // of each cell among the sorted points, row by row
	cells  []int32
	// at and ids are those of the sorted points, which are all within bounds.
	at     strips.Coordinates
	ids    []int32
	bounds Box
	hits   strips.Hits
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
	ix.bounds, ix.grid = bounds, newGrid(bounds, s, side)
	ix.starts = resize(ix.starts, side*side+3)
	ix.cells = resize(ix.cells, len(points))
	ix.ids = resize(ix.ids, len(points))
	ix.at.Resize(len(points))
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
		p, to := &points[i], ix.starts[cell+1]
		ix.at.X[to], ix.at.Y[to], ix.ids[to] = p.X, p.Y, p.ID
		ix.starts[cell+1]++
	}
}

// Bytes is the memory that the index takes.
func (ix *Index) Bytes() int { return 4*(cap(ix.starts)+cap(ix.cells)+cap(ix.ids)) + 16*cap(ix.at.X) }

func (ix *Index) window(b Box) strips.Window {
	first, last, side := ix.grid.column(b.MinX), ix.grid.column(b.MaxX)+1, ix.grid.side
	return strips.Window{Starts: ix.starts[ix.grid.row(b.MinY)*side+first : ix.grid.row(b.MaxY)*side+last+1], Width: last - first, Step: side}
}

// Search calls fn with runs of IDs that include those of all points in the box.
func (ix *Index) Search(b Box, fn func(ids []int32)) {
	w := ix.window(b)
	for i := 0; i+w.Width < len(w.Starts); i += w.Step {
		fn(ix.ids[w.Starts[i]:w.Starts[i+w.Width]])
	}
}

// Within appends the IDs of the points that are Inside a circle. One that is wider than half of a wrapping world can find a point twice.
func (ix *Index) Within(dst []int32, s *Space, c Circle) []int32 {
	images, reach := 1, c.reach()
	if s.Wrap {
		images = 3
	}
	xs, ys := [3]float64{c.X, c.X - s.Size[0], c.X + s.Size[0]}, [3]float64{c.Y, c.Y - s.Size[1], c.Y + s.Size[1]}
	for _, y := range ys[:images] {
		for _, x := range xs[:images] {
			if b := &ix.bounds; x+reach >= b.MinX && x-reach <= b.MaxX && y+reach >= b.MinY && y-reach <= b.MaxY {
				dst = ix.collect(dst, x, y, reach, c.Radius*c.Radius)
			}
		}
	}
	return dst
}

func (ix *Index) collect(dst []int32, x, y, reach, limit float64) []int32 {
	search := strips.Circle{Coordinates: &ix.at, Window: ix.window(Box{x - reach, y - reach, x + reach, y + reach}), X: x, Y: y, Limit: limit}
	for ids := ix.ids; !search.Done(); {
		hits := ix.hits[:search.Collect(&ix.hits)]
		dst = slices.Grow(dst, len(hits))[:len(dst)+len(hits)]
		found := dst[len(dst)-len(hits):][:len(hits)]
		for i, at := range hits {
			found[i] = ids[at]
		}
	}
	return dst
}

func resize[T any](s []T, n int) []T { return slices.Grow(s[:0], n)[:n] }
