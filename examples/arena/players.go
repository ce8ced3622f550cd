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

// Velocity is in units a second.
type Velocity struct{ X, Y float64 }

// Walk is the input that sets a player's direction. Zero stops.
type Walk struct{ X, Y float64 }

func addPlayers(g *game, c *throng.Config) {
	sim := c.Simulation
	sim.Position(throng.Precision(0.01))
	throng.Fragment[Profile](sim, "profile", throng.Replicated(), throng.Visible())
	throng.Fragment[Velocity](sim, "velocity")
	g.avatar = ecs.NewBundle(c.Registry, space.Position{}, Velocity{}, Profile{})
	g.shown = append(g.shown, "position", "profile")

	sim.Sessions(throng.Sessions{Join: g.join})
	throng.PlayerInput(sim, "walk", g.walk)
	sim.Processor("move", g.move)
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

// walk takes only the direction from the client, so that none can choose its own speed.
func (g *game) walk(call *throng.Call[Walk]) error {
	scale := g.params.Speed / max(1, portable.Hypot(call.Value.X, call.Value.Y))
	ecs.Set(call.Context.Defer(), call.Entity, Velocity{call.Value.X * scale, call.Value.Y * scale})
	return nil
}

// move keeps to the field, and need not know where the shards' borders are.
func (g *game) move(p *ecs.Processor) {
	q := p.Query()
	positions := ecs.Write[space.Position](q)
	velocities := ecs.Read[Velocity](q)

	p.Run(func(ctx *ecs.Context) {
		for chunk := range q.Chunks(ctx) {
			at := positions.Of(chunk)
			for i, v := range velocities.Of(chunk) {
				at[i].X = min(max(at[i].X+float64(v.X*ctx.Delta), 0), g.world.Width)
				at[i].Y = min(max(at[i].Y+float64(v.Y*ctx.Delta), 0), g.world.Height)
			}
		}
	})
}
