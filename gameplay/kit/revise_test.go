package kit_test

import (
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/gameplay/attributes"
	"github.com/throng-sim/throng/gameplay/crowd"
	"github.com/throng-sim/throng/gameplay/internal/gametest"
	"github.com/throng-sim/throng/gameplay/kit"
	"github.com/throng-sim/throng/gameplay/statetree"
	"github.com/throng-sim/throng/gameplay/traits"
	"github.com/throng-sim/throng/shard"
	"github.com/throng-sim/throng/shard/space"
	"github.com/throng-sim/throng/signals"
	"github.com/throng-sim/throng/throngtest"
)

// deeds counts how often an entity has started the task "earn", and how many of those are running.
type deeds struct{ Started, Running int32 }

// content is a random scenario, of which each part can be drawn again.
type content struct {
	*rand.Rand
	attributes, lanes, traits string
	// states has each leaf's tasks, and groups the leaves of each parent. The root's are under "".
	states map[string]string
	groups map[string][]string
	// gold and load are of the program that was built last.
	gold, load attributes.ID
}

func (c *content) install(config *shard.Config) (err error) {
	shard.Fragment[deeds](config.Simulation, "deeds")
	if c.gold, err = attributes.Find(config, "gold"); err != nil {
		return err
	}
	earn := attributes.Change{Attribute: c.gold, Amount: 1}
	stop := func(a *statetree.Agent) { ecs.Edit[deeds](a.View()).Running-- }
	statetree.OnAbandon(config, "earn", stop)
	statetree.RegisterTask(config, "earn", func(shard.Node) (statetree.Task, error) {
		return statetree.Task{Stop: stop, Start: func(a *statetree.Agent) statetree.Status {
			d := ecs.Edit[deeds](a.View())
			d.Started, d.Running = d.Started+1, d.Running+1
			signals.Of[attributes.Change](a.Context).Send(a.Context, signals.Envelope{To: a.Entity}, earn)
			return statetree.Running
		}}, nil
	})
	c.load, err = attributes.Find(config, "load")
	return err
}

func (c *content) pick(options ...string) string { return options[c.IntN(len(options))] }

func (c *content) shuffled(items ...string) []string {
	c.Shuffle(len(items), func(i, j int) { items[i], items[j] = items[j], items[i] })
	return items
}

func (c *content) editAttributes() {
	extra := c.shuffled("luck: 3", "mana: {regen: 1, max: 9, marks: [5]}", `might: {formula: "2 * gold"}`)[:c.IntN(4)]
	own := c.shuffled(append(extra, "gold: 0", "load: 0", "haste: "+c.pick("1", "1.5"))...)
	c.attributes = strings.Join(c.shuffled("other: {x: 1}", "person: {"+strings.Join(own, ", ")+"}"), ", ")
}

func (c *content) editTree() {
	for range 2 {
		name := c.pick("a", "b", "c", "d", "e")
		c.states[name] = "earn, " + c.pick("", "{modify: {attribute: load, add: 1}}, ") +
			c.pick("{wait: [0s, 1s]}", "{wait: 2s}", "{walk: {within: 20}}", "{walk: {to: [40, 45]}}", "{walk: {lane: spine}}")
	}
	names := c.shuffled(slices.Sorted(maps.Keys(c.states))...)
	if len(names) > 2 {
		delete(c.states, names[0])
		names = names[1:]
	}
	c.groups = map[string][]string{}
	for _, name := range names {
		group := c.pick("", "", "", "outer")
		c.groups[group] = append(c.groups[group], name)
	}
}

// editLanes draws streets between the points of a grid around the corner where the four shards meet.
func (c *content) editLanes() {
	lines := []string{"{name: spine, points: [[40, 40], [40, 50], [40, 60]]}"}
	for i := range 10 {
		x, y, dx, dy := 40+10*(i%2), 40+10*(i/2), 10, 0
		if i >= 6 {
			x, y, dx, dy = 50+10*(i%2), 40+10*(i/8), 0, 10
		}
		if c.IntN(4) > 0 {
			lines = append(lines, fmt.Sprintf("{%s points: [[%d, %d], [%d, %d]] %s}", c.pick("", fmt.Sprintf("name: s%d,", i)), x, y, x+dx, y+dy,
				c.pick("", "", ", one_way: true", ", gate: {open: 3s, closed: 1s, slots: 3}")))
		}
	}
	c.lanes = strings.Join(c.shuffled(lines...), ", ")
}

