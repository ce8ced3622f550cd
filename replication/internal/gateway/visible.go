package gateway

import (
	"slices"

	"github.com/throng-sim/throng/replication/internal/codec"
)

// smallRoom is the size up to which a room's own list is quicker than the index.
const smallRoom = 512

// mark is what a frame asks of each slot. It is small, so that all stay in the nearest caches.
type mark struct {
	// view is at least the framer's inView if the subscriber sees the slot. Its low bits are the band, and hasBit.
	view uint16
	// quiet has the bit of each layer, from 1, whose common track takes an empty step in this round.
	// Bit 0 is set if the slot has not changed since the round before.
	quiet uint16
}

const (
	markBytes = 4
	// hasBit is set, where that is needed, if the client has the entity. viewStep leads from one frame's inView to the next.
	hasBit, viewStep = 32, 64
)

func (f *framer) sees(at int32) bool { return f.marks[at].view >= f.inView }

func (f *framer) band(at int32) uint8 { return uint8(f.marks[at].view % hasBit) }

func (f *framer) show(at int32, band uint8) {
	f.marks[at].view, f.visible = f.inView+uint16(band), append(f.visible, at)
}

// findVisible lists and marks the slots that a subscriber sees.
func (g *Gateway) findVisible(s *Subscriber) {
	r, f, v := &g.replica, &g.frames, &s.view
	f.marks = codec.Grow(f.marks, len(r.headers)-len(f.marks))[:len(r.headers)]
	f.inView += viewStep
	if f.inView == 0 {
		for i := range f.marks {
			f.marks[i].view = 0
		}
		f.inView = viewStep
	}
	f.visible = f.visible[:0]
	consider := func(at int32) {
		if f.sees(at) {
			return
		}
		if t := r.traits(at); t.entity != 0 && v.sees(&t) {
			f.show(at, g.bandOf(s, at))
		}
	}
	if v.everywhere() && (v.player || v.room == noRoom) {
		all := !v.player && !v.roomed && v.templates == nil && v.reach >= 1
		f.visible = codec.Grow(f.visible, r.count)
		for at := range int32(len(r.headers)) {
			if !all {
				consider(at)
			} else if r.headers[at].entity != 0 {
				f.show(at, 0)
			}
		}
		return
	}
	r.prepare(&g.space)
	g.searchArea(s, consider)
	for _, entity := range v.listed {
		if at, ok := r.slotOf(entity); ok {
			consider(at)
		}
	}
	if !v.player {
		return
	}
	if at, ok := r.slotOf(v.self); ok {
		consider(at)
	}
	for _, at := range r.controlled[v.self] {
		consider(at)
	}
	for _, group := range v.groups.list() {
		for _, at := range r.grouped[group] {
			consider(at)
		}
	}
}

// searchArea finds the entities in a view's area, and calls consider for those that place alone does not decide.
func (g *Gateway) searchArea(s *Subscriber, consider func(int32)) {
	r, f, v := &g.replica, &g.frames, &s.view
	if v.roomed && (len(r.rooms[v.room]) <= smallRoom || v.everywhere()) {
		for _, at := range r.rooms[v.room] {
			consider(at)
		}
		return
	}
	if !v.limited && v.box != nil {
		r.index.Search(*v.box, func(ids []int32) {
			for _, id := range ids {
				consider(max(id, ^id))
			}
		})
		return
	}
	if f.focus.Radius == 0 {
		return
	}
	byPlace := v.area && v.room == noRoom && v.reach >= 1 && v.templates == nil && v.box == nil && (!v.limited || v.circle.Radius == 0)
	f.found = r.index.Within(f.found[:0], &g.space, f.focus)
	if !byPlace {
		for _, id := range f.found {
			consider(max(id, ^id))
		}
		return
	}
	rim := s.Selection.bands.at(f.focus.Radius * f.focus.Radius)
	for _, id := range f.showAll(f.found, rim) {
		consider(^id)
	}
	g.markBands(s.Selection.bands[:rim])
}

// showAll shows the slots of some points in one band. It returns the points that place alone does not decide, in the same memory.
func (f *framer) showAll(ids []int32, band uint8) (undecided []int32) {
	n, marks, view := len(f.visible), f.marks, f.inView+uint16(band)
	visible := slices.Grow(f.visible, len(ids))[:n+len(ids)]
	undecided = ids[:0]
	for _, id := range ids {
		if id < 0 {
			undecided = append(undecided, id)
		} else if marks[id].view != view {
			marks[id].view, visible[n] = view, id
			n++
		}
	}
	f.visible = visible[:n]
	return undecided
}

// stays reports whether a known entity is still in view.
func (g *Gateway) stays(k entry) bool {
	return (int(k.slot) < len(g.replica.headers) && g.replica.headers[k.slot].entity == k.entity || g.relocate(k)) && g.frames.sees(k.slot)
}

// relocate finds an entity that the replica has let go of, and may have taken in again.
func (g *Gateway) relocate(k entry) bool {
	at, ok := g.replica.slotOf(k.entity)
	if ok {
		k.slot = at
	}
	return ok
}

// compareKnown gives the entities that leave the view a slot of -1, and counts those that stay.
func (g *Gateway) compareKnown(s *Subscriber) (staying int) {
	for i := range s.known {
		if k := s.entry(i); g.stays(k) {
			staying++
		} else {
			k.slot = -1
		}
	}
	return staying
}

// findEntering lists the visible slots that the client does not have.
func (g *Gateway) findEntering(s *Subscriber, staying int) {
	f := &g.frames
	f.entering = f.entering[:0]
	if staying == len(f.visible) {
		return
	}
	marks := f.marks
	for _, k := range s.seats {
		if k.slot >= 0 {
			marks[k.slot].view |= hasBit
		}
	}
	f.entering = codec.Grow(f.entering, len(f.visible)-staying)
	for _, at := range f.visible {
		if marks[at].view&hasBit == 0 {
			f.entering = append(f.entering, at)
		}
	}
}
