package throngtest_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/shard"
	"github.com/throng-sim/throng/shard/space"
	"github.com/throng-sim/throng/throngtest"
)

type (
	walker struct {
		Luck uint64
		Mate ecs.Entity
	}
	weight struct{ Sum float64 }
	visits struct{ N int64 }
)

// walkers has a row of entities, for each of which act is called in tick 3.
func walkers(act func(ctx *ecs.Context, e ecs.Entity, w *walker, at space.Position)) *shard.Simulation {
	sim := shard.NewSimulation("walkers")
	sim.Defaults("world: {size: [60, 60]}")
	shard.Fragment[walker](sim, "walker")
	shard.Global(sim, "weight", shard.GlobalRule[weight]{Merge: func(total *weight, part weight) { total.Sum += part.Sum }})
	sim.SetupShards(func(s *shard.Setup) error {
		first, count := s.Share(20)
		for n := first; n < first+count; n++ {
			e := s.World.Create(ecs.NewBundle(s.World.Registry(), space.Position{X: float64(3 * n), Y: float64(n)}))
			ecs.Set(s.World, e, walker{Mate: e})
		}
		return nil
	})
	sim.Processor("act", func(p *ecs.Processor) {
		q := p.Query()
		all, positions := ecs.Write[walker](q), ecs.Read[space.Position](q)
		p.Run(func(ctx *ecs.Context) {
			for c := range q.Chunks(ctx) {
				for i := 0; i < c.Len() && ctx.Tick == 3; i++ {
					act(ctx, c.Entities()[i], &all.Of(c)[i], positions.Of(c)[i])
				}
			}
		})
	})
	return sim
}

func gridVerdict(t *testing.T, sim *shard.Simulation, identity bool, run func(*throngtest.World)) string {
	r := &recorder{TB: t}
	throngtest.AssertSameOnAnyGrid(r, sim, throngtest.Options{Set: []string{fmt.Sprint("world.identity=", identity)}}, run)
	return strings.Join(r.errors, "\n")
}

func draw(ctx *ecs.Context, e ecs.Entity, w *walker, _ space.Position) {
	r := ctx.Rand(e)
	w.Luck = r.Uint64()
}

func fiveTicks(w *throngtest.World) { w.Step(5) }

func wantVerdict(t *testing.T, got, want string) {
	t.Helper()
	if want == "" && got != "" || !regexp.MustCompile("(?s)"+want).MatchString(got) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAssertSameOnAnyGridNamesWhatDiffers(t *testing.T) {
	breed := func(create func(*ecs.Commands, ecs.Entity, *ecs.Bundle) ecs.Entity) func(*ecs.Context, ecs.Entity, *walker, space.Position) {
		return func(ctx *ecs.Context, e ecs.Entity, w *walker, _ space.Position) {
			w.Mate = create(ctx.Defer(), e, nil)
		}
	}
	for name, test := range map[string]struct {
		act      func(*ecs.Context, ecs.Entity, *walker, space.Position)
		identity bool
		want     string
	}{
		"handles that are only kept":  {func(*ecs.Context, ecs.Entity, *walker, space.Position) {}, false, ""},
		"random without identity":     {draw, false, `5 x 3 shards, at tick 3, entity .* field walker.luck: .*Without world.identity`},
		"random with identity":        {draw, true, ""},
		"a newborn without a creator": {breed(func(c *ecs.Commands, _ ecs.Entity, b *ecs.Bundle) ecs.Entity { return c.Create(b) }), true, `tick 3, .*same values.*CreateBy`},
		"a newborn with one":          {breed((*ecs.Commands).CreateBy), true, ""},
		"a handle as a number": {
			func(_ *ecs.Context, e ecs.Entity, w *walker, _ space.Position) { w.Luck = uint64(e) },
			true, `tick 3, entity 0:\d+.1 \(identity \d+\) against .* field walker.luck: .*used as a number`,
		},
		"a field that names another entity": {
			func(ctx *ecs.Context, _ ecs.Entity, w *walker, _ space.Position) {
				if shard.ID(ctx) > 0 {
					w.Mate = 0
				}
			},
			true, `tick 3, .* field walker.mate: "\d+" against "0"`,
		},
		"a death on some shards": {
			func(ctx *ecs.Context, e ecs.Entity, _ *walker, _ space.Position) {
				if shard.ID(ctx) > 0 {
					ctx.Defer().Destroy(e)
				}
			},
			true, `tick 3, entity .* exists only on the first`,
		},
		"a sum of floats": {
			func(ctx *ecs.Context, _ ecs.Entity, _ *walker, at space.Position) {
				shard.TotalOf[weight](ctx).Add(ctx, weight{1 / (at.X + 0.7)})
			},
			true, `tick 3, global weight.sum: .*sum of floats`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			wantVerdict(t, gridVerdict(t, walkers(test.act), test.identity, fiveTicks), test.want)
		})
	}
}

