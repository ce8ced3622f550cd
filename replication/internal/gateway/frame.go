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
	// visible lists the slots in view. For those, marks holds inView, or inView+1 if the client has them.
	visible  []int32
	marks    []uint16
	inView   uint16
	focus    interest.Circle
	found    []interest.Label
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
	f.focus, f.ownBits = s.view.focus(), 0
	f.encoder.Begin(g.tick)

	g.findVisible(s)
	budgeted := s.Selection.budget > 0 && !s.full
	if budgeted || s.Selection.maxEntities > 0 {
		// These need the whole picture first. Otherwise one pass over the client's list does.
		staying := g.compareKnown(s)
		g.findEntering(staying)
		truncated = g.truncate(s, staying)
		if budgeted {
			g.choose(s)
		}
		g.writeKnown(s, budgeted)
	} else {
		g.writeKnown(s, false)
		g.findEntering(len(s.known))
	}
	for _, at := range f.entering {
		g.enter(s, at)
	}
	if budgeted && !s.Plain {
		s.credit -= f.encoder.Bits() - f.ownBits
	}
	return truncated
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

// present returns a slot as a subscriber sees it, and its form. The values are valid until the next call.
func (g *Gateway) present(s *Subscriber, at int32) (*codec.Shape, codec.Values, uint32) {
	r := &g.replica
	entity, header := &r.slots[at], &r.headers[at]
	if !s.Exact && entity.entity != s.view.self && !entity.unroundable {
		return g.shapeFor(s, entity, false), codec.Values{Data: entity.data, Samples: r.samples[header.samples:]}, header.form
	}
	f, shape, n := &g.frames, g.shapeFor(s, entity, true), entity.shape.rounded.Samples()
	f.samples = slices.Grow(f.samples[:0], n)[:n]
	shape.Sample(f.samples, entity.data)
	return shape, codec.Values{Data: entity.data, Samples: f.samples}, 0
}

// waits reports whether an entity's band keeps it from being updated at this tick.
func (g *Gateway) waits(s *Subscriber, k *known, entity *slot) bool {
	if k.entity == s.view.self || len(s.Selection.bands) == 0 {
		return false
	}
	distance := g.distanceSquared(&entity.traits)
	for _, b := range s.Selection.bands {
		if distance > b.beyondSquared {
			return g.tick-s.tracks[k.track].Tick() < b.every
		}
	}
	return false
}

// writeKnown walks the client's list.
func (g *Gateway) writeKnown(s *Subscriber, budgeted bool) {
	f, sh, list, kept := &g.frames, &g.sharing, s.known, 0
	for i := range list {
		k := &list[i]
		if k.shared && sh.stepOf(k).state == moving && f.marks[k.slot] >= f.inView {
			common := sh.stepOf(k)
			common.used, f.marks[k.slot] = true, f.inView+1
			f.encoder.Repeat(common.step, &sh.steps)
		} else if !g.writeAlone(s, k, budgeted) {
			continue
		}
		if kept != i {
			list[kept] = *k
		}
		kept++
	}
	s.known = list[:kept]
}

// writeAlone writes a known entity by its own track, and reports whether it stays in view.
func (g *Gateway) writeAlone(s *Subscriber, k *known, budgeted bool) bool {
	r, encoder := &g.replica, &g.frames.encoder
	if k.shared && g.sharing.stepOf(k).state == stopped {
		g.unshare(s, k)
	}
	if k.slot < 0 || !g.stays(k) {
		_, destroyed := r.destroyed[k.entity]
		encoder.Leave(destroyed)
		s.spare = append(s.spare, k.track)
		return false
	}
	switch header := &r.headers[k.slot]; {
	case k.form == 0 || k.form != header.form:
		g.writeCheckingShape(s, k, budgeted)
	case k.sent == header.changed, budgeted && !k.chosen, len(s.Selection.bands) > 0 && g.waits(s, k, &r.slots[k.slot]):
		encoder.Skip()
	default:
		track := &s.tracks[k.track]
		encoder.Update(track, r.rounded(k.slot, track))
		k.sent, k.waited = header.changed, 0
		if g.sharing.turnToShare(k.slot) && s.mayShare() {
			g.share(s, k)
		}
	}
	return true
}

// writeCheckingShape writes an entity that may have gained or lost fragments. That is never put off,
// since it may take away what the client may no longer see.
func (g *Gateway) writeCheckingShape(s *Subscriber, k *known, budgeted bool) {
	encoder, entity, own := &g.frames.encoder, &g.replica.slots[k.slot], k.entity == s.view.self
	track, changed := &s.tracks[k.track], g.replica.headers[k.slot].changed
	shape, values, form := g.present(s, k.slot)
	k.form = form
	if track.Shape() != shape && track.Shape().Same(shape) {
		track.Adopt(shape)
	}
	start := encoder.Bits()
	switch {
	case track.Shape() != shape || k.template != entity.template:
		encoder.Rewrite(track, entity.template, shape, values)
	case k.sent == changed, budgeted && !k.chosen && !own, g.waits(s, k, entity):
		encoder.Skip()
		return
	default:
		encoder.Update(track, values)
	}
	k.sent, k.template, k.waited = changed, entity.template, 0
	if own {
		g.frames.ownBits = encoder.Bits() - start
	}
}

func (g *Gateway) enter(s *Subscriber, at int32) {
	entity := &g.replica.slots[at]
	shape, values, form := g.present(s, at)
	k := known{entity: entity.entity, slot: at, template: entity.template, sent: g.replica.headers[at].changed, form: form}
	if n := len(s.spare); n > 0 {
		k.track, s.spare = s.spare[n-1], s.spare[:n-1]
	} else {
		k.track, s.tracks = int32(len(s.tracks)), append(s.tracks, codec.Track{})
	}
	g.frames.encoder.Enter(&s.tracks[k.track], k.entity, k.template, shape, values)
	s.known = append(s.known, k)
}
