package throng

import (
	"github.com/throng-sim/throng/internal/cli/nodecmd"
	"github.com/throng-sim/throng/internal/contract"
)

// Main runs a node with the program's command line, and exits when that ends. It runs sim,
// unless the scenario names one of the others.
func Main(sim *Simulation, others ...*Simulation) {
	sims := []contract.Simulation{contract.Unwrap(sim)}
	for _, other := range others {
		sims = append(sims, contract.Unwrap(other))
	}
	nodecmd.Main(sims, sims[0].Name())
}
