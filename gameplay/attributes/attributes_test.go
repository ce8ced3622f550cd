package attributes_test

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/gameplay/attributes"
	"github.com/throng-sim/throng/gameplay/internal/gametest"
	"github.com/throng-sim/throng/gameplay/lod"
	"github.com/throng-sim/throng/gameplay/motion"
	"github.com/throng-sim/throng/shard"
	"github.com/throng-sim/throng/shard/space"
	"github.com/throng-sim/throng/signals"
	"github.com/throng-sim/throng/throngtest"
)

const domain = `
attributes:
  hero:
    power: {formula: "range * 2 + health / 100", max: 1000}
    health: {base: 10, min: 0, max: 20 * range, regen: healing, marks: [50]}
    healing: 1.7
    range: {base: 5, notify: true}
`
const hero = domain + "templates: {hero: {traits: {attributes: {domain: hero}}}}\n"

var power, health, healing, reach = slot(0), slot(1), slot(2), slot(3)

func slot(n uint8) attributes.ID { return attributes.ID{Domain: 1, Slot: n} }

func value(w *throngtest.World, e ecs.Entity, id attributes.ID) float64 {
	values := throngtest.Get[attributes.Values](w, e)
	return values.Get(id)
}

// apply takes two ticks, in the second of which the change arrives.
func apply(w *throngtest.World, e ecs.Entity, c attributes.Change) {
	w.Signal("attributes.change", e, c)
	w.Step(1)
}

func TestFormulas(t *testing.T) {
	for formula, want := range map[string]float64{
		"1 + 2 * 3": 7, "(1 + 2) * 3": 9, "8 / type / 2": 1, "10 - type - 1": 5, "-type + +1e1": 6, "1_000": 1000,
		"min(type, 3) + max(type, 3)": 7, "sqrt(abs(-type)) + floor(2.5)": 4, "1-(2-(3-(4-(5-(6-(7-8))))))": -4,
	} {
		w := gametest.World(t, fmt.Sprintf("attributes: {d: {x: {formula: %q}, type: 4}}\ntemplates: {a: {traits: {attributes: {domain: d}}}}", formula), attributes.Install)
		if got := value(w, w.Spawn("a"), slot(0)); got != want {
			t.Errorf("%s is %v, want %v", formula, got, want)
		}
	}
}

func TestModifiersAggregateInTheDocumentedOrder(t *testing.T) {
	w := gametest.World(t, hero, attributes.Install)
	e := w.Spawn("hero")
	for i, step := range []struct {
		op     attributes.Op
		amount float64
		source uint32
		want   float64
	}{
		{attributes.Multiply, 2, 0, 10}, {attributes.Add, 1, 0, 12}, {attributes.Add, 1, 0, 14}, {attributes.Multiply, 3, 7, 42},
		{attributes.Multiply, 0.5, 7, 7}, {attributes.Override, 99, 1, 99}, {attributes.Override, 3, 2, 3}, {attributes.Remove, 0, 2, 99},
		{attributes.Adjust, 2, 0, 99}, {attributes.Remove, 0, 1, 9}, {attributes.Remove, 0, 0, 3.5}, {attributes.Set, 8, 0, 4},
	} {
		apply(w, e, attributes.Change{Attribute: reach, Op: step.op, Amount: step.amount, Source: step.source})
		if got := value(w, e, reach); got != step.want || value(w, e, power) != got*2+value(w, e, health)/100 {
			t.Fatalf("after step %d the range is %v, want %v; the power is %v", i, got, step.want, value(w, e, power))
		}
	}
}

func TestBadChangesAreSkippedAndCounted(t *testing.T) {
	w := gametest.World(t, hero, attributes.Install, sendsNonFinite)
	e := w.Spawn("hero")
	w.Signal("poison", e, poison{})
	for range attributes.MaxModifiers + 1 {
		apply(w, e, attributes.Change{Attribute: reach, Op: attributes.Add, Amount: 1})
	}
	for _, c := range []attributes.Change{{Attribute: slot(9)}, {Attribute: attributes.ID{Domain: 2}}, {Attribute: power}, {Attribute: reach, Op: 77}} {
		apply(w, e, c)
	}
	got := throngtest.Resources[attributes.Diagnostics](w)[w.ShardOf(e)]
	if want := (attributes.Diagnostics{Applied: 8, Overflowed: 1, NotFinite: 2, Invalid: 4}); got != want || value(w, e, reach) != 13 {
		t.Errorf("the counts are %+v, want %+v; the range is %v", got, want, value(w, e, reach))
	}
	apply(w, e, attributes.Change{Attribute: reach, Op: attributes.Set, Amount: math.MaxFloat64})
	if got := value(w, e, power); math.IsInf(got, 0) || w.Stats()["attributes.not_finite"].(uint64) <= 2 {
		t.Errorf("after an overflow the power is %v", got)
	}
}

