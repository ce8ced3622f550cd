package main

import (
	"errors"
	"math"

	"github.com/throng-sim/throng"
	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/portable"
	"github.com/throng-sim/throng/shard/space"
	"github.com/throng-sim/throng/signals"
)

const (
	fullHealth  = 100
	damage      = 25
	bodyRadius  = 2
	bulletSpeed = 150 // units a second
	bulletRange = 80
	reloadTime  = 0.25 // seconds
)

// Health is seen by the player's own team alone.
type Health struct{ Points int32 }

// Gun holds the first tick in which a player may shoot again.
type Gun struct{ Ready uint64 }

// Shoot is the input that fires a bullet in a direction.
type Shoot struct{ X, Y float64 }

// Bullet is a shot in flight.
type Bullet struct {
	Shooter ecs.Entity
	By      Profile
	X, Y    float64 // its direction, of length 1
	Left    float64 // how much further it flies
}

// Hit is the signal from a bullet to its victim, who may be on another shard.
type Hit struct {
	Shooter ecs.Entity
	By      Profile
}

// Credit is the signal that tells a shooter of a kill.
type Credit struct{}

// Kill is a line of the kill feed. It is an event for players, and a record for the backend.
type Kill struct{ Killer, Victim Profile }

func addCombat(g *game, c *throng.Config) {
	sim := c.Simulation
	throng.Fragment[Health](sim, "health", throng.Only(throng.Group))
	throng.Fragment[Gun](sim, "gun")
	throng.Fragment[Bullet](sim, "bullet")
	g.avatar = g.avatar.With(Health{fullHealth}, Gun{})
	g.shown = append(g.shown, "health")
	weapon := &weapon{
		bullet: c.Template("bullet", ecs.NewBundle(c.Registry, space.Position{}, Bullet{})),
		step:   bulletSpeed / c.TickRate,
	}
	throng.Signal[Hit](sim, "hit")
	throng.Signal[Credit](sim, "credit")
	throng.Event[Kill](sim, "kill")
	throng.Record[Kill](sim, "kill")

	throng.PlayerInput(sim, "shoot", weapon.shoot)
	sim.Processor("fly", weapon.fly)
	sim.Processor("take_hits", g.takeHits)
}

// weapon is the one kind of gun that there is.
type weapon struct {
	bullet *ecs.Bundle
	step   float64 // how far a bullet goes in a tick
}

func (w *weapon) shoot(call *throng.Call[Shoot]) error {
	ctx, me := call.Context, call.Context.View(call.Entity)
	length := portable.Hypot(call.Value.X, call.Value.Y)
	if length == 0 {
		return errors.New("no direction")
	}
	if ctx.Tick < ecs.Get[Gun](me).Ready {
		return errors.New("still reloading")
	}
	ecs.Set(ctx.Defer(), call.Entity, Gun{Ready: ctx.Tick + uint64(math.Ceil(reloadTime/ctx.Delta))})
	bullet := ctx.Defer().Create(w.bullet.With(ecs.Get[space.Position](me), Bullet{
		Shooter: call.Entity, By: ecs.Get[Profile](me),
		X: call.Value.X / length, Y: call.Value.Y / length, Left: bulletRange,
	}))
	if room, ok := ecs.TryGet[space.Room](me); ok {
		ecs.Set(ctx.Defer(), bullet, room)
	}
	return nil
}

// roomOf reads an optional room. An entity that has none is on the open field.
func roomOf(room *space.Room) space.Room {
	if room == nil {
		return space.Room{}
	}
	return *room
}

// fly sweeps each bullet along this tick's way, so that a fast one cannot skip over a player.
func (w *weapon) fly(p *ecs.Processor) {
	q := p.Query()
	positions := ecs.Write[space.Position](q)
	bullets := ecs.Write[Bullet](q)
	rooms := ecs.Read[space.Room](q, ecs.Optional)
	near := space.NewNeighbourhood(p, w.step+bodyRadius)
	profiles := space.Read[Profile](near)
	hit := signals.Of[Hit](p)

	p.Run(func(ctx *ecs.Context) {
		for chunk := range q.Chunks(ctx) {
			at, shots := positions.Of(chunk), bullets.Of(chunk)
			for i, e := range chunk.Entities() {
				b := &shots[i]
				dx, dy := float64(b.X*w.step), float64(b.Y*w.step)
				victim, first := ecs.Entity(0), math.Inf(1)
				for n, along := range near.In(roomOf(rooms.At(chunk, i))).Sweep(at[i], dx, dy, bodyRadius) {
					if along < first && profiles.Get(n).Team != b.By.Team {
						victim, first = near.Entity(n), along
					}
				}
				at[i].X, at[i].Y, b.Left = at[i].X+dx, at[i].Y+dy, b.Left-w.step
				if !victim.IsZero() {
					hit.Send(ctx, signals.Envelope{To: victim}, Hit{b.Shooter, b.By})
				}
				if !victim.IsZero() || b.Left <= 0 {
					ctx.Defer().Destroy(e)
				}
			}
		}
	})
}

// takeHits runs on the victim's shard, the only one that may change the victim.
func (g *game) takeHits(p *ecs.Processor) {
	q := p.Query()
	health := ecs.Write[Health](q)
	positions := ecs.Write[space.Position](q)
	profiles := ecs.Read[Profile](q)
	rooms := ecs.Read[space.Room](q, ecs.Optional)
	hits := signals.Receive(signals.NewInbox(p, q), signals.Of[Hit](p))
	credit := signals.Of[Credit](p)
	feed, outbox := throng.EmitterOf[Kill](p), throng.OutboxOf[Kill](p)

	p.Run(func(ctx *ecs.Context) {
		for d, hit := range hits.All(ctx) {
			h := health.Get(d.Row)
			h.Points -= damage
			if h.Points > 0 {
				continue
			}
			kill := Kill{Killer: hit.By, Victim: *profiles.Get(d.Row)}
			feed.Emit(ctx, throng.Notice{}.InRoom(roomOf(rooms.Get(d.Row)).Key), kill)
			outbox.Put(ctx, kill)
			credit.Send(ctx, signals.Envelope{To: hit.Shooter}, Credit{})
			h.Points, *positions.Get(d.Row) = fullHealth, g.anywhere(ctx.Rand(d.Entity()))
		}
	})
}
