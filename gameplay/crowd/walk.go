package crowd

import (
	"math"
	"slices"

	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/gameplay/internal/rooms"
	"github.com/throng-sim/throng/gameplay/internal/vec"
	"github.com/throng-sim/throng/gameplay/lod"
	"github.com/throng-sim/throng/gameplay/motion"
	"github.com/throng-sim/throng/gameplay/traits"
	"github.com/throng-sim/throng/shard/space"
	"github.com/throng-sim/throng/signals"
)

// Distances along a lane, in metres.
const (
	lookAhead = 3.0
	// closeEnough ends a walk, and settled a walk to a slot.
	closeEnough, settled = 0.3, 0.1
	// notice is how far before the back of a queue a walker claims a slot.
	notice = 1.5
)

// walking is what the tasks of one shard's walk processor share.
type walking struct {
	*network
	avoidance
	view    trafficView
	claim   signals.Signal[claim]
	release signals.Signal[release]
	replan  signals.Signal[replan]
	arrived signals.Signal[Arrived]
}

// walkerStep holds what is known about one walker while its velocity for this tick is worked out.
type walkerStep struct {
	ctx    *ecs.Context
	entity ecs.Entity
	serial uint64
	*Walker
	at                          vec.V
	radius, acceleration, delta float64
	avoids                      bool
	// along and aside are the walker's place on its arc.
	along, aside float64
	// traffic and near are those of the walker's room.
	traffic trafficView
	near    space.Area
}

// walk sets the velocities that package motion then moves by.
func (n *network) walk(p *ecs.Processor) {
	q := p.Query()
	walkers, velocities := ecs.Write[Walker](q), ecs.Write[motion.Velocity](q)
	positions, radii, serials := ecs.Read[space.Position](q), ecs.Read[motion.Radius](q), ecs.Read[traits.Serial](q)
	targets, limits := ecs.Read[motion.Target](q), ecs.Read[motion.Limits](q)
	pace, traffic, inRooms := lod.Throttle(p, q), n.watch(p), rooms.Read(n.world, q)
	k := &walking{
		network: n, avoidance: newAvoidance(p),
		claim: signals.Of[claim](p), release: signals.Of[release](p), replan: signals.Of[replan](p), arrived: signals.Of[Arrived](p),
	}
	each := func(ctx *ecs.Context, c ecs.Chunk) {
		walker, velocity, at, radius := walkers.Of(c), velocities.Of(c), positions.Of(c), radii.Of(c)
		serial, target, steps, room := serials.Of(c), targets.Of(c), pace.Of(ctx, c), inRooms.Of(c)
		s := walkerStep{ctx: ctx, acceleration: limits.One(c).MaxAcceleration, avoids: steps.Level != lod.Off, traffic: k.view, near: k.near.Area}
		for i, e := range c.Entities() {
			s.entity, s.serial, s.Walker = e, serial[i].OrIdentity(ctx, e), &walker[i]
			s.at, s.radius, s.delta = vec.Of(at[i]), radius[i].Value, steps.Delta(i)
			if room != nil && room[i] != s.traffic.room {
				s.traffic.room, s.near = room[i], k.near.In(room[i])
			}
			if !s.begun {
				k.begin(&s)
			}
			if target[i].Mode == motion.Coast { // Otherwise something else is steering.
				velocity[i] = motion.Velocity(k.step(&s, vec.V(velocity[i])))
			}
		}
	}
	p.Run(func(ctx *ecs.Context) {
		k.view = traffic.view(ctx)
		q.Parallel(ctx, each)
	})
}

// begin gives a new walker its character and its lane.
func (k *walking) begin(s *walkerStep) {
	random := s.ctx.RandFor(s.serial)
	s.begun, s.speed, s.bias = true, random.Range(s.speed-s.spread, s.speed+s.spread), random.Float64()
	if s.Lane == 0 {
		k.moveToArc(s.Walker, k.nearest(s.at, &s.traffic))
	}
}

