package crowd_test

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/gameplay/crowd"
	"github.com/throng-sim/throng/gameplay/internal/gametest"
	"github.com/throng-sim/throng/shard"
	"github.com/throng-sim/throng/shard/space"
	"github.com/throng-sim/throng/signals"
	"github.com/throng-sim/throng/throngtest"
)

const walker = "\ntemplates: {a: {traits: {motion: {}, walker: {speed: 2, spread: 0}}}}\n"

// Sign is what each shard sees of lane 1.
type Sign struct {
	Density float64
	Open    bool
	Lost    int32
}

func signs(c *shard.Config) error {
	shard.Resource[Sign](c.Simulation, "sign")
	c.Processor("sign", func(p *ecs.Processor) {
		traffic, sign := crowd.Watch(c, p), ecs.WriteResource[Sign](p)
		lost := signals.Receive(signals.NewInbox(p, p.Query()), signals.Of[crowd.NoRoute](p))
		p.Run(func(ctx *ecs.Context) {
			s := sign.Get(ctx)
			s.Density, s.Open = traffic.Density(ctx, 1), traffic.Open(ctx, 1)
			for range lost.All(ctx) {
				s.Lost++
			}
		})
	})
	return nil
}

// travel orders a walk, and returns the lanes that it took and where it ended.
func travel(w *throngtest.World, e ecs.Entity, order crowd.Order) (lanes []crowd.LaneID, end space.Position) {
	w.Signal("crowd.order", e, order)
	w.Step(1)
	w.StepUntil(2000, func() bool {
		walker := throngtest.Get[crowd.Walker](w, e)
		if len(lanes) == 0 || lanes[len(lanes)-1] != walker.Lane {
			lanes = append(lanes, walker.Lane)
		}
		return !walker.Walking()
	})
	return lanes, throngtest.Get[space.Position](w, e)
}

func switchTo(lane, state string) crowd.SwitchInput {
	return crowd.SwitchInput{Lane: ecs.NewText[[128]byte](lane), State: ecs.NewText[[16]byte](state)}
}

const loop = walker + `
lanes:
  lines:
    - {name: short, points: [[45, 10], [55, 10]], gate: {}}
    - {points: [[35, 10], [45, 10]]}
    - {points: [[55, 10], [65, 10]]}
    - {name: long, points: [[45, 10], [45, 20], [55, 20], [55, 10]], one_way: true}
    - {points: [[90, 90], [95, 90]]}
`

func TestRoutesTakeTheShortestWayThatIsAllowed(t *testing.T) {
	w := gametest.World(t, loop, crowd.Install, signs)
	e := w.Spawn("a", space.Position{X: 40, Y: 3})
	check := func(x float64, want string) {
		t.Helper()
		if lanes, end := travel(w, e, crowd.To(space.Position{X: x, Y: 10})); fmt.Sprint(lanes) != want || math.Abs(end.X-x) > 0.5 || math.Abs(end.Y-10) > 1.8 {
			t.Errorf("the way to x = %v is %v and ends at %v, want %s", x, lanes, end, want)
		}
	}
	set := func(state string) {
		t.Helper()
		if err := w.Send("crowd.switch", switchTo("short", state)); err != nil {
			t.Fatal(err)
		}
	}
	check(60, "[2 1 3]")
	check(58, "[3]")
	check(40, "[3 1 2]")
	set("closed")
	check(60, "[2 4 3]")
	if s := throngtest.Resources[Sign](w); s[0].Open || s[1].Open {
		t.Errorf("the shards see %v", s)
	}
	// The long way is one-way, so now there is nothing for it but to wait.
	w.Signal("crowd.order", e, crowd.To(space.Position{X: 40, Y: 10}))
	w.Step(100)
	if throngtest.Get[crowd.Walker](w, e).Slot == (crowd.Slot{}) {
		t.Error("the walker should be waiting in a slot")
	}
	set("automatic")
	w.StepUntil(200, func() bool { return throngtest.Get[crowd.Walker](w, e).Lane == 2 })
	for _, order := range []crowd.Order{crowd.To(space.Position{X: 92, Y: 90}), crowd.ToLane(77), crowd.Roam(-1)} {
		travel(w, e, order)
	}
	w.Step(1)
	if throngtest.Resources[Sign](w)[0].Lost != 3 {
		t.Errorf("want three times no route: %v", throngtest.Resources[Sign](w))
	}
	if err := w.Send("crowd.switch", switchTo("long", "closed")); err == nil {
		t.Error("a lane without a gate was closed")
	}
	w.AssertDeterministic()
}

