package publisher

import (
	"hash/maphash"
	"slices"

	"github.com/throng-sim/throng/internal/base/flatmap"
	"github.com/throng-sim/throng/internal/contract"
	"github.com/throng-sim/throng/replication/internal/feed"
	"github.com/throng-sim/throng/replication/internal/interest"
)

// entities is what a gateway has of a shard, to compare the shard with.
//
// It keeps no values, only a 64-bit digest of each, and no table of entities, only each chunk's wanted
// rows. So a wanted entity costs 14 bytes, and 8 for each fragment. Rows rarely move. A scan first
// sets aside the members that are no longer in their rows, and then looks for the new rows among those.
type entities struct {
	chunks map[uint64]*chunkState
	// handles counts those that were ever in use, and free lists the released ones.
	handles int32
	free    []int32
	// bytes is the memory of all chunks.
	bytes int

	pass    uint64
	version uint64 // of the shard, at the last pass
	filter  *interest.Filter

	// destroyed and handedOff hold the entities that have left the shard since the last pass. One that has
	// come back meanwhile must be described again, since another shard's feed may have taken it over.
	destroyed, handedOff interest.Set

	// displaced holds the members that this scan has set aside, and displacedDigests their digests.
	displaced        []displaced
	displacedDigests []uint64

	// Scratch space for one chunk.
	reader
	rows    []int32
	members members
}

// members are the wanted rows of a chunk, in order.
type members struct {
	rows     []uint16
	entities []uint64
	// handles has undescribed for one that the gateway lacks.
	handles []int32
	// digests has the chunk's width for each member.
	digests []uint64
}

const undescribed = -1

type displaced struct {
	entity uint64
	// handle is undescribed once the entity has been found in another row.
	handle, digests, width int32
	elements               string
}

func (m *members) bytes() int {
	return 2*cap(m.rows) + 8*cap(m.entities) + 4*cap(m.handles) + 8*cap(m.digests)
}

// keep copies a list into memory that fits it closely.
func keep[T any](dst, src []T) []T {
	if cap(dst) < len(src) || cap(dst) > 2*len(src) {
		return slices.Clone(src)
	}
	return append(dst[:0], src...)
}

type chunkState struct {
	members
	pass uint64
	// elements is the encoded list of the wanted columns, and width how many digests they take.
	elements string
	width    int
	// fresh is set while some member is undescribed.
	fresh bool
}

const chunkStateBytes = 192

var digestSeed = maphash.MakeSeed()

// scan writes records for the entities that are gone, different or new.
func (f *shardFeed) scan(v contract.View, g *gateway, rescan bool) {
	f.pass++
	rescan = rescan || f.filter != g.filter || len(g.sparse) > 0
	fresh := false
	v.Chunks(func(c *contract.Chunk) {
		state := f.chunks[c.ID]
		if state == nil {
			state = new(chunkState)
			f.chunks[c.ID] = state
		} else if !rescan && c.Version <= f.version {
			state.pass = f.pass
			return
		}
		state.pass = f.pass
		f.rows = g.filter.Select(f.rows[:0], c, &f.controlled)
		if len(f.rows)+len(state.rows) > 0 && !g.spent() {
			f.compareChunk(v, g, c, state)
			fresh = fresh || state.fresh
		}
	})
	for id, state := range f.chunks {
		if state.pass != f.pass {
			f.displace(state, 0, len(state.rows))
			f.bytes -= state.bytes()
			delete(f.chunks, id)
		}
	}
	if fresh {
		var places flatmap.Map[int32]
		for i := range f.displaced {
			places.Put(f.displaced[i].entity, int32(i))
		}
		v.Chunks(func(c *contract.Chunk) {
			if state := f.chunks[c.ID]; state.fresh && !g.spent() {
				f.placeFresh(v, g, c, state, &places)
			}
		})
	}
	f.removeDisplaced()
	f.version, f.filter = v.Version(), g.filter
	f.destroyed.Clear()
	f.handedOff.Clear()
}

func (f *shardFeed) compareChunk(v contract.View, g *gateway, c *contract.Chunk, state *chunkState) {
	f.open(v, g, c, f.version)
	if state.elements != string(f.list) || state.width != f.width {
		f.displace(state, 0, len(state.rows))
		state.rows, state.elements, state.width = state.rows[:0], string(f.list), f.width
	}
	if !f.sameMembers(c, state) {
		before := state.bytes()
		f.matchMembers(c, state)
		f.bytes += state.bytes() - before
		g.taken.Add(int64(state.bytes() - before))
	}
	for i, handle := range state.handles {
		if handle != undescribed {
			f.compare(int(state.rows[i]), handle, state.digests[i*f.width:][:f.width])
			f.cutIfFull()
		}
	}
}

