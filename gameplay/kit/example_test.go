package kit_test

import (
	"context"
	"fmt"
	"log"

	"github.com/throng-sim/throng"
	"github.com/throng-sim/throng/gameplay/kit"
)

// After five seconds the sheep have run out of energy, and graze.
func Example() {
	sim := throng.NewSimulation("sandbox")
	sim.Configure(kit.Install)
	report, err := throng.Run(context.Background(), sim, throng.RunOptions{File: "example.yaml", Ticks: 300})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(report.Stats["states.sheep.graze"])
	// Output: 200
}
