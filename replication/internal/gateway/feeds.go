package gateway

import (
	"cmp"
	"errors"
	"math"
	"slices"

	"github.com/throng-sim/throng/internal/scenario"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
	"github.com/throng-sim/throng/replication/internal/feed"
)

// maxBacklog bounds the bytes of updates and events that wait for other shards. Past it they
// are dropped, and their feeds start again. One update of a shard may be larger.
const maxBacklog = 256 << 20

// feeds puts the updates of all shards in order.
type feeds struct {
	shards        []shard
	history, tick uint64
	// whole is set if the replica holds one tick of every shard.
	whole bool
	// honoured is the least version of the interest that any shard has answered in the replica.
	honoured uint64
	backlog  int
}

type shard struct {
	restart uint32
	// restartedAt is the version of the first interest with that number.
	restartedAt uint64
	// These are set for a shard that a revision has added. The ticks before firstTick are whole
	// without it, and it has no events up to silentThrough.
	firstTick, silentThrough uint64
	// tail is the last part accepted. The next must follow it, or start a feed.
	// Notices move its tick on.
	tail struct{ feed, sequence, epoch, tick, interest uint64 }
	// early is the latest notice that follows an update which has not come, and earlyCount counts those since the last update.
	early      notice
	earlyCount int
	// parts waits for the rest of its update, and pending holds whole updates.
	parts   []*throngv1.FeedUpdate
	pending []update
	// events waits in the order of ticks. It is kept apart so that it outlives a restart.
	events []tickEvents
	// told is the last tick whose events, of which there were some, went to subscribers.
	told uint64

	// As of the replica.
	interest uint64
	skipped  bool
	players  []*throngv1.FeedPlayer
	keys     []*throngv1.FeedKey
}

// update brings a shard to a tick. It has no parts if the shard is unchanged.
type update struct {
	tick, interest uint64
	parts          []*throngv1.FeedUpdate
}

type tickEvents struct {
	tick   uint64
	events []*throngv1.FeedEvent
}

// Receive takes a batch from a publisher, and keeps it.
func (g *Gateway) Receive(batch *throngv1.FeedBatch) {
	if batch.GetBoot() != g.boot || len(g.subscribers) == 0 {
		return
	}
	// A refusal of an interest from before the last cut needs no other.
	if batch.GetRefused() > g.shrunkAt {
		g.shrink(errors.New("a node that holds shards has too little memory for what this node's subscribers select"))
		g.dropEnded()
		return
	}
	for _, u := range batch.GetUpdates() {
		if g.accept(u) && int(u.GetShard()) < len(g.shards) {
			g.receive(&g.shards[u.GetShard()], u)
		}
	}
	for _, n := range batch.GetNotices() {
		if g.accept(n) {
			g.receiveNotice(n, batch.GetCollected())
		}
	}
	if g.backlog > maxBacklog {
		g.shed()
	}
	if g.backlog > heavyBytes {
		g.pulsesSinceTick = 0 // A large tick is on its way, and asking again would only add to it.
		g.keepWithin(0)
	}
}

// heading is what updates and notices have in common.
type heading interface {
	GetHistory() uint64
	GetTick() uint64
	GetInterest() uint64
	GetRepeat() bool
	GetShards() uint32
}

// accept takes in what an update or a notice says of the whole world, and reports whether the rest is of use.
func (g *Gateway) accept(h heading) bool {
	if h.GetShards() > scenario.MaxShards || h.GetHistory() < g.history || g.shrunkAt > 0 && h.GetInterest() <= g.shrunkAt {
		return false
	}
	if h.GetHistory() > g.history {
		g.startHistory(h.GetHistory())
	}
	if len(g.subscribers) == 0 {
		return false
	}
	g.countShards(h)
	return true
}

// countShards takes in the shards that a revision has added. Every update has the count, so no tick
// can seem whole before the gateway knows all of its shards.
func (g *Gateway) countShards(u heading) {
	count, tick, silent := int(u.GetShards()), u.GetTick(), u.GetTick()
	if !u.GetRepeat() && tick > 0 {
		silent--
	}
	// Nodes are heard in any order, so a later update may tell of an earlier tick.
	for i := min(count, len(g.shards)) - 1; i >= 0 && (g.shards[i].firstTick > tick || g.shards[i].silentThrough > silent); i-- {
		s := &g.shards[i]
		s.firstTick, s.silentThrough = min(s.firstTick, tick), min(s.silentThrough, silent)
	}
	for len(g.shards) < count {
		g.shards = append(g.shards, shard{firstTick: tick, silentThrough: silent})
		g.replica.handles = append(g.replica.handles, nil)
	}
}

func (g *Gateway) startHistory(history uint64) {
	for i := range g.shards {
		g.shards[i] = shard{restart: g.shards[i].restart, restartedAt: g.shards[i].restartedAt}
	}
	clear(g.keys)
	g.keysChanged++
	g.feeds = feeds{shards: g.shards, history: history}
	clear(g.replica.destroyed)
	for _, s := range g.subscribers {
		s.full, s.missed, s.events, s.eventBytes = true, s.started, nil, 0
		// The new history may not have the tick in which the connection was attached.
		if s.started && s.Player.GetConnection() != 0 {
			s.ended = true
			s.Sink.End(NewHistory)
		}
	}
	g.dropEnded()
}

