package main

import (
	"errors"

	"github.com/throng-sim/throng"
	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/portable"
	"github.com/throng-sim/throng/shard/space"
)

// Profile is who a player is.
type Profile struct {
	Name ecs.Text[[24]byte]
	Team uint32 // 1 is red, and 2 is blue
}

// Legs say how a player walks.
type Legs struct {
	Stride float64 // the length of a step
	Busy   uint64  // the tick until which the steps so far would take, at one a tick
}

// Walk is the input that takes one step in a direction.
type Walk struct{ X, Y float64 }

// lateSteps is how many steps may come in a rush, as after a reconnection.
const lateSteps = 64

func addPlayers(g *game, c *throng.Config) {
	sim := c.Simulation
	sim.Position(throng.Precision(0.01))
	throng.Fragment[Profile](sim, "profile", throng.Replicated(), throng.Visible())
	throng.Fragment[Legs](sim, "legs", throng.Only(throng.Controller))
	g.avatar = ecs.NewBundle(c.Registry, space.Position{}, Legs{Stride: g.params.Speed / g.tickRate}, Profile{})
	g.shown = append(g.shown, "position", "profile", "legs")

	sim.Sessions(throng.Sessions{Join: g.join})
	throng.PlayerInput(sim, "walk", g.walk)
}

// join makes the entity of a player whom a backend has admitted.
func (g *game) join(j *throng.Join) error {
	j.Player.Policy.Set("player")
	if j.Resumed {
		return nil
	}
	r := j.Context.Rand(j.Entity)
	var profile Profile
	switch string(j.Data) {
	case "red":
		profile.Team = 1
	case "blue":
		profile.Team = 2
	case "":
		profile.Team = 1 + uint32(r.IntN(2))
	default:
		return errors.New("the team must be red or blue")
	}
	if !profile.Name.Set(j.Key) {
		return errors.New("the name is too long")
	}
	j.Player.Group = profile.Team
	avatar := g.avatar.With(profile, g.anywhere(r), throng.Access{Group: profile.Team})
	j.Context.Defer().Change(j.Entity, avatar, nil)
	return nil
}

// walk takes one step, so a client can predict it exactly. It takes only the direction from the client, so that none can choose its own speed.
// It keeps to the field, and need not know where the shards' borders are.
func (g *game) walk(call *throng.Call[Walk]) error {
	ctx, way := call.Context, call.Value
	at, legs := ecs.Get[space.Position](ctx.View(call.Entity)), ecs.Get[Legs](ctx.View(call.Entity))
	legs.Busy = max(legs.Busy, ctx.Tick) + 1
	if legs.Busy > ctx.Tick+lateSteps {
		return throng.Refuse("Too many steps: take one a tick")
	}
	scale := legs.Stride / max(1, portable.Hypot(way.X, way.Y))
	at.X = min(max(at.X+float64(way.X*scale), 0), g.world.Width)
	at.Y = min(max(at.Y+float64(way.Y*scale), 0), g.world.Height)
	ecs.Set(ctx.Defer(), call.Entity, at)
	ecs.Set(ctx.Defer(), call.Entity, legs)
	return nil
}
