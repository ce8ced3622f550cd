package client

import (
	"math"
	"time"

	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
	"github.com/throng-sim/throng/replication/internal/codec"
)

const (
	// trailLength is how many positions an entity remembers.
	trailLength = 8
	// budgetSeconds is how long a budget is taken to hold an update back. The true time is not known.
	budgetSeconds = 1
)

type trail struct {
	marks [trailLength]mark
	count int // of all that were ever added
}

type mark struct {
	tick     uint64
	position [3]float64
}

func (t *trail) add(m mark) {
	t.marks[t.count%trailLength] = m
	t.count++
}

// back returns the mark that is n before the newest.
func (t *trail) back(n int) *mark { return &t.marks[(t.count-1-n)%trailLength] }

// SetSelection tells a mirror which selection its next frames show. A Client does this for its own.
// Bands and a budget hold updates back, which Entity.PositionAt must not take for a rest.
func (m *Mirror) SetSelection(s Selection) { m.setSelection(s.Proto()) }

func (m *Mirror) setSelection(s *throngv1.Selection) {
	m.hold = 0
	if s.GetBudget() > 0 {
		m.hold = uint64(budgetSeconds * m.schema.TickRate)
	}
	for _, band := range s.GetBands() {
		m.hold = max(m.hold, uint64(max(band.GetEvery(), 1)-1))
	}
}

// record notes the position at a tick. The frame before was of tick previous.
func (e *Entity) record(tick, previous uint64) {
	position, ok := e.Position()
	switch {
	case !ok:
		e.trail = nil
		return
	case e.trail == nil:
		e.trail = new(trail)
	case previous > e.trail.back(0).tick+e.mirror.hold:
		// The frame before would have shown a move, so the entity was at rest until then.
		e.trail.add(mark{previous, e.trail.back(0).position})
	}
	e.trail.add(mark{tick, position})
}

// Position returns where the entity is, or false if the subscriber sees no position.
func (e *Entity) Position() (position [3]float64, ok bool) {
	packed, ok := e.state.Value(0)
	if !ok || e.schema.Fragments[0].Name != "position" || len(packed) != 8*len(position) {
		return position, false
	}
	for axis := range position {
		position[axis] = codec.Float(packed[8*axis:][:8])
	}
	return position, true
}

// PositionAt returns where the entity was at a time between its last few updates, in ticks.
// It goes the short way round a wrapping world, and never guesses past the last update.
// A mirror remembers past positions only from the first call on.
func (e *Entity) PositionAt(tick float64) ([3]float64, bool) {
	if m := e.mirror; !m.trails {
		m.trails = true
		for other := range m.Entities() {
			other.record(m.Tick(), m.Tick())
		}
	}
	if e.trail == nil {
		return e.Position()
	}
	later := e.trail.back(0)
	for n := 1; n < min(e.trail.count, trailLength) && tick < float64(later.tick); n++ {
		earlier := e.trail.back(n)
		if from := float64(earlier.tick); tick >= from {
			share := (tick - from) / (float64(later.tick) - from)
			p, step := earlier.position, e.mirror.step(earlier.position, later.position)
			p[0], p[1] = e.mirror.space.Fold(p[0]+share*step[0], p[1]+share*step[1])
			p[2] += share * step[2]
			return p, true
		}
		later = earlier
	}
	return later.position, true
}

// step returns the shortest way from one place to another.
func (m *Mirror) step(from, to [3]float64) (d [3]float64) {
	for axis := range d {
		d[axis] = to[axis] - from[axis]
		if m.space.Wrap && axis < 2 {
			d[axis] = math.Remainder(d[axis], m.space.Size[axis])
		}
	}
	return d
}

// Clock turns the uneven arrival of frames into a time to draw at, which runs evenly and never goes back.
type Clock struct {
	// TickRate is that of the mirror. Delay is how far drawing stays behind the frames; two or three frames' time hides most jitter.
	TickRate float64
	Delay    time.Duration

	// At the time origin, the world is thought to have been at the tick base.
	origin        time.Time
	base          float64
	newest, drawn float64
}

// Observe tells the clock of a frame.
func (c *Clock) Observe(f *Frame) {
	const smoothing, maxErrorSeconds = 0.05, 0.5
	tick := float64(f.Tick)
	if tick < c.newest {
		c.drawn = 0 // another history
	}
	expected := c.base + f.Arrived.Sub(c.origin).Seconds()*c.TickRate
	if c.origin.IsZero() || math.Abs(tick-expected) > maxErrorSeconds*c.TickRate {
		expected = tick
	}
	c.origin, c.base, c.newest = f.Arrived, expected+smoothing*(tick-expected), tick
}

// Tick returns the time to draw at, for Entity.PositionAt and Stage.Update.
func (c *Clock) Tick(now time.Time) float64 {
	c.drawn = min(max(c.drawn, c.base+(now.Sub(c.origin)-c.Delay).Seconds()*c.TickRate), c.newest)
	return c.drawn
}
