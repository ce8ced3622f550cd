package shard_test

import (
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"testing"

	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/shard"
	"github.com/throng-sim/throng/shard/space"
	"github.com/throng-sim/throng/signals"
	"github.com/throng-sim/throng/throngtest"
)

func TestSetupRunsOnceOrOnEachShard(t *testing.T) {
	type Number struct{ N int }
	sim := shard.NewSimulation("setup")
	shard.Fragment[Number](sim, "number")
	sim.Setup(func(s *shard.Setup) error {
		s.World.Create(ecs.NewBundle(s.World.Registry(), space.Position{X: 63}, Number{-1}))
		return nil
	})
	sim.SetupShards(func(s *shard.Setup) error {
		first, count := s.Share(6)
		for i := range count {
			s.World.Create(ecs.NewBundle(s.World.Registry(), space.Position{X: s.Bounds.MinX}, Number{first + i}))
		}
		return nil
	})
	w := throngtest.New(t, sim, throngtest.Options{Scenario: fourColumns})
	var got string
	for e, n := range throngtest.All[Number](w) {
		got += fmt.Sprintf("%d@%d ", n.N, w.ShardOf(e))
	}
	if want := "0@0 1@1 2@1 3@2 4@3 5@3 -1@3 "; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	sim.Setup(func(*shard.Setup) error { return errors.New("no map") })
	_, err := throngtest.Try(t, sim, throngtest.Options{})
	wantError(t, err, "setup", "no map")
}

func TestGlobalsMergeInShardOrderAndEndTheRun(t *testing.T) {
	type (
		Digits struct{ N int64 }
		Clock  struct{ Ticks int64 }
		Saw    struct{ Digits, Broadcasts int64 }
		Shout  struct{}
	)
	sim := shard.NewSimulation("globals")
	shard.Resource[Saw](sim, "saw")
	shard.Signal[Shout](sim, "shout")
	shard.Global(sim, "digits", shard.GlobalRule[Digits]{Merge: func(t *Digits, p Digits) { t.N = 10*t.N + p.N }})
	shard.Global(sim, "clock", shard.GlobalRule[Clock]{
		Keep: true, Merge: func(t *Clock, p Clock) { t.Ticks += p.Ticks }, Until: func(t Clock) bool { return t.Ticks == 5 },
	})
	sim.Processor("add", func(p *ecs.Processor) {
		digits, clock, saw, id := shard.TotalOf[Digits](p), shard.TotalOf[Clock](p), ecs.WriteResource[Saw](p), shard.ID(p)
		shouts := signals.Receive(signals.NewInbox(p, p.Query()), signals.Of[Shout](p))
		p.Run(func(ctx *ecs.Context) {
			saw.Get(ctx).Digits = digits.Value().N
			if ctx.Tick == 1 {
				digits.Add(ctx, Digits{int64(id + 1)})
				signals.Of[Shout](ctx).Send(ctx, signals.Envelope{EveryShard: true}, Shout{})
			}
			for range shouts.Broadcasts(ctx) {
				saw.Get(ctx).Broadcasts++
			}
			if id == 2 {
				clock.Add(ctx, Clock{1})
			}
		})
	})
	w := throngtest.New(t, sim, throngtest.Options{Scenario: fourColumns})
	for _, want := range []Saw{{0, 0}, {1234, 4}, {0, 4}} {
		w.Step(1)
		for id, got := range throngtest.Resources[Saw](w) {
			if got != want {
				t.Errorf("tick %d: shard %d saw %v, want %v", w.Tick(), id, got, want)
			}
		}
	}
	w.Step(100)
	if !w.Ended() || w.Tick() != 5 {
		t.Errorf("ended: %t at tick %d, want 5", w.Ended(), w.Tick())
	}
	w.AssertDeterministic()
}

func TestMetrics(t *testing.T) {
	type (
		Value struct{ N int64 }
		Rare  struct{ N int64 }
		Never struct{}
		Each  struct{}
	)
	sim := shard.NewSimulation("metrics")
	shard.Fragment[Value](sim, "value")
	shard.Fragment[Rare](sim, "rare", shard.Stored(ecs.KindSparse))
	shard.Tag[Never](sim, "never")
	shard.Resource[Each](sim, "each")
	for name, how := range map[string]shard.Aggregate{"sum": shard.Sum, "mean": shard.Mean, "min": shard.Min, "max": shard.Max} {
		shard.Metric(sim, name, how, func(v *Value) int64 { return v.N })
		shard.Metric(sim, "no_"+name, how, func(*Never) float64 { return 1 })
	}
	shard.Metric(sim, "wraps", shard.Sum, func(*Value) uint64 { return math.MaxUint64 })
	shard.Metric(sim, "nan", shard.Sum, func(*Value) float64 { return math.NaN() })
	shard.Metric(sim, "rare", shard.Sum, func(r *Rare) float64 { return float64(r.N) / 2 })
	shard.Metric(sim, "shards", shard.Sum, func(*Each) int64 { return 1 })
	w := throngtest.New(t, sim, throngtest.Options{Scenario: fourColumns})
	w.Spawn("", space.Position{X: 20}, Value{-4})
	w.Spawn("", space.Position{X: 20}, Value{-1}, Rare{3})
	w.Spawn("", space.Position{X: 60}, Value{-7})
	before := w.Hash()
	want := "map[max:-1 mean:-4 min:-7 nan:<nil> no_max:<nil> no_mean:<nil> no_min:<nil> no_sum:0 rare:1.5 shards:4 sum:-12 wraps:18446744073709551613]"
	if got := fmt.Sprint(w.Stats()); got != want || w.Hash() != before {
		t.Errorf("got %s\nwant %s", got, want)
	}
}

