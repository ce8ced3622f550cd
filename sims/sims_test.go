package sims_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/throng-sim/throng"
	"github.com/throng-sim/throng/internal/contract"
	"github.com/throng-sim/throng/internal/host"
	"github.com/throng-sim/throng/internal/scenario"
	"github.com/throng-sim/throng/sims/drift"
	"github.com/throng-sim/throng/sims/flock"
	"github.com/throng-sim/throng/sims/life"
	"github.com/throng-sim/throng/sims/phold"
	"github.com/throng-sim/throng/throngtest"
)

var small = map[string]struct {
	sim func() *throng.Simulation
	set []string
}{
	"life":  {life.New, []string{"world.size=[24, 24]"}},
	"phold": {phold.New, []string{"params.entities=300"}},
	"drift": {drift.New, []string{"params.entities=5000", "params.speed=300"}},
	"flock": {flock.New, []string{"params.entities=400", "world.size=[100, 100]"}},
}

func build(t testing.TB, sim *throng.Simulation, set ...string) contract.Program {
	t.Helper()
	program := contract.Unwrap(sim)
	s, err := scenario.Load(program.Name(), scenario.Options{Defaults: map[string]string{program.Name(): program.Defaults()}, Set: set})
	if err != nil {
		t.Fatal(err)
	}
	world, err := program.Build(s)
	if err != nil {
		t.Fatal(err)
	}
	return world
}

func runTo(t testing.TB, world contract.Program, from uint64, states [][]byte, to uint64, hosts, workers int) *host.Local {
	t.Helper()
	l, err := host.LoadLocal(world, from, states, hosts, host.Options{Workers: workers})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(l.Close)
	for l.Tick < to {
		if _, err := l.Step(); err != nil {
			t.Fatal(err)
		}
	}
	return l
}

// Running N ticks must equal running k, saving, loading and running the rest, with any hosts and workers.
func TestHashDependsOnTheScenarioAlone(t *testing.T) {
	for name, c := range small {
		t.Run(name, func(t *testing.T) {
			r := rand.New(rand.NewPCG(7, 7))
			hashes := map[string]bool{}
			for round := range 6 {
				grid := fmt.Sprintf("world.shards=[%d, %d]", 1+round%3*r.IntN(3), 1+round/2)
				world := build(t, c.sim(), append(slices.Clip(c.set), grid, fmt.Sprintf("seed=%d", round))...)
				n := uint64(20 + round)
				k := r.Uint64N(n + 1)
				states, err := runTo(t, world, 0, nil, k, 3, 2).Save()
				if err != nil {
					t.Fatal(err)
				}
				straight, err1 := runTo(t, world, 0, nil, n, 1, 1).Report(true)
				resumed, err2 := runTo(t, world, k, states, n, 1+r.IntN(3), 2).Report(true)
				if err1 != nil || err2 != nil || straight.Hash != resumed.Hash || straight.Entities == 0 {
					t.Fatalf("%s, saved at %d of %d: %v and %v (%v, %v)", grid, k, n, straight, resumed, err1, err2)
				}
				hashes[straight.Hash] = true
			}
			if len(hashes) != 6 {
				t.Errorf("six different worlds have %d hashes", len(hashes))
			}
		})
	}
}

func TestBadParamsAreNamed(t *testing.T) {
	for _, c := range []struct {
		sim       *throng.Simulation
		set, want string
	}{
		{drift.New(), "params.entites=5", `"entities"`},
		{drift.New(), "params.entities=-1", "params.entities"},
		{drift.New(), "params.speed=-1", "params.speed"},
		{flock.New(), "params.vision=0", "params.vision"},
		{flock.New(), "world.margin=3", "neighbours within 10"},
		{flock.New(), "params.vision=600", "half way around"},
		{phold.New(), "params.max_delay=0", "params.max_delay"},
		{phold.New(), "world.wrap=false", "wraps"},
		{life.New(), "params.pattern=nowhere.rle", "nowhere.rle"},
		{life.New(), "parms.pattern=a", `"params"`},
	} {
		if _, err := throngtest.Try(t, c.sim, throngtest.Options{Set: []string{c.set}}); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %s", c.set, err, c.want)
		}
	}
}
