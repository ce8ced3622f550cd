package gateway

import (
	"cmp"
	"math"
	"slices"
)

// farWeight is how many times longer an entity at the edge of the view waits than one at its centre.
const farWeight = 4

// choice is an entity that competes for the budget.
type choice struct {
	urgency float64
	// known is its place in the client's list, or -1 if it would enter from slot.
	known, slot int32
}

// choose decides what the budget has room for: it notes the known entities that are chosen, and cuts
// down those that enter. Urgency grows with each frame waited, so nobody starves, and the
// last one chosen may overdraw the budget, so no entity is too large for it.
func (g *Gateway) choose(s *Subscriber) {
	f, headers := &g.frames, g.replica.headers
	budget, every := s.Selection.budget, min(s.Selection.every, math.MaxUint16)
	s.credit = min(s.credit+budget*int(min(g.tick-s.sentTick, math.MaxUint16)), budget*int(every))

	f.choices, f.chosen = f.choices[:0], append(f.chosen[:0], make([]bool, len(s.known))...)
	for i := range s.known {
		k := s.entry(i)
		if k.slot < 0 || k.entity == s.view.self || k.sent == headers[k.slot].changed || g.waits(s, k) {
			continue
		}
		s.load(&f.track, k.known, g.tick)
		p, values := g.present(s, k.slot)
		if p.shape != f.track.Shape() {
			// A value that can no longer be rounded changes the shape, which is never put off.
			f.chosen[i] = !p.shape.Same(f.track.Shape())
		} else if f.track.Stale(values.Samples) {
			k.waited = min(k.waited, math.MaxUint16-1) + 1
			f.choices = append(f.choices, choice{g.urgency(k.slot, uint64(k.waited)), int32(i), k.slot})
		}
	}
	waiting := s.waiting
	s.waiting = nil
	for _, at := range f.entering {
		// A missing entity matters more than a stale one.
		f.choices = append(f.choices, choice{2 * g.urgency(at, waiting[headers[at].entity]+1), -1, at})
	}
	slices.SortFunc(f.choices, func(a, b choice) int { return cmp.Compare(b.urgency, a.urgency) })

	f.entering, f.scale.Plain = f.entering[:0], s.Plain
	left := s.credit
	for _, c := range f.choices {
		entity := headers[c.slot].entity
		switch {
		case left > 0 || entity == s.view.self:
			left -= g.grant(s, c)
		case c.known < 0:
			if s.waiting == nil {
				s.waiting = map[uint64]uint64{}
			}
			s.waiting[entity] = waiting[entity] + 1
		}
	}
	if s.Plain {
		s.credit = left
	}
}

// grant puts a choice in the frame, and returns its cost in bits.
func (g *Gateway) grant(s *Subscriber, c choice) int {
	f := &g.frames
	p, values := g.present(s, c.slot)
	if c.known < 0 {
		f.entering = append(f.entering, c.slot)
		return f.scale.Enter(p.template, p.shape, values)
	}
	f.chosen[c.known] = true
	s.load(&f.track, &s.known[c.known], g.tick)
	return f.scale.Update(&f.track, g.tick, values)
}

func (g *Gateway) urgency(at int32, waited uint64) float64 {
	far := 0.0
	if radius := g.frames.focus.Radius; radius > 0 {
		far = math.Sqrt(g.distanceSquared(at)) / radius
		if !(far < 1) {
			far = 1
		}
	}
	return float64(waited) / (1 + (farWeight-1)*far)
}
