package gateway

import (
	"slices"

	"github.com/throng-sim/throng/internal/contract"
	"github.com/throng-sim/throng/replication/internal/codec"
)

// Subscribers that get every update of an entity soon hold equal tracks of it, and so are sent the
// same bits. For them the gateway keeps a common track, and encodes each update once. While a known
// entity shares the common track, its own track and sent are out of date. Unsharing copies them back.
//
// Tracks differ for good if one client has seen a lane change and another has not, or sees other
// fragments, or sees it in a band of another rate. So a slot has a common track in each of a few layers.
//
// The common tracks move on once in each round: the first frames after the replica has changed.
// A subscriber that gets no frame in a round must stop sharing before it.

// common is a slot's common track.
type common struct {
	track  codec.Track
	entity uint64
	// form and sent are the header's form and changed, as of the track.
	form, sent uint32
	// access decides, with the form, which fragments each sharer sees.
	access contract.Access
}

// commonStep is all that a sharer reads of its slot. It is kept apart so that it stays in the cache.
type commonStep struct {
	step  codec.Step
	state commonState
	// used is set once a sharer has read it in this round.
	used bool
}

type commonState uint8

const (
	// vacant has no sharers, so any subscriber's track may take its place.
	vacant commonState = iota
	// moving has taken this round's step.
	moving
	// stopped has not, because the slot holds another entity, form or access, or cannot be rounded. Its sharers must go back to their own tracks.
	stopped
)

// There are so many layers. The first ones are kept for the rate of every tick, and a slower rate takes only so many of the others.
const layers, fullRateLayers, slowRateLayers = 15, 6, 3

// layer has a common track and its step for each slot, from when it is first used.
type layer struct {
	commons []common
	steps   []commonStep
	// every is the rate of its tracks, or zero while it is unused.
	every uint64
}

type sharing struct {
	layers [layers]layer
	steps  codec.Steps
	// stamp is the replica's in this round, and previous that in the round before.
	stamp, previous uint64
	round           int32
	// worthwhile is set if views overlap enough to pay for the layers.
	worthwhile bool
}

// layerBytes is what a layer takes for each slot.
const layerBytes = 128 + 12 + 32

func (sh *sharing) bytes() (size int) {
	for i := range sh.layers {
		size += layerBytes * cap(sh.layers[i].steps)
	}
	return size
}

func (sh *sharing) stepOf(k seat) *commonStep { return &sh.layers[k.layer-1].steps[k.slot] }

// turnToDiffer reports whether a slot may have one more common track in this round, which is about one of four.
// Most tracks that differ are about to become equal. The turns are scrambled, or an entity that changes every fourth tick could miss all.
func (sh *sharing) turnToDiffer(at int32) bool { return uint32(sh.round+at)*0x9E3779B9>>30 == 0 }

// mayShare reports whether a subscriber takes every update that its bands allow.
func (s *Subscriber) mayShare() bool {
	selection := s.Selection
	return selection.every == 1 && selection.budget == 0 && selection.maxEntities == 0
}

// startRound comes before the first frame after the replica has changed. A second frame in one round is full, or follows a reshape.
func (g *Gateway) startRound() {
	r, sh := &g.replica, &g.sharing
	seen := 0
	for _, s := range g.subscribers {
		seen += len(s.known)
		if !s.served {
			g.unshareAll(s)
		}
	}
	sh.stamp, sh.previous, sh.round = r.stamp, sh.stamp, sh.round+1
	for at, marks := 0, g.frames.marks; at < len(r.headers); at++ {
		marks[at].quiet = marks[at].quiet&^1 | uint16((r.headers[at].changed-uint32(sh.previous)-1)>>31)
	}
	sh.worthwhile = seen > r.count && len(r.headers) <= 1<<16 || seen > 4*len(r.headers)
	sh.steps.Begin(g.tick)
	for i := range sh.layers {
		l := &sh.layers[i]
		if l.every > 1 && sh.round%64 == 0 && !slices.ContainsFunc(g.subscribers, func(s *Subscriber) bool { return s.Selection.bands.have(l.every) }) {
			for at := range l.steps {
				g.frames.marks[at].quiet &^= 2 << i
			}
			*l = layer{}
		}
		g.move(l, 2<<i)
	}
}

