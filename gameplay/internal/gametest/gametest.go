// Package gametest holds what the tests of the gameplay packages share.
package gametest

import (
	"strconv"
	"strings"
	"testing"

	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/shard"
	"github.com/throng-sim/throng/throngtest"
)

// Hook is a Configure hook.
type Hook = func(*shard.Config) error

// Simulation returns one that consists of some hooks.
func Simulation(hooks ...Hook) *shard.Simulation {
	sim := shard.NewSimulation("test")
	sim.Defaults("{tick_rate: 10, world: {size: [100, 100], shards: [2, 1]}}")
	for _, hook := range hooks {
		sim.Configure(hook)
	}
	return sim
}

// World starts a scenario. Unless that says otherwise, it has ten ticks a second, and a border at x = 50.
func World(t testing.TB, scenario string, hooks ...Hook) *throngtest.World {
	t.Helper()
	return throngtest.New(t, Simulation(hooks...), throngtest.Options{Scenario: scenario})
}

// Refuses checks that each scenario is refused with an error that has its text, and that names the
// line which ends in "# here", or else the first.
func Refuses(t *testing.T, cases map[string]string, hooks ...Hook) {
	t.Helper()
	for want, scenario := range cases {
		before, _, marked := strings.Cut(scenario, "# here")
		line := 1
		if marked {
			line += strings.Count(before, "\n")
		}
		_, err := throngtest.Try(t, Simulation(hooks...), throngtest.Options{Scenario: scenario})
		if err == nil || !strings.Contains(err.Error(), want) || !strings.HasPrefix(err.Error(), "scenario.yaml:"+strconv.Itoa(line)+":") {
			t.Errorf("the error is %q, want %q at line %d", err, want, line)
		}
	}
}

// Only returns the one entity that has a T.
func Only[T any](t testing.TB, w *throngtest.World) (only ecs.Entity) {
	t.Helper()
	count := 0
	for only = range throngtest.All[T](w) {
		count++
	}
	if count != 1 {
		t.Fatalf("%d entities match, want 1", count)
	}
	return only
}
