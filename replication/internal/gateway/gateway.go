// Package gateway joins the feeds of all shards into whole ticks, and makes each subscriber's
// frames from them. It is a state machine without I/O, clocks or goroutines.
//
// A gateway keeps a replica of the entities that any of its subscribers wants. Each subscriber
// has a claim on the replica, and the claims together are the interest that goes to the
// publishers. A subscriber gets a frame only for a tick at which every shard has honoured its
// claim, so a lost message or a leap across the world costs a pause, never a partial view.
package gateway

import (
	"slices"

	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
	"github.com/throng-sim/throng/replication/internal/feed"
	"github.com/throng-sim/throng/replication/internal/interest"
)

// Limits in calls of Pulse.
const (
	// askAgainPulses without a whole tick make the gateway ask for one, in case the last was lost.
	askAgainPulses = 2
	// StallPulses without room for a frame cost a subscriber its view, until it reads again.
	StallPulses = 20
)

// Gateway serves the subscribers of one node. It is not safe for concurrent use.
type Gateway struct {
	catalog *feed.Catalog
	space   interest.Space
	name    string
	boot    uint64

	feeds
	replica     replica
	subscribers []*Subscriber
	players     map[string]*throngv1.FeedPlayer
	keys        map[string]uint64
	globals     []global
	frames      framer
	sharing     sharing

	// version is that of the last interest; changed means that the next will differ.
	version         uint64
	changed, urgent bool
	interest        *throngv1.FeedInterest
	pulsesSinceTick int

	stats Stats
}

type global struct {
	value   *throngv1.CompactGlobal
	changed uint64 // the replica's stamp
}

// Stats are a gateway's figures. The counts never fall.
type Stats struct {
	Subscribers, Players, Entities int
	// Restarts counts the feeds that had to start again, and Stalls the subscribers that stopped reading.
	Restarts, Stalls uint64
}

// New returns the gateway of a node. Boot must differ each time that the node starts.
func New(c *feed.Catalog, node string, boot uint64) *Gateway {
	g := &Gateway{
		catalog: c, space: interest.Space{Size: c.Client.Size, Wrap: c.Client.Wrap}, name: node, boot: boot,
		players: map[string]*throngv1.FeedPlayer{}, keys: map[string]uint64{},
	}
	g.shards = make([]shard, c.Shards)
	g.forget()
	return g
}

// forget drops all that came from the shards, and has their feeds start again.
func (g *Gateway) forget() {
	for _, s := range g.subscribers {
		s.full, s.missed = true, s.started
		g.reshape(s)
	}
	g.replica = newReplica(g.catalog, g.replica.stamp)
	g.globals = make([]global, len(g.catalog.Globals))
	g.frames, g.sharing = framer{}, sharing{}
	for i := range g.shards {
		g.shards[i] = shard{restart: g.shards[i].restart + 1}
	}
	g.feeds = feeds{shards: g.shards, history: g.history}
	clear(g.players)
	clear(g.keys)
	g.changed = true
}

// Add starts a subscription.
func (g *Gateway) Add(o Options) *Subscriber {
	s := &Subscriber{Options: o, full: true, boost: 1}
	g.subscribers = append(g.subscribers, s)
	g.updateView(s)
	return s
}

// Select changes a subscription in place. Frames carry the revision once they reflect it.
func (g *Gateway) Select(s *Subscriber, selection *Selection, revision uint32) {
	if !s.ended {
		s.Selection, s.revision = selection, revision
		g.reshape(s)
		g.updateView(s)
	}
}

// Remove ends a subscription. It does nothing if that has happened already.
func (g *Gateway) Remove(s *Subscriber) {
	s.ended = true
	g.dropEnded()
}

func (g *Gateway) dropEnded() {
	before := len(g.subscribers)
	g.subscribers = slices.DeleteFunc(g.subscribers, func(s *Subscriber) bool { return s.ended })
	if len(g.subscribers) < before {
		g.changed = true
		if len(g.subscribers) == 0 {
			g.forget()
		}
	}
}

// Advance moves the replica to the next whole tick, or takes in more of the current one.
// It returns false if there is nothing to do. No frame is made until Flush.
func (g *Gateway) Advance() bool {
	tick, ok := g.nextTick()
	if !ok {
		return false
	}
	moved := !g.whole || tick > g.tick
	events, missed := g.takeEvents(tick)
	g.replica.stamp++
	before := g.replica.traitsOf(events)
	departures := g.applyThrough(tick)
	if !g.whole {
		return false
	}
	g.pulsesSinceTick = 0
	for _, s := range g.subscribers {
		if moved {
			s.before = s.view
		}
		g.updateView(s)
		g.checkSession(s, departures, moved)
		s.missed = s.missed || missed && s.started
		g.route(s, events, before)
	}
	g.replica.release(tick)
	g.dropEnded()
	return true
}

// Behind reports whether a later whole tick is waiting.
func (g *Gateway) Behind() bool {
	_, ok := g.laterTick()
	return ok
}

// Flush offers a frame of the current tick to each subscriber that is due one and has room.
func (g *Gateway) Flush() {
	for _, s := range g.subscribers {
		s.served = false
		if !s.Sink.Ready() {
			continue
		}
		s.stalled = 0
		if s.parked {
			s.parked = false
			g.updateView(s)
		}
		s.served = g.whole && g.due(s)
	}
	for _, s := range g.subscribers {
		if s.served {
			g.joinRound(s)
			s.Sink.Frame(g.frame(s), s.session)
		}
	}
}

// Pulse tells the gateway that some time has passed, and returns the interest to send to every
// node, or nil if it is idle.
func (g *Gateway) Pulse() *throngv1.FeedInterest {
	if len(g.subscribers) == 0 {
		return g.Interest()
	}
	for _, s := range g.subscribers {
		if !s.parked && !s.Sink.Ready() {
			s.stalled++
			if s.stalled >= StallPulses {
				g.park(s)
			}
		}
	}
	g.pulsesSinceTick++
	if g.pulsesSinceTick >= askAgainPulses {
		g.pulsesSinceTick = 0
		g.AskAgain()
	}
	g.Interest()
	return g.interest
}

// AskAgain makes the next interest a new and urgent one, which every shard answers.
func (g *Gateway) AskAgain() {
	if len(g.subscribers) > 0 {
		g.changed, g.urgent = true, true
	}
}

// park lets go of all that a stalled subscriber costs.
func (g *Gateway) park(s *Subscriber) {
	s.parked, s.full, s.missed = true, true, s.started
	s.known, s.tracks, s.spare, s.waiting, s.events, s.eventBytes = nil, nil, nil, nil, nil, 0
	s.held, s.asked = nil, nil
	g.stats.Stalls++
	g.updateView(s)
}

// Stats returns the current figures.
func (g *Gateway) Stats() Stats {
	stats := g.stats
	stats.Subscribers, stats.Entities = len(g.subscribers), len(g.replica.byID)
	for _, s := range g.subscribers {
		if s.Player != nil {
			stats.Players++
		}
	}
	return stats
}