func (g *Gateway) receive(s *shard, u *throngv1.FeedUpdate) {
	follows := u.GetSequence() > 0 && u.GetFeed() == s.tail.feed && u.GetSequence() == s.tail.sequence+1
	// A lost node may have published a tick more than the one that takes over its shard.
	recovers := u.GetEpoch() > s.tail.epoch && u.GetTick() >= g.tick
	starts := u.GetSequence() == 0 && u.GetFeed() != s.tail.feed && u.GetEpoch() >= s.tail.epoch && (u.GetTick() >= s.tail.tick || recovers)
	if !follows && !starts {
		// After a move or a recovery, the old owner's last words may come behind the new owner's first.
		current := u.GetTick() >= s.tail.tick && u.GetEpoch() >= s.tail.epoch
		if current && u.GetRestart() == s.restart && (u.GetFeed() != s.tail.feed || u.GetSequence() > s.tail.sequence) {
			g.restart(s)
		}
		if len(u.GetEvents()) > 0 && u.GetTick() > s.told && !u.GetMore() {
			s.addEvents(u.GetTick(), u.GetEvents())
		}
		return
	}
	if starts {
		g.unload(s.parts)
		s.parts = nil
		for n := len(s.pending); n > 0 && s.pending[n-1].tick > u.GetTick(); n-- {
			g.unload(s.pending[n-1].parts)
			s.pending = slices.Delete(s.pending, n-1, n)
		}
	} else {
		s.fillUnchanged(u, u.GetUnchangedTicks())
	}
	g.backlog += feed.Weight(u)
	s.tail.feed, s.tail.sequence, s.tail.epoch, s.tail.tick = u.GetFeed(), u.GetSequence(), u.GetEpoch(), u.GetTick()
	s.tail.interest, s.earlyCount = u.GetInterest(), 0
	s.parts = append(s.parts, u)
	if u.GetMore() {
		return
	}
	var events []*throngv1.FeedEvent
	for _, part := range s.parts {
		events = append(events, part.GetEvents()...)
	}
	if !u.GetRepeat() {
		s.addEvents(u.GetTick(), events)
	}
	s.pending, s.parts = append(s.pending, update{u.GetTick(), u.GetInterest(), s.parts}), nil
	if s.precedes(s.early) {
		s.takeNotice(s.early)
	}
}

// restart asks for a shard's feed to start again.
func (g *Gateway) restart(s *shard) {
	s.restart++
	s.restartedAt = g.version + 1
	g.changed, g.urgent = true, true
	g.stats.Restarts++
}

// maxEventTicks bounds the ticks of events that a shard with a broken feed may pile up.
const maxEventTicks = 4096

// addEvents records a tick's events, unless they are known: a replay on another node tells them again.
func (s *shard) addEvents(tick uint64, events []*throngv1.FeedEvent) {
	i, found := slices.BinarySearchFunc(s.events, tick, func(e tickEvents, tick uint64) int { return cmp.Compare(e.tick, tick) })
	switch {
	case found && len(s.events[i].events) == 0:
		s.events[i].events = events
	case !found && (tick > s.told || s.told == 0) && len(s.events) < maxEventTicks:
		s.events = slices.Insert(s.events, i, tickEvents{tick, events})
	}
}

// shed drops the updates of the shards that are ahead of the others.
func (g *Gateway) shed() {
	for i := range g.shards {
		if s := &g.shards[i]; len(s.pending) > 2 && slices.ContainsFunc(s.pending, func(u update) bool { return u.parts != nil }) {
			for _, u := range s.pending {
				g.unload(u.parts)
			}
			g.unload(s.parts)
			s.pending, s.parts, s.events, s.tail.feed = nil, nil, nil, 0
			g.restart(s)
		}
	}
}

// unload takes an update off the backlog, and returns its size.
func (g *Gateway) unload(parts []*throngv1.FeedUpdate) (size int) {
	for _, part := range parts {
		size += feed.Weight(part)
	}
	g.backlog -= size
	return size
}

// nextTick returns the tick to bring the replica to. That is the current one if more of it has come.
func (f *feeds) nextTick() (uint64, bool) {
	if f.whole {
		for i := range f.shards {
			if pending := f.shards[i].pending; len(pending) > 0 && pending[0].tick <= f.tick {
				return f.tick, true
			}
		}
	}
	return f.laterTick()
}

// laterTick returns the first tick after the replica's for which every shard has an update.
func (f *feeds) laterTick() (uint64, bool) {
	tick := f.tick
	if f.whole {
		tick++
	}
	for agreed := false; !agreed; {
		agreed = true
		for i := range f.shards {
			if tick < f.shards[i].firstTick {
				continue
			}
			pending := f.shards[i].pending
			at, found := slices.BinarySearchFunc(pending, tick, func(u update, tick uint64) int { return cmp.Compare(u.tick, tick) })
			if at == len(pending) {
				return 0, false
			}
			if !found {
				tick, agreed = pending[at].tick, false
			}
		}
	}
	return tick, true
}

