// First is a whole simulation: a thousand dots that wander over four shards.
package main

import (
	"github.com/throng-sim/throng"
	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/shard/space"
)

// Velocity is a fragment: plain data that an entity can have.
type Velocity struct{ X, Y float64 }

func main() {
	sim := throng.NewSimulation("first")
	sim.Defaults(`world: {size: [400, 400], wrap: true, shards: [2, 2]}`)
	throng.Fragment[Velocity](sim, "velocity")
	sim.Setup(scatter)
	sim.Processor("move", move)
	throng.Main(sim)
}

// scatter runs once, and creates the entities.
func scatter(s *throng.Setup) error {
	r := s.Context.RandFor(0)
	for range 1000 {
		s.World.Create(ecs.NewBundle(s.World.Registry(),
			space.Position{X: r.Range(0, 400), Y: r.Range(0, 400)},
			Velocity{X: r.Range(-20, 20), Y: r.Range(-20, 20)}))
	}
	return nil
}

// move is a processor. It declares what it reads and writes, and then what it does in each tick.
func move(p *ecs.Processor) {
	q := p.Query()
	positions := ecs.Write[space.Position](q)
	velocities := ecs.Read[Velocity](q)

	p.Run(func(ctx *ecs.Context) {
		for chunk := range q.Chunks(ctx) {
			at := positions.Of(chunk)
			for i, v := range velocities.Of(chunk) {
				at[i].X += float64(v.X * ctx.Delta)
				at[i].Y += float64(v.Y * ctx.Delta)
			}
		}
	})
}
