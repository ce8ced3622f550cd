// Package motion moves entities in the X/Y plane, by their targets and the forces on them, within
// shared limits of speed and acceleration. It follows LOD where that is installed.
package motion

import (
	"errors"
	"math"

	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/gameplay/internal/conf"
	"github.com/throng-sim/throng/gameplay/internal/vec"
	"github.com/throng-sim/throng/gameplay/lod"
	"github.com/throng-sim/throng/gameplay/traits"
	"github.com/throng-sim/throng/shard"
	"github.com/throng-sim/throng/shard/space"
	"github.com/throng-sim/throng/signals"
)

// Processor is the name of the processor that moves entities, in phase DuringPhysics.
// Steer, and query neighbours, before it.
const Processor = "motion.move"

// Velocity is in units a second. Neighbours can see it.
type Velocity struct{ X, Y float64 }

// Orientation is the unit vector in which an entity last moved.
type Orientation struct{ X, Y float64 }

// Force acts on a mass of one for the entity's next step, and is then cleared. Add to it.
// It is not bound by the limit of acceleration, which is on what an entity can do by itself.
type Force struct{ X, Y float64 }

// Radius is the size of an entity. Neighbours can see it.
type Radius struct{ Value float64 }

// Limits is the const shared fragment that bounds motion.
type Limits struct{ MaxSpeed, MaxAcceleration float64 }

// Mode says what a Target asks for.
type Mode uint8

const (
	// Coast leaves the velocity alone.
	Coast Mode = iota
	// Head steers to the velocity (X, Y). With zero, the entity stops.
	Head
	// Seek steers to the place (X, Y) and stops there. The entity then gets Arrived, and its target becomes a stop.
	Seek
)

// CloseEnough is the distance at which a Seek ends.
const CloseEnough = 0.01

// Target is what an entity steers for.
type Target struct {
	Mode Mode
	X, Y float64
	// Speed bounds a Seek. Zero is the entity's limit.
	Speed float64
}

// Arrived is the signal "motion.arrived", which an entity gets at the end of a Seek.
type Arrived struct{}

// Trait ("motion" in a scenario) adds a position and all the fragments of this package.
type Trait struct {
	Radius                    float64
	MaxSpeed, MaxAcceleration float64
	// Velocity is what entities start with.
	Velocity Velocity
}

// Apply implements traits.Trait.
func (t Trait) Apply(b *traits.Builder) error {
	if !vec.Finite(t.Radius+t.MaxSpeed+t.MaxAcceleration) || t.Radius < 0 || t.MaxSpeed <= 0 || t.MaxAcceleration <= 0 {
		return errors.New("max_speed and max_acceleration must be above 0, and radius cannot be negative")
	}
	b.Add(space.Position{}, t.Velocity, Orientation{X: 1}, Force{}, Radius{t.Radius}, Target{}, Limits{t.MaxSpeed, t.MaxAcceleration})
	return nil
}

// mover is what the motion processor knows of a world. All shards share it.
type mover struct {
	install conf.Once
	world   space.World
}

// Install adds motion to a world, and installs package traits. Calling it again does nothing.
func Install(c *shard.Config) error {
	m := shard.Extension[mover](c)
	return m.install.Do(func() error {
		m.world = c.World
		shard.Fragment[Velocity](c.Simulation, "velocity", shard.Visible(), shard.Precision(0.01))
		shard.Fragment[Orientation](c.Simulation, "orientation", shard.Precision(0.02))
		shard.Fragment[Radius](c.Simulation, "radius", shard.Visible(), shard.Precision(0.01))
		shard.Fragment[Force](c.Simulation, "motion.force")
		shard.Fragment[Target](c.Simulation, "motion.target")
		shard.Fragment[Limits](c.Simulation, "motion.limits", shard.Stored(ecs.KindConstShared))
		shard.Signal[Arrived](c.Simulation, "motion.arrived")
		shard.Metric(c.Simulation, "motion.speed", shard.Mean, func(v *Velocity) float64 { return vec.V(*v).Len() })
		c.Processor(Processor, m.move)
		c.OnMigrate(migrate)
		traits.Register(c, "motion", Trait{Radius: 0.2, MaxSpeed: 2, MaxAcceleration: 6})
		return traits.Install(c)
	})
}

