package ecs

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/internal/step/ecsaccess"
)

// contest holds n entities twice: in a world, and in the hand-written store.
type contest struct {
	*testing.B
	world    *ecs.World
	bundle   *ecs.Bundle
	entities []ecs.Entity
	hand     *hand
	handles  []handle
}

func eachSize(b *testing.B, run func(c *contest)) {
	for _, n := range []int{1 << 14, 1 << 20} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			w := ecs.NewWorld(ecs.Config{})
			c := &contest{B: b, world: w, hand: &hand{}, entities: make([]ecs.Entity, n), handles: make([]handle, n)}
			c.bundle = ecs.NewBundle(w.Registry(), position{}, velocity{1, 1})
			c.createBatch()
			c.handCreate()
			run(c)
		})
	}
}

// side is one of the two things that are compared. Only its work is timed.
type side struct{ before, work, after func() }

func (s side) time() float64 {
	if s.before != nil {
		s.before()
	}
	start := time.Now()
	s.work()
	elapsed := time.Since(start)
	if s.after != nil {
		s.after()
	}
	return float64(elapsed)
}

// compare runs both sides in turns, so that a noisy machine slows them alike.
func (c *contest) compare(ours side, name string, baseline side) {
	ours.time()
	baseline.time()
	allocations := testing.AllocsPerRun(1, func() { ours.time() })
	var own, base, ratios []float64
	for c.Loop() {
		a, b := ours.time(), baseline.time()
		own, base, ratios = append(own, a), append(base, b), append(ratios, a/b)
	}
	n := float64(len(c.entities))
	c.ReportMetric(0, "ns/op")
	c.ReportMetric(median(own)/n, "ns/entity")
	c.ReportMetric(median(base)/n, name+"-ns/entity")
	c.ReportMetric(median(ratios), "x-"+name)
	c.ReportMetric(allocations, "allocs/pass")
}

func median(values []float64) float64 {
	slices.Sort(values)
	return values[len(values)/2]
}

func (c *contest) createBatch() {
	c.world.CreateBatch(c.bundle, len(c.entities), func(chunk ecs.Chunk, first int) {
		copy(c.entities[first:], chunk.Entities())
	})
}

func (c *contest) destroyBatch() { c.world.DestroyBatch(c.entities) }

func (c *contest) handCreate() {
	h, handles := c.hand, c.handles
	for i := range handles {
		handles[i] = h.create(position{}, velocity{1, 1})
	}
}

func (c *contest) handDestroy() {
	h := c.hand
	for _, e := range c.handles {
		h.destroy(e)
	}
}

func (c *contest) handRemoveAndAdd() {
	h := c.hand
	for _, e := range c.handles {
		h.removeVelocity(e)
	}
	for _, e := range c.handles {
		h.addVelocity(e, velocity{1, 1})
	}
}

// integrate is shared by both sides, so that they run the same machine code.
//
//go:noinline
func integrate(positions []position, velocities []velocity) {
	for i, v := range velocities[:len(positions)] {
		positions[i].X += v.X
		positions[i].Y += v.Y
	}
}

func (c *contest) iterate() {
	q, ctx := c.world.Query(), c.world.Context()
	positions, velocities := ecs.Write[position](q), ecs.Read[velocity](q)
	raw := &c.hand.tables[1]
	c.compare(side{work: func() {
		for chunk := range q.Chunks(ctx) {
			integrate(positions.Of(chunk), velocities.Of(chunk))
		}
	}}, "raw", side{work: func() { integrate(raw.positions, raw.velocities) }})
}

func BenchmarkIterate(b *testing.B) { eachSize(b, func(c *contest) { c.iterate() }) }

func BenchmarkIterate32Archetypes(b *testing.B) {
	eachSize(b, func(c *contest) {
		for i, part := range slices.Collect(slices.Chunk(c.entities, len(c.entities)/32)) {
			tag := reflect.StructOf([]reflect.StructField{{Name: fmt.Sprint("T", i), Type: reflect.TypeFor[struct{}]()}})
			c.world.ChangeBatch(part, ecs.NewBundle(c.world.Registry(), reflect.Zero(tag).Interface()), nil)
		}
		c.iterate()
	})
}

var sink float64

//go:noinline
func sumByAccessor(positions ecs.Accessor[position], entities []ecs.Entity) (sum float64) {
	for _, e := range entities {
		if p := positions.Get(e); p != nil {
			sum += p.X
		}
	}
	return sum
}

//go:noinline
func sumByHand(h *hand, handles []handle) (sum float64) {
	for _, e := range handles {
		if p := h.position(e); p != nil {
			sum += p.X
		}
	}
	return sum
}

func (c *contest) shuffle() {
	rand.New(rand.NewPCG(1, 2)).Shuffle(len(c.entities), func(i, j int) {
		c.entities[i], c.entities[j] = c.entities[j], c.entities[i]
		c.handles[i], c.handles[j] = c.handles[j], c.handles[i]
	})
}

func BenchmarkRandomAccess(b *testing.B) {
	eachSize(b, func(c *contest) {
		c.shuffle()
		positions := ecs.Access[position](c.world)
		c.compare(side{work: func() { sink = sumByAccessor(positions, c.entities) }},
			"hand", side{work: func() { sink = sumByHand(c.hand, c.handles) }})
	})
}

