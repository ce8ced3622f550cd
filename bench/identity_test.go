package bench

import (
	"testing"

	"github.com/throng-sim/throng"
	"github.com/throng-sim/throng/sims/city"
	"github.com/throng-sim/throng/sims/drift"
	"github.com/throng-sim/throng/sims/flock"
	"github.com/throng-sim/throng/sims/phold"
)

func BenchmarkIdentities_VsNone(b *testing.B) {
	for _, c := range []struct {
		name string
		sim  func() *throng.Simulation
		set  []string
	}{
		{"flock", flock.New, nil},
		{"city", city.New, nil},
		{"phold", phold.New, []string{"params.entities=50000"}},
		{"drift", drift.New, []string{"params.entities=100000", "params.turn=0.1"}},
	} {
		b.Run(c.name, func(b *testing.B) {
			with, without := newWorld(b, c.sim(), 1, append(c.set, "world.identity=true")...), newWorld(b, c.sim(), 1, c.set...)
			timed(30, with.step)()
			timed(30, without.step)()
			race(b, 21, timed(8, with.step), timed(8, without.step))
		})
	}
}
