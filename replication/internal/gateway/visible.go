package gateway

import (
	"slices"

	"github.com/throng-sim/throng/replication/internal/codec"
	"github.com/throng-sim/throng/replication/internal/interest"
)

// smallRoom is the size up to which a room's own list is quicker than the index.
const smallRoom = 512

// findVisible lists and marks the slots that a subscriber sees.
func (g *Gateway) findVisible(s *Subscriber) {
	r, f, v := &g.replica, &g.frames, &s.view
	f.marks = codec.Grow(f.marks, len(r.headers)-len(f.marks))[:len(r.headers)]
	f.inView += 2
	if f.inView == 0 {
		clear(f.marks)
		f.inView = 2
	}
	f.visible = f.visible[:0]
	consider := func(at int32) {
		if t := r.traits(at); f.marks[at] != f.inView && t.entity != 0 && v.sees(&t) {
			f.marks[at], f.visible = f.inView, append(f.visible, at)
		}
	}
	if v.everywhere() && (v.player || v.room == noRoom) {
		all := !v.player && !v.roomed && v.templates == nil && v.reach >= 1
		f.visible = codec.Grow(f.visible, r.count)
		for at := range int32(len(r.headers)) {
			if !all {
				consider(at)
			} else if r.headers[at].entity != 0 {
				f.marks[at], f.visible = f.inView, append(f.visible, at)
			}
		}
		return
	}
	r.prepare(&g.space)
	g.searchArea(v, consider)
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
func (g *Gateway) searchArea(v *view, consider func(int32)) {
	r, f := &g.replica, &g.frames
	if v.roomed && (len(r.rooms[v.room]) <= smallRoom || v.everywhere()) {
		for _, at := range r.rooms[v.room] {
			consider(at)
		}
		return
	}
	if !v.limited && v.box != nil {
		r.index.Search(*v.box, func(points []interest.Point) {
			for i := range points {
				consider(points[i].ID)
			}
		})
		return
	}
	if f.focus.Radius == 0 {
		return
	}
	byPlace := v.area && v.room == noRoom && v.reach >= 1 && v.templates == nil && v.box == nil && (!v.limited || v.circle.Radius == 0)
	var storage [4]interest.Box
	f.found = f.found[:0]
	for _, box := range g.space.Cover(storage[:0], f.focus) {
		r.index.Search(box, func(points []interest.Point) { f.found = g.space.Within(f.found, points, &f.focus) })
	}
	f.visible = slices.Grow(f.visible, len(f.found))
	for _, p := range f.found {
		if !byPlace || p.Flagged {
			consider(p.ID)
		} else if f.marks[p.ID] != f.inView {
			f.marks[p.ID], f.visible = f.inView, append(f.visible, p.ID)
		}
	}
}

// stays reports whether a known entity is still in view, and marks it as known if so.
func (g *Gateway) stays(k *known) bool {
	f := &g.frames
	if (int(k.slot) >= len(g.replica.headers) || g.replica.headers[k.slot].entity != k.entity) && !g.relocate(k) || f.marks[k.slot] < f.inView {
		return false
	}
	f.marks[k.slot] = f.inView + 1
	return true
}

// relocate finds an entity that the replica has let go of, and may have taken in again.
func (g *Gateway) relocate(k *known) bool {
	at, ok := g.replica.slotOf(k.entity)
	if ok {
		k.slot = at
	}
	return ok
}

// compareKnown gives the entities that leave the view a slot of -1, and counts those that stay.
func (g *Gateway) compareKnown(s *Subscriber) (staying int) {
	for i := range s.known {
		if k := &s.known[i]; g.stays(k) {
			staying++
		} else {
			k.slot = -1
		}
	}
	return staying
}

// findEntering lists the visible slots that the client does not have.
func (g *Gateway) findEntering(staying int) {
	f := &g.frames
	f.entering = f.entering[:0]
	if staying < len(f.visible) {
		f.entering = codec.Grow(f.entering, len(f.visible)-staying)
		for _, at := range f.visible {
			if f.marks[at] == f.inView {
				f.entering = append(f.entering, at)
			}
		}
	}
}
