//go:build !race

// The race detector makes code allocate that otherwise does not.

package kit_test

import (
	"fmt"
	"math"
	"testing"

	"github.com/throng-sim/throng/gameplay/internal/gametest"
	"github.com/throng-sim/throng/gameplay/kit"
	"github.com/throng-sim/throng/throngtest"
)

// busyPark has people who look out for dogs, and go from bench to bench. Each has 25 square metres.
func busyPark(t testing.TB, people int) *throngtest.World {
	side := 5 * math.Sqrt(float64(people))
	w := throngtest.New(t, gametest.Simulation(kit.Install), throngtest.Options{Unchecked: true, Scenario: fmt.Sprintf(`
world: {size: [%v, %[1]v], shards: [1, 1]}
state_trees:
  t:
    states:
      rest: {when: [not: {sees: {within: 3}}, free: {kind: bench, within: 10}], tasks: [use: {kind: bench, within: 10, for: [0s, 1s]}], transitions: [to: stroll]}
      stroll: {tasks: [move: {within: 3}]}
templates:
  bench: {traits: {object: {kind: bench, slots: [[0, 0], [1, 0]]}}}
  dog: {traits: {appearance: {kind: dog}}}
  person: {traits: {motion: {}, perception: {field_of_view: 180}, state_tree: {name: t}}}
spawn: [{template: person, count: %d}, {template: bench, count: %d}, {template: dog, count: %[3]d}]
`, side, people, people/5)})
	w.Step(80)
	return w
}

func TestObjectsAndSightDoNotAllocateForAnEntity(t *testing.T) {
	perTick := func(people int) float64 {
		w := busyPark(t, people)
		return testing.AllocsPerRun(30, func() { w.Step(1) })
	}
	if few, many := perTick(20), perTick(1000); many > few+5 {
		t.Errorf("%v allocations a tick for 20 people, and %v for 1,000", few, many)
	}
}

func TestChaseAndFlightDoNotAllocateForAnEntity(t *testing.T) {
	perTick := func(count int) float64 {
		w := throngtest.New(t, gametest.Simulation(kit.Install), throngtest.Options{Unchecked: true, Scenario: fmt.Sprintf(`
world: {shards: [1, 1]}
ground: {obstacles: [[[40, 20], [42, 20], [42, 80], [40, 80]], [[20, 50], [80, 50], [80, 52], [20, 52]]]}
state_trees: {dog: {states: {go: {tasks: [chase]}}}, hare: {states: {go: {tasks: [flee: {distance: 40}]}}}}
templates:
  dog: {traits: {motion: {}, navigator: {}, appearance: {kind: dog}, perception: {look_for: [hare]}, state_tree: {name: dog}}}
  hare: {extends: dog, traits: {appearance: {kind: hare}, perception: {look_for: [dog]}, state_tree: {name: hare}}}
spawn: [{templates: {dog: 1, hare: 1}, count: %d}]
`, count)})
		w.Step(30)
		return testing.AllocsPerRun(20, func() { w.Step(1) })
	}
	if few, many := perTick(20), perTick(300); many > few+5 {
		t.Errorf("%v allocations a tick for 20 animals, and %v for 300", few, many)
	}
}

func BenchmarkObjectsAndSight(b *testing.B) {
	for _, people := range []int{10_000, 100_000} {
		b.Run(fmt.Sprint(people), func(b *testing.B) {
			w := busyPark(b, people)
			for b.Loop() {
				w.Step(1)
			}
		})
	}
}
