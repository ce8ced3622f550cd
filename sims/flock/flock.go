// Package flock simulates boids: birds that steer by cohesion, alignment and separation.
package flock

import (
	"math"

	"github.com/throng-sim/throng"
	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/portable"
	"github.com/throng-sim/throng/shard/space"
)

const defaults = `
world: {size: [1024, 1024], wrap: true, shards: [4, 4]}
params: {entities: 10000, vision: 10}
`

type params struct {
	Entities uint32
	// Vision is how far a bird sees. All other lengths and speeds are in proportion to it.
	Vision float64
}

// The strengths of the three urges, and the speeds in visions a second.
const (
	cohesion, alignment, separation = 1.0, 2.0, 0.6
	slowest, fastest                = 1.0, 2.0
	// personalSpace is the fraction of its vision from which a bird keeps others.
	personalSpace = 0.5
)

// model is what the processor knows of the scenario.
type model struct {
	world  space.World
	vision float64
}

// Velocity is in units a second.
type Velocity struct{ X, Y float64 }

// New returns the simulation.
func New() *throng.Simulation {
	sim := throng.NewSimulation("flock")
	sim.Defaults(defaults)
	sim.Position(throng.Precision(0.01))
	throng.Fragment[Velocity](sim, "velocity", throng.Visible(), throng.Precision(0.01))
	sim.Configure(configure)
	return sim
}

func configure(c *throng.Config) error {
	var p params
	if err := c.Section("params").Decode(&p); err != nil {
		return err
	}
	if p.Vision <= 0 {
		return c.Section("params").Get("vision").Errorf("must be above 0")
	}
	bird := c.Template("bird", ecs.NewBundle(c.Registry, space.Position{}, Velocity{}))
	c.SetupShards(func(s *throng.Setup) error {
		first, count := s.Share(int(p.Entities))
		for i := range count {
			// A bird depends on its number alone, so every shard grid starts with the same flock.
			r := s.Context.RandFor(uint64(first + i))
			e := s.World.Create(bird)
			ecs.Set(s.World, e, space.Position{X: r.Range(0, c.World.Width), Y: r.Range(0, c.World.Height)})
			sin, cos := portable.Sincos(r.Range(0, 2*math.Pi))
			ecs.Set(s.World, e, Velocity{slowest * p.Vision * cos, slowest * p.Vision * sin})
		}
		return nil
	})
	c.Processor("fly", model{c.World, p.Vision}.fly)
	return nil
}

// fly steers and moves in one pass. That is safe because neighbours show the previous tick.
func (m model) fly(p *ecs.Processor) {
	world, vision := m.world, m.vision
	q := p.Query()
	positions, velocities := ecs.Write[space.Position](q), ecs.Write[Velocity](q)
	near := space.NewNeighbourhood(p, vision)
	seen := space.Read[Velocity](near)

	each := func(ctx *ecs.Context, chunk ecs.Chunk) {
		at, velocity := positions.Of(chunk), velocities.Of(chunk)
		for i := range at {
			v := steer(near, seen, at[i], velocity[i], vision, ctx.Delta)
			if !world.Wrap {
				v = Velocity{inwards(v.X, at[i].X, world.Width), inwards(v.Y, at[i].Y, world.Height)}
			}
			velocity[i] = v
			at[i].X += float64(v.X * ctx.Delta)
			at[i].Y += float64(v.Y * ctx.Delta)
		}
	}
	p.Run(func(ctx *ecs.Context) { q.Parallel(ctx, each) })
}

func steer(near *space.Neighbourhood, seen space.Column[Velocity], at space.Position, v Velocity, vision, delta float64) Velocity {
	var count, centreX, centreY, headingX, headingY, awayX, awayY float64
	crowded := personalSpace * personalSpace * vision * vision
	for n := range near.Circle(at, vision) {
		if n.Distance2 == 0 { // the bird itself
			continue
		}
		other := seen.Get(n)
		count++
		centreX, centreY = centreX+n.DX, centreY+n.DY
		headingX, headingY = headingX+other.X, headingY+other.Y
		if n.Distance2 < crowded {
			awayX, awayY = awayX-n.DX/n.Distance2, awayY-n.DY/n.Distance2
		}
	}
	if count > 0 {
		push := separation * vision * vision
		v.X += float64(delta * (cohesion*centreX/count + float64(alignment*(headingX/count-v.X)) + float64(push*awayX)))
		v.Y += float64(delta * (cohesion*centreY/count + float64(alignment*(headingY/count-v.Y)) + float64(push*awayY)))
	}
	if speed := math.Sqrt(float64(v.X*v.X) + float64(v.Y*v.Y)); speed > 0 {
		scale := min(max(speed, slowest*vision), fastest*vision) / speed
		v = Velocity{v.X * scale, v.Y * scale}
	}
	return v
}

// inwards turns back a bird that has passed an edge.
func inwards(v, at, size float64) float64 {
	if at < 0 && v < 0 || at > size && v > 0 {
		return -v
	}
	return v
}
