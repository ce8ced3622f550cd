package throng

import (
	"github.com/throng-sim/throng/internal/engine"
	"github.com/throng-sim/throng/internal/nodecmd"
)

// Main runs a node with the program's command line, and exits when that ends. It runs sim,
// unless the scenario names one of the others.
func Main(sim *Simulation, others ...*Simulation) {
	sims := []engine.Simulation{engine.Unwrap(sim)}
	for _, other := range others {
		sims = append(sims, engine.Unwrap(other))
	}
	nodecmd.Main(sims, sims[0].Name())
}
