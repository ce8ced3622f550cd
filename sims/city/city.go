// Package city is a town of pedestrians, with players who walk among them and shove.
//
// It is the model for a game on the gameplay kit. The pedestrians are all in city.yaml, the
// street plan is in streets.go and buildings.go, what players do is in players.go, and gathering.go draws a crowd.
package city

import (
	_ "embed" // for the default scenario
	"slices"

	"github.com/throng-sim/throng"
	"github.com/throng-sim/throng/gameplay/crowd"
	"github.com/throng-sim/throng/gameplay/kit"
	"github.com/throng-sim/throng/gameplay/spawn"
)

//go:embed city.yaml
var defaults string

// New returns the simulation.
func New() *throng.Simulation {
	sim := throng.NewSimulation("city")
	sim.Defaults(defaults)
	sim.Position(throng.Precision(0.01))
	sim.Configure(kit.Install)
	sim.Configure(populate)
	sim.Configure(admitPlayers)
	sim.Configure(holdGatherings)
	return sim
}

func populate(c *throng.Config) error {
	var params struct {
		Entities int32
		// Without names the streets to leave out, such as pavement-x-5-5.
		Without []string
		// Buildings fills the blocks, and takes a census. It needs the template "bench".
		Buildings bool
		// Gathering is read by holdGatherings.
		Gathering throng.Node
	}
	if err := c.Section("params").Decode(&params); err != nil {
		return err
	}
	if params.Entities < 0 {
		return c.Section("params").Get("entities").Errorf("cannot be negative")
	}
	if min(c.World.Width, c.World.Height) < 2*block || max(c.World.Width, c.World.Height) > largest {
		return c.Section("world").Get("size").Errorf("must be from %d to %d each way", 2*block, largest)
	}
	lanes := streets(c.World)
	for i, name := range params.Without {
		all := len(lanes)
		lanes = slices.DeleteFunc(lanes, func(l crowd.Lane) bool { return l.Name == name })
		if len(lanes) == all {
			return c.Section("params").Get("without").Items()[i].Errorf("there is no street %q left; names are like pavement-x-0-1 and crossing-y-1-0", name)
		}
	}
	if err := crowd.Add(c, lanes...); err != nil {
		return err
	}
	if params.Buildings && !c.World.Wrap { // Ground cannot wrap.
		takeCensus(c)
		if err := build(c); err != nil {
			return err
		}
	}
	return spawn.Add(c, spawn.Spawner{
		Templates: map[string]float64{"pedestrian": 4, "elder": 1},
		Count:     int(params.Entities),
		In:        crowd.AlongLanes(c),
	})
}
