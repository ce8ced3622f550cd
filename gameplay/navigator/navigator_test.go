package navigator_test

import (
	"encoding/json"
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/gameplay/internal/gametest"
	"github.com/throng-sim/throng/gameplay/kit"
	"github.com/throng-sim/throng/gameplay/navigator"
	"github.com/throng-sim/throng/shard/space"
	"github.com/throng-sim/throng/signals"
	"github.com/throng-sim/throng/throngtest"
)

// errands adds templates that go to a place, and are then "there" or "lost". Each has a tree of its own name.
func (s scene) errands(traits string, goals ...xy) scene {
	for i, goal := range goals {
		s.trees += fmt.Sprintf("\n  to%d: {states: {go: {tasks: [{navigate: {to: [%v, %v]}}], transitions: [{on: succeeded, to: there}, {on: failed, to: lost}]}, there: {}, lost: {}}}", i, goal.x, goal.y)
		s.more += fmt.Sprintf("\n  to%d: {traits: {motion: {}, navigator: {}, state_tree: {name: to%[1]d}, %s}}", i, traits)
	}
	return s
}

// count returns how many are in a state of any tree.
func count(w *throngtest.World, state string) (n int) {
	for name, value := range w.Stats() {
		if strings.HasPrefix(name, "states.") && strings.HasSuffix(name, "."+state) {
			var part int
			_, _ = fmt.Sscan(fmt.Sprint(value), &part)
			n += part
		}
	}
	return n
}

// until steps until so many are in a state, and checks the walls on the way.
func (s scene) until(t *testing.T, w *throngtest.World, seconds float64, state string, n int) {
	t.Helper()
	for start := w.Tick(); count(w, state) != n; s.checkClear(t, w) {
		if w.Step(5); float64(w.Tick()-start) > seconds*s.rate() {
			t.Fatalf("after %v s, %d are %s, want %d: %v", seconds, count(w, state), state, n, w.Stats())
		}
	}
}

// twoRooms has a wall on the border, with a gap in the south and a door in the north.
func twoRooms(spawn ...string) scene {
	return scene{
		size: [2]float64{30, 20}, walls: []rect{{14.9, 0, 15.1, 2}, {14.9, 3, 15.1, 15}, {14.9, 16, 15.1, 20}},
		doors: "{north: {line: [[15, 15], [15, 16]]}, south: {line: [[15, 2], [15, 3]]}}", spawn: spawn,
	}.errands("", xy{25, 15}, xy{5, 15})
}

func switchDoor(t *testing.T, w *throngtest.World, door, state string) {
	t.Helper()
	if err := w.Send("ground.switch", json.RawMessage(fmt.Sprintf(`{"door": %q, "state": %q}`, door, state))); err != nil {
		t.Fatal(err)
	}
}

func TestACrowdWithOneGoalGathersRoundIt(t *testing.T) {
	s := twoRooms(block("to0", 100, rect{2, 5, 12, 15}))
	w := s.start(t)
	s.until(t, w, 150, "there", 100)
	w.Step(20)
	for e, at := range throngtest.All[space.Position](w) {
		if math.Hypot(at.X-25, at.Y-15) > 7 {
			t.Errorf("%v has stopped at %v", e, at)
		}
		for other, near := range throngtest.All[space.Position](w) {
			if distance := math.Hypot(at.X-near.X, at.Y-near.Y); other != e && distance < 0.38 {
				t.Fatalf("two bodies are %.2f m apart", distance)
			}
		}
	}
}

func TestOpposingCrowdsGetThroughOneDoor(t *testing.T) {
	s := twoRooms(block("to0", 30, rect{8, 12, 14, 18}), block("to1", 30, rect{16, 12, 22, 18}))
	w := s.start(t)
	s.until(t, w, 200, "there", 60)
	t.Log(w.Tick())
}

func TestThoseWhoStartOnOnePointOrInAWallComeOut(t *testing.T) {
	s := twoRooms("{template: to0, count: 20, in: {circle: {centre: [15, 9]}}}")
	s.until(t, s.start(t), 60, "there", 20)
}

func TestAClosedDoorIsWalkedRound(t *testing.T) {
	s := twoRooms(block("to0", 1, rect{4, 15, 5, 16}))
	w := s.start(t)
	w.Step(30)
	switchDoor(t, w, "north", "closed")
	e := gametest.Only[navigator.Agent](t, w)
	w.StepUntil(300, func() bool { return throngtest.Get[space.Position](w, e).X > 15 })
	if at := throngtest.Get[space.Position](w, e); at.Y > 3 {
		t.Errorf("it has passed the wall at %v", at)
	}
	s.until(t, w, 30, "there", 1)
	w.AssertDeterministic()
}

func TestNoRouteIsToldWhenTheLastDoorCloses(t *testing.T) {
	s := twoRooms(block("to0", 5, rect{4, 5, 6, 16}))
	w := s.start(t)
	w.Step(30)
	switchDoor(t, w, "north", "closed")
	switchDoor(t, w, "south", "closed")
	s.until(t, w, 30, "lost", 5)
}

