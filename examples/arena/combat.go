package main

import (
	"math"

	"github.com/throng-sim/throng"
	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/portable"
	"github.com/throng-sim/throng/shard/space"
	"github.com/throng-sim/throng/signals"
)

const (
	fullHealth = 100
	damage     = 35
	bodyRadius = 2.5
	gunRange   = 60
	// reloadTime is in seconds. The page waits a little longer, since inputs do not arrive evenly.
	reloadTime = 0.2
	// rewindTime is how many seconds ago a shooter may claim to have seen a target.
	rewindTime = 0.5
)

// Health is seen by the player's own team alone.
type Health struct{ Points int32 }

// Life holds the first tick after an entity's last death. A shot at an earlier moment was aimed at a life that is over.
type Life struct{ Began uint64 }

// Gun holds the first tick in which a player may shoot again.
type Gun struct{ Ready uint64 }

// Shoot is the input that fires towards a place. The shot hits the first foe on that line at once.
type Shoot struct{ X, Y float64 }

// Shot is the event by which clients draw a shot. Its victim is zero for a miss.
type Shot struct {
	Shooter, Victim ecs.Entity
	Team            uint32
	From, To        space.Position
}

// Hit is the signal from a shooter to the victim, who may be on another shard.
type Hit struct {
	Shooter ecs.Entity
	By      Profile
	Damage  int32
	Moment  float64
}

// Credit is the signal that tells a shooter of a kill.
type Credit struct{}

// Kill is a line of the kill feed. It is an event for players, and a record for the backend.
type Kill struct{ Killer, Victim Profile }

// botTeam is that of bots and monsters.
const botTeam = 3

// Aim is where a bot or a monster is about to shoot, and in which tick.
type Aim struct {
	At    space.Position
	Fires uint64
}

func addCombat(g *game, c *throng.Config) {
	sim := c.Simulation
	throng.Fragment[Health](sim, "health", throng.Only(throng.Group))
	throng.Fragment[Life](sim, "life")
	throng.Fragment[Gun](sim, "gun")
	g.avatar = g.avatar.With(Health{fullHealth}, Life{}, Gun{})
	g.shown = append(g.shown, "health")
	throng.Signal[Hit](sim, "hit")
	throng.Signal[Credit](sim, "credit")
	throng.Event[Shot](sim, "shot")
	throng.Event[Kill](sim, "kill")
	throng.Record[Kill](sim, "kill")

	throng.PlayerInput[Shoot](sim, "shoot", nil) // It needs no handler, since a processor takes it.
	sim.Processor("shoot", g.shoot)
	sim.Processor("take_hits", g.takeHits)
}

// shoot fires each player's shot into the moment that was on that player's screen.
func (g *game) shoot(p *ecs.Processor) {
	q := p.Query()
	guns := ecs.Write[Gun](q)
	shots := throng.ReceiveInput[Shoot](p, q)
	rifle := g.newRifle(p, q)

	p.Run(func(ctx *ecs.Context) {
		for in, target := range shots.All(ctx) {
			gun := guns.Get(in.Row)
			if ctx.Tick < gun.Ready {
				in.Refuse("Still reloading")
				continue
			}
			gun.Ready = ctx.Tick + g.ticks(reloadTime)
			rifle.fire(ctx, in.Row, space.Position{X: target.X, Y: target.Y}, in.Seen, damage)
		}
	})
}

// rifle is what a processor needs to let the entities of its query shoot.
type rifle struct {
	positions ecs.Column[space.Position]
	profiles  ecs.Column[Profile]
	rooms     ecs.Column[space.Room]
	near      *space.Neighbourhood
	targets   space.Column[Profile]
	hit       signals.Signal[Hit]
	shots     throng.Emitter[Shot]
}

