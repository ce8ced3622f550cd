package objects_test

import (
	"context"
	"fmt"
	"log"

	"github.com/throng-sim/throng"
	"github.com/throng-sim/throng/gameplay/kit"
)

// After twenty seconds, visitors sit in most of the 18 places on the benches.
func Example() {
	sim := throng.NewSimulation("sandbox")
	sim.Configure(kit.Install)
	report, err := throng.Run(context.Background(), sim, throng.RunOptions{File: "example.yaml", Ticks: 600})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(report.Stats["objects.in_use"])
	// Output: 13
}
