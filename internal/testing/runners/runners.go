// Package runners is a simulation that checks the engine's rewinding against a formula.
package runners

import (
	"fmt"
	"maps"
	"math"

	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/shard"
	"github.com/throng-sim/throng/shard/space"
	"github.com/throng-sim/throng/signals"
)

const (
	runners   = 90
	fieldSize = 128
	kept      = 6
	sightOf   = 9
)

// runner follows a formula, so that the truth about any moment can be worked out. Its numbers are exact in binary.
type runner struct{ Number, Age int32 }

type sightings struct{ Count int64 }

// placeAt goes round the middle of the field in steps of up to 1.5, with a jump now and then. All gather in one corner for a while.
func placeAt(number, tick int, wrap bool) (x, y float64) {
	jumps := float64((tick + number) / 13)
	x, y = float64(number*7)+float64(number%5-2)/2*float64(tick)+31*jumps, float64(number*11)+float64(number%3-1)*float64(tick)+17*jumps
	span := float64(fieldSize)
	if tick/25%2 == 1 {
		span = 48
	}
	if !wrap {
		span--
	}
	return x - span*math.Floor(x/span), y - span*math.Floor(y/span)
}

func roomOf(number int, rooms bool) (room space.Room) {
	if rooms && number%3 > 0 {
		room.Key = signals.NumberKey(uint64(number % 3))
	}
	return room
}

// New returns a simulation in which each runner looks back in each tick, and halts the world if it does not see the truth.
// From tick 20 on, one dies in every so many ticks. The stat "sightings" counts what they have seen.
func New(deathEvery int) *shard.Simulation {
	sim := shard.NewSimulation("runners")
	sim.Defaults(fmt.Sprintf(`world: {size: [%d, %[1]d]}`, fieldSize))
	shard.Fragment[runner](sim, "runner", shard.Visible())
	shard.Global(sim, "sightings", shard.GlobalRule[sightings]{Merge: func(total *sightings, part sightings) { total.Count += part.Count }, Keep: true})
	shard.Metric(sim, "sightings", shard.Sum, func(s *sightings) int { return int(s.Count) })
	sim.Configure(func(c *shard.Config) error {
		w := c.World
		c.Setup(func(s *shard.Setup) error {
			for number := range runners {
				x, y := placeAt(number, 0, w.Wrap)
				s.World.Create(ecs.NewBundle(c.Registry, space.Position{X: x, Y: y}, runner{Number: int32(number)}, roomOf(number, w.Rooms || w.Keyed)))
			}
			return nil
		})
		c.Processor("look back", lookingBack{w, deathEvery}.build)
		return nil
	})
	return sim
}

type lookingBack struct {
	world      space.World
	deathEvery int
}

func (l lookingBack) deathOf(number int) int { return 20 + l.deathEvery*number }

func (l lookingBack) build(p *ecs.Processor) {
	q, near, total := p.Query(), space.NewNeighbourhood(p, sightOf), shard.TotalOf[sightings](p)
	positions, own, rooms, theirs := ecs.Write[space.Position](q), ecs.Write[runner](q), ecs.Read[space.Room](q), space.Read[runner](near)
	near.KeepPast(kept, 1.5)
	p.Run(func(ctx *ecs.Context) {
		for chunk := range q.Chunks(ctx) {
			for i := range own.Of(chunk) {
				me, at, room, tick := &own.Of(chunk)[i], &positions.Of(chunk)[i], rooms.Of(chunk)[i], int(ctx.Tick)
				claimed := float64(tick) - float64((int(me.Number)*5+tick*3)%40)/4
				moment := min(max(claimed, float64(tick-1-kept), 0), float64(tick-1))
				past, got := near.Rewind(claimed).In(room), map[int][2]float64{}
				for s := range past.Circle(*at, sightOf) {
					was := theirs.Was(s)
					if _, twice := got[int(was.Number)]; twice || int(was.Age) != int(moment) {
						panic(fmt.Sprintf("at %v, runner %d is %d ticks old; twice: %v", moment, was.Number, was.Age, twice))
					}
					got[int(was.Number)] = [2]float64{s.DX, s.DY}
				}
				if want := l.truth(room, *at, moment); past.Moment() != moment || !maps.Equal(got, want) {
					panic(fmt.Sprintf("at %v, runner %d sees %v, not %v", moment, me.Number, got, want))
				}
				total.Add(ctx, sightings{int64(len(got))})
				me.Age++
				at.X, at.Y = placeAt(int(me.Number), tick, l.world.Wrap)
				if tick >= l.deathOf(int(me.Number)) {
					ctx.Defer().Destroy(chunk.Entities()[i])
				}
			}
		}
	})
}

// truth lists the runners around a centre at a moment, with their offsets.
func (l lookingBack) truth(room space.Room, centre space.Position, moment float64) map[int][2]float64 {
	w := l.world
	short := func(d float64) float64 {
		if w.Wrap {
			return d - fieldSize*math.Round(d/fieldSize)
		}
		return d
	}
	found, tick := map[int][2]float64{}, int(moment)
	for number := range runners {
		if tick >= l.deathOf(number) || roomOf(number, w.Rooms || w.Keyed) != room {
			continue
		}
		x, y := placeAt(number, tick, w.Wrap)
		nextX, nextY := placeAt(number, tick+1, w.Wrap)
		if dx, dy := short(nextX-x), short(nextY-y); tick+1 < l.deathOf(number) && math.Hypot(dx, dy) <= 1.5 {
			x, y = x+dx*(moment-float64(tick)), y+dy*(moment-float64(tick))
		}
		if dx, dy := short(x-centre.X), short(y-centre.Y); dx*dx+dy*dy <= sightOf*sightOf {
			found[number] = [2]float64{dx, dy}
		}
	}
	return found
}
