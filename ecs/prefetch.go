package ecs

import "unsafe"

// Finding an entity is a chain of cache misses. Done for a batch, a link at a time, they overlap.

func (t *slotTable) prefetch(e Entity) {
	if i := t.nativeIndex(e); i < uint64(len(t.natives)) {
		prefetch(unsafe.Pointer(&t.natives[i]))
	} else if t.immigrants.Len() > 0 {
		prefetch(t.immigrants.Address(uint64(e)))
	}
}

func (c *chunk) Prefetch(row int) {
	prefetch(unsafe.Pointer(&c.entities[row]))
	for i := range c.columns {
		prefetch(c.columns[i].at(row))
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
				prefetch(unsafe.Add(t.base(s.chunk()), uintptr(s.row())*t.stride)) // SAFETY: a stored slot names a row in use.
			}
		}
	}
}

func (h host) PrepareExports(entities []Entity) {
	w := h.w
	for _, e := range entities {
		w.store.slots.prefetch(e)
	}
	for n, e := range entities {
		c, row := w.store.locate(e)
		if c == nil {
			continue
		}
		c.Prefetch(row)
		// The rows at the end of the table will fill the holes.
		if tail := c.table.tail.entities; n < len(tail) {
			w.store.slots.prefetch(tail[len(tail)-1-n])
		}
	}
}
