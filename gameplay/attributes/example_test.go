package attributes_test

import (
	"context"
	"fmt"
	"log"

	"github.com/throng-sim/throng"
	"github.com/throng-sim/throng/gameplay/attributes"
	"github.com/throng-sim/throng/gameplay/spawn"
)

// After 15 seconds the knight has half of the full health, and so three quarters of the full damage.
func Example() {
	sim := throng.NewSimulation("sandbox")
	sim.Configure(attributes.Install)
	sim.Configure(spawn.Install)
	report, err := throng.Run(context.Background(), sim, throng.RunOptions{File: "example.yaml", Ticks: 450})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%.1f %.1f\n", report.Stats["knight.health"], report.Stats["knight.damage"])
	// Output: 40.0 6.0
}
