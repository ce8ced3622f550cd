package partition

import (
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/throng-sim/throng/internal/scenario"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

func world(size [2]float64, grid [2]int, margin float64, split scenario.Split) scenario.World {
	return scenario.World{Size: size, Shards: grid, Margin: margin, Split: split}
}

// scramble obeys random orders, with random cuts.
func scramble(t *testing.T, r *rand.Rand, m *Map) *Map {
	for tick := range uint64(r.IntN(30)) {
		var orders, passed []*throngv1.CutInput
		weighings := map[int]*throngv1.Weighing{}
		for range 1 + r.IntN(4) {
			shard, axis := r.IntN(m.world.Usable()), r.IntN(2)
			orders = append(orders, &throngv1.CutInput{Shard: uint32(shard), Merge: r.IntN(4) == 0})
			bounds, _ := m.Bounds(shard)
			from, to := bounds.along(axis)
			weighings[shard] = &throngv1.Weighing{Cut: &throngv1.Cut{Axis: uint32(axis), At: from + r.Float64()*(to-from)}}
		}
		for i, refusal := range m.Check(orders) {
			if refusal == nil {
				passed = append(passed, orders[i])
			}
		}
		next := m.Decide(tick, false, passed, weighings).Next
		if (next != nil) != (passed != nil) {
			t.Fatalf("the orders %v have made the map %v", passed, next)
		}
		if next == nil {
			continue
		}
		var err error
		if m, err = m.Read(next.Proto()); err != nil || !maps.Equal(m.leaves, next.leaves) {
			t.Fatalf("%v does not read as it was: %v", next.Proto(), err)
		}
	}
	return m
}

func TestEveryPositionHasOneOwnerAndTheRightWatchers(t *testing.T) {
	r, cuts := rand.New(rand.NewPCG(1, 1)), 0
	for range 300 {
		size, grid := [2]float64{1 + 999*r.Float64(), 1 + 999*r.Float64()}, [2]int{1 + r.IntN(5), 1 + r.IntN(5)}
		w := world(size, grid, math.Pow(r.Float64(), 6)*min(size[0], size[1])/2, scenario.Split{MaxShards: grid[0]*grid[1] + 20})
		w.Wrap = r.IntN(2) == 0
		m := scramble(t, r, New(w))
		cuts += len(m.leaves) - len(m.trees)
		for range 100 {
			x, y := (3*r.Float64()-1)*size[0], (3*r.Float64()-1)*size[1]
			if b, ok := m.Bounds(r.IntN(w.Usable())); ok && r.IntN(2) == 0 { // on a border, or one step before it
				x = math.Nextafter(b.MaxX, b.MaxX-float64(r.IntN(2)))
			}
			x, y = m.Normalize(x, y)
			checkPosition(t, m, x, y)
		}
		for shard, l := range m.leaves {
			cell := m.cellBounds(l.cell)
			for axis := range 2 {
				from, to := l.bounds.along(axis)
				if first, last := cell.along(axis); to-from < min(0.999*leastMargins*m.Margin, last-first) {
					t.Fatalf("shard %d has %v, with a margin of %v", shard, l.bounds, m.Margin)
				}
			}
		}
	}
	if cuts < 500 {
		t.Errorf("only %d cuts were tried", cuts)
	}
}

func checkPosition(t *testing.T, m *Map, x, y float64) {
	watchers := m.AppendWatchers(nil, x, y)
	for shard := range m.world.Usable() {
		territory, interior := m.Territory(shard), m.Interior(shard)
		if territory.Contains(x, y) != (m.Locate(x, y) == shard) {
			t.Fatalf("%v: (%v, %v) is located in %d; territory of %d is %v", m.Proto(), x, y, m.Locate(x, y), shard, territory)
		}
		if watches := slices.Contains(watchers, shard); sees(m, shard, x, y, 0) && !watches || watches && !sees(m, shard, x, y, 1e-6) {
			t.Fatalf("%v: watchers of (%v, %v) are %v; shard %d disagrees", m.Proto(), x, y, watchers, shard)
		}
		if interior.Contains(x, y) && len(watchers) != 1 {
			t.Fatalf("%v: (%v, %v) is in the interior, yet %v watch it", m.Proto(), x, y, watchers)
		}
	}
	slices.Sort(watchers)
	if len(slices.Compact(slices.Clone(watchers))) != len(watchers) {
		t.Fatalf("a watcher is listed twice: %v", watchers)
	}
}

func sees(m *Map, shard int, x, y, slack float64) bool {
	sight := m.Sight(shard).Grow(slack)
	for dx := -1.0; dx <= 1; dx++ {
		for dy := -1.0; dy <= 1; dy++ {
			if (m.Wrap || dx == 0 && dy == 0) && sight.Contains(x+dx*m.Size[0], y+dy*m.Size[1]) {
				return true
			}
		}
	}
	return false
}

func TestADamagedMapIsRefusedOrSound(t *testing.T) {
	r, refused := rand.New(rand.NewPCG(3, 3)), 0
	bare := New(world([2]float64{100, 100}, [2]int{2, 2}, 1, scenario.Split{MaxShards: 12}))
	for range 1000 {
		stored := proto.CloneOf(scramble(t, r, bare).Proto())
		if stored == nil {
			continue
		}
		switch p := stored.Parts[r.IntN(len(stored.Parts))]; r.IntN(4) {
		case 0:
			p.Shard = r.Uint32N(14)
		case 1:
			p.Cut = &throngv1.Cut{Axis: r.Uint32N(3), At: []float64{math.NaN(), -1, 30, 70}[r.IntN(4)]}
		case 2:
			stored.Cells[0] = r.Uint32N(6)
		case 3:
			stored.Parts = stored.Parts[1:]
		}
		m, err := bare.Read(stored)
		if err != nil {
			refused++
			continue
		}
		for range 20 {
			checkPosition(t, m, 100*r.Float64(), 100*r.Float64())
		}
	}
	if refused < 500 {
		t.Errorf("only %d were refused", refused)
	}
}

// follow weighs points until a tick, and returns the map, how often it has changed, and what was stuck at the end.
func follow(m *Map, from, until uint64, points func(tick uint64) []Point) (_ *Map, changes int, stuck map[int]string) {
	peaks := make([]uint64, m.world.Usable())
	for tick := from; tick < until; tick += 8 {
		samples, weighings := map[int][2][]float64{}, map[int]*throngv1.Weighing{}
		for _, p := range points(tick) {
			shard := m.Locate(p[0], p[1])
			samples[shard] = [2][]float64{append(samples[shard][0], p[0]), append(samples[shard][1], p[1])}
		}
		for shard := range peaks {
			weight := uint64(len(samples[shard][0])) * Unit
			if peaks[shard] = Peak(peaks[shard], weight); peaks[shard] > 0 {
				weighings[shard] = &throngv1.Weighing{Weight: weight, Peak: peaks[shard], Cut: m.Propose(shard, samples[shard])}
			}
		}
		d := m.Decide(tick, true, nil, weighings)
		if stuck = d.Stuck; d.Next != nil {
			m, changes = d.Next, changes+1
		}
	}
	return m, changes, stuck
}

func crowd(r *rand.Rand, n int, x, y, radius float64) (points []Point) {
	for range n {
		points = append(points, Point{x + radius*(2*r.Float64()-1), y + radius*(2*r.Float64()-1)})
	}
	return points
}

func TestTerritoriesFollowACrowdAndGoBackToTheGrid(t *testing.T) {
	r := rand.New(rand.NewPCG(4, 4))
	m := New(world([2]float64{1000, 1000}, [2]int{2, 1}, 2, scenario.Split{Above: 100, Below: 50, MaxShards: 40, Every: 8}))
	var stuck map[int]string
	for step := range uint64(40) {
		points := crowd(r, 800, 60+22*float64(step), 100+20*float64(step), 50)
		m, _, stuck = follow(m, 64*step, 64*step+64, func(uint64) []Point { return points })
		if len(stuck) > 0 {
			t.Fatalf("in step %d, with %d territories: %v", step, len(m.leaves), stuck)
		}
		weights := map[int]int{}
		for _, p := range points {
			weights[m.Locate(p[0], p[1])]++
		}
		if most := slices.Max(slices.Collect(maps.Values(weights))); most > 100 {
			t.Fatalf("in step %d, a shard has %d", step, most)
		}
	}
	if m, _, _ = follow(m, 4000, 4400, func(uint64) []Point { return nil }); m.Proto() != nil {
		t.Errorf("an empty world keeps %v", m.Proto())
	}
}

func TestCrowdsThatCannotBeCutNeitherFlapNorGoUnsaid(t *testing.T) {
	var r *rand.Rand
	for name, c := range map[string]struct {
		shards int
		margin float64
		points func(tick uint64) []Point
		stuck  string
	}{
		"one point":           {64, 2, func(uint64) []Point { return crowd(r, 1000, 300, 300, 0) }, "too close"},
		"without a margin":    {64, 0, func(uint64) []Point { return crowd(r, 1000, 300, 300, 1e-9) }, "too close"},
		"a point among a few": {64, 2, func(uint64) []Point { return append(crowd(r, 1000, 300, 300, 0), crowd(r, 150, 500, 500, 500)...) }, "too close"},
		"hopping over a cut":  {64, 2, func(tick uint64) []Point { return crowd(r, 1000, 300+float64(tick/8%3), 300, 1) }, "too close"},
		"too few shards":      {4, 2, func(uint64) []Point { return crowd(r, 1000, 500, 500, 400) }, "max_shards"},
		"at the threshold":    {64, 2, func(tick uint64) []Point { return crowd(r, 95+int(tick/8%2)*10, 500, 500, 400) }, ""},
	} {
		m := New(world([2]float64{1000, 1000}, [2]int{1, 1}, c.margin, scenario.Split{Above: 100, Below: 50, MaxShards: c.shards, Every: 8}))
		r = rand.New(rand.NewPCG(1, 5))
		_, early, _ := follow(m, 0, 400, c.points)
		r = rand.New(rand.NewPCG(1, 5))
		m, changes, stuck := follow(m, 0, 1200, c.points)
		changes -= early
		if said := fmt.Sprint(stuck); changes > 0 || len(m.leaves) > 12 || !strings.Contains(said, c.stuck) || c.stuck == "" && len(stuck) > 0 {
			t.Errorf("%s: %d more changes, %d territories, and stuck: %s", name, changes, len(m.leaves), said)
		}
	}
}

func TestOrdersAreRefusedWithTheirCause(t *testing.T) {
	m := New(world([2]float64{100, 40}, [2]int{2, 1}, 5, scenario.Split{Above: 100, Below: 50, MaxShards: 5, Every: 8}))
	for tick, step := range []struct {
		shard uint32
		merge bool
		want  string
	}{
		{2, false, "no territory"}, {99, true, "no territory"}, {0, true, "whole cell"}, {0, false, ""}, {0, false, ""},
		{0, false, "too small"}, {1, false, ""}, {1, false, "max_shards"}, {0, true, ""}, {3, true, "no territory"}, {1, false, ""},
	} {
		orders := []*throngv1.CutInput{{Shard: step.shard, Merge: step.merge}}
		refusal := m.Check(orders)[0]
		if (refusal == nil) != (step.want == "") || !strings.Contains(fmt.Sprint(refusal), step.want) {
			t.Fatalf("step %d: got %v, want %q", tick, refusal, step.want)
		}
		if refusal == nil {
			m = m.Decide(uint64(tick), false, orders, nil).Next
		}
	}
	if m.leaves[3].cell != 1 {
		t.Errorf("the emptied shard was not the first to be used again: %v", m.leaves)
	}
	if _, changes, _ := follow(m, 100, 900, func(uint64) []Point { return nil }); changes > 0 {
		t.Error("an operator's cut has merged by itself")
	}
}

func TestAShardThatCannotSplitSaysWhatItWeighs(t *testing.T) {
	m := New(world([2]float64{64, 64}, [2]int{1, 1}, 1, scenario.Split{Above: 4000, MaxShards: 2}))
	for _, weight := range []uint64{4001, 4100} {
		stuck := m.Decide(8, true, nil, map[int]*throngv1.Weighing{0: {Weight: weight * Unit}}).Stuck[0]
		if !strings.HasSuffix(stuck, "(it weighs about 4100, and splits above 4000)") {
			t.Errorf("a weight of %d: %s", weight, stuck)
		}
	}
}
