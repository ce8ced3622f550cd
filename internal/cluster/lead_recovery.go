package cluster

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/throng-sim/throng/internal/cluster/parcel"
	"github.com/throng-sim/throng/internal/cluster/placement"
	"github.com/throng-sim/throng/internal/cluster/ticklog"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

// link is a node and another that it needs to hear from.
type link struct{ to, from uint64 }

// trouble is a link that has been broken since some time, while the node was at some place in the log.
type trouble struct {
	since time.Time
	place uint64
}

// recover starts the first epoch, or a new one if the world cannot go on as it is.
func (l *leader) recover() *throngv1.LogEntry {
	s := l.state
	if s.Epoch == 0 {
		return l.start()
	}
	if death := l.newDeath(); death != nil {
		return &throngv1.LogEntry{Kind: &throngv1.LogEntry_Death{Death: death}}
	}
	e := &throngv1.LogEpoch{}
	survivors := slices.DeleteFunc(slices.Clone(s.Layout.Peers), l.lost)
	evicted, broken := l.brokenLink()
	survivors = slices.DeleteFunc(survivors, func(p *throngv1.ClusterPeer) bool { return p.Boot == evicted })
	e.Halt, e.Rewrites = l.reportedHalt()
	needed := len(survivors) < len(s.Layout.Peers) || broken || e.Halt != nil
	missing := slices.ContainsFunc(survivors, func(p *throngv1.ClusterPeer) bool {
		return l.current(p) != nil && len(l.current(p).MissingShards) > 0
	})
	if !needed && !missing {
		return nil
	}
	// Wait until each peer is known to be alive or dead, so that one recovery does for all.
	if slices.ContainsFunc(survivors, func(p *throngv1.ClusterPeer) bool { return !l.live(l.byBoot[p.Boot]) }) {
		return nil
	}
	newcomers := l.newcomers(survivors)
	if len(survivors) == 0 && (len(newcomers) == 0 || len(newcomers) < len(s.Members) && l.env.Now().Sub(l.since) < Grace) {
		return nil
	}

	e.Base = s.Checkpoint()
	fallback, hasFallback := s.Fallback()
	if e.Halt != nil && e.Base.GetTick() >= e.Halt.Tick {
		e.Base = fallback
	} else if !needed && len(newcomers) == 0 {
		if !hasFallback || s.Start.Base.GetId() != e.Base.GetId() {
			return nil // The world waits for a node that has the missing shards.
		}
		e.Base = fallback
		l.cfg.Logger.Warn().Uint64("tick", fallback.GetTick()).Msg("the latest checkpoint is incomplete; going back to the one before")
	}
	for _, p := range s.Layout.Peers {
		if !slices.Contains(survivors, p) && len(survivors) > 0 {
			l.cfg.Logger.Warn().Str("peer", p.Name).Bool("link", p.Boot == evicted).Msg("evicting a node")
		}
	}
	return l.epoch(e, slices.Concat(survivors, newcomers))
}

// start begins the world once the nodes that it expects are there and vote.
func (l *leader) start() *throngv1.LogEntry {
	peers := l.newcomers(nil)
	voters := 0
	for _, p := range peers {
		if l.log.role(p.Id) == Voter {
			voters++
		}
	}
	if expect := max(1, int(l.state.Expect)); len(peers) < expect || voters < min(expect, MaxVoters) {
		return nil
	}
	return l.epoch(&throngv1.LogEpoch{Base: l.state.Checkpoint()}, peers)
}

// epoch completes the entry for a new epoch. Shards stay with the node of the same name, if there is one.
func (l *leader) epoch(e *throngv1.LogEpoch, peers []*throngv1.ClusterPeer) *throngv1.LogEntry {
	slices.SortFunc(peers, func(a, b *throngv1.ClusterPeer) int { return cmp.Compare(a.Name, b.Name) })
	targets := l.targets(peers)
	if l.state.Epoch == 0 {
		e.Layout = layout(peers, placement.Spread(l.world.Shards(), targets))
	} else {
		e.Layout = layout(peers, placement.Adopt(l.ownersAmong(peers), l.costs(), targets))
	}
	if len(l.state.Schema) == 0 || len(l.schemaDiff) > 0 {
		e.Schema = l.schemaJSON
	}
	e.Published = l.published()
	l.troubles, l.balancing.plan = nil, nil
	return &throngv1.LogEntry{Kind: &throngv1.LogEntry_Epoch{Epoch: e}}
}

// grace doubles with each recent recovery, so that a cluster under strain does not evict its way to a standstill.
func (l *leader) grace() time.Duration { return Grace << min(len(l.seen.recoveries), 4) }

// lost reports whether a peer is gone. Gossip does not decide that: when it has given
// the process up too, the leader merely need not wait any longer than the least.
func (l *leader) lost(p *throngv1.ClusterPeer) bool {
	silence := l.silence(p.Boot)
	if slices.Contains(l.sighted, p.Boot) {
		return silence > l.grace()+liveFor || l.superseded(p)
	}
	return silence > Grace || l.superseded(p)
}

