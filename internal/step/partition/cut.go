package partition

import (
	"slices"
	"sort"

	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

const (
	// leastMargins is the width, in margins, below which no territory is cut. Narrower ones would hold more ghosts than entities.
	leastMargins = 3
	// A cut must leave at least one part in leastShare of the weight on each side, and one in fairShare is good enough.
	leastShare, fairShare = 10, 3
)

// leeway returns between which values a territory can be cut along an axis.
func (m *Map) leeway(bounds Box, axis int) (from, to float64) {
	// Without a margin, the width is bounded too, or a heap of entities could be cut until floats run out.
	least := max(float64(leastMargins*m.Margin), float64(m.Size[axis]*0x1p-20))
	from, to = bounds.along(axis)
	return from + least, to - least
}

func (m *Map) allows(bounds Box, c Cut) bool {
	from, to := m.leeway(bounds, c.Axis)
	return c.At >= from && c.At <= to
}

// middle cuts the longer side of a territory in two, if it is long enough.
func (m *Map) middle(bounds Box) (Cut, bool) {
	c := Cut{At: (bounds.MinX + bounds.MaxX) / 2}
	if bounds.MaxY-bounds.MinY > bounds.MaxX-bounds.MinX {
		c = Cut{Axis: 1, At: (bounds.MinY + bounds.MaxY) / 2}
	}
	return c, m.allows(bounds, c)
}

// Propose returns the cut that shares a shard's weight most evenly, or nil if none would take much off it.
// The sample has the X and the Y of points that stand for equal weights, and is sorted in place.
func (m *Map) Propose(shard int, sample [2][]float64) *throngv1.Cut {
	bounds, ok := m.Bounds(shard)
	n := len(sample[0])
	if !ok || n < 2 {
		return nil
	}
	var (
		at, spread [2]float64
		lighter    [2]int
	)
	for axis, values := range sample {
		slices.Sort(values)
		from, to := m.leeway(bounds, axis)
		at[axis], lighter[axis] = evenest(values, from, to)
		spread[axis] = values[n-1-n/10] - values[n/10]
	}
	// A cut across the crowd's longer side has fewer ghosts along it.
	axis := 0
	if spread[1] > spread[0] {
		axis = 1
	}
	if lighter[axis]*fairShare < n && lighter[1-axis] > lighter[axis] {
		axis = 1 - axis
	}
	if lighter[axis]*leastShare < n {
		return nil
	}
	return &throngv1.Cut{Axis: uint32(axis), At: at[axis]}
}

// evenest returns the best place between two bounds to cut sorted values, and how many are on its lighter side.
func evenest(values []float64, from, to float64) (at float64, lighter int) {
	if from > to {
		return 0, 0
	}
	// Many may equal the median, so the gaps on both sides of those are tried.
	median := values[len(values)/2]
	first, _ := slices.BinarySearch(values, median)
	end := first + sort.Search(len(values)-first, func(i int) bool { return values[first+i] > median })
	for _, i := range [...]int{first, end} {
		if i == 0 || i == len(values) {
			continue
		}
		place := min(max((values[i-1]+values[i])/2, from), to)
		low, _ := slices.BinarySearch(values, place)
		if side := min(low, len(values)-low); side > lighter {
			at, lighter = place, side
		}
	}
	return at, lighter
}
