package gateway

import (
	"bytes"
	"cmp"
	"slices"

	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
	"github.com/throng-sim/throng/replication/internal/codec"
	"github.com/throng-sim/throng/replication/internal/interest"
)

// framer is the scratch space for one subscriber's frame.
type framer struct {
	encoder codec.Encoder
	scale   codec.Scale
	// marks holds mark for the slots that the subscriber is known to see.
	marks    []uint64
	mark     uint64
	focus    interest.Circle
	entering []int32
	choices  []choice
	samples  []int64
	// ownBits is what the player's own entity took, which is outside the budget.
	ownBits int
}

// frame brings a subscriber up to the current tick.
func (g *Gateway) frame(s *Subscriber) *throngv1.CompactFrame {
	out := &throngv1.CompactFrame{
		Tick: g.tick, Full: s.full, Events: s.events, EventsMissed: s.missed, Revision: s.revision, Applied: s.session.GetApplied(),
	}
	if s.full {
		out.History = g.history
		for i := range s.known {
			s.spare = append(s.spare, s.known[i].track)
		}
		s.known, s.sentStamp = s.known[:0], 0
	}
	if s.view.player && s.view.policy == 0 {
		s.sentStamp = 0 // so that the globals come with a policy
	} else {
		for _, global := range g.globals {
			if global.changed > s.sentStamp {
				out.Globals = append(out.Globals, global.value)
			}
		}
		s.sentStamp = g.replica.stamp
	}
	out.Truncated = g.writeEntities(s)
	out.Entities = bytes.Clone(g.frames.encoder.Finish())

	s.started, s.full, s.missed, s.events, s.eventBytes = true, false, false, nil, 0
	s.sentTick, s.sentRevision, s.SeenTick, s.SeenHistory = g.tick, s.revision, g.tick, g.history
	return out
}

func (g *Gateway) writeEntities(s *Subscriber) (truncated bool) {
	f := &g.frames
	f.mark++
	if missing := len(g.replica.slots) - len(f.marks); missing > 0 {
		f.marks = append(f.marks, make([]uint64, missing)...)
	}
	f.focus, f.ownBits = s.view.focus(), 0
	f.encoder.Begin(g.tick)

	staying := g.markKnown(s)
	g.findEntering(s)
	truncated = g.truncate(s, staying)
	budgeted := s.Selection.budget > 0 && !s.full
	if budgeted {
		g.choose(s)
	}
	g.writeKnown(s, budgeted)
	for _, at := range f.entering {
		g.enter(s, at)
	}
	if budgeted && !s.Plain {
		s.credit -= f.encoder.Bits() - f.ownBits
	}
	return truncated
}

// markKnown marks the entities that stay in view, gives the others a slot of -1, and counts the former.
func (g *Gateway) markKnown(s *Subscriber) (staying int) {
	r, f := &g.replica, &g.frames
	for i := range s.known {
		k := &s.known[i]
		if int(k.slot) >= len(r.slots) || r.slots[k.slot].entity != k.entity {
			at, ok := r.byID[k.entity]
			if k.slot = at; !ok {
				k.slot = -1
				continue
			}
		}
		if !s.view.sees(&r.slots[k.slot].traits) {
			k.slot = -1
			continue
		}
		f.marks[k.slot] = f.mark
		staying++
	}
	return staying
}

// indexFrom is the number of subscribers from which an index costs less than a scan for each.
const indexFrom = 4

