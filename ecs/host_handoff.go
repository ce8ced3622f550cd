package ecs

import (
	"encoding/binary"
	"fmt"

	"github.com/throng-sim/throng/internal/step/ecsaccess/hook"
)

// An exported entity is:
//
//	format, entity, shape key
//	for each type of the shape: its value; for a mutable shared one, its group's key before that
//	number of sparse elements, and for each its type code and value
//	whether it has links, and if so its owner and children
const handoffFormat = 1

// A record has recordStart bytes before its key. Without sparse elements and links, it has recordEnd zeros after its values.
const recordStart, recordEnd = 1 + 8, 2

type hostLeaver = hook.Leaver[Entity]

// arrival is an entity that has been read and not yet placed. Its values wait in the scratch room
// of their types.
type arrival struct {
	shared   []value // the keys of its groups
	sparse   []*elementType
	owner    Entity
	children []Entity
}

func (h host) Export(leavers []hostLeaver, mail func(to, size int) *[]byte) {
	for size := 0; len(leavers) > 0; {
		n := h.w.exportRun(leavers, mail)
		if n == 0 {
			if lookAhead < len(leavers) {
				h.w.store.slots.prefetch(leavers[lookAhead].Entity)
			}
			out := mail(leavers[0].To, size)
			before := len(*out)
			*out = h.w.exportOne(*out, leavers[0].Entity, leavers[0].To)
			n, size = 1, len(*out)-before
		}
		leavers = leavers[n:]
	}
}

func (w *World) exportOne(dst []byte, e Entity, to int) []byte {
	c, row := w.needStored(e, "export an entity of", w.registry.empty.shape)
	dst = appendBlock(appendEntity(append(dst, handoffFormat), e), c.arch.key)
	for _, t := range c.arch.types {
		if t.Kind == KindShared {
			dst = append(dst, c.table.sharedOf(t).key...)
		}
		dst = t.encode(dst, w.store.types[t.ID].pointer(c, row), 1)
	}
	dst = w.store.exportSparse(dst, c, row)
	f := w.links.find(e)
	dst = appendFlag(dst, f != nil)
	if f != nil {
		dst = appendEntities(appendEntity(dst, f.owner), f.children)
	}

	if w.ids.enabled() {
		w.ids.noteExport(c, row)
	}
	w.leave(span{c, row, row + 1})
	w.links.drop(e)
	w.store.slots.sendAway(e, to)
	w.store.removeRow(c, row)
	return dst
}

func (st *storage) exportSparse(dst []byte, c *chunk, row int) []byte {
	n := 0
	for _, set := range c.sparse {
		if set.rows.has(row) {
			n++
		}
	}
	dst = appendNumber(dst, n)
	for _, set := range c.sparse {
		if t := set.typ; set.rows.has(row) {
			dst = t.encode(binary.LittleEndian.AppendUint32(dst, t.code), st.types[t.ID].pointer(c, row), 1)
		}
	}
	return dst
}

func appendEntities(dst []byte, entities []Entity) []byte {
	dst = appendNumber(dst, len(entities))
	for _, e := range entities {
		dst = appendEntity(dst, e)
	}
	return dst
}

func (r *reader) entities(dst []Entity) []Entity {
	for range r.count(8) {
		e := r.entity()
		if e.Generation() == 0 {
			r.fail("%d is not an entity", uint64(e))
			break
		}
		dst = append(dst, e)
	}
	return dst
}

func (h host) Import(data []byte) (err error) {
	w := h.w
	w.needUnlocked("import an entity")
	defer w.recoverTo(nil, &err)
	for len(data) > 0 {
		in := reader{data: data}
		e, a := w.readRecord(&in)
		if in.err != nil {
			return fmt.Errorf("cannot import entity %s: %w", e, in.err)
		}
		if next := in.data; len(next) >= recordStart {
			w.store.slots.prefetch(Entity(binary.LittleEndian.Uint64(next[1:])))
		}
		w.placeArrival(e, a)
		record := in.since(data)
		if data = in.data; a.basic && len(record) == a.recordSize() {
			data = w.importRun(a, record, data)
		}
	}
	return nil
}

// readRecord leaves an entity in w.host.arrival, or a failure in the reader.
func (w *World) readRecord(in *reader) (Entity, *archetype) {
	in.version(handoffFormat)
	e := in.entity()
	if !w.store.slots.mayArrive(e) {
		in.fail("it is here already, or was never sent away")
	}
	a := w.store.readArchetype(in)
	if in.err == nil && w.ids.enabled() && !a.has(w.ids.state.elementType) {
		in.fail("it has no identity")
	}
	if in.err == nil {
		w.readArrival(in, a)
	}
	return e, a
}

