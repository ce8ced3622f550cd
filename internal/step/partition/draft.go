package partition

import (
	"maps"

	"github.com/throng-sim/throng/internal/step/signalqueue"
)

// draft is a map that is being made from another. It shares the parts, and copies those above a change.
type draft struct {
	*Map
	changed bool
}

func (m *Map) draft() *draft {
	d := &draft{Map: &Map{grid: m.grid, world: m.world, trees: map[int]*part{}, leaves: map[int]leaf{}, rooms: map[signalqueue.Key]int{}}}
	maps.Copy(d.trees, m.trees)
	maps.Copy(d.leaves, m.leaves)
	maps.Copy(d.rooms, m.rooms)
	return d
}

// has reports whether a shard is in a cell that has been cut.
func (m *Map) has(shard int) bool {
	_, ok := m.leaves[shard]
	return ok
}

// plant gives a cell another tree.
func (d *draft) plant(cell int, tree *part) {
	d.changed = true
	if old := d.trees[cell]; old != nil {
		old.each(Box{}, func(shard int, _ Box) { delete(d.leaves, shard) })
	}
	if tree.low == nil {
		delete(d.trees, cell)
		return
	}
	d.trees[cell] = tree
	tree.each(d.cellBounds(cell), func(shard int, bounds Box) { d.leaves[shard] = leaf{bounds, cell} })
}

// path returns the cell of a shard that has a territory, and the parts from the cell's root down to that.
func (m *Map) path(shard int) (cell int, parts []*part) {
	l, cut := m.leaves[shard]
	if !cut {
		return shard, []*part{{shard: shard}}
	}
	p := m.trees[l.cell]
	for p.low != nil {
		parts = append(parts, p)
		if low, _ := l.bounds.along(p.cut.Axis); low < p.cut.At {
			p = p.low
		} else {
			p = p.high
		}
	}
	return l.cell, append(parts, p)
}

// replace puts a part in the place of the last of a path.
func (d *draft) replace(cell int, path []*part, with *part) {
	for i := len(path) - 2; i >= 0; i-- {
		above := *path[i]
		if above.low == path[i+1] {
			above.low = with
		} else {
			above.high = with
		}
		with = &above
	}
	d.plant(cell, with)
}

// split gives the high side of a territory to a shard that has none.
func (d *draft) split(shard, spare int, cut Cut) {
	cell, path := d.path(shard)
	d.replace(cell, path, &part{cut: cut, low: &part{shard: shard}, high: &part{shard: spare}})
}

// beside returns the last cut that made a territory, and what lies on its other side.
func beside(path []*part) (cut Cut, other *part) {
	parent := path[len(path)-2]
	if parent.low == path[len(path)-1] {
		return parent.cut, parent.high
	}
	return parent.cut, parent.low
}

// merge takes away the last cut that made a territory. The territories across it grow over this one,
// unless it is that of the cell's own shard. Then that shard takes all of them.
func (d *draft) merge(shard int) {
	cell, path := d.path(shard)
	_, kept := beside(path)
	if shard == cell {
		kept = path[len(path)-1]
	}
	d.replace(cell, path[:len(path)-1], kept)
}

// heirs lists the shards that would grow if a shard, which is not its cell's own, gave up its territory.
func (m *Map) heirs(shard int) (heirs []int) {
	_, path := m.path(shard)
	cut, other := beside(path)
	other.each(Box{}, func(heir int, _ Box) {
		if low, high := m.leaves[heir].bounds.along(cut.Axis); low == cut.At || high == cut.At {
			heirs = append(heirs, heir)
		}
	})
	return heirs
}
