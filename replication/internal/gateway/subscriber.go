package gateway

import (
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
	"github.com/throng-sim/throng/replication/internal/codec"
	"github.com/throng-sim/throng/replication/internal/feed"
)

// MaxEventBytes bounds the events that wait for one subscriber. Past it they are dropped,
// and the next frame is full and says so.
const MaxEventBytes = 4 << 20

// absentTicks is how long a session may be on no shard, with no word of why, before it counts as over.
const absentTicks = 3

// Sink takes a subscriber's frames. Its methods must not block, or call the gateway.
type Sink interface {
	// Ready reports whether there is room for a frame. While there is not, changes are merged.
	Ready() bool
	// Frame takes a frame, with the session as of that frame if the subscriber is a player.
	Frame(f *throngv1.CompactFrame, session *throngv1.FeedPlayer)
	// Session tells of a player's session at each whole tick, whether or not there is a frame.
	Session(tick uint64, session *throngv1.FeedPlayer)
	// Refuse gives the reason for which one of the player's inputs was turned down. It may be told twice.
	Refuse(sequence uint64, reason string)
	// End says that a player's session is over or has another connection. Nothing follows.
	// The reason is that of a contract.Departure, or one of those below.
	End(reason string)
	// Cut says that the subscription does not fit on this node. Nothing follows.
	Cut(cause *Overload)
	// Reading reports whether the subscriber has taken any part of a frame since the last call.
	Reading() bool
}

// Reasons for which a subscription ends, besides those that shards give.
const (
	Reconnected = "reconnected"
	Over        = "over"
	// NewHistory asks the player to connect again.
	NewHistory = "history"
)

// Options describe a subscription.
type Options struct {
	Selection *Selection
	Sink      Sink
	// Exact turns rounding off. Plain also counts the budget in the bytes of plain frames.
	Exact, Plain bool
	// Parts is set if its transport sends a large frame in parts.
	Parts bool
	// WorldEntities is about how many the world has, for a guess at the size of the view.
	WorldEntities uint64
	// Player is the connection that was attached, or nil for a subscriber who may see everything.
	// With a Connection of zero, it sees what the session's player sees, whoever is connected.
	Player *throngv1.PlayerConnection
	// NotBefore is the tick at which the connection was attached.
	NotBefore uint64
	// SeenTick and SeenHistory are the last that the client saw, on another connection.
	SeenTick, SeenHistory uint64
}

// Subscriber is one subscription.
type Subscriber struct {
	Options
	revision uint32
	ended    bool
	session  *throngv1.FeedPlayer
	absent   int

	// view is what it may see at this tick, and before what it might at the last.
	view, before view
	// listed is the view's, as of a selection and a version of the keys.
	listed    []uint64
	listedFor *Selection
	listedAt  uint64
	// held is the claim that the replica honours, and asked the one on its way.
	held, asked *claim
	covered     bool
	// boost widens the claim around an entity that outruns it.
	boost     float64
	boostedAt uint64
	// reach is the share of its area that counts. It does not shrink before the tick narrowAt.
	reach    float64
	narrowAt uint64

	clientCopy
	shapes []*codec.Shape
	// served is set if it gets a frame in this flush.
	served bool
	// started is set once a frame has gone, and fullTick is that of the last full one. The rest describes the last frame.
	started                 bool
	fullTick                uint64
	sentEntities, sentBytes int
	sentTick                uint64
	sentStamp               uint64
	sentRevision            uint32
	full, missed            bool

	events     []*throngv1.CompactEvent
	eventBytes int
	// credit is what is left of the budget, in bits, and waiting says since when each entity has waited to enter.
	credit  int
	waiting map[uint64]uint64

	stalled int
	parked  bool
}

// reshape forgets which fragments the subscriber sees of each shape.
func (g *Gateway) reshape(s *Subscriber) {
	g.unshareAll(s)
	s.shapes = nil
	s.rebuild(&g.frames.track, s.sentTick)
}

