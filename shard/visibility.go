package shard

import (
	"slices"

	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/internal/step/ecsaccess"
	"github.com/throng-sim/throng/internal/step/neighbours"
	"github.com/throng-sim/throng/internal/step/partition"
	"github.com/throng-sim/throng/internal/step/signalqueue"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

// visibility shows a shard's entities to neighbour queries: to its own through a copy at the start
// of each tick, and to those of other shards as ghosts.
type visibility struct {
	store ecsaccess.Store
	sight neighbours.Sight
	// elements tells, by type ID, how each visible element is stored.
	elements   []options
	identityID ecs.TypeID
	// sendsGhosts is set if another shard can see into this one. None sees the interior.
	sendsGhosts bool
	interior    partition.Box

	chunks   []ecsaccess.Chunk // scratch, as are the rest
	visible  []neighbours.Chunk
	ghost    []byte
	watchers []int
}

// follow has the next ghosts go by another map. The sight stays, since the ghosts that the shard has are from the old one.
func (v *visibility) follow(m *partition.Map, shard int) {
	v.sight.Map, v.sight.Plane, v.interior = m, m.Plane().Grow(m.Margin), m.Interior(shard)
	v.sendsGhosts = len(v.sight.Format.Visible) > 0 && m.Margin > 0 && !m.Whole()
}

// capture gives the neighbourhoods their copy of the previous tick.
func (v *visibility) capture(ghosts []byte, tick uint64, shard int) {
	if v.sight.Used() {
		chunks := v.visibleChunks()
		v.sight.Capture(chunks, ghosts)
		v.sight.Remember(tick, shard, chunks, ghosts)
	}
}

// describe fills in a neighbours.Chunk, and reports whether the chunk's entities can be seen at all.
func (v *visibility) describe(into *neighbours.Chunk, c ecsaccess.Chunk) (seen bool) {
	if c.Dying() || !c.Has(positionID) {
		return false
	}
	into.Entities, into.Positions = rawEntities(c.Entities()), columnOf[partition.Point](c, positionID)
	into.Rooms, into.Visible = nil, into.Visible[:0]
	if v.identityID != noIdentity {
		into.Identities = columnOf[uint64](c, v.identityID)
	}
	if v.sight.Roomed {
		into.Rooms = columnOf[signalqueue.Key](c, roomID)
	}
	for _, e := range v.sight.Format.Visible {
		column := neighbours.Column{Base: c.Value(ecs.TypeID(e.ID), 0)}
		if v.elements[e.ID].kind == ecs.KindFragment {
			column.Stride = uintptr(e.Layout.Size)
		}
		into.Visible, seen = append(into.Visible, column), seen || column.Base != nil
	}
	return seen && v.sight.Wants(into)
}

func (v *visibility) visibleChunks() []neighbours.Chunk {
	v.chunks, v.visible = v.store.AppendChunks(v.chunks[:0]), v.visible[:0]
	for _, c := range v.chunks {
		n := len(v.visible)
		v.visible = slices.Grow(v.visible, 1)[:n+1]
		if !v.describe(&v.visible[n], c) {
			v.visible = v.visible[:n]
		}
	}
	return v.visible
}

// sendGhosts copies the entities near a border to the shards that can see them. It runs before
// the handoff: a leaver's new shard gets it too late to send its ghosts.
func (v *visibility) sendGhosts(out *outgoing) {
	if !v.sendsGhosts {
		return
	}
	chunks := v.visibleChunks()
	for i := range chunks {
		c := &chunks[i]
		for row := 0; ; row++ {
			row += partition.FirstOutside(c.Positions[row:], &v.interior)
			if row == len(c.Positions) {
				break
			}
			v.sendGhost(out, c, row)
		}
	}
}

func (v *visibility) sendGhost(out *outgoing, c *neighbours.Chunk, row int) {
	if c.InRoom(row) {
		return
	}
	grid, x, y := v.sight.Map, c.Positions[row][0], c.Positions[row][1]
	owner := grid.Locate(x, y)
	v.watchers = grid.AppendWatchers(v.watchers[:0], x, y)
	v.ghost = v.sight.Format.Encode(v.ghost, c, row, owner)
	for _, watcher := range v.watchers {
		if watcher != owner {
			mail := out.to(watcher)
			out.reserve(mail.Ghosts, len(v.ghost))
			mail.Ghosts = append(mail.Ghosts, v.ghost...)
		}
	}
}

// sendGhostOf is sendGhosts for one row.
func (v *visibility) sendGhostOf(out *outgoing, c ecsaccess.Chunk, row int) {
	v.visible = slices.Grow(v.visible[:0], 1)[:1]
	if v.sendsGhosts && v.describe(&v.visible[0], c) {
		v.sendGhost(out, &v.visible[0], row)
	}
}

// sendPast gives the past of the places and rooms that this shard had to those that see them by its present map.
// It sends to itself too, so every receiver must first forget what this shard owned.
func (v *visibility) sendPast(out *outgoing, keyed bool) {
	v.sight.ShareOut(out.from, keyed, func(shard int, part *throngv1.PastTick) {
		mail := out.to(shard)
		mail.Past = append(mail.Past, part)
	})
}
