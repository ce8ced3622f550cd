package gateway

import (
	"math"
	"slices"

	"github.com/throng-sim/throng/replication/internal/interest"
)

// A subscriber with a cap may select far more entities than it gets. So that the shards do not send
// them all, its view has a reach: the share of its area that counts. For an area with a centre that
// is a smaller circle, and else a sample of the entities. The reach starts as if the whole world were
// in the area. It grows until the view holds more than the cap, or all of the area.

// minCandidates is how many entities are never too many to choose from.
const minCandidates = 4096

// candidates is how many entities a capped subscriber should choose from.
func (s *Subscriber) candidates() int { return max(minCandidates, 2*s.Selection.maxEntities) }

func (s *Subscriber) resetReach() {
	s.reach = 1
	if s.Selection.maxEntities > 0 {
		s.reach = min(1, float64(s.candidates())/float64(s.WorldEntities+1))
	}
}

// rank is the least reach within which an entity in the area lies.
func (v *view) rank(t *traits) float64 {
	focus := v.focus()
	if focus.Radius == 0 {
		return interest.Rank(t.entity)
	}
	dx, dy := v.space.Apart(focus.X, focus.Y, t.x, t.y)
	return (dx*dx + dy*dy) / (focus.Radius * focus.Radius)
}

func (v *view) reaches(t *traits) bool { return v.reach >= 1 || v.rank(t) < v.reach }

// narrow cuts a claim down to the view's reach.
func (v *view) narrow(c *claim) {
	if v.reach >= 1 || !v.area {
		return
	}
	c.narrowed, c.everywhere, c.box, c.circle = true, false, nil, v.focus()
	if c.circle.Radius == 0 {
		c.sample = v.reach
	}
	c.circle.Radius *= math.Sqrt(v.reach)
}

// adjustReach follows findVisible, and reports whether the view holds enough for a frame.
func (g *Gateway) adjustReach(s *Subscriber) bool {
	visible, want := g.frames.visible, s.candidates()
	enough := s.reach >= 1 || len(visible) > s.Selection.maxEntities
	switch {
	case !enough:
		s.reach = min(1, s.reach*min(float64(want)/float64(len(visible)+1), 64))
	case len(visible) > 4*want && g.tick >= s.narrowAt:
		// The gateway holds all that is within the present reach, so the new one need not be guessed.
		ranks := make([]float64, len(visible))
		for i, at := range visible {
			t := g.replica.traits(at)
			ranks[i] = s.view.rank(&t)
		}
		slices.Sort(ranks)
		s.reach, s.narrowAt = min(s.reach, ranks[want]*1.01+1e-12), g.tick+boostTicks
	default:
		return true
	}
	g.updateView(s)
	return enough
}
