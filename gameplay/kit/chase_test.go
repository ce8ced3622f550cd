package kit_test

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/gameplay/internal/gametest"
	"github.com/throng-sim/throng/gameplay/kit"
	"github.com/throng-sim/throng/gameplay/motion"
	"github.com/throng-sim/throng/shard/space"
	"github.com/throng-sim/throng/throngtest"
)

// hunt has a wall along the border from y = 0 to 20, a closed pen, and a yard whose only gap is in its north side.
const hunt = `
ground:
  obstacles:
    - [[49.5, 0], [50.5, 0], [50.5, 20], [49.5, 20]]
    - [[[10, 60], [18, 60], [18, 68], [10, 68]], [[11, 61], [17, 61], [17, 67], [11, 67]]]
    - [[70, 60], [80, 60], [80, 68], [78, 68], [78, 67], [79, 67], [79, 61], [71, 61], [71, 67], [76.5, 67], [76.5, 68], [70, 68]]
state_trees:
  dog:
    states:
      idle: {transitions: [{on: perception.seen, to: go}]}
      go: {tasks: [chase: {within: 1}], transitions: [{on: succeeded, to: won}, {on: failed, to: lost}]}
      won: {}
      lost: {}
  hare:
    states:
      idle: {transitions: [{on: perception.seen, to: go}]}
      go: {tasks: [flee: {distance: 12}], transitions: [{on: succeeded, to: won}, {on: failed, to: lost}]}
      won: {}
      lost: {}
templates:
  cat: {traits: {motion: {}, appearance: {kind: cat}}}
  dog: {traits: {motion: {}, navigator: {speed: 2}, perception: {range: 15, field_of_view: 200}, state_tree: {name: dog}}}
  hare: {traits: {motion: {}, navigator: {speed: 2}, perception: {range: 8}, state_tree: {name: hare}}}
`

func apart(w *throngtest.World, e ecs.Entity, p space.Position) float64 {
	at := throngtest.Get[space.Position](w, e)
	return math.Hypot(at.X-p.X, at.Y-p.Y)
}

func TestAChaseCatchesWhatRunsOverABorder(t *testing.T) {
	w := gametest.World(t, hunt, kit.Install)
	dog, cat := w.Spawn("dog", space.Position{X: 40, Y: 40}), w.Spawn("cat", space.Position{X: 46, Y: 40}, motion.Velocity{X: 0.8, Y: 0.6})
	w.StepUntil(120, inState(w, dog, "won"))
	if at := throngtest.Get[space.Position](w, cat); apart(w, dog, at) > 1.4 || at.X < 50 {
		t.Errorf("the cat is at %v, and the dog %v away", at, apart(w, dog, at))
	}
	if lines := w.Explain(dog); !slices.Contains(lines, fmt.Sprint("sees: cat, entity ", uint64(cat))) {
		t.Errorf("the dog is explained as %q", lines)
	}
	w.AssertDeterministic()
}

func TestAChaseGoesToWhereItLastSawItsQuarry(t *testing.T) {
	last := space.Position{X: 50, Y: 21}
	for want, hideout := range map[string]space.Position{"lost": {X: 90, Y: 5}, "won": {X: 55, Y: 19}} {
		w := gametest.World(t, hunt, kit.Install)
		dog, cat := w.Spawn("dog", space.Position{X: 44, Y: 12}), w.Spawn("cat", last)
		w.StepUntil(8, inState(w, dog, "go"))
		w.Set(cat, hideout)
		w.StepUntil(150, inState(w, dog, want))
		if want == "lost" && apart(w, dog, last) > 0.5 || want == "won" && apart(w, dog, hideout) > 1 {
			t.Errorf("the dog has %s at %v", want, throngtest.Get[space.Position](w, dog))
		}
	}
}

func TestFlight(t *testing.T) {
	for name, c := range map[string]struct {
		hare, cat space.Position
		want      string
	}{
		"over a border":             {space.Position{X: 46, Y: 40}, space.Position{X: 42, Y: 40}, "won"},
		"from the same spot":        {space.Position{X: 46, Y: 40}, space.Position{X: 46, Y: 40}, "won"},
		"along a wall":              {space.Position{X: 48, Y: 5}, space.Position{X: 44, Y: 5}, "won"},
		"along the world's edge":    {space.Position{X: 1, Y: 30}, space.Position{X: 4, Y: 30}, "won"},
		"through a gap out of view": {space.Position{X: 74, Y: 66.5}, space.Position{X: 74, Y: 62}, "won"},
		"into a corner":             {space.Position{X: 14, Y: 64}, space.Position{X: 12, Y: 62}, "lost"},
	} {
		t.Run(name, func(t *testing.T) {
			w := gametest.World(t, hunt, kit.Install)
			hare := w.Spawn("hare", c.hare)
			w.Spawn("cat", c.cat)
			w.StepUntil(120, inState(w, hare, c.want))
			if d := apart(w, hare, c.cat); c.want == "won" && d < 12 || d < 6 {
				t.Errorf("it has %s at %v", c.want, throngtest.Get[space.Position](w, hare))
			}
		})
	}
}

func TestAHuntIsTheSameOnAnyGrid(t *testing.T) {
	scenario := hunt + `  stray: {extends: dog, traits: {appearance: {kind: dog}, perception: {look_for: [hare]}}}
  game: {extends: hare, traits: {appearance: {kind: hare}, perception: {look_for: [dog]}}}
spawn: [{templates: {stray: 1, game: 3}, count: 16, in: {box: {min: [35, 21], max: [65, 40]}}}]
`
	throngtest.AssertSameOnAnyGrid(t, gametest.Simulation(kit.Install), throngtest.Options{Scenario: scenario}, func(w *throngtest.World) {
		w.Step(45)
		if w.Stats()["states.hare.won"] == uint64(0) {
			t.Errorf("no hare has got away: %v", w.Stats())
		}
	})
}