// due reports whether a subscriber should get a frame of the current tick.
func (g *Gateway) due(s *Subscriber) bool {
	switch {
	case !s.covered, s.Player != nil && s.session == nil, s.SeenHistory == g.history && g.tick < s.SeenTick:
		return false
	case !s.started, s.sentRevision != s.revision:
		return true
	case s.full:
		return g.tick != s.sentTick || g.history != s.SeenHistory
	}
	return g.tick >= s.sentTick+s.Selection.every
}

// currentSession returns a player's session if this subscriber is its connection.
func (g *Gateway) currentSession(s *Subscriber) *throngv1.FeedPlayer {
	p := g.players[s.Player.GetKey()]
	if p == nil || s.Player.GetSession() != 0 && p.GetSession() != s.Player.GetSession() ||
		s.Player.GetConnection() != 0 && p.GetConnection() != s.Player.GetConnection() {
		return nil
	}
	return p
}

// checkSession ends the subscription of a player who is no longer there.
func (g *Gateway) checkSession(s *Subscriber, departures []*throngv1.FeedDeparture, moved bool) {
	if s.session != nil {
		s.absent = 0
		s.Sink.Session(g.tick, s.session)
		return
	}
	if s.Player == nil {
		return
	}
	reason := ""
	if p := g.players[s.Player.GetKey()]; g.tick < s.NotBefore || s.held == nil {
		return
	} else if p != nil && p.GetSession() == s.Player.GetSession() {
		reason = Reconnected
	} else if p != nil {
		reason = "replaced"
	} else if moved {
		s.absent++
		if s.absent >= absentTicks {
			reason = Over
		}
	}
	for _, d := range departures {
		if d.GetKey() == s.Player.GetKey() && d.GetSession() == s.Player.GetSession() {
			reason = d.GetReason()
		}
	}
	if reason != "" {
		s.ended = true
		s.Sink.End(reason)
	}
}

// passOn gives each refusal to its player, ahead of the frame that has the input as applied.
func (g *Gateway) passOn(refusals []*throngv1.FeedRefusal) {
	if len(refusals) == 0 {
		return
	}
	byKey := map[string][]*throngv1.FeedRefusal{}
	for _, r := range refusals {
		byKey[r.GetKey()] = append(byKey[r.GetKey()], r)
	}
	for _, s := range g.subscribers {
		for _, r := range byKey[s.Player.GetKey()] {
			if r.GetSession() == s.Player.GetSession() && !s.ended {
				s.Sink.Refuse(r.GetSequence(), r.GetReason())
			}
		}
	}
}

// route queues the events that a subscriber should get. before holds the traits that their entities had.
func (g *Gateway) route(s *Subscriber, events []*throngv1.FeedEvent, before []traits) {
	if !s.started || s.parked {
		return
	}
	for i, e := range events {
		if !g.hears(s, e, &before[i]) {
			continue
		}
		s.eventBytes += feed.EventWeight(e.GetEvent())
		if s.eventBytes > MaxEventBytes {
			s.full, s.missed, s.events, s.eventBytes = true, true, nil, 0
			return
		}
		s.events = append(s.events, e.GetEvent())
	}
}

func (g *Gateway) hears(s *Subscriber, e *throngv1.FeedEvent, before *traits) bool {
	v, event := &s.view, e.GetEvent()
	// An event from a gap in the feeds is judged late, so the player must be in its audience on both sides of the gap.
	if !v.addressed(e) || event.GetTick() < g.tick && !s.before.addressed(e) {
		return false
	}
	if entity := event.GetEntity(); entity != 0 {
		if before.entity != 0 && s.before.sees(before) {
			return true
		}
		if now, _ := g.replica.find(entity); now.entity != 0 {
			return v.sees(&now)
		}
		// It came and went within the tick, so only one who sees everything can be said to have seen it.
		// For a view into one room, it may as well live in another.
		return !v.player && v.everywhere() && v.templates == nil && !v.roomed
	}
	if p := event.GetPosition(); len(p) >= 2 {
		return v.holds(p[0], p[1]) && g.placedInRoom(v, e)
	}
	return true
}
