package lod

import (
	"cmp"
	"slices"

	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/gameplay/internal/rooms"
	"github.com/throng-sim/throng/gameplay/traits"
	"github.com/throng-sim/throng/shard/space"
	"github.com/throng-sim/throng/signals"
)

// candidate is a due entity that wants another level, or a level that has a cap.
type candidate struct {
	entity ecs.Entity
	serial uint64
	// distance is to the nearest viewer, and level the best that the entity can still get.
	distance float64
	level    Level
	was      Schedule
}

// plane is a shard's part of the open world, or one room. Each has its own viewers and its own caps.
type plane struct {
	viewers    viewers
	candidates []candidate
	// waiting counts the entities of each level that are not due.
	waiting [Off + 1]int
}

// assessor gives the due entities of one shard their levels. It keeps nothing between ticks but buffers.
type assessor struct {
	*rules
	query     *ecs.Query
	positions ecs.Column[space.Position]
	serials   ecs.Column[traits.Serial]
	schedules ecs.Column[Schedule]
	clocks    ecs.Column[clock]
	rooms     rooms.Column
	sightings signals.Receiver[sighting]

	// roomViewers is nil in a world without rooms.
	roomViewers     *ecs.Query
	viewerPositions ecs.Column[space.Position]
	viewerRooms     ecs.Column[space.Room]

	// planes has those of this tick in its first used places, the open world first.
	planes  []*plane
	used    int
	byRoom  map[space.Room]*plane
	atLevel []*candidate
}

func (r *rules) assess(p *ecs.Processor) {
	p.Phase(ecs.FrameEnd)
	q := p.Query()
	a := &assessor{
		rules: r, query: q,
		positions: ecs.Read[space.Position](q), serials: ecs.Read[traits.Serial](q),
		schedules: ecs.Read[Schedule](q), clocks: ecs.Write[clock](q), rooms: rooms.Read(r.world, q),
		sightings: signals.Receive(signals.NewInbox(p, q), signals.Of[sighting](p)),
	}
	if r.world.Rooms {
		a.roomViewers, a.byRoom = p.Query(), map[space.Room]*plane{}
		ecs.With[Viewer](a.roomViewers)
		a.viewerPositions, a.viewerRooms = ecs.Read[space.Position](a.roomViewers), ecs.Read[space.Room](a.roomViewers)
	}
	p.Run(a.run)
}

func (a *assessor) run(ctx *ecs.Context) {
	if a.query.Count(ctx) == 0 { // A spare shard need not look at the viewers.
		return
	}
	a.gatherViewers(ctx)
	for c := range a.query.Chunks(ctx) {
		if s := a.schedules.One(c); s.due(ctx.Tick) {
			a.measure(ctx, c, *s)
		} else {
			a.countWaiting(c, s.Level)
		}
	}
	if ctx.Tick == 1 { // No sighting has arrived yet.
		return
	}
	for _, p := range a.planes[:a.used] {
		for level := range Off {
			if a.bands[level].Cap > 0 {
				a.applyCap(p, level)
			}
		}
		for i := range p.candidates {
			a.setLevel(ctx, &p.candidates[i])
		}
	}
}

//hotloop:allow planes are used again from tick to tick
func (a *assessor) addPlane() *plane {
	if a.used == len(a.planes) {
		a.planes = append(a.planes, &plane{})
	}
	p := a.planes[a.used]
	a.used++
	p.viewers.clear()
	p.candidates, p.waiting = p.candidates[:0], [Off + 1]int{}
	return p
}

//hotloop:allow only an entity in a room is looked up
func (a *assessor) planeOf(room space.Room) *plane {
	if room.Key.IsZero() {
		return a.planes[0]
	}
	p := a.byRoom[room]
	if p == nil {
		p = a.addPlane()
		a.byRoom[room] = p
	}
	return p
}

// gatherViewers starts the tick's planes.
func (a *assessor) gatherViewers(ctx *ecs.Context) {
	a.used = 0
	clear(a.byRoom)
	open := a.addPlane()
	for _, at := range a.sightings.Broadcasts(ctx) {
		open.viewers.add(&a.world, at)
	}
	if a.roomViewers != nil {
		a.gatherRoomViewers(ctx)
	}
	for _, p := range a.planes[:a.used] {
		p.viewers.sort()
	}
}

func (a *assessor) gatherRoomViewers(ctx *ecs.Context) {
	for c := range a.roomViewers.Chunks(ctx) {
		at := a.viewerPositions.Of(c)
		for i, room := range a.viewerRooms.Of(c) {
			if !room.Key.IsZero() {
				a.planeOf(room).viewers.add(&a.world, sighting{at[i].X, at[i].Y})
			}
		}
	}
}

func (a *assessor) countWaiting(c ecs.Chunk, level Level) {
	inRooms := a.rooms.Of(c)
	if inRooms == nil {
		a.planes[0].waiting[level] += c.Len()
	}
	if a.bands[level].Cap > 0 { // Only a cap is worth a look at entities that are not due.
		for _, room := range inRooms {
			a.planeOf(room).waiting[level]++
		}
	}
}

func (a *assessor) measure(ctx *ecs.Context, c ecs.Chunk, s Schedule) {
	positions, clocks, serials, inRooms := a.positions.Of(c), a.clocks.Of(c), a.serials.Of(c), a.rooms.Of(c)
	p := a.planes[0]
	for i, e := range c.Entities() {
		if inRooms != nil {
			p = a.planeOf(inRooms[i])
		}
		clocks[i].Last = ctx.Tick
		distance := p.viewers.nearest(a.rules, positions[i])
		level := a.levelAt(distance, s.Level)
		if b := &a.bands[level]; level != s.Level || b.Cap > 0 || b.Period != int(s.Period) {
			//hotloop:allow the slice keeps its capacity from tick to tick
			p.candidates = append(p.candidates, candidate{e, serials[i].OrIdentity(ctx, e), distance, level, s})
		}
	}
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

// applyCap leaves a level to the nearest candidates that it has places for, and moves the others down.
func (a *assessor) applyCap(p *plane, level Level) {
	free := max(a.bands[level].Cap-p.waiting[level], 0)
	a.atLevel = a.atLevel[:0]
	for i := range p.candidates {
		if p.candidates[i].level == level {
			a.atLevel = append(a.atLevel, &p.candidates[i])
		}
	}
	if len(a.atLevel) <= free {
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
	for _, c := range a.atLevel[free:] {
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