func (g *game) newRifle(p *ecs.Processor, q *ecs.Query) *rifle {
	p.Before("take_hits") // which may put a shooter far outside this shard
	// A player may have walked a little way out of the shard in this tick, and must see the whole range from there.
	near := space.NewNeighbourhood(p, gunRange+bodyRadius+g.longestMove())
	near.KeepPast(int(g.ticks(rewindTime)), g.longestMove())
	return &rifle{
		positions: ecs.Read[space.Position](q), profiles: ecs.Read[Profile](q), rooms: ecs.Read[space.Room](q, ecs.Optional),
		near: near, targets: space.Read[Profile](near), hit: signals.Of[Hit](p), shots: throng.EmitterOf[Shot](p),
	}
}

// fire hits the first foe who was on the line to a target at a moment, on whichever shard that foe is by now.
func (r *rifle) fire(ctx *ecs.Context, shooter ecs.Row, target space.Position, moment float64, damage int32) {
	from, by := *r.positions.Get(shooter), *r.profiles.Get(shooter)
	angle := portable.Atan2(target.Y-from.Y, target.X-from.X)
	dx, dy := float64(gunRange*portable.Cos(angle)), float64(gunRange*portable.Sin(angle))
	past := r.near.Rewind(moment).In(roomOf(r.rooms.Get(shooter)))
	victim, first := ecs.Entity(0), 1.0
	for s, along := range past.Sweep(from, dx, dy, bodyRadius) {
		if along < first && r.targets.Was(s).Team != by.Team {
			victim, first = s.Entity, along
		}
	}
	if !victim.IsZero() {
		r.hit.Send(ctx, signals.Envelope{To: victim}, Hit{shooter.Entity(), by, damage, past.Moment()})
	}
	to := space.Position{X: from.X + float64(first*dx), Y: from.Y + float64(first*dy)}
	r.shots.Emit(ctx, throng.Notice{Entity: shooter.Entity()}, Shot{shooter.Entity(), victim, by.Team, from, to})
}

// longestMove is a little more than the two steps that a player can take in a tick.
func (g *game) longestMove() float64 { return 2.5 * g.params.Speed / g.tickRate }

func (g *game) ticks(seconds float64) uint64 { return uint64(math.Ceil(seconds * g.tickRate)) }

// roomOf reads an optional room. An entity that has none is on the open field.
func roomOf(room *space.Room) space.Room {
	if room == nil {
		return space.Room{}
	}
	return *room
}

// takeHits runs on the victim's shard, the only one that may change the victim. The dead start again somewhere on the field.
func (g *game) takeHits(p *ecs.Processor) {
	q := p.Query()
	health, lives := ecs.Write[Health](q), ecs.Write[Life](q)
	positions := ecs.Write[space.Position](q)
	profiles := ecs.Read[Profile](q)
	rooms := ecs.Read[space.Room](q, ecs.Optional)
	hits := signals.Receive(signals.NewInbox(p, q), signals.Of[Hit](p))
	credit := signals.Of[Credit](p)
	feed, outbox := throng.EmitterOf[Kill](p), throng.OutboxOf[Kill](p)

	p.Run(func(ctx *ecs.Context) {
		for d, hit := range hits.All(ctx) {
			h, life := health.Get(d.Row), lives.Get(d.Row)
			if hit.Moment < float64(life.Began) {
				continue
			}
			h.Points -= hit.Damage
			if h.Points > 0 {
				continue
			}
			kill, room := Kill{Killer: hit.By, Victim: *profiles.Get(d.Row)}, roomOf(rooms.Get(d.Row)).Key
			feed.Emit(ctx, throng.Notice{}.InRoom(room), kill)
			outbox.Put(ctx, kill)
			credit.Send(ctx, signals.Envelope{To: hit.Shooter}, Credit{})
			h.Points, life.Began = fullHealth, ctx.Tick+1
			if start := g.anywhere(ctx.Rand(d.Entity())); room.IsZero() {
				*positions.Get(d.Row) = start
			} else {
				throng.SendToRoom(ctx, d.Entity(), signals.Key{}, start)
			}
		}
	})
}
