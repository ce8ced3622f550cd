package ecs

import (
	"errors"
	"fmt"
	"math/bits"
	"slices"
)

// inspector tests the storage invariants, for the tests of this package and of the engine.
type inspector struct {
	*World
	faults []error
	rows   int
	users  map[*sharedValue]int
	sparse map[*elementType]int
}

func (h host) Check() error {
	in := inspector{World: h.w, users: map[*sharedValue]int{}, sparse: map[*elementType]int{}}
	for _, a := range in.store.archetypes {
		in.want(a.keyed || len(a.tables) == 1, "archetype %s has %d tables", a.shape, len(a.tables))
		for i, t := range a.tables {
			in.want(t.index == i && t.arch == a, "table %d of %s is misplaced", i, a.shape)
			in.inspectTable(t)
		}
		for _, c := range a.spareChunks {
			in.want(len(c.entities)+len(c.sparse) == 0, "a spare chunk of %s is in use", a.shape)
		}
	}
	in.inspectSlots()
	in.inspectTypes()
	for e, f := range in.links.families.All {
		in.inspectFamily(Entity(e), f)
	}
	return errors.Join(in.faults...)
}

func (in *inspector) want(ok bool, format string, args ...any) {
	if !ok && len(in.faults) < 10 {
		in.faults = append(in.faults, fmt.Errorf(format, args...))
	}
}

func (in *inspector) inspectTable(t *table) {
	a, tail := t.arch, noChunk
	for i, c := range t.chunks {
		tail = c
		full := len(c.entities) == chunkRows || (i == len(t.chunks)-1 && len(c.entities) > 0)
		in.want(full && c.index == i && c.table == t && in.store.chunks[c.id] == c, "chunk %d of %s is misplaced or has a gap", i, a.shape)
		in.inspectChunk(c)
	}
	in.want(t.tail == tail && (tail != noChunk || !a.keyed), "a table of %s has a wrong tail", a.shape)
	for _, v := range t.shared {
		in.users[v]++
		for _, c := range t.chunks {
			in.want(in.store.types[v.typ.ID].base(c.id) == v.ptr, "a chunk of %s points to the wrong %s", a.shape, v.typ)
		}
	}
}

func (in *inspector) inspectChunk(c *chunk) {
	in.rows += len(c.entities)
	for row, e := range c.entities {
		if in.store.slots.lookup(e) != slot(e).generation()|c.slot|slot(row) {
			in.want(false, "the slot of %s does not point to its row", e)
		}
	}
	for _, col := range c.columns {
		in.want(in.store.types[col.typ.ID].base(c.id) == col.base, "the cell of %s is stale", col.typ)
		if !col.typ.plain() && len(c.entities) < cap(c.entities) {
			unused := col.typ.bytes(col.at(len(c.entities)), cap(c.entities)-len(c.entities))
			in.want(slices.Max(append(unused[:len(unused):len(unused)], 0)) == 0, "a vacated row of %s was not cleared", col.typ)
		}
	}
	for _, set := range c.sparse {
		n := 0
		for _, word := range set.rows {
			n += bits.OnesCount64(word)
		}
		in.sparse[set.typ] += n
		inside := set.rows.next(len(c.entities), chunkRows, true) == chunkRows
		in.want(n > 0 && n == set.count && inside, "the rows of %s are miscounted", set.typ)
	}
}

func (in *inspector) inspectSlots() {
	stored, free := in.store.slots.immigrants.Len(), 0
	for _, s := range in.store.slots.natives {
		if s.stored() {
			stored++
		} else if s.state() == slotFree {
			free++
		}
	}
	in.want(stored == in.rows && in.rows == in.store.count, "%d slots are in use, for %d rows and a count of %d", stored, in.rows, in.store.count)
	list := slices.Compact(slices.Sorted(slices.Values(in.store.slots.free)))
	in.want(len(list) == free && len(in.store.slots.free) == free, "%d slots are free, and %d are listed", free, len(in.store.slots.free))
	for _, i := range list {
		in.want(in.store.slots.natives[i].state() == slotFree, "slot %d is listed as free", i)
	}
}

func (in *inspector) inspectTypes() {
	for _, s := range in.store.types {
		if s == nil {
			continue
		}
		for _, v := range s.values {
			in.want(v.tables > 0 && v.tables == in.users[v], "a value of %s is miscounted", s)
		}
		if s.Kind == KindSparse {
			in.want(s.pool.places.Len() == in.sparse[s.elementType], "the pool of %s is miscounted", s)
		}
	}
}

func (in *inspector) inspectFamily(e Entity, f *family) {
	in.want(in.store.slots.lookup(e).stored() && (f.owner != 0 || len(f.children) > 0), "%s has needless links", e)
	if in.store.slots.lookup(f.owner).stored() {
		in.want(in.links.index(f.owner, e) >= 0, "%s is not listed by its owner", e)
	}
}
