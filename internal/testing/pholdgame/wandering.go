package pholdgame

import (
	"github.com/throng-sim/throng"
	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/shard"
	"github.com/throng-sim/throng/shard/space"
	"github.com/throng-sim/throng/signals"
	"github.com/throng-sim/throng/sims/phold"
)

// Wandering is phold whose entities go in and out of rooms, if the world has any, while other rooms come and go.
// A room changes no position and stops no signal, so phold's oracle still holds.
func Wandering() *throng.Simulation {
	sim := phold.New()
	sim.Configure(func(c *throng.Config) error {
		if c.World.Rooms {
			c.Processor("wander", wanderers{ecs.NewBundle(c.Registry, space.Position{})}.build)
		}
		return nil
	})
	return sim
}

type wanderers struct{ furniture *ecs.Bundle }

// roomKey is beyond the keys of phold's entities.
func roomKey(n uint64) signals.Key { return signals.NumberKey(1<<40 + n) }

func (w wanderers) build(p *ecs.Processor) {
	const lasting, lifetime = 3, 7
	q := p.Query()
	ecs.With[phold.Tally](q)
	p.Run(func(ctx *ecs.Context) {
		for chunk := range q.Chunks(ctx) {
			for _, e := range chunk.Entities() {
				switch r := ctx.Rand(e); r.IntN(60) {
				case 0:
					ecs.Set(ctx.Defer(), e, space.Room{Key: roomKey(r.Uint64() % lasting)})
				case 1:
					ecs.Set(ctx.Defer(), e, space.Room{})
				case 2:
					ecs.Remove[space.Room](ctx.Defer(), e)
				}
			}
		}
		if shard.ID(ctx) == 0 {
			room := roomKey(lasting + lifetime + ctx.Tick)
			throng.MakeRoom(ctx, room, nil, 0)
			ecs.Set(ctx.Defer(), ctx.Defer().Create(w.furniture), space.Room{Key: room})
			throng.DestroyRoom(ctx, roomKey(lasting+ctx.Tick))
		}
	})
}
