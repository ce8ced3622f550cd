package game

import (
	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/shard/space"
	"github.com/throng-sim/throng/signals"
)

type Hit struct{ Damage int }

func Receive(p *ecs.Processor) {
	inbox, hit := signals.NewInbox(p, p.Query()), signals.Of[Hit](p)
	hits, near := signals.Receive(inbox, hit), space.NewNeighbourhood(p, 1)
	var seen []int
	p.Run(func(ctx *ecs.Context) {
		seen = append(seen, 0)
		for delivery, got := range hits.All(ctx) {
			hit.Send(ctx, signals.Envelope{From: delivery.Entity()}, got)
			seen = append(seen, got.Damage) // want container growth
			hit = signals.Of[Hit](ctx)      // want name look-up
		}
		for range inbox.Entities(ctx) {
			seen = append(seen, 0) // want container growth
		}
		for range near.Circle(space.Position{}, 1) {
			seen = append(seen, 0) // want container growth
		}
	})
}
