// Package sandbox is the whole gameplay kit and nothing else, so a scenario file alone defines its world.
package sandbox

import (
	"github.com/throng-sim/throng"
	"github.com/throng-sim/throng/gameplay/kit"
)

// New returns the simulation.
func New() *throng.Simulation {
	sim := throng.NewSimulation("sandbox")
	sim.Position(throng.Precision(0.01))
	sim.Configure(kit.Install)
	return sim
}
