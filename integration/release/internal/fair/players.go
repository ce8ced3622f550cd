package fair

import (
	"time"

	"github.com/throng-sim/throng"
	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/shard/space"
)

type (
	// wallet is seen by its player alone.
	wallet struct{ Coins uint32 }
	// earn is a player's input, and the event and the record that it causes.
	earn   struct{ Coins uint32 }
	earned struct{ Coins uint32 }
	paid   struct{ Coins uint32 }
	// left is the record of a session's end.
	left struct{ Key, Reason ecs.Text[[16]byte] }
)

func (g *game) admitPlayers(c *throng.Config) {
	sim := c.Simulation
	throng.Fragment[wallet](sim, "wallet", throng.Only(throng.Controller))
	throng.Event[earned](sim, "earned")
	throng.Record[paid](sim, "paid")
	throng.Record[left](sim, "left")
	avatar := c.Template("avatar", g.placed(c, wallet{}, throng.Access{Group: 1}))
	c.Policy("player", throng.Policy{Everywhere: true, Fragments: []string{"position", "charge", "wallet"}})
	c.Sessions(throng.Sessions{
		Grace: 20 * time.Second,
		Join: func(j *throng.Join) error {
			j.Player.Policy.Set("player")
			j.Player.Group = 1
			if !j.Resumed {
				j.Context.Defer().Change(j.Entity, avatar, nil)
			}
			return nil
		},
		Leave: func(l *throng.Leave) {
			throng.OutboxOf[left](l.Context).Put(l.Context, left{ecs.NewText[[16]byte](l.Key), ecs.NewText[[16]byte](l.Reason)})
		},
	})
	// Earning also takes the player along the diagonal, over the borders.
	throng.PlayerInput(sim, "earn", func(call *throng.Call[earn]) error {
		ctx := call.Context
		coins := ecs.Get[wallet](ctx.View(call.Entity)).Coins + call.Value.Coins
		ecs.Set(ctx.Defer(), call.Entity, wallet{coins})
		ecs.Set(ctx.Defer(), call.Entity, space.Position{X: float64(coins % 100), Y: float64(coins % 100)})
		throng.EmitterOf[earned](ctx).Emit(ctx, throng.Notice{Entity: call.Entity}, earned(call.Value))
		throng.OutboxOf[paid](ctx).Put(ctx, paid(call.Value))
		return nil
	})
}
