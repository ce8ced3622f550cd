package replication_test

import (
	"context"
	"fmt"

	"github.com/throng-sim/throng"
	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/shard/space"
)

type (
	Health   struct{ Current float32 }
	Wallet   struct{ Coins uint32 }
	Velocity struct{ X, Y float32 }
	Walk     struct{ X, Y float32 }
)

// A simulation says what is replicated, what a player may see, and what happens on joining.
func Example() {
	sim := throng.NewSimulation("arena")
	throng.Fragment[Velocity](sim, "velocity")

	sim.Position(throng.Precision(0.01))
	throng.Fragment[Health](sim, "health", throng.Replicated())
	throng.Fragment[Wallet](sim, "wallet", throng.Only(throng.Controller))
	throng.PlayerInput(sim, "walk", func(call *throng.Call[Walk]) error {
		ecs.Set(call.Context.Defer(), call.Entity, Velocity(call.Value))
		return nil
	})
	sim.Configure(func(c *throng.Config) error {
		avatar := c.Template("avatar", ecs.NewBundle(c.Registry, space.Position{}, Velocity{}, Health{}, Wallet{}))
		c.Policy("player", throng.Policy{Radius: 80, Fragments: []string{"position", "health", "wallet"}})
		c.Sessions(throng.Sessions{Join: func(j *throng.Join) error {
			j.Player.Policy.Set("player")
			if !j.Resumed {
				j.Context.Defer().Change(j.Entity, avatar, nil)
			}
			return nil
		}})
		return nil
	})

	report, err := throng.Run(context.Background(), sim, throng.RunOptions{Ticks: 1})
	fmt.Println(report.Tick, err)
	// Output: 1 <nil>
}
