package ecs

import (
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

// Prefetch starts loading the slots of the later entities, and the values that a query reads of the sooner ones.
func (hostFunctions) Prefetch(q *Query, sooner, later []Entity) {
	w := q.world
	for _, e := range later {
		w.store.slots.prefetch(e)
	}
	for _, e := range sooner {
		s := w.store.slots.lookup(e)
		for i := 0; s.stored() && i < len(q.terms); i++ {
			if t := &q.terms[i]; t.access != noAccess && t.base(s.chunk()) != nil {
				prefetch.Ends(uintptr(t.base(s.chunk()))+uintptr(s.row())*t.stride, t.size)
			}
		}
	}
}

func (h host) PrefetchSlot(e Entity) { h.w.store.slots.prefetch(e) }
