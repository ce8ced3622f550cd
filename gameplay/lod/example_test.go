package lod_test

import (
	"context"
	"fmt"
	"log"

	"github.com/throng-sim/throng"
	"github.com/throng-sim/throng/gameplay/lod"
	"github.com/throng-sim/throng/gameplay/spawn"
)

// The posts start at High, so hysteresis keeps each level 10% further out than its distance.
func Example() {
	sim := throng.NewSimulation("sandbox")
	sim.Configure(lod.Install)
	sim.Configure(spawn.Install)
	report, err := throng.Run(context.Background(), sim, throng.RunOptions{File: "example.yaml", Ticks: 60})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(report.Stats["lod.high"], report.Stats["lod.medium"], report.Stats["lod.low"], report.Stats["lod.off"])
	// Output: 20 68 132 180
}