func (f *shardFeed) sameMembers(c *contract.Chunk, state *chunkState) bool {
	if len(f.rows) != len(state.rows) || len(f.rows) == 0 || !f.handedOff.Empty() {
		return false
	}
	for i, row := range f.rows {
		if state.rows[i] != uint16(row) || state.entities[i] != c.Entities[row] {
			return false
		}
	}
	return true
}

// matchMembers makes the wanted rows the chunk's members. Those that hold the same entity as before keep their handles.
func (f *shardFeed) matchMembers(c *contract.Chunk, state *chunkState) {
	old, now := &state.members, &f.members
	now.rows, now.entities, now.handles = now.rows[:0], now.entities[:0], now.handles[:0]
	now.digests = slices.Grow(now.digests[:0], len(f.rows)*f.width)[:len(f.rows)*f.width]
	next := 0
	for i, row := range f.rows {
		first := next
		for next < len(old.rows) && int32(old.rows[next]) < row {
			next++
		}
		f.displace(state, first, next)
		entity, handle := c.Entities[row], int32(undescribed)
		if next < len(old.rows) && int32(old.rows[next]) == row && old.entities[next] == entity && !f.handedOff.Has(entity) {
			handle = old.handles[next]
			copy(now.digests[i*f.width:], old.digests[next*f.width:][:f.width])
			next++
		}
		state.fresh = state.fresh || handle == undescribed
		now.rows, now.entities, now.handles = append(now.rows, uint16(row)), append(now.entities, entity), append(now.handles, handle)
	}
	f.displace(state, next, len(old.rows))
	*old = members{keep(old.rows, now.rows), keep(old.entities, now.entities), keep(old.handles, now.handles), keep(old.digests, now.digests)}
}

// displace sets some of a chunk's members aside.
func (f *shardFeed) displace(state *chunkState, first, end int) {
	for i := first; i < end; i++ {
		f.displaced = append(f.displaced, displaced{state.entities[i], state.handles[i], int32(len(f.displacedDigests)), int32(state.width), state.elements})
		f.displacedDigests = append(f.displacedDigests, state.digests[i*state.width:][:state.width]...)
	}
}

// removeDisplaced writes the records that take away the members which were found nowhere else.
func (f *shardFeed) removeDisplaced() {
	for _, d := range f.displaced {
		if d.handle == undescribed {
			continue
		}
		op := feed.Remove
		if f.destroyed.Has(d.entity) {
			op = feed.Destroy
		}
		f.records, f.free = feed.AppendHead(f.records, op, d.handle), append(f.free, d.handle)
		f.cutIfFull()
	}
	f.displaced, f.displacedDigests = f.displaced[:0], f.displacedDigests[:0]
	if cap(f.displaced) > 1024 {
		f.displaced, f.displacedDigests = nil, nil
	}
}

// compare writes the records that bring the gateway's copy of one entity up to date.
func (f *shardFeed) compare(row int, handle int32, digests []uint64) {
	if f.varies && digests[len(f.columns)] != f.traits(row) {
		f.describe(row, handle, digests)
		return
	}
	for i := range f.columns {
		col := &f.columns[i]
		if !col.changed {
			continue
		}
		value, has := f.value(col, row)
		if digest := maphash.Bytes(digestSeed, value); has && digest != digests[i] {
			digests[i] = digest
			f.records = feed.AppendSet(f.records, handle, col.element, value)
		}
	}
}

// placeFresh gives handles to the undescribed members of a chunk. Places finds an entity among the displaced.
func (f *shardFeed) placeFresh(v contract.View, g *gateway, c *contract.Chunk, state *chunkState, places *flatmap.Map[int32]) {
	f.open(v, g, c, 0)
	state.fresh = false
	for i, entity := range state.entities {
		if state.handles[i] != undescribed {
			continue
		}
		row, digests := int(state.rows[i]), state.digests[i*f.width:][:f.width]
		var was displaced
		if place := places.Find(entity); place != nil {
			was = f.displaced[*place]
			f.displaced[*place].handle = undescribed
		} else {
			was.handle = f.newHandle()
		}
		state.handles[i] = was.handle
		if was.elements == state.elements && int(was.width) == f.width && !f.handedOff.Has(entity) {
			copy(digests, f.displacedDigests[was.digests:])
			f.compare(row, was.handle, digests)
		} else {
			f.describe(row, was.handle, digests)
		}
		f.cutIfFull()
	}
}

func (f *shardFeed) newHandle() (handle int32) {
	if n := len(f.free); n > 0 {
		handle, f.free = f.free[n-1], f.free[:n-1]
		return handle
	}
	f.handles++
	return f.handles - 1
}

func (f *shardFeed) describe(row int, handle int32, digests []uint64) {
	record := f.record(row)
	record.Handle = handle
	f.records = feed.AppendDescribe(f.records, record)
	for i := range f.columns {
		value, _ := f.value(&f.columns[i], row)
		digests[i] = maphash.Bytes(digestSeed, value)
	}
	if f.varies {
		digests[len(f.columns)] = f.traits(row)
	}
}
