package space_test

import (
	"fmt"
	"maps"
	"math"
	"strings"
	"testing"

	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/shard"
	"github.com/throng-sim/throng/shard/space"
	"github.com/throng-sim/throng/signals"
	"github.com/throng-sim/throng/throngtest"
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

func deathOf(number int) int { return 20 + 3*number }

func roomOf(number int, rooms bool) (room space.Room) {
	if rooms && number%3 > 0 {
		room.Key = signals.NumberKey(uint64(number % 3))
	}
	return room
}

// truth lists the runners around a centre at a moment, with their offsets.
func truth(w space.World, room space.Room, centre space.Position, moment float64) map[int][2]float64 {
	short := func(d float64) float64 {
		if w.Wrap {
			return d - fieldSize*math.Round(d/fieldSize)
		}
		return d
	}
	found, tick := map[int][2]float64{}, int(moment)
	for number := range runners {
		if tick >= deathOf(number) || roomOf(number, w.Rooms || w.Keyed) != room {
			continue
		}
		x, y := placeAt(number, tick, w.Wrap)
		nextX, nextY := placeAt(number, tick+1, w.Wrap)
		if dx, dy := short(nextX-x), short(nextY-y); tick+1 < deathOf(number) && math.Hypot(dx, dy) <= 1.5 {
			x, y = x+dx*(moment-float64(tick)), y+dy*(moment-float64(tick))
		}
		if dx, dy := short(x-centre.X), short(y-centre.Y); dx*dx+dy*dy <= sightOf*sightOf {
			found[number] = [2]float64{dx, dy}
		}
	}
	return found
}

// newRunners has each runner look back in each tick, and halts if it does not see the truth.
func newRunners() *shard.Simulation {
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
		c.Processor("look back", lookingBack{w}.build)
		return nil
	})
	return sim
}

type lookingBack struct{ world space.World }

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
				if want := truth(l.world, room, *at, moment); past.Moment() != moment || !maps.Equal(got, want) {
					panic(fmt.Sprintf("at %v, runner %d sees %v, not %v", moment, me.Number, got, want))
				}
				total.Add(ctx, sightings{int64(len(got))})
				me.Age++
				at.X, at.Y = placeAt(int(me.Number), tick, l.world.Wrap)
				if tick >= deathOf(int(me.Number)) {
					ctx.Defer().Destroy(chunk.Entities()[i])
				}
			}
		}
	})
}

func TestThePastIsTrueAcrossBordersDeathsSplitsRoomsAndRevisions(t *testing.T) {
	const split = "world.split={above: 8, below: 6, every: 2, max_shards: 12}"
	for _, set := range [][]string{
		{}, {"world.shards=[3, 2]"}, {"world.shards=[2, 3]", "world.wrap=true"}, {"world.wrap=true", split},
		{split, "world.rooms=true", "world.identity=true"}, {"world.partition=keyed", "world.shards=3", "world.rooms=true"},
	} {
		t.Run(fmt.Sprint(set), func(t *testing.T) {
			w := throngtest.New(t, newRunners(), throngtest.Options{Set: set})
			w.Step(40)
			w.AssertDeterministic()
			revisions := []string{"world.margin=14", "world.shards=[4, 1]", "world.shards=[1, 2]"}
			if strings.Contains(fmt.Sprint(set), "keyed") {
				revisions = []string{"world.shards=5", "world.shards=2"}
			}
			for _, change := range revisions {
				if _, err := w.Revise(throngtest.Revision{Set: []string{change}}); err != nil {
					t.Fatal(err)
				}
				w.Step(4)
			}
			if err := w.Restart(newRunners()); err != nil {
				t.Fatal(err)
			}
			w.Step(40)
			if seen := w.Stats()["sightings"].(int64); seen < 3000 {
				t.Errorf("the runners have seen each other only %d times", seen)
			}
		})
	}
}

func TestAPastMustBeDeclaredAndFitTheMargin(t *testing.T) {
	for words, c := range map[string]struct {
		ticks int
		set   []string
	}{"call KeepPast": {}, "from 1 to 1024 ticks": {ticks: 2000}, "within 7": {3, []string{"world.margin=6"}}} {
		sim := shard.NewSimulation("mistaken")
		sim.Processor("look", func(p *ecs.Processor) {
			near := space.NewNeighbourhood(p, 5)
			if c.ticks > 0 {
				near.KeepPast(c.ticks, 2)
			}
			p.Run(func(*ecs.Context) { near.Rewind(0) })
		})
		w, err := throngtest.Try(t, sim, throngtest.Options{Set: c.set})
		if err == nil {
			err = w.TryStep(1)
		}
		if err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("got %v, not an error with %q", err, words)
		}
	}
}
