package navigator

import (
	"math"

	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/gameplay/internal/mesh"
	"github.com/throng-sim/throng/gameplay/internal/vec"
	"github.com/throng-sim/throng/gameplay/motion"
	"github.com/throng-sim/throng/signals"
)

// A navigator sets out straight for its goal, and searches at a random time soon after, with a budget of steps. If that runs out,
// it follows the best way so far and tries again with more. So many orders at once are spread over ticks, with no queue
// that would make one depend on its shard.
var attempts = [...]struct {
	steps int
	// seconds is the longest wait before the attempt.
	seconds float64
}{{256, 2}, {4096, 4}, {math.MaxInt, 6}}

// The longest wait for the first attempt is shorter for a near goal, whose search is cheap.
const leastWait, waitPerMetre = 0.3, 0.02

// smallMesh is the number of triangles up to which a search is made at once.
const smallMesh = 128

// route is a navigator's way to its goal.
type route struct {
	// Corners has a part of the path: Count corners, after Skipped others. The navigator makes for the one at Next.
	Corners              [12]mesh.Point
	Skipped, Count, Next int32
	// Last is set if these are the path's last corners, and Whole if the path leads to the goal.
	Last, Whole bool
	// Line is the goal that was chosen, and Goal the end of the path. Displaced is set if a wall kept that from the line.
	Line      [2]vec.V
	Goal      mesh.Point
	Displaced bool
	// Exit is the number of the exit that was chosen, and Jammed that of one that it has tired of. Both count from 1.
	Exit, Jammed uint8
	// A search from Origin gives the same path again, and so more corners, while Ground and Doors are the same.
	Origin        mesh.Point
	Ground, Doors uint64
	// Searching is set while an attempt is to come, in the tick Due.
	Searching bool
	Attempt   uint8
	Due       uint64
}

func takeOrders(p *ecs.Processor) {
	q := p.Query()
	agents, stances, targets := ecs.Write[Agent](q), ecs.Write[stance](q), ecs.Write[motion.Target](q)
	orders := signals.Receive(signals.NewInbox(p, q), signals.Of[Order](p))
	p.Run(func(ctx *ecs.Context) {
		for d, order := range orders.All(ctx) {
			a := agents.Get(d.Row)
			// If a goal has only moved a little, the old way serves until the next search, which keeps its turn.
			var r route
			if a.Walking() && a.order.kind == order.kind && a.order.line[0].Sub(order.line[0]).Len() < sight {
				r = a.route
				r.Whole, r.Last = false, true
			}
			a.order, a.route, a.jostled = order, r, 0
			if a.Walking() { // One who stops where it has arrived is still there.
				*stances.Get(d.Row), *targets.Get(d.Row) = stance{}, motion.Target{}
			}
		}
	})
}

// setOut begins a new order, and sets the time of its first search.
func (s *step) setOut() {
	r := &s.route
	if s.order.kind == roamOrder {
		s.pickPlace()
	}
	line := s.order.line
	for i, exit := range s.Exits {
		if s.order.kind == leaveOrder && (i == 0 || distanceTo(exit, s.at) < distanceTo(line, s.at)) {
			line = exit
		}
	}
	if r.Count == 0 {
		r.Corners[0], r.Count, r.Last, r.Line = mesh.At(s.onLine(line)), 1, true, line
	}
	s.replan()
	if distance := distanceTo(line, s.at); s.floor.Size() > smallMesh && vec.Finite(distance) {
		r.Due = s.within(min(leastWait+float64(waitPerMetre*distance), attempts[0].seconds))
	}
}

// within returns a random tick, from this one to so many seconds later.
func (s *step) within(seconds float64) uint64 {
	random := ecs.NewRand(s.serial ^ s.ctx.Tick<<32)
	return s.ctx.Tick + uint64(random.Float64()*seconds/s.ctx.Delta)
}

// plan makes the attempt that is due. It returns false if there is no way.
func (s *step) plan() bool {
	r, steps := &s.route, attempts[s.route.Attempt].steps
	goal, whole, ok := s.chooseGoal(steps)
	if !ok {
		return false
	}
	r.Origin, r.Goal, r.Ground, r.Doors = s.spot.Point, goal.Point, s.groundMark(), s.floor.Closed.Digest()
	path := s.fill(s.spot, goal, steps, 0)
	if r.Searching = !whole || !r.Whole; r.Searching {
		r.Attempt++
		r.Due = s.within(attempts[r.Attempt].seconds) + 1
	}
	return path.Outcome != mesh.NoWay
}

// groundMark changes with the mesh that the navigator is on.
func (s *step) groundMark() uint64 { return s.Digest ^ math.Float64bits(s.floor.Radius) }

// pickPlace turns an order to roam into one for a place on the navigator's own piece of the ground.
func (s *step) pickPlace() {
	random, place := s.random(), s.spot
	for range 8 {
		offset := vec.V{X: random.Range(-1, 1), Y: random.Range(-1, 1)}
		to, free := s.floor.Find(mesh.At(s.at.Add(offset.Scale(s.order.line[0].X))), -1)
		if free && offset.Dot(offset) <= 1 && s.floor.Connected(s.spot, to) {
			place = to
			break
		}
	}
	s.order = To(vec.Position(place.Metres())).Within(s.order.within)
}

// chooseGoal sets the route's line, and returns the spot to make for. The choice is not sure if a search ran out of steps.
func (s *step) chooseGoal(steps int) (goal mesh.Spot, sure, ok bool) {
	line, sure := s.order.line, true
	if s.order.kind == leaveOrder {
		if line, sure, ok = s.chooseExit(steps); !ok {
			return goal, false, false
		}
	}
	if !vec.Finite(line[0].Add(line[1]).Len()) {
		return goal, false, false
	}
	goal = s.spotBy(line)
	s.route.Line, s.route.Displaced = line, distanceTo(line, goal.Metres()) > closeEnough/2
	return goal, sure, true
}

