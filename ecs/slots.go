package ecs

import "github.com/throng-sim/throng/internal/base/flatmap"

// slotTable gives out handles, and finds the slot of each.
//
// A native, which is an entity that was born here, has its slot at the index in its handle. It keeps
// that slot while it is on another shard, so the table is also the birth shard's directory.
// An immigrant's slot is in a hash table.
type slotTable struct {
	natives    []slot
	base       uint64   // the birth shard, placed as in an Entity
	free       []uint32 // indexes of natives, reused from the end
	immigrants flatmap.Map[slot]
	promised   int // handles given out whose slots are not yet reserved

	// tooMany, if set, is called before more than maxBorn natives exist.
	maxBorn uint64
	tooMany func(would uint64)
	need    memoryCheck
}

func (t *slotTable) reset() {
	t.natives, t.free, t.immigrants = t.natives[:0], t.free[:0], flatmap.Map[slot]{}
}

// A slot says where an entity is, in one word:
//
//	generation (24) | state (3) | chunk (26) | row (11)
//
// The generation sits where it does in an Entity, so one XOR and one compare check a handle.
// An emigrant's slot has its shard in place of chunk and row.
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
func (t *slotTable) nativeIndex(e Entity) uint64 { return uint64(e)&addressMask - t.base }

// handle returns the entity that has, or will next take, a native slot.
func (t *slotTable) handle(index uint32, s slot) Entity {
	return Entity(uint64(s.generation()) | t.base | uint64(index))
}

func (t *slotTable) lookup(e Entity) slot {
	if i := t.nativeIndex(e); i < uint64(len(t.natives)) {
		if s := t.natives[i]; (s ^ slot(e)).generation() == 0 {
			return s
		}
		return slotNone
	}
	if s := t.immigrants.Find(uint64(e)); s != nil {
		return *s
	}
	return slotNone
}

func (t *slotTable) set(e Entity, s slot) {
	s |= slot(e).generation()
	if i := t.nativeIndex(e); i < uint64(len(t.natives)) {
		t.natives[i] = s
		return
	}
	t.immigrants.Put(uint64(e), s)
}

// sendAway records that an entity has left for a shard. Only its birth shard keeps track of it.
func (t *slotTable) sendAway(e Entity, to int) {
	if i := t.nativeIndex(e); i < uint64(len(t.natives)) {
		t.natives[i] = slot(e).generation() | slotAway | needShard(to)
	} else {
		t.immigrants.Remove(uint64(e))
	}
}

// mayArrive reports whether e is a native that is away, or an immigrant that is not here.
func (t *slotTable) mayArrive(e Entity) bool {
	if t.nativeIndex(e) < MaxEntities {
		return t.lookup(e).state() == slotAway
	}
	return e.Generation() != 0 && t.immigrants.Find(uint64(e)) == nil
}

// admit sets the slot of an entity if it may arrive, and reports that.
func (t *slotTable) admit(e Entity, s slot) bool {
	ok := t.mayArrive(e)
	if ok {
		t.set(e, s)
	}
	return ok
}

// place records that entities sit in consecutive rows of c.
func (t *slotTable) place(c *chunk, row int, entities []Entity) {
	at, slots := c.slot|slot(row), t.natives
	for _, e := range entities {
		if i := t.nativeIndex(e); i < uint64(len(slots)) {
			slots[i] = slot(e).generation() | at
		} else {
			t.set(e, at)
		}
		at++
	}
}

// allocate takes a native slot and sets it to s.
func (t *slotTable) allocate(s slot) Entity {
	if n := len(t.free) - 1; n >= 0 {
		i := t.free[n]
		t.free = t.free[:n]
		s |= t.natives[i].generation()
		t.natives[i] = s
		return t.handle(i, s)
	}
	t.needRoom(1)
	s |= nextGeneration
	t.natives = appendWithin(t.need, t.natives, s)
	return t.handle(uint32(len(t.natives)-1), s)
}

// allocateRows fills dst with new entities whose slots count up from at.
func (t *slotTable) allocateRows(dst []Entity, at slot) {
	reused := min(len(dst), len(t.free))
	free, slots, base := t.free[len(t.free)-reused:], t.natives, t.base
	t.free = t.free[:len(t.free)-reused]
	for n := range dst[:reused] {
		i := free[len(free)-1-n]
		generation := slots[i].generation()
		slots[i] = generation | at
		dst[n] = Entity(uint64(generation) | base | uint64(i))
		at++
	}
	for n := reused; n < len(dst); n++ {
		dst[n] = t.allocate(at)
		at++
	}
}

// needRoom panics unless n more entities can be born.
func (t *slotTable) needRoom(n int) {
	born := len(t.natives) - len(t.free)
	if would := uint64(born) + uint64(n); t.tooMany != nil && would > t.maxBorn {
		t.tooMany(would)
	}
	if n > MaxEntities-born {
		panic(misuse("a world holds at most %d entities born in it: use more shards", MaxEntities))
	}
}

// promise returns the handle that the next allocation will give, without touching the slot table,
// which other tasks may be reading. The caller must have the turn (see turnOrder).
func (t *slotTable) promise() Entity {
	n := t.promised
	t.needRoom(n + 1)
	t.promised++
	if n < len(t.free) {
		i := t.free[len(t.free)-1-n]
		return t.handle(i, t.natives[i])
	}
	return t.handle(uint32(len(t.natives)+n-len(t.free)), nextGeneration)
}

// awaitsBuild reports whether e, whose slot is s, is reserved or may have been promised.
func (t *slotTable) awaitsBuild(e Entity, s slot) bool {
	i := t.nativeIndex(e)
	return s.state() == slotReserved || s.state() == slotFree || (i >= uint64(len(t.natives)) && i < MaxEntities)
}

// reservePromised reserves the slots of the handles that were promised.
func (t *slotTable) reservePromised() {
	for ; t.promised > 0; t.promised-- {
		t.allocate(slotReserved)
	}
}

// release frees e's slot for good, or retires it if its generations have run out.
func (t *slotTable) release(e Entity) {
	switch i := t.nativeIndex(e); {
	case i >= uint64(len(t.natives)):
		t.immigrants.Remove(uint64(e))
	case e.Generation() == maxGeneration:
		t.natives[i] = slot(e).generation() | slotRetired
	default:
		t.natives[i] = slot(e).generation() + nextGeneration | slotFree
		t.free = append(t.free, uint32(i))
	}
}
