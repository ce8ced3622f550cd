// Command node is the Throng server with the built-in simulations.
package main

import (
	"github.com/throng-sim/throng"
	"github.com/throng-sim/throng/sims/city"
	"github.com/throng-sim/throng/sims/drift"
	"github.com/throng-sim/throng/sims/flock"
	"github.com/throng-sim/throng/sims/life"
	"github.com/throng-sim/throng/sims/phold"
	"github.com/throng-sim/throng/sims/sandbox"
)

func main() {
	throng.Main(city.New(), sandbox.New(), flock.New(), life.New(), phold.New(), drift.New())
}
