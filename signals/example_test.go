package signals_test

import (
	"fmt"

	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/signals"
)

func Example() {
	world := ecs.NewWorld(ecs.Config{})
	post := signals.Attach(world, 30)
	_ = signals.Register[Hit](post, "hit")

	_ = world.Pipeline().Add("take hits", func(p *ecs.Processor) {
		q := p.Query()
		health := ecs.Write[Health](q)
		hits := signals.Receive(signals.NewInbox(p, q), signals.Of[Hit](p))
		p.Run(func(ctx *ecs.Context) {
			for d, hit := range hits.All(ctx) {
				health.Get(d.Row).HP -= hit.Damage
				fmt.Println("tick", ctx.Tick, "leaves", health.Get(d.Row).HP)
			}
		})
	})

	orc := world.Create(ecs.NewBundle(world.Registry(), Health{HP: 10}))
	hit := signals.Of[Hit](post)
	hit.Send(world.Context(), signals.Envelope{To: orc}, Hit{Damage: 3})
	hit.Send(world.Context(), signals.Envelope{To: orc, Delay: 4}, Hit{Damage: 5})
	for range 5 {
		_ = post.Step()
	}
	// Output:
	// tick 1 leaves 7
	// tick 4 leaves 2
}
