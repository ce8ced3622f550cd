package gateway

import (
	"slices"

	"github.com/throng-sim/throng/replication/internal/codec"
)

// Subscribers that get every update of an entity soon hold equal tracks of it, and so are sent the
// same bits. For them the gateway keeps a common track, and encodes each update once. A known
// entity that relies on it is a rider, and its own track and sent are out of date until it alights.
//
// Tracks differ for good if one client has seen a lane change and another has not, or sees other
// fragments. So a slot has a common track in each of a few layers.
//
// The common tracks move on once in each round: the first frames after the replica has changed.
// A subscriber that gets no frame in a round must alight before.

// common is a slot's common track.
type common struct {
	track  codec.Track
	entity uint64
	// look and sent are the glance's look and changed, as of the track.
	look, sent uint32
}

// ride is all that a rider reads of its slot, apart from the others so that it stays in the cache.
type ride struct {
	step  codec.Step
	state rideState
	// ridden is set once a rider has come by in this round.
	ridden bool
}

type rideState uint8

const (
	// vacant has no riders, so any subscriber's track may take its place.
	vacant rideState = iota
	// moving has taken this round's step.
	moving
	// stopped has not, because the slot holds another entity or look. Its riders must alight.
	stopped
)

const layers = 4

// layer has a common track and a ride for each slot, from when it is first used.
type layer struct {
	commons []common
	rides   []ride
}

type sharing struct {
	layers [layers]layer
	steps  codec.Steps
	// stamp is the replica's in this round.
	stamp uint64
	round int32
}

func (sh *sharing) rideOf(k *known) *ride { return &sh.layers[k.layer%layers].rides[k.slot] }

// boarding reports whether a slot's turn has come, which is in about one round of four: each attempt
// costs cache misses. The turns are scrambled, or an entity that changes every fourth tick could miss all.
func (sh *sharing) boarding(at int32) bool { return uint32(sh.round+at)*0x9E3779B9>>30 == 0 }

// mayRide reports whether a subscriber takes every update of what it sees.
func (s *Subscriber) mayRide() bool {
	selection := s.Selection
	return selection.every == 1 && selection.budget == 0 && selection.maxEntities == 0 && len(selection.bands) == 0
}

// joinRound prepares for a subscriber's frame.
func (g *Gateway) joinRound(s *Subscriber) {
	if g.sharing.stamp != g.replica.stamp {
		g.startRound()
	}
	if s.round == g.sharing.stamp {
		g.alightAll(s) // It has had this round's steps.
	}
	s.round = g.sharing.stamp
}

func (g *Gateway) startRound() {
	r, sh := &g.replica, &g.sharing
	for _, s := range g.subscribers {
		if !s.served {
			g.alightAll(s)
		}
	}
	sh.stamp, sh.round = r.stamp, sh.round+1
	sh.steps.Begin(g.tick)
	for i := range sh.layers {
		sh.layers[i].move(r, &sh.steps)
	}
}

func (l *layer) move(r *replica, steps *codec.Steps) {
	for at := range l.rides {
		next := ride{state: vacant}
		if l.rides[at].ridden {
			c, glance := &l.commons[at], &r.glances[at]
			next.state = moving
			if c.entity != glance.entity || c.look != glance.look {
				next.state = stopped
			} else if c.sent != glance.changed {
				c.sent, next.step = glance.changed, steps.Take(&c.track, r.rounded(int32(at), &c.track))
			}
		}
		l.rides[at] = next
	}
}

func (l *layer) state(at int32) rideState {
	if int(at) >= len(l.rides) {
		return vacant
	}
	return l.rides[at].state
}

// board makes a rider of a known entity that has just been updated: on a common track that equals
// its own, or else on a vacant one.
func (g *Gateway) board(s *Subscriber, k *known) {
	all, own := g.sharing.layers[:], &s.tracks[k.track]
	i := slices.IndexFunc(all, func(l layer) bool { return l.state(k.slot) == moving && own.Equal(&l.commons[k.slot].track) })
	if i < 0 {
		i = slices.IndexFunc(all, func(l layer) bool { return l.state(k.slot) == vacant })
		if i < 0 {
			return
		}
		l, missing := &all[i], len(g.replica.slots)-len(all[i].rides)
		l.commons, l.rides = append(l.commons, make([]common, missing)...), append(l.rides, make([]ride, missing)...)
		c := &l.commons[k.slot]
		c.entity, c.look, c.sent, l.rides[k.slot].state = k.entity, k.look, k.sent, moving
		c.track.Copy(own)
	}
	k.riding, k.layer, s.riding, all[i].rides[k.slot].ridden = true, uint8(i), true, true
}

func (g *Gateway) alight(s *Subscriber, k *known) {
	own, c := &s.tracks[k.track], &g.sharing.layers[k.layer].commons[k.slot]
	shape := own.Shape()
	own.Copy(&c.track)
	own.Adopt(shape)
	k.riding, k.sent = false, c.sent
}

func (g *Gateway) alightAll(s *Subscriber) {
	for i := 0; s.riding && i < len(s.known); i++ {
		if k := &s.known[i]; k.riding {
			g.alight(s, k)
		}
	}
	s.riding = false
}
