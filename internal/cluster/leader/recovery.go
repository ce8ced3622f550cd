package leader

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/throng-sim/throng/internal/cluster/env"
	"github.com/throng-sim/throng/internal/cluster/membership"
	"github.com/throng-sim/throng/internal/cluster/ticklog"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

// recovery starts epochs. Every fault has the same cure: the peers that remain load a checkpoint
// and replay. So it only has to choose when, with whom, and from which checkpoint.
type recovery struct {
	view
	newcomers func(peers []*throngv1.ClusterPeer) []*throngv1.ClusterPeer
	place     func(peers []*throngv1.ClusterPeer) *throngv1.ClusterLayout
	migrator  *migrator

	detector detector
	// since is when this node began to lead.
	since time.Time
	// asked has, by ID, the last process of each node for whose sake the latest checkpoint was tried again.
	asked map[string]uint64
}

// recover starts the first epoch, or a new one if the world cannot go on as it is.
func (r *recovery) recover() *throngv1.LogEntry {
	s := r.state
	if s.Epoch == 0 {
		return r.start()
	}
	if death := r.newDeath(); death != nil {
		return &throngv1.LogEntry{Kind: &throngv1.LogEntry_Death{Death: death}}
	}
	e := &throngv1.LogEpoch{}
	survivors := slices.DeleteFunc(slices.Clone(s.Layout.Peers), r.detector.lost)
	evicted, broken := r.detector.brokenLink()
	survivors = slices.DeleteFunc(survivors, func(p *throngv1.ClusterPeer) bool { return p.Boot == evicted })
	e.Halt, e.Rewrites = r.reportedHalt()
	e.Diverged = r.reportedDivergence()
	e.Rewrites = e.Rewrites || e.Diverged != nil
	needed := len(survivors) < len(s.Layout.Peers) || broken || e.Halt != nil || e.Diverged != nil
	if !needed && r.migrator.failed() {
		needed, e.Orderly = true, true
	}
	missing := slices.ContainsFunc(survivors, func(p *throngv1.ClusterPeer) bool {
		return r.roster.Current(p) != nil && len(r.roster.Current(p).MissingShards) > 0
	})
	if !needed && !missing {
		r.migrator.strandedAt = time.Time{}
		return nil
	}
	// Wait until each peer is known to be alive or dead, so that one recovery does for all.
	if slices.ContainsFunc(survivors, func(p *throngv1.ClusterPeer) bool { return !r.roster.Live(r.roster.ByBoot(p.Boot)) }) {
		return nil
	}
	newcomers := r.newcomers(survivors)
	// After a restart of all nodes, give the rest a moment, so that shards stay where their files are.
	if len(survivors) == 0 && (len(newcomers) == 0 || len(newcomers) < len(s.Members) && r.env.Now().Sub(r.since) < membership.Grace) {
		return nil
	}

	e.Base = s.Checkpoint()
	fallback, hasFallback := s.Fallback()
	if e.Halt != nil && e.Base.GetTick() >= e.Halt.Tick {
		e.Base = fallback
	} else if !needed && len(newcomers) == 0 && !r.holderIsBack(e.Base) {
		if !hasFallback || s.Start.Base.GetId() != e.Base.GetId() {
			return nil // The world waits for a node that has the missing shards.
		}
		e.Base = fallback
		r.logger.Warn().Uint64("tick", fallback.GetTick()).Msg("the latest checkpoint is incomplete; going back to the one before")
	}
	peers := r.migrator.staff(e, slices.Concat(survivors, newcomers))
	if peers == nil {
		return nil
	}
	for _, p := range s.Layout.Peers {
		if !slices.Contains(survivors, p) && len(survivors) > 0 {
			r.logger.Warn().Str("peer", p.Name).Bool("link", p.Boot == evicted).Msg("evicting a node")
		}
	}
	return r.epoch(e, peers)
}