// findEntering lists the entities in view that the client does not have.
func (g *Gateway) findEntering(s *Subscriber) {
	r, f, v := &g.replica, &g.frames, &s.view
	f.entering = f.entering[:0]
	consider := func(at int32) {
		if t := &r.slots[at].traits; f.marks[at] != f.mark && t.entity != 0 && v.sees(t) {
			f.marks[at] = f.mark
			f.entering = append(f.entering, at)
		}
	}
	if v.everywhere() || len(g.subscribers) < indexFrom {
		for at := range r.slots {
			consider(int32(at))
		}
		return
	}
	r.buildIndex(&g.space)
	var storage [4]interest.Box
	boxes, round := storage[:0], v.limited || v.box == nil
	if !round {
		boxes = append(boxes, *v.box)
	} else if f.focus.Radius > 0 {
		boxes = g.space.Cover(boxes, f.focus)
	}
	for _, box := range boxes {
		r.index.Search(box, func(points []interest.Point) {
			for i := range points {
				if p := &points[i]; f.marks[p.ID] != f.mark && (!round || g.space.Inside(&f.focus, p.X, p.Y)) {
					consider(p.ID)
				}
			}
		})
	}
	for _, entity := range v.listed {
		if at, ok := r.byID[entity]; ok {
			consider(at)
		}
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

// distanceSquared is from the centre of the view, and zero if that or the entity has no place.
func (g *Gateway) distanceSquared(t *traits) float64 {
	focus := &g.frames.focus
	if !t.placed || focus.Radius == 0 {
		return 0
	}
	dx, dy := g.space.Apart(focus.X, focus.Y, t.x, t.y)
	return dx*dx + dy*dy
}

// truncate keeps the view within its cap, and reports whether that left any entity out.
func (g *Gateway) truncate(s *Subscriber, staying int) bool {
	f, slots, limit := &g.frames, g.replica.slots, s.Selection.maxEntities
	if limit == 0 || staying+len(f.entering) <= limit {
		return false
	}
	rank := func(at int32) float64 {
		if slots[at].entity == s.view.self {
			return -1
		}
		return g.distanceSquared(&slots[at].traits)
	}
	// The cap may have been lowered.
	for i := len(s.known) - 1; staying > limit; i-- {
		if k := &s.known[i]; k.slot >= 0 && k.entity != s.view.self {
			k.slot = -1
			staying--
		}
	}
	if staying < limit {
		slices.SortFunc(f.entering, func(a, b int32) int { return cmp.Compare(rank(a), rank(b)) })
	}
	f.entering = f.entering[:limit-staying]
	return true
}

// present returns an entity as a subscriber sees it. The values are valid until the next call.
func (g *Gateway) present(s *Subscriber, entity *slot) (*codec.Shape, codec.Values) {
	if !s.Exact && entity.entity != s.view.self {
		if entity.sampled != entity.changed {
			entity.sample()
		}
		if !entity.wild {
			return g.shapeFor(s, entity, false), entity.values
		}
	}
	f, shape, n := &g.frames, g.shapeFor(s, entity, true), entity.shape.rounded.Samples()
	f.samples = slices.Grow(f.samples[:0], n)[:n]
	shape.Sample(f.samples, entity.values.Data)
	return shape, codec.Values{Data: entity.values.Data, Samples: f.samples}
}

// waits reports whether an entity's band keeps it from being updated at this tick.
func (g *Gateway) waits(s *Subscriber, k *known, entity *slot) bool {
	if k.entity == s.view.self {
		return false
	}
	distance := g.distanceSquared(&entity.traits)
	for _, b := range s.Selection.bands {
		if distance > b.beyondSquared {
			return g.tick-k.track.Tick() < b.every
		}
	}
	return false
}

// writeKnown walks the client's list. What takes something away from a client is never put off.
func (g *Gateway) writeKnown(s *Subscriber, budgeted bool) {
	r, encoder := &g.replica, &g.frames.encoder
	banded, kept := len(s.Selection.bands) > 0, 0
	for i := range s.known {
		k := &s.known[i]
		if k.slot < 0 {
			_, destroyed := r.destroyed[k.entity]
			encoder.Leave(destroyed)
			s.spare = append(s.spare, k.track)
			continue
		}
		entity, own := &r.slots[k.slot], k.entity == s.view.self
		shape, values := g.present(s, entity)
		if k.track.Shape() != shape && k.track.Shape().Same(shape) {
			k.track.Adopt(shape)
		}
		start := encoder.Bits()
		switch {
		case k.track.Shape() != shape || k.template != entity.template:
			encoder.Rewrite(&k.track, entity.template, shape, values)
			k.sent, k.template, k.waited = r.stamp, entity.template, 0
			g.stats.Updates++
		case k.sent >= entity.changed, budgeted && !k.chosen && !own, banded && g.waits(s, k, entity):
			encoder.Skip()
		default:
			if encoder.Update(&k.track, values) {
				g.stats.Updates++
			}
			k.sent, k.waited = r.stamp, 0
		}
		if own {
			g.frames.ownBits = encoder.Bits() - start
		}
		if kept != i {
			s.known[kept] = *k
		}
		kept++
	}
	s.known = s.known[:kept]
}

func (g *Gateway) enter(s *Subscriber, at int32) {
	entity := &g.replica.slots[at]
	k := known{entity: entity.entity, slot: at, template: entity.template, sent: g.replica.stamp}
	if n := len(s.spare); n > 0 {
		k.track, s.spare = s.spare[n-1], s.spare[:n-1]
	}
	shape, values := g.present(s, entity)
	g.frames.encoder.Enter(&k.track, k.entity, k.template, shape, values)
	s.known = append(s.known, k)
	g.stats.Updates++
}
