package navigator

import (
	"math"

	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/gameplay/internal/mesh"
	"github.com/throng-sim/throng/gameplay/internal/vec"
	"github.com/throng-sim/throng/gameplay/lod"
	"github.com/throng-sim/throng/gameplay/motion"
	"github.com/throng-sim/throng/shard/space"
)

// A navigator turns away from those who are close, and round those ahead who are slower or oncoming. It then walks
// no faster than would take it to the first body in that direction in headway seconds. Bodies that overlap move apart.
const (
	sight   = 1.8  // metres
	headway = 0.65 // seconds
	// comfort is the gap, in metres, below which a neighbour turns a navigator aside.
	comfort = 0.4
	// The strengths of the two urges, against 1 for the way that the navigator wants to go.
	repulsion, evasion = 0.8, 0.6
	// keepRight is how far to the right, in metres, somebody ahead can be and still be passed on the right.
	keepRight = 0.1
	// creep is the speed at which a navigator edges on when it is blocked, until it has pressed give metres into a body.
	creep, give = 0.1, 0.02
	// parting is the time in which two bodies would end an overlap, in seconds.
	parting = 0.2
	// One who has been blocked for patience seconds by somebody who will not clear the way makes itself thin for squeeze seconds.
	patience, squeeze, thin = 2.0, 1.5, 0.3
)

// stance is the fragment by which other navigators can tell what one is about.
type stance struct {
	// Heading is the direction that it wants to go in, or zero.
	Heading vec.V
	// Resting is set from its arrival at Goal until its next order.
	Goal    mesh.Point
	Resting bool
}

// body is a neighbour that is close enough to slow a navigator. They touch at the distance contact.
type body struct {
	offset            vec.V
	contact, distance float64
}

// maxClose is how many of them count. More fit only by overlapping.
const maxClose = 64

// senses is a processor's access to the bodies around a navigator, as they were in the previous tick.
type senses struct {
	bodies, fellows *space.Neighbourhood
	velocities      space.Column[motion.Velocity]
	radii           space.Column[motion.Radius]
	fellowRadii     space.Column[motion.Radius]
	stances         space.Column[stance]
}

func newSenses(p *ecs.Processor) senses {
	bodies, fellows := space.NewNeighbourhood(p, sight), space.NewNeighbourhood(p, sight)
	if _, installed := ecs.TypeOf[lod.Dormant](p.World().Registry()); installed {
		space.Without[lod.Dormant](bodies)
	}
	return senses{
		bodies, fellows, space.Read[motion.Velocity](bodies), space.Read[motion.Radius](bodies),
		space.Read[motion.Radius](fellows), space.Read[stance](fellows),
	}
}

// other reports whether a neighbour is somebody else, and gives the way to it. Two on one point part in random directions.
func (s *step) other(near space.Area, n space.Neighbour) (offset vec.V, ok bool) {
	if n.Distance2 > 1e-6 {
		return vec.V{X: n.DX, Y: n.DY}, near.Entity(n) != s.entity
	}
	if near.Entity(n) == s.entity {
		return vec.V{}, false
	}
	random := s.random()
	return vec.V{X: random.Range(-0.01, 0.01), Y: random.Range(0.001, 0.01) * float64(2*random.IntN(2)-1)}, true
}

// stand returns the velocity of one who is going nowhere.
func (s *step) stand() (apart vec.V) {
	s.stance.Heading = vec.V{}
	if !s.avoids {
		return apart
	}
	near := s.bodies.In(s.room)
	for n := range near.Circle(vec.Position(s.at), sight) {
		if contact := s.radius + s.radii.Get(n).Value; n.Distance2 < contact*contact {
			if offset, ok := s.other(near, n); ok {
				apart = apart.Add(s.part(offset, contact))
			}
		}
	}
	return apart
}

// part returns the velocity that takes the navigator out of another body.
func (s *step) part(offset vec.V, contact float64) vec.V {
	distance := offset.Len()
	return offset.Scale((distance - contact) / (distance * max(parting, 2*s.delta)))
}