func TestRegenerationTotalsDoNotDependOnLevelOrShard(t *testing.T) {
	levels := func(high, medium, low int) string {
		return fmt.Sprintf("lod: {high: {within: %d}, medium: {within: %d}, low: {within: %d}}\n", high, medium, low)
	}
	for _, c := range []struct {
		name, lod, trait string
		levels           int
	}{
		{"without LOD", "", "", 1},
		{"high", levels(200, 200, 200), ", lod: {}", 1}, {"medium", levels(0, 200, 200), ", lod: {}", 1},
		{"low", levels(0, 0, 200), ", lod: {}", 1}, {"off", levels(0, 0, 0), ", lod: {}", 1},
		{"changing", levels(35, 42, 55), ", lod: {}", 4},
	} {
		t.Run(c.name, func(t *testing.T) {
			w := gametest.World(t, domain+c.lod+`templates: {eye: {traits: {viewer: {}}}, hero: {traits: {attributes: {domain: hero}, motion: {}`+c.trait+"}}}",
				attributes.Install, lod.Install, motion.Install)
			w.Spawn("eye")
			w.Step(5)
			e := w.Spawn("hero", space.Position{X: 30}, motion.Velocity{X: 2})
			born, home, seen := w.Tick(), w.ShardOf(e), map[lod.Level]bool{}
			apply(w, e, attributes.Change{Attribute: healing, Op: attributes.Multiply, Amount: 3, Ticks: 45})
			w.Step(11)
			apply(w, e, attributes.Change{Attribute: health, Amount: -7})
			for w.Tick() < born+198 {
				w.Step(1)
				schedule, _ := throngtest.TryGet[lod.Schedule](w, e)
				seen[schedule.Level] = true
			}
			apply(w, e, attributes.Change{Attribute: health}) // Any change brings the values up to date.
			if got, want := value(w, e, health), 10-7+1.7*20+2*1.7*4.5; math.Abs(got-want) > 1e-9 {
				t.Errorf("health is %v, want %v", got, want)
			}
			if w.ShardOf(e) == home || len(seen) != c.levels {
				t.Errorf("the hero should have been handed off, and have had %d levels: %v", c.levels, seen)
			}
			w.Step(350)
			if value(w, e, health) != 100 {
				t.Errorf("health is %v, and should have stopped at its bound", value(w, e, health))
			}
		})
	}
}

func TestAModifierExpiresOnItsTickAfterAHandoffAndARestart(t *testing.T) {
	hooks := []gametest.Hook{attributes.Install, motion.Install, lod.Install}
	w := gametest.World(t, domain+"templates: {hero: {traits: {attributes: {domain: hero}, motion: {}, lod: {}}}}", hooks...)
	e := w.Spawn("hero", space.Position{X: 49}, motion.Velocity{X: 2})
	apply(w, e, attributes.Change{Attribute: reach, Op: attributes.Add, Amount: 10, Ticks: 100})
	start, home := w.Tick(), w.ShardOf(e)
	apply(w, e, attributes.Change{Attribute: reach, Op: attributes.Add, Amount: 1, Ticks: 10, Source: 1})
	apply(w, e, attributes.Change{Attribute: reach, Op: attributes.Add, Amount: 1, Ticks: 66, Source: 1})
	w.Step(50)
	if w.ShardOf(e) == home {
		t.Fatal("the hero should have been handed off")
	}
	if err := w.Restart(gametest.Simulation(hooks...)); err != nil {
		t.Fatal(err)
	}
	for _, want := range []struct{ tick, value uint64 }{{69, 16}, {70, 15}, {99, 15}, {100, 5}} {
		w.Step(int(start + want.tick - w.Tick()))
		if value(w, e, reach) != float64(want.value) {
			t.Errorf("after %d ticks the range is %v, want %d", want.tick, value(w, e, reach), want.value)
		}
	}
	if stats := w.Stats(); stats["attributes.expired"] != uint64(2) || stats["attributes.stale_alarms"] != uint64(1) || stats["attributes.modifiers"] != uint64(0) {
		t.Errorf("the diagnostics are %v", stats)
	}
	w.AssertDeterministic()
}

