package crowd

import (
	"math"

	"github.com/throng-sim/throng/gameplay/internal/vec"
)

// arcIndex is a uniform grid over the nodes' bounding box. A cell lists the forward arcs that touch it.
type arcIndex struct {
	origin        vec.V
	size          float64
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

func (n *network) buildIndex() {
	low, high := n.nodes[0].at, n.nodes[0].at
	for _, node := range n.nodes {
		low = vec.V{X: min(low.X, node.at.X), Y: min(low.Y, node.at.Y)}
		high = vec.V{X: max(high.X, node.at.X), Y: max(high.Y, node.at.Y)}
	}
	extent, x := high.Sub(low), &n.index
	x.origin, x.size = low, max(extent.X, extent.Y)/math.Ceil(math.Sqrt(float64(len(n.arcs))))
	x.columns, x.rows = int(extent.X/x.size)+1, int(extent.Y/x.size)+1
	x.cells = make([][]int32, x.columns*x.rows)
	for i := int32(0); int(i) < len(n.arcs); i += 2 {
		// A long diagonal is entered a cell's length at a time, so that it does not fill its bounding box.
		a := &n.arcs[i]
		for along := 0.0; along < a.length; along += x.size {
			x.addArc(i, a.point(along, 0), a.point(min(along+x.size, a.length), 0))
		}
	}
}

func (x *arcIndex) addArc(id int32, p, q vec.V) {
	left, bottom := x.coordinates(vec.V{X: min(p.X, q.X) - joinDistance, Y: min(p.Y, q.Y) - joinDistance})
	right, top := x.coordinates(vec.V{X: max(p.X, q.X) + joinDistance, Y: max(p.Y, q.Y) + joinDistance})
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

// nearest returns the forward arc that is closest to a point. With a view, it avoids closed lanes.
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
					if distance < least {
						best, least = i, distance
					}
				}
			}
		}
	}
	return best
}