func (c *content) editTraits() {
	c.traits = "walker: {speed: " + c.pick("4", "5") + "}" + c.pick("", ", pace: {attribute: haste}") + c.pick("", ", lod: {}")
}

func (c *content) String() string {
	leaves := func(group string, alone bool) (written []string) {
		for i, name := range c.groups[group] {
			when := "when: [{chance: 0.5}], "
			if alone && i == len(c.groups[group])-1 {
				when = ""
			}
			written = append(written, fmt.Sprintf("%s: {%stasks: [%s]}", name, when, c.states[name]))
		}
		return written
	}
	states := leaves("", c.groups["outer"] == nil)
	if c.groups["outer"] != nil {
		states = append(states, "outer: {states: {"+strings.Join(leaves("outer", true), ", ")+"}}")
	}
	return fmt.Sprintf(`
world: {shards: [2, 2]}
lod: {off: {period: 2}}
attributes: {%s}
lanes: {lines: [%s]}
state_trees: {person: {states: {%s}}}
templates: {person: {traits: {motion: {max_speed: 9}, attributes: {domain: person}, state_tree: {name: person}, %s}, fragments: {deeds: {}}}}
spawn: [{template: person, count: 24, in: {lanes: []}}]`, c.attributes, c.lanes, strings.Join(states, ", "), c.traits)
}

// check holds between any two ticks, from the second after a revision on.
func (c *content) check(t *testing.T, w *throngtest.World) {
	t.Helper()
	slots, population := map[crowd.Slot]bool{}, 0
	for e, d := range throngtest.All[deeds](w) {
		population++
		state, values := throngtest.Get[statetree.State](w, e).Name.String(), throngtest.Get[attributes.Values](w, e)
		slot := throngtest.Get[crowd.Walker](w, e).Slot
		// What a state has sent arrives a tick later, and a migration can have two states start in one tick.
		owed := float64(d.Started) - values.Get(c.gold)
		if c.states[state] == "" || d.Running != 1 || owed < 0 || owed > 2 || values.Get(c.load) > 1 || slots[slot] {
			t.Fatalf("in tick %d, %s is in the state %q with %+v, %v and the slot %v, under%s", w.Tick(), e, state, d, values, slot, c)
		}
		slots[slot] = slot != crowd.Slot{}
	}
	if population != 24 {
		t.Fatalf("%d entities are left", population)
	}
}

func TestEveryoneGoesOnThroughRandomRevisions(t *testing.T) {
	for seed := range uint64(4) {
		c := &content{Rand: rand.New(rand.NewPCG(seed, 14)), states: map[string]string{}}
		edits := []func(){c.editAttributes, c.editTree, c.editLanes, c.editTraits}
		for _, edit := range edits {
			edit()
		}
		sim := gametest.Simulation(kit.Install, c.install)
		w := throngtest.New(t, sim, throngtest.Options{Scenario: c.String(), Unchecked: true})
		for round := range 12 {
			for range 1 + c.IntN(3) { // Revisions may follow each other with few ticks or none between them.
				w.Step(c.IntN(3))
				edits[c.IntN(len(edits))]()
				edits[c.IntN(len(edits))]()
				if _, err := w.Revise(throngtest.Revision{Scenario: c.String()}); err != nil {
					t.Fatalf("%v, under%s", err, c)
				}
			}
			if before := w.Hash(); round%2 == 0 {
				if err := w.Restart(sim); err != nil || w.Hash() != before {
					t.Fatalf("saving and loading has changed the world: %v", err)
				}
			}
			w.Step(2)
			idle := maps.Collect(throngtest.All[deeds](w))
			for limit := w.Tick() + 600; len(idle) > 0; w.Step(1) {
				c.check(t, w)
				maps.DeleteFunc(idle, func(e ecs.Entity, d deeds) bool { return throngtest.Get[deeds](w, e).Started > d.Started })
				if w.Tick() > limit {
					for e := range idle {
						t.Logf("%s is at %v: %+v", e, throngtest.Get[space.Position](w, e), throngtest.Get[crowd.Walker](w, e))
					}
					t.Fatalf("seed %d, round %d: %v are frozen under%s", seed, round, idle, c)
				}
			}
			if round%6 == 1 {
				w.AssertDeterministic()
			}
		}
	}
}

