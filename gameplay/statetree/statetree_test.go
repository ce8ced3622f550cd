package statetree_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/gameplay/internal/gametest"
	"github.com/throng-sim/throng/gameplay/motion"
	"github.com/throng-sim/throng/gameplay/statetree"
	"github.com/throng-sim/throng/gameplay/traits"
	"github.com/throng-sim/throng/shard"
	"github.com/throng-sim/throng/shard/space"
	"github.com/throng-sim/throng/throngtest"
)

// Diary holds what the task "note" has written.
type Diary struct{ Text ecs.Text[[250]byte] }

type noise struct{}

func install(c *shard.Config) error {
	shard.Fragment[Diary](c.Simulation, "diary")
	shard.Signal[noise](c.Simulation, "noise")
	statetree.Listen[noise](c, "noise")
	statetree.RegisterTask(c, "note", func(n shard.Node) (statetree.Task, error) {
		write := func(a *statetree.Agent, sign string) {
			d := ecs.Edit[Diary](a.View())
			d.Text.Set(fmt.Sprintf("%s %s%s@%d", d.Text, sign, n.Scalar(), a.Context.Tick))
		}
		return statetree.Task{
			Start: func(a *statetree.Agent) statetree.Status { write(a, "+"); return statetree.Running },
			Stop:  func(a *statetree.Agent) { write(a, "-") },
			Needs: traits.Require[Diary],
		}, nil
	})
	statetree.RegisterTask(c, "listen", func(shard.Node) (statetree.Task, error) { return statetree.Task{FailOn: "noise"}, nil })
	return statetree.Install(c)
}

func TestTrees(t *testing.T) {
	// The entity is born in tick 1, starts in tick 2, and hears a noise in tick 10.
	for name, c := range map[string]struct{ tree, want string }{
		"the first child that can be selected": {`states: {
			a: {when: [{chance: 0}], tasks: [note: a]},
			b: {states: {c: {when: [not: {chance: 1}], tasks: [note: c]}}},
			d: {tasks: [note: d], states: {e: {tasks: [note: e]}}}}`, "+d@2 +e@2"},
		"siblings keep their parent": {`states: {p: {tasks: [note: p], states: {
			a: {tasks: [note: a, wait: 300ms], transitions: [to: b]},
			b: {tasks: [note: b]}}}}`, "+p@2 +a@2 -a@5 +b@5"},
		"a parent's end interrupts its child": {`states: {
			p: {tasks: [note: p, wait: 500ms], transitions: [to: z], states: {a: {tasks: [note: a, wait: 600ms]}}},
			z: {tasks: [note: z]}}`, "+p@2 +a@2 -a@7 -p@7 +z@7"},
		"a signal is offered upwards, and cancels a wait": {`transitions: [{on: noise, to: z}], states: {
			a: {tasks: [note: a, wait: 1500ms], transitions: [{on: noise, when: [chance: 0], to: a}]},
			z: {tasks: [note: z]}}`, "+a@2 -a@10 +z@10"},
		"a task fails on a signal": {`states: {
			a: {tasks: [listen], transitions: [{on: succeeded, to: a}, {on: failed, to: z}]},
			z: {tasks: [note: z]}}`, "+z@10"},
		"a task ignores what was sent before it began": {`states: {
			a: {tasks: [wait: 700ms], transitions: [to: b]},
			b: {tasks: [note: b, listen]}}`, "+b@9"},
		"an end without a transition selects again": {`states: {a: {tasks: [note: a, wait: 1s]}}`, "+a@2 -a@12 +a@12"},
		"states that end at once take a tick each": {`states: {
			a: {tasks: [succeed], transitions: [to: b]},
			b: {tasks: [fail], transitions: [{on: failed, to: z}]},
			z: {tasks: [note: z]}}`, "+z@4"},
		"the conditions above a target count": {`states: {
			a: {tasks: [succeed], transitions: [to: inner, to: z]},
			p: {when: [chance: 0], states: {inner: {tasks: [note: inner]}}},
			z: {tasks: [note: z]}}`, "+z@3"},
	} {
		t.Run(name, func(t *testing.T) {
			w := gametest.World(t, "templates: {a: {traits: {state_tree: {name: t}, motion: {}}, fragments: {diary: {}}}}\nstate_trees: {t: {"+
				strings.NewReplacer("\t", "", "\n", " ").Replace(c.tree)+"}}", install, motion.Install)
			e := w.Spawn("a", space.Position{X: 49.5}, motion.Velocity{X: 2}) // It is handed off in tick 4.
			w.Step(7)
			w.Signal("noise", e, noise{})
			w.Step(11)
			if got := strings.TrimSpace(throngtest.Get[Diary](w, e).Text.String()); got != c.want {
				t.Errorf("the diary is %q, want %q", got, c.want)
			}
			w.AssertDeterministic()
		})
	}
}

func TestAWaitingTreeIsNotEvaluatedAndOneWithoutAStateRetries(t *testing.T) {
	asked := 0
	w := gametest.World(t, `
templates: {a: {traits: {state_tree: {name: t}}}}
state_trees: {t: {states: {asleep: {when: [third_time], tasks: [wait: 1h]}}}}
`, install, func(c *shard.Config) error {
		statetree.RegisterCondition(c, "third_time", func(shard.Node) (statetree.Condition, error) {
			return statetree.Condition{Holds: func(*statetree.Agent) bool { asked++; return asked >= 3 }}, nil
		})
		return nil
	})
	e := w.Spawn("a")
	w.Step(200)
	if state := throngtest.Get[statetree.State](w, e); asked != 3 || !state.Name.Is("asleep") || w.Stats()["states.t.asleep"] != uint64(1) {
		t.Errorf("asked %d times; the state is %q", asked, state.Name)
	}
}

func TestMistakesNameTheirLine(t *testing.T) {
	tree := func(body string) string { return "state_trees: {t: {states: {" + body + "}}}" }
	gametest.Refuses(t, map[string]string{
		"states.b: is unreachable":   "state_trees:\n  t:\n    states:\n      a: {}\n      b: {transitions: [to: b]} # here",
		"states.c: is unreachable":   tree("a: {transitions: [to: d]}, b: {states: {c: {}, d: {}}}"),
		`unknown state "b"`:          tree("a: {transitions: [to: b]}"),
		`unknown task "fly"`:         tree("a: {tasks: [fly]}"),
		`unknown condition "luck"`:   tree("a: {when: [luck: 1]}"),
		`unknown trigger "bang"`:     tree("a: {transitions: [{on: bang, to: a}]}"),
		`already has a state named`:  tree("a: {states: {a: {}}}"),
		"nest at most 5":             tree("a: {states: {b: {states: {c: {states: {d: {states: {e: {states: {f: {}}}}}}}}}}}"),
		"a duration with a unit":     tree("a: {tasks: [wait: 2]}"),
		"must be from 0 to 1":        tree("a: {when: [chance: 50]}"),
		`unknown state tree "u"`:     "templates: {a: {traits: {state_tree: {name: u}}}}",
		`needs the fragment "diary"`: "templates: {a: {traits: {state_tree: {name: t}}}}\n" + tree("a: {tasks: [note]}"),
	}, install)
}
