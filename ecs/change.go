package ecs

import (
	"reflect"
	"slices"
	"unsafe"
)

// Target is where a change goes: a [*World], which makes it at once, or [*Commands], which make
// it at the next flush.
type Target interface{ target() (*World, *Commands) }

func (w *World) target() (*World, *Commands) { return w, nil }

// Add gives e an element of any kind, or overwrites the one it has. For a shared type, e joins the
// entities that were given an equal value; for a chunk fragment, the value is its whole chunk's.
//
// A value with a codec is stored as it is: do not give its slices or maps to a second entity.
//
// Made directly, a change panics if e is not here. Deferred, it is dropped and counted.
func Add[T any](to Target, e Entity, v T) { put(to, stageAdd, e, v) }

// Set is [Add], except that when deferred it is applied later in the flush, and so wins.
func Set[T any](to Target, e Entity, v T) { put(to, stageSet, e, v) }

func put[T any](to Target, at stage, e Entity, v T) {
	w, commands := to.target()
	t := w.registry.element(reflect.TypeFor[T]())
	if commands != nil {
		*(*T)(commands.pushValue(at, opPut, e, t)) = v
		return
	}
	c, row := w.needStored(e, "add", t)
	p := w.store.state(t).scratch()
	*(*T)(p) = v
	w.put(c, row, t, p)
	t.dropPointers(p, 1)
	w.finish()
}

// Remove takes an element from e, if it has it.
func Remove[T any](from Target, e Entity) {
	w, commands := from.target()
	t := w.registry.element(reflect.TypeFor[T]())
	if commands != nil {
		commands.push(stageRemove, command{op: opChange, entity: e, add: w.registry.empty, remove: t.only})
		return
	}
	w.needStored(e, "remove", t)
	w.Change(e, nil, t.only)
}

// SwapTags replaces one tag with another, in one move.
func SwapTags[Old, New any](on Target, e Entity) {
	w, commands := on.target()
	old, next := w.registry.element(reflect.TypeFor[Old]()), w.registry.element(reflect.TypeFor[New]())
	if !old.Kind.tag() || !next.Kind.tag() {
		panic(misuse("cannot swap %s for %s: both must be tags; use Change for anything else", old, next))
	}
	if commands != nil {
		commands.Change(e, next.only, old.only)
		return
	}
	w.Change(e, next.only, old.only)
}

// Change gives e the values of add and takes away the types of remove, in one move at most.
// Either may be nil. A type that is in both is added.
func (w *World) Change(e Entity, add, remove *Bundle) {
	add, remove = w.registry.own(add), w.registry.own(remove)
	c, row := w.needStored(e, "add or remove", subject(add, remove))
	if len(w.observers.queries) > 0 {
		w.store.noteRemovals(span{c, row, row + 1}, add, remove)
		w.notify(removed)
	}
	w.change(c, row, add, remove)
	w.finish()
}

// subject returns the part of a change that a message should name.
func subject(add, remove *Bundle) *Bundle {
	if len(add.values) > 0 {
		return add
	}
	return remove
}

// ChangeBatch is [World.Change] for many entities, which may come in any order and more than
// once. They are grouped into ranges of rows that move together. Absent ones are skipped.
func (w *World) ChangeBatch(entities []Entity, add, remove *Bundle) {
	w.changeBatch(entities, w.registry.own(add), w.registry.own(remove))
	w.finish()
}

// AddBatch is [Add] for many entities. It takes one value for each, or one for all, or none for the
// zero value. If an entity is listed twice, its last value stands. Absent ones are skipped.
func AddBatch[T any](w *World, entities []Entity, values ...T) {
	t := w.registry.element(reflect.TypeFor[T]())
	if w.locks != 0 {
		w.refuse("add", t)
	}
	if len(values) > 1 && len(values) != len(entities) {
		panic(misuse("AddBatch of %s got %d values for %d entities: pass one each, one, or none", t, len(values), len(entities)))
	}
	// The entities may be a chunk's own, which the moves would shuffle.
	w.scratch.entities = append(w.scratch.entities[:0], entities...)
	entities = w.scratch.entities
	state := w.store.state(t)
	p := state.scratch()
	t.clear(p, 1)
	if len(values) == 1 {
		*(*T)(p) = values[0]
	}
	switch {
	case t.codec != nil && len(values) == 1 && t.Kind != KindChunk: // each gets a deep copy
		w.changeBatch(entities, w.registry.empty.with(newValue(t, p)), w.registry.empty)
		entities = nil
	case t.Kind <= KindTag:
		w.changeBatch(entities, state.bundleOf(p), w.registry.empty)
		if len(values) <= 1 {
			entities = nil
		}
	}
	for i := 0; i < len(entities); i++ {
		c, row := w.store.locate(entities[i])
		switch {
		case c == nil:
			w.needLocal(entities[i])
		case t.Kind == KindFragment:
			n := commonPrefix(entities[i:], c.entities[row:])
			i += copy(unsafe.Slice((*T)(state.pointer(c, row)), n), values[i:]) - 1
		default:
			if len(values) > 1 {
				*(*T)(p) = values[i]
			}
			w.put(c, row, t, p)
		}
	}
	t.dropPointers(p, 1)
	w.finish()
}

