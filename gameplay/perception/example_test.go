package perception_test

import (
	"context"
	"fmt"
	"log"

	"github.com/throng-sim/throng"
	"github.com/throng-sim/throng/gameplay/kit"
)

// After ten seconds, some of the sheep have a wolf in sight.
func Example() {
	sim := throng.NewSimulation("sandbox")
	sim.Configure(kit.Install)
	report, err := throng.Run(context.Background(), sim, throng.RunOptions{File: "example.yaml", Ticks: 300})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(report.Stats["perception.seeing"])
	// Output: 6
}
