package gateway

import (
	"slices"

	"github.com/throng-sim/throng/replication/internal/codec"
)

// sample reduces a slot to numbers, as a shape sees it. They are valid until the next call.
// It returns false if a value cannot be rounded.
func (g *Gateway) sample(at int32, shape *codec.Shape) (codec.Values, bool) {
	f := &g.frames
	if len(f.samples) < g.replica.maxSamples {
		f.samples = make([]int64, g.replica.maxSamples)
	}
	values := codec.Values{Data: g.replica.data(at), Samples: f.samples}
	return values, shape.Sample(values.Samples, values.Data)
}

// present returns a slot as a subscriber sees it. The values are valid until the next call.
func (g *Gateway) present(s *Subscriber, at int32) (presentation, codec.Values) {
	header, form := &g.replica.headers[at], g.replica.formOf(at)
	own := header.entity == s.view.self
	p := presentation{shape: g.shapeFor(s, at, s.Exact || own), template: form.template}
	values, ok := g.sample(at, p.shape)
	if !ok {
		p.shape = g.shapeFor(s, at, true)
		values, _ = g.sample(at, p.shape)
	} else if !own && !form.guarded {
		p.form = header.form
	}
	return p, values
}

// writeKnown walks the client's list.
func (g *Gateway) writeKnown(s *Subscriber, budgeted bool) {
	f, sh, next := &g.frames, &g.sharing, 0
	s.prefetchTracks()
	f.leaving, s.aloneCount = f.leaving[:0], 0
	trusted := ^uint16(1)
	if s.walked == sh.previous && s.walked != 0 {
		trusted |= 1
	}
	s.walked = sh.stamp
	// A stretch at a time keeps the list of the busy short.
	const stretch = 4096
	for from := 0; from < len(s.seats); from += stretch {
		for _, i := range f.findBusy(s.seats[:min(from+stretch, len(s.seats))], from, trusted) {
			f.encoder.Skip(int(i) - next)
			next = int(i) + 1
			if k := s.seats[i]; k.layer != 0 {
				if common := sh.stepOf(k); common.state == moving && f.marks[k.slot].view == f.inView+uint16(k.band) {
					common.used = true
					f.encoder.Repeat(common.step, &sh.steps)
					continue
				}
			}
			if !g.writeAlone(s, s.entry(int(i)), budgeted && !f.chosen[i]) {
				f.leaving = append(f.leaving, i)
			} else if k := s.entry(int(i)); k.layer == 0 {
				s.noteAlone(int(i) - len(f.leaving))
				if k.band = f.band(k.slot); k.sent != g.replica.headers[k.slot].changed {
					k.band = behind
				}
			}
		}
	}
	s.seats, s.known = without(s.seats, f.leaving), without(s.known, f.leaving)
}

// findBusy lists the places from one on, except those of entities that stay in their band and are quiet by one of the
// trusted bits. In a crowd that is most of them, in no order that a branch could predict.
func (f *framer) findBusy(seats []seat, from int, trusted uint16) []int32 {
	busy, marks, inView, n := slices.Grow(f.busy[:0], len(seats)-from)[:len(seats)-from], f.marks, f.inView, 0
	for i := from; i < len(seats); i++ {
		k, m := seats[i], mark{}
		if uint(k.slot) < uint(len(marks)) {
			m = marks[k.slot]
		}
		busy[n] = int32(i)
		// This adds one unless the difference is zero.
		n += int((uint32(m.view^(inView+uint16(k.band))|^(m.quiet&trusted)>>(k.layer&15)&1) + 0xFFFF) >> 16)
	}
	f.busy = busy
	return busy[:n]
}

