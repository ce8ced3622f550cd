package navigator_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/gameplay/ground"
	"github.com/throng-sim/throng/gameplay/internal/gametest"
	"github.com/throng-sim/throng/gameplay/kit"
	"github.com/throng-sim/throng/gameplay/navigator"
	"github.com/throng-sim/throng/shard"
	"github.com/throng-sim/throng/shard/space"
	"github.com/throng-sim/throng/signals"
	"github.com/throng-sim/throng/throngtest"
)

// orderTick is when half of a town's people are sent to random places anywhere in it.
const orderTick = 1200

// town has a turned building of 8 to 16 m in each square of 25 m, and five people for each, who roam within 150 m.
func town(tb testing.TB, buildings int) *throngtest.World {
	tb.Helper()
	r, across := rand.New(rand.NewPCG(1, 1)), int(math.Ceil(math.Sqrt(float64(buildings))))
	var layout ground.Layout
	for i := range buildings {
		x, y := float64(i%across)*25+10+r.Float64()*5, float64(i/across)*25+10+r.Float64()*5
		sin, cos := math.Sincos(r.Float64() * math.Pi)
		long, wide := 4+4*r.Float64(), 4+4*r.Float64()
		corner := func(a, b float64) space.Position { return space.Position{X: x + a*cos - b*sin, Y: y + a*sin + b*cos} }
		layout.Obstacles = append(layout.Obstacles, ground.Polygon{{corner(long, wide), corner(-long, wide), corner(-long, -wide), corner(long, -wide)}})
	}
	size, cells := float64(across*25), (across+11)/12
	scenario := fmt.Sprintf(`
tick_rate: 30
world: {size: [%v, %[1]v], shards: [%d, %[2]d]}
state_trees: {roam: {states: {go: {tasks: [{navigate: {within: 150}}]}}}}
templates: {p: {traits: {motion: {}, navigator: {spread: 0.3}, state_tree: {name: roam}}}}
spawn: [{template: p, count: %d, in: ground}]`, size, cells, 5*buildings)
	sim := gametest.Simulation(kit.Install, func(c *shard.Config) error {
		c.Processor("send", func(p *ecs.Processor) { send(p, size) })
		return ground.Add(c, layout)
	})
	return throngtest.New(tb, sim, throngtest.Options{Scenario: scenario, Unchecked: true})
}

func send(p *ecs.Processor, size float64) {
	q, orders := p.Query(), signals.Of[navigator.Order](p)
	ecs.Read[navigator.Agent](q)
	p.Run(func(ctx *ecs.Context) {
		if ctx.Tick != orderTick {
			return
		}
		for c := range q.Chunks(ctx) {
			for _, e := range c.Entities() {
				if r := ctx.Rand(e); r.IntN(2) == 0 {
					orders.Send(ctx, signals.Envelope{To: e}, navigator.To(space.Position{X: r.Range(0, size), Y: r.Range(0, size)}))
				}
			}
		}
	})
}

// milliseconds returns how long each of some ticks takes.
func milliseconds(w *throngtest.World, ticks int) (times []float64) {
	times = make([]float64, ticks)
	for i := range times {
		start := time.Now()
		w.Step(1)
		times[i] = time.Since(start).Seconds() * 1000
	}
	return times
}

func median(times []float64) float64 { return slices.Sorted(slices.Values(times))[len(times)/2] }

// BenchmarkTown is for -cpu 1 -benchtime 1x.
func BenchmarkTown(b *testing.B) {
	w := town(b, 2000)
	w.Step(orderTick - 300)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	steady := median(milliseconds(w, 300))
	runtime.ReadMemStats(&after)
	b.ReportMetric(steady, "ms/tick")
	b.ReportMetric(float64(after.Mallocs-before.Mallocs)/300, "allocs/tick")
	after5000 := milliseconds(w, 200)
	b.ReportMetric(slices.Max(after5000)/steady, "worst/steady")
	b.ReportMetric(median(after5000[:60])/steady, "orders/steady")

	start := time.Now()
	w = town(b, 20_000)
	b.ReportMetric(time.Since(start).Seconds(), "s/large-start")
	w.Step(240)
	b.ReportMetric(median(milliseconds(w, 30))/steady, "large/small")
}
