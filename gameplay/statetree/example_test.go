package statetree_test

import (
	"context"
	"fmt"
	"log"

	"github.com/throng-sim/throng"
	"github.com/throng-sim/throng/gameplay/spawn"
	"github.com/throng-sim/throng/gameplay/statetree"
)

// After eight seconds on duty the guards fall asleep, whatever they were doing.
func Example() {
	sim := throng.NewSimulation("sandbox")
	sim.Configure(statetree.Install)
	sim.Configure(spawn.Install)
	report, err := throng.Run(context.Background(), sim, throng.RunOptions{File: "example.yaml", Ticks: 300})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(report.Stats["states.guard.asleep"])
	// Output: 100
}
