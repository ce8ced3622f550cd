package placement

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/throng-sim/throng/internal/contract"
	"github.com/throng-sim/throng/internal/scenario"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

func counts(owners []int, nodes int) []int {
	n := make([]int, nodes)
	for _, owner := range owners {
		n[owner]++
	}
	return n
}

func moves(a, b []int) (n int) {
	for shard := range a {
		if a[shard] != b[shard] {
			n++
		}
	}
	return n
}

func TestSpreadKeepsNeighboursTogether(t *testing.T) {
	if got := Spread(7, 7, []int{0, 2, 5}); !slices.Equal(got, []int{0, 0, 0, 2, 2, 5, 5}) {
		t.Error(got)
	}
}

func TestANewNodeGetsItsShareAndNothingElseMoves(t *testing.T) {
	before := Spread(16, 16, []int{0, 1, 2})
	after := Plan(before, []int{0, 1, 2, 3}, Shards{})
	if !slices.Equal(counts(after, 4), []int{4, 4, 4, 4}) || moves(before, after) != 4 {
		t.Error(after)
	}
}

func TestAdoptMovesOnlyTheHomeless(t *testing.T) {
	if got := Adopt([]int{0, 0, 0, 1, 2, Nowhere}, []int{0, 1}, Shards{}); !slices.Equal(got, []int{0, 0, 0, 1, 1, 1}) {
		t.Error(got)
	}
}

func TestNoiseMovesNothingAndASkewDoes(t *testing.T) {
	owners, targets := Spread(8, 8, []int{0, 1}), []int{0, 1}
	if got := Plan(owners, targets, Shards{Costs: []float64{1.3, 1.2, 1.1, 1.2, 1, 0.9, 0.8, 1}}); !slices.Equal(got, owners) {
		t.Errorf("noise gave %v", got)
	}
	costs := []float64{9, 9, 1, 1, 1, 1, 1, 1}
	if got := Plan(owners, targets, Shards{Costs: costs}); Peak(got, costs) != 12 {
		t.Errorf("a skew gave %v", got)
	}
	if got := Plan(owners, targets, Shards{Costs: costs, Pinned: func(shard int) bool { return shard < 2 }}); got[0] != 0 || got[1] != 0 {
		t.Errorf("pinned shards moved: %v", got)
	}
}

func TestAPlanUsesOnlyTargetsAndAnotherGainsLittle(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		owners, costs := make([]int, 1+r.IntN(40)), []float64(nil)
		for shard := range owners {
			owners[shard], costs = r.IntN(7)-1, append(costs, r.ExpFloat64()*r.ExpFloat64())
		}
		targets := r.Perm(6)[:1+r.IntN(6)]
		first := Plan(owners, targets, Shards{Costs: costs})
		if slices.ContainsFunc(first, func(node int) bool { return !slices.Contains(targets, node) }) {
			t.Fatalf("%v is not within %v", first, targets)
		}
		// The leader moves shards only for such a gain, so this is what keeps it from flapping.
		second := Plan(first, targets, Shards{Costs: costs})
		if Peak(first, costs) > Gain*Peak(second, costs) {
			first, second = second, Plan(second, targets, Shards{Costs: costs})
		}
		if Peak(first, costs) > Gain*Peak(second, costs) {
			t.Fatalf("plans for %v keep improving: %v, then %v", costs, first, second)
		}
	}
}

// square returns the atlas of a grid of side by side territories, followed by some spares.
func square(side, spares int) *Atlas {
	shards := make([]*throngv1.ShardStatus, side*side+spares)
	for id := range shards {
		shards[id] = &throngv1.ShardStatus{Id: uint32(id)}
	}
	w := scenario.World{Size: [2]float64{100, 100}, Shards: [2]int{side, side}}
	contract.DescribeTerritories(shards, w, nil)
	return NewAtlas(shards, w)
}

func TestScatteredNeighboursAreBroughtTogetherAndThenStay(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 4))
	for range 100 {
		targets := r.Perm(6)[:2+r.IntN(4)]
		s, owners := Shards{Atlas: square(8, 12), ByCost: true}, make([]int, 76)
		for shard := range owners {
			owners[shard], s.Costs = targets[r.IntN(len(targets))], append(s.Costs, 0)
			if shard < 64 {
				s.Costs[shard] = 1 + r.Float64()
			}
		}
		plan := Plan(owners, targets, s)
		var total float64
		for _, cost := range s.Costs {
			total += cost
		}
		if 5*s.Borders(plan) > 3*s.Borders(owners) || Peak(plan, s.Costs) > 1.08*total/float64(len(targets)) {
			t.Fatalf("on %d nodes, %d borders have become %d, with a peak of %v in %v", len(targets), s.Borders(owners), s.Borders(plan), Peak(plan, s.Costs), total)
		}
		if again := Plan(plan, targets, s); s.Closer(again, plan) {
			t.Fatalf("%v is followed by %v", plan, again)
		}
		if spares := counts(plan[65:], 6); slices.Max(spares) > 11/len(targets)+1 {
			t.Fatalf("the spares are dealt as %v", spares)
		}
	}
}

func TestSparesDoNotCountAsLoadAndTheNextGoesToTheLightestNode(t *testing.T) {
	s := Shards{Atlas: square(3, 23)}
	plan := Plan(make([]int, 32), []int{0, 1}, s)
	used := counts(plan[:9], 2)
	if slices.Min(used) != 4 || used[plan[9]] != 4 {
		t.Errorf("got %v", plan)
	}
}