// chooseExit tries the exits from the nearest on, as the crow flies, until none can beat the best way.
func (s *step) chooseExit(steps int) (line [2]vec.V, sure, ok bool) {
	var tried uint64
	for shortest := math.Inf(1); ; {
		next, least := -1, shortest
		for i, exit := range s.Exits {
			if distance := distanceTo(exit, s.at); tried>>i&1 == 0 && distance < least {
				next, least = i, distance
			}
		}
		if next < 0 {
			return line, true, ok
		}
		tried |= 1 << next
		goal := s.spotBy(s.Exits[next])
		if distanceTo(s.Exits[next], goal.Metres()) > s.floor.Radius+closeEnough {
			continue // A wall or a closed door covers it.
		}
		switch path := s.floor.Path(s.spot, goal, steps, nil); {
		case path.Outcome == mesh.Partial && ok:
			return line, false, true
		case path.Outcome == mesh.Partial:
			return s.Exits[next], false, true
		case path.Outcome == mesh.Found && path.Length+s.dislike(next) < shortest:
			line, shortest, ok, s.route.Exit = s.Exits[next], path.Length+s.dislike(next), true, uint8(next+1)
		}
	}
}

// One whose temper is above impatient, and who is stuck in the queue for an exit, tires of it with a chance of tiring a second.
// It then accepts a detour of so many metres, unless it is nearly out.
const impatient, tiring, detour, nearlyOut = 0.3, 0.05, 10.0, 3.0

// doubtExit looks for another exit. One who is carried up to the jammed one all the same takes that, and does not block it.
func (s *step) doubtExit() {
	r, random := &s.route, s.random()
	switch {
	case s.order.kind != leaveOrder || r.Searching:
	case r.Jammed == 0:
		if s.temper > impatient && distanceTo(r.Line, s.at) > nearlyOut+1 && random.Float64() < tiring*lookPeriod {
			r.Jammed = r.Exit
			s.replan()
		}
	case r.Jammed != r.Exit && s.dislike(int(r.Jammed)-1) == 0:
		r.Jammed = 0
		s.replan()
	}
}

func (s *step) dislike(exit int) float64 {
	if int(s.route.Jammed) == exit+1 && exit < len(s.Exits) && distanceTo(s.Exits[exit], s.at) > nearlyOut {
		return detour
	}
	return 0
}

// spotBy returns the spot for the nearest point of a line that a body can stand on.
func (s *step) spotBy(line [2]vec.V) mesh.Spot { return s.floor.Goal(s.spot, mesh.At(s.onLine(line))) }

// onLine returns the nearest point of a line, but for a body's room at each end.
func (s *step) onLine(line [2]vec.V) vec.V {
	inset := line[1].Sub(line[0]).Scale(0.5).Limit(1.1 * s.floor.Radius)
	return s.at.OnSegment(line[0].Add(inset), line[1].Sub(inset))
}

func distanceTo(line [2]vec.V, p vec.V) float64 { return p.OnSegment(line[0], line[1]).Sub(p).Len() }

// fill searches, and keeps the corners after some.
func (s *step) fill(from, to mesh.Spot, steps int, skip int32) mesh.Path {
	r := &s.route
	path := s.floor.Path(from, to, steps, func(i int, corner mesh.Point) { //hotloop:allow it stays on the stack
		if i -= int(skip); i >= 0 && i < len(r.Corners) {
			r.Corners[i] = corner
		}
	})
	left := int32(path.Corners) - skip
	r.Skipped, r.Count, r.Next = skip, min(left, int32(len(r.Corners))), 0
	r.Last, r.Whole = left == r.Count, path.Outcome == mesh.Found
	return path
}

// replan has the navigator search again from where it is in its next step.
func (s *step) replan() {
	if !s.route.Searching {
		s.route.Searching, s.route.Attempt, s.route.Due = true, 0, 0
	}
}

// refill fetches the corners from the last one that the route has.
func (s *step) refill() {
	r := &s.route
	from, open := s.floor.Find(r.Origin, -1)
	to, alsoOpen := s.floor.Find(r.Goal, -1)
	if !open || !alsoOpen || r.Ground != s.groundMark() || r.Doors != s.floor.Closed.Digest() {
		s.replan()
		return
	}
	s.fill(from, to, math.MaxInt, r.Skipped+r.Next)
}

func (s *step) sees(p mesh.Point) bool {
	_, ok := s.floor.Reach(s.spot, p)
	return ok
}

// follow returns the place to make for now. It passes the corners that are no longer needed, and notices a way that is barred.
func (s *step) follow() vec.V {
	const near, touching = 1.0, 0.05 // metres
	r := &s.route
	for {
		if r.Next == r.Count-1 && !r.Last && !r.Searching {
			s.refill()
		}
		distance := r.Corners[r.Next].Metres().Sub(s.at).Len()
		if r.Next >= r.Count-1 || distance > touching && (distance > near && !s.looks || !s.sees(r.Corners[r.Next+1])) {
			break
		}
		r.Next++
	}
	if s.onLastLeg() && r.Line[0] != r.Line[1] && !r.Displaced {
		if p := mesh.At(s.onLine(r.Line)); s.sees(p) {
			r.Corners[r.Next] = p
			return p.Metres()
		}
	}
	if s.looks && (r.Ground != s.groundMark() || !s.sees(r.Corners[r.Next])) {
		s.replan()
	}
	return r.Corners[r.Next].Metres()
}

func (s *step) onLastLeg() bool {
	return s.route.Whole && s.route.Last && s.route.Next == s.route.Count-1
}