// step returns a walker's new velocity.
func (k *walking) step(s *walkerStep, v vec.V) vec.V {
	j, a := &s.journey, &k.arcs[s.arc]
	if !j.active {
		return s.accelerate(v, vec.V{})
	}
	s.along, s.aside = k.locate(a, s.at)
	if j.next == j.last {
		return k.finish(s, a, v)
	}
	if closed := k.closedAhead(s); closed != nil {
		return k.queueUp(s, a, closed, v)
	}
	k.releaseSlot(s.ctx, k.release, s.entity, s.Walker)
	next := &k.arcs[k.exit(s.arc, j.turns[j.next])]
	if next.halfWidth < a.halfWidth && s.along > a.length-a.halfWidth-lookAhead {
		return k.enterNeck(s, a, next, v)
	}
	// The turn comes where this arc meets the walker's line on the next: early to the right, late to the left.
	turn := a.length + float64(next.direction.Right().Dot(a.direction)*s.line(next))
	aim := turn + closeEnough
	if stride := float64(s.speed * min(s.Pace, maxPace) * s.delta); stride > next.length {
		aim = max(aim, s.along+stride)
	}
	v = k.velocityTowards(s, a, v, aim, s.line(a), false)
	stride := float64(v.Dot(a.direction) * s.delta)
	if s.along+stride >= turn && math.Abs(s.aside) <= a.halfWidth+1 {
		return k.goOn(s, v, min(s.along+stride-turn, stride))
	}
	return v
}

// exit returns the arc that a turn at the end of an arc leads to.
func (n *network) exit(arc int32, turn uint8) int32 { return n.nodes[n.arcs[arc].to].exits[turn] }

// closedAhead returns the closed arc for whose queue the walker's route is bound, if the walker is on an arc of that queue.
func (k *walking) closedAhead(s *walkerStep) *arc {
	at := s.arc
	for _, turn := range s.journey.turns[s.journey.next:s.journey.last] {
		exit := k.exit(at, turn)
		a, next := &k.arcs[at], &k.arcs[exit]
		if next.lane != a.lane && !s.traffic.open(next.lane) {
			return next
		}
		if next.part.behind != at {
			break
		}
		at = exit
	}
	return nil
}

// goOn takes a walker onto the next arc of its route, with a part of its step left. If that carries it over the whole arc,
// as at a low level of detail, it follows the route further, and the velocity becomes the one that ends the step there.
func (k *walking) goOn(s *walkerStep, v vec.V, left float64) vec.V {
	j, passed, head := &s.journey, uint8(0), k.queueOf(s.Walker)
	aside := s.aside + float64(v.Dot(k.arcs[s.arc].direction.Right())*s.delta)
	s.wait.detoured = s.wait.detoured && s.arc != head
	for {
		k.moveToArc(s.Walker, k.exit(s.arc, j.turns[j.next]))
		j.next++
		passed++
		a := &k.arcs[s.arc]
		if left <= a.length && passed == 1 {
			break
		}
		stop := a.length - joinDistance
		switch {
		case j.next == j.last && j.whole:
			stop = j.goal.along
		case j.next == j.last:
		case k.closedAhead(s) != nil && (a.part.head != head || s.arc == head):
			stop = min(stop, max(k.arcs[a.part.head].queue.front-a.part.start, 0))
		case left > a.length:
			left -= a.length
			continue
		default:
			stop = a.length
		}
		room := max(a.halfWidth-s.radius, 0)
		along, beside := k.locate(a, s.at)
		v = a.way(min(left, stop)-along, min(max(aside, -room), room)-beside).Scale(1 / s.delta)
		break
	}
	// More turns are asked for before they run out by one who takes several a step, or who must see the gate from a queue's tail.
	reserve := uint8(0)
	if passed > 1 {
		reserve = passed
	}
	if k.queueOf(s.Walker) != s.arc {
		reserve = max(reserve, uint8(len(j.turns)/2))
	}
	if !j.whole && j.last-j.next <= reserve && (reserve == 0 || k.closedAhead(s) == nil) {
		k.replan.Send(s.ctx, signals.Envelope{To: s.entity}, replan{})
	}
	return v
}

// goBack takes a walker onto the arc before its own, if its journey has room for one more turn.
func (k *walking) goBack(s *walkerStep, behind int32) {
	j := &s.journey
	if j.next == 0 {
		if int(j.last) == len(j.turns) {
			return
		}
		copy(j.turns[1:], j.turns[:j.last])
		j.next, j.last = 1, j.last+1
	}
	j.next--
	j.turns[j.next] = uint8(slices.Index(k.nodes[k.arcs[behind].to].exits, s.arc))
	k.moveToArc(s.Walker, behind)
}

// line returns how far to the right of an arc's centre the walker likes to be.
func (s *walkerStep) line(a *arc) float64 {
	room := max(a.halfWidth-s.radius, 0)
	if a.oneWay {
		return float64(room * (float64(2*s.bias) - 1))
	}
	inner := min(s.radius, room)
	return inner + float64((room-inner)*s.bias)
}

