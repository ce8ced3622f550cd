package ecs

import (
	"fmt"
	"math"
	"math/bits"
	"slices"

	"github.com/throng-sim/throng/internal/step/ecsaccess/hook"
)

type hostLink = hook.Link[Entity]

// loader reads a snapshot. However it fails, it leaves the world in a state that reset can empty.
type loader struct {
	reader
	w         *World
	migration *hook.Migration
	stored    []*storedType
	natives   int // slots filled so far
	// unidentified is set while entities are read that were saved without the identity that they need now.
	unidentified bool
}

func (h host) Load(data []byte, migration *hook.Migration) (err error) {
	w := h.w
	w.pipeline.needIdle()
	w.reset()
	l := loader{reader: reader{data: data}, w: w, migration: migration}
	defer func() {
		if r := recover(); r != nil { // in a codec, a converter or a hook
			l.err = asPanicError(nil, r)
		}
		if l.err != nil {
			err = fmt.Errorf("cannot load the world: %w", l.err)
			w.abandon()
		}
	}()
	l.load()
	if l.err == nil {
		w.identifyWaiting(0)
		w.arriveEverywhere()
	}
	return nil
}

// abandon empties a half-loaded world. Its local values never arrived, so they do not depart.
func (w *World) abandon() {
	w.host.noHooks = true
	defer func() { w.host.noHooks = false }()
	w.reset()
	for _, s := range w.store.types {
		if s != nil {
			clear(s.values)
		}
	}
}

func (w *World) arriveEverywhere() {
	for _, t := range w.registry.index.Load().types {
		if t.Kind == KindResource && t.arrive != nil {
			t.arrive(w.reading.View(0), w.store.state(t).resource.ptr)
		}
	}
	for c := range w.store.eachChunk {
		w.arriveAll(c.all())
	}
}

func (l *loader) load() {
	w := l.w
	if string(l.bytes(len(snapshotMagic))) != snapshotMagic {
		l.err = nil
		l.fail("this is not a snapshot")
	}
	l.version(snapshotFormat)
	if shard := l.number(); shard != w.store.slots.base>>indexBits {
		l.fail("the snapshot is of shard %d, not %d", shard, w.store.slots.base>>indexBits)
	}
	w.clock.tick, w.clock.delta, w.clock.runs = l.number(), math.Float64frombits(l.number()), l.number()
	version := l.number()
	w.store.version, w.pending.dropped = 0, l.number()
	defer func() { w.store.version = max(1, version) }()
	for _, s := range w.store.types { // marks from before the load must not outrank the stored ones
		for i := 0; s != nil && i < len(s.cells); i++ {
			s.cells[i].version = 0
		}
	}

	l.loadTypes()
	l.loadSlots()
	for range l.count(2) {
		name := string(l.block())
		*w.clock.lastRunOf(name) = l.number()
	}
	for range l.count(2) {
		l.loadResource()
	}
	for n := l.count(3); n > 0 && l.err == nil; n-- {
		l.loadArchetype()
	}
	l.loadLinks()
	if l.natives != len(w.store.slots.natives) || len(l.data) > 0 {
		l.fail("its parts do not add up")
	}
}

// typ reads a reference to a stored type of a wanted kind. It returns nil if it fails.
func (l *loader) typ(wanted func(Kind) bool) *storedType {
	i := l.below(len(l.stored), "type")
	if l.err != nil || !wanted(l.stored[i].kind) {
		l.fail("a type is of the wrong kind")
		return nil
	}
	return l.stored[i]
}

func (l *loader) loadSlots() {
	w := l.w
	n := min(l.count(2), MaxEntities)
	w.store.slots.natives = slices.Grow(w.store.slots.natives, n)[:n]
	for i := range w.store.slots.natives {
		w.store.slots.natives[i] = slotNone
	}
	for range l.count(2) {
		i, generation := l.below(n, "slot"), l.generation()
		if l.fillSlot(i, generation|slotFree) {
			w.store.slots.free = append(w.store.slots.free, uint32(i))
		}
	}
	for range l.count(4) {
		i, generation := l.below(n, "slot"), l.generation()
		state, shard := slot(l.below(8, "state"))<<stateShift, slot(l.below(MaxShards, "shard"))
		if state != slotReserved && state != slotAway && state != slotRetired {
			l.fail("slot %d has a wrong state", i)
		}
		l.fillSlot(i, generation|state|shard)
	}
}

func (l *loader) generation() slot {
	return slot(l.below(maxGeneration+1, "generation")) << generationShift
}

func (l *loader) fillSlot(i int, s slot) bool {
	if l.err != nil || i >= len(l.w.store.slots.natives) || l.w.store.slots.natives[i] != slotNone || s.generation() == 0 {
		l.fail("slot %d is not valid, or is used twice", i)
		return false
	}
	l.w.store.slots.natives[i] = s
	l.natives++
	return true
}

func (l *loader) loadResource() {
	t := l.typ(func(k Kind) bool { return k == KindResource })
	switch version := l.number(); {
	case t == nil:
	case t.present == nil:
		l.skip(t, 1)
	default:
		r := &l.w.store.types[t.present.ID].resource
		r.version = version
		l.values(t, r.ptr, 1)
	}
}

