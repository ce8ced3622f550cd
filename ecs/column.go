package ecs

import (
	"sync/atomic"
	"unsafe"
)

// Chunk is a run of entities with one composition, whose fragments lie side by side in memory.
// It, and every slice and pointer got through it, is good only for the loop body or callback that
// was given it.
type Chunk struct {
	chunk     *chunk
	query     *Query
	rows      uint32 // the first row, and above it the number of rows
	structure uint32
}

func (st *storage) chunkOf(s span, q *Query) Chunk {
	return Chunk{s.chunk, q, uint32(s.lo | s.len()<<16), uint32(st.structure)}
}

func (c Chunk) first() int { return int(c.rows & 0xffff) }

// mayBeRow reports whether the chunk may be that of a [Row], which no loop body bounds.
func (c Chunk) mayBeRow() bool { return c.Len() == 1 }

// Len returns the number of entities, which is from 1 to 2,048.
func (c Chunk) Len() int { return int(c.rows >> 16) }

// Entities returns the entities, in step with the columns. The slice must not be changed.
func (c Chunk) Entities() []Entity {
	if c.structure != uint32(c.chunk.arch.store.structure) {
		panic("ecs: this chunk was kept past a structural change: query again")
	}
	return span{c.chunk, c.first(), c.first() + c.Len()}.entities()
}

// row returns the place of entity i in the storage chunk.
func (c Chunk) row(i int) int {
	if uint(i) >= uint(c.Len()) {
		panic("ecs: index out of range for this chunk")
	}
	return c.first() + i
}

// Row is one entity that a query has found. It is good until the next structural change.
type Row struct{ one Chunk }

// Entity returns the row's entity.
func (r Row) Entity() Entity { return r.one.Entities()[0] }

// Chunk returns a chunk of just this entity.
func (r Row) Chunk() Chunk { return r.one }

// Term tells where an element of a query is present.
type Term struct{ state *typeState }

// In reports whether the chunk's archetype has the element. For a sparse one, use [Term.At].
func (t Term) In(c Chunk) bool {
	if t.state.Kind.sparse() {
		panic(misuse("%s differs from row to row: ask with At", t.state))
	}
	return t.state.base(c.chunk.id) != nil
}

// At reports whether entity i of the chunk has the element.
func (t Term) At(c Chunk, i int) bool { return c.chunk.has(t.state.elementType, c.row(i)) }

// Column is a query's declared access to T. Each of its methods returns nil where an optional T is
// absent. Data from a [Read] column must not be written; [Config.Checked] catches that.
type Column[T any] struct {
	state *typeState
	query *Query
	write bool
}

// Of returns the values of a fragment, one for each entity in the chunk.
func (col Column[T]) Of(c Chunk) []T {
	p := col.state.column(c, col.query, col.write)
	if p == nil {
		return nil
	}
	return unsafe.Slice((*T)(p), c.Len()) // SAFETY: the column holds T, and the rows are current.
}

// One returns the value of a shared, const shared or chunk fragment, which the whole chunk has.
func (col Column[T]) One(c Chunk) *T {
	if s := col.state; s.Kind == KindFragment || s.Kind == KindSparse {
		panic(misuse("%s has a value for each entity: get it with Of or At", s))
	}
	return col.At(c, 0)
}

// At returns the value of entity i of the chunk, for any kind of element. It is how a sparse
// fragment is read; for an ordinary one, Of is faster.
func (col Column[T]) At(c Chunk, i int) *T {
	return (*T)(col.state.element(c, i, col.query, col.write))
}

// Get returns the value in a row from [Query.Find].
func (col Column[T]) Get(r Row) *T {
	return (*T)(col.state.element(r.one, 0, col.query, col.write))
}

// Find returns e's value, or nil unless e matches the column's query.
func (col Column[T]) Find(ctx *Context, e Entity) *T {
	return (*T)(col.state.find(ctx, e, col.query, col.write))
}

func (s *typeState) find(ctx *Context, e Entity, q *Query, write bool) unsafe.Pointer {
	at := q.locate(ctx, e)
	if at.chunk == nil {
		return nil
	}
	return s.reach(at.chunk, at.lo, q, write, true)
}

func (s *typeState) column(c Chunk, q *Query, write bool) unsafe.Pointer {
	if c.query != q || c.structure != uint32(q.world.store.structure) {
		s.refuseChunk(c, q)
	}
	return s.rows(c, write, q.world.store.version)
}

func (s *typeState) rows(c Chunk, write bool, version uint64) unsafe.Pointer {
	if s.Kind != KindFragment {
		panic(misuse("%s is not stored in a column: get it with One or At", s))
	}
	p := s.base(c.chunk.id)
	if p == nil {
		return nil
	}
	if write {
		s.cells[c.chunk.id].version = version
		if s.watched {
			c.chunk.watched = 0
			if c.mayBeRow() {
				stamp(&c.chunk.lent, version)
			}
		}
	}
	return unsafe.Add(p, uintptr(c.first())*s.stride)
}

func (s *typeState) element(c Chunk, i int, q *Query, write bool) unsafe.Pointer {
	if c.query != q || c.structure != uint32(q.world.store.structure) {
		s.refuseChunk(c, q)
	}
	return s.reach(c.chunk, c.row(i), q, write, c.mayBeRow())
}

// reach returns a row's value, or nil, and records write access. A lasting pointer may outlive a loop.
func (s *typeState) reach(c *chunk, row int, q *Query, write, lasting bool) unsafe.Pointer {
	return inline(func() unsafe.Pointer {
		version := q.world.store.version
		if p := s.base(c.id); p != nil && (!write || (atomic.LoadUint64(&s.cells[c.id].version) == version && !s.watched)) {
			return unsafe.Add(p, uintptr(row)*s.stride) // SAFETY: the row is in the chunk.
		}
		p := s.pointer(c, row)
		switch {
		case !write || p == nil:
		case lasting:
			s.lend(c, version)
		default:
			s.touch(c, version)
		}
		return p
	})
}

func (s *typeState) refuseChunk(c Chunk, q *Query) {
	q.world.needOpen()
	if c.chunk == nil {
		panic(misuse("cannot get %s from an empty chunk or row: check what Find reports", s))
	}
	if c.query != q {
		panic(misuse("undeclared access to %s: this chunk is from another query; declare the type on that one", s))
	}
	panic(misuse("cannot get %s from a chunk that was kept past a structural change: query again", s))
}
