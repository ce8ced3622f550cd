package host_test

import (
	"testing"

	"github.com/throng-sim/throng/internal/contract"
	"github.com/throng-sim/throng/internal/host"
	"github.com/throng-sim/throng/internal/scenario"
	"github.com/throng-sim/throng/sims/city"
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
