// Command crowd is a node for flock, with more birds in a crowd that the wind carries across the world.
package main

import (
	"math"

	"github.com/throng-sim/throng"
	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/portable"
	"github.com/throng-sim/throng/shard/space"
	"github.com/throng-sim/throng/sims/flock"
)

type blown struct{}

// crowd starts in a square of a hundredth of the world. Its wind is in widths of the world a second.
type crowd struct {
	Birds int
	Wind  float64

	world space.World
}

func main() {
	sim := flock.New()
	throng.Tag[blown](sim, "blown")
	sim.Configure(func(c *throng.Config) error {
		k := crowd{world: c.World}
		err := c.Section("crowd").Decode(&k)
		c.Setup(k.setUp)
		c.Processor("blow", k.blow)
		return err
	})
	throng.Main(sim)
}

func (k crowd) setUp(s *throng.Setup) error {
	bird := ecs.NewBundle(s.World.Registry(), space.Position{}, flock.Velocity{}, blown{})
	for i := range uint64(k.Birds) {
		r, e := s.Context.RandFor(i), s.World.Create(bird)
		ecs.Set(s.World, e, space.Position{X: r.Range(0.05, 0.15) * k.world.Width, Y: r.Range(0.05, 0.15) * k.world.Height})
		sin, cos := portable.Sincos(r.Range(0, 2*math.Pi))
		ecs.Set(s.World, e, flock.Velocity{X: 10 * cos, Y: 10 * sin})
	}
	return nil
}

func (k crowd) blow(p *ecs.Processor) {
	p.After("fly")
	q := p.Query()
	ecs.With[blown](q)
	positions := ecs.Write[space.Position](q)
	p.Run(func(ctx *ecs.Context) {
		step := k.Wind * k.world.Width * ctx.Delta
		for chunk := range q.Chunks(ctx) {
			all := positions.Of(chunk)
			for i := range all {
				all[i].X += step
				all[i].Y += step / 3
			}
		}
	})
}
