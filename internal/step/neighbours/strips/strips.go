// Package strips is the spatial index behind neighbour queries.
//
// The plane is cut into horizontal strips, and the items are kept sorted by (strip, x, y,
// entity). The strips depend on the world alone, so two shards list the items that they
// both hold in the same order. Within a strip, a table of columns finds the range of x
// that a query needs; its resolution follows the items at hand, and does not affect the order.
package strips

import (
	"cmp"
	"math"
	"slices"
)

// maxStrips bounds the table for a tiny radius in a vast world.
const maxStrips = 8192

// Item is an entity at a position. Source is the caller's, and travels with it.
type Item struct {
	X, Y   float64
	Entity uint64
	Source int
}

// Cut is how a world is divided into strips.
type Cut struct {
	perUnit float64
	// Strips beyond these are merged into them.
	lowest, highest float64
}

// NewCut returns the strips that suit queries of about this radius in a world of this height.
func NewCut(height, radius float64) Cut {
	n := min(max(math.Floor(height/radius), 1), maxStrips)
	return Cut{perUnit: n / height, lowest: -n, highest: 2 * n}
}

// strip returns the number of y's strip, counted from the lowest.
func (c *Cut) strip(y float64) int {
	v := float64(y * c.perUnit)
	if v < c.lowest {
		v = c.lowest
	} else if v > c.highest {
		v = c.highest
	}
	return int(v - c.lowest)
}

// Index finds items by position.
type Index struct {
	cut Cut
	// starts[strip*columns+column] is the place of that cell's first item.
	starts         []int32
	first, strips  int
	columns        int
	left, perWidth float64
	cells          []int32
}

// Build sorts items into sorted, which is as long. Places start at base.
func (ix *Index) Build(cut Cut, items, sorted []Item, base int) {
	ix.cut, ix.strips = cut, 0
	if len(items) == 0 {
		return
	}
	ix.fit(items)
	n := ix.strips * ix.columns
	// While sorting, the table is shifted up by one: counting up each cell's next place leaves the start of the next.
	starts := slices.Grow(ix.starts[:0], n+2)[:n+2]
	clear(starts)
	cells := slices.Grow(ix.cells[:0], len(items))[:len(items)]
	for i := range items {
		cell := (ix.cut.strip(items[i].Y)-ix.first)*ix.columns + ix.column(items[i].X)
		cells[i] = int32(cell)
		starts[cell+2]++
	}
	crowded := false
	for i := 2; i < len(starts); i++ {
		crowded = crowded || starts[i] > insertionLimit
		starts[i] += starts[i-1]
	}
	for i, cell := range cells {
		sorted[starts[cell+1]] = items[i]
		starts[cell+1]++
	}
	ix.starts, ix.cells = starts[:n+1], cells
	ix.sortCells(sorted, crowded)
	if base != 0 {
		for i := range ix.starts {
			ix.starts[i] += int32(base)
		}
	}
}

// fit lays the table over the items, with about two cells for each.
func (ix *Index) fit(items []Item) {
	left, right, bottom, top := items[0].X, items[0].X, items[0].Y, items[0].Y
	for i := range items {
		x, y := items[i].X, items[i].Y
		if x < left {
			left = x
		} else if x > right {
			right = x
		}
		if y < bottom {
			bottom = y
		} else if y > top {
			top = y
		}
	}
	ix.first = ix.cut.strip(bottom)
	ix.strips = ix.cut.strip(top) - ix.first + 1
	ix.columns = max(1, 2*len(items)/ix.strips)
	ix.left, ix.perWidth = left, float64(ix.columns)/(right-left)
	if math.IsInf(ix.perWidth, 0) {
		ix.perWidth = 0
	}
}

func (ix *Index) column(x float64) int {
	v := (x - ix.left) * ix.perWidth
	if v >= float64(ix.columns) {
		return ix.columns - 1
	}
	if v > 0 {
		return int(v)
	}
	return 0
}

// insertionLimit is the most items in a cell that insertion sort is left to put in order.
const insertionLimit = 16

// sortCells orders the items within each cell. Cells are in order already, so one pass of
// insertion sort over a strip moves nothing across them.
func (ix *Index) sortCells(items []Item, crowded bool) {
	if crowded {
		for cell := range len(ix.starts) - 1 {
			if in := items[ix.starts[cell]:ix.starts[cell+1]]; len(in) > insertionLimit {
				slices.SortFunc(in, compare)
			}
		}
	}
	for strip := range ix.strips {
		in := items[ix.starts[strip*ix.columns]:ix.starts[(strip+1)*ix.columns]]
		for i := 1; i < len(in); i++ {
			if in[i-1].X < in[i].X {
				continue
			}
			item, j := in[i], i
			for ; j > 0 && (in[j-1].X > item.X || in[j-1].X == item.X && compare(in[j-1], item) > 0); j-- {
				in[j] = in[j-1]
			}
			in[j] = item
		}
	}
}

func compare(a, b Item) int {
	switch {
	case a.X < b.X:
		return -1
	case a.X > b.X:
		return 1
	}
	return cmp.Or(cmp.Compare(a.Y, b.Y), cmp.Compare(a.Entity, b.Entity))
}

// Window is the part of an index that a box overlaps: in each strip, the places from
// Starts[i] up to Starts[i+Width], for i = 0, Step, 2*Step and so on while i+Width is in range.
type Window struct {
	Starts      []int32
	Width, Step int
}

// Window returns the places of all items in a box, and of a few beside it.
func (ix *Index) Window(left, bottom, right, top float64) Window {
	low := max(ix.cut.strip(bottom)-ix.first, 0)
	high := min(ix.cut.strip(top)-ix.first, ix.strips-1)
	if low > high {
		return Window{}
	}
	from, to := ix.column(left), ix.column(right)+1
	return Window{ix.starts[low*ix.columns+from : high*ix.columns+to+1], to - from, ix.columns}
}
