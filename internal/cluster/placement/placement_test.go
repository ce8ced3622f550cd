package placement

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func free(int) bool { return false }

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
	if got := Spread(7, []int{0, 2, 5}); !slices.Equal(got, []int{0, 0, 0, 2, 2, 5, 5}) {
		t.Error(got)
	}
}

func TestANewNodeGetsItsShareAndNothingElseMoves(t *testing.T) {
	before := Spread(16, []int{0, 1, 2})
	after := Plan(before, nil, []int{0, 1, 2, 3}, free)
	if !slices.Equal(counts(after, 4), []int{4, 4, 4, 4}) || moves(before, after) != 4 {
		t.Error(after)
	}
}

func TestAdoptMovesOnlyTheHomeless(t *testing.T) {
	if got := Adopt([]int{0, 0, 0, 1, 2, Nowhere}, nil, []int{0, 1}); !slices.Equal(got, []int{0, 0, 0, 1, 1, 1}) {
		t.Error(got)
	}
}

func TestNoiseMovesNothingAndASkewDoes(t *testing.T) {
	owners, targets := Spread(8, []int{0, 1}), []int{0, 1}
	if got := Plan(owners, []float64{1.3, 1.2, 1.1, 1.2, 1, 0.9, 0.8, 1}, targets, free); !slices.Equal(got, owners) {
		t.Errorf("noise gave %v", got)
	}
	costs := []float64{9, 9, 1, 1, 1, 1, 1, 1}
	if got := Plan(owners, costs, targets, free); Peak(got, costs) != 12 {
		t.Errorf("a skew gave %v", got)
	}
	if got := Plan(owners, costs, targets, func(shard int) bool { return shard < 2 }); got[0] != 0 || got[1] != 0 {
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
		first := Plan(owners, costs, targets, free)
		if slices.ContainsFunc(first, func(node int) bool { return !slices.Contains(targets, node) }) {
			t.Fatalf("%v is not within %v", first, targets)
		}
		// The leader moves shards only for such a gain, so this is what keeps it from flapping.
		second := Plan(first, costs, targets, free)
		if Peak(first, costs) > Gain*Peak(second, costs) {
			first, second = second, Plan(second, costs, targets, free)
		}
		if Peak(first, costs) > Gain*Peak(second, costs) {
			t.Fatalf("plans for %v keep improving: %v, then %v", costs, first, second)
		}
	}
}
