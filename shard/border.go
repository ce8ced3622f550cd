package shard

import (
	"fmt"
	"slices"
	"unsafe"

	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/internal/base/flatmap"
	"github.com/throng-sim/throng/internal/step/ecsaccess"
	"github.com/throng-sim/throng/internal/step/neighbours"
	"github.com/throng-sim/throng/internal/step/partition"
	"github.com/throng-sim/throng/internal/step/signalqueue"
)

// border finds the entities that leave a shard, and those that other shards can see.
type border struct {
	territory, interior partition.Box
	// scanned is a version up to which no change has left an entity in the wrong shard. It only saves work.
	scanned uint64
	leavers []leaver
	batch   [32]ecs.Entity
	// handed gives the new shard of each immigrant that was handed off in this exchange.
	// For natives, the directory does.
	handed flatmap.Map

	visible  []neighbours.Chunk
	ghost    []byte
	watchers []int
	children []ecs.Entity
}

type leaver struct {
	entity ecs.Entity
	to     int
}

// columnOf returns a built-in fragment's column, or nil. SAFETY: T must have that fragment's layout.
func columnOf[T any](c ecsaccess.Chunk, id ecs.TypeID) []T {
	if base := c.Column(id); base != nil {
		return unsafe.Slice((*T)(base), len(c.Entities()))
	}
	return nil
}

// rawEntities returns handles as numbers. SAFETY: an Entity is a uint64.
func rawEntities(entities []ecs.Entity) []uint64 {
	return unsafe.Slice((*uint64)(unsafe.Pointer(unsafe.SliceData(entities))), len(entities))
}

// A note holds the first few rows of a chunk that are outside the territory, 12 bits each and counting from 1.
const noteRows, noteBits = 5, 12

// noteStrays runs right after a processor has moved a chunk, while its positions are in the
// nearest cache. For most chunks that spares a second pass over memory.
func (s *state) noteStrays(c ecsaccess.Chunk) (note uint64) {
	positions := columnOf[partition.Point](c, positionID)
	for n, row := 0, 0; n < noteRows; n++ {
		row += partition.FirstOutside(positions[row:], &s.territory)
		if row == len(positions) {
			break
		}
		row++
		note |= uint64(row) << (n * noteBits)
	}
	return note
}

// nextNoted takes the first row off a note.
func nextNoted(note uint64) (row int, rest uint64) {
	return int(note&(1<<noteBits-1)) - 1, note >> noteBits
}

// prefetchStrays brings back the noted rows, which later chunks have pushed out of the cache.
func (s *state) prefetchStrays() {
	for _, c := range s.chunks {
		for note, current := c.Watched(); current && note != 0; {
			var row int
			row, note = nextNoted(note)
			c.Prefetch(row)
		}
	}
}

// findLeavers lists the entities that belong on another shard, and wraps positions.
func (s *state) findLeavers() error {
	s.leavers = s.leavers[:0]
	s.chunks = s.host.AppendChunks(s.chunks[:0])
	s.prefetchStrays()
	for _, c := range s.chunks {
		if c.Dying() {
			continue
		}
		if c.Has(positionID) && c.Changed(positionID) > s.scanned {
			if err := s.scanPositions(c); err != nil {
				return err
			}
		}
		if s.program.shape.Keyed && c.Has(roomID) && c.Changed(roomID) > s.scanned {
			for row := range c.Entities() {
				s.checkRoom(c, row)
			}
		}
	}
	s.scanned = s.host.Version() - 1 // What the exchange changes has the present version.
	return nil
}

func (s *state) scanPositions(c ecsaccess.Chunk) error {
	positions, row := columnOf[partition.Point](c, positionID), 0
	if note, current := c.Watched(); current {
		for range noteRows {
			if note == 0 {
				return nil
			}
			row, note = nextNoted(note)
			if err := s.checkPosition(c, row, &positions[row]); err != nil {
				return err
			}
		}
		row++
	}
	for ; ; row++ {
		row += partition.FirstOutside(positions[row:], &s.territory)
		if row == len(positions) {
			return nil
		}
		if err := s.checkPosition(c, row, &positions[row]); err != nil {
			return err
		}
	}
}

func (s *state) checkPosition(c ecsaccess.Chunk, row int, at *partition.Point) error {
	if !finite(at[0]) || !finite(at[1]) {
		return fmt.Errorf("entity %s is at (%v, %v), which is on no shard: look for a division by zero", c.Entities()[row], at[0], at[1])
	}
	at[0], at[1] = s.program.grid.Normalize(at[0], at[1])
	if to := s.program.grid.Locate(at[0], at[1]); to != s.cell() {
		s.leavers = append(s.leavers, leaver{c.Entities()[row], to})
	}
	return nil
}

func (s *state) checkRoom(c ecsaccess.Chunk, row int) {
	room := columnOf[signalqueue.Key](c, roomID)[row]
	if to := room.Home(s.program.Shards()); room != (signalqueue.Key{}) && to != s.id {
		s.leavers = append(s.leavers, leaver{c.Entities()[row], to})
	}
}

