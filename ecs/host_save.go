package ecs

import (
	"io"
	"maps"
	"math"
	"slices"
	"unsafe"
)

// A snapshot is, with numbers as unsigned varints and entities as 8 bytes:
//
//	magic, format, shard, tick, delta, runs, version, dropped commands
//	types in use, by name: name, kind, storage, layout as JSON; later parts give their index
//	slots: their number; the free list; then all others that hold no row
//	last runs of processors, by name
//	resources that were ever written: type, version, value
//	archetypes that have rows: dying, types, and for each table
//	    since, shared values (version, key, value), and for each chunk
//	        moved, entities, each fragment and chunk fragment (version, values),
//	        each sparse type (type, version, a bit a row, values)
//	ownership links, by entity
//	the journal
//
// It holds nothing that depends on the order of registration, on capacity, or on what was once
// allocated, so it can be hashed to compare worlds.
const (
	snapshotMagic  = "Tecs"
	snapshotFormat = 1
	// headNumbers counts those between the magic and the types.
	headNumbers = 7
)

// encoding is how a type's values are saved.
type encoding uint8

const (
	storedPacked encoding = iota
	storedByCodec
	notStored
)

func (s encoding) String() string { return enumName(int(s), "plain", "encoded by a codec", "local") }

func (t *elementType) encoding() encoding {
	switch {
	case t.local:
		return notStored
	case t.codec != nil:
		return storedByCodec
	}
	return storedPacked
}

type saver struct {
	*World
	out   []byte
	sink  io.Writer // if not nil, out is written to it now and then
	err   error
	index []int // by TypeID
}

func (h host) Save(dst []byte) []byte {
	s := saver{World: h.w, out: slices.Grow(dst, h.SavedSize())}
	s.save()
	return s.out
}

func (h host) SaveTo(sink io.Writer) error {
	s := saver{World: h.w, sink: sink}
	s.save()
	s.drain(0)
	return s.err
}

func (h host) SavedSize() int {
	w := h.w
	size := 1024 + 8*len(w.store.slots.free)
	for _, a := range w.store.archetypes {
		row := 8
		for _, t := range a.columns {
			row += int(t.size)
		}
		for _, t := range a.tables {
			for _, c := range t.chunks {
				size += 64 + row*len(c.entities)
			}
		}
	}
	return size
}

func (s *saver) drain(above int) {
	if s.sink != nil && len(s.out) > above {
		if s.err == nil {
			_, s.err = s.sink.Write(s.out)
		}
		s.out = s.out[:0]
	}
}

func (s *saver) numbers(numbers ...uint64) {
	for _, n := range numbers {
		s.out = appendNumber(s.out, n)
	}
}

func (s *saver) length(n int)       { s.out = appendNumber(s.out, n) }
func (s *saver) typ(t *elementType) { s.length(s.index[t.ID]) }

func (s *saver) save() {
	s.needUnlocked("save")
	s.out = append(s.out, snapshotMagic...)
	s.numbers(snapshotFormat, s.store.slots.base>>indexBits, s.clock.tick, math.Float64bits(s.clock.delta), s.clock.runs, s.store.version, s.pending.dropped)
	archetypes := slices.DeleteFunc(slices.Clone(s.store.sorted), func(a *archetype) bool {
		return len(a.tables) == 0 || len(a.tables[0].chunks) == 0
	})
	resources := s.saveTypes(archetypes)
	s.saveSlots()
	s.saveLastRuns()
	s.length(len(resources))
	for _, t := range resources {
		r := s.store.types[t.ID].resource
		s.typ(t)
		s.numbers(r.version)
		s.out = t.encode(s.out, r.ptr, 1)
	}
	s.length(len(archetypes))
	for _, a := range archetypes {
		s.saveArchetype(a)
	}
	s.saveLinks()
}

// saveTypes writes the types in use, and returns the resources among them.
func (s *saver) saveTypes(archetypes []*archetype) (resources []*elementType) {
	var used bitset
	for _, a := range archetypes {
		for _, t := range a.types {
			used.add(int(t.ID))
		}
	}
	for _, c := range s.store.chunks {
		for i := 0; c != nil && i < len(c.sparse); i++ {
			used.add(int(c.sparse[i].typ.ID))
		}
	}
	var types []*elementType
	for id, state := range s.store.types {
		if used.has(id) || (state != nil && state.resource.version != 0 && !state.local) {
			types = append(types, state.elementType)
		}
	}
	slices.SortFunc(types, byName)
	s.index = make([]int, len(s.store.types))
	s.length(len(types))
	for i, t := range types {
		s.index[t.ID] = i
		s.out = appendBlock(append(appendBlock(s.out, t.Name), byte(t.Kind), byte(t.encoding())), t.schema)
		if t.Kind == KindResource {
			resources = append(resources, t)
		}
	}
	return resources
}

