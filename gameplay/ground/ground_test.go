package ground_test

import (
	"encoding/json"
	"math"
	"os"
	"path/filepath"
	"testing"

	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/gameplay/ground"
	"github.com/throng-sim/throng/gameplay/internal/gametest"
	"github.com/throng-sim/throng/gameplay/motion"
	"github.com/throng-sim/throng/shard"
	"github.com/throng-sim/throng/shard/space"
	"github.com/throng-sim/throng/throngtest"
)

// A wall of 1 cm on the border has a door, and a building has a courtyard.
const yard = `
ground:
  obstacles:
    - [[50, 0], [50.01, 0], [50.01, 80], [50, 80]]
    - [[50, 82], [50.01, 82], [50.01, 100], [50, 100]]
    - [[[10, 10], [30, 10], [30, 30], [10, 30]], [[15, 15], [25, 15], [25, 25], [15, 25]]]
  doors: {gate: {line: [[50, 80], [50, 82]]}}
  radii: [0.5, 1.5]
templates:
  ball: {traits: {motion: {max_speed: 100}, solid: {}}}
`

func at(x, y float64) space.Position { return space.Position{X: x, Y: y} }

func near(a, b space.Position) bool { return math.Hypot(a.X-b.X, a.Y-b.Y) < 0.01 }

// watched starts a world, and returns a function that steps it and gives the ground as a processor has seen it.
func watched(t *testing.T, scenario string, hooks ...gametest.Hook) (*throngtest.World, func() ground.View) {
	t.Helper()
	var view ground.View
	w := gametest.World(t, scenario, append(hooks, func(c *shard.Config) error {
		c.Processor("look", func(p *ecs.Processor) {
			walls := ground.Watch(c, p)
			p.Run(func(ctx *ecs.Context) {
				if shard.ID(ctx) == 0 {
					view = walls.View(ctx)
				}
			})
		})
		return nil
	})...)
	return w, func() ground.View { w.Step(2); return view }
}

func TestQueries(t *testing.T) {
	_, look := watched(t, yard, ground.Install)
	v := look()
	if v.Sees(at(40, 50), at(60, 50)) || !v.Sees(at(40, 81), at(60, 81)) || !v.Sees(at(16, 16), at(24, 24)) || v.Sees(at(12, 12), at(12, 13)) {
		t.Error("sight is wrong")
	}
	if !v.Clear(at(40, 81), at(60, 81), 0.3) || v.Clear(at(40, 81), at(60, 81), 1) {
		t.Error("the door fits the wrong bodies")
	}
	if got := v.Nearest(space.Position{X: 11, Y: 20, Z: 3}, 0.5); !near(got, at(9.5, 20)) || got.Z != 3 {
		t.Errorf("the nearest place is %v", got)
	}
	if got := v.Slide(at(45, 50), at(55, 53), 0.5); !near(got, at(49.5, 53)) {
		t.Errorf("a slide ends at %v", got)
	}
	corners, length, found := v.Path(make([]space.Position, 8), at(40, 50), at(60, 50), 0.5)
	if !found || length < 63.3 || length > 65 || !near(corners[len(corners)-1], at(60, 50)) {
		t.Errorf("the path is %v, of %v m", corners, length)
	}
	if first, same, _ := v.Path(make([]space.Position, 1), at(40, 50), at(60, 50), 0.5); len(first) != 1 || first[0] != corners[0] || same != length {
		t.Errorf("a short slice gets %v", first)
	}
	for _, goal := range []space.Position{at(20, 20), at(60, 50)} {
		if _, _, found := v.Path(nil, at(40, 50), goal, 1.5); found {
			t.Errorf("a wide body finds a way to %v", goal)
		}
	}
}

func TestWithoutGroundNothingIsInTheWay(t *testing.T) {
	_, look := watched(t, "")
	v := look()
	if _, length, found := v.Path(nil, at(0, 0), at(3, 4), 1); !v.Sees(at(0, 0), at(9, 9)) || !found || length != 5 || v.Slide(at(0, 0), at(1, 1), 1) != at(1, 1) {
		t.Error("something is")
	}
}

func TestAFastBodySlidesAlongAThinWallAndAJumpPassesIt(t *testing.T) {
	w := gametest.World(t, yard, ground.Install)
	ball := w.Spawn("ball", at(45, 40), motion.Velocity{X: 90, Y: 10})
	w.Step(10)
	if got := throngtest.Get[space.Position](w, ball); got.X > 49.8 || got.Y < 49 {
		t.Errorf("the ball is at %v", got)
	}
	w.Set(ball, at(70, 40), motion.Velocity{})
	if w.Step(2); throngtest.Get[space.Position](w, ball) != at(70, 40) {
		t.Error("a jump was stopped")
	}
}

