package bench

import (
	"cmp"
	"slices"
	"testing"
	"time"

	"github.com/throng-sim/throng"
	"github.com/throng-sim/throng/internal/testing/harness"
	"github.com/throng-sim/throng/signals"
	"github.com/throng-sim/throng/sims/flock"
)

const split = "world.split={above: 5000, max_shards: 256}"

// Nine birds in ten are in a crowd, which crosses most of the world during the run. The baseline is the fixed 4 x 4 grid.
func BenchmarkMovingCrowdOnTwoProcesses_SplitVsGrid(b *testing.B) {
	binary := harness.Build(b, "./bench/testdata/crowd")
	args := []string{"--scenario", "flock", "--set", "world.size=[10000, 10000]", "--set", "params.entities=10000", "--set", "crowd={birds: 90000, wind: 0.015}"}
	fixed := pausedOf(b, binary, 2, 1, args...)[0]
	following := pausedOf(b, binary, 2, 1, append(args, "--set", split)...)
	stepping(fixed, 100)()
	stepping(following[0], 100)()
	var imbalances []float64
	race(b, 11, func() float64 {
		done := make(chan float64)
		go func() { done <- stepping(following[0], 120)() }()
		for poll := time.Tick(250 * time.Millisecond); ; {
			select {
			case took := <-done:
				return took
			case <-poll:
				nodes := following[0].Status().Nodes
				imbalances = append(imbalances, max(nodes[0].CostMs, nodes[1].CostMs)/min(nodes[0].CostMs, nodes[1].CostMs))
			}
		}
	}, stepping(fixed, 120))
	b.ReportMetric(median(imbalances), "x-other-node")
	b.ReportMetric(following[0].Metric("throng_moves_total")+following[1].Metric("throng_moves_total"), "moves")
}

// The baseline is the best of some fixed grids in each round.
func BenchmarkEvenFlockFromOneShard_VsBestGrid(b *testing.B) {
	args := []string{"--scenario", "flock", "--set", birds}
	var grids []func() float64
	for _, grid := range []string{"[2, 1]", "[4, 2]", "[4, 4]"} {
		grids = append(grids, stepping(paused(b, 2, 1, append(args, "--set", "world.shards="+grid)...)[0], 40))
	}
	n := paused(b, 2, 1, append(args, "--set", "world.shards=[1, 1]", "--set", "world.split={above: 10000, max_shards: 256}")...)[0]
	for _, step := range append(grids, stepping(n, 40)) {
		step()
		step()
		step()
	}
	times := make([][]float64, len(grids))
	var ours []float64
	for range 7 {
		ours = append(ours, stepping(n, 40)())
		for i, step := range grids {
			times[i] = append(times[i], step())
		}
	}
	best := slices.MinFunc(times, func(a, b []float64) int { return cmp.Compare(median(a), median(b)) })
	next := func(list *[]float64) func() float64 {
		return func() (first float64) {
			first, *list = (*list)[0], (*list)[1:]
			return first
		}
	}
	race(b, 7, next(&ours), next(&best))
}

// A shard of 50,000 birds is split, and half of them go to another process. The figure is how much longer than usual
// the two ticks of that take. The baseline is the 33 ms that a tick has at 30 Hz.
func BenchmarkSplitOf50k_VsATick(b *testing.B) {
	nodes := paused(b, 2, 1, "--scenario", "flock", "--set", "params.entities=50000", "--set", "world={shards: [1, 1], size: [2048, 2048], split: {max_shards: 2}}")
	n := nodes[0]
	n.Do("move", "0", nodes[0].Name)
	n.Do("move", "1", nodes[1].Name)
	race(b, 9, func() float64 {
		usual := stepping(n, 2)()
		n.Do("split", "0")
		longer := 2 * (stepping(n, 2)() - usual)
		if shards := n.Status().Shards; shards[1].Entities < 24_000 {
			b.Fatalf("the shards are %v", shards)
		}
		n.Do("merge", "1")
		n.Do("step", "4")
		return longer
	}, func() float64 { return 1000 * delta })
}

// The baseline is the same world without the rooms.
func BenchmarkTenThousandEmptyRooms_VsNone(b *testing.B) {
	withRooms := func(count uint64) *world {
		sim := flock.New()
		sim.Setup(func(s *throng.Setup) error {
			for i := range count {
				throng.MakeRoom(s.Context, signals.NumberKey(i), nil, 0)
			}
			return nil
		})
		return newWorld(b, sim, 1, "params.entities=1000", "world.rooms=true")
	}
	race(b, 21, timed(200, withRooms(10_000).step), timed(200, withRooms(0).step))
}