func (s *saver) saveSlots() {
	s.length(len(s.store.slots.natives))
	s.length(len(s.store.slots.free))
	for _, i := range s.store.slots.free {
		s.numbers(uint64(i), uint64(s.store.slots.natives[i]>>generationShift))
	}
	others := len(s.store.slots.natives) - len(s.store.slots.free) - (s.store.count - s.store.slots.immigrants.Len())
	s.length(others)
	for i := 0; others > 0; i++ {
		if at := s.store.slots.natives[i]; !at.stored() && at.state() != slotFree {
			s.numbers(uint64(i), uint64(at>>generationShift), uint64(at.state()>>stateShift), uint64(at&placeMask))
			others--
		}
	}
}

func (s *saver) saveLastRuns() {
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(s.clock.lastRuns)), func(name string) bool { return *s.clock.lastRuns[name] == 0 })
	s.length(len(names))
	for _, name := range names {
		s.out = appendNumber(appendBlock(s.out, name), *s.clock.lastRuns[name])
	}
}

func (s *saver) saveArchetype(a *archetype) {
	s.out = appendFlag(s.out, a.dying)
	s.length(len(a.types))
	for _, t := range a.types {
		s.typ(t)
	}
	s.length(len(a.tables))
	for _, t := range a.tables {
		s.numbers(t.since)
		for _, v := range t.shared {
			s.numbers(v.version)
			s.out = append(s.out, v.key...)
			if v.typ.Kind == KindShared {
				s.out = v.typ.encode(s.out, v.ptr, 1)
			}
		}
		s.length(len(t.chunks))
		for _, c := range t.chunks {
			s.saveChunk(c)
			s.drain(32 << 10)
		}
	}
}

func (s *saver) saveChunk(c *chunk) {
	rows := len(c.entities)
	s.numbers(c.moved, uint64(rows))
	s.out = append(s.out, entityBytes(c.entities)...)
	for _, t := range c.arch.types {
		if state := s.store.types[t.ID]; t.Kind == KindFragment || t.Kind == KindChunk {
			s.numbers(state.changed(c))
			s.out = t.encode(s.out, state.base(c.id), valuesIn(t.Kind, rows))
		}
	}
	s.length(len(c.sparse))
	for _, set := range c.sparse {
		state := s.store.types[set.typ.ID]
		s.typ(set.typ)
		s.numbers(state.changed(c))
		s.numbers(set.rows[:(rows+63)/64]...)
		for row := set.rows.next(0, rows, true); row < rows; row = set.rows.next(row+1, rows, true) {
			s.out = state.encode(s.out, state.sparseValue(c.entities[row]), 1)
		}
	}
}

// valuesIn returns how many values of a fragment or a chunk fragment some rows of a chunk have.
func valuesIn(kind Kind, rows int) int {
	if kind == KindChunk {
		return 1
	}
	return rows
}

// entityBytes returns entities as little-endian bytes, in place.
func entityBytes(entities []Entity) []byte {
	// SAFETY: an Entity is 8 bytes without pointers, and package packed refuses big-endian processors.
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(entities))), 8*len(entities))
}

func (s *saver) saveLinks() {
	linked := make([]Entity, 0, s.links.count())
	for e := range s.links.families.All {
		linked = append(linked, Entity(e))
	}
	slices.Sort(linked)
	s.length(len(linked))
	for _, e := range linked {
		f := s.links.find(e)
		s.out = appendEntities(appendEntity(appendEntity(s.out, e), f.owner), f.children)
	}
	journal := s.host.journal
	s.out = appendEntities(s.out, journal.Destroyed)
	for _, links := range [][]hostLink{journal.Orphans, journal.Unlink} {
		s.length(len(links))
		for _, link := range links {
			s.out = appendEntity(appendEntity(s.out, link.Owner), link.Child)
		}
	}
}
