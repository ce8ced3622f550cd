package host_test

import (
	"testing"

	"github.com/throng-sim/throng/internal/contract"
	"github.com/throng-sim/throng/internal/host"
	"github.com/throng-sim/throng/internal/scenario"
	"github.com/throng-sim/throng/sims/city"
	"github.com/throng-sim/throng/sims/flock"
)

func TestARevisionToTheSameProgramChangesNothing(t *testing.T) {
	plain, revised := start(t, 1, false), start(t, 3, true)
	for range 20 {
		if _, err := revised.Revise(revised.World); err != nil {
			t.Fatal(err)
		}
		for _, l := range []*host.Local{plain, revised} {
			if _, err := l.Step(); err != nil {
				t.Fatal(err)
			}
		}
	}
	want, err1 := plain.Report(true)
	got, err2 := revised.Report(true)
	if err1 != nil || err2 != nil || got.Hash != want.Hash {
		t.Errorf("got %v, %v; want %v, %v", got, err2, want, err1)
	}
}

// The switch keeps the shards in their actors, and must do all that a recovery at that boundary would.
func TestARevisionIsTheSameAsALoadUnderItsProgram(t *testing.T) {
	sim := contract.Unwrap(flock.New())
	for _, set := range []string{"params.vision=25", "world.shards=[5, 4]", "world.size=[150, 260]"} {
		s, err := scenario.Load(sim.Name(), scenario.Options{Defaults: map[string]string{sim.Name(): sim.Defaults()}, Set: []string{"world.size=[200, 200]", "params.entities=300"}})
		check := func(_ any, err error) {
			t.Helper()
			if err != nil {
				t.Fatal(err)
			}
		}
		check(s, err)
		first, err := sim.Build(s)
		check(first, err)
		s, err = s.Edit(scenario.Edit{Set: []string{set}})
		check(s, err)
		second, err := sim.Build(s)
		check(second, err)
		switched, err := host.NewLocal(first, 2, host.Options{})
		check(switched, err)
		defer switched.Close()
		check(switched.Step())
		states, err := switched.Save()
		check(states, err)
		loaded, err := host.LoadLocal(second, switched.Tick, states, 3, host.Options{})
		check(loaded, err)
		defer loaded.Close()
		check(switched.Revise(second))
		var hashes [2]string
		for i, l := range []*host.Local{switched, loaded} {
			check(l.Step())
			report, err := l.Report(true)
			check(report, err)
			hashes[i] = report.Hash
		}
		if hashes[0] != hashes[1] {
			t.Errorf("%s: the hashes are %v", set, hashes)
		}
	}
}

// BenchmarkRevision compares the switch of the default city, on one worker, with one of its ticks.
func BenchmarkRevision(b *testing.B) {
	check := func(_ any, err error) {
		if err != nil {
			b.Fatal(err)
		}
	}
	sim := contract.Unwrap(city.New())
	s, err := scenario.Load(sim.Name(), scenario.Options{Defaults: map[string]string{sim.Name(): sim.Defaults()}})
	check(s, err)
	world, err := sim.Build(s)
	check(world, err)
	l, err := host.NewLocal(world, 1, host.Options{})
	check(l, err)
	defer l.Close()
	b.Run("tick", func(b *testing.B) {
		for b.Loop() {
			check(l.Step())
		}
	})
	b.Run("switch", func(b *testing.B) {
		for b.Loop() {
			check(l.Revise(world))
		}
	})
}
