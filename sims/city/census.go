package city

import (
	"math"

	"github.com/throng-sim/throng"
	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/gameplay/crowd"
	"github.com/throng-sim/throng/gameplay/lod"
	"github.com/throng-sim/throng/gameplay/motion"
	"github.com/throng-sim/throng/shard/space"
	"github.com/throng-sim/throng/signals"
)

// census is the global that counts since tick 0. Each second, a person who is inside another's body adds one to Overlaps.
// The dormant do not count: they avoid nobody, and finding them would cost more than all else that they do.
type census struct{ Arrivals, Overlaps uint64 }

// overlap is the distance in metres below which two people are inside each other.
const overlap = 0.3

func takeCensus(c *throng.Config) {
	throng.Global(c.Simulation, "census", throng.GlobalRule[census]{Keep: true, Merge: func(total *census, part census) {
		total.Arrivals, total.Overlaps = total.Arrivals+part.Arrivals, total.Overlaps+part.Overlaps
	}})
	throng.Metric(c.Simulation, "arrivals", throng.Sum, func(total *census) uint64 { return total.Arrivals })
	throng.Metric(c.Simulation, "overlaps", throng.Sum, func(total *census) uint64 { return total.Overlaps })
	second := uint32(math.Ceil(c.TickRate))
	c.Processor("census", func(p *ecs.Processor) {
		q, total, near := p.Query(), throng.TotalOf[census](p), space.NewNeighbourhood(p, overlap)
		positions, rooms := ecs.Read[space.Position](q), ecs.Read[space.Room](q, ecs.Optional)
		ecs.Read[motion.Radius](q)
		space.With[motion.Radius](near)
		ecs.Without[lod.Dormant](q)
		space.Without[lod.Dormant](near)
		arrivals := signals.Receive(signals.NewInbox(p, p.Query()), signals.Of[crowd.Arrived](p))
		p.Run(func(ctx *ecs.Context) {
			var part census
			for range arrivals.All(ctx) {
				part.Arrivals++
			}
			// Each row of blocks has its own tick in the second, so that no tick counts everybody.
			turn := uint32(ctx.Tick % uint64(second))
			for chunk := range q.Chunks(ctx) {
				for i, at := range positions.Of(chunk) {
					if ctx.Pass() > 0 || uint32(min(max(at.Y, 0), largest)/block)%second != turn {
						continue
					}
					area := near.Area
					if room := rooms.At(chunk, i); room != nil {
						area = near.In(*room)
					}
					var nearest [1]space.Neighbour
					part.Overlaps += uint64(len(area.Nearest(nearest[:], at, overlap, chunk.Entities()[i])))
				}
			}
			total.Add(ctx, part)
		})
	})
}