func revise(t *testing.T, w *throngtest.World, r throngtest.Revision, want map[string]int) {
	t.Helper()
	if got, err := w.Revise(r); err != nil || !maps.Equal(got, want) {
		t.Fatalf("got %v, %v; want %v", got, err, want)
	}
}

func set(overrides ...string) throngtest.Revision { return throngtest.Revision{Set: overrides} }

const guardTree = `
state_trees:
  guard:
    states:
      duty:
        states:
          a: {tasks: [{wait: 1s}], transitions: [{to: b}]}
          b: {tasks: [{wait: 1s}], transitions: [{to: a}]}
spawn: [{template: guard, count: 1}]
`

func TestANewBuildsStateLeavesRunningTreesRunning(t *testing.T) {
	for _, inGo := range []bool{false, true} {
		build := func(defaults string) *shard.Simulation {
			sim := gametest.Simulation(kit.Install, func(c *shard.Config) error {
				if inGo {
					traits.Define(c, "guard", traits.Definition{Traits: []traits.Trait{statetree.Trait{Name: "guard"}}})
				}
				return nil
			})
			if !inGo {
				defaults += "templates: {guard: {traits: {state_tree: {name: guard}}}}"
			}
			sim.Defaults(defaults)
			return sim
		}
		w, untouched := throngtest.New(t, build(guardTree), throngtest.Options{}), throngtest.New(t, build(guardTree), throngtest.Options{})
		w.Step(5)
		untouched.Step(5)
		next := strings.NewReplacer("      duty:", "      flee: {when: [{chance: 0.001}], tasks: [{wait: 1s}]}\n      duty:", "  guard:", "  thief: {}\n  guard:")
		if err := w.Restart(build(next.Replace(guardTree))); err != nil {
			t.Fatal(err)
		}
		for range 100 {
			w.Step(1)
			untouched.Step(1)
			for _, name := range []string{"states.guard.a", "states.guard.b"} {
				if got, want := w.Stats()[name], untouched.Stats()[name]; got != want {
					t.Fatalf("in tick %d, %s is %v, and %v in a world that was left alone", w.Tick(), name, got, want)
				}
			}
		}
	}
}

func TestATemplateGainsAndLosesTraits(t *testing.T) {
	w := gametest.World(t, guardTree+"templates: {guard: {}}\nattributes: {wolf: {health: 60}}\nlanes: {lines: [{points: [[0, 0], [9, 9]]}]}", kit.Install)
	w.Step(5)
	e := gametest.Only[traits.Serial](t, w)
	if _, err := w.Revise(set("templates.guard.traits={state_tree: {name: guard}, attributes: {domain: wolf}, lod: {}, motion: {}, walker: {}}")); err != nil {
		t.Fatal(err)
	}
	w.StepUntil(20, func() bool { return throngtest.Get[statetree.State](w, e).Name.String() == "b" })
	revise(t, w, set("attributes.wolf.health=90", "templates.guard.traits.motion={radius: 1, max_speed: 3}"), map[string]int{
		`take the new base of the attribute "wolf.health"`: 1, "take the new radius of their template": 1,
		`take the new "motion.limits" of the template "guard"`: 1,
	})
	w.Signal("attributes.change", e, attributes.Change{Attribute: attributes.ID{Domain: 1}, Amount: -10})
	w.Step(1)
	revise(t, w, set("attributes.wolf.health={base: 100, regen: 10}"), nil)
	if _, err := w.Revise(throngtest.Revision{Unset: []string{"templates.guard.traits.lod"}}); err != nil {
		t.Fatal(err)
	}
	w.Step(10)
	if health := throngtest.Get[attributes.Values](w, e).Slots[0]; math.Abs(health-90) > 1e-9 {
		t.Errorf("a wounded wolf has %v after a second of healing, want 90", health)
	}
	revise(t, w, throngtest.Revision{Unset: []string{"templates.guard.traits", "lanes"}}, map[string]int{
		`lose the tree "guard"`: 1, `lose the attributes of the domain "wolf"`: 1, "stop being walkers": 1,
		`lose "motion.limits" with the template "guard"`: 1,
	})
	w.Step(30)
}

