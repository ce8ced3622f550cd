// Package testgame is a small game for end-to-end tests. It has players, private and team
// fragments, events, a global and outbox records, and it can be made to panic.
package testgame

import (
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/shard"
	"github.com/throng-sim/throng/shard/space"
)

const defaults = `
world: {size: [400, 400], wrap: true, shards: [4, 4]}
params: {entities: 200, radius: 50, grace: 5s, panic_at: 0}
`

type params struct {
	// Entities is the number of wanderers.
	Entities int
	// Radius is that of the policy "player".
	Radius float64
	Grace  time.Duration
	// Dash adds the player input "dash", which is like "move".
	Dash bool
	// Steer adds the player input "steer", which sets a Velocity.
	Steer bool
	// PanicAt makes the processor "bomb" panic in that tick, on the last shard.
	PanicAt uint64
}

// The fragments.
type (
	// Name is public.
	Name struct{ Text ecs.Text[[64]byte] }
	// Walk is public, and counts the move inputs that have been applied.
	Walk struct{ Steps uint32 }
	// Wallet is for its controller.
	Wallet struct{ Coins uint32 }
	// Orders is for the team.
	Orders struct{ Code uint32 }
	// Velocity is not replicated.
	Velocity struct{ X, Y float64 }
)

// The messages.
type (
	// Move is the player input "move": a step by this much.
	Move struct{ DX, DY float64 }
	// Score is the player input "score", which adds coins. Zero is refused, and 13 panics.
	Score struct{ Points uint32 }
	// Scored is the event and the record "scored". The input "award" puts such a record too.
	Scored struct {
		Player ecs.Text[[64]byte]
		Points uint32
	}
	// Total is the global "total": all points so far.
	Total struct{ Points uint64 }
)

// JoinData is what a backend may send with a join, as JSON.
type JoinData struct {
	X, Y float64
	Team uint32
	// Policy is "player" unless set; "spectator" sees positions everywhere.
	Policy string
}

// New returns the game.
func New() *shard.Simulation {
	sim := shard.NewSimulation("testgame")
	sim.Defaults(defaults)
	sim.Position(shard.Precision(0.01))
	shard.Fragment[Name](sim, "name", shard.Replicated())
	shard.Fragment[Walk](sim, "walk", shard.Replicated())
	shard.Fragment[Wallet](sim, "wallet", shard.Only(shard.Controller))
	shard.Fragment[Orders](sim, "orders", shard.Only(shard.Group))
	shard.Fragment[Velocity](sim, "velocity")
	shard.Event[Scored](sim, "scored")
	shard.Record[Scored](sim, "scored")
	shard.Global(sim, "total", shard.GlobalRule[Total]{Keep: true, Merge: func(t *Total, part Total) { t.Points += part.Points }}, shard.Replicated())
	shard.Metric(sim, "steps", shard.Sum, func(w *Walk) int64 { return int64(w.Steps) })
	shard.Metric(sim, "points", shard.Sum, func(t *Total) uint64 { return t.Points })
	shard.PlayerInput(sim, "move", move)
	shard.PlayerInput(sim, "score", score)
	shard.Input(sim, "award", func(call *shard.Call[Scored]) error {
		shard.OutboxOf[Scored](call.Context).Put(call.Context, call.Value)
		return nil
	})
	sim.Processor("wander", wander)
	sim.Configure(configure)
	return sim
}

