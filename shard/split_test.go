package shard_test

import (
	"errors"
	"fmt"
	"maps"
	"testing"

	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/shard"
	"github.com/throng-sim/throng/shard/space"
	"github.com/throng-sim/throng/signals"
	"github.com/throng-sim/throng/throngtest"
)

const splitting = "world: {size: [64, 64], split: {above: 10, every: 2, max_shards: 8}}"

func weightsByShard(w *throngtest.World) map[int]int {
	counts := map[int]int{}
	for e := range throngtest.All[space.Position](w) {
		counts[w.ShardOf(e)]++
	}
	return counts
}

func TestAHookThatFillsItsBoundsMakesTheSameWorldWithSpares(t *testing.T) {
	sim := shard.NewSimulation("bounds")
	sim.SetupShards(func(s *shard.Setup) error {
		for i := range uint64(3) {
			r := s.Context.RandFor(i)
			b := ecs.NewBundle(s.World.Registry(), space.Position{X: r.Range(s.Bounds.MinX+1, s.Bounds.MaxX-1), Y: s.Bounds.MinY})
			s.World.Create(b)
			shard.SpawnUnder(s.Context, signals.NumberKey(3*uint64(s.Shard)+i), b, 0)
		}
		return nil
	})
	var worlds [2]map[ecs.Entity]space.Position
	for i, set := range [][]string{nil, {"world.split.above=100"}} {
		worlds[i] = maps.Collect(throngtest.All[space.Position](throngtest.New(t, sim, throngtest.Options{Scenario: fourColumns, Set: set})))
	}
	if len(worlds[0]) != 24 || !maps.Equal(worlds[0], worlds[1]) {
		t.Errorf("without spares %v, with them %v", worlds[0], worlds[1])
	}
}

func TestWeightsDecideWhereAndWhetherToSplit(t *testing.T) {
	type Load struct{ Kilos float64 }
	sim := shard.NewSimulation("weights")
	shard.Fragment[Load](sim, "load")
	shard.Weight(sim, func(l *Load) float64 { return l.Kilos })
	w := throngtest.New(t, sim, throngtest.Options{Scenario: splitting})
	for x := range 30 {
		w.Spawn("", space.Position{X: float64(x)}, Load{0.125})
	}
	if territories(w) != 1 {
		t.Fatalf("thirty light entities have made %v", w.Territories())
	}
	near, far := w.Spawn("", space.Position{X: 50}, Load{4}), w.Spawn("", space.Position{X: 60}, Load{7})
	w.Step(4)
	if territories(w) != 2 || w.ShardOf(near) == w.ShardOf(far) {
		t.Fatalf("the heavy ones are on %d and %d of %v", w.ShardOf(near), w.ShardOf(far), w.Territories())
	}
	w.Set(far, Load{0})
	w.Destroy(near)
	w.StepUntil(20, func() bool { return territories(w) == 1 })
	w.AssertDeterministic()
	w.Set(far, Load{-1})
	wantError(t, w.TryStep(2), "(weights)", "weighs -1")

	shard.Weight(sim, func(*int) float64 { return 1 })
	_, err := throngtest.Try(t, sim, throngtest.Options{})
	wantError(t, err, "int has a weight, but is not a registered")
}

func TestOperatorsSplitAndMerge(t *testing.T) {
	w := throngtest.New(t, shard.NewSimulation("by-hand"), throngtest.Options{Scenario: fourColumns})
	wantError(t, w.Split(1), "no spare shard", "world.split.max_shards")
	for y := range 6 {
		w.Spawn("", space.Position{X: 20, Y: float64(y)})
	}
	if _, err := w.Revise(throngtest.Revision{Set: []string{"world.split={above: 100, max_shards: 6}"}}); err != nil {
		t.Fatal(err)
	}
	if err := w.Split(1); err != nil {
		t.Fatal(err)
	}
	w.Step(100)
	if got := weightsByShard(w); !maps.Equal(got, map[int]int{1: 3, 4: 3}) {
		t.Errorf("after the split, the entities are on %v", got)
	}
	wantError(t, w.Merge(5), "shard 5 has no territory")
	if err := w.Merge(4); err != nil || weightsByShard(w)[1] != 6 {
		t.Errorf("after the merge, the entities are on %v (%v)", weightsByShard(w), err)
	}
	w.AssertDeterministic()
}