// migrate has entities follow the radius of their template, unless they were given another.
func migrate(m *shard.Migration) error {
	shard.EditEntities(m, func(_ ecs.Entity, radius, was, now *Radius) {
		if was != nil && now != nil && *radius == *was && *now != *was {
			*radius = *now
			m.Count("take the new radius of their template", 1)
		}
	})
	return nil
}

func (m *mover) move(p *ecs.Processor) {
	p.Phase(ecs.DuringPhysics)
	q := p.Query()
	positions, velocities, orientations := ecs.Write[space.Position](q), ecs.Write[Velocity](q), ecs.Write[Orientation](q)
	forces, targets, limits := ecs.Write[Force](q), ecs.Write[Target](q), ecs.Read[Limits](q)
	pace, arrived := lod.Throttle(p, q), signals.Of[Arrived](p)

	each := func(ctx *ecs.Context, c ecs.Chunk) {
		at, velocity, facing := positions.Of(c), velocities.Of(c), orientations.Of(c)
		force, target, limit, steps := forces.Of(c), targets.Of(c), limits.One(c), pace.Of(ctx, c)
		for i, e := range c.Entities() {
			delta, v := steps.Delta(i), vec.V(velocity[i])
			if target[i].Mode != Coast {
				wish, there := m.wantedVelocity(&target[i], at[i], limit, delta)
				v = v.Add(wish.Sub(v).Limit(limit.MaxAcceleration * delta))
				if there {
					target[i] = Target{Mode: Head}
					arrived.Send(ctx, signals.Envelope{From: e, To: e}, Arrived{})
				}
			}
			v = v.Add(vec.V(force[i]).Scale(delta)).Limit(limit.MaxSpeed)
			at[i].X, v.X = m.advance(at[i].X, v.X, delta, m.world.Width)
			at[i].Y, v.Y = m.advance(at[i].Y, v.Y, delta, m.world.Height)
			velocity[i], force[i] = Velocity(v), Force{}
			if squared := v.Dot(v); squared > stillSpeed*stillSpeed {
				facing[i] = Orientation(v.Scale(1 / math.Sqrt(squared)))
			}
		}
	}
	p.Run(func(ctx *ecs.Context) { q.Parallel(ctx, each) })
}

// stillSpeed is the speed below which an entity keeps its orientation.
const stillSpeed = 0.05

// wantedVelocity returns the velocity that a target asks for, and whether a Seek is over.
func (m *mover) wantedVelocity(t *Target, at space.Position, limit *Limits, delta float64) (v vec.V, there bool) {
	if t.Mode == Head {
		return vec.V{X: t.X, Y: t.Y}, false
	}
	goal := space.Position{X: t.X, Y: t.Y}
	if !m.world.Wrap { // A place past the edge would never be reached.
		goal.X, goal.Y = min(max(goal.X, 0), m.world.Width), min(max(goal.Y, 0), m.world.Height)
	}
	v.X, v.Y = m.world.Offset(at, goal)
	distance := v.Len()
	if distance <= CloseEnough {
		return vec.V{}, true
	}
	// Braking is planned with half the limit, which leaves room for the error of a finite step.
	speed := min(limit.MaxSpeed, math.Sqrt(limit.MaxAcceleration*distance), distance/delta)
	if t.Speed > 0 {
		speed = min(speed, t.Speed)
	}
	return v.Scale(speed / distance), false
}

// advance moves along one axis. The edge of a bounded world stops an entity.
func (m *mover) advance(at, speed, delta, size float64) (newAt, newSpeed float64) {
	next := at + float64(speed*delta)
	switch {
	case m.world.Wrap:
	case next < 0 && speed < 0:
		return min(at, 0), 0
	case next > size && speed > 0:
		return max(at, size), 0
	}
	return next, speed
}
