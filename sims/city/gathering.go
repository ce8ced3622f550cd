package city

import (
	"fmt"
	"math"
	"time"

	"github.com/throng-sim/throng"
	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/gameplay/crowd"
	"github.com/throng-sim/throng/gameplay/spawn"
	"github.com/throng-sim/throng/gameplay/traits"
	"github.com/throng-sim/throng/shard/space"
	"github.com/throng-sim/throng/signals"
)

// A pedestrian's tree decides when it walks, and a gathering only where to. While one lasts, each walk of a guest
// leads to the square. So guests come, mill about and rest there, and nothing about it is stored with them.

const (
	// Guests hear of a gathering's start and end over so many ticks, since no one tick should plan every route.
	hearingTicks = 64
	// homeward is how far guests walk when a gathering ends, in metres.
	homeward = 300
	longest  = 24 * time.Hour
)

// summons is the input that calls a gathering at a place. It takes over from any other.
type summons struct{ X, Y float64 }

// gathering is on from one tick until before another. As a resource, it is the last that was called by an input.
type gathering struct {
	Place       space.Position
	From, Until uint64
}

// gatherings is params.gathering, with its times in ticks.
type gatherings struct {
	world                   space.World
	seed                    uint64
	places                  []space.Position
	start, period, duration uint64
	share, radius           float64
}

// holdGatherings registers nothing unless the scenario asks for gatherings.
func holdGatherings(c *throng.Config) error {
	section := c.Section("params").Get("gathering")
	if !section.Present() {
		return nil
	}
	g, err := readGatherings(c, section)
	if err != nil {
		return err
	}
	throng.Resource[gathering](c.Simulation, "gathering")
	throng.Signal[summons](c.Simulation, "gather")
	throng.Input(c.Simulation, "gather", func(call *throng.Call[summons]) error {
		if err := g.check(space.Position{X: call.Value.X, Y: call.Value.Y}); err != nil {
			return err
		}
		signals.Of[summons](call.Context).Send(call.Context, signals.Envelope{EveryShard: true}, call.Value)
		return nil
	})
	c.Processor("gather", g.gather)
	return nil
}

func readGatherings(c *throng.Config, section throng.Node) (*gatherings, error) {
	written := struct {
		Places                  []space.Position
		Start, Period, Duration time.Duration
		Share, Radius           float64
	}{Period: 5 * time.Minute, Duration: 2 * time.Minute, Share: 0.5, Radius: 30}
	if err := section.Decode(&written); err != nil {
		return nil, err
	}
	if !section.Get("places").Present() {
		written.Places = []space.Position{{X: float64(c.World.Width / 2), Y: float64(c.World.Height / 2)}}
	}
	switch {
	case written.Start < 0 || written.Start > longest:
		return nil, section.Get("start").Errorf("must be from 0s to %v", longest)
	case written.Duration <= 0 || written.Duration > longest:
		return nil, section.Get("duration").Errorf("must be above 0s and at most %v", longest)
	case written.Period < written.Duration || written.Period > longest:
		return nil, section.Get("period").Errorf("must be from the duration, which is %v, to %v", written.Duration, longest)
	case written.Share < 0 || written.Share > 1:
		return nil, section.Get("share").Errorf("must be from 0 to 1")
	case written.Radius < 0 || written.Radius > largest:
		return nil, section.Get("radius").Errorf("must be from 0 to %d", largest)
	}
	ticks := func(d time.Duration) uint64 { return uint64(math.Round(d.Seconds() * c.TickRate)) }
	g := &gatherings{
		world: c.World, seed: c.Seed, places: written.Places, share: written.Share, radius: written.Radius,
		start: ticks(written.Start), period: max(ticks(written.Period), 1), duration: max(ticks(written.Duration), 1),
	}
	for i, place := range g.places {
		if err := g.check(place); err != nil {
			return nil, section.Get("places").Items()[i].Errorf("%w", err)
		}
	}
	return g, nil
}

func (g *gatherings) check(place space.Position) error {
	if place.X < 0 || place.X > g.world.Width || place.Y < 0 || place.Y > g.world.Height {
		return fmt.Errorf("[%v, %v] is outside the town of %v x %v", place.X, place.Y, g.world.Width, g.world.Height)
	}
	return nil
}

