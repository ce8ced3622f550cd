package crowd

import (
	"math"

	"github.com/throng-sim/throng/gameplay/internal/vec"
)

// arcIndex is a uniform grid over the nodes' bounding box. A cell lists the forward arcs that come within a margin of it.
type arcIndex struct {
	origin        vec.V
	size, margin  float64
	columns, rows int
	cells         [][]int32
}

func (x *arcIndex) coordinates(p vec.V) (column, row int) {
	p = p.Sub(x.origin)
	return int(min(max(p.X/x.size, 0), float64(x.columns-1))), int(min(max(p.Y/x.size, 0), float64(x.rows-1)))
}

func (x *arcIndex) cellOf(p vec.V) int {
	column, row := x.coordinates(p)
	return row*x.columns + column
}

// newIndex returns an empty grid of about so many cells.
func newIndex(nodes []node, cells int, margin float64) arcIndex {
	low, high := nodes[0].at, nodes[0].at
	for _, node := range nodes {
		low = vec.V{X: min(low.X, node.at.X), Y: min(low.Y, node.at.Y)}
		high = vec.V{X: max(high.X, node.at.X), Y: max(high.Y, node.at.Y)}
	}
	extent := high.Sub(low)
	x := arcIndex{origin: low, size: max(extent.X, extent.Y) / math.Ceil(math.Sqrt(float64(cells))), margin: margin}
	if margin > joinDistance { // Otherwise each piece would be in very many cells.
		x.size = max(x.size, margin)
	}
	x.columns, x.rows = int(extent.X/x.size)+1, int(extent.Y/x.size)+1
	x.cells = make([][]int32, x.columns*x.rows)
	return x
}

func (n *network) buildIndex() {
	n.index = newIndex(n.nodes, len(n.arcs), joinDistance)
	for i := int32(0); int(i) < len(n.arcs); i += 2 {
		a := &n.arcs[i]
		n.index.add(i, a.length, func(along float64) vec.V { return a.point(along, 0) })
	}
}

// add enters a straight piece a cell's length at a time, so that a long diagonal does not fill its bounding box.
func (x *arcIndex) add(id int32, length float64, point func(along float64) vec.V) {
	for along := 0.0; along < length; along += x.size {
		x.addBox(id, point(along), point(min(along+x.size, length)))
	}
}

func (x *arcIndex) addBox(id int32, p, q vec.V) {
	left, bottom := x.coordinates(vec.V{X: min(p.X, q.X) - x.margin, Y: min(p.Y, q.Y) - x.margin})
	right, top := x.coordinates(vec.V{X: max(p.X, q.X) + x.margin, Y: max(p.Y, q.Y) + x.margin})
	for row := bottom; row <= top; row++ {
		for column := left; column <= right; column++ {
			if cell := &x.cells[row*x.columns+column]; len(*cell) == 0 || (*cell)[len(*cell)-1] != id {
				*cell = append(*cell, id)
			}
		}
	}
}

// lastResortCost is added to the length of what is to be used only if there is nothing else.
const lastResortCost = 1e9

// nearest returns the forward arc that is closest to a point. With a view, it avoids closed lanes, and at a junction those with no way back.
func (n *network) nearest(p vec.V, view *trafficView) int32 {
	x := &n.index
	column, row := x.coordinates(p)
	best, least := int32(0), math.Inf(1)
	for ring := 0; ring < max(x.columns, x.rows) && float64(ring-1)*x.size < least; ring++ {
		for r := max(row-ring, 0); r <= min(row+ring, x.rows-1); r++ {
			step := 2 * ring
			if r == row-ring || r == row+ring {
				step = 1
			}
			for c := column - ring; c <= column+ring; c += step {
				if c < 0 || c >= x.columns {
					continue
				}
				for _, i := range x.cells[r*x.columns+c] {
					distance := n.distance(&n.arcs[i], p)
					if view != nil && !view.open(n.arcs[i].lane) {
						distance += lastResortCost
					}
					if view != nil && n.arcs[i].noReturn {
						distance += float64(2 * n.arcs[i].halfWidth)
					}
					if distance < least {
						best, least = i, distance
					}
				}
			}
		}
	}
	return best
}
