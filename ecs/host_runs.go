package ecs

import (
	"encoding/binary"
	"slices"
	"unsafe"

	"github.com/throng-sim/throng/internal/base/prefetch"
)

// Most handoffs come in runs: entities of one basic archetype, with no sparse element and no link. Their records
// have one size, and differ only in handle and values. A run gives the same bytes and the same world as its
// entities would one by one. But it finds each slot once, and moves each row that stays at most once.

// lookAhead is how many entities ahead a loop asks for memory.
const lookAhead = 12

// runScratch is for one run of exports. A place is a row's number in its table.
type runScratch struct {
	// places has that of each leaver.
	places []int32
	// tail tells who is in the last places of the table, of which there is one for each leaver:
	// the first place of a row that stays, or the complement of a leaver's index.
	tail []int32
}

func (t *table) rows() int { return t.tail.index<<rowBits + len(t.tail.entities) }

func (t *table) row(place int) (*chunk, int) { return t.chunks[place>>rowBits], place % chunkRows }

// valuesStart is the size of a record up to its values.
func (s *shape) valuesStart() int {
	var room [binary.MaxVarintLen64]byte
	return recordStart + len(appendNumber(room[:0], len(s.key))) + len(s.key)
}

// recordSize is that of an entity in a run. Any other record of a basic shape is longer.
func (s *shape) recordSize() int {
	size := s.valuesStart() + recordEnd
	for _, typ := range s.columns {
		size += typ.layout.PackedSize
	}
	return size
}

// exportRun exports the run that some leavers start with, and returns its length, which may be zero.
func (w *World) exportRun(leavers []hostLeaver, mail func(to, size int) *[]byte) int {
	first, _ := w.store.locate(leavers[0].Entity)
	if first == nil || !first.arch.basic || len(w.bridges) > 0 || w.locks != 0 {
		return 0
	}
	run := &w.host.run
	run.places = w.takeSlots(run.places[:0], first.table, leavers)
	n := len(run.places)
	w.encodeRun(first.table, leavers[:n], run.places, mail)
	run.tail = slices.Grow(run.tail[:0], n)[:n]
	w.store.closeGaps(first.table, run.places, run.tail)
	w.store.count -= n
	if n > 1<<16 {
		*run = runScratch{}
	}
	return n
}

// takeSlots sends the slots of a run away, and appends the places that they named.
func (w *World) takeSlots(places []int32, t *table, leavers []hostLeaver) []int32 {
	slots, last, linked := &w.store.slots, t.rows()-1, w.links.count() > 0
	for _, l := range leavers[:min(lookAhead, len(leavers))] {
		slots.prefetch(l.Entity)
	}
	for i, l := range leavers[:min(len(leavers), last+1)] {
		if i+lookAhead < len(leavers) {
			slots.prefetch(leavers[i+lookAhead].Entity)
		}
		s := slots.lookup(l.Entity)
		if !s.stored() || linked && w.links.find(l.Entity) != nil {
			break
		}
		c := w.store.chunks[s.chunk()]
		if filler, _ := t.row(last - i); c.table != t || len(c.sparse)+len(filler.sparse) > 0 {
			break
		}
		slots.sendAway(l.Entity, l.To)
		places = append(places, int32(c.index<<rowBits+s.row()))
	}
	return places
}

func (w *World) encodeRun(t *table, leavers []hostLeaver, places []int32, mail func(to, size int) *[]byte) {
	var room [binary.MaxVarintLen64]byte
	key := t.arch.key
	keySize := appendNumber(room[:0], len(key))
	size := t.arch.recordSize()
	for i, l := range leavers {
		if next := i + lookAhead/2; next < len(places) && places[next]-places[i] > 2*lookAhead {
			c, row := t.row(int(places[next]))
			c.Prefetch(row)
		}
		c, row := t.row(int(places[i]))
		out := mail(l.To, size)
		start := len(*out)
		*out = slices.Grow(*out, size)[:start+size]
		record := (*out)[start:]
		prefetch.Ahead(record, 256)
		record[0] = handoffFormat
		binary.LittleEndian.PutUint64(record[1:], uint64(l.Entity))
		for j, b := range keySize {
			record[recordStart+j] = b
		}
		at := recordStart + len(keySize) + copy(record[recordStart+len(keySize):], key)
		for j := range c.columns {
			col := &c.columns[j]
			if layout := col.typ.layout; layout.Dense() {
				copyPlain(unsafe.Pointer(&record[at]), col.at(row), col.size) // SAFETY: size counts this value.
			} else {
				layout.Pack(record[:at], col.at(row))
			}
			at += col.typ.layout.PackedSize
		}
		record[at], record[at+1] = 0, 0
		if w.ids.enabled() {
			w.ids.noteExport(c, row)
		}
	}
}