// takeEvents returns the events up to a tick, by tick and then by shard, and whether any may be missing.
func (f *feeds) takeEvents(tick uint64) (events []*throngv1.FeedEvent, missed bool) {
	for i := range f.shards {
		s := &f.shards[i]
		taken, fresh, since := 0, uint64(0), max(f.tick, s.silentThrough)
		for ; taken < len(s.events) && s.events[taken].tick <= tick; taken++ {
			e := s.events[taken]
			if e.tick > since {
				fresh++
			}
			if len(e.events) > 0 {
				events, s.told = append(events, e.events...), e.tick
			}
		}
		s.events = slices.Delete(s.events, 0, taken)
		missed = missed || f.whole && since+fresh < tick
	}
	slices.SortStableFunc(events, func(a, b *throngv1.FeedEvent) int {
		return cmp.Compare(a.GetEvent().GetTick(), b.GetEvent().GetTick())
	})
	return events, missed
}

// makeRoomForFeeds prepares the replica for large updates, and reports whether they are still to be applied.
func (g *Gateway) makeRoomForFeeds() bool {
	if g.backlog < heavyBytes {
		return true
	}
	var first []update
	for i := range g.shards {
		// Only a new feed, or the answer to a new interest, can bring many entities.
		s := &g.shards[i]
		at := slices.IndexFunc(s.pending, func(u update) bool { return u.parts != nil })
		if at >= 0 && (s.pending[at].parts[0].GetSequence() == 0 || s.pending[at].interest != s.interest) {
			first = append(first, s.pending[at])
		}
	}
	count, values := g.replica.newIn(first)
	restarts := g.shards[0].restart
	g.keepWithin(count*slotBytes + values)
	if g.shards[0].restart != restarts {
		return false
	}
	g.replica.reserve(count, values)
	return true
}

// applyThrough applies the updates up to a tick. They go in the order of their ticks, across
// shards, so that an entity ends up with the shard that had it last.
func (g *Gateway) applyThrough(tick uint64) (departures []*throngv1.FeedDeparture) {
	for {
		oldest, found := tick, false
		for i := range g.shards {
			if pending := g.shards[i].pending; len(pending) > 0 && pending[0].tick <= oldest {
				oldest, found = pending[0].tick, true
			}
		}
		if !found {
			break
		}
		for i := range g.shards {
			s := &g.shards[i]
			for len(s.pending) > 0 && s.pending[0].tick == oldest {
				u := s.pending[0]
				s.pending[0], s.pending = update{}, s.pending[1:]
				if err := g.apply(i, u); err != nil {
					g.forget()
					g.stats.Restarts++
					return nil
				}
				for _, part := range u.parts {
					departures = append(departures, part.GetDepartures()...)
					g.passOn(part.GetRefusals())
				}
			}
		}
	}
	before, wasWhole := g.tick, g.whole
	g.tick, g.whole, g.honoured = tick, true, math.MaxUint64
	clear(g.players)
	skipped := false
	for i := range g.shards {
		s := &g.shards[i]
		if tick < s.firstTick {
			continue
		}
		g.honoured, skipped = min(g.honoured, s.interest), skipped || s.skipped
		for _, p := range s.players {
			g.players[p.GetKey()] = p
		}
	}
	g.skipped = g.skipped || skipped
	if skipped && wasWhole && tick > before {
		g.stats.SkippedTicks += tick - before - 1
	}
	return departures
}

func (g *Gateway) apply(index int, u update) error {
	s := &g.shards[index]
	s.interest, s.skipped = u.interest, false
	if u.parts == nil {
		return nil
	}
	g.unacknowledged += g.unload(u.parts)
	if u.parts[0].GetSequence() == 0 {
		g.replica.disown(index)
	}
	for _, part := range u.parts {
		if err := g.replica.apply(index, part.GetRecords(), part.GetTick()); err != nil {
			return err
		}
	}
	last := u.parts[len(u.parts)-1]
	s.players, s.skipped = last.GetPlayers(), last.GetSkipped()
	if !last.GetSameKeys() && len(s.keys)+len(last.GetKeys()) > 0 {
		for _, k := range s.keys {
			delete(g.keys, k.GetKey())
		}
		s.keys = last.GetKeys()
		for _, k := range s.keys {
			g.keys[k.GetKey()] = k.GetEntity()
		}
		g.keysChanged++
	}
	for _, value := range last.GetGlobals() {
		if int(value.GetIndex()) >= len(g.globals) {
			return feed.ErrMalformed
		}
		if old := g.globals[value.GetIndex()].value; old == nil || !slices.Equal(old.GetPayload(), value.GetPayload()) {
			g.globals[value.GetIndex()] = global{value, g.replica.stamp}
		}
	}
	return nil
}
