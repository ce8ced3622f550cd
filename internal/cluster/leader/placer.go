package leader

import (
	"cmp"
	"slices"
	"time"

	"github.com/rs/zerolog"

	"github.com/throng-sim/throng/internal/cluster/membership"
	"github.com/throng-sim/throng/internal/cluster/placement"
	"github.com/throng-sim/throng/internal/cluster/ticklog"
	"github.com/throng-sim/throng/internal/contract"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

const (
	// moveEntities is how many entities move at one boundary, unless a single shard has more. It bounds the pause.
	moveEntities = 20_000
)

// placer turns the goals of package placement into entries, a few moves at a time.
type placer struct {
	view
	fast      bool
	period    func() time.Duration
	world     func() contract.Program
	newcomers func(peers []*throngv1.ClusterPeer) []*throngv1.ClusterPeer

	// plan names the node that each shard should end on. It is made once for the nodes in
	// planned, so that noise in the costs cannot keep shards moving.
	plan, planned []string
	skew          skew
	// slow lists the peers that were slow at the last look.
	slow []uint64
}

func newPlacement(peers []*throngv1.ClusterPeer, owners []int) *throngv1.ClusterLayout {
	l := &throngv1.ClusterLayout{Peers: peers, Owners: make([]uint32, len(owners))}
	for shard, owner := range owners {
		l.Owners[shard] = uint32(owner)
	}
	return l
}

// placeEpoch places the shards for a new epoch. They stay with the node of the same name, if there
// is one, since its disk has their checkpoint.
func (pl *placer) placeEpoch(peers []*throngv1.ClusterPeer) *throngv1.ClusterLayout {
	pl.plan = nil
	targets := pl.shardTargets(peers)
	if pl.state.Epoch == 0 {
		return newPlacement(peers, placement.Spread(pl.world().Shards(), inUse(pl.world()), targets))
	}
	return newPlacement(peers, placement.Adopt(pl.ownersAmong(peers), targets, pl.shards(nil)))
}

// place makes the next change of placement, once the last is complete: peers come and go, and a few shards move.
func (pl *placer) place(stopping bool) *throngv1.LogEntry {
	s := pl.state
	if stopping || s.PendingRevision != nil || s.Migration != nil || pl.roster.RunOver() || !pl.roster.Settled() {
		return nil
	}
	// Nodes that are stopped together do not hear of it at the same instant, and should not trade shards meanwhile.
	if !pl.roster.EveryPeer(func(n *membership.Contact) bool {
		return !n.Leaving || pl.env.Now().Sub(n.Stayed) > 3*membership.HeartbeatEvery
	}) {
		return nil
	}
	peers := slices.DeleteFunc(slices.Clone(s.Layout.Peers), pl.mayLeave)
	// A peer that had no part in a migration may have the new schema all the same.
	fitted := slices.ContainsFunc(peers, func(p *throngv1.ClusterPeer) bool { return p.Idle && pl.fitsNow(p) })
	if fitted {
		peers = markIdle(peers, func(p *throngv1.ClusterPeer) bool { return p.Idle && !pl.fitsNow(p) })
	}
	newcomers := pl.newcomers(peers)
	peers = append(peers, newcomers...)
	slices.SortFunc(peers, func(a, b *throngv1.ClusterPeer) int { return cmp.Compare(a.Name, b.Name) })
	owners, targets := pl.ownersAmong(peers), pl.shardTargets(peers)

	e := &throngv1.LogPlace{Unbalanced: pl.regained(peers) || s.Unbalanced || fitted || len(newcomers) > 0 || pl.skewed(owners, targets)}
	moved, more := pl.moveSome(owners, pl.goal(peers, owners, targets, e.Unbalanced))
	following := pl.skew.following
	pl.skew.following = following && more
	if !more {
		e.Unbalanced, pl.plan = false, nil
	}
	if moved > 0 || fitted || len(newcomers) > 0 || len(peers) != len(s.Layout.Peers) {
		e.Layout = newPlacement(peers, owners)
		pl.skew.lastMove = pl.env.Now()
		level := zerolog.InfoLevel
		if following && len(newcomers) == 0 && len(peers) == len(s.Layout.Peers) {
			level = zerolog.DebugLevel // Shards that follow a crowd move all the time.
		}
		pl.logger.WithLevel(level).Int("moves", moved).Strs("nodes", ticklog.Names(peers)).Msg("changing the placement")
	} else if e.Unbalanced == s.Unbalanced {
		return nil
	}
	return &throngv1.LogEntry{Kind: &throngv1.LogEntry_Place{Place: e}}
}

// mayLeave reports whether a peer that wants to go holds nothing that the others lack.
func (pl *placer) mayLeave(p *throngv1.ClusterPeer) bool {
	s := pl.state
	member := s.MemberByID(p.Id)
	return (pl.roster.ByBoot(p.Boot).Leaving || member == nil || member.Removing) && s.PendingCheckpoint == nil && !s.CheckpointDue &&
		!slices.Contains(s.Layout.Owners, uint32(ticklog.PeerIndex(s.Layout, p.Boot))) && pl.roster.Safe()
}

// goal returns where the shards should be: pinned ones on their node, none on a node that is going, and if asked, all in balance.
func (pl *placer) goal(peers []*throngv1.ClusterPeer, owners, targets []int, balance bool) []int {
	s := pl.state
	goal := slices.Clone(owners)
	pinned := make([]bool, len(goal))
	for shard, node := range s.Pins {
		if i := indexOf(peers, node); slices.Contains(pl.holders(peers), i) {
			goal[shard], pinned[shard] = i, true
		}
	}
	if !balance {
		if slices.ContainsFunc(goal, func(owner int) bool { return !slices.Contains(targets, owner) }) {
			for shard, owner := range placement.Adopt(goal, targets, pl.shards(nil)) {
				if !pinned[shard] {
					goal[shard] = owner
				}
			}
		}
		return goal
	}
	var among []string
	for _, i := range targets {
		among = append(among, peers[i].Name)
	}
	if len(pl.plan) != len(goal) || !slices.Equal(pl.planned, among) {
		pl.plan, pl.planned = nil, among
		for _, owner := range placement.Plan(goal, targets, pl.shards(func(shard int) bool { return pinned[shard] })) {
			pl.plan = append(pl.plan, peers[owner].Name)
		}
	}
	for shard, node := range pl.plan {
		if !pinned[shard] {
			goal[shard] = indexOf(peers, node)
		}
	}
	return goal
}

// moveSome brings owners closer to a goal by as much as one boundary can take.
func (pl *placer) moveSome(owners, goal []int) (moved int, more bool) {
	var entities uint64
	for shard := range owners {
		if owners[shard] == goal[shard] {
			continue
		}
		entities += pl.roster.Loads()[shard].Entities
		if moved > 0 && entities > moveEntities {
			return moved, true
		}
		owners[shard] = goal[shard]
		moved++
	}
	return moved, false
}

// ownersAmong gives each shard's owner as an index into other peers, or placement.Nowhere.
func (pl *placer) ownersAmong(peers []*throngv1.ClusterPeer) []int {
	now := pl.state.Layout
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

// regained reports whether a peer has stopped being slow, and so should get its share again.
func (pl *placer) regained(peers []*throngv1.ClusterPeer) (found bool) {
	before := pl.slow
	pl.slow = nil
	for _, p := range peers {
		if pl.roster.ByBoot(p.Boot).IsSlow(membership.SlowNode) {
			pl.slow = append(pl.slow, p.Boot)
		} else if slices.Contains(before, p.Boot) {
			found = true
		}
	}
	return found
}

// shardTargets picks the peers that should hold shards. A slow one gets none while another can take them.
func (pl *placer) shardTargets(peers []*throngv1.ClusterPeer) []int {
	quick := indexes(peers, func(p *throngv1.ClusterPeer) bool {
		return !p.Idle && pl.roster.Staying(p) && !pl.roster.ByBoot(p.Boot).IsSlow(membership.SlowNode)
	})
	if len(quick) > 0 {
		return quick
	}
	return pl.holders(peers)
}

// holders picks the peers that may hold shards.
func (pl *placer) holders(peers []*throngv1.ClusterPeer) []int {
	able := slices.DeleteFunc(slices.Clone(peers), (*throngv1.ClusterPeer).GetIdle)
	targets := pl.chooseTargets(able)
	for i, target := range targets {
		targets[i] = slices.Index(peers, able[target])
	}
	return targets
}

// chooseTargets picks the peers that may hold copies: those that stay or, failing that, whoever can.
func (v *view) chooseTargets(peers []*throngv1.ClusterPeer) []int {
	for _, fit := range []func(*throngv1.ClusterPeer) bool{
		v.roster.Staying,
		func(p *throngv1.ClusterPeer) bool {
			return v.roster.ByBoot(p.Boot) != nil && !v.roster.ByBoot(p.Boot).Leaving
		},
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
