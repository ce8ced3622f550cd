package publisher

import (
	"bytes"
	"slices"
	"unsafe"

	"github.com/throng-sim/throng/internal/contract"
	"github.com/throng-sim/throng/internal/packed"
	"github.com/throng-sim/throng/replication/internal/feed"
	"github.com/throng-sim/throng/replication/internal/interest"
)

// entities is a copy of what a gateway has of a shard, to compare the shard with.
type entities struct {
	sent    []sentEntity // by handle
	free    []int32
	handles map[uint64]int32
	chunks  map[uint64]*chunkState

	pass    uint64
	version uint64 // of the shard, at the last pass
	filter  *interest.Filter

	// doubtful holds the handles that a changed chunk had, some of which may be gone.
	doubtful  []int32
	destroyed interest.Set

	// Scratch space for one chunk.
	rows     []int32
	spare    []int32
	columns  []column
	elements []int
	list     []byte
	scratch  []byte
}

type sentEntity struct {
	entity   uint64
	pass     uint64
	access   contract.Access
	template uint16
	place    int32 // among the members of its chunk
	// elements is the encoded list of what data holds.
	elements string
	data     []byte
}

// chunkState lists the wanted rows of a chunk. Rows rarely move, so walking this list beside
// the chunk finds most handles without a look-up.
type chunkState struct {
	pass     uint64
	members  []int32
	elements string
}

// column is a wanted element of the current chunk.
type column struct {
	element      int
	data         []byte
	stride, size int
	// sparse is set for an element that must be read entity by entity.
	sparse bool
	// loose is the type, if the memory is not already the packed form.
	loose   *packed.Type
	changed bool
}

// scan writes records for the entities that are new or different.
func (f *shardFeed) scan(v contract.View, g *gateway, rescan bool) {
	f.pass++
	rescan = rescan || f.filter != g.filter || len(g.sparse) > 0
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
		if len(f.rows)+len(state.members) > 0 {
			f.scanChunk(v, g, c, state)
		}
	})
	f.version, f.filter = v.Version(), g.filter
}

func (f *shardFeed) scanChunk(v contract.View, g *gateway, c *contract.Chunk, state *chunkState) {
	f.chooseColumns(g, c, state)
	old, members := state.members, f.spare[:0]
	next, found := 0, 0
	for _, row := range f.rows {
		entity := c.Entities[row]
		var handle int32
		fresh := false
		if next < len(old) && f.sent[old[next]].entity == entity {
			handle = old[next]
		} else {
			handle, fresh = f.handle(entity)
		}
		e := &f.sent[handle]
		stayed := !fresh && int(e.place) < len(old) && old[e.place] == handle
		if stayed {
			next, found = int(e.place)+1, found+1
		}
		e.pass, e.place = f.pass, int32(len(members))
		members = append(members, handle)

		f.compare(v, g, c, int(row), state, handle, fresh, stayed)
		if len(f.records) >= partSize {
			f.cut()
		}
	}
	if found < len(old) {
		f.doubtful = append(f.doubtful, old...)
	}
	state.members, f.spare = members, old
}

func (f *shardFeed) handle(entity uint64) (handle int32, fresh bool) {
	if handle, ok := f.handles[entity]; ok {
		return handle, false
	}
	if n := len(f.free); n > 0 {
		handle, f.free = f.free[n-1], f.free[:n-1]
	} else {
		handle, f.sent = int32(len(f.sent)), append(f.sent, sentEntity{})
	}
	f.sent[handle].entity, f.handles[entity] = entity, handle
	return handle, true
}

func (f *shardFeed) chooseColumns(g *gateway, c *contract.Chunk, state *chunkState) {
	f.columns = f.columns[:0]
	if c.Positions != nil {
		const size = int(unsafe.Sizeof(c.Positions[0]))
		// SAFETY: the bytes are those of the slice itself, and are only read.
		data := unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(c.Positions))), size*len(c.Positions))
		f.addColumn(feed.Position, data, size, true)
	}
	for _, col := range c.Columns {
		if g.elements[col.Element] {
			f.addColumn(col.Element, col.Data, col.Stride, col.Version > f.version)
		}
	}
	for _, element := range g.sparse {
		f.columns = append(f.columns, column{element: element, size: f.catalog.Sizes[element], sparse: true, changed: true})
	}
	slices.SortFunc(f.columns, func(a, b column) int { return a.element - b.element })

	f.elements = f.elements[:0]
	for _, col := range f.columns {
		f.elements = append(f.elements, col.element)
	}
	f.list = feed.AppendElements(f.list[:0], f.elements)
	if state.elements != string(f.list) {
		state.elements = string(f.list)
	}
}

