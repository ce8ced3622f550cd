package gameplay

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/throng-sim/throng"
	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/internal/contract"
	"github.com/throng-sim/throng/internal/host"
	"github.com/throng-sim/throng/internal/scenario"
	"github.com/throng-sim/throng/sims/city"
	"github.com/throng-sim/throng/sims/sandbox"
)

// world is a simulation on one worker.
type world struct {
	*host.Local
	tb    testing.TB
	ticks []time.Duration
}

func newWorld(tb testing.TB, sim *throng.Simulation, text string, warmUp int) *world {
	tb.Helper()
	program := contract.Unwrap(sim)
	s, err := scenario.Parse("bench.yaml", []byte(text), scenario.Options{Defaults: map[string]string{program.Name(): program.Defaults()}})
	if err != nil {
		tb.Fatal(err)
	}
	built, err := program.Build(s)
	if err != nil {
		tb.Fatal(err)
	}
	local, err := host.NewLocal(built, 1, host.Options{Workers: 1})
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(local.Close)
	w := &world{Local: local, tb: tb}
	w.step(warmUp)
	w.ticks = nil
	return w
}

func (w *world) step(n int) {
	for range n {
		start := clock()
		if _, err := w.Step(); err != nil {
			w.tb.Fatal(err)
		}
		w.ticks = append(w.ticks, clock()-start)
	}
}

// quantile is of the ticks' times, in microseconds.
func (w *world) quantile(q float64) float64 {
	sorted := slices.Sorted(slices.Values(w.ticks))
	return float64(sorted[int(q*float64(len(sorted)-1))]) / 1e3
}

func (w *world) pipelines(fn func(*ecs.Pipeline)) {
	w.Visit(func(v contract.View) { fn(v.(interface{ World() *ecs.World }).World().Pipeline()) })
}

// spent returns the time of the processors whose names start with a prefix.
func (w *world) spent(prefix string) (total time.Duration) {
	w.pipelines(func(p *ecs.Pipeline) {
		graph, err := p.Graph()
		if err != nil {
			w.tb.Error(err)
		}
		for _, info := range graph {
			if strings.HasPrefix(info.Name, prefix) {
				total += info.Time
			}
		}
	})
	return total
}

// compare reports the median tick of two worlds, and the second as a multiple of the first.
// With a prefix, it also reports that ratio for the processors of one package.
func compare(b *testing.B, base, other *world, prefix string) {
	const turn = 50 // ticks, so that each world has the caches to itself for a while
	if prefix != "" {
		base.pipelines(func(p *ecs.Pipeline) { p.Measure(true) })
		other.pipelines(func(p *ecs.Pipeline) { p.Measure(true) })
	}
	var ratios []float64
	for b.Loop() {
		before, otherBefore := base.spent(prefix), other.spent(prefix)
		base.step(turn)
		other.step(turn)
		ratios = append(ratios, float64(other.spent(prefix)-otherBefore)/float64(base.spent(prefix)-before))
	}
	slices.Sort(ratios)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(base.quantile(0.5), "base-us/tick")
	b.ReportMetric(other.quantile(0.5), "us/tick")
	b.ReportMetric(other.quantile(0.5)/base.quantile(0.5), "x-tick")
	if prefix != "" {
		b.ReportMetric(ratios[len(ratios)/2], "x-processors")
	}
}

// waiting has 2,000 entities that run the tree "busy", and others that run "idle".
func waiting(b *testing.B, trees string, idle int) *world {
	return newWorld(b, sandbox.New(), trees+fmt.Sprintf(`
attributes: {d: {x: 1}}
templates:
  busy: {traits: {state_tree: {name: busy}, attributes: {domain: d}}}
  idle: {extends: busy, traits: {state_tree: {name: idle}}}
spawn: [{template: busy, count: 2000}, {template: idle, count: %d}]
`, idle), 30)
}

func BenchmarkTenTimesTheWaitingTrees(b *testing.B) {
	const trees = `
state_trees:
  busy: {states: {a: {tasks: [wait: [0s, 100ms]]}}}
  idle: {states: {a: {tasks: [wait: [1h, 2h]]}}}`
	compare(b, waiting(b, trees, 10_000), waiting(b, trees, 100_000), "statetree.")
}

func BenchmarkTenTimesTheUnexpiredModifiers(b *testing.B) {
	const trees = `
state_trees:
  busy: {states: {a: {tasks: [modify: {attribute: x, add: 1, for: 50ms}, wait: [70ms, 130ms]]}}}
  idle: {states: {a: {tasks: [modify: {attribute: x, add: 1, for: 1h}]}}}`
	compare(b, waiting(b, trees, 10_000), waiting(b, trees, 100_000), "attributes.")
}

// BenchmarkOffAgainstHigh runs all of the city at one level.
func BenchmarkOffAgainstHigh(b *testing.B) {
	at := func(within int) *world {
		return newWorld(b, city.New(), fmt.Sprintf("lod: {high: {within: %d, cap: 0}, medium: {within: %[1]d}, low: {within: %[1]d}}", within), 150)
	}
	compare(b, at(5000), at(0), "")
}

// BenchmarkTenTimesTheCity has 1,444 junctions in place of 144, on shards of about the same size.
func BenchmarkTenTimesTheCity(b *testing.B) {
	const large = "{world: {size: [1900, 1900], shards: [13, 13]}, params: {entities: 200000}}"
	compare(b, newWorld(b, city.New(), "", 150), newWorld(b, city.New(), large, 150), "")
}

func BenchmarkCity(b *testing.B) {
	w := newWorld(b, city.New(), "", 150)
	b.ReportAllocs()
	for b.Loop() {
		w.step(1)
	}
	b.ReportMetric(w.quantile(0.5), "p50-us")
	b.ReportMetric(w.quantile(0.99), "p99-us")
}
