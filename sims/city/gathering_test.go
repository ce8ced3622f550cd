package city_test

import (
	"encoding/json"
	"maps"
	"math"
	"strings"
	"testing"

	"github.com/throng-sim/throng/gameplay/crowd"
	"github.com/throng-sim/throng/gameplay/traits"
	"github.com/throng-sim/throng/shard/space"
	"github.com/throng-sim/throng/signals"
	"github.com/throng-sim/throng/sims/city"
	"github.com/throng-sim/throng/throngtest"
)

const hurry = "templates.pedestrian.traits.walker.speed=4"

func pedestrians(w *throngtest.World) map[traits.Serial]space.Position {
	all := map[traits.Serial]space.Position{}
	for e := range throngtest.All[crowd.Walker](w) {
		all[throngtest.Get[traits.Serial](w, e)] = throngtest.Get[space.Position](w, e)
	}
	return all
}

func around(w *throngtest.World, x, y float64) (count int) {
	for _, at := range pedestrians(w) {
		if math.Hypot(at.X-x, at.Y-y) < 18 {
			count++
		}
	}
	return count
}

func TestGuestsComeStayAndLeave(t *testing.T) {
	w := town(t, hurry, "params.entities=100", "params.gathering={places: [[25, 25]], start: 5s, duration: 70s, period: 1h, share: 0.8, radius: 10}")
	expect := func(seconds int, x, y float64, least, most int) {
		t.Helper()
		w.Step(10 * seconds)
		if count := around(w, x, y); count < least || count > most {
			t.Errorf("in tick %d there are %d around [%v, %v], want %d to %d", w.Tick(), count, x, y, least, most)
		}
	}
	expect(5, 25, 25, 0, 30)
	expect(55, 25, 25, 60, 92)
	expect(15, 25, 25, 60, 92)
	expect(40, 25, 25, 0, 40)
	if err := w.Send("gather", json.RawMessage(`{"x": 75, "y": 75}`)); err != nil {
		t.Fatal(err)
	}
	expect(60, 75, 75, 60, 92)
	if err := w.Send("gather", json.RawMessage(`{"x": 75, "y": 101}`)); err == nil {
		t.Error("a gathering was called outside the town")
	}
}

// inUse returns the shards that have a pedestrian.
func inUse(w *throngtest.World) map[int]bool {
	shards := map[int]bool{}
	for e := range throngtest.All[crowd.Walker](w) {
		shards[w.ShardOf(e)] = true
	}
	return shards
}

func TestSplitsMergesAndNewGridsChangeNobodysPath(t *testing.T) {
	settings := []string{
		hurry, "params.entities=150", "world.shards=[1, 1]", "lod.high.within=10", "lod.medium.within=30",
		"state_trees.pedestrian.states.sit={when: [free: {kind: bench, within: 2}], tasks: [use: {kind: bench, within: 2, for: 1s}]}", // for a narrow margin
		"params.gathering={places: [[25, 25], [75, 75], [25, 75]], duration: 20s, period: 30s, radius: 10}",
	}
	whole, cut := town(t, settings...), town(t, append(settings, "world.split={above: 8, below: 6, every: 2, max_shards: 48}")...)
	revisions := map[uint64]string{300: "world.shards=[3, 2]", 610: "world.split.max_shards=56", 700: "world.shards=[1, 2]"}
	splits, merges, before := 0, 0, inUse(cut)
	for whole.Tick() < 900 {
		if set, due := revisions[cut.Tick()]; due {
			if _, err := cut.Revise(throngtest.Revision{Set: []string{set}}); err != nil {
				t.Fatal(err)
			}
		}
		for _, w := range []*throngtest.World{whole, cut} {
			if w.Tick() == 608 { // The call is under way at the next revision.
				w.Step(1)
				if err := w.Send("gather", json.RawMessage(`{"x": 75, "y": 25}`)); err != nil {
					t.Fatal(err)
				}
				continue
			}
			w.Step(2)
		}
		if !maps.Equal(pedestrians(whole), pedestrians(cut)) {
			t.Fatalf("the pedestrians differ in tick %d", cut.Tick())
		}
		now := inUse(cut)
		splits, merges, before = splits+max(len(now)-len(before), 0), merges+max(len(before)-len(now), 0), now
	}
	t.Logf("%d splits and %d merges", splits, merges)
	if splits < 100 || merges < 100 {
		t.Errorf("shards came into use %d times and went out of it %d times, want hundreds", splits, merges)
	}
}

