package motion_test

import (
	"context"
	"fmt"
	"log"

	"github.com/throng-sim/throng"
	"github.com/throng-sim/throng/gameplay/motion"
	"github.com/throng-sim/throng/gameplay/spawn"
)

// After five seconds the drones are on their way at full speed.
func Example() {
	sim := throng.NewSimulation("sandbox")
	sim.Configure(motion.Install)
	sim.Configure(spawn.Install)
	report, err := throng.Run(context.Background(), sim, throng.RunOptions{File: "example.yaml", Ticks: 150})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%.1f\n", report.Stats["motion.speed"])
	// Output: 5.0
}
