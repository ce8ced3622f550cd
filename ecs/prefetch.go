package ecs

import (
	"unsafe"

	"github.com/throng-sim/throng/internal/base/prefetch"
)

// Finding an entity is a chain of cache misses. Done for a batch, a link at a time, they overlap.

func (t *slotTable) prefetch(e Entity) {
	if i := t.nativeIndex(e); i < uint64(len(t.natives)) {
		prefetch.Line(&t.natives[i])
	} else {
		t.immigrants.Prefetch(uint64(e))
	}
}

func (c *chunk) Prefetch(row int) {
	prefetch.Line(&c.entities[row])
	for i := range c.columns {
		prefetch.Line((*byte)(c.columns[i].at(row)))
	}
}

// Prefetch starts loading what Query.Find and the query's columns will need for some entities.
func (hostFunctions) Prefetch(q *Query, entities []Entity) {
	w := q.world
	for _, e := range entities {
		w.store.slots.prefetch(e)
	}
	for _, e := range entities {
		s := w.store.slots.lookup(e)
		for i := 0; s.stored() && i < len(q.terms); i++ {
			if t := &q.terms[i]; t.access != noAccess && t.base(s.chunk()) != nil {
				prefetch.Line((*byte)(unsafe.Add(t.base(s.chunk()), uintptr(s.row())*t.stride))) // SAFETY: a stored slot names a row in use.
			}
		}
	}
}

func (h host) PrefetchSlot(e Entity) { h.w.store.slots.prefetch(e) }
