package gateway

import (
	"slices"

	"github.com/throng-sim/throng/replication/internal/interest"
)

// findVisible lists and marks the slots that a subscriber sees.
func (g *Gateway) findVisible(s *Subscriber) {
	r, f, v := &g.replica, &g.frames, &s.view
	f.marks = append(f.marks, make([]uint16, len(r.slots)-len(f.marks))...)
	if f.inView += 2; f.inView == 0 {
		clear(f.marks)
		f.inView = 2
	}
	f.visible = f.visible[:0]
	consider := func(at int32) {
		if t := &r.slots[at].traits; f.marks[at] != f.inView && t.entity != 0 && v.sees(t) {
			f.marks[at], f.visible = f.inView, append(f.visible, at)
		}
	}
	if v.everywhere() {
		for at := range r.slots {
			consider(int32(at))
		}
		return
	}
	g.searchArea(v, consider)
	for _, entity := range v.listed {
		if at, ok := r.byID[entity]; ok {
			consider(at)
		}
	}
	if !v.player {
		return
	}
	if at, ok := r.byID[v.self]; ok {
		consider(at)
	}
	for _, at := range r.controlled[v.self] {
		consider(at)
	}
	for _, at := range r.grouped[v.group] {
		consider(at)
	}
}

// searchArea finds the entities in a view's area, and calls consider for those that place alone does not decide.
func (g *Gateway) searchArea(v *view, consider func(int32)) {
	r, f := &g.replica, &g.frames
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
	byPlace := v.area && v.templates == nil && v.box == nil && (!v.limited || v.circle.Radius == 0)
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

// compareKnown gives the entities that leave the view a slot of -1, lists those that enter, and counts those that stay.
func (g *Gateway) compareKnown(s *Subscriber) (staying int) {
	r, f := &g.replica, &g.frames
	glances, marks, inView := r.glances, f.marks, f.inView
	for i := range s.known {
		k := &s.known[i]
		if glances[k.slot].entity != k.entity {
			// The replica has let go of it, and may have taken it in again.
			at, ok := r.byID[k.entity]
			if k.slot = at; !ok {
				k.slot = -1
				continue
			}
		}
		if marks[k.slot] != inView {
			k.slot = -1
			continue
		}
		marks[k.slot]++
		staying++
	}
	f.entering = f.entering[:0]
	if staying < len(f.visible) {
		for _, at := range f.visible {
			if marks[at] == inView {
				f.entering = append(f.entering, at)
			}
		}
	}
	return staying
}
