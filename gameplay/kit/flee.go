package kit

import (
	"math"

	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/gameplay/ground"
	"github.com/throng-sim/throng/gameplay/internal/vec"
	"github.com/throng-sim/throng/gameplay/motion"
	"github.com/throng-sim/throng/gameplay/navigator"
	"github.com/throng-sim/throng/gameplay/perception"
	"github.com/throng-sim/throng/gameplay/statetree"
	"github.com/throng-sim/throng/portable"
	"github.com/throng-sim/throng/shard"
	"github.com/throng-sim/throng/shard/space"
)

const (
	// bearings is the number of places on a circle around a threat that one who flees chooses from.
	bearings = 16
	// overshoot is how far that circle lies beyond the distance that is safe, and leastGain what a retreat must gain.
	overshoot, leastGain = 1.0, 0.5
)

// flight is one use of the task "flee".
type flight struct {
	*sightWords
	distance float64
	walls    statetree.Declared[ground.Access]
	// turns has the cosine and sine of each bearing, from straight away to straight back.
	turns [bearings]vec.V
}

func (w *sightWords) flee(n shard.Node) (statetree.Task, error) {
	p := struct{ Distance float64 }{Distance: 15}
	if err := n.Decode(&p); err != nil {
		return statetree.Task{}, err
	}
	if p.Distance <= 0 {
		return statetree.Task{}, n.Get("distance").Errorf("must be above 0")
	}
	f := &flight{sightWords: w, distance: p.Distance}
	f.walls = statetree.Declare(w.Config, func(p *ecs.Processor) ground.Access { return ground.Watch(w.Config, p) })
	for i := range f.turns {
		angle := float64(float64((i+1)/2*(1-i%2*2)) * (2 * math.Pi / bearings))
		f.turns[i] = vec.V{X: portable.Cos(angle), Y: portable.Sin(angle)}
	}
	return w.pursue(pursuit{done: f.safe, order: f.order, retries: true})
}

func (f *flight) safe(a *statetree.Agent, sight perception.Sight) bool {
	return f.wayTo(a, sight.At).Len() >= f.distance
}

func (f *flight) order(a *statetree.Agent, sight perception.Sight) (navigator.Order, bool) {
	view := a.View()
	room, _ := ecs.TryGet[space.Room](view)
	radius, _ := ecs.TryGet[motion.Radius](view)
	at, _ := ecs.TryGet[space.Position](view)
	e := escape{flight: f, walls: f.walls.Get(a).View(a.Context).In(room), at: at, radius: radius.Value, threat: planar(sight.At)}
	e.away = planar(at).Sub(e.threat)
	if e.gap = e.away.Len(); e.gap > 0 {
		e.away = e.away.Scale(1 / e.gap)
	} else {
		e.away = f.turns[a.Rand.IntN(bearings)]
	}
	to, ok := e.choose()
	return navigator.To(to), ok
}

// escape is one entity's choice of where to flee.
type escape struct {
	*flight
	walls  ground.View
	at     space.Position
	radius float64
	// away is the unit vector from the threat to the entity, and gap their distance.
	threat, away vec.V
	gap          float64
}

// choose returns the nearest safe place that can be reached in a straight line, or else the one with the shortest path,
// or else wherever backing away leads. It returns false for one who is cornered.
func (e *escape) choose() (best space.Position, found bool) {
	var buffer [bearings]space.Position
	count := 0
	for _, turn := range e.turns {
		to := e.walls.Nearest(e.onCircle(turn), e.radius)
		if planar(to).Sub(e.threat).Len() < e.distance+overshoot/2 {
			continue
		}
		if e.keepsAway(e.at, to) && e.walls.Clear(e.at, to, e.radius) {
			return to, true
		}
		buffer[count] = to
		count++
	}
	shortest := math.Inf(1)
	for _, to := range buffer[:count] {
		if planar(to).Sub(planar(e.at)).Len() >= shortest {
			continue
		}
		var into [8]space.Position
		if corners, length, ok := e.walls.Path(into[:], e.at, to, e.radius); ok && length < shortest && e.keepsAway(e.at, corners...) {
			best, found, shortest = to, true, length
		}
	}
	if found {
		return best, true
	}
	best = e.walls.Slide(e.at, e.onCircle(e.turns[0]), e.radius)
	return best, planar(best).Sub(e.threat).Len() >= e.gap+leastGain
}

func (e *escape) onCircle(turn vec.V) space.Position {
	at := e.threat.Add(e.away.Scale(turn.X).Add(e.away.Right().Scale(turn.Y)).Scale(e.distance + overshoot))
	return e.fitToWorld(space.Position{X: at.X, Y: at.Y})
}

// keepsAway reports whether a way never halves the gap to the threat.
func (e *escape) keepsAway(from space.Position, corners ...space.Position) bool {
	for _, to := range corners {
		leg, toThreat := planar(to).Sub(planar(from)), e.threat.Sub(planar(from))
		if length2 := leg.Dot(leg); length2 > 0 && toThreat.Sub(leg.Scale(min(max(toThreat.Dot(leg)/length2, 0), 1))).Len() < e.gap/2 {
			return false
		}
		from = to
	}
	return true
}

func planar(p space.Position) vec.V { return vec.V{X: p.X, Y: p.Y} }
