package ground

import (
	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/gameplay/internal/rooms"
	"github.com/throng-sim/throng/gameplay/internal/terrain"
	"github.com/throng-sim/throng/gameplay/internal/vec"
	"github.com/throng-sim/throng/gameplay/lod"
	"github.com/throng-sim/throng/gameplay/motion"
	"github.com/throng-sim/throng/gameplay/traits"
	"github.com/throng-sim/throng/shard"
	"github.com/throng-sim/throng/shard/space"
)

// Solid ("solid" in a scenario) is the trait of the entities that walls stop. It needs the trait of package motion.
type Solid struct{}

// Apply implements traits.Trait.
func (Solid) Apply(b *traits.Builder) error {
	b.Add(terrain.Body{})
	traits.Require[motion.Radius](b)
	traits.Require[motion.Velocity](b)
	b.Check(func(bundle *ecs.Bundle) error {
		radius, _ := ecs.ValueIn[motion.Radius](bundle)
		return shard.Extension[site](b.Config).addRadius(radius.Value)
	})
	return nil
}

func (s *site) installBodies(c *shard.Config) {
	shard.Fragment[terrain.Body](c.Simulation, "ground.body")
	traits.Register(c, "solid", Solid{})
	c.Processor("ground.mark", mark)
	c.Processor("ground.collide", s.collide)
}

// mark notes where each body is before it moves. So whatever sets a position at another time is a jump, which no wall stops.
func mark(p *ecs.Processor) {
	p.Phase(ecs.DuringPhysics)
	p.Before(motion.Processor)
	q := p.Query()
	bodies, positions := ecs.Write[terrain.Body](q), ecs.Read[space.Position](q)
	lod.Throttle(p, q)
	p.Run(func(ctx *ecs.Context) {
		for c := range q.Chunks(ctx) {
			body := bodies.Of(c)
			for i, at := range positions.Of(c) {
				body[i].From = vec.Of(at)
			}
		}
	})
}

// collide does each body's move again, with walls.
func (s *site) collide(p *ecs.Processor) {
	p.Phase(ecs.DuringPhysics)
	p.After(motion.Processor)
	q := p.Query()
	bodies, positions := ecs.Write[terrain.Body](q), ecs.Write[space.Position](q)
	velocities, radii := ecs.Write[motion.Velocity](q), ecs.Read[motion.Radius](q)
	pace, inRooms, access := lod.Throttle(p, q), rooms.Read(s.World, q), s.Watch(p)
	var open terrain.View
	each := func(ctx *ecs.Context, c ecs.Chunk) {
		body, at, velocity, radius := bodies.Of(c), positions.Of(c), velocities.Of(c), radii.Of(c)
		steps, room, view := pace.Of(ctx, c), inRooms.Of(c), open
		for i := range body {
			if room != nil {
				view = open.In(room[i])
			}
			floor, wanted := view.Floor(radius[i].Value), vec.Of(at[i])
			if !vec.Finite(wanted.X + wanted.Y) {
				continue // The engine reports it.
			}
			spot, end := floor.Move(body[i].Triangle, body[i].From, wanted)
			body[i].Triangle = spot.Triangle
			if end != wanted {
				at[i].X, at[i].Y = end.X, end.Y
				velocity[i] = motion.Velocity(end.Sub(body[i].From).Scale(1 / steps.Delta(i)).Limit(vec.V(velocity[i]).Len()))
			}
		}
	}
	p.Run(func(ctx *ecs.Context) {
		open = access.View(ctx)
		q.Parallel(ctx, each)
	})
}
