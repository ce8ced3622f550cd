package leader

import (
	"time"

	"github.com/throng-sim/throng/internal/cluster/placement"
	"github.com/throng-sim/throng/internal/contract"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

// patience says when a better placement is worth its moves.
type patience struct {
	// The busiest node must stand to gain this factor, for some time. Shards then rest for a while.
	gain                  float64
	every, lasting, rests time.Duration
}

var (
	// The cells of a grid are few and large, and their costs change slowly.
	onAGrid = patience{placement.Gain, time.Second, 10 * time.Second, 30 * time.Second}
	// Territories that split are small enough to move at little cost. While time is short, they must keep up with the crowd.
	unhurried = patience{placement.Gain, 500 * time.Millisecond, time.Second, 3 * time.Second}
	pressed   = patience{1.04, 100 * time.Millisecond, 200 * time.Millisecond, 500 * time.Millisecond}
)

// skew is what the placer remembers of the load.
type skew struct {
	// since is zero while the load is even.
	checked, since, lastMove time.Time
	// following is set while the moves under way are for territories that have changed.
	following bool

	// atlas was made of a survey and a program.
	atlas   *placement.Atlas
	survey  *throngv1.Survey
	program contract.Program
	shards  int
}

// inUse counts the shards of a world that are no spares when it starts.
func inUse(world contract.Program) int {
	if s := world.Scenario(); s.World.Adapts() || s.Reshaped() {
		return min(s.World.Cells(), world.Shards())
	}
	return world.Shards()
}

// shards returns what is known of them.
func (pl *placer) shards(pinned func(shard int) bool) placement.Shards {
	s := placement.Shards{Costs: pl.costs(), Pinned: pinned, Atlas: pl.atlas()}
	s.ByCost = s.Costs != nil && pl.world().Scenario().World.Adapts()
	return s
}

// atlas returns nil for a grid that has never changed.
func (pl *placer) atlas() *placement.Atlas {
	k, world, n := &pl.skew, pl.world(), len(pl.state.Layout.Owners)
	s := world.Scenario()
	if !s.World.Adapts() && !s.Reshaped() {
		return nil
	}
	if k.survey != pl.roster.Survey() || k.program != world || k.shards != n {
		shards := make([]*throngv1.ShardStatus, n)
		for id := range shards {
			shards[id] = &throngv1.ShardStatus{Id: uint32(id)}
		}
		contract.DescribeTerritories(shards, s.World, pl.roster.Survey())
		k.atlas, k.survey, k.program, k.shards = placement.NewAtlas(shards, s.World), pl.roster.Survey(), world, n
	}
	return k.atlas
}

// costs returns each shard's working time in seconds, or nil if all of it is too little to matter.
func (pl *placer) costs() []float64 {
	costs := make([]float64, len(pl.state.Layout.Owners))
	var total time.Duration
	for shard, load := range pl.roster.Loads()[:len(costs)] {
		costs[shard] = load.Cost.Seconds()
		total += load.Cost
	}
	if total < time.Millisecond || !pl.fast && total < pl.period()/4 {
		return nil
	}
	return costs
}

func (pl *placer) patience(owners []int, s *placement.Shards) patience {
	switch {
	case !pl.world().Scenario().World.Adapts():
		return onAGrid
	case s.Costs != nil && (pl.fast || placement.Peak(owners, s.Costs) > pl.period().Seconds()/2):
		return pressed
	}
	return unhurried
}

// skewed reports whether moves have for some time promised to relieve the busiest node by a clear margin,
// or to bring neighbours together.
func (pl *placer) skewed(owners, targets []int) bool {
	k, now := &pl.skew, pl.env.Now()
	if now.Sub(k.checked) < pressed.every {
		return false
	}
	s := pl.shards(func(shard int) bool { return pl.state.Pins[uint32(shard)] != "" })
	p := pl.patience(owners, &s)
	if now.Sub(k.checked) < p.every {
		return false
	}
	k.checked = now
	if len(targets) < 2 || pl.state.Stalled(pl.state.Sealed+1) || !worthMoving(owners, targets, s, p.gain) {
		k.since = time.Time{}
	} else if k.since.IsZero() {
		k.since = now
	}
	if k.since.IsZero() || now.Sub(k.since) < p.lasting || now.Sub(k.lastMove) < p.rests {
		return false
	}
	k.since, k.following = time.Time{}, p != onAGrid
	return true
}

func worthMoving(owners, targets []int, s placement.Shards, gain float64) bool {
	weights := s.Costs
	if weights == nil && s.Atlas == nil {
		return false
	}
	if weights == nil {
		weights = s.Counts(len(owners))
	}
	plan := placement.Plan(owners, targets, s)
	return placement.Peak(owners, weights) > gain*placement.Peak(plan, weights) || s.Closer(plan, owners)
}