func TestARouteOfManyShortTurnsIsPlannedOnTheWay(t *testing.T) {
	var points []string
	for i := range 100 {
		points = append(points, fmt.Sprintf("[%v, %v]", 10+0.8*float64(i), 50+float64(i%2)/2))
	}
	w := gametest.World(t, walker+"lanes: {lines: [{points: ["+strings.Join(points, ", ")+"]}]}", crowd.Install)
	if _, end := travel(w, w.Spawn("a", space.Position{X: 10, Y: 50}), crowd.To(space.Position{X: 89, Y: 50})); end.X < 87 || w.Tick() > 900 {
		t.Errorf("the walk ends at %v in tick %d", end, w.Tick())
	}
}

func TestEveryShardKnowsALanesWholeDensity(t *testing.T) {
	w := gametest.World(t, loop+"spawn: [{template: a, count: 45, in: {box: {min: [47, 9], max: [53, 11]}}}, {template: a, count: 9, in: {box: {min: [36, 9], max: [40, 11]}}}]", crowd.Install, signs)
	w.Step(20)
	for i, sign := range throngtest.Resources[Sign](w) {
		if sign.Density != 1.5 {
			t.Errorf("shard %d sees %v, want 45 walkers on 30 square metres", i, sign.Density)
		}
	}
}

func TestAMapAsToolsExportIt(t *testing.T) {
	w := throngtest.New(t, gametest.Simulation(crowd.Install), throngtest.Options{
		File: "testdata/scenario.yaml", Scenario: walker + "lanes: {geojson: town.geojson, gates: {Alley: {open: 1s, closed: 1s}}}",
	})
	// At 60 degrees north, 0.001 degrees are 55.8 m eastwards and 111.4 m northwards.
	e := w.Spawn("a", space.Position{X: 99, Y: 50})
	if _, end := travel(w, e, crowd.To(space.Position{X: 99, Y: 50})); math.Abs(end.X-77.9) > 2.6 {
		t.Errorf("the eastern end is near %v, want x = 77.9", end)
	}
	lanes, end := travel(w, e, crowd.To(space.Position{X: 60, Y: 90}))
	if fmt.Sprint(lanes) != "[1 2 3]" || math.Abs(end.X-60) > 0.5 || math.Abs(end.Y-83.4) > 1.5 {
		t.Errorf("the way is %v and ends at %v", lanes, end)
	}
}