func TestASwitchedDoorStaysSoThroughRevisions(t *testing.T) {
	w, look := watched(t, yard, ground.Install)
	ball := w.Spawn("ball", at(49.95, 81))
	if err := w.Send("ground.switch", json.RawMessage(`{"door": "gate", "state": "closed"}`)); err != nil {
		t.Fatal(err)
	}
	if v := look(); !v.Closed(0) || v.Sees(at(40, 81), at(60, 81)) || throngtest.Get[space.Position](w, ball).X > 49.8 {
		t.Fatal("the closed door is open, or has the ball in it")
	}
	if _, err := w.Revise(throngtest.Revision{Set: []string{"world.shards=[3, 2]", "ground.doors={a: {line: [[1, 1], [2, 2]]}, gate: {line: [[50, 80], [50, 82]]}}"}}); err != nil {
		t.Fatal(err)
	}
	w.Set(ball, at(55, 81), motion.Velocity{X: -20})
	w.Step(10)
	if v := look(); v.Sees(at(40, 81), at(60, 81)) || !v.Sees(at(1, 2), at(2, 1)) || throngtest.Get[space.Position](w, ball).X < 50 {
		t.Error("the switch has not kept to its door")
	}
	if err := w.Send("ground.switch", json.RawMessage(`{"door": "b", "state": "open"}`)); err == nil {
		t.Error("an unknown door was switched")
	}
}

func TestSpawningOnTheGroundAvoidsWallsAndCourtyards(t *testing.T) {
	w := gametest.World(t, "ground: {obstacles: [[[[10, 10], [60, 10], [60, 60], [10, 60]], [[15, 15], [55, 15], [55, 55], [15, 55]]]]}\n"+
		"templates: {p: {traits: {motion: {}, solid: {}}}}\nspawn: [{template: p, count: 1000, in: ground}]", ground.Install)
	east := 0
	for _, p := range throngtest.All[space.Position](w) {
		if p.X > 10 && p.X < 60 && p.Y > 10 && p.Y < 60 {
			t.Fatalf("one starts at %v", p)
		}
		if p.X > 60 {
			east++
		}
	}
	if east < 480 || east > 590 { // 8 in 15
		t.Errorf("%d start in the east", east)
	}
}

func TestAMapsBuildingsAreWallsAndItsParksAreNot(t *testing.T) {
	path := filepath.Join(t.TempDir(), "map.geojson")
	const text = `{"type": "FeatureCollection", "features": [
{"type": "Feature", "properties": {"building": "house"}, "geometry": {"type": "Polygon", "coordinates": [[[10, 10], [20, 10], [20, 20], [10, 10]]]}},
{"type": "Feature", "properties": {"building": "yes"}, "geometry": {"type": "LineString", "coordinates": [[30, 10], [40, 10], [40, 20], [30, 10]]}},
{"type": "Feature", "properties": {"building": "no"}, "geometry": {"type": "Polygon", "coordinates": [[[50, 10], [60, 10], [60, 20], [50, 10]]]}},
{"type": "Feature", "properties": {"leisure": "park"}, "geometry": {"type": "Polygon", "coordinates": [[[70, 10], [80, 10], [80, 20], [70, 10]]]}}]}`
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	_, look := watched(t, "ground: {units: world, geojson: '"+path+"'}", ground.Install)
	for x, open := range map[float64]bool{15: false, 35: false, 55: true, 75: true} {
		if look().Sees(at(x, 5), at(x, 25)) != open {
			t.Errorf("at x = %v, want open: %v", x, open)
		}
	}
	if _, look := watched(t, "ground: {units: world, unmarked_obstacles: true, geojson: '"+path+"'}", ground.Install); look().Sees(at(75, 5), at(75, 25)) {
		t.Error("with unmarked_obstacles, the park is open")
	}
}

func TestMistakes(t *testing.T) {
	gametest.Refuses(t, map[string]string{
		"at least three points":                     "ground: {obstacles: [[[1, 1], [2, 2]]]}",
		"give a wall some thickness":                "ground: {obstacles: [[[1, 1], [2, 2], [3, 3]]]}",
		"not within 250000 m":                       "ground: {walkable: [[[1, 1], [2, 3e9], [3, 3]]]}",
		"no ground where a body of radius 0 fits":   "ground: {walkable: [[[-1, -1], [-2, -5], [-3, -3]]]}",
		"no ground where a body of radius 0.2 fits": "{ground: {walkable: [[[1, 1], [1.3, 1], [1, 9]]]}, templates: {p: {traits: {motion: {}, solid: {}}}}}",
		"two different points":                      "ground: {doors: {d: {shut: true}}}",
		"outside the world":                         "ground: {exits: {e: [[1, 1], [1, 101]]}}",
		"can serve 8 radii":                         "ground: {radii: [1, 2, 3, 4, 5, 6, 7, 8, 9]}",
		"cannot wrap":                               "{ground: {}, world: {wrap: true}}",
	}, ground.Install)
}
