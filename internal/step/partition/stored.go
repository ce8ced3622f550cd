package partition

import (
	"errors"
	"maps"
	"slices"

	"github.com/throng-sim/throng/internal/scenario"
	"github.com/throng-sim/throng/internal/step/signalqueue"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

// Proto returns the map as shards store and exchange it, or nil for the bare grid. It must not be changed.
func (m *Map) Proto() *throngv1.ShardMap { return m.stored }

func (m *Map) encode() *throngv1.ShardMap {
	if len(m.trees)+len(m.rooms) == 0 {
		return nil
	}
	w := &m.world
	stored := &throngv1.ShardMap{Width: w.Size[0], Height: w.Size[1], Columns: uint32(w.Shards[0]), Rows: uint32(w.Shards[1])}
	for _, cell := range slices.Sorted(maps.Keys(m.trees)) {
		stored.Cells, stored.Parts = append(stored.Cells, uint32(cell)), m.trees[cell].appendTo(stored.Parts)
	}
	for _, room := range slices.SortedFunc(maps.Keys(m.rooms), CompareRooms) {
		stored.Rooms = append(stored.Rooms, &throngv1.PlacedRoom{KeyHigh: room.High, KeyLow: room.Low, Shard: uint32(m.rooms[room])})
	}
	return stored
}

func (p *part) appendTo(parts []*throngv1.MapPart) []*throngv1.MapPart {
	if p.low == nil {
		return append(parts, &throngv1.MapPart{Shard: uint32(p.shard)})
	}
	cut := &throngv1.Cut{Axis: uint32(p.cut.Axis), At: p.cut.At, Tick: p.cut.tick, ByHand: p.cut.byHand}
	return p.high.appendTo(p.low.appendTo(append(parts, &throngv1.MapPart{Cut: cut})))
}

// Fits reports whether a stored map, which may be nil, was made for this grid and uses no shard that this world may not.
func (m *Map) Fits(stored *throngv1.ShardMap) bool {
	w := &m.world
	if stored == nil {
		return true
	}
	usable := uint32(w.Usable())
	return [2]float64{stored.Width, stored.Height} == w.Size && [2]int{int(stored.Columns), int(stored.Rows)} == w.Shards &&
		!slices.ContainsFunc(stored.Parts, func(p *throngv1.MapPart) bool { return p.Shard >= usable }) &&
		!slices.ContainsFunc(stored.Rooms, func(r *throngv1.PlacedRoom) bool { return r.Shard >= usable })
}

// Refit returns what this world can keep of a map from before a revision. Another size or grid keeps nothing.
// The territory of a shard that the world may no longer use goes to a spare, or without one is merged away.
func (m *Map) Refit(stored *throngv1.ShardMap) (*throngv1.ShardMap, error) {
	if m.Fits(stored) {
		return stored, nil
	}
	unlimited := &Map{grid: m.grid, world: m.world}
	unlimited.world.Split.MaxShards = scenario.MaxShards
	if !unlimited.Fits(stored) {
		return nil, nil
	}
	old, err := unlimited.Read(stored)
	if err != nil {
		return nil, err
	}
	old.world = m.world
	p, usable := old.plan(0, nil), m.world.Usable()
	for _, shard := range slices.Sorted(maps.Keys(old.leaves)) {
		switch {
		case shard < usable:
		case len(p.spares) == 0:
			p.merge(shard)
		default:
			cell, path := p.path(shard)
			p.replace(cell, path, &part{shard: p.spares[0]})
			p.spares = p.spares[1:]
		}
	}
	maps.DeleteFunc(p.rooms, func(_ signalqueue.Key, shard int) bool { return shard >= usable })
	return p.encode(), nil
}

var errDamaged = errors.New("its map of territories is damaged")

// Read returns a stored map of the same world. Nil stands for the bare grid.
func (m *Map) Read(stored *throngv1.ShardMap) (*Map, error) {
	if !m.Fits(stored) {
		return nil, errDamaged
	}
	d := (&Map{grid: m.grid, world: m.world}).draft()
	in := treeReader{parts: stored.GetParts()}
	for _, cell := range stored.GetCells() {
		if int(cell) >= m.count(0)*m.count(1) || d.trees[int(cell)] != nil {
			return nil, errDamaged
		}
		tree := in.read(m.cellBounds(int(cell)))
		if tree == nil || tree.low == nil {
			return nil, errDamaged
		}
		d.plant(int(cell), tree)
	}
	for shard, l := range d.leaves {
		if shard < m.world.Cells() && shard != l.cell || d.leaves[l.cell].cell != l.cell || !d.has(l.cell) {
			return nil, errDamaged
		}
	}
	if len(in.parts) > 0 || len(d.leaves) != in.leaves {
		return nil, errDamaged
	}
	for _, room := range stored.GetRooms() {
		d.rooms[keyOf(room)] = int(room.Shard)
	}
	d.stored = stored
	return d.Map, nil
}

func keyOf(room *throngv1.PlacedRoom) signalqueue.Key {
	return signalqueue.Key{High: room.KeyHigh, Low: room.KeyLow}
}

type treeReader struct {
	parts  []*throngv1.MapPart
	leaves int
}

// read returns nil unless the next parts are a tree within the bounds.
func (r *treeReader) read(bounds Box) *part {
	if len(r.parts) == 0 {
		return nil
	}
	stored := r.parts[0]
	r.parts = r.parts[1:]
	if stored.Cut == nil {
		r.leaves++
		return &part{shard: int(stored.Shard)}
	}
	p := &part{cut: Cut{Axis: int(stored.Cut.Axis), At: stored.Cut.At, tick: stored.Cut.Tick, byHand: stored.Cut.ByHand}}
	if from, to := bounds.along(p.cut.Axis); stored.Cut.Axis > 1 || !(p.cut.At > from && p.cut.At < to) { // NaN must fail too.
		return nil
	}
	low, high := bounds.halves(p.cut)
	p.low = r.read(low)
	p.high = r.read(high)
	if p.low == nil || p.high == nil {
		return nil
	}
	return p
}