func TestMaps(t *testing.T) {
	feature := func(coordinates string) string {
		return `{"type": "Feature", "geometry": {"type": "LineString", "coordinates": ` + coordinates + "}}"
	}
	second := func(text string) string {
		return "{\"type\": \"FeatureCollection\", \"features\": [\n" + feature("[[0, 0], [0.0001, 0]]") + ",\n" + text + "]}"
	}
	for _, c := range []struct{ text, units, want string }{
		{`{"type": "LineString", "coordinates": [[179.9999, 0], [-179.9999, 0]]}`, "degrees", ""},
		{"\ufeff" + feature("[[500000, 6000000], [500050, 6000000]]"), "metres", ""},
		{second(feature("[[0, 0], [0, 0]]")), "degrees", ""},
		{second(feature("[[500000, 6000000], [500050, 6000000]]")), "degrees", "map.json:3: [500000, 6e+06] is no longitude and latitude"},
		{second(feature("[[0, 0]]")), "degrees", "map.json:3: a line needs at least two"},
		{second(feature(`[[0, 0], ["a", 1]]`)), "degrees", "map.json:3: the coordinates"},
		{second(feature("[[0, 0], [200, 0]]")), "world", "map.json:3: the point [200, 0] is outside"},
		{second("/* a\nb */" + feature("[[0, 0, null], [0, 0.0001, 0, 7],]") + " // c\n"), "degrees", ""},
		{second("/* a\nb */" + feature("[[0, 0]]")), "degrees", "map.json:4: a line needs at least two"},
		{second(feature("[[0, 0], [null, 1]]")), "world", "map.json:3: a position needs two numbers"},
		{second(feature("[[0, 0], [10,5, 20,5]]")), "world", "map.json:3: [10, 5, ...] has 4 whole numbers, which looks like decimal commas"},
		{second(`{"id": "type", "properties": {"type": ["id"], "id": {}}, "type": "Feature", "id": 1}`), "degrees", `map.json:3: the key "id" is repeated`},
		{second("oops"), "degrees", "map.json:3: invalid character"},
		{feature("[[0, 0], [0.01, 0]]"), "degrees", "raise world.size to at least [1114, 1]"},
		{`{"type": "Point", "coordinates": [0, 0]}`, "degrees", "no LineString"},
		{feature("[[1, 1], [1, 1.01]]"), "world", "the map has no line of any length"},
		{`{"type": "LineString", "properties": {"foot": "no"}, "coordinates": [[1, 1], [2, 1]]}`, "world", ""},
		{second(`{"type": "Street"}`), "degrees", ""},
		{`{"type": "Street"}`, "degrees", `map.json:1: unknown type "Street"`},
		{feature("[[35, 139], [35, 139.001]]"), "degrees", "the longitude comes first"},
		{`[1]`, "degrees", "not GeoJSON"},
	} {
		dir := t.TempDir()
		if err := os.WriteFile(filepath.Join(dir, "map.json"), []byte(c.text), 0o600); err != nil {
			t.Fatal(err)
		}
		_, err := throngtest.Try(t, gametest.Simulation(crowd.Install), throngtest.Options{
			File: filepath.Join(dir, "scenario.yaml"), Scenario: walker + "lanes: {geojson: map.json, units: " + c.units + "}",
		})
		if (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("the error is %v, want %q", err, c.want)
		}
	}
}

func TestNamesAndWidthsAsMapsWriteThem(t *testing.T) {
	hash := func(name, width string) string {
		dir := t.TempDir()
		text := `{"type": "Feature", "properties": {"name": "` + name + `", "width": ` + width + `},
			"geometry": {"type": "LineString", "coordinates": [[10, 50], [90, 50]]}}`
		if err := os.WriteFile(filepath.Join(dir, "map.json"), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		w := throngtest.New(t, gametest.Simulation(crowd.Install), throngtest.Options{
			File:     filepath.Join(dir, "scenario.yaml"),
			Scenario: walker + "lanes: {geojson: map.json, units: world}\nspawn: [{template: a, count: 5, in: {lanes: [L\u00e5ng]}}]",
		})
		return w.Hash()
	}
	if clean := hash("L\u00e5ng", "4.5"); hash("La\u030ang", `"4,5 m"`) != clean || hash("L\u00e5ng", `"wide"`) == clean {
		t.Error("the spelling of a name or a width changed the world, or the width did not")
	}
}

func TestMistakesNameTheirLine(t *testing.T) {
	second := func(lane string) string {
		return "lanes:\n  lines:\n    - {points: [[0, 5], [10, 5]]}\n    - " + lane + " # here"
	}
	gametest.Refuses(t, map[string]string{
		"two different points":          second("{points: [[1, 1], [1, 1]]}"),
		"outside the world":             second("{points: [[1, 1], [1, 101]]}"),
		"without joining it":            second("{points: [[5, 5], [5, 9]]}"),
		"the width must be":             second("{points: [[1, 1], [1, 2]], width: -1}"),
		"needs both open and closed":    second("{points: [[1, 1], [1, 2]], gate: {open: 1s}}"),
		`unknown lane "b"`:              "lanes: {gates: {b: {}}}",
		"from 0 to 100 metres":          "lanes: {join: -1}",
		"missing.json":                  "lanes: {geojson: missing.json}",
		"walkers need lanes":            "templates: {a: {traits: {walker: {}, motion: {}}}}",
		`needs the fragment "velocity"`: "{templates: {a: {traits: {walker: {}}}}, lanes: {lines: [{points: [[0, 5], [10, 5]]}]}}",
	}, crowd.Install)
}