// finish walks the last arc of a journey.
func (k *walking) finish(s *walkerStep, a *arc, v vec.V) vec.V {
	if !s.journey.whole { // The rest of the route is on its way.
		return k.velocityTowards(s, a, v, a.length, s.line(a), true)
	}
	goal := s.journey.goal.along
	if s.along < goal-closeEnough || k.distance(a, s.at) > a.halfWidth+closeEnough {
		return k.velocityTowards(s, a, v, goal, s.line(a), true)
	}
	s.journey = journey{}
	k.arrived.Send(s.ctx, signals.Envelope{From: s.entity, To: s.entity}, Arrived{})
	return s.accelerate(v, vec.V{})
}

// queueUp is the step of a walker whose next lane is closed. Its distances are along the arc that has the queue.
func (k *walking) queueUp(s *walkerStep, a, closed *arc, v vec.V) vec.V {
	head := &k.arcs[a.part.head]
	q, here, on := &head.queue, s.along+a.part.start, s.arc
	along, aside := head.length, s.line(a)
	switch {
	case !s.wait.detoured && s.traffic.closedForGood(closed.lane):
		s.wait.detoured = true
		k.replan.Send(s.ctx, signals.Envelope{To: s.entity}, replan{})
	case a.waitOn != s.arc:
		if s.along >= a.length-a.halfWidth-closeEnough {
			k.moveToArc(s.Walker, a.waitOn)
		}
	case s.Slot != Slot{}:
		along, aside = q.slotPlace(s.Slot.Number, a)
	case here < q.back-notice:
	case s.wait.claimed || s.ctx.Tick < s.wait.retry:
		along = min(max(q.back, here), q.front)
	default:
		s.wait.claimed = true
		s.wait.ticket++
		envelope := signals.Envelope{From: s.entity, Key: q.keeper}
		if !s.traffic.room.Key.IsZero() {
			envelope = signals.Envelope{To: s.entity} // A room's queues have no keepers.
		}
		k.claim.Send(s.ctx, envelope, claim{s.wait.ticket, here, s.serial})
	}
	along -= a.part.start
	v = k.velocityTowards(s, a, v, along, aside, true)
	// However fast the walker was, this step does not take it into the closed lane.
	v = s.notFurther(a, v, head.length-joinDistance-here)
	stride := float64(v.Dot(a.direction) * s.delta)
	switch {
	case a != head && min(along, s.along+stride) >= a.length:
		return k.goOn(s, v, min(s.along+stride-a.length, stride))
	case a.part.behind >= 0 && on == s.arc && max(along, s.along+stride) < 0:
		k.goBack(s, a.part.behind)
	}
	return v
}

// velocityTowards returns the velocity with which to make for a place on an arc, and perhaps to stop there.
func (k *walking) velocityTowards(s *walkerStep, a *arc, v vec.V, along, aside float64, stop bool) vec.V {
	beside := s.avoids && a.halfWidth < narrow/2 && math.Abs(s.aside) > a.halfWidth
	if beside {
		along, stop = min(max(s.along, 0), a.length), false
	}
	way := a.way(min(along, max(s.along, 0)+lookAhead)-s.along, aside-s.aside)
	distance := way.Len()
	if distance < settled || !(s.Pace > 0) { // A pace of NaN stops a walker too.
		return s.accelerate(v, vec.V{})
	}
	direction, speed := way.Scale(1/distance), s.speed*min(s.Pace, maxPace)
	if stop {
		speed = min(speed, vec.V{X: along - s.along, Y: aside - s.aside}.Len()/max(s.delta, brakingTime))
	}
	if s.avoids {
		direction, speed = k.avoid(s, direction, speed)
	}
	v = s.accelerate(v, direction.Scale(speed))
	if beside { // Nobody overtakes there.
		v = s.notFurther(a, v, along-s.along)
	}
	// The edges of the lane are walls for a walker's own steps. A force can push it through.
	room, drift := max(a.halfWidth-s.radius, 0), v.Dot(a.direction.Right())
	allowed := min(max(drift, min(-room-s.aside, 0)/s.delta), max(room-s.aside, 0)/s.delta)
	return v.Add(a.direction.Right().Scale(allowed - drift))
}

// notFurther takes from a velocity what would carry the walker more than a distance along an arc in this step.
func (s *walkerStep) notFurther(a *arc, v vec.V, distance float64) vec.V {
	if excess := v.Dot(a.direction) - max(distance, 0)/s.delta; excess > 0 {
		return v.Sub(a.direction.Scale(excess))
	}
	return v
}

const (
	maxPace     = 1000
	brakingTime = 0.4
)

// accelerate changes a velocity towards a wish, as fast as the walker can.
func (s *walkerStep) accelerate(v, wish vec.V) vec.V {
	return v.Add(wish.Sub(v).Limit(s.acceleration * s.delta))
}
