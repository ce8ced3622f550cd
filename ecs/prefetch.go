package ecs

import "unsafe"

// Finding an entity is a chain of cache misses. Done for a batch, a link at a time, they overlap.

func (w *World) prefetchSlot(e Entity) {
	if i := w.nativeIndex(e); i < uint64(len(w.slots)) {
		prefetch(unsafe.Pointer(&w.slots[i]))
	} else if m := &w.immigrants; m.count > 0 {
		prefetch(unsafe.Pointer(&m.entries[m.home(uint64(e))]))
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
		w.prefetchSlot(e)
	}
	for _, e := range entities {
		s := w.lookup(e)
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
		w.prefetchSlot(e)
	}
	for n, e := range entities {
		c, row := w.locate(e)
		if c == nil {
			continue
		}
		c.Prefetch(row)
		// The rows at the end of the table will fill the holes.
		if tail := c.table.tail.entities; n < len(tail) {
			w.prefetchSlot(tail[len(tail)-1-n])
		}
	}
}
