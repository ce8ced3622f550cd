package navigator

import (
	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/gameplay/internal/mesh"
	"github.com/throng-sim/throng/gameplay/internal/rooms"
	"github.com/throng-sim/throng/gameplay/internal/terrain"
	"github.com/throng-sim/throng/gameplay/internal/vec"
	"github.com/throng-sim/throng/gameplay/lod"
	"github.com/throng-sim/throng/gameplay/motion"
	"github.com/throng-sim/throng/gameplay/traits"
	"github.com/throng-sim/throng/shard/space"
	"github.com/throng-sim/throng/signals"
)

// lookPeriod is how often a navigator checks its way, in seconds.
const lookPeriod = 0.4

// walking is what the tasks of one shard's walk processor share.
type walking struct {
	*guide
	senses
	view    terrain.View
	arrived signals.Signal[Arrived]
	noRoute signals.Signal[NoRoute]
}

// step holds what is known about one navigator while its velocity for this tick is worked out.
type step struct {
	*walking
	*Agent
	ctx    *ecs.Context
	entity ecs.Entity
	serial uint64
	stance *stance
	room   space.Room
	floor  mesh.Floor
	spot   mesh.Spot

	at                   vec.V
	radius, speed, delta float64
	// avoids is false at LOD level Off, and looks is set in the steps in which the way is checked.
	avoids, looks bool
	nearby        [maxClose]body
}

func (s *step) random() ecs.Rand { return s.ctx.RandFor(s.serial) }

// walk sets the velocities that package motion then moves by.
func (g *guide) walk(p *ecs.Processor) {
	q := p.Query()
	agents, stances, velocities := ecs.Write[Agent](q), ecs.Write[stance](q), ecs.Write[motion.Velocity](q)
	positions, radii, serials := ecs.Read[space.Position](q), ecs.Read[motion.Radius](q), ecs.Read[traits.Serial](q)
	bodies, gaits := ecs.Read[terrain.Body](q), ecs.Read[gait](q)
	targets, limits := ecs.Read[motion.Target](q), ecs.Read[motion.Limits](q)
	pace, inRooms, access := lod.Throttle(p, q), rooms.Read(g.World, q), g.Watch(p)
	k := &walking{guide: g, senses: newSenses(p), arrived: signals.Of[Arrived](p), noRoute: signals.Of[NoRoute](p)}
	each := func(ctx *ecs.Context, c ecs.Chunk) {
		agent, stance, velocity, at, radius := agents.Of(c), stances.Of(c), velocities.Of(c), positions.Of(c), radii.Of(c)
		serial, body, target, room := serials.Of(c), bodies.Of(c), targets.Of(c), inRooms.Of(c)
		steps, gait, limit, view := pace.Of(ctx, c), gaits.One(c), limits.One(c), k.view
		s, period := step{walking: k, ctx: ctx, avoids: steps.Level != lod.Off}, uint64(lookPeriod/ctx.Delta)+1
		for i, e := range c.Entities() {
			if target[i].Mode != motion.Coast {
				continue // Something else is steering.
			}
			if room != nil && room[i] != s.room {
				s.room, view = room[i], k.view.In(room[i])
			}
			s.entity, s.serial, s.Agent, s.stance = e, serial[i].OrIdentity(ctx, e), &agent[i], &stance[i]
			s.at, s.radius, s.delta, s.floor = vec.Of(at[i]), radius[i].Value, steps.Delta(i), view.Floor(radius[i].Value)
			var standing bool
			if s.spot, standing = s.floor.Find(mesh.At(s.at), body[i].Triangle); !standing {
				continue // It is put beside the wall in this tick.
			}
			if !s.begun {
				random := s.random()
				s.begun, s.temper = true, random.Range(-1, 1)
			}
			s.speed = min((gait.Speed+float64(gait.Spread*s.temper))*s.Pace, limit.MaxSpeed)
			s.looks = float64((ctx.Tick+s.serial%period)%period) < s.delta/ctx.Delta-0.5
			v := vec.V(velocity[i])
			velocity[i] = motion.Velocity(v.Add(s.wish().Sub(v).Limit(limit.MaxAcceleration * s.delta)))
		}
	}
	p.Run(func(ctx *ecs.Context) {
		k.view = access.View(ctx)
		q.Parallel(ctx, each)
	})
}

// wish returns the velocity that the navigator wants.
func (s *step) wish() vec.V {
	if s.Walking() && !s.route.Searching && !s.route.Whole {
		s.setOut()
	}
	if s.Walking() && s.route.Searching && s.ctx.Tick >= s.route.Due && !s.plan() {
		s.noRoute.Send(s.ctx, s.finish(false), NoRoute{})
	}
	if !s.Walking() || !(s.speed > 0) { // A pace of NaN stops a navigator too.
		return s.stand()
	}
	if s.looks && s.blocked > 0 {
		s.doubtExit()
	}
	way := s.follow().Sub(s.at)
	distance, speed := way.Len(), s.speed
	if s.onLastLeg() && distance <= max(s.order.within, closeEnough) || s.looks && s.joinsCrowd() {
		s.arrived.Send(s.ctx, s.finish(true), Arrived{})
		return s.stand()
	}
	// A long step must not take it far past a corner, and no step past the end.
	if s.route.Next == s.route.Count-1 || speed*s.delta > s.radius {
		speed = min(speed, distance/s.delta)
	}
	if distance < closeEnough/10 {
		return s.stand()
	}
	s.stance.Heading = way.Scale(1 / distance)
	if !s.avoids {
		return s.stance.Heading.Scale(speed)
	}
	return s.steer(s.stance.Heading, speed)
}

// finish ends the order, and returns the envelope for the answer.
func (s *step) finish(there bool) signals.Envelope {
	*s.stance = stance{Goal: s.goalMark(), Resting: there}
	s.order, s.route, s.blocked, s.squeezing, s.jostled = Order{}, route{}, 0, 0, 0
	return signals.Envelope{From: s.entity, To: s.entity}
}

// goalMark is the same for all who have one goal.
func (s *step) goalMark() mesh.Point { return mesh.At(s.route.Line[0].Add(s.route.Line[1]).Scale(0.5)) }
