package ecs

import (
	"cmp"
	"slices"
	"unsafe"

	"github.com/throng-sim/throng/internal/base/flatmap"
)

// archetype stores the entities of one shape in one world.
type archetype struct {
	*shape
	store  *storage
	index  int      // in storage.archetypes
	tables []*table // exactly one unless keyed; then none is empty
	byHash flatmap.Map[*table]
	edges  flatmap.Map[*edge]

	spareTables []*table
	spareChunks []*chunk
	idleChunks  int // the fewest spare chunks since dropIdleChunks last ran
}

// table holds the entities of an archetype that have the same shared values.
type table struct {
	arch   *archetype
	chunks []*chunk
	tail   *chunk
	shared []*sharedValue // in step with the shape's
	since  uint64         // if dying: the first version in which clean-up processors see it
	index  int            // in its archetype
	hash   uint64
	next   *table // with the same hash
}

// sharedValue is one value of a shared type. It lives as long as a table uses it.
type sharedValue struct {
	typ     *elementType
	key     string // the value as first given, encoded; later writes do not change it
	ptr     unsafe.Pointer
	version uint64
	serial  uint64
	tables  int
}

// edge caches what one change of composition does to one archetype.
type edge struct {
	from, to *archetype
	kept     []columnPair
	added    []*elementType
	removed  []*elementType
	basic    bool // both ends are
}

type columnPair struct{ from, to int }

// insertSorted keeps archetypes in the order of their keys. That order does not depend on the
// world's history, so empty archetypes are no part of its state.
func insertSorted(list []*archetype, a *archetype) []*archetype {
	i, _ := slices.BinarySearchFunc(list, a, func(x, y *archetype) int { return cmp.Compare(x.key, y.key) })
	return slices.Insert(list, i, a)
}

// eachChunk yields the chunks that have rows, in the order of iteration.
func (st *storage) eachChunk(yield func(*chunk) bool) {
	for _, a := range st.sorted {
		for _, t := range a.tables {
			for _, c := range t.chunks {
				if !yield(c) {
					return
				}
			}
		}
	}
}

func (st *storage) archetypeOf(s *shape) *archetype {
	if s.id < len(st.byShape) && st.byShape[s.id] != nil {
		return st.byShape[s.id]
	}
	return st.newArchetype(s)
}

func (st *storage) newArchetype(s *shape) *archetype {
	a := &archetype{shape: s, store: st, index: len(st.archetypes)}
	if !s.keyed {
		a.tables = []*table{{arch: a, tail: noChunk}}
	}
	for _, t := range s.types {
		st.state(t)
	}
	st.byShape = extend(st.byShape, s.id+1)
	st.byShape[s.id], st.byKey[s.key] = a, a
	st.archetypes, st.sorted = append(st.archetypes, a), insertSorted(st.sorted, a)
	return a
}

// edge returns the edge that adds and removes types. A type in both is added.
func (st *storage) edge(from *archetype, add, remove *shape) *edge {
	key := uint64(add.id+1)<<32 | uint64(remove.id)
	if ed := from.edges.Find(key); ed != nil {
		return *ed
	}
	types := append(slices.DeleteFunc(slices.Clone(from.types), remove.has), add.types...)
	to := st.archetypeOf(st.registry.shapeOf(types, from.dying || add.dying))
	ed := &edge{from: from, to: to, basic: from.basic && to.basic}
	ed.added = slices.DeleteFunc(slices.Clone(to.types), from.has)
	ed.removed = slices.DeleteFunc(slices.Clone(from.types), to.has)
	for i, t := range from.columns {
		if j := slices.Index(to.columns, t); j >= 0 {
			ed.kept = append(ed.kept, columnPair{i, j})
		}
	}
	from.edges.Put(key, ed)
	return ed
}

// destination returns the table of a for entities that come from src, which may be nil, and are
// given some shared values. The caller must put a row in it.
func (st *storage) destination(a *archetype, src *table, given []value) *table {
	if !a.keyed {
		return a.tables[0]
	}
	shared := st.scratch[:0]
	for _, t := range a.shared {
		if len(given) > 0 && given[0].typ == t {
			shared, given = append(shared, st.intern(t, given[0].encoded)), given[1:]
		} else {
			shared = append(shared, src.sharedOf(t))
		}
	}
	st.scratch = shared
	var since uint64
	switch {
	case src != nil && src.arch.dying:
		since = src.since
	case a.dying:
		since = st.version + 1
	}
	return st.tableOf(a, shared, since)
}

func (t *table) sharedOf(typ *elementType) *sharedValue {
	return t.shared[slices.Index(t.arch.shared, typ)]
}

func (st *storage) intern(t *elementType, key []byte) *sharedValue {
	s := st.types[t.ID]
	v := s.values[string(key)]
	if v == nil {
		st.serial++
		v = &sharedValue{typ: t, key: string(key), ptr: t.allocate(1), serial: st.serial}
		t.decodeTrusted(v.ptr, key)
		s.values[v.key] = v
	}
	return v
}

func (st *storage) tableOf(a *archetype, shared []*sharedValue, since uint64) *table {
	if !a.keyed {
		return a.tables[0]
	}
	hash := since
	for _, v := range shared {
		hash = combine(hash, v.serial)
	}
	hash = mix(hash) | 1
	var first *table
	if found := a.byHash.Find(hash); found != nil {
		first = *found
	}
	for t := first; t != nil; t = t.next {
		if t.since == since && slices.Equal(t.shared, shared) {
			return t
		}
	}
	t := pop(&a.spareTables)
	if t == nil {
		t = &table{arch: a, tail: noChunk}
	}
	t.shared = append(t.shared[:0], shared...)
	t.since, t.index, t.hash, t.next = since, len(a.tables), hash, first
	for _, v := range shared {
		v.tables++
	}
	a.tables = append(a.tables, t)
	a.byHash.Put(hash, t)
	return t
}

func (st *storage) dropTable(t *table) {
	a := t.arch
	for _, v := range t.shared {
		v.tables--
		if v.tables == 0 {
			delete(st.types[v.typ.ID].values, v.key)
		}
	}
	clear(t.shared)

	first := a.byHash.Find(t.hash)
	link := first
	for *link != t {
		link = &(*link).next
	}
	*link = t.next
	if *first == nil {
		a.byHash.Remove(t.hash)
	}
	if last := pop(&a.tables); last != t {
		a.tables[t.index], last.index = last, t.index
	}
	a.spareTables = append(a.spareTables, t)
}
