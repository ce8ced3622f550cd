// Package town is the game of the samples that have version 2 of a shard's state. It adds rooms and
// a neighbourhood's past to that of package fair, and lets each decide later results. Leave it alone, as that one.
package town

import (
	"fmt"

	"github.com/throng-sim/throng"
	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/integration/release/internal/fair"
	"github.com/throng-sim/throng/shard/space"
	"github.com/throng-sim/throng/signals"
)

// Main is fair.Main with the simulation "town" besides.
func Main() {
	town := fair.New("town")
	town.Configure(configure)
	fair.Main(town)
}

// lodger paces in a room. Recalled sums up how far away the others were some ticks ago.
type lodger struct{ Recalled uint64 }

const rooms, kept, sight = 12, 6, 3

func configure(c *throng.Config) error {
	throng.Fragment[lodger](c.Simulation, "lodger", throng.Visible())
	throng.Metric(c.Simulation, "recalled", throng.Sum, func(l *lodger) uint64 { return l.Recalled })
	template := c.Template("lodger", ecs.NewBundle(c.Registry, lodger{}, space.Position{}, space.Room{}))
	c.SetupShards(func(s *throng.Setup) error {
		first, count := s.Share(rooms)
		for room := first; room < first+count; room++ {
			for i := range 2 + room/3 {
				s.World.Create(template.With(space.Room{Key: signals.NameKey(fmt.Sprint("inn-", room))}, space.Position{X: float64(10 + i), Y: 10}))
			}
		}
		return nil
	})
	c.Processor("recall", recall)
	return nil
}

func recall(p *ecs.Processor) {
	q := p.Query()
	lodgers, positions, inRooms := ecs.Write[lodger](q), ecs.Write[space.Position](q), ecs.Read[space.Room](q)
	near := space.NewNeighbourhood(p, sight)
	space.With[lodger](near)
	near.KeepPast(kept, 1)
	p.Run(func(ctx *ecs.Context) {
		then := near.Rewind(float64(ctx.Tick) - kept + 0.5)
		for chunk := range q.Chunks(ctx) {
			for i, room := range inRooms.Of(chunk) {
				l, at := &lodgers.Of(chunk)[i], &positions.Of(chunk)[i]
				for seen := range then.In(room).Circle(*at, sight) {
					l.Recalled = 31*l.Recalled + uint64(100*seen.Distance2)
				}
				at.Y = 10 + float64(ctx.Tick%7)/8
			}
		}
	})
}