// BenchmarkFind is random access as a processor does it, through a query.
func BenchmarkFind(b *testing.B) {
	eachSize(b, func(c *contest) {
		c.shuffle()
		err := c.world.Pipeline().Add("find", func(p *ecs.Processor) {
			positions := ecs.Read[position](p.Query())
			p.Run(func(ctx *ecs.Context) {
				sum := 0.0
				for _, e := range c.entities {
					sum += positions.Find(ctx, e).X
				}
				sink = sum
			})
		})
		if err != nil {
			c.Fatal(err)
		}
		c.compare(side{work: func() { _ = c.world.Pipeline().Run(1, 1) }},
			"hand", side{work: func() { sink = sumByHand(c.hand, c.handles) }})
	})
}

func BenchmarkCreate(b *testing.B) {
	eachSize(b, func(c *contest) {
		c.compare(side{before: c.destroyBatch, work: func() {
			w, bundle, entities := c.world, c.bundle, c.entities
			for i := range entities {
				entities[i] = w.Create(bundle)
			}
		}}, "hand", side{before: c.handDestroy, work: c.handCreate})
	})
}

func BenchmarkRemoveAndAdd(b *testing.B) {
	eachSize(b, func(c *contest) {
		velocities := ecs.Access[velocity](c.world)
		c.compare(side{work: func() {
			for _, e := range c.entities {
				velocities.Remove(e)
			}
			for _, e := range c.entities {
				velocities.Add(e, velocity{1, 1})
			}
		}}, "hand", side{work: c.handRemoveAndAdd})
	})
}

func BenchmarkDestroy(b *testing.B) {
	eachSize(b, func(c *contest) {
		c.compare(side{after: c.createBatch, work: func() {
			w := c.world
			for _, e := range c.entities {
				w.Destroy(e)
			}
		}}, "hand", side{work: c.handDestroy, after: c.handCreate})
	})
}

func BenchmarkBatchCreate(b *testing.B) {
	eachSize(b, func(c *contest) {
		c.compare(side{before: c.destroyBatch, work: c.createBatch}, "hand", side{before: c.handDestroy, work: c.handCreate})
	})
}

func BenchmarkBatchRemoveAndAdd(b *testing.B) {
	eachSize(b, func(c *contest) {
		c.compare(side{work: func() {
			ecs.RemoveBatch[velocity](c.world, c.entities)
			ecs.AddBatch(c.world, c.entities, velocity{1, 1})
		}}, "hand", side{work: c.handRemoveAndAdd})
	})
}

func BenchmarkBatchDestroy(b *testing.B) {
	eachSize(b, func(c *contest) {
		c.compare(side{work: c.destroyBatch, after: c.createBatch}, "hand", side{work: c.handDestroy, after: c.handCreate})
	})
}

func heap() float64 {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}

func BenchmarkHeap(b *testing.B) {
	const n = 1<<20 + 1
	for b.Loop() {
		before := heap()
		w := ecs.NewWorld(ecs.Config{})
		bundle := ecs.NewBundle(w.Registry(), position{}, velocity{})
		for range n {
			w.Create(bundle)
		}
		b.ReportMetric((heap()-before)/n, "bytes/entity")
		runtime.KeepAlive(w)
	}
	b.ReportMetric(0, "ns/op")
}

// BenchmarkIdleTick runs an empty world with eight processors, as most shards of a large grid are.
func BenchmarkIdleTick(b *testing.B) {
	w := ecs.NewWorld(ecs.Config{})
	for i := range 8 {
		err := w.Pipeline().Add(fmt.Sprint(i), func(p *ecs.Processor) {
			q := p.Query()
			ecs.Write[position](q)
			p.Run(func(ctx *ecs.Context) { q.Parallel(ctx, func(*ecs.Context, ecs.Chunk) {}) })
		})
		if err != nil {
			b.Fatal(err)
		}
	}
	b.ReportAllocs()
	for tick := uint64(1); b.Loop(); tick++ {
		if err := w.Pipeline().Run(tick, 1); err != nil {
			b.Fatal(err)
		}
	}
}

// BenchmarkHandoff sends all entities to another shard and back, against destroying and creating
// them twice by hand.
func BenchmarkHandoff(b *testing.B) {
	eachSize(b, func(c *contest) {
		config := ecs.Config{Registry: c.world.Registry()}
		home, abroad := ecsaccess.New(config, 0), ecsaccess.New(config, 1)
		c.world = home.World()
		c.createBatch()
		var mail []byte
		var leavers []ecsaccess.Leaver
		for _, e := range c.entities {
			leavers = append(leavers, ecsaccess.Leaver{Entity: e, To: 1})
		}
		toAll := func(int, int) *[]byte { return &mail }
		cross := func(from, to ecsaccess.Store) {
			mail = mail[:0]
			from.Export(leavers, toAll)
			if err := to.Import(mail); err != nil {
				c.Fatal(err)
			}
		}
		c.compare(side{work: func() { cross(home, abroad); cross(abroad, home) }},
			"hand", side{work: func() { c.handDestroy(); c.handCreate(); c.handDestroy(); c.handCreate() }})
	})
}

// BenchmarkSave compares a snapshot with a copy of as many bytes.
func BenchmarkSave(b *testing.B) {
	eachSize(b, func(c *contest) {
		host := ecsaccess.Of(c.world)
		saved := host.Save(nil)
		source, target := slices.Clone(saved), slices.Clone(saved)
		c.compare(side{work: func() { saved = host.Save(saved[:0]) }}, "copy", side{work: func() { copy(target, source) }})
	})
}