// steer returns the velocity to take in place of a direction and speed.
func (s *step) steer(wish vec.V, speed float64) vec.V {
	near, right, size := s.bodies.In(s.room), wish.Right(), 1.0
	if s.squeezing > 0 {
		s.squeezing, size = s.squeezing-s.delta, thin
	}
	var push, apart vec.V
	var swerve float64
	anybody, reach := false, float64(speed*max(headway, s.delta))
	count := 0
	s.crowded = false
	for n := range near.Circle(vec.Position(s.at), sight) {
		offset, ok := s.other(near, n)
		if !ok {
			continue
		}
		contact, distance := float64((s.radius+s.radii.Get(n).Value)*size), offset.Len()
		ahead, beside := offset.Dot(wish), offset.Dot(right)
		if distance < contact {
			apart = apart.Add(s.part(offset, contact))
		}
		if closeness := (contact + comfort - distance) / comfort; closeness > 0 {
			push, anybody, s.crowded = push.Sub(offset.Scale(repulsion*closeness*closeness/distance)), true, true
		}
		if distance < contact+reach && count < maxClose {
			s.nearby[count], count = body{offset, contact, distance}, count+1
		}
		if ahead > 0 && math.Abs(beside) < contact+keepRight {
			anybody = true
			closing := min(1-vec.V(*s.velocities.Get(n)).Dot(wish)/speed, 2)
			if urge := evasion * closing * (1 - ahead/sight); urge > math.Abs(swerve) {
				swerve = math.Copysign(urge, keepRight-beside)
			}
		}
	}
	if !anybody {
		s.blocked = 0
		return wish.Scale(speed)
	}
	// Whatever the push, some of the step is forwards.
	direction := s.alongWall(wish.Scale(max(1+push.Dot(wish), 0.5)).Add(right.Scale(push.Dot(right)+swerve)).Unit(), wish)
	gap := freeWay(s.nearby[:count], direction)
	if gap > creep*headway {
		s.blocked = 0
	} else if s.blocked += s.delta; s.blocked > patience && s.looks && s.opposed(wish) {
		s.blocked, s.squeezing = 0, squeeze
	}
	allowed := max(gap/max(headway, s.delta), min(creep, (gap+give)/max(parting, s.delta)), 0)
	return direction.Scale(min(speed, allowed)).Add(apart)
}

// alongWall bends a direction that leads into a wall.
func (s *step) alongWall(direction, wish vec.V) vec.V {
	const feeler = 0.1 // metres
	to := s.at.Add(direction.Scale(feeler))
	if _, end := s.floor.Slide(s.spot, s.at, to); end != to {
		if direction = end.Sub(s.at).Unit(); direction.Dot(wish) <= 0 {
			return wish
		}
	}
	return direction
}

// freeWay returns the free distance to the nearest body that lies in a direction.
func freeWay(bodies []body, direction vec.V) float64 {
	gap := math.Inf(1)
	for _, b := range bodies {
		if b.offset.Dot(direction) > 0 && math.Abs(b.offset.Dot(direction.Right())) < b.contact {
			gap = min(gap, b.distance-b.contact)
		}
	}
	return gap
}

// arm is how far beyond its body, in metres, a navigator counts another as next to it.
const arm = 0.25

// opposed reports whether a navigator just ahead stands still, or wants to go the other way.
func (s *step) opposed(wish vec.V) bool {
	for n := range s.fellows.In(s.room).Circle(vec.Position(s.at), sight) {
		offset, heading := vec.V{X: n.DX, Y: n.DY}, s.stances.Get(n).Heading
		if other := s.stances.Get(n); other.Resting && other.Goal == s.goalMark() {
			continue
		}
		if offset.Dot(wish) > s.radius/2 && offset.Len() < s.radius+s.fellowRadii.Get(n).Value+arm && (heading == vec.V{} || heading.Dot(wish) < -0.7) {
			return true
		}
	}
	return false
}

// joinsCrowd reports whether the navigator has tried long enough to get past those who rest at its goal: a second for each
// metre that is left. If it stopped at the first, a file of people would stop all along the way.
func (s *step) joinsCrowd() bool {
	if s.avoids && s.crowded && (s.blocked > 0 || s.onLastLeg()) && s.meetsCrowd() {
		s.jostled += lookPeriod
	}
	return s.jostled > distanceTo(s.route.Line, s.at)
}

// meetsCrowd reports whether one who rests at the same goal is just ahead.
func (s *step) meetsCrowd() bool {
	for n := range s.fellows.In(s.room).Circle(vec.Position(s.at), sight) {
		offset, other := vec.V{X: n.DX, Y: n.DY}, s.stances.Get(n)
		if other.Resting && other.Goal == s.goalMark() && offset.Dot(s.stance.Heading) > 0 &&
			offset.Len() < s.radius+s.fellowRadii.Get(n).Value+arm && s.sees(mesh.At(s.at.Add(offset))) {
			return true
		}
	}
	return false
}
