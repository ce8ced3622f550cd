package spawn_test

import (
	"maps"
	"math"
	"testing"

	"github.com/throng-sim/throng/gameplay/internal/gametest"
	"github.com/throng-sim/throng/gameplay/spawn"
	"github.com/throng-sim/throng/gameplay/traits"
	"github.com/throng-sim/throng/shard"
	"github.com/throng-sim/throng/shard/space"
	"github.com/throng-sim/throng/signals"
	"github.com/throng-sim/throng/throngtest"
)

type Kind struct{ Number int32 }

const templates = "\ntemplates: {a: {fragments: {kind: {number: 0}}}, b: {fragments: {kind: {number: 1}}}, c: {fragments: {kind: {number: 2}}}}\n"

func install(c *shard.Config) error {
	shard.Fragment[Kind](c.Simulation, "kind")
	return spawn.Install(c)
}

func TestProportionsAreExact(t *testing.T) {
	w := gametest.World(t, templates+"spawn: [{templates: {a: 3, b: 0, c: 1}, count: 1000}]", install)
	var counts [3]int
	for _, kind := range throngtest.All[Kind](w) {
		counts[kind.Number]++
	}
	if counts != [3]int{750, 0, 250} {
		t.Errorf("counts are %v", counts)
	}
}

func TestTimesAndRates(t *testing.T) {
	for spawner, want := range map[string][5]int{ // after 0 to 4 seconds
		"count: 0":                     {},
		"count: 1":                     {1, 1, 1, 1, 1},
		"count: 7, at: 2s":             {0, 0, 7, 7, 7},
		"rate: 25":                     {0, 25, 50, 75, 100},
		"rate: 0.5":                    {0, 0, 1, 1, 2},
		"rate: 3, at: 1s, count: 7":    {0, 0, 3, 6, 7},
		"rate: 1000, count: 9, at: 0s": {0, 9, 9, 9, 9},
	} {
		w := gametest.World(t, templates+"spawn: [{template: a, "+spawner+"}]", install)
		var got [5]int
		for i := range got {
			got[i] = w.Len()
			w.Step(10)
		}
		if got != want {
			t.Errorf("%s gives %v, want %v", spawner, got, want)
		}
		w.AssertDeterministic()
	}
}

func TestDistributionsAreTheSameOnAnyGrid(t *testing.T) {
	for in, inside := range map[string]func(space.Position) bool{
		"box: {min: [40, 10], max: [60, 20]}":              func(p space.Position) bool { return math.Abs(p.X-50) <= 10 && math.Abs(p.Y-15) <= 5 },
		"circle: {centre: [50, 30], radius: 5}":            func(p space.Position) bool { return math.Hypot(p.X-50, p.Y-30) <= 5 },
		"grid: {origin: [46, 2], spacing: 2, columns: 10}": func(p space.Position) bool { return p.X >= 46 && p.X <= 64 && p.Y <= 20 && math.Mod(p.X, 2) == 0 },
	} {
		places := func(shards string) map[space.Position]traits.Serial {
			w := gametest.World(t, templates+"world: {shards: "+shards+"}\nspawn: [{template: a, count: 100, rate: 200, in: {"+in+"}}]", install)
			w.Step(10)
			all := map[space.Position]traits.Serial{}
			for e, at := range throngtest.All[space.Position](w) {
				all[at] = throngtest.Get[traits.Serial](w, e)
				if !inside(at) {
					t.Errorf("%s: %v is outside", in, at)
				}
			}
			return all
		}
		if whole := places("[1, 1]"); len(whole) != 100 || !maps.Equal(whole, places("[3, 2]")) {
			t.Errorf("%s: %d places, or they depend on the grid", in, len(whole))
		}
	}
}

func TestANewSpawnerMakesEachEntityOnceOnAnyShape(t *testing.T) {
	for _, c := range []struct{ world, set string }{
		{"{}", "world.shards=[4, 3]"},
		{"{shards: [4, 3]}", "world.shards=[1, 1]"},
		{"{}", "world.size=[300, 300]"},
		{"{wrap: true}", "world.size=[40, 40]"},
		{"{}", "world.split={above: 20, max_shards: 8}"},
		{"{split: {above: 20, max_shards: 8, every: 2}}", "world.split.above=25"},
		{"{split: {above: 20, max_shards: 8, every: 2}}", "world.split.max_shards=12"},
		{"{partition: keyed, shards: 2}", "world.shards=5"},
	} {
		w := gametest.World(t, templates+"world: "+c.world+"\nspawn: [{template: a, count: 100}, {template: c, rate: 30}]", install)
		w.Step(10)
		spawners := "spawn=[{template: a, count: 100}, {template: c, rate: 30}, {template: b, count: 200, in: {box: {min: [-20, -20], max: [320, 320]}}}]"
		if _, err := w.Revise(throngtest.Revision{Set: []string{c.set, spawners}}); err != nil {
			t.Fatal(err)
		}
		w.Step(10)
		serials := map[traits.Serial]bool{}
		for _, serial := range throngtest.All[traits.Serial](w) {
			serials[serial] = true
		}
		if len(serials) != 360 || w.Len() != 360 {
			t.Errorf("%s, then %s: %d entities with %d serials, want 360", c.world, c.set, w.Len(), len(serials))
		}
	}
}

func TestASpawnerFillsARoom(t *testing.T) {
	const hall = "{template: a, count: 30, room: hall}"
	w := gametest.World(t, templates+"world: {rooms: true, shards: [3, 2]}\nspawn: ["+hall+"]", install)
	w.Step(3)
	if _, err := w.Revise(throngtest.Revision{Set: []string{"spawn=[{template: a, count: 20, room: cellar}, " + hall + "]"}}); err != nil {
		t.Fatal(err)
	}
	type place struct {
		room  signals.Key
		shard int
	}
	for range 3 {
		w.Step(1)
		places, counts := map[place]bool{}, map[signals.Key]int{}
		for e, room := range throngtest.All[space.Room](w) {
			places[place{room.Key, w.ShardOf(e)}] = true
			counts[room.Key]++
		}
		if want := map[signals.Key]int{signals.NameKey("hall"): 30, signals.NameKey("cellar"): 20}; !maps.Equal(counts, want) || len(places) != 2 {
			t.Fatalf("the rooms have %v, on %v", counts, places)
		}
	}
	w.AssertDeterministic()
}

func TestMistakesNameTheirLine(t *testing.T) {
	gametest.Refuses(t, map[string]string{
		`unknown template "d"`:                   "spawn: [{template: d, count: 1}]" + templates,
		"needs a template":                       "spawn: [{count: 1}]" + templates,
		"count must be":                          "spawn: [{template: a, count: -1}]" + templates,
		"needs a count or a rate":                "spawn: [{template: a}]" + templates,
		"rate must be":                           "spawn: [{template: a, rate: -1}]" + templates,
		"not negative":                           "spawn: [{templates: {a: -1}, count: 1}]" + templates,
		`unknown distribution "star"`:            "spawn: [{template: a, count: 1, in: star}]" + templates,
		"spacing and columns":                    "spawn: [{template: a, count: 1, in: grid}]" + templates,
		"spawn[0].room: this world has no rooms": "spawn: [{template: a, count: 1, room: hall}]" + templates,
		"must be a list":                         "spawn: {template: a}" + templates,
	}, install)
}