// superseded reports whether a process has fallen silent, and another has taken its folder or name.
func (l *leader) superseded(p *throngv1.ClusterPeer) bool {
	old := l.byBoot[p.Boot]
	if old == l.own || old != nil && l.silence(p.Boot) < 3*heartbeatEvery {
		return false
	}
	return slices.ContainsFunc(l.all, func(n *contact) bool {
		newer := old == nil || n.first.After(old.heard)
		return n != old && l.live(n) && newer && (n.Peer.Id == p.Id || old != nil && n.Peer.Name == p.Name && !l.live(old))
	})
}

// brokenLink finds two living nodes of which one has not had what it needs from the other for
// too long. Gossip sees nothing wrong there, as it routes around the link. It returns the end to evict.
func (l *leader) brokenLink() (evict uint64, found bool) {
	now, before := l.env.Now(), l.troubles
	l.troubles = nil
	ends := map[uint64]int{}
	var worst link
	note := func(k link, place uint64) {
		t, known := before[k]
		if !known || t.place != place || t.since.Before(l.awake) {
			t = trouble{now, place}
		}
		if l.troubles == nil {
			l.troubles = map[link]trouble{}
		}
		l.troubles[k] = t
		ends[k.to]++
		ends[k.from]++
		if now.Sub(t.since) > l.grace() && !found {
			worst, found = k, true
		}
	}
	for _, p := range l.state.Layout.Peers {
		node := l.byBoot[p.Boot]
		if !l.live(node) {
			continue
		}
		for _, from := range l.unheardBy(node) {
			note(link{p.Boot, from}, 0)
		}
		if node != l.own && node.LogIndex < l.state.Index {
			note(link{p.Boot, 0}, node.LogIndex) // The log does not reach it.
		}
	}
	if !found {
		return 0, false
	}
	switch {
	case worst.from == 0 || worst.from == l.boot:
		return worst.to, true
	case worst.to == l.boot || ticklog.PeerIndex(l.state.Layout, worst.from) < 0 || ends[worst.from] > ends[worst.to]:
		return worst.from, true
	}
	return worst.to, true
}

// unheardBy lists the nodes whose heartbeats do not reach a peer, or whose batch does not though they have sent it.
func (l *leader) unheardBy(node *contact) (boots []uint64) {
	for _, p := range l.state.Layout.Peers {
		if l.live(l.byBoot[p.Boot]) && !slices.Contains(node.Hears, p.Boot) {
			boots = append(boots, p.Boot)
		}
	}
	if node.Epoch != l.state.Epoch {
		return boots
	}
	for _, boot := range node.Awaiting {
		sender := l.byBoot[boot]
		if l.live(sender) && !parcel.KeyOf(sender.Position).Before(parcel.KeyOf(node.Position)) ||
			ticklog.PeerIndex(l.state.Layout, boot) < 0 && (!l.live(sender) || !sender.Active) {
			boots = append(boots, boot)
		}
	}
	return boots
}

// reportedHalt returns the earliest panic that a peer reports, or a halt for a tick that keeps killing processes.
func (l *leader) reportedHalt() (halt *throngv1.Halt, rewrites bool) {
	s := l.state
	for _, p := range s.Layout.Peers {
		node := l.current(p)
		if node == nil || node.Halt == nil {
			continue
		}
		rewrites = rewrites || node.HaltRewrites
		if halt == nil || cmp.Or(cmp.Compare(node.Halt.Tick, halt.Tick), cmp.Compare(node.Halt.Shard, halt.Shard)) < 0 {
			halt = node.Halt
		}
	}
	for i, death := range s.Deaths {
		// Two deaths in the replay of a tick make three with the one that caused the replay.
		if halt == nil && slices.ContainsFunc(s.Deaths[:i], func(d *throngv1.LogDeath) bool { return d.Tick == death.Tick }) {
			halt = &throngv1.Halt{Tick: death.Tick, Shard: -1, Node: death.Node,
				Message: fmt.Sprintf("three processes have died in this tick, the last on node %s; its log may say why", death.Node)}
		}
	}
	return halt, rewrites
}

// newDeath returns a death that a restarted node reports and the state lacks. One epoch counts once, however many died in it.
func (l *leader) newDeath() *throngv1.LogDeath {
	s := l.state
	for _, node := range l.all {
		d := node.Death
		if d == nil || !l.ours(node) || !l.live(node) || d.Epoch < s.DeathsFrom || d.Tick <= s.Checkpoint().GetTick() || d.Tick > s.Head() {
			continue
		}
		if n := len(s.Deaths); n == 0 || d.Epoch > s.Deaths[n-1].Epoch {
			return d
		}
	}
	return nil
}