// An entity at rest is in a chunk that no border test looks at, and one that has just moved has a note from the old map.
func TestACutMovesEntitiesThatRestOrHaveBeenTested(t *testing.T) {
	type Walker struct{}
	sim := shard.NewSimulation("resting")
	shard.Tag[Walker](sim, "walker")
	sim.Processor("walk", func(p *ecs.Processor) {
		q := p.Query()
		ecs.With[Walker](q)
		positions := ecs.Write[space.Position](q)
		p.Run(func(ctx *ecs.Context) {
			for chunk := range q.Chunks(ctx) {
				if ctx.Tick <= 20 {
					positions.Of(chunk)[0].Y += 0.001
				}
			}
		})
	})
	for _, rest := range []int{13, 14, 15, 16, 17, 30} {
		w := throngtest.New(t, sim, throngtest.Options{Scenario: splitting})
		for _, x := range []float64{10, 50} {
			w.Spawn("", space.Position{X: x}, Walker{})
			w.Spawn("", space.Position{X: x})
		}
		w.Step(rest)
		if err := w.Split(0); err != nil || !maps.Equal(weightsByShard(w), map[int]int{0: 2, 1: 2}) {
			t.Errorf("after %d ticks: the entities are on %v (%v)", rest, weightsByShard(w), err)
		}
	}
}

type (
	gate    struct{ Switches int64 }
	visits  struct{ N int64 }
	present struct{ N int64 }
	flip    struct{}
	sawGate struct{ Switches, Total int64 }
	flips   struct{ N int64 }
)

// gates has a resource that broadcasts build up, one that counts, and one that describes the shard's own entities.
func gates() *shard.Simulation {
	sim := shard.NewSimulation("gates")
	shard.Resource[gate](sim, "gate")
	shard.Resource[visits](sim, "visits")
	shard.Resource[present](sim, "present", shard.NotInherited())
	shard.Fragment[sawGate](sim, "saw")
	shard.Signal[flip](sim, "flip")
	shard.Global(sim, "flips", shard.GlobalRule[flips]{Keep: true, Merge: func(t *flips, p flips) { t.N += p.N }})
	shard.Metric(sim, "visits", shard.Sum, func(v *visits) int64 { return v.N })
	shard.Metric(sim, "half_visits", shard.Sum, func(v *visits) float64 { return float64(v.N) / 2 })
	shard.Metric(sim, "present", shard.Sum, func(p *present) int64 { return p.N })
	shard.Metric(sim, "gate", shard.Min, func(g *gate) int64 { return g.Switches })
	sim.Setup(func(s *shard.Setup) error {
		for i := range 40 {
			s.World.Create(ecs.NewBundle(s.World.Registry(), space.Position{X: float64(i), Y: float64(i * 7 % 64)}, sawGate{}))
		}
		return nil
	})
	sim.Processor("gate", func(p *ecs.Processor) {
		q := p.Query()
		saw, total := ecs.Write[sawGate](q), shard.TotalOf[flips](p)
		g, v, here := ecs.WriteResource[gate](p), ecs.WriteResource[visits](p), ecs.WriteResource[present](p)
		heard := signals.Receive(signals.NewInbox(p, q), signals.Of[flip](p))
		p.Run(func(ctx *ecs.Context) {
			for range heard.Broadcasts(ctx) {
				g.Get(ctx).Switches++
			}
			here.Get(ctx).N = 0
			for chunk := range q.Chunks(ctx) {
				for i := range saw.Of(chunk) {
					saw.Of(chunk)[i] = sawGate{g.Get(ctx).Switches, total.Value().N}
					v.Get(ctx).N++
					here.Get(ctx).N++
				}
			}
			if shard.ID(ctx) == 0 {
				signals.Of[flip](ctx).Send(ctx, signals.Envelope{EveryShard: true}, flip{})
				total.Add(ctx, flips{1})
			}
		})
	})
	return sim
}

