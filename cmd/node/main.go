// Command node is the Throng server with the built-in simulations.
package main

import (
	"github.com/throng-sim/throng"
	"github.com/throng-sim/throng/sims/drift"
	"github.com/throng-sim/throng/sims/flock"
	"github.com/throng-sim/throng/sims/life"
	"github.com/throng-sim/throng/sims/phold"
)

func main() { throng.Main(flock.New(), life.New(), phold.New(), drift.New()) }
