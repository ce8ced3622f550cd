//go:build !race

// The race detector makes code allocate that otherwise does not.

package sims_test

import (
	"testing"

	"github.com/throng-sim/throng"
	"github.com/throng-sim/throng/sims/drift"
	"github.com/throng-sim/throng/sims/flock"
	"github.com/throng-sim/throng/sims/phold"
)

func TestNoAllocationPerEntityOrSignal(t *testing.T) {
	for name, sim := range map[string]*throng.Simulation{"phold": phold.New(), "drift": drift.New(), "flock": flock.New()} {
		l := runTo(t, build(t, sim, "params.entities=4000", "world.shards=[2, 2]"), 0, nil, 100, 1, 1)
		perTick := testing.AllocsPerRun(50, func() {
			if _, err := l.Step(); err != nil {
				t.Fatal(err)
			}
		})
		if perTick > 30 {
			t.Errorf("%s: %v allocations a tick for 4,000 entities", name, perTick)
		}
	}
}
