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

func TestMistakesNameTheirLine(t *testing.T) {
	gametest.Refuses(t, map[string]string{
		`unknown template "d"`:        "spawn: [{template: d, count: 1}]" + templates,
		"needs a template":            "spawn: [{count: 1}]" + templates,
		"count must be":               "spawn: [{template: a, count: -1}]" + templates,
		"needs a count or a rate":     "spawn: [{template: a}]" + templates,
		"rate must be":                "spawn: [{template: a, rate: -1}]" + templates,
		"not negative":                "spawn: [{templates: {a: -1}, count: 1}]" + templates,
		`unknown distribution "star"`: "spawn: [{template: a, count: 1, in: star}]" + templates,
		"spacing and columns":         "spawn: [{template: a, count: 1, in: grid}]" + templates,
		"must be a list":              "spawn: {template: a}" + templates,
	}, install)
}
