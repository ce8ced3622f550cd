package crowd_test

import (
	"context"
	"fmt"
	"log"

	"github.com/throng-sim/throng"
	"github.com/throng-sim/throng/gameplay/kit"
)

// The bridge has been closed for a while, and the slots at both ends are full.
// The kit adds the state tree that gives the walkers their orders.
func Example() {
	sim := throng.NewSimulation("sandbox")
	sim.Configure(kit.Install)
	report, err := throng.Run(context.Background(), sim, throng.RunOptions{File: "example.yaml", Ticks: 1100})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(report.Stats["crowd.in_slots"])
	// Output: 24
}
