package gateway

import (
	"slices"

	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
	"github.com/throng-sim/throng/replication/internal/feed"
)

// A notice says that a shard is as its last update left it. It may come through a collector, and so in
// any order with the updates. One that is late is dropped, since whatever overtook it counts the
// unchanged ticks before it. One that is early waits for its update.

// maxEarly notices in a row suggest that their update is lost. It may only be large, so the gateway
// asks for a direct answer, which comes behind that update if it comes at all.
const maxEarly = 4

// notice is one shard's part of a FeedNotice.
type notice struct {
	*throngv1.FeedNotice
	mark, unchangedTicks uint32
}

// precedes reports whether a notice goes on from the shard's tail.
func (s *shard) precedes(n notice) bool {
	return n.FeedNotice != nil && s.tail.feed != 0 && n.mark == feed.Mark(s.tail.feed, s.tail.sequence) && n.GetTick() >= s.tail.tick
}

func (g *Gateway) receiveNotice(all *throngv1.FeedNotice, collected bool) {
	if len(all.GetMarks()) != len(all.GetUnchanged()) || len(all.GetUnchangedTicks()) != len(all.GetUnchanged()) {
		return
	}
	for i, index := range all.GetUnchanged() {
		if int(index) >= len(g.shards) {
			continue
		}
		s, n := &g.shards[index], notice{all, all.GetMarks()[i], all.GetUnchangedTicks()[i]}
		// This holds even if a new feed has overtaken the notice, as after a move.
		if !n.GetRepeat() && n.GetTick() > g.tick {
			s.addEvents(n.GetTick(), nil)
		}
		switch {
		case s.precedes(n):
			s.takeNotice(n)
		case n.GetTick() < s.tail.tick || n.GetEpoch() < s.tail.epoch || n.GetInterest() < s.restartedAt:
		case !collected:
			g.restart(s)
		case n.GetTick() >= s.early.GetTick():
			s.early = n
			s.earlyCount++
			if s.earlyCount == maxEarly {
				g.AskAgain(true)
			}
		}
	}
}

func (s *shard) takeNotice(n notice) {
	s.fillUnchanged(n, n.unchangedTicks)
	s.tail.interest = max(s.tail.interest, n.GetInterest())
	s.addUnchanged(n.GetTick(), !n.GetRepeat())
}

// fillUnchanged stands in for the notices of so many ticks before an update or a notice, where they have not come.
func (s *shard) fillUnchanged(h heading, ticks uint32) {
	end := h.GetTick()
	if h.GetRepeat() {
		end++
	}
	for tick := max(end-min(uint64(ticks), feed.MaxUnchangedTicks, end), s.tail.tick+1); tick < end; tick++ {
		s.addUnchanged(tick, true)
	}
}

// addUnchanged moves a shard's tail to a tick. Eventless is set if the tick is known to have no events for the gateway.
func (s *shard) addUnchanged(tick uint64, eventless bool) {
	s.tail.tick = tick
	if eventless {
		s.addEvents(tick, nil)
	}
	u := update{tick: tick, interest: s.tail.interest}
	// Notices weigh nothing in the backlog, so they have a bound of their own while another shard holds them up.
	if n := len(s.pending); n > 0 && s.pending[n-1].parts == nil && (s.pending[n-1].tick == tick || n >= maxEventTicks) {
		s.pending[n-1] = u
	} else {
		s.pending = append(s.pending, u)
	}
}

// awaitsUpdate reports whether a notice has told of an update that has not come.
func (f *feeds) awaitsUpdate() bool {
	return slices.ContainsFunc(f.shards, func(s shard) bool { return s.early.GetTick() > s.tail.tick })
}
