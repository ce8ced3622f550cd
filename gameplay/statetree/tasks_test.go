package statetree_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/gameplay/internal/gametest"
	"github.com/throng-sim/throng/gameplay/statetree"
	"github.com/throng-sim/throng/shard"
	"github.com/throng-sim/throng/shard/space"
	"github.com/throng-sim/throng/signals"
	"github.com/throng-sim/throng/throngtest"
)

// Knock is set by the task "knock". The door answers it with a noise, from a tick on.
type Knock struct {
	Waiting bool
	From    uint64
}

func door(p *ecs.Processor) {
	q := p.Query()
	knocks, answer := ecs.Write[Knock](q), signals.Of[noise](p)
	p.Run(func(ctx *ecs.Context) {
		for c := range q.Chunks(ctx) {
			for i, e := range c.Entities() {
				if k := &knocks.Of(c)[i]; k.Waiting && ctx.Tick >= k.From {
					k.Waiting = false
					answer.Send(ctx, signals.Envelope{To: e}, noise{})
				}
			}
		}
	})
}

func TestWhichSignalOfItsFirstTickAnswersATask(t *testing.T) {
	// The entity starts in tick 2. In "interrupted" it leaves a in tick 5, in which the door answers a.
	const (
		plain       = "a: {tasks: [knock: 0], transitions: [{on: failed, to: z}]}"
		again       = "a: {tasks: [knock: 0], transitions: [to: b]}, b: {tasks: [knock: 0], transitions: [to: z]}"
		interrupted = "a: {tasks: [knock: 5, wait: 300ms], transitions: [to: b]}, b: {tasks: [knock: %d], transitions: [to: z]}"
	)
	for name, c := range map[string]struct {
		states    string
		asks      statetree.Request
		doorFirst bool
		want      string
	}{
		"a later processor answers at once":           {states: plain, want: " +z@3"},
		"and answers the next task at once too":       {states: again, want: " +z@4"},
		"an earlier processor answers a tick later":   {states: again, doorFirst: true, want: " +z@6"},
		"an answer to an interrupted task is ignored": {states: fmt.Sprintf(interrupted, 9), doorFirst: true, want: " +z@10"},
		"a task that asks by fragment takes any":      {states: fmt.Sprintf(interrupted, 0), asks: statetree.ByFragment, want: " +z@6"},
		"a task that asks by signal takes none":       {states: plain, asks: statetree.BySignal},
	} {
		t.Run(name, func(t *testing.T) {
			hooks := []gametest.Hook{install, func(config *shard.Config) error {
				shard.Fragment[Knock](config.Simulation, "knock")
				config.Processor("door", door)
				statetree.RegisterTask(config, "knock", func(n shard.Node) (statetree.Task, error) {
					knock := Knock{Waiting: true}
					return statetree.Task{FailOn: "noise", Asks: c.asks, Start: func(a *statetree.Agent) statetree.Status {
						*ecs.Edit[Knock](a.View()) = knock
						return statetree.Running
					}}, n.Decode(&knock.From)
				})
				return nil
			}}
			if c.doorFirst {
				slices.Reverse(hooks)
			}
			w := gametest.World(t, "templates: {a: {traits: {state_tree: {name: t}}, fragments: {diary: {}, knock: {}}}}\n"+
				"state_trees: {t: {states: {"+c.states+", z: {tasks: [note: z]}}}}", hooks...)
			e := w.Spawn("a")
			w.Step(15)
			if got := throngtest.Get[Diary](w, e).Text.String(); got != c.want {
				t.Errorf("the diary is %q, want %q", got, c.want)
			}
		})
	}
}

func TestATaskIsUpdatedBySignalsAndByItsPeriod(t *testing.T) {
	w := gametest.World(t, `
templates: {a: {traits: {state_tree: {name: t}}, fragments: {diary: {}}}}
state_trees:
  t:
    states:
      p: {tasks: [patrol], transitions: [{on: failed, to: z}], states: {a: {transitions: [{on: noise, to: b}]}, b: {tasks: [note: b]}}}
      z: {tasks: [note: z]}
`, install, func(c *shard.Config) error {
		statetree.RegisterTask(c, "patrol", func(shard.Node) (statetree.Task, error) {
			return statetree.Task{Every: 4, Update: func(a *statetree.Agent, signal string) statetree.Status {
				d := ecs.Edit[Diary](a.View())
				d.Text.Set(fmt.Sprintf("%s %s@%d", d.Text, signal, a.Context.Tick))
				if a.Context.Tick >= 14 {
					return statetree.Failed
				}
				return statetree.Running
			}}, nil
		})
		return nil
	})
	e := w.Spawn("a")
	w.Step(6)
	w.Signal("noise", e, noise{})
	w.Step(20)
	if got, want := throngtest.Get[Diary](w, e).Text.String(), " @6 noise@9 +b@9 @10 @14 -b@15 +z@15"; got != want {
		t.Errorf("the diary is %q, want %q", got, want)
	}
}

type wolf struct{}

func TestAConditionFindsNeighboursOverABorderAndOnlyInItsRoom(t *testing.T) {
	w := gametest.World(t, `
world: {rooms: true}
templates: {wolf: {traits: {state_tree: {name: t}}, fragments: {wolf: {}, position: {}}}}
state_trees:
  t:
    transitions: [{on: noise, to: root}]
    states: {in_company: {when: [wolf_near]}, alone: {}}
`, install, func(c *shard.Config) error {
		shard.Tag[wolf](c.Simulation, "wolf", shard.Visible())
		statetree.RegisterCondition(c, "wolf_near", func(shard.Node) (statetree.Condition, error) {
			wolves := statetree.Declare(c, func(p *ecs.Processor) *space.Neighbourhood {
				near := space.NewNeighbourhood(p, 5)
				space.With[wolf](near)
				return near
			})
			return statetree.Condition{Holds: func(a *statetree.Agent) bool {
				for range a.Around(wolves.Get(a), 5) {
					return true
				}
				return false
			}}, nil
		})
		return nil
	})
	den := space.Room{Key: signals.NameKey("den")}
	want := map[ecs.Entity]string{
		w.Spawn("wolf", space.Position{X: 48}):      "in_company",
		w.Spawn("wolf", space.Position{X: 52}):      "in_company",
		w.Spawn("wolf", space.Position{X: 58}):      "alone",
		w.Spawn("wolf", space.Position{X: 57}, den): "alone",
		w.Spawn("wolf", space.Position{X: 10}, den): "in_company",
		w.Spawn("wolf", space.Position{X: 11}, den): "in_company",
	}
	for e, state := range want {
		w.Signal("noise", e, noise{})
		w.Step(1)
		if got := throngtest.Get[statetree.State](w, e).Name.String(); got != state {
			t.Errorf("the wolf at %v is %s, want %s", throngtest.Get[space.Position](w, e), got, state)
		}
	}
}
