package cluster

import (
	"cmp"
	"slices"
	"time"

	"github.com/throng-sim/throng/internal/cluster/placement"
	"github.com/throng-sim/throng/internal/cluster/ticklog"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

const (
	// moveEntities is how many entities move at one boundary, unless a single shard has more. It bounds the pause.
	moveEntities = 20_000
	// A skew must last this long before shards move for it, and this long after they last moved.
	skewFor     = 10 * time.Second
	skewCooling = 30 * time.Second
)

// balancing is the leader's progress toward an even load.
type balancing struct {
	// plan names the node that each shard should end on. It is made once, for planned, so that noise cannot keep shards moving.
	plan, planned             []string
	checked, skewed, lastMove time.Time
}

func layout(peers []*throngv1.ClusterPeer, owners []int) *throngv1.ClusterLayout {
	l := &throngv1.ClusterLayout{Peers: peers, Owners: make([]uint32, len(owners))}
	for shard, owner := range owners {
		l.Owners[shard] = uint32(owner)
	}
	return l
}

// targets picks the peers that may hold shards: those that stay or, failing that, whoever can.
func (l *leader) targets(peers []*throngv1.ClusterPeer) []int {
	for _, fit := range []func(*throngv1.ClusterPeer) bool{
		l.staying,
		func(p *throngv1.ClusterPeer) bool { return l.byBoot[p.Boot] != nil && !l.byBoot[p.Boot].Leaving },
	} {
		if targets := indexes(peers, fit); len(targets) > 0 {
			return targets
		}
	}
	return indexes(peers, func(*throngv1.ClusterPeer) bool { return true })
}

func indexes(peers []*throngv1.ClusterPeer, fit func(*throngv1.ClusterPeer) bool) (found []int) {
	for i, p := range peers {
		if fit(p) {
			found = append(found, i)
		}
	}
	return found
}

func indexOf(peers []*throngv1.ClusterPeer, name string) int {
	return slices.IndexFunc(peers, func(p *throngv1.ClusterPeer) bool { return p.Name == name })
}

// ownersAmong gives each shard's owner as an index into other peers, or placement.Nowhere.
func (l *leader) ownersAmong(peers []*throngv1.ClusterPeer) []int {
	now := l.state.Layout
	moved := make([]int, len(now.Peers))
	for i, p := range now.Peers {
		moved[i] = indexOf(peers, p.Name)
	}
	owners := make([]int, len(now.Owners))
	for shard, owner := range now.Owners {
		owners[shard] = moved[owner]
	}
	return owners
}

// costs returns each shard's working time in seconds, or nil if all of it is too little to matter.
func (l *leader) costs() []float64 {
	costs := make([]float64, len(l.loads))
	var total time.Duration
	for shard, load := range l.loads {
		costs[shard] = load.cost.Seconds()
		total += load.cost
	}
	if total < time.Millisecond || !l.cfg.Fast && total < l.period()/4 {
		return nil
	}
	return costs
}

// place makes the next change of layout, once the last is complete: peers come and go, and a few shards move.
func (l *leader) place() *throngv1.LogEntry {
	s := l.state
	if l.holding || l.runOver() || !l.settled() {
		return nil
	}
	// Nodes that are stopped together do not hear of it at the same instant, and should not trade shards meanwhile.
	if !l.everyPeer(func(n *contact) bool { return !n.Leaving || l.env.Now().Sub(n.stayed) > 3*heartbeatEvery }) {
		return nil
	}
	peers := slices.DeleteFunc(slices.Clone(s.Layout.Peers), l.mayLeave)
	newcomers := l.newcomers(peers)
	peers = append(peers, newcomers...)
	slices.SortFunc(peers, func(a, b *throngv1.ClusterPeer) int { return cmp.Compare(a.Name, b.Name) })
	owners, targets := l.ownersAmong(peers), l.targets(peers)

	e := &throngv1.LogPlace{Unbalanced: s.Unbalanced || len(newcomers) > 0 || l.skewed(owners, targets)}
	moved, more := l.moveSome(owners, l.goal(peers, owners, targets, e.Unbalanced))
	if !more {
		e.Unbalanced, l.balancing.plan = false, nil
	}
	if moved > 0 || len(newcomers) > 0 || len(peers) != len(s.Layout.Peers) {
		e.Layout = layout(peers, owners)
		l.balancing.lastMove = l.env.Now()
		l.cfg.Logger.Info().Int("moves", moved).Strs("nodes", names(peers)).Msg("changing the placement")
	} else if e.Unbalanced == s.Unbalanced {
		return nil
	}
	return &throngv1.LogEntry{Kind: &throngv1.LogEntry_Place{Place: e}}
}

// mayLeave reports whether a peer that wants to go holds nothing that the others lack.
func (l *leader) mayLeave(p *throngv1.ClusterPeer) bool {
	s := l.state
	member := s.MemberByID(p.Id)
	return (l.byBoot[p.Boot].Leaving || member == nil || member.Removing) && s.PendingCheckpoint == nil && !s.CheckpointDue &&
		!slices.Contains(s.Layout.Owners, uint32(ticklog.PeerIndex(s.Layout, p.Boot))) && l.safe()
}

// goal returns where the shards should be: pinned ones on their node, none on a node that is going, and if asked, all in balance.
func (l *leader) goal(peers []*throngv1.ClusterPeer, owners, targets []int, balance bool) []int {
	s, b := l.state, &l.balancing
	goal := slices.Clone(owners)
	pinned := make([]bool, len(goal))
	for shard, node := range s.Pins {
		if i := indexOf(peers, node); slices.Contains(targets, i) {
			goal[shard], pinned[shard] = i, true
		}
	}
	if !balance {
		if slices.ContainsFunc(goal, func(owner int) bool { return !slices.Contains(targets, owner) }) {
			return placement.Adopt(goal, l.costs(), targets)
		}
		return goal
	}
	var among []string
	for _, i := range targets {
		among = append(among, peers[i].Name)
	}
	if b.plan == nil || !slices.Equal(b.planned, among) {
		b.plan, b.planned = nil, among
		for _, owner := range placement.Plan(goal, l.costs(), targets, func(shard int) bool { return pinned[shard] }) {
			b.plan = append(b.plan, peers[owner].Name)
		}
	}
	for shard, node := range b.plan {
		if !pinned[shard] {
			goal[shard] = indexOf(peers, node)
		}
	}
	return goal
}

// moveSome brings owners closer to a goal by as much as one boundary can take.
func (l *leader) moveSome(owners, goal []int) (moved int, more bool) {
	var entities uint64
	for shard := range owners {
		if owners[shard] == goal[shard] {
			continue
		}
		entities += l.loads[shard].entities
		if moved > 0 && entities > moveEntities {
			return moved, true
		}
		owners[shard] = goal[shard]
		moved++
	}
	return moved, false
}

// skewed reports whether moves have for some time promised to relieve the busiest node by a clear margin.
func (l *leader) skewed(owners, targets []int) bool {
	s, b, now := l.state, &l.balancing, l.env.Now()
	if now.Sub(b.checked) < time.Second {
		return false
	}
	b.checked = now
	costs := l.costs()
	pinned := func(shard int) bool { return s.Pins[uint32(shard)] != "" }
	if costs == nil || len(targets) < 2 || l.stalled(s.Sealed+1) ||
		placement.Peak(owners, costs) <= placement.Gain*placement.Peak(placement.Plan(owners, costs, targets, pinned), costs) {
		b.skewed = time.Time{}
	} else if b.skewed.IsZero() {
		b.skewed = now
	}
	if b.skewed.IsZero() || now.Sub(b.skewed) < skewFor || now.Sub(b.lastMove) < skewCooling {
		return false
	}
	b.skewed = time.Time{}
	return true
}
