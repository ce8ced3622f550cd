// Package drift simulates entities that wander at a steady speed and never meet.
// It is the plainest load for the engine and for replication.
package drift

import (
	"math"

	"github.com/throng-sim/throng"
	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/portable"
	"github.com/throng-sim/throng/shard/space"
)

const defaults = `
world: {size: [1000, 1000], shards: [4, 4]}
params: {entities: 10000, speed: 5, turn: 0.05}
`

type params struct {
	Entities uint32
	// Speed is the highest speed, in units a second, and Turn the sharpest turn, in radians a tick.
	Speed, Turn float64
}

// model is what the processors know of the scenario.
type model struct {
	params
	world space.World
}

// Velocity is in units a second.
type Velocity struct{ X, Y float64 }

// New returns the simulation.
func New() *throng.Simulation {
	sim := throng.NewSimulation("drift")
	sim.Defaults(defaults)
	sim.Position(throng.Precision(0.01))
	throng.Fragment[Velocity](sim, "velocity")
	sim.Configure(configure)
	return sim
}

func configure(c *throng.Config) error {
	var p params
	section := c.Section("params")
	if err := section.Decode(&p); err != nil {
		return err
	}
	if p.Speed < 0 || p.Speed/c.TickRate > min(c.World.Width, c.World.Height) {
		return section.Get("speed").Errorf("must be from 0 up to the size of the world in a tick, not %v", p.Speed)
	}
	if p.Turn < 0 {
		return section.Get("turn").Errorf("must not be negative")
	}
	drifter := c.Template("drifter", ecs.NewBundle(c.Registry, space.Position{}, Velocity{}))
	c.SetupShards(func(s *throng.Setup) error {
		scatter(s, drifter, p)
		return nil
	})
	m := model{p, c.World}
	if p.Turn > 0 {
		c.Processor("turn", m.turn)
	}
	c.Processor("move", m.move)
	return nil
}

func scatter(s *throng.Setup, drifter *ecs.Bundle, p params) {
	positions, velocities := ecs.Access[space.Position](s.World), ecs.Access[Velocity](s.World)
	first, count := s.Share(int(p.Entities))
	s.World.CreateBatch(drifter, count, func(chunk ecs.Chunk, done int) {
		at, velocity := positions.Of(chunk), velocities.Of(chunk)
		for i := range at {
			r := s.Context.RandFor(uint64(first + done + i))
			at[i] = space.Position{X: r.Range(s.Bounds.MinX, s.Bounds.MaxX), Y: r.Range(s.Bounds.MinY, s.Bounds.MaxY)}
			speed := r.Range(0, p.Speed)
			sin, cos := portable.Sincos(r.Range(0, 2*math.Pi))
			velocity[i] = Velocity{speed * cos, speed * sin}
		}
	})
}

func (m model) turn(p *ecs.Processor) {
	q := p.Query()
	velocities := ecs.Write[Velocity](q)
	each := func(ctx *ecs.Context, chunk ecs.Chunk) {
		velocity := velocities.Of(chunk)
		for i, e := range chunk.Entities() {
			r, v := ctx.Rand(e), velocity[i]
			sin, cos := portable.Sincos(r.Range(-m.Turn, m.Turn))
			velocity[i] = Velocity{float64(v.X*cos) - float64(v.Y*sin), float64(v.X*sin) + float64(v.Y*cos)}
		}
	}
	p.Run(func(ctx *ecs.Context) { q.Parallel(ctx, each) })
}

func (m model) move(p *ecs.Processor) {
	q := p.Query()
	positions, velocities := ecs.Write[space.Position](q), ecs.Write[Velocity](q)
	each := func(ctx *ecs.Context, chunk ecs.Chunk) {
		if m.world.Wrap { // The engine brings back what leaves a wrapping world.
			advance(positions.Of(chunk), velocities.Of(chunk), ctx.Delta)
		} else {
			bounce(positions.Of(chunk), velocities.Of(chunk), ctx.Delta, m.world.Width, m.world.Height)
		}
	}
	p.Run(func(ctx *ecs.Context) { q.Parallel(ctx, each) })
}

func advance(at []space.Position, velocity []Velocity, delta float64) {
	velocity = velocity[:len(at)]
	for i := range at {
		at[i].X += float64(velocity[i].X * delta)
		at[i].Y += float64(velocity[i].Y * delta)
	}
}

func bounce(at []space.Position, velocity []Velocity, delta, width, height float64) {
	velocity = velocity[:len(at)]
	for i := range at {
		p, v := &at[i], &velocity[i]
		x, y := p.X+float64(v.X*delta), p.Y+float64(v.Y*delta)
		if x < 0 {
			x, v.X = -x, -v.X
		} else if x > width {
			x, v.X = 2*width-x, -v.X
		}
		if y < 0 {
			y, v.Y = -y, -v.Y
		} else if y > height {
			y, v.Y = 2*height-y, -v.Y
		}
		p.X, p.Y = x, y
	}
}