func (f *shardFeed) addColumn(element int, data []byte, stride int, changed bool) {
	col := column{element: element, data: data, stride: stride, size: f.catalog.Sizes[element], changed: changed}
	if t := f.catalog.World.Elements[element].Type; col.size > 0 && !t.Dense() {
		col.loose = t
	}
	f.columns = append(f.columns, col)
}

// value returns the packed form of a row, which is valid until the next call.
func (f *shardFeed) value(col *column, row int) []byte {
	if col.size == 0 {
		return nil
	}
	at := col.data[row*col.stride:]
	if col.loose == nil {
		return at[:col.size]
	}
	// SAFETY: a column holds values of its element's type, stride bytes apart.
	f.scratch = col.loose.Pack(f.scratch[:0], unsafe.Pointer(&at[0]))
	return f.scratch
}

// compare writes the records that bring the gateway's copy of one entity up to date.
func (f *shardFeed) compare(v contract.View, g *gateway, c *contract.Chunk, row int, state *chunkState, handle int32, fresh, stayed bool) {
	e := &f.sent[handle]
	var template uint16
	var access contract.Access
	if c.Templates != nil {
		template = c.Templates[row]
	}
	if c.Access != nil {
		access = c.Access[row]
	}
	elements := state.elements
	if len(g.sparse) > 0 {
		elements = f.withSparse(v, e, state.elements)
	}
	if fresh || e.elements != elements || e.template != template || e.access != access {
		e.elements, e.template, e.access = elements, template, access
		f.describe(v, handle, row)
		return
	}
	data := e.data
	for i := range f.columns {
		col := &f.columns[i]
		var value []byte
		switch {
		case col.sparse:
			var has bool
			f.scratch, has = v.Read(f.scratch[:0], e.entity, col.element)
			if !has {
				continue
			}
			value = f.scratch
		case col.changed || !stayed:
			value = f.value(col, row)
		default:
			data = data[col.size:]
			continue
		}
		if !bytes.Equal(value, data[:col.size]) {
			copy(data, value)
			f.records = feed.AppendSet(f.records, handle, col.element, value)
		}
		data = data[col.size:]
	}
}

// withSparse returns the encoded list of an entity's elements, given that of all the columns.
func (f *shardFeed) withSparse(v contract.View, e *sentEntity, all string) string {
	f.elements = f.elements[:0]
	for _, col := range f.columns {
		has := true
		if col.sparse {
			f.scratch, has = v.Read(f.scratch[:0], e.entity, col.element)
		}
		if has {
			f.elements = append(f.elements, col.element)
		}
	}
	f.list = feed.AppendElements(f.list[:0], f.elements)
	switch string(f.list) {
	case e.elements:
		return e.elements
	case all:
		return all
	}
	return string(f.list)
}

func (f *shardFeed) describe(v contract.View, handle int32, row int) {
	e := &f.sent[handle]
	e.data = e.data[:0]
	for i := range f.columns {
		if col := &f.columns[i]; !col.sparse {
			e.data = append(e.data, f.value(col, row)...)
		} else if data, has := v.Read(e.data, e.entity, col.element); has {
			e.data = data
		}
	}
	f.list = append(f.list[:0], e.elements...)
	f.records = feed.AppendDescribe(f.records, &feed.Record{
		Handle: handle, Entity: e.entity, Template: e.template, Access: e.access, Elements: f.list, Data: e.data,
	})
}

// sweep writes records for the entities that the scan did not find.
func (f *shardFeed) sweep(v contract.View) {
	for id, state := range f.chunks {
		if state.pass != f.pass {
			f.doubtful = append(f.doubtful, state.members...)
			delete(f.chunks, id)
		}
	}
	if len(f.doubtful) == 0 {
		return
	}
	f.destroyed.Clear()
	for _, entity := range v.Destroyed() {
		f.destroyed.Add(entity)
	}
	for _, handle := range f.doubtful {
		e := &f.sent[handle]
		if e.pass == f.pass {
			continue
		}
		op := feed.Remove
		if f.destroyed.Has(e.entity) {
			op = feed.Destroy
		}
		f.records = feed.AppendHead(f.records, op, handle)
		if len(f.records) >= partSize {
			f.cut()
		}
		delete(f.handles, e.entity)
		e.entity, f.free = 0, append(f.free, handle)
	}
	f.doubtful = f.doubtful[:0]
}