// move takes a layer's steps, and notes those that are empty by its bit.
func (g *Gateway) move(l *layer, bit uint16) {
	marks := g.frames.marks[:len(l.steps)]
	for at := range l.steps {
		next := &l.steps[at]
		// Sharers do not read an empty step, so only another can show that none is left.
		if next.state != moving || !next.used && !next.step.Empty() {
			*next = commonStep{state: vacant}
			continue
		}
		step, ok := g.stepCommon(&l.commons[at], int32(at), l.every)
		next.step, next.used, marks[at].quiet = step, false, marks[at].quiet&^bit
		if !ok {
			next.state = stopped
		} else if step.Empty() {
			marks[at].quiet |= bit
		}
	}
}

// stepCommon brings a common track up to date, as far as its rate allows, and reports whether it can go on.
func (g *Gateway) stepCommon(c *common, at int32, every uint64) (step codec.Step, ok bool) {
	r := &g.replica
	header := &r.headers[at]
	switch {
	case c.entity != header.entity || c.form != header.form:
		return step, false
	case c.sent == header.changed:
		return step, true
	case r.forms[c.form].guarded && r.access(at) != c.access:
		return step, false
	case sentInWindow(c.entity, g.tick, c.track.Rest(g.tick), every):
		return step, true
	}
	values, ok := g.sample(at, c.track.Shape())
	if ok {
		c.sent, step = header.changed, g.sharing.steps.Take(&c.track, values)
	}
	return step, ok
}

func (l *layer) state(at int32) commonState {
	if int(at) >= len(l.steps) {
		return vacant
	}
	return l.steps[at].state
}

// share lets a known entity that has just been updated rely on a common track, if that is of use.
func (g *Gateway) share(s *Subscriber, k entry, own *codec.Track) {
	if !g.sharing.worthwhile || !s.mayShare() {
		return
	}
	band := g.frames.band(k.slot)
	every := s.Selection.bands.every(band)
	i, equal := g.sharing.find(k.slot, every, own)
	if i < 0 {
		return
	}
	l := &g.sharing.layers[i]
	if !equal {
		missing := len(g.replica.headers) - len(l.steps)
		l.commons, l.steps, l.every = append(l.commons, make([]common, missing)...), append(l.steps, make([]commonStep, missing)...), every
		c := &l.commons[k.slot]
		c.entity, c.form, c.sent, c.access = k.entity, g.replica.headers[k.slot].form, k.sent, g.replica.access(k.slot)
		c.track.Copy(own)
		l.steps[k.slot].state = moving
	}
	k.layer, k.band, s.shared, l.steps[k.slot].used = uint8(i+1), band, true, true
}

// find returns a layer of a rate in which a slot's common track equals another, or else one in which it is vacant, or -1.
func (sh *sharing) find(at int32, every uint64, own *codec.Track) (found int, equal bool) {
	first, end, most := 0, fullRateLayers, fullRateLayers
	if every > 1 {
		first, end, most = fullRateLayers, layers, slowRateLayers
	}
	found, unused, others := -1, -1, 0
	for i := end - 1; i >= first; i-- {
		switch l := &sh.layers[i]; {
		case l.every == 0:
			unused = i
		case l.every != every:
		case l.state(at) == vacant:
			found = i
		case l.state(at) == moving && own.Equal(&l.commons[at].track):
			return i, true
		default:
			others++
		}
	}
	if others > 0 && !sh.turnToDiffer(at) {
		return -1, false
	}
	if others == most {
		retireTwin(sh.layers[first:end], at, every)
		return -1, false
	}
	if found < 0 {
		return unused, false
	}
	return found, false
}

// retireTwin makes room, if two common tracks of a slot have become equal. One stops in the next round, and its sharers then find the other.
func retireTwin(all []layer, at int32, every uint64) {
	kept := make([]*common, 0, layers)
	for i := range all {
		if l := &all[i]; l.every == every && l.state(at) == moving {
			c := &l.commons[at]
			if j := slices.IndexFunc(kept, func(other *common) bool { return other.track.Equal(&c.track) }); j >= 0 {
				kept[j].entity = 0
				return
			}
			kept = append(kept, c)
		}
	}
}

func (g *Gateway) unshare(s *Subscriber, k entry) {
	c := &g.sharing.layers[k.layer-1].commons[k.slot]
	k.track, k.sent, k.layer, k.band = s.tracks.Save(&c.track, k.track), c.sent, 0, behind
}

func (g *Gateway) unshareAll(s *Subscriber) {
	for i := 0; s.shared && i < len(s.seats); i++ {
		if s.seats[i].layer != 0 {
			g.unshare(s, s.entry(i))
		}
	}
	s.shared = false
}