func TestChangesAreReportedAtMarksAndWithNotify(t *testing.T) {
	w := gametest.World(t, hero, attributes.Install)
	e := w.Spawn("hero")
	w.Step(300)
	apply(w, e, attributes.Change{Attribute: reach, Amount: 1})
	apply(w, e, attributes.Change{Attribute: reach})
	got := throngtest.Events[attributes.Changed](w, "attributes.changed")
	if len(got) != 2 || got[0].Attribute != health || got[0].Old >= 50 || got[0].New < 50 ||
		!slices.Equal(got[1:], []attributes.Changed{{Attribute: reach, Old: 5, New: 6}}) {
		t.Errorf("the events are %v", got)
	}
}

func TestMistakesNameTheirLine(t *testing.T) {
	gametest.Refuses(t, map[string]string{
		"cycle: a -> b -> a":        "attributes:\n  d:\n    a: {formula: b} # here\n    b: {max: a}",
		`unknown attribute "c"`:     "attributes:\n  d:\n    a: {formula: c + 1} # here",
		"a formula is made of":      "attributes: {d: {a: {formula: 1 +}}}",
		"numbers, attributes":       "attributes: {d: {a: {formula: 2 ^ 3}}}",
		`unknown function "sin"`:    "attributes: {d: {a: {formula: sin(1)}}}",
		"takes two":                 "attributes: {d: {a: {formula: min(1)}}}",
		"nested too deeply":         "attributes: {d: {a: {formula: 1-(2-(3-(4-(5-(6-(7-(8-9)))))))}}}",
		"neither base nor regen":    "attributes: {d: {a: {formula: 1, regen: 1}}}",
		"cannot be set directly":    "{attributes: {d: {a: 1}}, templates: {a: {traits: {attributes: {domain: d}}, fragments: {attributes: {domain: 9}}}}}",
		"min is above max":          "attributes: {d: {a: {min: 2, max: 1}}}",
		"level of detail":           "attributes: {d: {a: {regen: a}}}",
		"a domain has 16 slots":     "attributes: {d: {a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q}}",
		`unknown domain "e"`:        "templates: {a: {traits: {attributes: {domain: e}}}}",
		"NaN or infinity for the s": "{attributes: {d: {a: {formula: 1 / 0}}}, templates: {a: {traits: {attributes: {domain: d}}}}}",
	}, attributes.Install)
}

// poison has an entity send itself the amounts that no input can carry.
type poison struct{}

func sendsNonFinite(c *shard.Config) error {
	shard.Signal[poison](c.Simulation, "poison")
	c.Processor("poison", func(p *ecs.Processor) {
		poisons, changes := signals.Receive(signals.NewInbox(p, p.Query()), signals.Of[poison](p)), signals.Of[attributes.Change](p)
		p.Run(func(ctx *ecs.Context) {
			for d := range poisons.All(ctx) {
				changes.Send(ctx, signals.Envelope{To: d.Entity()}, attributes.Change{Attribute: reach, Amount: math.NaN()})
				changes.Send(ctx, signals.Envelope{To: d.Entity()}, attributes.Change{Attribute: reach, Op: attributes.Add, Amount: math.Inf(1)})
			}
		})
	})
	return nil
}

func TestANewShardStartsItsCountsAtZero(t *testing.T) {
	w := gametest.World(t, hero, attributes.Install)
	apply(w, w.Spawn("hero"), attributes.Change{Attribute: reach, Op: attributes.Add, Amount: 1})
	if _, err := w.Revise(throngtest.Revision{Set: []string{"world.shards=[3, 1]"}}); err != nil {
		t.Fatal(err)
	}
	w.Step(1)
	if all := throngtest.Resources[attributes.Diagnostics](w); all[0].Applied != 1 || all[2].Applied != 0 || w.Stats()["attributes.applied"] != uint64(1) {
		t.Errorf("the counts are %+v, and their sum is %v", all, w.Stats()["attributes.applied"])
	}
}