// RemoveBatch is [Remove] for many entities. Absent ones are skipped.
func RemoveBatch[T any](w *World, entities []Entity) {
	w.ChangeBatch(entities, nil, w.registry.element(reflect.TypeFor[T]()).only)
}

// put gives a row the value at src.
func (w *World) put(c *chunk, row int, t *elementType, src unsafe.Pointer) {
	state, had := w.store.state(t), c.has(t, row)
	if !had {
		w.observers.note(state.onAdd, c.entities[row])
	}
	if t.Kind.sparse() {
		t.copy(w.store.addSparse(c, row, t), src, 1)
		return
	}
	if !had || t.Kind.shared() {
		var given []value
		if t.Kind.shared() {
			w.scratch.bytes = t.encode(w.scratch.bytes[:0], src, 1)
			given = []value{{typ: t, encoded: w.scratch.bytes}}
		}
		ed := w.store.edge(c.arch, t.only.shape, w.registry.empty.shape)
		if dst := w.store.destination(ed.to, c.table, given); dst != c.table {
			s := w.store.move(c, row, ed, dst)
			c, row = s.chunk, s.lo
		}
	}
	if t.Kind == KindFragment || t.Kind == KindChunk {
		t.copy(state.pointer(c, row), src, 1)
		state.touch(c, w.store.version)
	}
}

// change applies a change to one row. Remove observers have already been told.
func (w *World) change(c *chunk, row int, add, remove *Bundle) {
	s, ed := span{c, row, row + 1}, w.store.edge(c.arch, add.shape, remove.shape)
	w.prepare(s, ed, add, remove)
	opened := false
	if dst := w.store.destination(ed.to, c.table, add.shared); dst != c.table {
		s = w.store.move(c, row, ed, dst)
		opened = s.lo == 0
	}
	w.assign(s, add, opened)
}

// prepare does the part of a change that comes before the move.
func (w *World) prepare(s span, ed *edge, add, remove *Bundle) {
	c := s.chunk
	for _, t := range ed.removed {
		w.runHooks(t.depart, t, s)
	}
	for _, t := range ed.added {
		w.observers.note(w.store.types[t.ID].onAdd, s.entities()...)
	}
	for _, v := range remove.sparse {
		set := c.rowsWith(v.typ)
		if set == nil || add.Has(v.typ.ID) {
			continue
		}
		w.runHooks(v.typ.depart, v.typ, s)
		for row := s.lo; row < s.hi; row++ {
			if set.rows.has(row) {
				w.store.removeSparse(c, row, slices.Index(c.sparse, set))
			}
		}
	}
}

func (w *World) changeBatch(entities []Entity, add, remove *Bundle) {
	if w.locks != 0 {
		w.refuse("add or remove", subject(add, remove))
	}
	spans := w.groupLocal(entities)
	if len(w.observers.queries) > 0 {
		for _, s := range spans {
			w.store.noteRemovals(s, add, remove)
		}
		w.notify(removed)
	}
	// Copy all, then remove from the back, so that no range is disturbed before its turn.
	moved := spans[:0]
	for i, s := range spans {
		ed := w.store.edge(s.chunk.arch, add.shape, remove.shape)
		w.prepare(s, ed, add, remove)
		t := w.store.destination(ed.to, s.chunk.table, add.shared)
		if t == s.chunk.table {
			w.assign(s, add, false)
			continue
		}
		if len(moved) == 0 || moved[len(moved)-1].chunk.table != s.chunk.table {
			w.store.expect(t, rowsInTable(spans[i:]))
		}
		moved = append(moved, s)
		for s.lo < s.hi {
			dst := w.store.push(t, s.len())
			w.store.copyRows(dst, span{s.chunk, s.lo, s.lo + dst.len()}, ed)
			w.assign(dst, add, dst.lo == 0)
			s.lo += dst.len()
		}
	}
	for _, s := range slices.Backward(moved) {
		w.store.removeRows(s)
	}
}

// groupLocal groups the entities of a batch, which must not be on another shard.
func (w *World) groupLocal(entities []Entity) []span {
	spans, missing := w.store.group(w.scratch.spans, entities)
	w.scratch.spans = spans
	for i := 0; missing > 0 && i < len(entities); i++ {
		w.needLocal(entities[i])
	}
	return spans
}
