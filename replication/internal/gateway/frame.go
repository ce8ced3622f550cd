package gateway

import (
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
	// visible lists the slots in view. The marks of those have inView as their view, plus a band.
	visible []int32
	marks   []mark
	inView  uint16
	focus   interest.Circle
	// found and entering hold slots, and busy and leaving places in the client's list.
	found, entering, busy, leaving []int32
	// chosen tells, by place in that list, what the budget has room for.
	chosen  []bool
	choices []choice
	samples []int64
	track   codec.Track
	// ownBits is what the player's own entity took, which is outside the budget.
	ownBits int
}

// trim lets go of the lists that a very wide view has grown.
func (f *framer) trim() {
	f.visible, f.found, f.entering = emptied(f.visible), emptied(f.found), emptied(f.entering)
	f.busy, f.leaving, f.chosen = emptied(f.busy), emptied(f.leaving), emptied(f.chosen)
}

// prepareFrame finds what a subscriber sees, and reports whether it can have a frame of that.
func (g *Gateway) prepareFrame(s *Subscriber) bool {
	s.prefetchKnown()
	g.frames.focus = s.view.focus()
	g.findVisible(s)
	count := len(g.frames.visible)
	if limit := s.Selection.maxEntities; limit > 0 {
		count = min(count, limit)
		if !g.adjustReach(s) {
			return false
		}
	}
	own, transport := s.entityBytes()
	more := count - len(s.known)
	return more < minCandidates/16 || g.makeRoom(s, more*(own+transport))
}

// frame brings a subscriber up to the current tick.
func (g *Gateway) frame(s *Subscriber) *throngv1.CompactFrame {
	s.full = s.full || g.tick-s.fullTick > codec.MaxRest/2 || len(s.presentations) > codec.MaxLabel/2
	out := &throngv1.CompactFrame{
		Tick: g.tick, Full: s.full, Events: s.events, EventsMissed: s.missed, Revision: s.revision, Applied: s.session.GetApplied(),
	}
	if s.full {
		out.History = g.history
		s.clientCopy, s.sentStamp, s.fullTick = clientCopy{}, 0, g.tick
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
	out.Entities = g.frames.encoder.Take()
	s.sentEntities, s.sentBytes = len(s.known), len(out.Entities)
	if s.tracks.Wasteful() {
		g.unshareAll(s)
		s.rebuild(&g.frames.track, g.tick)
	}

	s.started, s.full, s.missed, s.events, s.eventBytes = true, false, false, nil, 0
	s.sentTick, s.sentRevision, s.SeenTick, s.SeenHistory = g.tick, s.revision, g.tick, g.history
	return out
}

func (g *Gateway) writeEntities(s *Subscriber) (truncated bool) {
	f := &g.frames
	f.ownBits = 0
	f.encoder.Begin(g.tick)
	budgeted := s.Selection.budget > 0 && !s.full
	if budgeted || s.Selection.maxEntities > 0 {
		// These need the whole picture first. Otherwise one pass over the client's list does.
		staying := g.compareKnown(s)
		g.findEntering(s, staying)
		truncated = g.truncate(s, staying)
		if budgeted {
			g.choose(s)
		}
		g.writeKnown(s, budgeted)
	} else {
		g.writeKnown(s, false)
		g.findEntering(s, len(s.known))
	}
	g.enterAll(s)
	if budgeted && !s.Plain {
		s.credit -= f.encoder.Bits() - f.ownBits
	}
	return truncated
}

// distanceSquared is from the centre of the view, and zero if that or the entity has no place.
func (g *Gateway) distanceSquared(at int32) float64 {
	t, focus := g.replica.traits(at), &g.frames.focus
	if !t.placed || focus.Radius == 0 {
		return 0
	}
	dx, dy := g.space.Apart(focus.X, focus.Y, t.x, t.y)
	return dx*dx + dy*dy
}

// truncate keeps the view within its cap, and reports whether that left any entity out.
func (g *Gateway) truncate(s *Subscriber, staying int) bool {
	f, limit := &g.frames, s.Selection.maxEntities
	if limit == 0 || staying+len(f.entering) <= limit {
		return false
	}
	rank := func(at int32) float64 {
		if g.replica.headers[at].entity == s.view.self {
			return -1
		}
		return g.distanceSquared(at)
	}
	// The cap may have been lowered.
	for i := len(s.known) - 1; staying > limit; i-- {
		if k := s.entry(i); k.slot >= 0 && k.entity != s.view.self {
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
