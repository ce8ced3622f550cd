package ecs

import (
	"reflect"
	"unsafe"
)

// Accessor is the fast way to reach T in one world from outside processors, or from an exclusive
// one: it has looked the type up already. Make it once and keep it.
type Accessor[T any] struct {
	world *World
	state *typeState
}

// Access returns an accessor for T.
func Access[T any](w *World) Accessor[T] {
	w.needAccess()
	return Accessor[T]{w, w.store.state(w.registry.element(reflect.TypeFor[T]()))}
}

// Get returns e's value, to be read only, or nil if e is not here or has none.
// The pointer holds until the next structural change.
func (a Accessor[T]) Get(e Entity) *T { return (*T)(a.state.get(a.world, e)) }

// Edit is like Get, but for writing: it marks the value as changed.
func (a Accessor[T]) Edit(e Entity) *T {
	v := a.world.View(e)
	return (*T)(v.pointer(a.state.elementType, true))
}

// Has reports whether e is here and has a T.
func (a Accessor[T]) Has(e Entity) bool { return a.state.get(a.world, e) != nil }

// Of returns a fragment's column in a chunk, for writing, or nil if the chunk has none.
// It is how the callback of [World.CreateBatch] fills in values.
func (a Accessor[T]) Of(c Chunk) []T {
	w := a.world
	w.needAccess()
	if c.structure != uint32(w.store.structure) || c.chunk.id >= len(w.store.chunks) || w.store.chunks[c.chunk.id] != c.chunk {
		panic(misuse("cannot get %s from a chunk of another world, or one kept past a structural change: query again", a.state))
	}
	p := a.state.rows(c, true, w.store.version)
	if p == nil {
		return nil
	}
	return unsafe.Slice((*T)(p), c.Len()) // SAFETY: the column holds T, and the rows are current.
}

// Add is [Add] on the accessor's world.
func (a Accessor[T]) Add(e Entity, v T) {
	if p := a.state.addFast(a.world, e); p != nil {
		*(*T)(p) = v
		return
	}
	Add(a.world, e, v)
}

// Remove is [Remove] on the accessor's world.
func (a Accessor[T]) Remove(e Entity) {
	if !a.state.removeFast(a.world, e) {
		Remove[T](a.world, e)
	}
}

// inline calls fn. The compiler inlines a closure that is called once however large it is, so a
// function whose body is wrapped in this can be inlined although it calls out to a slow path.
// That matters for random access, where a shorter loop lets more cache misses overlap.
func inline[T any](fn func() T) T { return fn() }

func (s *typeState) get(w *World, e Entity) unsafe.Pointer {
	return inline(func() unsafe.Pointer {
		if i := uint64(e)&addressMask - w.gate; i < uint64(len(w.store.slots.natives)) {
			// A wrong generation or state leaves high bits set, and so fails the same test as a chunk
			// that is out of range.
			at := uint64(w.store.slots.natives[i] ^ slot(e).generation())
			if chunk := at >> rowBits; chunk < uint64(len(s.cells)) && s.cells[chunk].ptr != nil {
				return unsafe.Add(s.cells[chunk].ptr, uintptr(at%chunkRows)*s.stride) // SAFETY: a live slot names a row in use.
			}
		}
		return s.getSlow(w, e)
	})
}

func (s *typeState) getSlow(w *World, e Entity) unsafe.Pointer {
	w.needAccess()
	if c, row := w.store.locate(e); c != nil {
		return s.pointer(c, row)
	}
	return nil
}

// addFast moves a native to gain a plain fragment or tag that nobody observes, and returns the
// value to be set. In any other case it does nothing and returns nil.
func (s *typeState) addFast(w *World, e Entity) unsafe.Pointer {
	c, row := w.store.locateNative(e)
	if c == nil || w.locks != 0 || len(s.onAdd) > 0 {
		return nil
	}
	ed := s.addEdge
	if ed == nil || ed.from != c.arch {
		ed = w.store.edge(c.arch, s.only.shape, w.registry.empty.shape)
		if !ed.basic || ed.to == ed.from {
			return nil
		}
		s.addEdge = ed
	}
	dst := w.store.move(c, row, ed, ed.to.tables[0])
	return unsafe.Add(s.cells[dst.chunk.id].ptr, uintptr(dst.lo)*s.stride)
}

func (s *typeState) removeFast(w *World, e Entity) bool {
	c, row := w.store.locateNative(e)
	if c == nil || w.locks != 0 || len(s.onRemove) > 0 {
		return false
	}
	ed := s.removeEdge
	if ed == nil || ed.from != c.arch {
		ed = w.store.edge(c.arch, w.registry.empty.shape, s.only.shape)
		if !ed.basic || ed.to == ed.from {
			return false
		}
		s.removeEdge = ed
	}
	w.store.move(c, row, ed, ed.to.tables[0])
	return true
}