// writeAlone writes a known entity that has no common track to follow, and reports whether it stays in view.
// It is deferred if a budget has no room for it.
func (g *Gateway) writeAlone(s *Subscriber, k entry, deferred bool) bool {
	r, f := &g.replica, &g.frames
	if k.layer != 0 {
		common := g.sharing.stepOf(*k.seat)
		g.unshare(s, k)
		// It has changed its band, but the track that it takes away has had this round's step.
		if common.state == moving && !common.step.Empty() && f.sees(k.slot) {
			f.encoder.Repeat(common.step, &g.sharing.steps)
			return true
		}
	}
	p := s.presentationOf(k.known)
	if k.slot < 0 || !g.stays(k) {
		_, destroyed := r.destroyed[k.entity]
		f.encoder.Leave(destroyed)
		s.tracks.Remove(k.track, p.shape)
		return false
	}
	header := &r.headers[k.slot]
	if p.form != header.form {
		g.writeCheckingShape(s, k, deferred)
		return true
	}
	if k.sent == header.changed || deferred || g.waits(s, k) {
		f.encoder.Skip(1)
		return true
	}
	values, ok := g.sample(k.slot, p.shape)
	if !ok {
		g.writeCheckingShape(s, k, deferred)
		return true
	}
	g.update(s, k, p.shape, values)
	g.share(s, k, &f.track)
	return true
}

// update writes what has changed, and leaves the entity's track in the framer.
func (g *Gateway) update(s *Subscriber, k entry, shape *codec.Shape, values codec.Values) {
	f := &g.frames
	s.tracks.Load(&f.track, k.track, shape, g.tick)
	f.encoder.Update(&f.track, values)
	k.track, k.sent, k.waited = s.tracks.Save(&f.track, k.track), g.replica.headers[k.slot].changed, 0
}

// writeCheckingShape writes an entity that may have gained or lost fragments. That is never put off,
// since it may take away what the client may no longer see.
func (g *Gateway) writeCheckingShape(s *Subscriber, k entry, deferred bool) {
	f, own, changed := &g.frames, k.entity == s.view.self, g.replica.headers[k.slot].changed
	old, start := *s.presentationOf(k.known), f.encoder.Bits()
	now, values := g.present(s, k.slot)
	if old.template != now.template || old.shape != now.shape && !old.shape.Same(now.shape) {
		f.encoder.Rewrite(&f.track, now.template, now.shape, values)
		s.tracks.Remove(k.track, old.shape)
		k.track, k.sent, k.waited = s.tracks.Add(&f.track, s.label(now)), changed, 0
	} else {
		if old != now {
			s.tracks.SetLabel(k.track, s.label(now))
		}
		if k.sent == changed || deferred && !own || g.waits(s, k) {
			f.encoder.Skip(1)
			return
		}
		g.update(s, k, now.shape, values)
		if !own && now.shape == g.shapeFor(s, k.slot, s.Exact) {
			g.share(s, k, &f.track)
		}
	}
	if own {
		f.ownBits = f.encoder.Bits() - start
	}
}

// enterAll adds the entering slots to the client's list.
func (g *Gateway) enterAll(s *Subscriber) {
	// A large view is given its memory in one go, by the size of its first entities.
	const probe = 1024
	f := &g.frames
	s.seats, s.known = codec.Grow(s.seats, len(f.entering)), codec.Grow(s.known, len(f.entering))
	stored, bits := s.tracks.Used(), f.encoder.Bits()
	for i, at := range f.entering {
		if i == probe {
			left := len(f.entering) - probe
			s.tracks.Reserve((s.tracks.Used() - stored) * left / probe)
			f.encoder.Reserve((f.encoder.Bits() - bits) * left / (7 * probe))
		}
		p, values := g.present(s, at)
		header := &g.replica.headers[at]
		f.encoder.Enter(&f.track, header.entity, p.template, p.shape, values)
		s.noteAlone(len(s.seats))
		s.seats = append(s.seats, seat{slot: at, band: f.band(at)})
		s.known = append(s.known, known{entity: header.entity, sent: header.changed, track: s.tracks.Add(&f.track, s.label(p))})
	}
}
