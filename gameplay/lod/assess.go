package lod

import (
	"cmp"
	"math"
	"slices"

	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/gameplay/traits"
	"github.com/throng-sim/throng/shard/space"
	"github.com/throng-sim/throng/signals"
)

// broadcastViewers tells all shards where the viewers are. Ghosts would not reach far enough.
func broadcastViewers(p *ecs.Processor) {
	p.Phase(ecs.FrameEnd)
	q := p.Query()
	ecs.With[Viewer](q)
	positions, signal := ecs.Read[space.Position](q), signals.Of[sighting](p)
	p.Run(func(ctx *ecs.Context) {
		for c := range q.Chunks(ctx) {
			for _, at := range positions.Of(c) {
				signal.Send(ctx, signals.Envelope{EveryShard: true}, sighting{at.X, at.Y})
			}
		}
	})
}

// candidate is a due entity that wants another level, or a level that has a cap.
type candidate struct {
	entity ecs.Entity
	serial uint64
	// distance is to the nearest viewer, and level the best that the entity can still get.
	distance float64
	level    Level
	was      Schedule
}

// assessor gives the due entities of one shard their levels. It keeps nothing between ticks but buffers.
type assessor struct {
	*rules
	query     *ecs.Query
	positions ecs.Column[space.Position]
	serials   ecs.Column[traits.Serial]
	schedules ecs.Column[Schedule]
	clocks    ecs.Column[clock]
	sightings signals.Receiver[sighting]

	viewers []sighting // by X
	// bottom and top bound the viewers' Y.
	bottom, top float64
	candidates  []candidate
	atLevel     []*candidate
}

func (r *rules) assess(p *ecs.Processor) {
	p.Phase(ecs.FrameEnd)
	q := p.Query()
	a := &assessor{
		rules: r, query: q,
		positions: ecs.Read[space.Position](q), serials: ecs.Read[traits.Serial](q),
		schedules: ecs.Read[Schedule](q), clocks: ecs.Write[clock](q),
		sightings: signals.Receive(signals.NewInbox(p, q), signals.Of[sighting](p)),
	}
	p.Run(a.run)
}

func (a *assessor) run(ctx *ecs.Context) {
	a.gatherViewers(ctx)
	a.candidates = a.candidates[:0]
	var waiting [Off + 1]int
	for c := range a.query.Chunks(ctx) {
		if s := a.schedules.One(c); s.due(ctx.Tick) {
			a.measure(ctx, c, *s)
		} else {
			waiting[s.Level] += c.Len()
		}
	}
	if ctx.Tick == 1 { // No sighting has arrived yet.
		return
	}
	for level := range Off {
		if limit := a.bands[level].Cap; limit > 0 {
			a.applyCap(level, max(limit-waiting[level], 0))
		}
	}
	for i := range a.candidates {
		a.setLevel(ctx, &a.candidates[i])
	}
}

func (a *assessor) gatherViewers(ctx *ecs.Context) {
	a.viewers, a.bottom, a.top = a.viewers[:0], math.Inf(1), math.Inf(-1)
	for _, v := range a.sightings.Broadcasts(ctx) {
		a.bottom, a.top = min(a.bottom, v.Y), max(a.top, v.Y)
		//hotloop:allow the slice keeps its capacity from tick to tick
		a.viewers = append(a.viewers, v)
		if a.world.Wrap {
			//hotloop:allow the slice keeps its capacity from tick to tick
			a.viewers = append(a.viewers, sighting{v.X - a.world.Width, v.Y}, sighting{v.X + a.world.Width, v.Y})
		}
	}
	slices.SortFunc(a.viewers, func(a, b sighting) int { return cmp.Compare(a.X, b.X) })
}

func (a *assessor) measure(ctx *ecs.Context, c ecs.Chunk, s Schedule) {
	positions, clocks, serials := a.positions.Of(c), a.clocks.Of(c), a.serials.Of(c)
	for i, e := range c.Entities() {
		clocks[i].Last = ctx.Tick
		distance := a.nearest(positions[i])
		level := a.levelAt(distance, s.Level)
		if b := &a.bands[level]; level != s.Level || b.Cap > 0 || b.Period != int(s.Period) {
			//hotloop:allow the slice keeps its capacity from tick to tick
			a.candidates = append(a.candidates, candidate{e, serials[i].OrIdentity(ctx, e), distance, level, s})
		}
	}
}

// nearest returns the distance to the nearest viewer, or infinity if none is near enough to matter.
// It searches outwards along X, until that and the gap to the viewers in Y are further than the best so far.
func (a *assessor) nearest(at space.Position) float64 {
	viewers := a.viewers
	low, high := 0, len(viewers)
	for low < high {
		if middle := (low + high) / 2; viewers[middle].X < at.X {
			low = middle + 1
		} else {
			high = middle
		}
	}
	reach := a.bands[Low].Within * a.hysteresis
	limit := float64(reach * reach)
	best, gap := limit, 0.0
	if !a.world.Wrap {
		gap = max(a.bottom-at.Y, at.Y-a.top, 0)
		gap = float64(gap * gap)
	}
	for i, step := low, 1; step >= -1; i, step = low-1, step-2 {
		for ; uint(i) < uint(len(viewers)); i += step {
			dx, dy := viewers[i].X-at.X, math.Abs(viewers[i].Y-at.Y)
			if float64(dx*dx)+gap >= best {
				break
			}
			if a.world.Wrap {
				dy = min(dy, a.world.Height-dy)
			}
			best = min(best, float64(dx*dx)+float64(dy*dy))
		}
	}
	if best == limit {
		return math.Inf(1)
	}
	return math.Sqrt(best)
}

func (r *rules) levelAt(distance float64, current Level) Level {
	for level := range Off {
		within := r.bands[level].Within
		if current <= level {
			within *= r.hysteresis
		}
		if distance <= within {
			return level
		}
	}
	return Off
}

// applyCap leaves a level to the nearest candidates that there is room for, and moves the others down.
func (a *assessor) applyCap(level Level, room int) {
	a.atLevel = a.atLevel[:0]
	for i := range a.candidates {
		if a.candidates[i].level == level {
			a.atLevel = append(a.atLevel, &a.candidates[i])
		}
	}
	if len(a.atLevel) <= room {
		return
	}
	rank := func(c *candidate) float64 {
		if c.was.Level <= level { // Hysteresis holds for a place under the cap as well.
			return c.distance / a.hysteresis
		}
		return c.distance
	}
	slices.SortFunc(a.atLevel, func(a, b *candidate) int {
		return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(a.serial, b.serial))
	})
	for _, c := range a.atLevel[room:] {
		c.level++
	}
}

func (a *assessor) setLevel(ctx *ecs.Context, c *candidate) {
	period := uint64(a.bands[c.level].Period)
	s := Schedule{Level: c.level, Period: uint16(period), Turn: uint16(c.serial % period)}
	if s == c.was {
		return
	}
	ecs.Set(ctx.Defer(), c.entity, s)
	if s.Level == Off {
		ecs.Add(ctx.Defer(), c.entity, Dormant{})
	} else if c.was.Level == Off {
		ecs.Remove[Dormant](ctx.Defer(), c.entity)
	}
}
