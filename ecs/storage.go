package ecs

import (
	"math/bits"
	"slices"
	"unsafe"
)

// storage holds a world's entities and their values. It runs no user code but codecs, and knows
// nothing of processors, commands or ownership.
//
// It has three levels. An archetype is one composition. It has a table for each combination
// of shared values, which usually means one. A table is a dense list of chunks: all but the last
// are full, and a hole is filled from the end. A chunk has one array for each fragment.
//
//	archetype {Position, Velocity, Team}
//	  table Team=red    chunk 0   entities  [e e e e]    full
//	                              Position  [p p p p]
//	                              Velocity  [v v v v]
//	                    chunk 3   entities  [e e . .]    the tail
//	  table Team=blue   chunk 1   ...
//
// Columns are reached in two ways. Moving a row walks chunk.columns. Getting at one type goes
// through that type's cells, indexed by chunk, so no access searches an archetype.
type storage struct {
	slots     slotTable
	chunks    []*chunk     // by chunk.id
	types     []*typeState // by TypeID
	structure uint64       // counts structural changes, to catch stale views
	version   uint64       // stamps changes; rises around each run of processors
	count     int          // of rows

	registry   *Registry
	archetypes []*archetype // in order of creation
	sorted     []*archetype // in order of iteration
	byShape    []*archetype
	byKey      map[string]*archetype
	dyingShape *shape

	freeChunks []int // unused chunk IDs
	spareSets  []*rowSet
	serial     uint64 // numbers chunks and shared values
	scratch    []*sharedValue
	need       memoryCheck
}

func newStorage(r *Registry) storage {
	return storage{registry: r, version: 1, byKey: map[string]*archetype{}, dyingShape: r.shapeOf(nil, true)}
}

// locate returns where e is stored, or a nil chunk.
func (st *storage) locate(e Entity) (*chunk, int) {
	if s := st.slots.lookup(e); s.stored() {
		return st.chunks[s.chunk()], s.row()
	}
	return nil, 0
}

// locateNative is locate for living natives only, which is small enough to be inlined.
func (st *storage) locateNative(e Entity) (*chunk, int) {
	if i := uint64(e)&addressMask - st.slots.base; i < uint64(len(st.slots.natives)) {
		if at := uint64(st.slots.natives[i]) ^ uint64(e)&^addressMask; at < uint64(slotDying) {
			return st.chunks[at>>rowBits], int(at % chunkRows)
		}
	}
	return nil, 0
}

const (
	chunkRows     = 1 << rowBits
	minChunkRows  = 8  // a table's first chunk starts this small and doubles
	maxSlabChunks = 32 // a large table grows by half, up to this many chunks at once
)

type chunk struct {
	entities  []Entity // its capacity is that of the columns
	columns   []column // in step with the shape's
	table     *table
	arch      *archetype
	slot      slot      // of row 0, without a generation
	moved     uint64    // the version at which a row last came or went
	sparse    []*rowSet // sorted by type name
	id        int       // in storage.chunks; not part of the state
	archIndex int       // arch.index, at hand for random access
	index     int       // in its table
	serial    uint64    // new each time the chunk is opened

	watched, note uint64 // when the host's watcher last saw it, and what it answered
	lent          uint64 // when a pointer for writing the watched type was last given out
	notedSum      uint64 // of what the watcher saw, in checked mode
}

type column struct {
	base unsafe.Pointer
	size uintptr
	typ  *elementType
}

// at returns a row's value. SAFETY: row must be below the chunk's capacity.
func (col *column) at(row int) unsafe.Pointer { return unsafe.Add(col.base, uintptr(row)*col.size) }

// cell is one type in one chunk.
type cell struct {
	ptr     unsafe.Pointer // the column, or the one value; nil if the archetype lacks the type
	version uint64         // of the last write access
}

// copyPlain copies one value without pointers. The common sizes avoid a call to memmove.
func copyPlain(dst, src unsafe.Pointer, size uintptr) {
	// SAFETY: both point to size bytes that hold no pointers.
	switch size {
	case 8:
		*(*[8]byte)(dst) = *(*[8]byte)(src)
	case 16:
		*(*[16]byte)(dst) = *(*[16]byte)(src)
	case 24:
		*(*[16]byte)(dst) = *(*[16]byte)(src)
		*(*[8]byte)(unsafe.Add(dst, 16)) = *(*[8]byte)(unsafe.Add(src, 16))
	default:
		copy(unsafe.Slice((*byte)(dst), size), unsafe.Slice((*byte)(src), size))
	}
}

// noChunk is the tail of an empty table. It is always full, which saves a test for nil.
var noChunk = &chunk{}

// push appends up to want uninitialized rows to t, as many as fit in one chunk.
func (st *storage) push(t *table, want int) span {
	c := t.tail
	lo := len(c.entities)
	if lo+want > cap(c.entities) {
		c = st.makeRoom(t, want)
		lo = len(c.entities)
	}
	hi := min(lo+want, cap(c.entities))
	c.entities = c.entities[:hi]
	c.moved = st.version
	st.structure++
	return span{c, lo, hi}
}

