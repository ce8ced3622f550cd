package city_test

import (
	"math"
	"testing"

	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/gameplay/crowd"
	"github.com/throng-sim/throng/internal/contract"
	"github.com/throng-sim/throng/internal/host"
	"github.com/throng-sim/throng/internal/scenario"
	"github.com/throng-sim/throng/internal/testing/cityedits"
	"github.com/throng-sim/throng/shard/space"
	"github.com/throng-sim/throng/sims/city"
	"github.com/throng-sim/throng/throngtest"
)

func TestNobodyFreezesOrIsLostInAWeeksChanges(t *testing.T) {
	w := town(t)
	ann := w.Join("ann", nil)
	w.Step(100)
	for _, edit := range cityedits.All {
		migrated, err := w.Revise(throngtest.Revision{Set: edit.Set, Unset: edit.Unset})
		if err != nil || edit.Migrated != "" && migrated[edit.Migrated] == 0 {
			t.Fatalf("%s: %v, %v", edit.Name, migrated, err)
		}
		t.Log(edit.Name, migrated)
		standing := map[ecs.Entity]space.Position{}
		for e := range throngtest.All[crowd.Walker](w) {
			standing[e] = throngtest.Get[space.Position](w, e)
		}
		if len(standing) != 200 {
			t.Fatalf("%s: %d pedestrians are left", edit.Name, len(standing))
		}
		w.StepUntil(600, func() bool {
			for e, from := range standing {
				if at := throngtest.Get[space.Position](w, e); math.Hypot(at.X-from.X, at.Y-from.Y) > 2 {
					delete(standing, e)
				}
			}
			return len(standing) == 0
		})
		if ann.Sees().Tick() != w.Tick() {
			t.Errorf("%s: the player sees tick %d of %d", edit.Name, ann.Sees().Tick(), w.Tick())
		}
	}
	// The two pavements that are gone ran from x = 31 to 69, at y = 19 and 31.
	w.StepUntil(600, func() bool {
		for e := range throngtest.All[crowd.Walker](w) {
			if at := throngtest.Get[space.Position](w, e); at.X > 40 && at.X < 60 && at.Y < 33 {
				return false
			}
		}
		return w.Stats()["crowd.in_slots"].(uint64) > 0
	})
	w.AssertDeterministic()
}

// BenchmarkRevision saves all shards of the default city and loads them: under the same program, and after each edit.
func BenchmarkRevision(b *testing.B) {
	check := func(err error) {
		if err != nil {
			b.Fatal(err)
		}
	}
	sim := contract.Unwrap(city.New())
	s, err := scenario.Load("city", scenario.Options{Defaults: map[string]string{"city": sim.Defaults()}})
	check(err)
	program, err := sim.Build(s)
	check(err)
	world, err := host.NewLocal(program, 1, host.Options{})
	check(err)
	for _, edit := range append([]cityedits.Edit{{Name: "change nothing"}}, cityedits.All...) {
		for range 90 {
			_, err = world.Step()
			check(err)
		}
		s, err = s.Edit(scenario.Edit{Set: edit.Set, Unset: edit.Unset})
		check(err)
		program, err = sim.Build(s)
		check(err)
		revise := func() *host.Local {
			states, err := world.Save()
			check(err)
			next, err := host.LoadLocal(program, world.Tick, states, 1, host.Options{})
			check(err)
			return next
		}
		b.Run(edit.Name, func(b *testing.B) {
			for b.Loop() {
				revise().Close()
			}
		})
		next := revise()
		world.Close()
		world = next
	}
	world.Close()
}