func TestANewGateGetsItsKeeperAndStaysSwitched(t *testing.T) {
	const lines = "{name: west, points: [[30, 50], [50, 50]]}, {name: bridge, points: [[50, 50], [60, 50]]}"
	w := gametest.World(t, `
lanes: {lines: [`+lines+`]}
state_trees: {cross: {states: {go: {tasks: [{walk: {to: [60, 50]}}]}}}}
templates: {person: {traits: {motion: {}, walker: {}, state_tree: {name: cross}}}}
spawn: [{template: person, count: 5, in: {box: {min: [35, 49], max: [45, 51]}}}]`, kit.Install)
	queued := func() bool { return w.Stats()["crowd.in_slots"] == uint64(5) }
	w.Step(5)
	revise(t, w, set("lanes.gates.bridge={}"), nil)
	order := struct {
		Lane  ecs.Text[[128]byte]
		State ecs.Text[[16]byte]
	}{ecs.NewText[[128]byte]("bridge"), ecs.NewText[[16]byte]("closed")}
	if err := w.Send("crowd.switch", order); err != nil {
		t.Fatal(err)
	}
	w.StepUntil(300, queued)
	revise(t, w, set("lanes.lines=[{name: far, points: [[0, 0], [9, 9]]}, "+lines+"]"), map[string]int{"give up their waiting slots, and claim new ones": 5})
	w.StepUntil(10, queued)
	w.Step(100)
	if !queued() || w.Len() != 6 {
		t.Errorf("%v walkers are in slots, and there are %d entities with the keeper", w.Stats()["crowd.in_slots"], w.Len())
	}
}

func TestSpawnersGoOnThroughRevisions(t *testing.T) {
	for _, world := range []string{"{}", "{wrap: true, shards: [3, 3]}", "{partition: keyed, shards: 3}"} {
		w := gametest.World(t, "world: "+world+`
templates: {tree: {}, rabbit: {}, fox: {}, owl: {}}
spawn: [{template: tree, count: 10}, {template: rabbit, rate: 10}, {template: owl, count: 100, at: 1h}]`, kit.Install)
		expect := func(ticks, want int) {
			t.Helper()
			w.Step(ticks)
			serials := map[traits.Serial]bool{}
			for _, serial := range throngtest.All[traits.Serial](w) {
				serials[serial] = true
			}
			if len(serials) != want || w.Len() != want {
				t.Fatalf("%s: in tick %d there are %d entities with %d serials, want %d", world, w.Tick(), w.Len(), len(serials), want)
			}
		}
		expect(20, 30)
		revise(t, w, set("spawn=[{template: fox, count: 7, in: {circle: {radius: 90}}}, {template: rabbit, rate: 20, count: 50}, {template: tree, count: 99}, "+
			"{template: owl, count: 100, at: 3s}, {template: fox, count: 1000, at: 2s}]"), map[string]int{`are born at once, from the spawner of ["fox"]`: 7})
		expect(0, 37)
		expect(9, 55)
		expect(1, 157)
		revise(t, w, throngtest.Revision{Unset: []string{"spawn.2"}}, nil)
		expect(9, 167)
		expect(50, 1167)
		w.AssertDeterministic()
	}
}