func TestEachRoomHasItsOwnDoorsAndBodies(t *testing.T) {
	s := twoRooms()
	s.world = "rooms: true"
	s.trees += "\n  porter: {states: {lock: {tasks: [{door: {close: north}}, {door: {close: south}}]}}}"
	s.more += "\n  porter: {traits: {motion: {}, state_tree: {name: porter}}}"
	w := s.start(t)
	locked, free := space.Room{Key: signals.NameKey("locked")}, space.Room{Key: signals.NameKey("free")}
	w.Spawn("porter", locked)
	var all []ecs.Entity
	for _, room := range []space.Room{locked, free, {}} {
		all = append(all, w.Spawn("to0", room, space.Position{X: 5, Y: 5}))
	}
	s.until(t, w, 40, "there", 2)
	if throngtest.Get[space.Position](w, all[0]).X > 15 || count(w, "lost") != 1 {
		t.Error("the locked room's doors were passed")
	}
	w.AssertDeterministic()
}

// maze has more corners on its one way than a navigator keeps, and more triangles than a first search may enter.
func maze() scene {
	s := scene{size: [2]float64{62, 6}}
	for i := range 28 {
		x, y := float64(3+2*i), float64(i%2*2)
		s.walls = append(s.walls, rect{x, y, x + 0.1, y + 4})
	}
	return s
}

func TestALongWayIsFollowedAtAnyLevelOfDetail(t *testing.T) {
	for _, traits := range []string{"", "lod: {}"} {
		s := maze().errands(traits, xy{61, 3})
		s.spawn, s.tickRate = []string{block("to0", 3, rect{0, 0, 2, 6})}, 30
		w := s.start(t)
		s.until(t, w, 240, "there", 3)
		t.Log(float64(w.Tick()) / 30)
	}
}

func TestAGoalInAWallIsApproached(t *testing.T) {
	s := scene{size: [2]float64{30, 20}, walls: []rect{{18, 5, 28, 15}}, spawn: []string{block("to0", 1, rect{1, 1, 2, 2})}}.errands("", xy{26, 10})
	w := s.start(t)
	s.until(t, w, 40, "there", 1)
	if at := throngtest.Get[space.Position](w, gametest.Only[navigator.Agent](t, w)); math.Hypot(at.X-28.2, at.Y-10) > 0.2 {
		t.Errorf("it stands at %v", at)
	}
}

func roamers(s scene, count int) scene {
	s.trees += "\n  roam: {states: {go: {tasks: [{navigate: {within: 25}}]}}}"
	s.more += "\n  roamer: {traits: {motion: {}, navigator: {spread: 0.3}, state_tree: {name: roam}}}"
	s.spawn = append(s.spawn, fmt.Sprintf("{template: roamer, count: %d, in: ground}", count))
	return s
}

func TestPathsAreTheSameOnAnyGridThroughASplitAndAMovingWall(t *testing.T) {
	s := roamers(maze(), 80)
	s.world, s.doors = "identity: true, split: {above: 30, max_shards: 32}", "{gate: {line: [[31, 4], [31, 6]]}}"
	moved := s
	moved.walls = append([]rect{{20, 1, 28, 3}}, s.walls[1:]...)
	throngtest.AssertSameOnAnyGrid(t, gametest.Simulation(kit.Install), throngtest.Options{Scenario: s.String()}, func(w *throngtest.World) {
		w.Step(40)
		switchDoor(t, w, "gate", "closed")
		w.Step(20)
		if _, err := w.Revise(throngtest.Revision{Set: []string{"ground.obstacles=" + list(moved.walls)}}); err != nil {
			t.Fatal(err)
		}
		for range 60 {
			w.Step(1)
			moved.checkClear(t, w)
		}
	})
}

func TestGroundComesToALivingWorldAndGoes(t *testing.T) {
	const bare = "world: {size: [30, 20]}\ntemplates: {p: {traits: {motion: {}}}}\nspawn: [{template: p, count: 3}]"
	w := gametest.World(t, bare, kit.Install)
	s := twoRooms("{template: p, count: 3}", block("to0", 5, rect{4, 5, 6, 16}))
	s.more += "\n  p: {traits: {motion: {}}}"
	for _, scenario := range []string{s.String(), bare} {
		w.Step(20)
		if _, err := w.Revise(throngtest.Revision{Scenario: scenario}); err != nil {
			t.Fatal(err)
		}
	}
	if w.Step(20); w.Len() != 8 {
		t.Errorf("%d entities are left", w.Len())
	}
}

func TestMistakes(t *testing.T) {
	const person = "\ntemplates: {p: {traits: {motion: {}, navigator: {}, state_tree: {name: t}}}}"
	gametest.Refuses(t, map[string]string{
		`unknown exit "west"; there are none`: "state_trees: {t: {states: {a: {tasks: [{navigate: {exit: west}}]}}}}" + person,
		`needs exactly one of`:                "state_trees: {t: {states: {a: {tasks: [{navigate: {}}]}}}}" + person,
		`unknown door "x"`:                    "state_trees: {t: {states: {a: {tasks: [{door: {open: x}}]}}}}" + person,
		`needs the trait "navigator"`:         "{state_trees: {t: {states: {a: {tasks: [leave]}}}}, templates: {p: {traits: {state_tree: {name: t}}}}}",
		`speed must be above spread`:          "templates: {p: {traits: {motion: {}, navigator: {spread: 2}}}}",
		`needs the fragment "motion.limits"`:  "templates: {p: {traits: {navigator: {}}}}",
	}, kit.Install)
}
