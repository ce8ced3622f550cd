package space_test

import (
	"testing"

	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/shard"
	"github.com/throng-sim/throng/shard/space"
	"github.com/throng-sim/throng/throngtest"
)

// guest has a number of its own, and the numbers of its neighbours as the digits of Seen, in their order.
type guest struct{ Number, Seen uint64 }

func TestNeighboursOnOnePointHaveOneOrderOnAnyGrid(t *testing.T) {
	sim, meeting := shard.NewSimulation("meeting"), space.Position{X: 30, Y: 30}
	sim.Defaults("world: {size: [60, 60], identity: true}")
	shard.Fragment[guest](sim, "guest", shard.Visible())
	sim.Setup(func(s *shard.Setup) error {
		for i := range 9 {
			s.World.Create(ecs.NewBundle(s.World.Registry(), space.Position{X: float64(10 + 20*(i/3)), Y: float64(10 + 20*(i%3))}, guest{Number: uint64(i + 1)}))
		}
		return nil
	})
	sim.Processor("meet", func(p *ecs.Processor) {
		q, near := p.Query(), space.NewNeighbourhood(p, 1)
		guests, positions, others := ecs.Write[guest](q), ecs.Write[space.Position](q), space.Read[guest](near)
		p.Run(func(ctx *ecs.Context) {
			for c := range q.Chunks(ctx) {
				for i := range c.Len() {
					g, at := &guests.Of(c)[i], &positions.Of(c)[i]
					g.Seen = 0
					for n := range near.Circle(*at, 1) {
						g.Seen = 10*g.Seen + others.Get(n).Number
					}
					*at = meeting
				}
			}
		})
	})
	throngtest.AssertSameOnAnyGrid(t, sim, throngtest.Options{}, func(w *throngtest.World) {
		w.Step(4)
		for _, g := range throngtest.All[guest](w) {
			if g.Seen < 1e8 {
				t.Errorf("guest %d has seen %d, want all nine", g.Number, g.Seen)
			}
		}
	})
}
