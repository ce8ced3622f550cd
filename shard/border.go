package shard

import (
	"fmt"
	"math/bits"
	"unsafe"

	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/internal/step/ecsaccess"
	"github.com/throng-sim/throng/internal/step/partition"
	"github.com/throng-sim/throng/internal/step/signalqueue"
)

// border finds the entities that belong on another shard, by their positions or their rooms.
type border struct {
	store ecsaccess.Store
	shard int
	// roomed is set if an entity's room counts. In a keyed world, its position does not.
	roomed, keyed bool
	where         *partition.Map
	// plane is the territory of the entities in rooms.
	territory, plane partition.Box
	// scanned is the version up to which changes were tested, some of them only by their notes, and
	// confirmed the one up to which no note is relied on. They only save work, and a loaded shard has neither.
	scanned, confirmed uint64
	// void is set from a change of the map to the next test, which can rely on no earlier one.
	void    bool
	leavers []leaver
	chunks  []ecsaccess.Chunk // scratch
}

// follow has the next test go by another map.
func (b *border) follow(m *partition.Map) {
	b.where, b.territory, b.plane, b.void = m, m.Territory(b.shard), m.Plane(), true
}

type leaver = ecsaccess.Leaver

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

// noteOutside runs right after a processor has moved a chunk, while its positions are in the
// nearest cache. For most chunks that spares a second pass over memory.
func (b *border) noteOutside(c ecsaccess.Chunk) (note uint64) {
	positions := columnOf[partition.Point](c, positionID)
	for n, row := 0, 0; n < noteRows; n++ {
		row += partition.FirstOutside(positions[row:], &b.territory)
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

// prefetchNoted brings back the noted rows, which later chunks have pushed out of the cache.
func (b *border) prefetchNoted() {
	for _, c := range b.chunks {
		for note, current := c.Watched(); current && note != 0; {
			var row int
			row, note = nextNoted(note)
			c.Prefetch(row)
		}
	}
}

// findLeavers lists the entities that belong on another shard, and wraps positions.
func (b *border) findLeavers() error {
	b.leavers = b.leavers[:0]
	b.chunks = b.store.AppendChunks(b.chunks[:0])
	b.prefetchNoted()
	for _, c := range b.chunks {
		var err error
		switch placed := c.Has(positionID); {
		case c.Dying():
		case b.hasRooms(c):
			err = b.scanRooms(c, b.void || c.Changed(positionID) > b.confirmed, b.void || c.Changed(roomID) > b.scanned)
		case placed && b.void:
			err = b.scanFrom(c, columnOf[partition.Point](c, positionID), 0)
		case placed && c.Changed(positionID) > b.confirmed:
			err = b.scanPositions(c)
		}
		if err != nil {
			return err
		}
	}
	b.confirmed, b.void = b.scanned, false
	b.scanned = b.store.Version() - 1 // What the exchange changes has the present version.
	return nil
}

// findLateLeavers lists those among the chunks that have changed in this exchange.
func (b *border) findLateLeavers() error {
	b.chunks = b.store.AppendChunks(b.chunks[:0])
	for _, c := range b.chunks {
		var err error
		switch moved := c.Has(positionID) && c.Changed(positionID) > b.scanned; {
		case c.Dying():
		case b.hasRooms(c):
			err = b.scanRooms(c, moved, c.Changed(roomID) > b.scanned)
		case moved:
			err = b.scanFrom(c, columnOf[partition.Point](c, positionID), 0)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (b *border) hasRooms(c ecsaccess.Chunk) bool { return b.roomed && c.Has(roomID) }

// scanRooms tests a chunk whose entities may be in rooms, if their positions or their rooms have changed.
func (b *border) scanRooms(c ecsaccess.Chunk, moved, regrouped bool) error {
	if !moved && !regrouped {
		return nil
	}
	positions := columnOf[partition.Point](c, positionID)
	for row, room := range columnOf[signalqueue.Key](c, roomID) {
		own := &b.territory
		if room != (signalqueue.Key{}) {
			own = &b.plane
		}
		if regrouped && own == &b.plane || positions != nil && !own.Holds(&positions[row]) {
			if err := b.checkRow(c, row); err != nil {
				return err
			}
		}
	}
	return nil
}

func (b *border) scanPositions(c ecsaccess.Chunk) error {
	positions, row := columnOf[partition.Point](c, positionID), 0
	note, current := c.Watched()
	if c.Changed(positionID) <= b.scanned {
		// The chunk has come to rest. If the last tick relied on a note, that may have missed a write through
		// a slice that was kept too long. A loaded shard would find such an entity now, so this one must too.
		if !current {
			return nil
		}
	} else if current {
		for range noteRows {
			if note == 0 {
				return nil
			}
			row, note = nextNoted(note)
			if err := b.checkPosition(c, row, &positions[row]); err != nil {
				return err
			}
		}
		row++
	}
	return b.scanFrom(c, positions, row)
}

func (b *border) scanFrom(c ecsaccess.Chunk, positions []partition.Point, row int) error {
	for {
		inside := partition.FirstOutside(positions[row:], &b.territory)
		if row += inside; row == len(positions) {
			return nil
		}
		// Where many leave, a stretch is tested in one go.
		outside, stretch := uint64(1), 1
		if inside < 4 {
			stretch = min(64, len(positions)-row)
			outside = partition.Outside(positions[row:row+stretch], &b.territory)
		}
		for ; outside != 0; outside &= outside - 1 {
			i := row + bits.TrailingZeros64(outside)
			if err := b.checkPosition(c, i, &positions[i]); err != nil {
				return err
			}
		}
		row += stretch
	}
}

// checkPosition is for an entity in the open world.
func (b *border) checkPosition(c ecsaccess.Chunk, row int, at *partition.Point) error {
	if err := b.normalize(c, row, at); err != nil || b.keyed {
		return err
	}
	b.send(c, row, b.where.Locate(at[0], at[1]))
	return nil
}

func (b *border) normalize(c ecsaccess.Chunk, row int, at *partition.Point) error {
	if !finite(at[0]) || !finite(at[1]) {
		return fmt.Errorf("entity %s is at (%v, %v), which is on no shard: look for a division by zero", c.Entities()[row], at[0], at[1])
	}
	if !finite(at[2]) {
		return fmt.Errorf("entity %s is at the height %v: look for a division by zero", c.Entities()[row], at[2])
	}
	at[0], at[1] = b.where.Normalize(at[0], at[1])
	return nil
}

func (b *border) send(c ecsaccess.Chunk, row, to int) {
	if to != b.shard {
		b.leavers = append(b.leavers, leaver{Entity: c.Entities()[row], To: to})
	}
}

// checkRow is findLeavers for one row.
func (b *border) checkRow(c ecsaccess.Chunk, row int) error {
	var room signalqueue.Key
	if b.hasRooms(c) {
		room = columnOf[signalqueue.Key](c, roomID)[row]
	}
	positions := columnOf[partition.Point](c, positionID)
	if room == (signalqueue.Key{}) {
		if positions == nil {
			return nil
		}
		return b.checkPosition(c, row, &positions[row])
	}
	b.send(c, row, b.where.RoomShard(room))
	if positions == nil {
		return nil
	}
	return b.normalize(c, row, &positions[row])
}
