// Package gateway joins the feeds of all shards into whole ticks, and makes each subscriber's
// frames from them. It is a state machine without I/O, clocks or goroutines.
//
// A gateway keeps a replica of the entities that any of its subscribers wants. Each subscriber
// has a claim on the replica, and the claims together are the interest that goes to the
// publishers. A subscriber gets a frame only for a tick at which every shard has honoured its
// claim, so a lost message or a leap across the world costs a pause, never a partial view.
package gateway

import (
	"fmt"
	"slices"

	"github.com/throng-sim/throng/internal/base/memlimit"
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

// acknowledgeAfter is how many bytes of feeds the gateway applies before it says so.
const acknowledgeAfter = 1 << 20

// Gateway serves the subscribers of one node. It is not safe for concurrent use.
type Gateway struct {
	catalog *feed.Catalog
	space   interest.Space
	name    string
	boot    uint64
	memory  *memlimit.Account
	charged int

	feeds
	replica     replica
	subscribers []*Subscriber
	players     map[string]*throngv1.FeedPlayer
	keys        map[string]uint64
	keysChanged uint64 // counts the times
	globals     []global
	frames      framer
	sharing     sharing

	// version is that of the last interest; changed means that the next will differ.
	version         uint64
	changed, urgent bool
	// direct means that the next goes past the collectors.
	direct          bool
	interest        *throngv1.FeedInterest
	pulsesSinceTick int
	// unacknowledged counts the bytes that were applied since the last acknowledgement.
	unacknowledged int

	// skipped is set if publishers have skipped ticks since the last pulse, and crowded counts such pulses in a row.
	skipped bool
	crowded int
	// Views of barredWidth entities or more are refused for barredFor more pulses.
	barredWidth, barredFor int
	barredBy               error
	// shrunkAt is the version of the last interest from before a subscriber was cut for its width.
	shrunkAt uint64
	// relievedAt is the version of the first interest without a wide subscriber that was cut.
	relievedAt uint64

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
	// Cuts counts the subscribers that were refused or cut for their cost, and SkippedTicks those that publishers left out.
	Cuts, SkippedTicks uint64
}

// New returns the gateway of a node. Boot must differ each time that the node starts.
func New(c *feed.Catalog, node string, boot uint64, memory *memlimit.Account) *Gateway {
	g := &Gateway{
		catalog: c, space: interest.Space{Size: c.Client.Size, Wrap: c.Client.Wrap}, name: node, boot: boot, memory: memory,
		players: map[string]*throngv1.FeedPlayer{}, keys: map[string]uint64{},
	}
	g.shards = make([]shard, c.Shards)
	g.forget()
	return g
}

// forget drops all that came from the shards, and has their feeds start again.
func (g *Gateway) forget() {
	for _, s := range g.subscribers {
		s.full, s.missed, s.clientCopy, s.shapes = true, s.started, clientCopy{}, nil
	}
	g.replica = newReplica(g.catalog, len(g.shards), g.replica.stamp)
	g.globals = make([]global, len(g.catalog.Globals))
	g.frames, g.sharing = framer{}, sharing{}
	for i := range g.shards {
		g.shards[i] = shard{restart: g.shards[i].restart + 1, restartedAt: g.version + 1}
	}
	g.feeds = feeds{shards: g.shards, history: g.history}
	clear(g.players)
	clear(g.keys)
	g.keysChanged++
	g.changed = true
	g.charge()
}

// Add starts a subscription.
func (g *Gateway) Add(o Options) *Subscriber {
	s := &Subscriber{Options: o, full: true, boost: 1}
	g.subscribers = append(g.subscribers, s)
	s.resetReach()
	g.updateView(s)
	g.admit(s)
	g.dropEnded()
	return s
}

// Select changes a subscription in place. Frames carry the revision once they reflect it.
func (g *Gateway) Select(s *Subscriber, selection *Selection, revision uint32) {
	if !s.ended {
		s.Selection, s.revision = selection, revision
		s.resetReach()
		g.reshape(s)
		g.updateView(s)
		g.admit(s)
		g.dropEnded()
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
		g.charge()
	}
}

// Advance moves the replica to the next whole tick, or takes in more of the current one.
// It returns false if there is nothing to do. No frame is made until Flush.
func (g *Gateway) Advance() bool {
	tick, ok := g.nextTick()
	if !ok {
		return false
	}
	if !g.makeRoomForFeeds() {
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
	if g.replica.wasteful() {
		for _, s := range g.subscribers {
			g.unshareAll(s)
		}
		g.replica.compact()
		g.frames, g.sharing = framer{}, sharing{}
	}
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
		if !s.served {
			continue
		}
		if g.prepareFrame(s) {
			if g.sharing.stamp != g.replica.stamp {
				g.startRound()
			}
			s.Sink.Frame(g.frame(s), s.session)
		}
	}
	g.frames.trim()
	g.keepWithin(0)
}

// Pulse tells the gateway that some time has passed, and returns the interest to send to every
// node, or nil if it is idle.
func (g *Gateway) Pulse() *throngv1.FeedInterest {
	g.protectPlayers()
	for _, s := range g.subscribers {
		g.checkStall(s)
	}
	g.dropEnded()
	if len(g.subscribers) == 0 {
		return g.Interest()
	}
	g.unacknowledged = acknowledgeAfter
	g.pulsesSinceTick++
	if g.pulsesSinceTick%askAgainPulses == 0 {
		// In a paused world the question is routine. One that got no answer is not.
		g.AskAgain(g.pulsesSinceTick > askAgainPulses || g.awaitsUpdate())
	}
	g.Interest()
	return g.interest
}

func (g *Gateway) checkStall(s *Subscriber) {
	if s.ended || s.Sink.Reading() || s.Sink.Ready() {
		s.stalled = 0
		return
	}
	s.stalled++
	if s.stalled >= StallPulses && !s.parked {
		g.park(s)
	}
	if held := s.bytes() + s.sentBytes; s.stalled >= cutPulses && held > heavyBytes {
		g.cut(s, fmt.Errorf("the subscriber has stopped reading, and holds %d MiB of this node's memory", held>>20))
	}
}

// Acknowledgement returns what to tell every node about the gateway's progress, or nil if that can wait.
func (g *Gateway) Acknowledgement() *throngv1.FeedAck {
	if g.unacknowledged < acknowledgeAfter || !g.whole {
		return nil
	}
	g.unacknowledged = 0
	return &throngv1.FeedAck{Gateway: g.name, Boot: g.boot, Tick: g.tick}
}

// AskAgain makes the next interest a new and urgent one, which every shard answers. A direct one
// and its answers pass no collector.
func (g *Gateway) AskAgain(direct bool) {
	if len(g.subscribers) > 0 {
		g.changed, g.urgent, g.direct = true, true, g.direct || direct
	}
}

// Idle reports whether the gateway can do without pulses until its next subscriber.
func (g *Gateway) Idle() bool { return len(g.subscribers) == 0 && g.barredFor == 0 }

// park lets go of all that a stalled subscriber costs.
func (g *Gateway) park(s *Subscriber) {
	s.parked, s.full, s.missed = true, true, s.started
	s.clientCopy, s.waiting, s.events, s.eventBytes = clientCopy{}, nil, nil, 0
	s.held, s.asked = nil, nil
	g.stats.Stalls++
	g.updateView(s)
}

// Stats returns the current figures.
func (g *Gateway) Stats() Stats {
	stats := g.stats
	stats.Subscribers, stats.Entities = len(g.subscribers), g.replica.count
	for _, s := range g.subscribers {
		if s.Player != nil {
			stats.Players++
		}
	}
	return stats
}