func TestAssetsAreLoadedOnceAndStayOutOfTheState(t *testing.T) {
	dir := t.TempDir()
	loads := 0
	sim := shard.NewSimulation("assets")
	sim.Configure(func(c *shard.Config) error {
		loads++
		_, err := c.ReadAsset("map.bin")
		return err
	})
	options := throngtest.Options{Scenario: fourColumns, File: filepath.Join(dir, "scenario.yaml")}
	_, err := throngtest.Try(t, sim, options)
	wantError(t, err, "map.bin")
	var hashes [2]string
	for i := range hashes {
		if err := os.WriteFile(filepath.Join(dir, "map.bin"), []byte{byte(i)}, 0o600); err != nil {
			t.Fatal(err)
		}
		hashes[i] = throngtest.New(t, sim, options).Hash()
	}
	if loads != 3 || hashes[0] != hashes[1] {
		t.Errorf("%d loads for three worlds; hashes %v", loads, hashes)
	}
}

func TestMistakesInRegistrationAreNamed(t *testing.T) {
	type (
		Plain struct{ N int32 }
		Text  struct{ Words string }
	)
	idle := func(p *ecs.Processor) { p.Run(func(*ecs.Context) {}) }
	for want, mistake := range map[string]func(*shard.Simulation){
		"Words":              func(s *shard.Simulation) { shard.Fragment[Text](s, "text") },
		"a name is a letter": func(s *shard.Simulation) { shard.Fragment[Plain](s, "=sum(a1)") },
		"the name is taken":  func(s *shard.Simulation) { shard.Fragment[Plain](s, "position") },
		"take the option":    func(s *shard.Simulation) { shard.Resource[Plain](s, "plain", shard.Visible()) },
		"cannot be visible": func(s *shard.Simulation) {
			shard.Fragment[Plain](s, "plain", shard.Visible(), shard.Stored(ecs.KindSparse))
		},
		"not a positive number": func(s *shard.Simulation) { s.Position(shard.Precision(-1)) },
		"registered twice":      func(s *shard.Simulation) { shard.Signal[Plain](s, "a"); shard.Signal[Plain](s, "a") },
		"needs a Merge":         func(s *shard.Simulation) { shard.Global(s, "plain", shard.GlobalRule[Plain]{}) },
		"need a Join hook":      func(s *shard.Simulation) { s.Sessions(shard.Sessions{}) },
		"not a replicated":      func(s *shard.Simulation) { s.Policy("p", shard.Policy{Fragments: []string{"throng.player"}}) },
		"is not a registered":   func(s *shard.Simulation) { shard.Metric(s, "m", shard.Sum, func(*Plain) int64 { return 0 }) },
		"is not registered":     func(s *shard.Simulation) { s.Processor("p", func(p *ecs.Processor) { ecs.Read[Plain](p.Query()) }) },
		"nobody":                func(s *shard.Simulation) { s.Processor("p", func(p *ecs.Processor) { p.After("nobody"); idle(p) }) },
		"before it is registere": func(s *shard.Simulation) {
			s.Configure(func(c *shard.Config) error { ecs.NewBundle(c.Registry, Plain{}); return nil })
		},
		"the option Visible": func(s *shard.Simulation) {
			shard.Fragment[Plain](s, "plain")
			s.Processor("p", func(p *ecs.Processor) { space.Read[Plain](space.NewNeighbourhood(p, 1)) })
		},
		"cannot be replicated": func(s *shard.Simulation) {
			shard.Fragment[Text](s, "text", shard.Replicated(), shard.Stored(ecs.KindFragment, ecs.Local(ecs.LocalHooks[Text]{})))
		},
	} {
		sim := shard.NewSimulation("wrong")
		mistake(sim)
		_, err := throngtest.Try(t, sim, throngtest.Options{})
		wantError(t, err, "simulation wrong", want)
	}
}
