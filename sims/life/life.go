// Package life is Conway's Life on a torus. Each live cell is an entity, and sees its neighbours as ghosts.
package life

import (
	"fmt"
	"math"
	"math/bits"

	"github.com/throng-sim/throng"
	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/shard/space"
)

const defaults = `
world: {size: [512, 512], wrap: true, shards: [4, 4]}
params: {pattern: ""}
`

// rPentomino is the pattern if the scenario names none.
const rPentomino = "x = 3, y = 3\nb2o$2o$bo!"

// model is what the processor needs: what a newborn cell is made from.
type model struct{ cell *ecs.Bundle }

// Cell marks a live cell.
type Cell struct{}

// New returns the simulation.
func New() *throng.Simulation {
	sim := throng.NewSimulation("life")
	sim.Defaults(defaults)
	throng.Tag[Cell](sim, "cell", throng.Visible(), throng.Replicated())
	throng.Metric(sim, "population", throng.Sum, func(*Cell) int64 { return 1 })
	sim.Configure(configure)
	return sim
}

func configure(c *throng.Config) error {
	w := c.World
	if !w.Wrap || w.Keyed || w.Width != math.Trunc(w.Width) || w.Height != math.Trunc(w.Height) {
		return c.Section("world").Errorf("life needs a grid that wraps, of a whole number of cells each way")
	}
	start, err := load(c)
	if err != nil {
		return err
	}
	cell := c.Template("cell", ecs.NewBundle(c.Registry, space.Position{}, Cell{}))
	c.Setup(func(s *throng.Setup) error {
		left, top := (int(w.Width)-start.width)/2, (int(w.Height)-start.height)/2
		for _, at := range start.cells {
			ecs.Set(s.World, s.World.Create(cell), space.Position{X: float64(left + at[0]), Y: float64(top + at[1])})
		}
		return nil
	})
	c.Processor("generation", model{cell}.generation)
	return nil
}

func load(c *throng.Config) (*pattern, error) {
	var params struct{ Pattern string }
	if err := c.Section("params").Decode(&params); err != nil {
		return nil, err
	}
	name, text := "the R-pentomino", []byte(rPentomino)
	if params.Pattern != "" {
		var err error
		name = params.Pattern
		if text, err = c.ReadFile(name); err != nil {
			return nil, c.Section("params").Get("pattern").Errorf("%v", err)
		}
	}
	start, err := parseRLE(string(text), int(c.World.Width), int(c.World.Height))
	if err != nil {
		return nil, fmt.Errorf("%s:%w", name, err)
	}
	return start, nil
}

// A cell's surroundings are a 5 x 5 bitmap, row by row. That is enough to count the neighbours of each of its own.
const (
	centre = 12
	// ring is the eight places around place 6, the first that has all of them.
	ring = 0b00111_00101_00111
)

func (m model) generation(p *ecs.Processor) {
	q := p.Query()
	positions := ecs.Read[space.Position](q)
	ecs.With[Cell](q)
	near := space.NewNeighbourhood(p, 2)

	p.Run(func(ctx *ecs.Context) {
		for chunk := range q.Chunks(ctx) {
			entities := chunk.Entities()
			for i, at := range positions.Of(chunk) {
				var around uint32
				for n := range near.Box(at, 2, 2) {
					around |= 1 << (centre + 5*int(n.DY) + int(n.DX))
				}
				if n := bits.OnesCount32(around & (ring << (centre - 6))); n != 2 && n != 3 {
					ctx.Defer().Destroy(entities[i])
				}
				giveBirth(ctx, m.cell, entities[i], at, around)
			}
		}
	})
}

// giveBirth fills each empty place beside a cell that has three neighbours, if this cell is the first of the three.
func giveBirth(ctx *ecs.Context, cell *ecs.Bundle, parent ecs.Entity, at space.Position, around uint32) {
	for empty := ring << (centre - 6) &^ around; empty != 0; empty &= empty - 1 {
		place := bits.TrailingZeros32(empty)
		if parents := around & (ring << (place - 6)); bits.OnesCount32(parents) == 3 && bits.TrailingZeros32(parents) == centre {
			born := space.Position{X: at.X + float64(place%5-2), Y: at.Y + float64(place/5-2)}
			ecs.Set(ctx.Defer(), ctx.Defer().CreateBy(parent, cell), born)
		}
	}
}
