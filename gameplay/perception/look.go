package perception

import (
	"math"
	"slices"

	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/gameplay/ground"
	"github.com/throng-sim/throng/gameplay/internal/conf"
	"github.com/throng-sim/throng/gameplay/internal/rooms"
	"github.com/throng-sim/throng/gameplay/internal/vec"
	"github.com/throng-sim/throng/gameplay/motion"
	"github.com/throng-sim/throng/gameplay/traits"
	"github.com/throng-sim/throng/shard/space"
	"github.com/throng-sim/throng/signals"
)

// looking is what the tasks of one shard's look processor share.
type looking struct {
	reach       float64
	near        *space.Neighbourhood
	appearances space.Column[Appearance]
	places      space.Column[space.Position]
	walls       ground.View
	seen        signals.Signal[Seen]
	lost        signals.Signal[Lost]
}

// observer is an entity whose turn it is to look.
type observer struct {
	*eyes
	entity ecs.Entity
	at     space.Position
	room   space.Room
	facing vec.V
}

func (all *catalog) look(p *ecs.Processor) {
	if all.reach == 0 {
		p.Run(func(*ecs.Context) {})
		return
	}
	conf.BeforeTrees(p)
	q := p.Query()
	sights, settings, positions := ecs.Write[Sight](q), ecs.Read[eyes](q), ecs.Read[space.Position](q)
	serials, orientations, inRooms := ecs.Read[traits.Serial](q), ecs.Read[motion.Orientation](q, ecs.Optional), rooms.Read(all.world, q)
	l := &looking{reach: all.reach, near: space.NewNeighbourhood(p, all.reach), seen: signals.Of[Seen](p), lost: signals.Of[Lost](p)}
	l.appearances, l.places = space.Read[Appearance](l.near), space.Read[space.Position](l.near)
	walls := ground.Watch(all.config, p)

	each := func(ctx *ecs.Context, c ecs.Chunk) {
		sight, at, serial, facing, room := sights.Of(c), positions.Of(c), serials.Of(c), orientations.Of(c), inRooms.Of(c)
		o := observer{eyes: settings.One(c)}
		period := uint64(max(o.Period, 1))
		turn := ctx.Tick % period
		for i, e := range c.Entities() {
			if serial[i].OrIdentity(ctx, e)%period != turn {
				continue
			}
			o.entity, o.at, o.room = e, at[i], rooms.At(room, i)
			if facing != nil {
				o.facing = vec.V(facing[i])
			}
			l.update(ctx, &o, &sight[i])
		}
	}
	p.Run(func(ctx *ecs.Context) {
		l.walls = walls.View(ctx)
		q.Parallel(ctx, each)
	})
}

// update has an observer look, and tells it what has changed.
func (l *looking) update(ctx *ecs.Context, o *observer, sight *Sight) {
	area, toSelf := l.near.In(o.room), signals.Envelope{From: o.entity, To: o.entity}
	n, found := l.nearest(o, area)
	switch {
	case found:
		e := area.Entity(n)
		if !sight.Visible || sight.Entity != e {
			l.seen.Send(ctx, toSelf, Seen{e})
		}
		*sight = Sight{Entity: e, Kind: l.appearances.Get(n).Kind, At: *l.places.Get(n), Tick: ctx.Tick, Visible: true}
	case sight.Visible:
		sight.Visible = false
		l.lost.Send(ctx, toSelf, Lost{sight.Entity})
	}
}

// nearest returns the nearest that an observer sees. The cheap tests come first.
func (l *looking) nearest(o *observer, area space.Area) (best space.Neighbour, found bool) {
	walls := l.walls.In(o.room)
	// An entity that has outlived its template may have a longer range than any that is left.
	for n := range area.Circle(o.at, min(o.Range, l.reach)) {
		if found && n.Distance2 >= best.Distance2 || !o.looksFor(l.appearances.Get(n)) || !o.faces(n) || area.Entity(n) == o.entity {
			continue
		}
		if walls.Sees(o.at, *l.places.Get(n)) {
			best, found = n, true
		}
	}
	return best, found
}

func (o *observer) looksFor(a *Appearance) bool {
	return o.Kinds.Len() == 0 || slices.Contains(o.Kinds.Items(), *a)
}

// faces reports whether a neighbour is in the field of view.
func (o *observer) faces(n space.Neighbour) bool {
	return o.Cosine <= -1 || o.facing.Dot(vec.V{X: n.DX, Y: n.DY}) >= o.Cosine*math.Sqrt(n.Distance2*o.facing.Dot(o.facing))
}
