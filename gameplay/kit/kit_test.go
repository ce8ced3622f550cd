package kit_test

import (
	"math"
	"testing"

	"github.com/throng-sim/throng/gameplay/attributes"
	"github.com/throng-sim/throng/gameplay/internal/gametest"
	"github.com/throng-sim/throng/gameplay/kit"
	"github.com/throng-sim/throng/gameplay/motion"
	"github.com/throng-sim/throng/gameplay/statetree"
	"github.com/throng-sim/throng/shard/space"
	"github.com/throng-sim/throng/throngtest"
)

func TestAScenarioAloneDefinesAWorld(t *testing.T) {
	w := gametest.World(t, `
lanes: {lines: [{name: road, points: [[40, 10], [60, 10]]}, {name: island, points: [[0, 90], [9, 90]]}]}
attributes: {d: {pace: 1, coins: 0}}
state_trees:
  errand:
    states:
      lost: {tasks: [walk: {lane: island}], transitions: [{on: failed, to: hurry}]}
      hurry: {tasks: [walk: {to: [58, 10]}, modify: {attribute: pace, multiply: 1.5}], transitions: [to: earn]}
      earn:
        tasks: [change: {attribute: coins, by: 2}, wait: 500ms]
        transitions: [{to: leave}, {to: earn}]
      leave: {when: [attribute: {name: d.coins, at_least: 5}], tasks: [move: {to: [58, 20]}], transitions: [to: gone]}
      gone: {tasks: [wait: 1s], transitions: [to: end]}
      end: {tasks: [destroy]}
templates:
  a: {traits: {motion: {}, walker: {speed: 1, spread: 0}, attributes: {domain: d}, pace: {attribute: pace}, state_tree: {name: errand}}}
spawn: [{template: a, count: 1, in: {circle: {centre: [42, 10]}}}]
`, kit.Install)
	e := gametest.Only[statetree.State](t, w)
	in := func(name string) func() bool {
		return func() bool { return throngtest.Get[statetree.State](w, e).Name.String() == name }
	}
	w.StepUntil(5, in("hurry"))
	w.Step(20)
	if v := throngtest.Get[motion.Velocity](w, e); math.Abs(math.Hypot(v.X, v.Y)-1.5) > 1e-6 {
		t.Errorf("the velocity is %v, want a speed of 1.5", v)
	}
	w.StepUntil(300, in("gone"))
	values, at := throngtest.Get[attributes.Values](w, e), throngtest.Get[space.Position](w, e)
	if values.Slots[0] != 1 || values.Slots[1] != 6 || math.Hypot(at.X-58, at.Y-20) > 0.1 {
		t.Errorf("at %v with %v", at, values.Slots[:2])
	}
	w.StepUntil(20, func() bool { return !w.Alive(e) })
	w.AssertDeterministic()
}

func TestGoingToWhereOneStandsSucceeds(t *testing.T) {
	for _, task := range []string{"move: {to: [0, 10]}", "move: {to: [-5, 10]}", "move: {within: 0}", "walk: {to: [0, 10]}"} {
		w := gametest.World(t, `
lanes: {lines: [{points: [[0, 10], [60, 10]]}]}
state_trees: {t: {states: {go: {tasks: [`+task+`], transitions: [{on: succeeded, to: end}]}, end: {tasks: [destroy]}}}}
templates: {a: {traits: {motion: {}, walker: {}, state_tree: {name: t}}}}
`, kit.Install)
		e := w.Spawn("a", space.Position{Y: 10})
		w.Step(5)
		if w.Alive(e) {
			t.Errorf("%s does not end", task)
		}
	}
}

func TestMistakesNameTheirLine(t *testing.T) {
	task := func(text string) string {
		return "{attributes: {d: {x: 1}, e: {x: 1, y: 1}}, state_trees: {t: {tasks: [" + text + "]}}, templates: {a: {traits: {state_tree: {name: t}}}}}"
	}
	gametest.Refuses(t, map[string]string{
		`could be d.x or e.x`:               task("change: {attribute: x, by: 1}"),
		`unknown attribute "z"`:             task("modify: {attribute: z, add: 1}"),
		`needs exactly one of`:              task("modify: {attribute: y, add: 1, multiply: 2}"),
		`must be a number`:                  task("change: {attribute: y, by: much}"),
		`needs the attribute "y"`:           task("change: {attribute: y, by: 1}"),
		`unknown lane "moon"`:               task("walk: {lane: moon}"),
		`needs the fragment "crowd.walker"`: task("walk: {within: 5}"),
	}, kit.Install)
}
