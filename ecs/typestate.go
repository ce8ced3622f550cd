package ecs

import (
	"sync/atomic"
	"unsafe"
)

// typeState is what one world keeps for one type.
type typeState struct {
	*elementType
	cells  []cell  // by chunk
	stride uintptr // from row to row in a cell: zero unless a fragment

	pool     pool                    // sparse fragments
	values   map[string]*sharedValue // shared fragments
	resource cell

	onAdd, onRemove     []*Query
	addEdge, removeEdge *edge // the last ones taken by an Accessor
	spare               unsafe.Pointer
	spareBundle         *Bundle
	watched             bool
}

// state returns the state of t, and makes it if need be. Tasks that run side by side must not.
func (st *storage) state(t *elementType) *typeState {
	if s := st.usedState(t); s != nil {
		return s
	}
	st.types = extend(st.types, int(t.ID)+1)
	st.types[t.ID] = newTypeState(t)
	return st.types[t.ID]
}

func newTypeState(t *elementType) *typeState {
	s := &typeState{elementType: t}
	switch {
	case t.Kind == KindFragment:
		s.stride = t.size
	case t.Kind.shared():
		s.values = map[string]*sharedValue{}
	case t.Kind == KindResource:
		s.resource.ptr = t.allocate(1)
		s.resetResource()
	}
	return s
}

// usedState returns the state of t, or nil if this world has never used the type.
func (st *storage) usedState(t *elementType) *typeState {
	if int(t.ID) < len(st.types) {
		return st.types[t.ID]
	}
	return nil
}

func (s *typeState) resetResource() {
	s.clear(s.resource.ptr, 1)
	s.resource.version = 0
	if s.plain() {
		s.layout.Unpack(s.resource.ptr, s.layout.Defaults())
	}
}

// scratch returns room for one value. Generic code parks its argument there, which keeps the
// argument from escaping to the heap.
func (s *typeState) scratch() unsafe.Pointer {
	if s.spare == nil {
		s.spare = s.allocate(1)
	}
	return s.spare
}

// bundleOf returns a bundle of the one fragment or tag in the scratch room, which is at p.
func (s *typeState) bundleOf(p unsafe.Pointer) *Bundle {
	if s.spareBundle == nil {
		b := *s.only
		b.values = []value{{typ: s.elementType, ptr: p}}
		b.columns = b.values[:len(b.columns)]
		s.spareBundle = &b
	}
	return s.spareBundle
}

// base returns the type's column or value in a chunk, or nil.
func (s *typeState) base(chunk int) unsafe.Pointer {
	if uint(chunk) < uint(len(s.cells)) {
		return s.cells[chunk].ptr
	}
	return nil
}

// pointer returns a row's value, whatever its kind, or nil if the row has none.
func (s *typeState) pointer(c *chunk, row int) unsafe.Pointer {
	if p := s.base(c.id); p != nil {
		return unsafe.Add(p, uintptr(row)*s.stride) // SAFETY: the row is in the chunk.
	}
	if len(c.sparse) > 0 && c.has(s.elementType, row) {
		return s.sparseValue(c.entities[row])
	}
	return nil
}

// in reports whether any row of c has the type.
func (s *typeState) in(c *chunk) bool { return s.base(c.id) != nil || c.rowsWith(s.elementType) != nil }

// mark returns where the last write access to the type in c is recorded.
func (s *typeState) mark(c *chunk) *uint64 {
	if s.Kind.shared() && c.arch.has(s.elementType) {
		return &c.table.sharedOf(s.elementType).version
	}
	return &s.cells[c.id].version
}

// touch records write access from outside a chunk loop.
func (s *typeState) touch(c *chunk, version uint64) {
	stamp(s.mark(c), version)
	if s.watched {
		stamp(&c.watched, 0)
	}
}

// lend records write access through a pointer that may outlive a loop over c.
func (s *typeState) lend(c *chunk, version uint64) {
	stamp(s.mark(c), version)
	if s.watched {
		stamp(&c.lent, version)
	}
}

// changed returns the version at which the type last changed in c. Rows that come or go count.
func (s *typeState) changed(c *chunk) uint64 {
	if c.id >= len(s.cells) {
		return c.moved
	}
	return max(c.moved, atomic.LoadUint64(s.mark(c)))
}

// stamp sets a mark that parallel tasks may set too, always to the same version.
func stamp(mark *uint64, version uint64) {
	if atomic.LoadUint64(mark) != version {
		atomic.StoreUint64(mark, version)
	}
}

// departAll runs the depart hooks of all the local values in some rows.
func (w *World) departAll(s span) {
	for _, t := range s.chunk.arch.locals {
		w.runHooks(t.depart, t, s)
	}
	for _, set := range s.chunk.sparse {
		w.runHooks(set.typ.depart, set.typ, s)
	}
}

func (w *World) arriveAll(s span) {
	for _, t := range s.chunk.arch.locals {
		w.runHooks(t.arrive, t, s)
	}
	for _, set := range s.chunk.sparse {
		w.runHooks(set.typ.arrive, set.typ, s)
	}
}

func (w *World) runHooks(hook func(View, unsafe.Pointer), t *elementType, s span) {
	if hook == nil || w.host.noHooks {
		return
	}
	w.lock()
	defer w.unlock()
	for row := s.lo; row < s.hi; row++ {
		if p := w.store.types[t.ID].pointer(s.chunk, row); p != nil {
			hook(w.reading.View(s.chunk.entities[row]), p)
		}
	}
}