// handOff sends the leavers away, with what they own that has no place of its own.
func (s *state) handOff(out *tray) {
	place := ecs.TypeID(positionID)
	if s.program.shape.Keyed {
		place = roomID
	}
	for i := 0; i < len(s.leavers); i++ {
		if i%len(s.batch) == 0 {
			s.prepareExports(s.leavers[i:])
		}
		e, to := s.leavers[i].entity, s.leavers[i].to
		if s.host.HasLinks() {
			s.children = s.host.AppendChildren(s.children[:0], e)
			for _, child := range s.children {
				if s.host.Value(child, place) == nil {
					s.leavers = append(s.leavers, leaver{child, to})
				}
			}
		}
		mail := out.to(to)
		before := cap(mail.Handoffs)
		mail.Handoffs = s.host.Export(mail.Handoffs, e, to)
		if cap(mail.Handoffs) > before {
			s.need(cap(mail.Handoffs)) // for the next time that it grows
		}
		if birth := e.Shard(); birth != s.id {
			s.handed.Swap(uint64(e), int32(to))
			if birth != to {
				out.tell(e, to)
			}
		}
	}
	s.handoffs += uint64(len(s.leavers))
	s.leavers = s.leavers[:0]
	if cap(s.leavers) > 1<<16 {
		s.leavers = nil
	}
}

func (s *state) prepareExports(next []leaver) {
	n := min(len(next), len(s.batch))
	for i := range n {
		s.batch[i] = next[i].entity
	}
	s.host.PrepareExports(s.batch[:n])
}

// describeVisible fills in v, and reports whether the chunk's entities can be seen at all.
func (s *state) describeVisible(v *neighbours.Chunk, c ecsaccess.Chunk) (seen bool) {
	if c.Dying() || !c.Has(positionID) {
		return false
	}
	v.Entities, v.Positions = rawEntities(c.Entities()), columnOf[partition.Point](c, positionID)
	v.Rooms, v.Visible = columnOf[signalqueue.Key](c, roomID), v.Visible[:0]
	for _, e := range s.program.ghosts.Visible {
		column := neighbours.Column{Base: c.Value(ecs.TypeID(e.ID), 0)}
		if s.program.elements[e.ID].kind == ecs.KindFragment {
			column.Stride = uintptr(e.Layout.Size)
		}
		v.Visible, seen = append(v.Visible, column), seen || column.Base != nil
	}
	return seen && s.sight.Wants(v)
}

func (s *state) visibleChunks() []neighbours.Chunk {
	s.chunks, s.visible = s.host.AppendChunks(s.chunks[:0]), s.visible[:0]
	for _, c := range s.chunks {
		n := len(s.visible)
		s.visible = slices.Grow(s.visible, 1)[:n+1]
		if !s.describeVisible(&s.visible[n], c) {
			s.visible = s.visible[:n]
		}
	}
	return s.visible
}

func (s *state) hasGhosts() bool {
	p := s.program
	return len(p.ghosts.Visible) > 0 && p.grid.Margin > 0 && !p.shape.Keyed && p.Shards() > 1
}

// sendGhosts copies the entities near a border to the shards that can see them. It runs before
// the handoff: a leaver's new shard gets it too late to send its ghosts.
func (s *state) sendGhosts(out *tray) {
	chunks := s.visibleChunks()
	for i := range chunks {
		c := &chunks[i]
		for row := 0; ; row++ {
			row += partition.FirstOutside(c.Positions[row:], &s.interior)
			if row == len(c.Positions) {
				break
			}
			s.sendGhost(out, c, row)
		}
	}
}

func (s *state) sendGhost(out *tray, c *neighbours.Chunk, row int) {
	grid, x, y := s.program.grid, c.Positions[row][0], c.Positions[row][1]
	owner := grid.Locate(x, y)
	s.watchers = grid.AppendWatchers(s.watchers[:0], x, y)
	s.ghost = s.program.ghosts.Encode(s.ghost, c, row, owner)
	for _, watcher := range s.watchers {
		if watcher != owner {
			mail := out.to(watcher)
			out.reserve(mail.Ghosts, len(s.ghost))
			mail.Ghosts = append(mail.Ghosts, s.ghost...)
		}
	}
}

// settle does for one entity, which was born during the exchange, what the end of a tick does for all.
func (s *state) settle(out *tray, e ecs.Entity) error {
	c, row := s.host.Locate(e)
	if c == nil || c.Dying() {
		return nil
	}
	if positions := columnOf[partition.Point](c, positionID); positions != nil {
		if err := s.checkPosition(c, row, &positions[row]); err != nil {
			return err
		}
	}
	if s.program.shape.Keyed && c.Has(roomID) {
		s.checkRoom(c, row)
	}
	s.visible = slices.Grow(s.visible[:0], 1)[:1]
	if s.hasGhosts() && s.describeVisible(&s.visible[0], c) {
		s.sendGhost(out, &s.visible[0], row)
	}
	s.handOff(out)
	return nil
}
