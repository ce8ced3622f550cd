package space

import (
	"fmt"
	"iter"
	"math"
	"unsafe"

	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/internal/step/neighbours"
	"github.com/throng-sim/throng/internal/step/signalqueue"
)

// maxPast is the most ticks that a neighbourhood may keep.
const maxPast = 1024

// KeepPast lets [Neighbourhood.Rewind] go back so many ticks before the previous one. Call it while the processor is built.
//
// Step is the furthest that an entity moves in one tick. Between two ticks an entity is on the line from one place to the
// next, unless that is longer: then it has jumped, and is still at the first. The margin must cover the radius and the step.
//
// The past is a part of the state. It takes a ghost's bytes for each of the neighbourhood's entities in each of those ticks.
func (n *Neighbourhood) KeepPast(ticks int, step float64) {
	if ticks < 1 || ticks > maxPast || !(step >= 0) || math.IsInf(step, 0) {
		panic(fmt.Errorf("space: a past needs from 1 to %d ticks, and a step that is finite and not negative, not %d and %v", maxPast, ticks, step))
	}
	n.selection.Keeps, n.selection.Step = ticks, step
}

// Past answers queries as of an earlier moment. It has whatever was there then, also what has since died or gone to another shard.
// Like an [Area] it only reads, gives the same answers on any grid, and is valid in this tick.
type Past struct {
	of       *Neighbourhood
	moment   *neighbours.Moment
	room     signalqueue.Key
	tick     uint64
	fraction float64
}

// Rewind returns the open world as of a moment: a tick, with a fraction of the way to the next, such as what a player has seen.
// A moment before the kept past counts as its start, and one after the previous tick as that tick.
func (n *Neighbourhood) Rewind(moment float64) Past {
	if n.selection.Keeps == 0 {
		panic("space: this neighbourhood has no past: call KeepPast when the processor is built")
	}
	p := Past{of: n}
	p.moment, p.tick, p.fraction = n.selection.Rewind(moment)
	return p
}

// In returns the same moment in one room, or in the open world for the zero Room.
func (p Past) In(room Room) Past {
	if p.of.sight.Roomed {
		p.room = *(*signalqueue.Key)(unsafe.Pointer(&room)) // SAFETY: a Room is a signals.Key, which is a signalqueue.Key.
	}
	return p
}

// Moment is the one that was asked for, within the kept past.
func (p Past) Moment() float64 { return float64(p.tick) + p.fraction }

// Sighting is an entity as a query of the past has found it. It may be dead by now, and a signal to it then comes back.
type Sighting struct {
	Entity ecs.Entity
	// Identity is its [ecs.Context.Identity].
	Identity uint64
	// DX and DY lead from the query's centre to where it was, and Distance2 is DX*DX + DY*DY.
	DX, DY, Distance2 float64

	ghost neighbours.Ghost
}

// Was returns the value that a sighted entity had at the end of the tick at or before the moment.
func (c Column[T]) Was(s Sighting) (value T) {
	c.copied.layout.Unpack(unsafe.Pointer(&value), c.copied.format.Value(s.ghost, c.copied.visible)) // SAFETY: the layout is that of T.
	return value
}

// Box is [Area.Box] in the past.
func (p Past) Box(centre Position, reachX, reachY float64) iter.Seq[Sighting] {
	return func(yield func(Sighting) bool) {
		p.search(float64(centre.X), float64(centre.Y), float64(reachX), float64(reachY), yield)
	}
}

func (p Past) search(x, y, reachX, reachY float64, yield func(Sighting) bool) {
	n := p.of
	if radius := n.selection.Radius; !(reachX >= 0 && reachX <= radius && reachY >= 0 && reachY <= radius) { // NaN must fail too.
		panic(tooFar(max(reachX, reachY), radius))
	}
	wideX, wideY := reachX+n.selection.Step, reachY+n.selection.Step
	n.intoSight(p.room != signalqueue.Key{}, x, y, wideX, wideY)
	if p.moment == nil || p.moment.Rooms[p.room] == nil {
		return
	}
	place, grid, images := p.moment.Rooms[p.room], n.sight.Map, 1
	if grid.Wrap {
		images = 9
		x, y = grid.Normalize(x, y)
	}
	// Rounding can admit an item just outside the exact box.
	slack := float64((math.Abs(x) + math.Abs(y) + grid.Size[0] + grid.Size[1] + n.selection.Radius) * 0x1p-48)
	for image := range images {
		atX, atY := x+float64(float64((image%3+1)%3-1)*grid.Size[0]), y+float64(float64((image/3+1)%3-1)*grid.Size[1])
		if image > 0 && (atX+wideX < 0 || atX-wideX > grid.Size[0] || atY+wideY < 0 || atY-wideY > grid.Size[1]) {
			continue
		}
		w := place.Window(atX-wideX-slack, atY-wideY-slack, atX+wideX+slack, atY+wideY+slack)
		for i := 0; i+w.Width < len(w.Starts); i += w.Step {
			for _, item := range place.Items[w.Starts[i]:w.Starts[i+w.Width]] {
				trail := &p.moment.Trails[item.Source]
				dx, dy := item.X-atX+float64(trail.DX*p.fraction), item.Y-atY+float64(trail.DY*p.fraction)
				if math.Abs(dx) <= reachX && math.Abs(dy) <= reachY &&
					!yield(Sighting{ecs.Entity(trail.Ghost.Entity()), trail.Identity, dx, dy, float64(dx*dx) + float64(dy*dy), trail.Ghost}) {
					return
				}
			}
		}
	}
}

// Circle is [Area.Circle] in the past.
func (p Past) Circle(centre Position, radius float64) iter.Seq[Sighting] {
	return func(yield func(Sighting) bool) {
		for s := range p.Box(centre, radius, radius) {
			if s.Distance2 <= radius*radius && !yield(s) {
				return
			}
		}
	}
}

// Nearest returns the closest entity within a radius, other than except.
func (p Past) Nearest(centre Position, radius float64, except ecs.Entity) (nearest Sighting, found bool) {
	for s := range p.Circle(centre, radius) {
		if s.Entity != except && (!found || s.Distance2 < nearest.Distance2) {
			nearest, found = s, true
		}
	}
	return nearest, found
}

// Find is [Area.Find] in the past.
func (p Past) Find(e ecs.Entity, centre Position, radius float64) (Sighting, bool) {
	for s := range p.Circle(centre, radius) {
		if s.Entity == e {
			return s, true
		}
	}
	return Sighting{}, false
}

// Sweep is [Area.Sweep] in the past. The entities stand still at that moment, so it suits a shot that hits at once.
func (p Past) Sweep(start Position, dx, dy, radius float64) iter.Seq2[Sighting, float64] {
	return func(yield func(Sighting, float64) bool) {
		for s := range p.Box(start, math.Abs(dx)+radius, math.Abs(dy)+radius) {
			if fraction, ok := touch(s.DX, s.DY, s.Distance2, dx, dy, radius); ok && !yield(s, fraction) {
				return
			}
		}
	}
}
