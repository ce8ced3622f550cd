package shard

import (
	"fmt"
	"unsafe"

	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/internal/step/ecsaccess"
	"github.com/throng-sim/throng/internal/step/partition"
	"github.com/throng-sim/throng/internal/step/signalqueue"
	"github.com/throng-sim/throng/shard/space"
)

// border finds the entities that belong on another shard, by their positions or their rooms.
type border struct {
	store ecsaccess.Store
	grid  *partition.Grid
	// cell is the shard's place in the grid. A keyed world's grid has one cell, which all shards have.
	shard, shards, cell int
	keyed               bool
	territory           partition.Box

	// scanned is the version up to which changes were tested, some of them only by their notes, and
	// confirmed the one up to which no note is relied on. They only save work, and a loaded shard has neither.
	scanned, confirmed uint64

	leavers []leaver
	chunks  []ecsaccess.Chunk // scratch
}

func newBorder(store ecsaccess.Store, grid *partition.Grid, world space.World) border {
	b := border{store: store, grid: grid, shard: store.Shard(), shards: world.Shards, keyed: world.Keyed}
	if !b.keyed {
		b.cell = b.shard
	}
	b.territory = grid.Territory(b.cell)
	return b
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
		if c.Dying() {
			continue
		}
		if c.Has(positionID) && c.Changed(positionID) > b.confirmed {
			if err := b.scanPositions(c); err != nil {
				return err
			}
		}
		b.scanRooms(c)
	}
	b.confirmed = b.scanned
	b.scanned = b.store.Version() - 1 // What the exchange changes has the present version.
	return nil
}

// findLateLeavers lists those among the chunks that have changed in this exchange.
func (b *border) findLateLeavers() error {
	b.chunks = b.store.AppendChunks(b.chunks[:0])
	for _, c := range b.chunks {
		if !c.Dying() && c.Has(positionID) && c.Changed(positionID) > b.scanned {
			if err := b.scanFrom(c, columnOf[partition.Point](c, positionID), 0); err != nil {
				return err
			}
		}
		b.scanRooms(c)
	}
	return nil
}

func (b *border) scanRooms(c ecsaccess.Chunk) {
	if b.keyed && !c.Dying() && c.Has(roomID) && c.Changed(roomID) > b.scanned {
		for row := range c.Entities() {
			b.checkRoom(c, row)
		}
	}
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
	for ; ; row++ {
		row += partition.FirstOutside(positions[row:], &b.territory)
		if row == len(positions) {
			return nil
		}
		if err := b.checkPosition(c, row, &positions[row]); err != nil {
			return err
		}
	}
}

func (b *border) checkPosition(c ecsaccess.Chunk, row int, at *partition.Point) error {
	if !finite(at[0]) || !finite(at[1]) {
		return fmt.Errorf("entity %s is at (%v, %v), which is on no shard: look for a division by zero", c.Entities()[row], at[0], at[1])
	}
	at[0], at[1] = b.grid.Normalize(at[0], at[1])
	if to := b.grid.Locate(at[0], at[1]); to != b.cell {
		b.leavers = append(b.leavers, leaver{c.Entities()[row], to})
	}
	return nil
}

func (b *border) checkRoom(c ecsaccess.Chunk, row int) {
	room := columnOf[signalqueue.Key](c, roomID)[row]
	if to := room.Home(b.shards); room != (signalqueue.Key{}) && to != b.shard {
		b.leavers = append(b.leavers, leaver{c.Entities()[row], to})
	}
}

// checkRow is findLeavers for one row.
func (b *border) checkRow(c ecsaccess.Chunk, row int) error {
	if positions := columnOf[partition.Point](c, positionID); positions != nil {
		if err := b.checkPosition(c, row, &positions[row]); err != nil {
			return err
		}
	}
	if b.keyed && c.Has(roomID) {
		b.checkRoom(c, row)
	}
	return nil
}
