package spawn_test

import (
	"context"
	"fmt"
	"log"

	"github.com/throng-sim/throng"
	"github.com/throng-sim/throng/gameplay/spawn"
)

// After ten seconds there are 100 trees, a wave of 50 animals, and 40 rabbits from the burrow.
func Example() {
	sim := throng.NewSimulation("sandbox")
	sim.Configure(spawn.Install)
	report, err := throng.Run(context.Background(), sim, throng.RunOptions{File: "example.yaml", Ticks: 300})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(report.Entities)
	// Output: 190
}