func configure(c *shard.Config) error {
	var p params
	if err := c.Section("params").Decode(&p); err != nil {
		return err
	}
	wanderer := c.Template("wanderer", ecs.NewBundle(c.Registry, space.Position{}, Velocity{}),
		shard.Representation{Distance: 20, Mode: "high"}, shard.Representation{Distance: 100, Mode: "instanced", Rate: 10})
	avatar := c.Template("avatar", ecs.NewBundle(c.Registry, space.Position{}, Name{}, Walk{}, Wallet{}, Orders{}, shard.Access{}))
	if p.Dash {
		shard.PlayerInput(c.Simulation, "dash", move)
	}
	if p.Steer {
		shard.PlayerInput(c.Simulation, "steer", steer)
	}
	c.Policy("player", shard.Policy{Radius: p.Radius, Fragments: []string{"position", "name", "walk", "wallet", "orders"}})
	c.Policy("spectator", shard.Policy{Everywhere: true, Fragments: []string{"position"}})
	c.Sessions(shard.Sessions{Grace: p.Grace, Join: func(j *shard.Join) error { return join(j, avatar) }})
	c.Setup(func(s *shard.Setup) error {
		for i := range p.Entities {
			r := s.Context.RandFor(uint64(i))
			at := space.Position{X: r.Range(0, c.World.Width), Y: r.Range(0, c.World.Height)}
			s.World.Create(wanderer.With(at, Velocity{r.Range(-10, 10), r.Range(-10, 10)}))
		}
		return nil
	})
	c.Processor("bomb", func(proc *ecs.Processor) {
		last := shard.ID(proc) == c.World.Shards-1
		proc.Run(func(ctx *ecs.Context) {
			if last && ctx.Tick == p.PanicAt {
				panic(fmt.Sprintf("the bomb went off in tick %d", ctx.Tick))
			}
		})
	})
	return nil
}

func join(j *shard.Join, avatar *ecs.Bundle) error {
	data := JoinData{X: 200, Y: 200, Policy: "player"}
	if len(j.Data) > 0 {
		if err := json.Unmarshal(j.Data, &data); err != nil {
			return err
		}
	}
	j.Player.Policy.Set(data.Policy)
	j.Player.Group = data.Team
	if !j.Resumed {
		j.Context.Defer().Change(j.Entity, avatar.With(
			space.Position{X: data.X, Y: data.Y}, Name{ecs.NewText[[64]byte](j.Key)},
			Orders{100 + data.Team}, shard.Access{Group: data.Team},
		), nil)
	}
	return nil
}

func move(call *shard.Call[Move]) error {
	me, later := call.Context.View(call.Entity), call.Context.Defer()
	at := ecs.Get[space.Position](me)
	ecs.Set(later, call.Entity, space.Position{X: at.X + call.Value.DX, Y: at.Y + call.Value.DY})
	ecs.Set(later, call.Entity, Walk{ecs.Get[Walk](me).Steps + 1})
	return nil
}

func steer(call *shard.Call[Move]) error {
	ecs.Add(call.Context.Defer(), call.Entity, Velocity{call.Value.DX, call.Value.DY})
	return nil
}

func score(call *shard.Call[Score]) error {
	ctx, points := call.Context, call.Value.Points
	me := ctx.View(call.Entity)
	scored := Scored{ecs.Get[Name](me).Text, points}
	ecs.Set(ctx.Defer(), call.Entity, Wallet{ecs.Get[Wallet](me).Coins + points})
	shard.EmitterOf[Scored](ctx).Emit(ctx, shard.Notice{Entity: call.Entity}, scored)
	shard.OutboxOf[Scored](ctx).Put(ctx, scored)
	shard.TotalOf[Total](ctx).Add(ctx, Total{uint64(points)})
	switch points { // Failing last shows that all of the above is undone.
	case 0:
		return errors.New("a score needs points")
	case 13:
		panic("unlucky")
	}
	return nil
}

func wander(p *ecs.Processor) {
	q := p.Query()
	positions, velocities := ecs.Write[space.Position](q), ecs.Read[Velocity](q)
	p.Run(func(ctx *ecs.Context) {
		for chunk := range q.Chunks(ctx) {
			at := positions.Of(chunk)
			for i, v := range velocities.Of(chunk) {
				at[i].X += float64(v.X * ctx.Delta)
				at[i].Y += float64(v.Y * ctx.Delta)
			}
		}
	})
}
