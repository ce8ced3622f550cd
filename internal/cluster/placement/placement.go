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

// Spread gives each target one block of consecutive shards. Neighbours trade the most mail, and so stay together.
func Spread(shards int, targets []int) []int {
	owners := make([]int, shards)
	for shard := range owners {
		owners[shard] = targets[shard*len(targets)/shards]
	}
	return owners
}

// Plan returns a placement that evens out the load with few moves. It leaves a pinned
// shard where it is, if that is a target. Costs may be nil.
func Plan(owners []int, costs []float64, targets []int, pinned func(shard int) bool) []int {
	return choose(costs, len(owners), func(weights []float64) []int {
		return balance(adopt(owners, weights, targets), weights, targets, pinned)
	})
}

// Adopt is like Plan, but moves only the shards that must move.
func Adopt(owners []int, costs []float64, targets []int) []int {
	return choose(costs, len(owners), func(weights []float64) []int { return adopt(owners, weights, targets) })
}

// Peak is the load of the busiest node.
func Peak(owners []int, costs []float64) (peak float64) {
	for _, load := range loads(owners, costs) {
		peak = max(peak, load)
	}
	return peak
}

// choose places by count and by cost, and takes the second only if it is clearly better.
func choose(costs []float64, shards int, place func(weights []float64) []int) []int {
	byCount := place(slices.Repeat([]float64{1}, shards))
	var total float64
	for _, cost := range costs {
		total += cost
	}
	if total == 0 {
		return byCount
	}
	// The floor keeps idle shards spread out, for when they wake.
	weights := make([]float64, shards)
	for shard, cost := range costs {
		weights[shard] = 0.1 + cost*float64(shards)/total
	}
	if byCost := place(weights); Peak(byCost, costs)*Gain < Peak(byCount, costs) {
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
func adopt(owners []int, weights []float64, targets []int) []int {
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
		owners[shard] = node
		load[node] += weights[shard]
	}
	return owners
}

// balance moves shards to the lightest target for as long as that narrows a gap. Every move
// lowers the sum of the squared loads, so it ends.
func balance(owners []int, weights []float64, targets []int, pinned func(int) bool) []int {
	load := loads(owners, weights)
	movable := map[int][]int{}
	for shard, node := range owners {
		if !pinned(shard) {
			movable[node] = append(movable[node], shard)
		}
	}
	nodes := slices.Clone(targets)
	for moved := true; moved; {
		moved = false
		slices.SortStableFunc(nodes, func(a, b int) int { return cmp.Compare(load[b], load[a]) })
		to := nodes[len(nodes)-1]
		for _, from := range nodes[:len(nodes)-1] {
			i := bestMove(movable[from], weights, load[from]-load[to])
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

// bestMove returns the place of the shard that comes closest to halving a gap, or -1 if none narrows it.
func bestMove(shards []int, weights []float64, gap float64) int {
	best, left := -1, math.Inf(1)
	for i, shard := range shards {
		if after := math.Abs(gap - 2*weights[shard]); weights[shard] < 0.95*gap && after <= left {
			best, left = i, after
		}
	}
	return best
}
