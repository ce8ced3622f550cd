package lod

import (
	"cmp"
	"math"
	"slices"

	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/gameplay/internal/rooms"
	"github.com/throng-sim/throng/shard/space"
	"github.com/throng-sim/throng/signals"
)

// broadcastViewers tells all shards where the viewers of the open world are. Ghosts would not reach far enough.
// A viewer in a room is on the same shard as all that it can see.
func (r *rules) broadcastViewers(p *ecs.Processor) {
	p.Phase(ecs.FrameEnd)
	q := p.Query()
	ecs.With[Viewer](q)
	positions, inRooms, signal := ecs.Read[space.Position](q), rooms.Read(r.world, q), signals.Of[sighting](p)
	p.Run(func(ctx *ecs.Context) {
		for c := range q.Chunks(ctx) {
			room := inRooms.Of(c)
			for i, at := range positions.Of(c) {
				if room == nil || room[i].Key.IsZero() {
					signal.Send(ctx, signals.Envelope{EveryShard: true}, sighting{at.X, at.Y})
				}
			}
		}
	})
}

// viewers are those of the open world, or of one room. Add them all, and sort them before a search.
type viewers struct {
	byX []sighting
	// bottom and top bound their Y.
	bottom, top float64
}

func (v *viewers) clear() { v.byX, v.bottom, v.top = v.byX[:0], math.Inf(1), math.Inf(-1) }

//hotloop:allow the slice keeps its capacity from tick to tick
func (v *viewers) add(world *space.World, at sighting) {
	v.byX, v.bottom, v.top = append(v.byX, at), min(v.bottom, at.Y), max(v.top, at.Y)
	if world.Wrap {
		v.byX = append(v.byX, sighting{at.X - world.Width, at.Y}, sighting{at.X + world.Width, at.Y})
	}
}

func (v *viewers) sort() {
	slices.SortFunc(v.byX, func(a, b sighting) int { return cmp.Compare(a.X, b.X) })
}

// nearest returns the distance to the nearest viewer, or infinity if none is near enough to matter.
// It searches outwards along X, until that and the gap to the viewers in Y are further than the best so far.
func (v *viewers) nearest(r *rules, at space.Position) float64 {
	viewers := v.byX
	low, high := 0, len(viewers)
	for low < high {
		if middle := (low + high) / 2; viewers[middle].X < at.X {
			low = middle + 1
		} else {
			high = middle
		}
	}
	reach := r.bands[Low].Within * r.hysteresis
	limit := float64(reach * reach)
	best, gap := limit, 0.0
	if !r.world.Wrap {
		gap = max(v.bottom-at.Y, at.Y-v.top, 0)
		gap = float64(gap * gap)
	}
	for i, step := low, 1; step >= -1; i, step = low-1, step-2 {
		for ; uint(i) < uint(len(viewers)); i += step {
			dx, dy := viewers[i].X-at.X, math.Abs(viewers[i].Y-at.Y)
			if float64(dx*dx)+gap >= best {
				break
			}
			if r.world.Wrap {
				dy = min(dy, r.world.Height-dy)
			}
			best = min(best, float64(dx*dx)+float64(dy*dy))
		}
	}
	if best == limit {
		return math.Inf(1)
	}
	return math.Sqrt(best)
}