// holderIsBack reports, once for each process, that the world has given up on the latest checkpoint though a node
// with files of it lives. One that is being removed is no newcomer, but can still send them.
func (r *recovery) holderIsBack(latest *throngv1.CheckpointManifest) bool {
	if r.state.Start.Base.GetId() == latest.GetId() {
		return false
	}
	for _, p := range latest.GetLayout().GetPeers() {
		if node := r.roster.LiveByID(p.Id); node != nil && ticklog.PeerIndex(r.state.Layout, node.Boot()) < 0 && r.asked[p.Id] != node.Boot() {
			if r.asked == nil {
				r.asked = map[string]uint64{}
			}
			r.asked[p.Id] = node.Boot()
			return true
		}
	}
	return false
}

// start begins the world once the nodes that it expects are there and vote.
func (r *recovery) start() *throngv1.LogEntry {
	peers := r.newcomers(nil)
	voters := 0
	for _, p := range peers {
		if r.roster.Log().Role(p.Id) == env.Voter {
			voters++
		}
	}
	if expect := max(1, int(r.state.Expect)); len(peers) < expect || voters < min(expect, membership.MaxVoters) {
		return nil
	}
	return r.epoch(&throngv1.LogEpoch{Base: r.state.Checkpoint(), Schema: r.migrator.own().Schema}, peers)
}

// epoch completes the entry for a new epoch.
func (r *recovery) epoch(e *throngv1.LogEpoch, peers []*throngv1.ClusterPeer) *throngv1.LogEntry {
	slices.SortFunc(peers, func(a, b *throngv1.ClusterPeer) int { return cmp.Compare(a.Name, b.Name) })
	e.Layout, e.Published = r.place(peers), r.published()
	r.detector.broken = nil
	return &throngv1.LogEntry{Kind: &throngv1.LogEntry_Epoch{Epoch: e}}
}

// published returns the last tick that subscribers may have seen, or nil if they have seen none.
func (r *recovery) published() *uint64 {
	s := r.state
	tick := s.Start.GetPublished()
	known := false
	for _, node := range r.roster.All() {
		if node.Published != nil && r.roster.Ours(node) && node.Epoch == s.Epoch {
			tick, known = max(tick, *node.Published), true
		}
	}
	switch {
	case s.Epoch == 0 && s.Checkpoint() != nil:
		return proto.Uint64(s.Checkpoint().Tick) // A restore shows the ticks of the backup's log.
	case s.Epoch == 0:
		return nil
	case !known:
		return proto.Uint64(s.Head())
	}
	return &tick
}

// reportedHalt returns the earliest panic that a peer reports, or a halt for a tick that keeps killing processes.
func (r *recovery) reportedHalt() (halt *throngv1.Halt, rewrites bool) {
	s := r.state
	for _, p := range s.Layout.Peers {
		node := r.roster.Current(p)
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

// reportedDivergence returns the earliest tick in which a peer's replay has differed, with all shards that did.
func (r *recovery) reportedDivergence() (first *throngv1.Divergence) {
	for _, p := range r.state.Layout.Peers {
		node := r.roster.Current(p)
		switch {
		case node == nil || node.Diverged == nil:
		case first == nil || node.Diverged.Tick < first.Tick:
			first = proto.CloneOf(node.Diverged)
		case node.Diverged.Tick == first.Tick:
			first.Shards = append(first.Shards, node.Diverged.Shards...)
		}
	}
	slices.Sort(first.GetShards())
	return first
}

// newDeath returns a death that a restarted node reports and the state lacks. One epoch counts once, however many died in it.
func (r *recovery) newDeath() *throngv1.LogDeath {
	s := r.state
	for _, node := range r.roster.All() {
		d := node.Death
		if d == nil || !r.roster.Ours(node) || !r.roster.Live(node) || d.Epoch < s.DeathsFrom || d.Tick <= s.Checkpoint().GetTick() || d.Tick > s.Head() {
			continue
		}
		if n := len(s.Deaths); n == 0 || d.Epoch > s.Deaths[n-1].Epoch {
			return d
		}
	}
	return nil
}
