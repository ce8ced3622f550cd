package crowd

import (
	"math"

	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/gameplay/internal/vec"
	"github.com/throng-sim/throng/gameplay/lod"
	"github.com/throng-sim/throng/gameplay/motion"
	"github.com/throng-sim/throng/shard/space"
)

// A walker first picks a direction: away from those who are close, and around those ahead who are
// slower or oncoming. It then walks no faster than would take it to whoever is in that direction in headway seconds.
const (
	sight   = 1.8  // metres
	headway = 0.65 // seconds
	// comfort is the gap, in metres, below which a neighbour pushes a walker aside.
	comfort = 0.4
	// creep is the speed at which a walker squeezes on when blocked. Without it, a crowd can lock for good.
	creep = 0.1
	// The strengths of the two urges, against 1 for the way that the walker wants to go.
	repulsion, evasion = 0.8, 0.6
	// keepRight is how far to the right, in metres, somebody ahead can be and still be passed on the right.
	keepRight = 0.1
)

// avoidance is a processor's access to the bodies around a walker, as they were in the previous tick.
type avoidance struct {
	near       *space.Neighbourhood
	velocities space.Column[motion.Velocity]
	radii      space.Column[motion.Radius]
}

func newAvoidance(p *ecs.Processor) avoidance {
	near := space.NewNeighbourhood(p, sight)
	if _, installed := ecs.TypeOf[lod.Dormant](p.World().Registry()); installed {
		space.Without[lod.Dormant](near)
	}
	return avoidance{near, space.Read[motion.Velocity](near), space.Read[motion.Radius](near)}
}

// avoid returns the direction and speed to take in place of the wished ones.
func (a *avoidance) avoid(s *walkerStep, wish vec.V, speed float64) (vec.V, float64) {
	right, centre := wish.Right(), space.Position{X: s.at.X, Y: s.at.Y}
	var push vec.V
	var swerve float64
	anybody := false
	for n := range s.near.Circle(centre, sight) {
		if n.Distance2 == 0 { // the walker itself
			continue
		}
		offset, contact := vec.V{X: n.DX, Y: n.DY}, s.radius+a.radii.Get(n).Value
		if reach := contact + comfort; n.Distance2 < reach*reach {
			distance := math.Sqrt(n.Distance2)
			closeness := (reach - distance) / comfort
			push, anybody = push.Sub(offset.Scale(repulsion*closeness*closeness/distance)), true
		}
		ahead, beside := offset.Dot(wish), offset.Dot(right)
		if ahead <= 0 || math.Abs(beside) >= contact+keepRight {
			continue
		}
		anybody = true
		closing := min(1-vec.V(*a.velocities.Get(n)).Dot(wish)/speed, 2)
		if urge := evasion * closing * (1 - ahead/sight); urge > math.Abs(swerve) {
			swerve = math.Copysign(urge, keepRight-beside)
		}
	}
	if !anybody {
		return wish, speed
	}
	// Whatever the push, some of the step is forwards.
	direction := wish.Scale(max(1+push.Dot(wish), 0.5)).Add(right.Scale(push.Dot(right) + swerve))
	direction = direction.Scale(1 / direction.Len())
	return direction, min(speed, max(a.gap(s, direction)/max(headway, s.delta), creep))
}

// gap returns the free distance to the nearest body that lies in a direction.
func (a *avoidance) gap(s *walkerStep, direction vec.V) float64 {
	gap := math.Inf(1)
	for n := range s.near.Circle(space.Position{X: s.at.X, Y: s.at.Y}, sight) {
		offset, contact := vec.V{X: n.DX, Y: n.DY}, s.radius+a.radii.Get(n).Value
		if offset.Dot(direction) > 0 && math.Abs(offset.Dot(direction.Right())) < contact {
			gap = min(gap, math.Sqrt(n.Distance2)-contact)
		}
	}
	return gap
}
