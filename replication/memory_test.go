package replication_test

import (
	"runtime"
	"testing"

	"github.com/throng-sim/throng/internal/base/memlimit"
	"github.com/throng-sim/throng/internal/contract"
	"github.com/throng-sim/throng/internal/host"
	"github.com/throng-sim/throng/internal/scenario"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
	"github.com/throng-sim/throng/replication/internal/feed"
	"github.com/throng-sim/throng/replication/internal/gateway"
	"github.com/throng-sim/throng/replication/internal/publisher"
	"github.com/throng-sim/throng/sims/drift"
)

type frameCounter struct {
	gateway.Sink
	frames int
}

func (c *frameCounter) Ready() bool                                        { return true }
func (c *frameCounter) Frame(*throngv1.CompactFrame, *throngv1.FeedPlayer) { c.frames++ }

func liveHeap() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}

// BenchmarkSubscriberToAMillion reports the heap that one compact subscriber takes in the publisher
// and the gateway together, and how much of that the account knows of.
func BenchmarkSubscriberToAMillion(b *testing.B) {
	const entities, ticks = 1_000_000, 40
	sim := contract.Unwrap(drift.New())
	s := must(scenario.Load("drift", scenario.Options{Defaults: map[string]string{"drift": sim.Defaults()}, Set: []string{"params.entities=1000000"}}))
	program := must(sim.Build(s))
	world := must(host.NewLocal(program, 1, host.Options{}))
	defer world.Close()
	catalog := feed.NewCatalog(program.Schema(), s, program.Shards())
	for range ticks {
		must(world.Step())
	}
	for name, selection := range map[string]*throngv1.Selection{"all": {}, "max_entities=1": {MaxEntities: 1}} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				before, memory, sink := liveHeap(), memlimit.Unlimited(), new(frameCounter)
				p, g := publisher.New(catalog, publisher.Options{Memory: memory}), gateway.New(catalog, "bench", 1, memory)
				g.Add(gateway.Options{Selection: must(gateway.NewSelection(catalog, selection, false)), Sink: sink, WorldEntities: entities})
				for sink.frames < ticks {
					if in := g.Interest(); in != nil {
						p.SetInterest(in)
					}
					must(world.Step())
					p.Publish(contract.Boundary{Tick: world.Tick, Visit: world.Visit}, func(_ string, batch *throngv1.FeedBatch) { g.Receive(batch) })
					g.Advance()
					g.Flush()
				}
				b.ReportMetric((liveHeap()-before)/entities, "heap-B/entity")
				b.ReportMetric(float64(memory.Used())/entities, "counted-B/entity")
				runtime.KeepAlive([]any{p, g})
			}
		})
	}
}
