package ecs

import "unsafe"

// Prefetch starts loading what Query.Find and the query's columns will need for some entities.
// Finding an entity is a chain of cache misses. Done for a batch, a link at a time, they overlap.
func (hostFunctions) Prefetch(q *Query, entities []Entity) {
	w := q.world
	for _, e := range entities {
		if i := w.nativeIndex(e); i < uint64(len(w.slots)) {
			prefetch(unsafe.Pointer(&w.slots[i]))
		} else if m := &w.immigrants; m.count > 0 {
			prefetch(unsafe.Pointer(&m.entries[m.home(uint64(e))]))
		}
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