func (st *storage) makeRoom(t *table, want int) *chunk {
	c := t.tail
	if c == noChunk || len(c.entities) == chunkRows {
		st.expect(t, want)
		c = st.openChunk(t)
	}
	rows := chunkRows
	if c.index == 0 {
		rows = min(chunkRows, max(minChunkRows, 1<<bits.Len(uint(len(c.entities)+want-1))))
	}
	if rows > cap(c.entities) {
		st.resize(c, rows)
	}
	return c
}

// expect prepares for rows that are about to be pushed to t.
func (st *storage) expect(t *table, rows int) {
	n := min(maxSlabChunks, max(rows/chunkRows, len(t.chunks)/2))
	if n > 1 && len(t.arch.spareChunks) == 0 && len(t.tail.entities)+rows > cap(t.tail.entities) {
		st.addSlab(t.arch, n)
	}
}

// addSlab makes n spare chunks whose columns follow each other in memory, so that the processor's
// prefetcher runs on from one chunk into the next.
func (st *storage) addSlab(a *archetype, n int) {
	st.need.ask(n * chunkRows * a.rowBytes())
	entities := make([]Entity, n*chunkRows)
	for i := range n {
		c := st.newChunk(a)
		c.entities = entities[i*chunkRows : i*chunkRows : (i+1)*chunkRows]
		a.spareChunks = append(a.spareChunks, c)
	}
	for col, t := range a.columns {
		slab := t.allocate(n * chunkRows)
		for i, c := range a.spareChunks {
			c.columns[col].base = t.at(slab, i*chunkRows)
			st.types[t.ID].cells[c.id].ptr = c.columns[col].base
		}
	}
	slices.Reverse(a.spareChunks) // they are taken from the end
}

// rowBytes is what one entity takes in the chunks of an archetype.
func (a *archetype) rowBytes() int {
	bytes := int(unsafe.Sizeof(Entity(0)))
	for _, t := range a.columns {
		bytes += int(t.size)
	}
	return bytes
}

func (st *storage) resize(c *chunk, rows int) {
	st.need.ask(rows * c.arch.rowBytes())
	c.entities = append(make([]Entity, 0, rows), c.entities...)
	for i := range c.columns {
		col := &c.columns[i]
		base := col.typ.allocate(rows)
		col.typ.copy(base, col.base, len(c.entities))
		col.base = base
		st.types[col.typ.ID].cells[c.id].ptr = base
	}
}

func (st *storage) openChunk(t *table) *chunk {
	a := t.arch
	c := pop(&a.spareChunks)
	if c == nil {
		c = st.newChunk(a)
	}
	a.idleChunks = min(a.idleChunks, len(a.spareChunks))
	st.serial++
	c.table, c.index, c.serial = t, len(t.chunks), st.serial
	c.watched, c.lent = 0, 0
	t.chunks, t.tail = append(t.chunks, c), c
	for _, v := range t.shared {
		st.types[v.typ.ID].cells[c.id].ptr = v.ptr
	}
	return c
}

func (st *storage) newChunk(a *archetype) *chunk {
	c := &chunk{arch: a, archIndex: a.index, id: len(st.chunks), columns: make([]column, len(a.columns))}
	if n := len(st.freeChunks) - 1; n >= 0 {
		c.id, st.freeChunks = st.freeChunks[n], st.freeChunks[:n]
	}
	st.chunks = extend(st.chunks, c.id+1)
	st.chunks[c.id] = c
	c.slot = slot(c.id) << rowBits
	if a.dying {
		c.slot |= slotDying
	}
	for i, t := range a.columns {
		c.columns[i] = column{size: t.size, typ: t}
	}
	for _, t := range a.types {
		s := st.state(t)
		s.cells = extend(s.cells, c.id+1)
		switch t.Kind {
		case KindTag, KindChunk:
			s.cells[c.id].ptr = t.allocate(1)
		default:
		}
	}
	return c
}

// truncate drops the rows of c, which must be a tail, from row n on.
func (st *storage) truncate(c *chunk, n int) {
	if !c.arch.basic {
		for i := range c.columns {
			c.columns[i].typ.dropPointers(c.columns[i].at(n), len(c.entities)-n)
		}
	}
	c.entities = c.entities[:n]
	c.moved = st.version
	st.structure++
	if n == 0 {
		st.closeChunk(c)
	}
}

// closeChunk keeps an emptied tail as a spare, so that a warm world does not allocate.
func (st *storage) closeChunk(c *chunk) {
	t, a := c.table, c.arch
	for _, typ := range a.chunked {
		typ.clear(st.types[typ.ID].cells[c.id].ptr, 1)
	}
	a.spareChunks = append(a.spareChunks, c)
	t.chunks[c.index] = nil
	t.chunks, t.tail = t.chunks[:c.index], noChunk
	if c.index > 0 {
		t.tail = t.chunks[c.index-1]
	} else if a.keyed {
		st.dropTable(t)
	}
}

