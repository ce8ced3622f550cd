package gateway

import (
	"slices"

	"github.com/throng-sim/throng/replication/internal/codec"
)

// sample reduces a slot to numbers, as a shape sees it. They are valid until the next call.
// It returns false if a value cannot be rounded.
func (g *Gateway) sample(at int32, shape *codec.Shape) (codec.Values, bool) {
	f, n := &g.frames, g.replica.formOf(at).shape.rounded.Samples()
	f.samples = slices.Grow(f.samples[:0], n)[:n]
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

// waits reports whether an entity's band keeps it from being updated at this tick.
func (g *Gateway) waits(s *Subscriber, k *known) bool {
	if len(s.Selection.bands) == 0 || k.entity == s.view.self {
		return false
	}
	distance := g.distanceSquared(k.slot)
	for _, b := range s.Selection.bands {
		if distance > b.beyondSquared {
			return s.tracks.Rest(k.track, g.tick) < b.every
		}
	}
	return false
}

// writeKnown walks the client's list.
func (g *Gateway) writeKnown(s *Subscriber, budgeted bool) {
	f, sh, list, kept := &g.frames, &g.sharing, s.known, 0
	for i := range list {
		k := &list[i]
		if k.layer != 0 && sh.stepOf(k).state == moving && f.marks[k.slot] >= f.inView {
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
	r, f := &g.replica, &g.frames
	if k.layer != 0 && g.sharing.stepOf(k).state == stopped {
		g.unshare(s, k)
	}
	p := s.presentationOf(k)
	if k.slot < 0 || !g.stays(k) {
		_, destroyed := r.destroyed[k.entity]
		f.encoder.Leave(destroyed)
		s.tracks.Remove(k.track, p.shape)
		return false
	}
	header := &r.headers[k.slot]
	if p.form != header.form {
		g.writeCheckingShape(s, k, budgeted)
		return true
	}
	if k.sent == header.changed || budgeted && !k.chosen || g.waits(s, k) {
		f.encoder.Skip()
		return true
	}
	values, ok := g.sample(k.slot, p.shape)
	if !ok {
		g.writeCheckingShape(s, k, budgeted)
		return true
	}
	s.tracks.Load(&f.track, k.track, p.shape, g.tick)
	f.encoder.Update(&f.track, values)
	k.track, k.sent, k.waited = s.tracks.Save(&f.track, k.track), header.changed, 0
	if g.sharing.turnToShare(k.slot) && s.mayShare() {
		g.share(s, k, &f.track)
	}
	return true
}

// writeCheckingShape writes an entity that may have gained or lost fragments. That is never put off,
// since it may take away what the client may no longer see.
func (g *Gateway) writeCheckingShape(s *Subscriber, k *known, budgeted bool) {
	f, own, changed := &g.frames, k.entity == s.view.self, g.replica.headers[k.slot].changed
	old, start := *s.presentationOf(k), f.encoder.Bits()
	now, values := g.present(s, k.slot)
	if old.template != now.template || old.shape != now.shape && !old.shape.Same(now.shape) {
		f.encoder.Rewrite(&f.track, now.template, now.shape, values)
		s.tracks.Remove(k.track, old.shape)
		k.track = s.tracks.Add(&f.track, s.label(now))
	} else {
		if old != now {
			s.tracks.SetLabel(k.track, s.label(now))
		}
		if k.sent == changed || budgeted && !k.chosen && !own || g.waits(s, k) {
			f.encoder.Skip()
			return
		}
		s.load(&f.track, k, g.tick)
		f.encoder.Update(&f.track, values)
		k.track = s.tracks.Save(&f.track, k.track)
	}
	k.sent, k.waited = changed, 0
	if own {
		f.ownBits = f.encoder.Bits() - start
	}
}

// enterAll adds the entering slots to the client's list.
func (g *Gateway) enterAll(s *Subscriber) {
	// A large view is given its memory in one go, by the size of its first entities.
	const probe = 1024
	f := &g.frames
	s.known = codec.Grow(s.known, len(f.entering))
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
		s.known = append(s.known, known{entity: header.entity, slot: at, sent: header.changed, track: s.tracks.Add(&f.track, s.label(p))})
	}
}