func TestIdentitiesFromARevisionAreTheSameOnAnyGrid(t *testing.T) {
	wantVerdict(t, gridVerdict(t, walkers(draw), false, func(w *throngtest.World) {
		w.Step(2)
		if _, err := w.Revise(throngtest.Revision{Set: []string{"world.identity=true"}}); err != nil {
			t.Fatal(err)
		}
		w.Step(2)
	}), "")
}

func TestAssertSameOnAnyGridComparesStats(t *testing.T) {
	sim := walkers(func(*ecs.Context, ecs.Entity, *walker, space.Position) {})
	shard.Resource[visits](sim, "visits")
	shard.Metric(sim, "shards", shard.Sum, func(*visits) int64 { return 1 })
	wantVerdict(t, gridVerdict(t, sim, true, fiveTicks), `tick 0, stat shards: 1 against 15`)
}

func TestAssertSameOnAnyGridNoticesARunOfAnotherLength(t *testing.T) {
	sim := walkers(func(*ecs.Context, ecs.Entity, *walker, space.Position) {})
	for ticks, want := range map[int]string{1: "tick 2 only on the first", 3: "tick 3 only on the second"} {
		next := 2
		wantVerdict(t, gridVerdict(t, sim, true, func(w *throngtest.World) { w.Step(next); next = ticks }), want)
	}
}

func TestAssertSameOnAnyGridCutsTheWorldInEachWay(t *testing.T) {
	sim := walkers(func(*ecs.Context, ecs.Entity, *walker, space.Position) {})
	var used [][2]int
	run := func(w *throngtest.World) {
		count := func() int {
			shards := map[int]bool{}
			for e := range throngtest.All[walker](w) {
				shards[w.ShardOf(e)] = true
			}
			return len(shards)
		}
		before := count()
		w.Step(12)
		used = append(used, [2]int{before, count()})
	}
	throngtest.AssertSameOnAnyGrid(t, sim, throngtest.Options{Set: []string{"world.shards=[2, 2]", "world.split.max_shards=5"}}, run)
	if len(used) != 4 || fmt.Sprint(used[:3]) != "[[1 1] [2 2] [5 5]]" || used[3][1] <= used[3][0] {
		t.Errorf("the shards in use, before and after, are %v", used)
	}
}

func TestAssertSameOnAnyGridTakesAKeyedWorld(t *testing.T) {
	sim := walkers(func(ctx *ecs.Context, _ ecs.Entity, w *walker, _ space.Position) { w.Luck = uint64(shard.ID(ctx)) })
	r := &recorder{TB: t}
	throngtest.AssertSameOnAnyGrid(r, sim, throngtest.Options{Set: []string{"world.partition=keyed"}}, fiveTicks)
	wantVerdict(t, strings.Join(r.errors, "\n"), `against 2 shards, at tick 3, .*walker.luck`)
}
