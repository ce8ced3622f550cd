package ecs

// A slot says where an entity is, in one word:
//
//	generation (24) | state (3) | chunk (26) | row (11)
//
// The generation sits where it does in an Entity, so one XOR and one compare check a handle.
// Natives find their slot by index in World.slots, immigrants through a hash table. An emigrant
// keeps its slot, with its shard in place of chunk and row.
type slot uint64

const (
	rowBits    = 11
	stateShift = 37

	slotAlive    slot = 0 << stateShift
	slotDying    slot = 1 << stateShift
	slotReserved slot = 2 << stateShift
	slotAway     slot = 3 << stateShift
	slotFree     slot = 4 << stateShift // its generation is that of the next entity to take it
	slotRetired  slot = 5 << stateShift
	slotNone     slot = 7 << stateShift

	stateMask      slot = 7 << stateShift
	placeMask      slot = 1<<stateShift - 1
	nextGeneration slot = 1 << generationShift
)

func (s slot) state() slot      { return s & stateMask }
func (s slot) stored() bool     { return s.state() <= slotDying }
func (s slot) chunk() int       { return int(s & placeMask >> rowBits) }
func (s slot) row() int         { return int(s & (chunkRows - 1)) }
func (s slot) generation() slot { return s &^ addressMask }

// nativeIndex returns e's index if it was born here, and otherwise a number past all slots.
func (w *World) nativeIndex(e Entity) uint64 { return uint64(e)&addressMask - w.base }

// handle returns the entity that has, or will next take, a native slot.
func (w *World) handle(index uint32, s slot) Entity {
	return Entity(uint64(s.generation()) | w.base | uint64(index))
}

func (w *World) lookup(e Entity) slot {
	if i := w.nativeIndex(e); i < uint64(len(w.slots)) {
		if s := w.slots[i]; (s ^ slot(e)).generation() == 0 {
			return s
		}
		return slotNone
	}
	if s := w.immigrants.find(uint64(e)); s != nil {
		return *s
	}
	return slotNone
}

// locate returns where e is stored, or a nil chunk.
func (w *World) locate(e Entity) (*chunk, int) {
	if s := w.lookup(e); s.stored() {
		return w.chunks[s.chunk()], s.row()
	}
	return nil, 0
}

// locateNative is locate for living natives only, which is small enough to be inlined.
func (w *World) locateNative(e Entity) (*chunk, int) {
	if i := uint64(e)&addressMask - w.base; i < uint64(len(w.slots)) {
		if at := uint64(w.slots[i]) ^ uint64(e)&^addressMask; at < uint64(slotDying) {
			return w.chunks[at>>rowBits], int(at % chunkRows)
		}
	}
	return nil, 0
}

func (w *World) setSlot(e Entity, s slot) {
	s |= slot(e).generation()
	if i := w.nativeIndex(e); i < uint64(len(w.slots)) {
		w.slots[i] = s
		return
	}
	w.immigrants.put(uint64(e), s)
}

// place records that entities sit in consecutive rows of c.
func (w *World) place(c *chunk, row int, entities []Entity) {
	at, slots := c.slot|slot(row), w.slots
	for _, e := range entities {
		if i := w.nativeIndex(e); i < uint64(len(slots)) {
			slots[i] = slot(e).generation() | at
		} else {
			w.setSlot(e, at)
		}
		at++
	}
}

// allocate takes a native slot and sets it to s.
func (w *World) allocate(s slot) Entity {
	if n := len(w.free) - 1; n >= 0 {
		i := w.free[n]
		w.free = w.free[:n]
		s |= w.slots[i].generation()
		w.slots[i] = s
		return w.handle(i, s)
	}
	w.needSlots(1)
	s |= nextGeneration
	w.slots = appendWithin(w, w.slots, s)
	return w.handle(uint32(len(w.slots)-1), s)
}

// allocateRows fills dst with new entities whose slots count up from at.
func (w *World) allocateRows(dst []Entity, at slot) {
	reused := min(len(dst), len(w.free))
	free, slots, base := w.free[len(w.free)-reused:], w.slots, w.base
	w.free = w.free[:len(w.free)-reused]
	for n := range dst[:reused] {
		i := free[len(free)-1-n]
		generation := slots[i].generation()
		slots[i] = generation | at
		dst[n] = Entity(uint64(generation) | base | uint64(i))
		at++
	}
	for n := reused; n < len(dst); n++ {
		dst[n] = w.allocate(at)
		at++
	}
}

// needSlots panics unless n more entities can be born.
func (w *World) needSlots(n int) {
	born := len(w.slots) - len(w.free)
	if would := uint64(born) + uint64(n); w.host.tooMany != nil && would > w.host.maxBorn {
		w.host.tooMany(would)
	}
	if n > MaxEntities-born {
		panic(misuse("a world holds at most %d entities born in it: use more shards", MaxEntities))
	}
}

// promise returns the handle that the next allocation will give, without touching the slot table,
// which other tasks may be reading. The caller must have the turn (see relay).
func (w *World) promise() Entity {
	n := w.promised
	w.needSlots(n + 1)
	w.promised++
	if n < len(w.free) {
		i := w.free[len(w.free)-1-n]
		return w.handle(i, w.slots[i])
	}
	return w.handle(uint32(len(w.slots)+n-len(w.free)), nextGeneration)
}

// keepPromises reserves the slots of the handles that were promised.
func (w *World) keepPromises() {
	for ; w.promised > 0; w.promised-- {
		w.allocate(slotReserved)
	}
}

// release frees e's slot for good, or retires it if its generations have run out.
func (w *World) release(e Entity) {
	switch i := w.nativeIndex(e); {
	case i >= uint64(len(w.slots)):
		w.immigrants.remove(uint64(e))
	case e.Generation() == maxGeneration:
		w.slots[i] = slot(e).generation() | slotRetired
	default:
		w.slots[i] = slot(e).generation() + nextGeneration | slotFree
		w.free = append(w.free, uint32(i))
	}
}