func TestNewShardsHaveWhatBroadcastsBuiltAndSumsDoNotDouble(t *testing.T) {
	sim := gates()
	w := throngtest.New(t, sim, throngtest.Options{Scenario: "world: {size: [64, 64]}"})
	check := func(when string) {
		t.Helper()
		n := int64(w.Tick())
		for e, got := range throngtest.All[sawGate](w) {
			if got != (sawGate{n - 1, n - 1}) {
				t.Fatalf("%s, in tick %d: %s on shard %d saw %v", when, n, e, w.ShardOf(e), got)
			}
		}
		if want := map[string]any{"visits": 40 * n, "half_visits": float64(20 * n), "present": int64(40), "gate": n - 1}; !maps.Equal(w.Stats(), want) {
			t.Fatalf("%s, in tick %d: got %v, want %v", when, n, w.Stats(), want)
		}
	}
	w.Step(5)
	for _, sets := range [][]string{{"world.shards=[2, 2]"}, {"world.shards=[3, 2]", "world.split={above: 4, every: 2, max_shards: 20}"}, {"world.shards=[1, 1]"}} {
		for _, set := range sets {
			if _, err := w.Revise(throngtest.Revision{Set: []string{set}}); err != nil {
				t.Fatal(err)
			}
			check("right after " + set)
		}
		if err := w.Restart(sim); err != nil {
			t.Fatal(err)
		}
		for range 12 {
			w.Step(1)
			check(fmt.Sprint("after ", sets))
		}
	}
	if territories(w) < 10 {
		t.Errorf("there are only %d territories", territories(w))
	}
	w.AssertDeterministic()
}

func TestARevisionOfTheWorldCountsWhatItAffects(t *testing.T) {
	w := throngtest.New(t, shard.NewSimulation("shrink"), throngtest.Options{Scenario: roomy})
	for _, x := range []float64{1, 10, 33} {
		w.Spawn("", space.Position{X: x})
	}
	for _, step := range []struct {
		set  string
		want map[string]int
	}{
		{"world.size=[32, 64]", map[string]int{"are beyond the world's edge, and wrap round": 1, "move to another shard": 2}},
		{"world.identity=true", map[string]int{"get an identity, and other random numbers": 3}},
		{"world.split.max_shards=5", nil},
		{"world.identity=false", map[string]int{"lose their identity, and get other random numbers": 3}},
	} {
		if got, err := w.Revise(throngtest.Revision{Set: []string{step.set}}); err != nil || !maps.Equal(got, step.want) {
			t.Errorf("%s: got %v, %v, want %v", step.set, got, err, step.want)
		}
		w.Step(1)
	}
}

func TestALowerMaxShardsKeepsTheCutsThatFit(t *testing.T) {
	w := throngtest.New(t, shard.NewSimulation("fewer"), throngtest.Options{Scenario: "world: {size: [64, 64], split: {max_shards: 6}}"})
	e := w.Spawn("", space.Position{X: 63, Y: 63})
	if err := errors.Join(w.Split(0), w.Split(1), w.Split(0), w.Merge(1)); err != nil {
		t.Fatal(err)
	}
	revise := func(r throngtest.Revision, want int) {
		t.Helper()
		if _, err := w.Revise(r); err != nil {
			t.Fatal(err)
		}
		w.Step(1)
		if territories(w) != want || w.ShardOf(e) >= want {
			t.Fatalf("after %v, the entity is on shard %d of %v", r, w.ShardOf(e), w.Territories())
		}
	}
	before := w.Territories()
	revise(throngtest.Revision{Set: []string{"world.split.max_shards=3"}}, 3)
	if now := w.Territories(); now[0] != before[0] || now[1] != before[3] || now[2] != before[2] {
		t.Errorf("%v has become %v", before, now)
	}
	wantError(t, w.Split(0), "only 3 of the 6 shards", "raise world.split.max_shards")
	revise(throngtest.Revision{Set: []string{"world.split.max_shards=2"}}, 2)
	revise(throngtest.Revision{Unset: []string{"world.split"}}, 1)
	wantError(t, w.Split(0), "without world.split")
}