func TestTheTownGrowsAndShrinks(t *testing.T) {
	w := town(t, hurry, "params.entities=60", "templates.elder.traits.walker.speed=3", "world.split={above: 12, max_shards: 8}")
	outside := func() (count int) {
		for _, at := range pedestrians(w) {
			if max(at.X, at.Y) > 100 {
				count++
			}
		}
		return count
	}
	resize := func(size string) {
		t.Helper()
		if _, err := w.Revise(throngtest.Revision{Set: []string{"world.size=" + size}}); err != nil {
			t.Fatal(err)
		}
	}
	w.Step(30)
	resize("[200, 200]")
	w.StepUntil(1000, func() bool { return outside() >= 15 })
	resize("[100, 100]")
	w.StepUntil(1000, func() bool { return outside() == 0 && w.Stats()["crowd.in_slots"].(uint64) > 0 })
	if count := len(pedestrians(w)); count != 60 {
		t.Errorf("%d pedestrians are left", count)
	}
	w.AssertDeterministic()
}

func TestNobodyIsShovedOrCalledFromAnotherRoom(t *testing.T) {
	run := func(gathering string) map[traits.Serial]space.Position {
		w := town(t, "world.rooms=true", "params.entities=0", "params.gathering="+gathering,
			"spawn=[{template: pedestrian, count: 20, room: hall, in: {circle: {centre: [50, 31], radius: 1}}}]")
		ann := w.Join("ann", nil)
		w.Set(ann.Entity, space.Position{X: 50, Y: 31}, space.Room{Key: signals.NameKey("cellar")})
		outside := w.Spawn("person", space.Position{X: 51, Y: 31})
		inside := w.Spawn("person", space.Position{X: 51, Y: 31}, space.Room{Key: signals.NameKey("cellar")})
		ann.Send("shove", city.Shove{})
		w.Step(100)
		if events := throngtest.Events[city.Shoved](w, "shoved"); len(events) != 1 || events[0].Victim != inside {
			t.Errorf("the shoves are %v, want one of %s and none of %s", events, inside, outside)
		}
		return pedestrians(w)
	}
	if !maps.Equal(run("{share: 0}"), run("{share: 1}")) {
		t.Error("a gathering in the town has drawn those in a room")
	}
}

func TestTheDemoStarts(t *testing.T) {
	w := throngtest.New(t, city.New(), throngtest.Options{File: "gathering.yaml", Unchecked: true})
	w.Step(1)
	if walkers := w.Stats()["crowd.walkers"]; walkers != uint64(1700) {
		t.Errorf("it has %v pedestrians", walkers)
	}
}

func TestMistakesInAGatheringNameTheirLineAndKey(t *testing.T) {
	for setting, want := range map[string]string{
		"places: [[1, 1], [700, 1]]": "places[1]: [700, 1] is outside",
		"start: -1s":                 "start: must be",
		"duration: 0s":               "duration: must be",
		"period: 1m":                 "period: must be from the duration",
		"share: 2":                   "share: must be",
		"radius: -1":                 "radius: must be",
	} {
		_, err := throngtest.Try(t, city.New(), throngtest.Options{Scenario: "params:\n  gathering:\n    " + setting})
		if err == nil || !strings.HasPrefix(err.Error(), "scenario.yaml:3:") || !strings.Contains(err.Error(), "params.gathering."+want) {
			t.Errorf("%s gives %v, want %q", setting, err, want)
		}
	}
}
