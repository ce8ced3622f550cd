package bench

import (
	"log/slog"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/throng-sim/throng"
	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/internal/contract"
	"github.com/throng-sim/throng/internal/host"
	"github.com/throng-sim/throng/internal/scenario"
	"github.com/throng-sim/throng/internal/step/ecsaccess"
	"github.com/throng-sim/throng/internal/testing/harness"
	"github.com/throng-sim/throng/sims/drift"
	"github.com/throng-sim/throng/sims/flock"
	"github.com/throng-sim/throng/sims/phold"
)

func TestMain(m *testing.M) { harness.Main(m) }

const delta = 1.0 / 30

// world is a simulation on shard actors, as a node runs it.
type world struct {
	*host.Local
	tb testing.TB
}

func newWorld(tb testing.TB, sim *throng.Simulation, workers int, set ...string) *world {
	return newWorldOn(tb, sim, 1, workers, set...)
}

func newWorldOn(tb testing.TB, sim *throng.Simulation, hosts, workers int, set ...string) *world {
	tb.Helper()
	program := contract.Unwrap(sim)
	s, err := scenario.Load(program.Name(), scenario.Options{Defaults: map[string]string{program.Name(): program.Defaults()}, Set: set})
	if err != nil {
		tb.Fatal(err)
	}
	built, err := program.Build(s)
	if err != nil {
		tb.Fatal(err)
	}
	system := actor.NewActorSystem(actor.WithLoggerFactory(func(*actor.ActorSystem) *slog.Logger { return slog.New(slog.DiscardHandler) }))
	local, err := host.NewLocal(built, hosts, host.Options{Workers: workers, System: system})
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() {
		local.Close()
		system.Shutdown()
	})
	return &world{local, tb}
}

func (w *world) step() {
	if _, err := w.Step(); err != nil {
		w.tb.Fatal(err)
	}
}

func (w *world) report() contract.Report {
	report, err := w.Report(true)
	if err != nil {
		w.tb.Fatal(err)
	}
	return report
}

// each calls fn for every entity, one at a time.
func (w *world) each(fn func(ecs.View)) {
	shards := make([]*ecs.World, len(w.Owners))
	w.Visit(func(v contract.View) { shards[v.Shard()] = v.(interface{ World() *ecs.World }).World() })
	for _, shard := range shards {
		for _, c := range ecsaccess.Of(shard).AppendChunks(nil) {
			for _, e := range c.Entities() {
				fn(shard.View(e))
			}
		}
	}
}

// timed returns a function that runs some ticks and gives the milliseconds of one.
func timed(ticks int, step func()) func() float64 {
	return func() float64 {
		start := time.Now()
		for range ticks {
			step()
		}
		return time.Since(start).Seconds() * 1000 / float64(ticks)
	}
}

// race runs a workload and its baseline in turns, and reports the medians and that of their ratio.
func race(b *testing.B, rounds int, workload, baseline func() float64) {
	var ours, theirs, ratios []float64
	runtime.GC()
	b.ResetTimer()
	for range rounds {
		one, other := workload(), baseline()
		ours, theirs, ratios = append(ours, one), append(theirs, other), append(ratios, one/other)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(median(ours), "ms/tick")
	b.ReportMetric(median(theirs), "baseline-ms/tick")
	b.ReportMetric(median(ratios), "x-baseline")
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

func heap() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}

// twoWorkers races two workers against one. A ratio of 0.5 is twice as fast.
func twoWorkers(b *testing.B, sim *throng.Simulation, rounds, ticks int, set ...string) {
	two, one := newWorld(b, sim, 2, set...), newWorld(b, sim, 1, set...)
	race(b, rounds, timed(ticks, two.step), timed(ticks, one.step))
	if two.report().Hash != one.report().Hash {
		b.Fatal("the worlds differ")
	}
}

// The baselines must compute what the simulations do, or the ratios mean nothing.
func TestBaselinesAgree(t *testing.T) {
	drifting := newWorld(t, drift.New(), 1, "params.entities=500", "params.turn=0", "params.speed=900")
	flat := flatDriftOf(drifting)
	hopping, queue := newWorld(t, phold.New(), 1, "params.entities=500", "params.speed=2"), newRingPhold(500, 2)
	leapers := newWorld(t, drift.New(), 1, leaping(500, "[4, 4]")...)
	hand, before := handShardsOf(leapers), leapers.handoffs()
	for range 30 {
		leapers.step()
		hand.step()
		drifting.step()
		flat.step()
		hopping.step()
		queue.step()
	}
	flat.check(drifting)
	queue.check(hopping)
	hand.check(leapers, before)

	flying := newWorld(t, flock.New(), 1, "params.entities=3000")
	grid := gridFlockOf(flying)
	flying.step()
	grid.step()
	grid.check(flying)
}
