package crowd

import (
	"math"

	"github.com/throng-sim/throng/gameplay/internal/vec"
)

// narrow is the width, in metres, below which a walker that is beside a lane steps into it before it walks on.
const narrow = 3.0

// enterNeck is the step of a walker whose next arc is narrower. It makes for the mouth, and the end of its own arc is a wall on both sides of that.
func (k *walking) enterNeck(s *walkerStep, a, next *arc, v vec.V) vec.V {
	line, across := s.line(next), math.Abs(next.direction.Right().Dot(a.direction))
	slack := min(settled, next.halfWidth/2)
	// The aim is a little way into the neck. If that branches off to a side, it must still be within this arc's edges.
	depth, _ := k.locate(next, s.at)
	depth, setback := min(max(depth, 0), a.halfWidth)+closeEnough, closeEnough
	if across > 0 {
		room := max(a.halfWidth-s.radius, 0) - math.Abs(float64(line*next.direction.Dot(a.direction)))
		depth, setback = min(depth, max(room, 0)/across), min(setback, slack/2/across)
	}
	along, aside := k.locate(a, next.point(depth, line))
	distance := vec.V{X: along - s.along, Y: aside - s.aside}.Len()
	v = k.velocityTowards(s, a, v, along, aside, false).Limit(max(distance, settled) / s.delta)

	depth, beside := k.locate(next, s.at.Add(v.Scale(s.delta)))
	linedUp := math.Abs(beside) <= max(next.halfWidth-s.radius, 0)+slack
	switch {
	case linedUp && depth >= 0 || distance <= settled:
		return k.goOn(s, v, min(depth, float64(v.Len()*s.delta)))
	case linedUp:
		return v
	}
	return s.notFurther(a, v, along-setback-s.along)
}
