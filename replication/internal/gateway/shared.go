package gateway

import "github.com/throng-sim/throng/replication/internal/codec"

// Subscribers that get every update of an entity soon hold equal tracks of it, and so are sent the
// same bits. For them the gateway keeps one common track, and encodes each update once. A known
// entity that relies on it is a rider, and its own track and sent are out of date until it alights.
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

// boardEvery is the rounds between a known entity's attempts to ride. Each costs a cache miss.
const boardEvery = 4

type sharing struct {
	// commons and rides go by slot.
	commons []common
	rides   []ride
	steps   codec.Steps
	// stamp is the replica's in this round.
	stamp uint64
	round int32
}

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
	sh.rides = append(sh.rides, make([]ride, len(r.slots)-len(sh.rides))...)
	for at := range sh.rides {
		next := ride{state: vacant}
		if sh.rides[at].ridden {
			c, glance := &sh.commons[at], &r.glances[at]
			if next.state = moving; c.entity != glance.entity || c.look != glance.look {
				next.state = stopped
			} else if c.sent != glance.changed {
				c.sent, next.step = glance.changed, sh.steps.Take(&c.track, r.rounded(int32(at), &c.track))
			}
		}
		sh.rides[at] = next
	}
}

// board makes a rider of a known entity that has just been updated, if it can.
func (g *Gateway) board(s *Subscriber, k *known) {
	sh, own := &g.sharing, &s.tracks[k.track]
	ride := &sh.rides[k.slot]
	if ride.state == vacant {
		sh.commons = append(sh.commons, make([]common, len(sh.rides)-len(sh.commons))...)
		c := &sh.commons[k.slot]
		c.entity, c.look, c.sent, ride.state = k.entity, k.look, k.sent, moving
		c.track.Copy(own)
	} else if ride.state == stopped || !own.Equal(&sh.commons[k.slot].track) {
		return
	}
	k.riding, s.riding, ride.ridden = true, true, true
}

func (g *Gateway) alight(s *Subscriber, k *known) {
	own, c := &s.tracks[k.track], &g.sharing.commons[k.slot]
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
