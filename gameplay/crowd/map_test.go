package crowd_test

import (
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/throng-sim/throng/gameplay/crowd"
	"github.com/throng-sim/throng/gameplay/internal/gametest"
	"github.com/throng-sim/throng/gameplay/kit"
	"github.com/throng-sim/throng/shard"
	"github.com/throng-sim/throng/shard/space"
	"github.com/throng-sim/throng/throngtest"
)

func way(properties, coordinates string) string {
	return `{"type": "Feature", "properties": {` + properties + `}, "geometry": {"type": "LineString", "coordinates": ` + coordinates + "}}"
}

// mapWorld returns a world with a map and some more keys of the section "lanes", and the warnings about it.
func mapWorld(t *testing.T, keys string, features ...string) (*throngtest.World, string) {
	t.Helper()
	dir := t.TempDir()
	text := `{"type": "FeatureCollection", "features": [` + strings.Join(features, ",\n") + "]}"
	if err := os.WriteFile(filepath.Join(dir, "map.json"), []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	var config *shard.Config
	w := throngtest.New(t, gametest.Simulation(crowd.Install, func(c *shard.Config) error { config = c; return nil }), throngtest.Options{
		File: filepath.Join(dir, "scenario.yaml"), Scenario: walker + "lanes: {geojson: map.json, units: world, " + keys + "}", Unchecked: true,
	})
	return w, crowd.Warnings(config)
}

// gets reports whether a new walker gets from one place to another within some ticks.
func gets(w *throngtest.World, ticks int, fromX, fromY, toX, toY float64) bool {
	e := w.Spawn("a", space.Position{X: fromX, Y: fromY})
	defer w.Destroy(e)
	w.Signal("crowd.order", e, crowd.To(space.Position{X: toX, Y: toY}))
	w.Step(2)
	for ; ticks > 0 && throngtest.Get[crowd.Walker](w, e).Walking(); ticks -= 10 {
		w.Step(10)
	}
	at := throngtest.Get[space.Position](w, e)
	return math.Hypot(at.X-toX, at.Y-toY) < 2
}

func TestTagsSayWhoWalksWhereAndWhichWay(t *testing.T) {
	const both, east, west, neither = "true true", "true false", "false true", "false false"
	for want, all := range map[string][]string{
		both: {
			`"oneway": "yes"`, `"oneway": "-1", "highway": "footway"`, `"oneway:foot": "no", "oneway": "yes", "highway": "steps"`, `"conveying": "reversible"`,
			`"access": "no", "foot": "designated"`, `"access": "destination"`, `"highway": "motorway", "foot": "yes"`, `"railway": "platform"`,
			`"railway": "abandoned", "highway": "path"`, `"foot": NaN, "building": "no"`,
		},
		east: {
			`"oneway:foot": "yes"`, `"one_way": true`, `"one_way": 1`, `"oneway:foot": "True"`, `"foot:backward": "no"`, `"conveying": "forward"`,
			`"highway": "steps", "oneway": "yes"`, `"tags": {"oneway:foot": "yes"}`,
		},
		west: {`"oneway:foot": "-1"`, `"oneway:foot": -1`, `"one_way": "reverse"`, `"foot:forward": "no"`, `"conveying": "backward"`},
		neither: {
			`"foot": "no"`, `"foot": "use_sidepath"`, `"access": "private"`, `"access": "yes", "foot": "private"`, `"access": ["yes", "no"]`,
			`"highway": "motorway"`, `"motorroad": "yes"`, `"highway": "construction", "foot": "yes"`, `"waterway": "river"`, `"barrier": "fence"`,
			`"route": "ferry", "foot": "yes"`, `"foot:forward": "no", "foot:backward": "no"`, `"other_tags": "\"foot\"=>\"no\""`,
		},
	} {
		for _, tags := range all {
			w, warnings := mapWorld(t, "", way("", "[[10, 10], [12, 10]]"), way(tags, "[[12, 10], [14, 10]]"), way("", "[[14, 10], [16, 10]]"))
			if got := fmt.Sprint(gets(w, 50, 11, 10, 15, 10), gets(w, 50, 15, 10, 11, 10)); got != want || strings.Contains(warnings, "map.json:2: left out") != (want == neither) {
				t.Errorf("%s: east and west are %s, want %s; the warnings are %s", tags, got, want, warnings)
			}
		}
	}
	private := []string{way("", "[[10, 10], [12, 10]]"), way(`"name": "Drive", "access": "private"`, "[[12, 10], [20, 10]]")}
	for keys, want := range map[string]bool{"gates: {Drive: {}}": false, "ignore_access: true": true} {
		if w, _ := mapWorld(t, keys, private...); gets(w, 80, 11, 10, 19, 10) != want {
			t.Errorf("with %s, want a way along the private drive: %v", keys, want)
		}
	}
}

func TestLengthsAsMapsWriteThem(t *testing.T) {
	for text, want := range map[string]float64{
		"2": 2, "4,5 m": 4.5, "3m": 3, "1e1": 10, "2 Metres": 2, "150 cm": 1.5, "0.002 km": 2, "10 ft": 3.048, `6'6"`: 1.9812, `10'`: 3.048, `12' 6"`: 3.81,
		"narrow": 0, "2 yards": 0, "1-2": 0, "": 0,
	} {
		if got := crowd.Metres(text); math.Abs(got-want) > 1e-9 {
			t.Errorf("%q is %v m, want %v", text, got, want)
		}
	}
}

func TestAWayGoesByEachOfItsNames(t *testing.T) {
	for _, name := range []string{`["Quay", "1234567"]`, `[1234567, "Quay"]`, `"Quay; 1234567"`, `"['Quay', '1234567']"`, `1234567`} {
		w, _ := mapWorld(t, `gates: {"1234567": {shut: true}}`, way("", "[[10, 10], [15, 10]]"), way(`"name": `+name, "[[15, 10], [18, 10]]"), way("", "[[18, 10], [22, 10]]"))
		if gets(w, 80, 11, 10, 21, 10) {
			t.Errorf("the way called %s is not shut", name)
		}
		if err := w.Send("crowd.switch", switchTo("1234567", "open")); err != nil || !gets(w, 80, 11, 10, 21, 10) {
			t.Errorf("the way called %s does not open: %v", name, err)
		}
	}
	w, _ := mapWorld(t, "", way(`"name": "Quay"`, "[[10, 10], [15, 10]]"), way(`"name": ["Quay", "Pier"]`, "[[15, 10], [18, 10]]"))
	if _, end := travel(w, w.Spawn("a", space.Position{X: 10, Y: 10}), crowd.ToLane(2)); end.X < 14.5 {
		t.Errorf("a walk to the pier ends at %v", end)
	}
}

func TestWhichLinesOfAMapAreJoined(t *testing.T) {
	street := way("", "[[10, 10, 0], [14, 10, 0], [20, 10, 0]]")
	for _, c := range []struct {
		name, keys string
		side       []string
		want       bool
	}{
		{"an end on the street", "", []string{way("", "[[16, 10], [16, 15]]")}, true},
		{"two ends on it", "", []string{way("", "[[16, 5], [16, 10]]"), way("", "[[16, 10], [16, 15]]")}, true},
		{"the end of a bridge on it", "", []string{way(`"bridge": "yes"`, "[[16, 10], [16, 15]]")}, true},
		{"two parts of a bridge over it", "", []string{way(`"layer": 1`, "[[16, 5], [16, 10]]"), way(`"layer": 1`, "[[16, 10], [16, 15]]")}, false},
		{"a crossing without a point", "join: 1", []string{way("", "[[16, 5], [16, 15]]")}, false},
		{"a shared point", "", []string{way("", "[[14, 5], [14, 10], [16, 15]]")}, true},
		{"a tunnel under a point", "", []string{way(`"tunnel": "yes"`, "[[14, 5], [14, 10], [16, 15]]")}, false},
		{"a higher altitude", "", []string{way("", "[[14, 5, 6], [14, 10, 6], [16, 15, 6]]")}, false},
		{"a gap", "", []string{way("", "[[16, 10.8], [16, 15]]")}, false},
		{"a gap that is too wide", "join: 0.7", []string{way("", "[[16, 10.8], [16, 15]]")}, false},
		{"a gap that is closed", "join: 1", []string{way("", "[[16, 10.8], [16, 15]]")}, true},
		{"an end beyond the street", "join: 1", []string{way("", "[[16, 15], [16, 9.2]]")}, true},
		{"a gap to a written lane", "join: 1, lines: [{points: [[20.5, 10.5], [16, 15]]}]", nil, true},
	} {
		w, warnings := mapWorld(t, c.keys, append(c.side, street)...)
		if gets(w, 150, 11, 10, 16, 15) != c.want || gets(w, 150, 16, 15, 11, 10) != c.want || strings.Contains(warnings, "in 2 pieces") == c.want {
			t.Errorf("%s: want a route: %v; the warnings are %s", c.name, c.want, warnings)
		}
	}
}

func TestStreetsDrawnByHandAreJoinedIntoOnePiece(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	near := func(x, y int) string {
		return fmt.Sprintf("[%v, %v]", float64(34+8*x)+0.6*random.Float64(), float64(34+8*y)+0.6*random.Float64())
	}
	var streets []string
	for i := range 20 {
		x, y := i%4, i/4
		streets = append(streets, way("", "["+near(x, y)+", "+near(x+1, y)+"]"), way("", "["+near(y, x)+", "+near(y, x+1)+"]"))
	}
	if _, warnings := mapWorld(t, "", streets...); !strings.Contains(warnings, "pieces") {
		t.Errorf("without lanes.join, the warnings are %s", warnings)
	}
	w, warnings := mapWorld(t, "join: 1", streets...)
	if warnings != "[]" {
		t.Errorf("the warnings are %s", warnings)
	}
	for range 8 {
		x, y, toX, toY := float64(random.IntN(4)), float64(random.IntN(5)), float64(random.IntN(4)), float64(random.IntN(5))
		ticks := 40*int(max(math.Abs(x-toX), 1)+math.Abs(y-toY))*13/10 + 20 // A block takes 40.
		if !gets(w, ticks, 38+8*x, 34.3+8*y, 38+8*toX, 34.3+8*toY) {
			t.Errorf("from block %v, %v to %v, %v takes more than %d ticks", x, y, toX, toY, ticks)
		}
	}
}

// Points of a coarse lattice, a little off, make every kind of near miss, overlap and sharp turn.
func TestNobodyIsStuckOnATangleOfLines(t *testing.T) {
	for seed := range uint64(*tangles) {
		random := rand.New(rand.NewPCG(seed, 3))
		coordinate := func() float64 {
			return 44 + 3*float64(random.IntN(5)) + []float64{0, 0, 0.03, 0.08, 0.6}[random.IntN(5)]
		}
		var ways []string
		for range 12 {
			var points []string
			for range 2 + random.IntN(3) {
				points = append(points, fmt.Sprintf("[%v, %v, %d]", coordinate(), coordinate(), 5*(random.IntN(8)/7)))
			}
			ways = append(ways, way(fmt.Sprintf(`"width": %v`, []float64{0.3, 1, 2, 3, 6}[random.IntN(5)]), "["+strings.Join(points, ", ")+"]"))
		}
		w, _ := mapWorld(t, "join: 1", ways...)
		e := w.Spawn("a", space.Position{X: 50, Y: 50})
		for range 5 {
			w.Signal("crowd.order", e, crowd.To(space.Position{X: coordinate(), Y: coordinate()}))
			w.Step(2)
			for began := w.Tick(); throngtest.Get[crowd.Walker](w, e).Walking(); w.Step(20) {
				if w.Tick() > began+800 {
					t.Fatalf("with seed %d, the walker is stuck at %v: %+v", seed, throngtest.Get[space.Position](w, e), throngtest.Get[crowd.Walker](w, e))
				}
			}
		}
	}
}

var tangles = flag.Int("tangles", 10, "the `number` of random maps to walk on")

func TestThoseWhoRoamKeepOutOfOneWayDeadEnds(t *testing.T) {
	var config *shard.Config
	w := throngtest.New(t, gametest.Simulation(kit.Install, func(c *shard.Config) error { config = c; return nil }), throngtest.Options{Unchecked: true, Scenario: `
lanes:
  lines:
    - {name: ring, points: [[42, 40], [52, 40], [52, 50], [42, 50], [42, 40]], one_way: true}
    - {points: [[52, 40], [58, 40]], one_way: true}
    - {points: [[58, 40], [58, 45]]}
state_trees: {t: {states: {roam: {tasks: [{walk: {within: 30}}]}}}}
templates: {p: {traits: {motion: {}, walker: {}, state_tree: {name: t}}}}
spawn: [{template: p, count: 15, in: {lanes: [ring]}}]`})
	w.Step(600)
	for e, walker := range throngtest.All[crowd.Walker](w) {
		if walker.Lane != 1 {
			t.Errorf("a walker is at %v", throngtest.Get[space.Position](w, e))
		}
	}
	if speed, warnings := w.Stats()["motion.speed"].(float64), crowd.Warnings(config); speed < 0.9 || !strings.Contains(warnings, "[52.0, 40.0]") {
		t.Errorf("the speed is %v, and the warnings are %s", speed, warnings)
	}
}