// closeGaps leaves a table as removeRow would, if it were called for each of some places in turn.
func (st *storage) closeGaps(t *table, places, tail []int32) {
	end := int32(t.rows() - len(places))
	for i := range tail {
		tail[i] = end + int32(i)
	}
	for leaver, place := range places {
		if place >= end {
			tail[place-end] = ^int32(leaver)
		}
	}
	for leaver, gap := range places { // Each place is read when its turn comes.
		last := len(tail) - 1 - leaver
		if next := last - lookAhead; next >= 0 && tail[next] >= 0 {
			c, row := t.row(int(tail[next]))
			st.slots.prefetch(c.entities[row])
		}
		filler := tail[last]
		if filler < 0 {
			places[^filler] = gap
		}
		if gap >= end {
			tail[gap-end] = filler
		} else if filler >= 0 {
			to, row := t.row(int(gap))
			from, fromRow := t.row(int(filler))
			st.fillRow(to, row, from, fromRow)
		}
	}
	for left := len(places); left > 0; {
		n := min(left, len(t.tail.entities))
		st.truncate(t.tail, len(t.tail.entities)-n)
		left -= n
	}
}

// importRun imports the records at the start of data that are like one which has just arrived in a basic
// archetype, and returns the rest. It stops at whatever needs more, such as a new chunk or an error's message.
func (w *World) importRun(a *archetype, like, data []byte) []byte {
	st, c, size := &w.store, a.tables[0].tail, len(like)
	values := a.valuesStart()
	key, before := like[recordStart:values], len(c.entities)
	for at := 0; at < lookAhead*size && at+size <= len(data); at += size {
		st.slots.prefetch(Entity(binary.LittleEndian.Uint64(data[at+1:])))
	}
	for ; len(data) >= size && len(c.entities) < cap(c.entities); data = data[size:] {
		if next := lookAhead * size; next+size <= len(data) {
			st.slots.prefetch(Entity(binary.LittleEndian.Uint64(data[next+1:])))
			prefetch.Ahead(data, 2*next)
		}
		record, row := data[:size], len(c.entities)
		e := Entity(binary.LittleEndian.Uint64(record[1:]))
		if record[0] != handoffFormat || string(record[recordStart:values]) != string(key) || record[size-2]|record[size-1] != 0 ||
			!c.unpackRow(row, record[values:]) || !st.slots.admit(e, c.slot|slot(row)) {
			break
		}
		c.entities = append(c.entities, e)
		if w.ids.enabled() {
			w.ids.noteImport(c, row)
		}
	}
	st.count += len(c.entities) - before
	st.structure++
	return data
}

// unpackRow fills a row of a basic archetype, and reports whether the values are within their bounds.
// Packed must go on for at least a byte after them.
func (c *chunk) unpackRow(row int, packed []byte) bool {
	for i := range c.columns {
		col := &c.columns[i]
		layout := col.typ.layout
		if layout.Verbatim() {
			_ = packed[col.size]
			copyPlain(col.at(row), unsafe.Pointer(&packed[0]), col.size) // SAFETY: the line above checks the size.
		} else if layout.CheckBounds(packed[:layout.PackedSize]) == nil {
			layout.Unpack(col.at(row), packed)
		} else {
			return false
		}
		packed = packed[layout.PackedSize:]
	}
	return true
}
