package kit_test

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/gameplay/internal/gametest"
	"github.com/throng-sim/throng/gameplay/kit"
	"github.com/throng-sim/throng/gameplay/motion"
	"github.com/throng-sim/throng/gameplay/objects"
	"github.com/throng-sim/throng/gameplay/statetree"
	"github.com/throng-sim/throng/shard"
	"github.com/throng-sim/throng/shard/space"
	"github.com/throng-sim/throng/throngtest"
)

const resting = `
lanes: {lines: [{points: [[40, 10], [60, 10]]}]}
state_trees:
  t:
    transitions: [{on: statetree.wake, to: called}]
    states:
      rest:
        when: [free: {kind: bench, within: 15}]
        tasks: [use: {kind: bench, within: 15, for: 2s}]
        transitions: [{on: succeeded, to: rested}, {on: failed, to: sad}]
        states: {going: {transitions: [{on: objects.using, to: sitting}]}, sitting: {}}
      no_bench: {}
      rested: {}
      sad: {}
      called: {}
templates:
  bench: {traits: {object: {kind: bench, slots: [[0, -0.5]]}}}
  mover: {traits: {motion: {}, state_tree: {name: t}}}
  walker: {extends: mover, traits: {walker: {}}}
`

func inState(w *throngtest.World, e ecs.Entity, name string) func() bool {
	return func() bool { return throngtest.Get[statetree.State](w, e).Name.String() == name }
}

func TestPeopleSitOnABenchForATime(t *testing.T) {
	for _, template := range []string{"mover", "walker"} {
		t.Run(template, func(t *testing.T) {
			w := gametest.World(t, resting, kit.Install)
			bench, e := w.Spawn("bench", space.Position{X: 55, Y: 13}), w.Spawn(template, space.Position{X: 45, Y: 10})
			w.StepUntil(150, inState(w, e, "sitting"))
			explained := strings.Join(slices.Concat(w.Explain(e), w.Explain(bench)), "\n")
			if !strings.Contains(explained, fmt.Sprint("slot: uses number 1 of entity ", uint64(bench))) || !strings.Contains(explained, "object: bench, with 0 of 1 slots free") {
				t.Errorf("the explanations are %s", explained)
			}
			sat, late := w.Tick(), w.Spawn(template, space.Position{X: 45, Y: 10})
			w.StepUntil(30, inState(w, e, "rested"))
			if at := throngtest.Get[space.Position](w, e); math.Hypot(at.X-55, at.Y-12.5) > 0.1 || w.Tick() != sat+20 {
				t.Errorf("it sat at %v for %d ticks", at, w.Tick()-sat)
			}
			w.Step(2)
			if o := throngtest.Get[objects.Object](w, bench); o.Free() != 1 || !inState(w, late, "no_bench")() {
				t.Errorf("the bench is %+v, and the latecomer %s", o, throngtest.Get[statetree.State](w, late).Name)
			}
		})
	}
}

func TestANavigatorGoesRoundAWallToItsSeatAndFailsWithoutAWay(t *testing.T) {
	for want, top := range map[string]string{"rested": "15", "sad": "100"} {
		w := gametest.World(t, resting+`  navigator: {extends: mover, traits: {navigator: {}}}
ground: {obstacles: [[[49, 0], [51, 0], [51, `+top+`], [49, `+top+`]]]}`, kit.Install)
		w.Spawn("bench", space.Position{X: 55, Y: 13})
		e := w.Spawn("navigator", space.Position{X: 45, Y: 10}, motion.Target{Mode: motion.Head}) // as the task "move" leaves it
		w.StepUntil(200, inState(w, e, want))
		if d := apart(w, e, space.Position{X: 55, Y: 12.5}); (d < 0.3) != (want == "rested") {
			t.Errorf("it is %s, %v from its seat", want, d)
		}
	}
}

func TestUseEndsEarly(t *testing.T) {
	for name, c := range map[string]struct {
		end  func(w *throngtest.World, e, bench ecs.Entity) error
		want string
	}{
		"by a transition": {func(w *throngtest.World, e, _ ecs.Entity) error {
			w.Signal("statetree.wake", e, statetree.Wake{})
			return nil
		}, "called"},
		"without its object": {func(w *throngtest.World, _, bench ecs.Entity) error { w.Destroy(bench); return nil }, "sad"},
		"by a revision of its state": {func(w *throngtest.World, _, _ ecs.Entity) error {
			_, err := w.Revise(throngtest.Revision{Set: []string{"state_trees.t.states.rest.tasks=[fail]"}})
			return err
		}, "sad"},
		"by a revision that leaves no objects": {func(w *throngtest.World, _, _ ecs.Entity) error {
			_, err := w.Revise(throngtest.Revision{Scenario: `{state_trees: {t: {states: {idle: {}}}}, templates: {mover: {traits: {motion: {}, state_tree: {name: t}}}}}`})
			return err
		}, "idle"},
	} {
		t.Run(name, func(t *testing.T) {
			w := gametest.World(t, resting, kit.Install)
			bench, e := w.Spawn("bench", space.Position{X: 55, Y: 10}), w.Spawn("mover", space.Position{X: 45, Y: 10})
			w.Step(10)
			if err := c.end(w, e, bench); err != nil {
				t.Fatal(err)
			}
			w.StepUntil(6, inState(w, e, c.want))
			w.Step(40)
			if at := throngtest.Get[space.Position](w, e); at.X > 49 {
				t.Errorf("it has gone on to %v", at)
			}
			if free, counted := w.Stats()["objects.free"]; counted && w.Alive(bench) && throngtest.Get[objects.Object](w, bench).Taken != 0 {
				t.Errorf("%v slots are free", free)
			}
		})
	}
}

func TestSittingIsTheSameOnAnyGrid(t *testing.T) {
	sim := shard.NewSimulation("sandbox")
	sim.Configure(kit.Install)
	options := throngtest.Options{File: "../objects/example.yaml", Set: []string{"tick_rate=3"}}
	throngtest.AssertSameOnAnyGrid(t, sim, options, func(w *throngtest.World) { w.Step(50) })
}

func TestMistakesAboutObjectsAndSightNameTheirLine(t *testing.T) {
	state := func(text string) string {
		return "templates: {b: {traits: {object: {kind: bench}}}}\nstate_trees: {t: {states: {a: {" + text + "}}}} # here"
	}
	gametest.Refuses(t, map[string]string{
		`unknown kind of object "bnech"; valid names: bench`: state("tasks: [use: {kind: bnech}]"),
		"kind: is missing":                      state("tasks: [use: {for: 1s}]"),
		"within: must be above 0":               state("when: [free: {kind: bench, within: 0}]"),
		"the shorter duration must come first":  state("tasks: [use: {kind: bench, for: [2s, 1s]}]"),
		`unknown kind of appearance "wolf"`:     state("when: [sees: {kind: wolf}]"),
		`needs the fragment "perception.sight"`: "{state_trees: {t: {states: {a: {when: [sees]}}}}, templates: {a: {traits: {state_tree: {name: t}}}}}",
	}, kit.Install)
}
