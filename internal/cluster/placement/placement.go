// Package placement decides which node should hold each shard. Its functions are pure.
//
// Nodes are small numbers, and a placement gives the node of each shard. The targets are
// the nodes that may hold shards; a shard on any other node, or on [Nowhere], must move.
package placement

import (
	"cmp"
	"math"
	"slices"
)

// Nowhere is the node of a shard that has none.
const Nowhere = -1

// Gain is the factor by which the busiest node's load must fall before measured costs count.
// They are noisy, and below it an even count of shards is the better guess.
const Gain = 1.25

// Shards is what is known of the shards to place. Its zero value knows nothing.
type Shards struct {
	// Costs, if not nil, has each shard's working time.
	Costs []float64
	// ByCost says that an even count is no good guess, so that any gain counts.
	ByCost bool
	// Pinned, if not nil, tells the shards that stay where they are if that is a target.
	Pinned func(shard int) bool
	*Atlas
}

func (s *Shards) pinned(shard int) bool { return s.Pinned != nil && s.Pinned(shard) }

// Spread gives each target one block of the first shards, since neighbours trade the most mail. The rest are spares.
func Spread(shards, used int, targets []int) []int {
	owners := make([]int, shards)
	for shard := range owners {
		if shard < used {
			owners[shard] = targets[shard*len(targets)/used]
		} else {
			owners[shard] = dealt(shard, targets)
		}
	}
	return owners
}

// dealt is the place of a spare. Spares are used in the order of their numbers, so one split after another goes round the nodes.
func dealt(spare int, targets []int) int { return targets[spare%len(targets)] }

// Plan returns a placement that evens out the load with few moves, unless more would bring neighbours much closer together.
func Plan(owners []int, targets []int, s Shards) []int {
	return s.choose(len(owners), func(weights []float64) []int {
		plan := s.balance(s.adopt(owners, weights, targets), weights, targets)
		if s.Atlas == nil {
			return plan
		}
		regrouped := s.balance(s.regroup(plan, weights, targets), weights, targets)
		if s.Closer(regrouped, plan) && Peak(regrouped, weights) <= 1.05*Peak(plan, weights) {
			plan = regrouped
		}
		s.placeSpares(plan, weights, targets)
		return plan
	})
}

// Adopt is like Plan, but moves only the shards that must move.
func Adopt(owners []int, targets []int, s Shards) []int {
	return s.choose(len(owners), func(weights []float64) []int { return s.adopt(owners, weights, targets) })
}

// Peak is the load of the busiest node.
func Peak(owners []int, costs []float64) (peak float64) {
	for _, load := range loads(owners, costs) {
		peak = max(peak, load)
	}
	return peak
}

// Counts weighs every shard that is in use alike.
func (s *Shards) Counts(shards int) []float64 {
	counts := make([]float64, shards)
	for shard := range counts {
		if !s.spare(shard) {
			counts[shard] = 1
		}
	}
	return counts
}

// choose places by count and by cost, and takes the second only if it is clearly better.
func (s *Shards) choose(shards int, place func(weights []float64) []int) []int {
	weights := s.Counts(shards)
	byCount := place(weights)
	var total, used float64
	for shard, cost := range s.Costs {
		total, used = total+cost, used+weights[shard]
	}
	if total == 0 {
		return byCount
	}
	// The floor keeps idle shards spread out, for when they wake.
	for shard, cost := range s.Costs {
		weights[shard] *= 0.1 + cost*used/total
	}
	if byCost := place(weights); s.ByCost || Peak(byCost, s.Costs)*Gain < Peak(byCount, s.Costs) {
		return byCost
	}
	return byCount
}

func loads(owners []int, weights []float64) map[int]float64 {
	load := map[int]float64{}
	for shard, node := range owners {
		load[node] += weights[shard]
	}
	return load
}

// adopt gives each shard that must move, heaviest first, to the lightest target.
func (s *Shards) adopt(owners []int, weights []float64, targets []int) []int {
	owners = slices.Clone(owners)
	load := loads(owners, weights)
	var homeless []int
	for shard, node := range owners {
		if !slices.Contains(targets, node) {
			homeless = append(homeless, shard)
		}
	}
	slices.SortStableFunc(homeless, func(a, b int) int { return cmp.Compare(weights[b], weights[a]) })
	for _, shard := range homeless {
		node := slices.MinFunc(targets, func(a, b int) int { return cmp.Compare(load[a], load[b]) })
		if s.spare(shard) {
			node = dealt(shard, targets)
		}
		owners[shard] = node
		load[node] += weights[shard]
	}
	return owners
}

// balance moves shards to the lightest target for as long as that narrows a gap. Every move
// lowers the sum of the squared loads, so it ends.
func (s *Shards) balance(owners []int, weights []float64, targets []int) []int {
	load := loads(owners, weights)
	movable := map[int][]int{}
	for shard, node := range owners {
		if !s.pinned(shard) && !s.spare(shard) {
			movable[node] = append(movable[node], shard)
		}
	}
	nodes := slices.Clone(targets)
	for moved := true; moved; {
		moved = false
		slices.SortStableFunc(nodes, func(a, b int) int { return cmp.Compare(load[b], load[a]) })
		to := nodes[len(nodes)-1]
		for _, from := range nodes[:len(nodes)-1] {
			i := bestMove(movable[from], weights, load[from]-load[to], func(shard int) int { return s.pull(owners, shard, to) })
			if i < 0 {
				continue
			}
			shard := movable[from][i]
			movable[from], movable[to] = slices.Delete(movable[from], i, i+1), append(movable[to], shard)
			load[from] -= weights[shard]
			load[to] += weights[shard]
			owners[shard], moved = to, true
			break
		}
	}
	return owners
}

// bestMove returns the place of a shard that narrows a gap, or -1 if none does. Of those that their neighbours
// pull hardest, it is the one that comes closest to halving the gap.
func bestMove(shards []int, weights []float64, gap float64, pull func(shard int) int) int {
	best, left, hardest := -1, math.Inf(1), math.MinInt
	for i, shard := range shards {
		if weights[shard] >= 0.95*gap {
			continue
		}
		if after, p := math.Abs(gap-2*weights[shard]), pull(shard); p > hardest || p == hardest && after <= left {
			best, left, hardest = i, after, p
		}
	}
	return best
}
