package game

import (
	"fmt"
	"math"
	"math/rand/v2"
	"time"

	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/gameplay/statetree"
	"github.com/throng-sim/throng/shard"
)

func handle(call *shard.Call[Hit]) error {
	call.Value.Damage = rand.IntN(6) // want global random source in an input handler
	count++                          // want write to a package-level variable in an input handler
	return nil
}

func Register(sim *shard.Simulation) {
	_, count = time.Now(), 0 // Registering is no part of a world.
	shard.Input(sim, "hit", handle)
	sim.Setup(func(s *shard.Setup) error {
		for _, e := range make([]ecs.Entity, 3) {
			_ = fmt.Sprint(e) // A hook may be slow.
		}
		_ = time.Now() // want wall clock in a hook
		return nil
	})
	sim.Shard(func(*ecs.World) {
		go outer(0) // want goroutine in a hook
	})
	sim.OnMigrate(func(*shard.Migration) error {
		for range names { // want map order in a hook
		}
		return nil
	})
	sim.Sessions(shard.Sessions{Join: func(*shard.Join) error {
		count++ // want write to a package-level variable in a hook
		return nil
	}})
	shard.Metric(sim, "decay", shard.Sum, func(p *Point) float64 {
		return math.Exp(p.X) // want maths that differs among CPUs in a hook
	})
	sim.Configure(func(c *shard.Config) error {
		statetree.RegisterTask(c, "gamble", func(shard.Node) (statetree.Task, error) {
			return statetree.Task{Start: gamble}, nil
		})
		return nil
	})
}

func gamble(a *statetree.Agent) statetree.Status {
	a.SucceedAfter(rand.IntN(6)) // want global random source in a tree task
	return statetree.Running
}