// latest returns the last gathering to have begun, which may be over. A called one holds off those of the timetable until its guests have left.
func (g *gatherings) latest(tick uint64, called gathering) gathering {
	if len(g.places) == 0 || tick < g.start || called.Until != 0 && tick < called.Until+hearingTicks {
		return called
	}
	number := (tick - g.start) / g.period
	from := g.start + number*g.period
	return gathering{g.places[number%uint64(len(g.places))], from, from + g.duration}
}

// invites picks a gathering's guests by their serials, so that every shard picks the same.
func (g *gatherings) invites(now *gathering, serial uint64) bool {
	draw := ecs.NewRand(g.seed + now.From)
	draw = ecs.NewRand(draw.Uint64() ^ serial)
	return draw.Float64() < g.share
}

// usher directs the guests on one shard.
type usher struct {
	*gatherings
	query   *ecs.Query
	walkers ecs.Column[crowd.Walker]
	serials ecs.Column[traits.Serial]
	rooms   ecs.Column[space.Room]
	order   signals.Signal[crowd.Order]
	orders  signals.Receiver[crowd.Order]

	now    gathering
	square spawn.Distribution
}

func (g *gatherings) gather(p *ecs.Processor) {
	p.Before("statetree.think") // The later of two orders counts, and a tree's order to stop must.
	q := p.Query()
	u := &usher{
		gatherings: g, query: q, order: signals.Of[crowd.Order](p),
		walkers: ecs.Read[crowd.Walker](q), serials: ecs.Read[traits.Serial](q), rooms: ecs.Read[space.Room](q, ecs.Optional),
	}
	inbox, resource := signals.NewInbox(p, q), ecs.WriteResource[gathering](p)
	u.orders = signals.Receive(inbox, u.order)
	calls := signals.Receive(inbox, signals.Of[summons](p))
	u.square = spawn.Circle(space.Position{}, g.radius)
	p.Run(func(ctx *ecs.Context) {
		called := resource.Get(ctx)
		for _, call := range calls.Broadcasts(ctx) {
			*called = gathering{space.Position{X: call.X, Y: call.Y}, ctx.Tick, ctx.Tick + g.duration}
		}
		u.now = g.latest(ctx.Tick, *called)
		switch {
		case u.now.Until == 0:
		case ctx.Tick < u.now.Until:
			u.turnWalkers(ctx, ctx.Tick-u.now.From)
			u.turnNewWalks(ctx)
		default:
			u.turnWalkers(ctx, ctx.Tick-u.now.Until)
		}
	})
}

// turnWalkers tells those who are under way, and whose turn it is, that the gathering has begun or ended.
func (u *usher) turnWalkers(ctx *ecs.Context, ticksSince uint64) {
	if ticksSince >= hearingTicks {
		return
	}
	for c := range u.query.Chunks(ctx) {
		walkers, serials := u.walkers.Of(c), u.serials.Of(c)
		for i, e := range c.Entities() {
			if serial := serials[i].OrIdentity(ctx, e); serial%hearingTicks == ticksSince && walkers[i].Walking() {
				u.direct(ctx, e, serial, u.rooms.At(c, i))
			}
		}
	}
}

// turnNewWalks follows each walk that a tree orders with one to the square.
func (u *usher) turnNewWalks(ctx *ecs.Context) {
	for d, order := range u.orders.All(ctx) {
		if e := d.Entity(); d.From() == e && order != (crowd.Order{}) {
			u.direct(ctx, e, u.serials.Get(d.Row).OrIdentity(ctx, e), u.rooms.Get(d.Row))
		}
	}
}

// direct sends a pedestrian, if it is a guest, to the square or away from it. Nobody in a room hears of a gathering.
func (u *usher) direct(ctx *ecs.Context, e ecs.Entity, serial uint64, room *space.Room) {
	if room != nil && !room.Key.IsZero() || !u.invites(&u.now, serial) {
		return
	}
	order := crowd.Roam(homeward)
	if ctx.Tick < u.now.Until {
		offset := u.square(0, ctx.RandFor(serial)) //hotloop:allow a guest starts a walk every few seconds at most
		order = crowd.To(space.Position{X: u.now.Place.X + offset.X, Y: u.now.Place.Y + offset.Y})
	}
	u.order.Send(ctx, signals.Envelope{To: e}, order)
}