func (st *storage) readArchetype(in *reader) *archetype {
	key := in.block()
	if a := st.byKey[string(key)]; a != nil || in.err != nil {
		return a
	}
	parts := reader{data: key}
	dying := parts.flag()
	var types []*elementType
	for len(parts.data) > 0 {
		types = append(types, st.registry.readType(&parts))
	}
	if parts.err != nil {
		in.fail("%w", parts.err)
		return nil
	}
	s := st.registry.shapeOf(types, dying)
	if s.key != string(key) {
		in.fail("its composition is not well formed")
		return nil
	}
	return st.archetypeOf(s)
}

func (w *World) readArrival(in *reader, a *archetype) {
	next := &w.host.arrival
	next.shared, next.sparse = next.shared[:0], next.sparse[:0]
	for _, t := range a.types {
		p, start := w.store.types[t.ID].scratch(), in.data
		t.decode(in, p, 1)
		if t.Kind.shared() {
			next.shared = append(next.shared, value{typ: t, encoded: in.since(start)})
		}
		if t.Kind == KindShared {
			t.decode(in, p, 1)
		}
	}
	for range in.count(4) {
		t := w.registry.readType(in)
		if t == nil || !t.Kind.sparse() {
			in.fail("a sparse element has the wrong type")
			return
		}
		t.decode(in, w.store.state(t).scratch(), 1)
		next.sparse = append(next.sparse, t)
	}
	next.owner, next.children = 0, next.children[:0]
	if in.flag() {
		next.owner, next.children = in.entity(), in.entities(next.children)
	}
}

func (w *World) placeArrival(e Entity, a *archetype) {
	next := &w.host.arrival
	s := w.store.push(w.store.destination(a, nil, next.shared), 1)
	c, row := s.chunk, s.lo
	c.entities[row] = e
	w.store.slots.set(e, c.slot|slot(row))
	w.store.count++
	for _, t := range a.types {
		// A group or a chunk that is here already keeps its value.
		state, opened := w.store.types[t.ID], c.index == 0 && row == 0
		if t.Kind == KindFragment || (t.Kind == KindChunk && row == 0) ||
			(t.Kind == KindShared && opened && c.table.sharedOf(t).tables == 1) {
			t.copy(state.pointer(c, row), state.spare, 1)
		}
		t.dropPointers(state.spare, 1)
	}
	for _, t := range next.sparse {
		t.copy(w.store.addSparse(c, row, t), w.store.types[t.ID].spare, 1)
		t.dropPointers(w.store.types[t.ID].spare, 1)
	}
	clear(next.shared)
	if w.ids.enabled() {
		w.ids.noteImport(c, row)
	}
	if next.owner != 0 {
		w.links.make(e).owner = next.owner
	}
	for _, child := range next.children {
		w.links.addChild(e, child)
	}
	w.arriveAll(s)
	if w.links.count() > 0 {
		w.stageIfDying(next.owner)
		w.stageIfDying(e)
	}
}

func (h host) ImportResource(id TypeID, data []byte) error {
	t, in := h.w.registry.byID(id), reader{data: data}
	t.decode(&in, h.w.store.editResource(t), 1)
	return in.err
}

func (h host) Away(e Entity) (int, bool) {
	if s := h.w.store.slots.lookup(e); s.state() == slotAway {
		return int(s & placeMask), true
	}
	return 0, false
}

func (h host) SetAway(e Entity, shard int) bool {
	_, away := h.Away(e)
	if away {
		h.w.store.slots.set(e, slotAway|needShard(shard))
	}
	return away
}

func (h host) Free(e Entity) bool {
	h.w.needUnlocked("free a slot")
	_, away := h.Away(e)
	if away {
		h.w.store.slots.release(e)
	}
	return away
}

func (h host) TakeJournal(j *hook.Journal[Entity]) {
	*j, h.w.host.journal = h.w.host.journal, hook.Journal[Entity]{
		Destroyed: j.Destroyed[:0], Orphans: j.Orphans[:0], Unlink: j.Unlink[:0],
	}
}

func (h host) DestroyChild(link hook.Link[Entity]) error {
	if link.Owner == 0 || !h.w.holds(link.Owner, link.Child) {
		return nil
	}
	// The owner is gone, so it need not hear that its child is.
	h.w.links.make(link.Child).owner = 0
	h.w.links.tidy(link.Child)
	return h.Destroy(link.Child)
}

func (h host) Unlink(link hook.Link[Entity]) { h.w.links.removeChild(link.Owner, link.Child) }