// Shrink gives up the memory that the world keeps for reuse after entities have gone.
// A running pipeline does so by itself for memory that has long been unused.
func (w *World) Shrink() {
	w.needUnlocked("shrink the world")
	for _, a := range w.store.archetypes {
		a.idleChunks = len(a.spareChunks)
	}
	w.store.dropIdleChunks()
	w.store.spareSets = nil
}

// dropIdleChunks frees the spare chunks that were not needed since the last call.
func (st *storage) dropIdleChunks() {
	for _, a := range st.archetypes {
		for range a.idleChunks {
			c := pop(&a.spareChunks)
			for _, t := range a.types {
				st.types[t.ID].cells[c.id] = cell{}
			}
			st.chunks[c.id] = nil
			st.freeChunks = append(st.freeChunks, c.id)
		}
		a.idleChunks = len(a.spareChunks)
	}
}

// removeRows closes the gap that s leaves, with rows from the end of its table. The caller has
// already dealt with the slots and sparse elements of the rows in s.
func (st *storage) removeRows(s span) {
	c, t := s.chunk, s.chunk.table
	c.moved = st.version
	for s.lo < s.hi {
		tail := t.tail
		end := len(tail.entities)
		n := min(s.len(), end)
		if tail == c {
			n = min(n, end-s.hi)
			if n == 0 {
				st.truncate(c, s.lo)
				return
			}
		}
		for i := range c.columns {
			c.columns[i].typ.copy(c.columns[i].at(s.lo), tail.columns[i].at(end-n), n)
		}
		st.moveEntities(span{c, s.lo, s.lo + n}, span{tail, end - n, end})
		st.truncate(tail, end-n)
		s.lo += n
	}
}

// removeRow is removeRows for one row, with a shortcut for the common case.
func (st *storage) removeRow(c *chunk, row int) {
	tail := c.table.tail
	last := len(tail.entities) - 1
	if !c.arch.basic || len(tail.sparse) > 0 || last == 0 {
		st.removeRows(span{c, row, row + 1})
		return
	}
	if c != tail || row != last {
		st.fillRow(c, row, tail, last)
	}
	tail.entities, tail.moved = tail.entities[:last], st.version
	st.structure++
}

// fillRow moves an entity without sparse elements into a gap of its basic table.
func (st *storage) fillRow(c *chunk, row int, from *chunk, fromRow int) {
	columns := from.columns[:len(c.columns)]
	for i := range columns {
		copyPlain(c.columns[i].at(row), columns[i].at(fromRow), columns[i].size)
	}
	e := from.entities[fromRow]
	c.entities[row], c.moved = e, st.version
	st.slots.set(e, c.slot|slot(row))
}

// moveEntities moves all that belongs to some rows but their columns.
func (st *storage) moveEntities(dst, src span) {
	copy(dst.entities(), src.entities())
	st.slots.place(dst.chunk, dst.lo, dst.entities())
	for i := 0; i < src.len() && len(src.chunk.sparse) > 0; i++ {
		st.moveSparse(dst.chunk, dst.lo+i, src.chunk, src.lo+i)
	}
}

// copyRows starts a move: it copies the rows of src to those of dst, in another table.
// Columns that only dst has are left for the caller to fill.
func (st *storage) copyRows(dst, src span, ed *edge) {
	for _, pair := range ed.kept {
		from := &src.chunk.columns[pair.from]
		from.typ.copy(dst.chunk.columns[pair.to].at(dst.lo), from.at(src.lo), src.len())
	}
	if dst.lo == 0 { // a chunk starts with the chunk fragments that its first entity brings
		for _, t := range ed.to.chunked {
			if s := st.types[t.ID]; ed.from.has(t) {
				v := value{typ: t, ptr: s.cells[src.chunk.id].ptr}
				if t.codec != nil {
					v = newValue(t, v.ptr)
				}
				v.fill(s.cells[dst.chunk.id].ptr, 1)
			}
		}
	}
	st.moveEntities(dst, src)
}

// move takes one row along an edge, to table t.
func (st *storage) move(c *chunk, row int, ed *edge, t *table) span {
	d := t.tail
	to := len(d.entities)
	if !ed.basic || len(c.sparse) > 0 || to == cap(d.entities) {
		dst := st.push(t, 1)
		st.copyRows(dst, span{c, row, row + 1}, ed)
		st.removeRow(c, row)
		return dst
	}
	for _, pair := range ed.kept {
		from := &c.columns[pair.from]
		copyPlain(d.columns[pair.to].at(to), from.at(row), from.size)
	}
	e := c.entities[row]
	d.entities, d.moved = d.entities[:to+1], st.version
	d.entities[to] = e
	st.slots.set(e, d.slot|slot(to))
	st.removeRow(c, row)
	return span{d, to, to + 1}
}
