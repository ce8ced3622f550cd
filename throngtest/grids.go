package throngtest

import (
	"fmt"
	"slices"
	"testing"

	"github.com/throng-sim/throng/internal/scenario"
	"github.com/throng-sim/throng/shard"
)

// AssertSameOnAnyGrid calls run with a new world on each of several grids: one shard, the scenario's own, an
// uneven one, and one that splits at a low threshold. It fails the test unless all have the same entities,
// globals and stats after every tick, and names the first tick, entity and field that differ.
//
//	throngtest.AssertSameOnAnyGrid(t, sim, throngtest.Options{}, func(w *throngtest.World) { w.Step(50) })
//
// With world.identity, entities are matched by it, and so are those that their fields name. Without, they are
// matched by their values, and a handle only counts as set or not. Of a timer only the tick counts, and of
// a value that is not plain data only that it is there. Resources, events and records are not compared.
//
// All ticks of the first run are kept in memory, so keep the world small.
func AssertSameOnAnyGrid(t testing.TB, sim *shard.Simulation, o Options, run func(*World)) {
	t.Helper()
	s, err := o.load(sim)
	if err != nil {
		t.Fatal(err)
	}
	var first []*snapshot
	most := 0
	fixedGrid(s.World, "one shard", 1, 1).run(t, sim, o, run, func(now *snapshot) {
		first, most = append(first, now), max(most, len(now.entities))
	})
	for _, g := range otherGrids(s.World, most) {
		left, differs := first, false
		fail := func(how string) {
			t.Helper()
			t.Errorf("the results depend on the grid: one shard against %s, %s", g.name, how)
			differs = true
		}
		g.run(t, sim, o, run, func(now *snapshot) {
			t.Helper()
			switch {
			case differs:
			case len(left) == 0 || left[0].tick != now.tick:
				fail(fmt.Sprintf("the test comes to tick %d only on the second", now.tick))
			default:
				if how := left[0].compare(now); how != "" {
					fail(fmt.Sprintf("at tick %d, %s", now.tick, how))
				}
				left = left[1:]
			}
		})
		if !differs && len(left) > 0 {
			fail(fmt.Sprintf("the test comes to tick %d only on the first", left[0].tick))
		}
		if differs {
			return
		}
	}
}

// grid is one way to cut a world, as overrides of its scenario.
type grid struct {
	name string
	set  []string
}

func (g grid) describe() string {
	if len(g.set) == 0 {
		return g.name
	}
	return fmt.Sprintf("%s %q", g.name, g.set)
}

func fixedGrid(w scenario.World, name string, columns, rows int) grid {
	g := grid{name, []string{fmt.Sprintf("world.shards=[%d, %d]", columns, rows)}}
	if w.Split.MaxShards > 0 { // An override cannot remove the key, but can leave nothing to split into.
		g.set = append(g.set, fmt.Sprint("world.split.max_shards=", columns*rows))
	}
	return g
}

// otherGrids returns those to compare with one shard, for a world that has up to so many entities.
func otherGrids(w scenario.World, entities int) []grid {
	var grids []grid
	if w.Usable() > 1 {
		grids = append(grids, grid{name: "the scenario's own shards"})
	}
	if w.Keyed {
		return append(grids, fixedGrid(w, "2 shards", 2, 1), fixedGrid(w, "7 shards", 7, 1))
	}
	above := max(entities/6, 2)
	return append(grids, fixedGrid(w, "5 x 3 shards", 5, 3), grid{fmt.Sprint("2 x 1 shards that split above ", above), []string{
		"world.shards=[2, 1]", "world.split.max_shards=12", "world.split.every=2",
		fmt.Sprint("world.split.above=", above), fmt.Sprint("world.split.below=", 0.7*float64(above)),
	}})
}

// run runs a test on the grid, and shows each a snapshot after every tick, restart and revision.
func (g grid) run(t testing.TB, sim *shard.Simulation, o Options, run func(*World), each func(*snapshot)) {
	t.Helper()
	failedBefore := t.Failed()
	defer func() {
		if t.Failed() && !failedBefore {
			fmt.Fprintln(t.Output(), "AssertSameOnAnyGrid: that was on", g.describe())
		}
	}()
	o.Set = slices.Concat(o.Set, g.set)
	w := New(t, sim, o)
	camera := newCamera(w)
	w.afterTick = func() { each(camera.take()) }
	w.afterTick()
	run(w)
	w.afterTick = nil
}
