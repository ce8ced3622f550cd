package gateway

import (
	"slices"

	"github.com/throng-sim/throng/replication/internal/codec"
)

// Subscribers that get every update of an entity soon hold equal tracks of it, and so are sent the
// same bits. For them the gateway keeps a common track, and encodes each update once. While a known
// entity shares the common track, its own track and sent are out of date. Unsharing copies them back.
//
// Tracks differ for good if one client has seen a lane change and another has not, or sees other
// fragments. So a slot has a common track in each of a few layers.
//
// The common tracks move on once in each round: the first frames after the replica has changed.
// A subscriber that gets no frame in a round must stop sharing before it.

// common is a slot's common track.
type common struct {
	track  codec.Track
	entity uint64
	// form and sent are the header's form and changed, as of the track.
	form, sent uint32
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
	// stopped has not, because the slot holds another entity or form, or cannot be rounded. Its sharers must go back to their own tracks.
	stopped
)

const layers = 4

// layer has a common track and its step for each slot, from when it is first used.
type layer struct {
	commons []common
	steps   []commonStep
}

type sharing struct {
	layers [layers]layer
	steps  codec.Steps
	// stamp is the replica's in this round.
	stamp uint64
	round int32
	// worthwhile is set if views overlap enough to pay for the layers.
	worthwhile bool
}

// layerBytes is what a layer takes for each slot.
const layerBytes = 112 + 12 + 32

func (sh *sharing) bytes() (size int) {
	for i := range sh.layers {
		size += layerBytes * cap(sh.layers[i].steps)
	}
	return size
}

func (sh *sharing) stepOf(k *known) *commonStep { return &sh.layers[(k.layer-1)%layers].steps[k.slot] }

// turnToShare reports whether a slot's turn has come, which is in about one round of four: each attempt
// costs cache misses. The turns are scrambled, or an entity that changes every fourth tick could miss all.
func (sh *sharing) turnToShare(at int32) bool {
	return sh.worthwhile && uint32(sh.round+at)*0x9E3779B9>>30 == 0
}

// mayShare reports whether a subscriber takes every update of what it sees.
func (s *Subscriber) mayShare() bool {
	selection := s.Selection
	return selection.every == 1 && selection.budget == 0 && selection.maxEntities == 0 && len(selection.bands) == 0
}

// joinRound prepares for a subscriber's frame.
func (g *Gateway) joinRound(s *Subscriber) {
	if g.sharing.stamp != g.replica.stamp {
		g.startRound()
	}
	if s.round == g.sharing.stamp {
		g.unshareAll(s) // It has had this round's steps.
	}
	s.round = g.sharing.stamp
}

func (g *Gateway) startRound() {
	r, sh := &g.replica, &g.sharing
	seen := 0
	for _, s := range g.subscribers {
		seen += len(s.known)
		if !s.served {
			g.unshareAll(s)
		}
	}
	sh.stamp, sh.round = r.stamp, sh.round+1
	sh.worthwhile = seen > r.count && len(r.headers) <= 1<<16 || seen > 4*len(r.headers)
	sh.steps.Begin(g.tick)
	for i := range sh.layers {
		g.move(&sh.layers[i])
	}
}

func (g *Gateway) move(l *layer) {
	for at := range l.steps {
		next := commonStep{state: vacant}
		if l.steps[at].used {
			c, header := &l.commons[at], &g.replica.headers[at]
			next.state = moving
			if c.entity != header.entity || c.form != header.form {
				next.state = stopped
			} else if c.sent != header.changed {
				if values, ok := g.sample(int32(at), c.track.Shape()); ok {
					c.sent, next.step = header.changed, g.sharing.steps.Take(&c.track, values)
				} else {
					next.state = stopped
				}
			}
		}
		l.steps[at] = next
	}
}

func (l *layer) state(at int32) commonState {
	if int(at) >= len(l.steps) {
		return vacant
	}
	return l.steps[at].state
}

// share lets a known entity that has just been updated rely on a common track: one that equals
// its own, or else a vacant one.
func (g *Gateway) share(s *Subscriber, k *known, own *codec.Track) {
	all := g.sharing.layers[:]
	i := slices.IndexFunc(all, func(l layer) bool { return l.state(k.slot) == moving && own.Equal(&l.commons[k.slot].track) })
	if i < 0 {
		i = slices.IndexFunc(all, func(l layer) bool { return l.state(k.slot) == vacant })
		if i < 0 {
			return
		}
		l, missing := &all[i], len(g.replica.headers)-len(all[i].steps)
		l.commons, l.steps = append(l.commons, make([]common, missing)...), append(l.steps, make([]commonStep, missing)...)
		c := &l.commons[k.slot]
		c.entity, c.form, c.sent, l.steps[k.slot].state = k.entity, g.replica.headers[k.slot].form, k.sent, moving
		c.track.Copy(own)
	}
	k.layer, s.shared, all[i].steps[k.slot].used = uint8(i+1), true, true
}

func (g *Gateway) unshare(s *Subscriber, k *known) {
	c := &g.sharing.layers[k.layer-1].commons[k.slot]
	k.track, k.layer, k.sent = s.tracks.Save(&c.track, k.track), 0, c.sent
}

func (g *Gateway) unshareAll(s *Subscriber) {
	for i := 0; s.shared && i < len(s.known); i++ {
		if k := &s.known[i]; k.layer != 0 {
			g.unshare(s, k)
		}
	}
	s.shared = false
}
