// Package partition says which shard a place or a room belongs to, which shards can see a place,
// and how that changes with the load.
//
// A [Map] starts as a grid with a shard for each cell. A cell that has been cut is a k-d tree, whose
// leaves are the territories of shards. So every territory is a box. The cell's own shard always has one of them.
package partition

import (
	"cmp"
	"slices"

	"github.com/throng-sim/throng/internal/scenario"
	"github.com/throng-sim/throng/internal/step/signalqueue"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

// Map is the territories and the rooms' shards at one time. It never changes, so shards share it.
type Map struct {
	*grid
	world scenario.World
	// trees has the cells that have been cut, and leaves the shards that are in those.
	trees  map[int]*part
	leaves map[int]leaf
	// rooms has those that are not where their keys would put them.
	rooms  map[signalqueue.Key]int
	stored *throngv1.ShardMap
}

// Cut is a line through a territory. The line itself belongs to the high side.
type Cut struct {
	Axis int
	At   float64
	// tick is when it was made.
	tick   uint64
	byHand bool
}

// part is a cut with its two sides, or without them a shard's territory.
type part struct {
	cut       Cut
	low, high *part
	shard     int
}

type leaf struct {
	bounds Box
	cell   int
}

// New returns the bare grid of a world. In a keyed world, every shard has the whole plane.
func New(w scenario.World) *Map {
	cut := w
	if w.Keyed {
		cut.Shards = [2]int{1, 1}
	}
	return &Map{grid: newGrid(cut), world: w}
}

// each calls fn for the territories below a part that has these bounds.
func (p *part) each(bounds Box, fn func(shard int, bounds Box)) {
	if p.low == nil {
		fn(p.shard, bounds)
		return
	}
	low, high := bounds.halves(p.cut)
	p.low.each(low, fn)
	p.high.each(high, fn)
}

// Bounds returns a shard's part of the world, and false if it has none.
func (m *Map) Bounds(shard int) (Box, bool) {
	switch l, cut := m.leaves[shard]; {
	case m.world.Keyed:
		return m.cellBounds(0), true
	case cut:
		return l.bounds, true
	case shard < m.world.Cells():
		return m.cellBounds(shard), true
	}
	return Box{}, false
}

// Territory returns the positions that a shard owns.
func (m *Map) Territory(shard int) Box {
	if bounds, ok := m.Bounds(shard); ok {
		return m.extend(bounds)
	}
	return nowhere
}

// Sight returns the positions that a shard can see: its territory and margin, closed at the far sides.
func (m *Map) Sight(shard int) Box { return m.Territory(shard).Grow(m.Margin) }

// Interior returns positions of a shard that no other shard can see.
func (m *Map) Interior(shard int) Box { return m.Territory(shard).Grow(-m.reach()) }

// Whole reports whether one shard has all of the open world.
func (m *Map) Whole() bool { return m.count(0)*m.count(1) == 1 && len(m.trees) == 0 }

// Locate returns the shard that owns a normalized position in the open world.
func (m *Map) Locate(x, y float64) int {
	cell := m.cell(1, y)*m.count(0) + m.cell(0, x)
	if len(m.trees) == 0 {
		return cell
	}
	p, at := m.trees[cell], [2]float64{x, y}
	if p == nil {
		return cell
	}
	for p.low != nil {
		if at[p.cut.Axis] < p.cut.At {
			p = p.low
		} else {
			p = p.high
		}
	}
	return p.shard
}

// AppendWatchers appends each shard whose sight holds a normalized position, once. The owner is among them.
func (m *Map) AppendWatchers(dst []int, x, y float64) []int {
	col0, cols := m.span(0, x)
	row0, rows := m.span(1, y)
	for r := range rows {
		row := (row0 + r) % m.count(1)
		for c := range cols {
			cell := row*m.count(0) + (col0+c)%m.count(0)
			if len(m.trees) == 0 || m.trees[cell] == nil {
				dst = append(dst, cell)
			} else {
				dst = m.appendWatchersIn(dst, m.trees[cell], m.extend(m.cellBounds(cell)), [2]float64{x, y})
			}
		}
	}
	return dst
}

func (m *Map) appendWatchersIn(dst []int, p *part, territory Box, at [2]float64) []int {
	if p.low == nil {
		return append(dst, p.shard)
	}
	axis := p.cut.Axis
	low, high := territory.halves(p.cut)
	if m.near(axis, at[axis], low) {
		dst = m.appendWatchersIn(dst, p.low, low, at)
	}
	if m.near(axis, at[axis], high) {
		dst = m.appendWatchersIn(dst, p.high, high, at)
	}
	return dst
}

// RoomShard returns the shard that holds a room.
func (m *Map) RoomShard(room signalqueue.Key) int {
	if shard, placed := m.rooms[room]; placed {
		return shard
	}
	return room.Home(m.world.Usable())
}

// PlacedOn lists the rooms that the map has moved to a shard, in the order of their keys.
func (m *Map) PlacedOn(shard int) (rooms []signalqueue.Key) {
	for room, on := range m.rooms {
		if on == shard {
			rooms = append(rooms, room)
		}
	}
	slices.SortFunc(rooms, CompareRooms)
	return rooms
}

// CompareRooms orders rooms by their keys.
func CompareRooms(a, b signalqueue.Key) int {
	return cmp.Or(cmp.Compare(a.High, b.High), cmp.Compare(a.Low, b.Low))
}