func (l *loader) loadArchetype() {
	dying := l.flag()
	var stored []*storedType
	var present []*elementType
	for range l.count(1) {
		t := l.typ(func(k Kind) bool { return k <= KindChunk })
		if t == nil || (len(stored) > 0 && stored[len(stored)-1].name >= t.name) {
			l.fail("an archetype is not well formed")
			return
		}
		stored = append(stored, t)
		if t.present != nil {
			present = append(present, t.present)
		}
	}
	l.unidentified = l.w.ids.enabled() && !slices.Contains(present, l.w.ids.state.elementType)
	if l.unidentified {
		present = append(present, l.w.ids.state.elementType)
	}
	a := l.w.store.archetypeOf(l.w.registry.shapeOf(present, dying))
	for n := l.count(2); n > 0 && l.err == nil; n-- {
		since, shared := l.number(), make([]*sharedValue, len(a.shared))
		for _, t := range stored {
			if t.kind.shared() {
				l.loadShared(t, a, shared)
			}
		}
		chunks := l.count(8)
		if chunks == 0 {
			l.fail("a table is empty")
		}
		for ; chunks > 0 && l.err == nil; chunks-- {
			l.loadChunk(stored, func() *table { return l.w.store.tableOf(a, shared, since) })
		}
	}
}

func (l *loader) loadShared(t *storedType, a *archetype, shared []*sharedValue) {
	version, now := l.number(), t.present
	if now == nil {
		l.skip(t, 1)
		if t.kind == KindShared {
			l.skip(t, 1)
		}
		return
	}
	p := l.w.store.types[now.ID].scratch()
	l.values(t, p, 1)
	if l.err != nil {
		return
	}
	v := l.w.store.intern(now, now.encode(nil, p, 1))
	v.version, shared[slices.Index(a.shared, now)] = version, v
	if t.kind == KindShared {
		l.values(t, v.ptr, 1)
	}
}

// loadChunk appends a stored chunk's rows to a table. They fall into two chunks if dropping a type
// has merged two tables.
func (l *loader) loadChunk(stored []*storedType, destination func() *table) {
	w := l.w
	moved, rows, least := l.number(), l.below(chunkRows+1, "row count"), 8
	for _, t := range stored {
		if t.kind == KindFragment {
			least += t.leastSize()
		}
	}
	if rows == 0 || rows*least > len(l.data) {
		l.fail("a chunk is empty or cut short")
		return
	}
	var parts []span
	t := destination()
	if len(t.chunks) == 0 { // Growth rounds up to a power of two, which here would be a third more memory to clear.
		w.store.resize(w.store.openChunk(t), min(chunkRows, rows+rows/8+minChunkRows))
	}
	for left := rows; left > 0; {
		s := w.store.push(t, left)
		s.chunk.moved = moved
		l.loadEntities(s)
		parts, left = append(parts, s), left-s.len()
	}
	for _, t := range stored {
		if t.kind == KindFragment || t.kind == KindChunk {
			l.loadColumn(t, parts, rows)
		}
	}
	for n := l.count(3); n > 0 && l.err == nil; n-- {
		l.loadSparse(parts, rows)
	}
}

func (l *loader) loadEntities(s span) {
	w := l.w
	copy(entityBytes(s.entities()), l.bytes(8*s.len()))
	w.store.count += s.len()
	for i, e := range s.entities() {
		if l.unidentified {
			*w.ids.at(s.chunk, s.lo+i) = 0
			w.ids.waiting = append(w.ids.waiting, newborn{e, w.saltOfTick(byLoad)})
		}
		at := slot(e).generation() | s.chunk.slot | slot(s.lo+i)
		switch {
		case w.store.slots.nativeIndex(e) < MaxEntities:
			l.fillSlot(e.Index(), at)
		case e.Generation() == 0 || w.store.slots.immigrants.Find(uint64(e)) != nil:
			l.fail("entity %s is not valid, or is stored twice", e)
		default:
			w.store.slots.immigrants.Put(uint64(e), at)
		}
	}
}

func (l *loader) loadColumn(t *storedType, parts []span, rows int) {
	version := l.number()
	if t.present == nil {
		l.skip(t, valuesIn(t.kind, rows))
		return
	}
	state, start := l.w.store.types[t.present.ID], l.data
	for _, s := range parts {
		if t.kind == KindChunk && l.err == nil {
			l.data = start // each part gets the one value
		}
		l.values(t, state.pointer(s.chunk, s.lo), valuesIn(t.kind, s.len()))
		state.cells[s.chunk.id].version = version
	}
}

func (l *loader) loadSparse(parts []span, rows int) {
	t, version := l.typ(Kind.sparse), l.number()
	var mask rowMask
	values := 0
	for i := range (rows + 63) / 64 {
		mask[i] = l.number()
		values += bits.OnesCount64(mask[i])
	}
	if l.err != nil {
		return
	}
	if t.present == nil {
		l.skip(t, values)
		return
	}
	first := 0
	for _, s := range parts {
		for i := 0; i < s.len() && l.err == nil; i++ {
			if mask.has(first + i) {
				l.values(t, l.w.store.addSparse(s.chunk, s.lo+i, t.present), 1)
				l.w.store.types[t.present.ID].cells[s.chunk.id].version = version
			}
		}
		first += s.len()
	}
}

func (l *loader) loadLinks() {
	w := l.w
	for range l.count(17) {
		e, owner, children := l.entity(), l.entity(), l.entities(nil)
		if !w.store.slots.lookup(e).stored() || w.links.find(e) != nil || (owner == 0 && len(children) == 0) {
			l.fail("the links of entity %s are not valid", e)
			return
		}
		w.links.make(e).owner = owner
		for _, child := range children {
			w.links.addChild(e, child)
		}
	}
	for e, f := range w.links.families.All {
		if w.store.slots.lookup(f.owner).stored() && w.links.index(f.owner, Entity(e)) < 0 {
			l.fail("an entity is not listed by its owner")
		}
	}
	journal := &w.host.journal
	journal.Destroyed = l.entities(nil)
	for _, links := range []*[]hostLink{&journal.Orphans, &journal.Unlink} {
		for range l.count(16) {
			*links = append(*links, hostLink{Owner: l.entity(), Child: l.entity()})
		}
	}
}
