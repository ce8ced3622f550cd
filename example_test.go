package throng_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/throng-sim/throng"
	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/internal/testing/doctest"
	"github.com/throng-sim/throng/shard/space"
	"github.com/throng-sim/throng/signals"
	"github.com/throng-sim/throng/throngtest"
)

type (
	Health struct{ Current, Max int32 }
	Score  struct{ Red, Blue int32 }
	Dead   struct{}
	Medic  struct{}
	Cure   struct{}
	Hit    struct{ Damage int32 }
	Meteor struct {
		At   space.Position
		Size float64
	}
)

func Example() {
	sim := throng.NewSimulation("orcs")
	sim.Defaults(`world: {size: [400, 400], shards: [2, 2]}`)
	throng.Fragment[Health](sim, "health", throng.Replicated(), throng.Visible())
	throng.Tag[Dead](sim, "dead")
	sim.Processor("regenerate", regeneration{perTick: 1}.build)
	throng.Main(sim)
}

type regeneration struct{ perTick int32 }

func (r regeneration) build(p *ecs.Processor) {
	q := p.Query()
	health := ecs.Write[Health](q)

	p.Run(func(ctx *ecs.Context) {
		for chunk := range q.Chunks(ctx) {
			hp := health.Of(chunk)
			for i := range hp {
				hp[i].Current = min(hp[i].Current+r.perTick, hp[i].Max)
			}
		}
	})
}

func Heal(p *ecs.Processor) {
	q := p.Query()
	positions := ecs.Read[space.Position](q)
	ecs.With[Medic](q)
	near := space.NewNeighbourhood(p, 5)
	health := space.Read[Health](near)
	cure := signals.Of[Cure](p)

	p.Run(func(ctx *ecs.Context) {
		for chunk := range q.Chunks(ctx) {
			for _, at := range positions.Of(chunk) {
				for n := range near.Circle(at, 5) {
					if hp := health.Get(n); hp.Current < hp.Max {
						cure.Send(ctx, signals.Envelope{To: near.Entity(n)}, Cure{})
					}
				}
			}
		}
	})
}

func TakeHits(p *ecs.Processor) {
	q := p.Query()
	health := ecs.Write[Health](q)
	hits := signals.Receive(signals.NewInbox(p, q), signals.Of[Hit](p))

	p.Run(func(ctx *ecs.Context) {
		for d, hit := range hits.All(ctx) {
			health.Get(d.Row).Current -= hit.Damage
		}
	})
}

// Curse is an input that hurts an entity, after a while.
type Curse struct{ From, To ecs.Entity }

func curse(call *throng.Call[Curse]) error {
	ctx, p, me, target := call.Context, call.Context, call.Value.From, call.Value.To
	hit := signals.Of[Hit](p) // in the builder; signals.Named if several names share a type
	timer := hit.Send(ctx, signals.Envelope{From: me, To: target, After: 2 * time.Second}, Hit{Damage: 5})
	ctx.Log().Debug("cursed", "due", timer.Due())
	return nil
}

// Holding is an item, by its place in a list of names.
type Holding struct{ Item int }

func TestAnItemGoesByItsName(t *testing.T) {
	build := func(names ...string) *throng.Simulation {
		sim := throng.NewSimulation("items")
		throng.Fragment[Holding](sim, "holding")
		sim.Configure(func(c *throng.Config) error {
			c.Template("holder", ecs.NewBundle(c.Registry, Holding{}))
			c.Numbering("items", names) // Holding.Item is a place in names
			c.OnMigrate(func(m *throng.Migration) error {
				items := m.Renumbering("items")
				throng.EditEntities(m, func(e ecs.Entity, h, _, _ *Holding) {
					item, ok := items.New(h.Item)
					if !ok {
						m.Count(fmt.Sprintf("lose the item %q", items.Name(h.Item)), 1)
						ecs.Remove[Holding](m.Context.Defer(), e)
					}
					h.Item = item
				})
				return nil
			})
			return nil
		})
		return sim
	}
	w := throngtest.New(t, build("sword", "axe"), throngtest.Options{})
	sword, axe := w.Spawn("holder"), w.Spawn("holder", Holding{Item: 1})
	if err := w.Restart(build("bow", "sword")); err != nil {
		t.Fatal(err)
	}
	if _, kept := throngtest.TryGet[Holding](w, axe); kept || throngtest.Get[Holding](w, sword).Item != 1 {
		t.Error("the axe should be gone, and the sword be number 1")
	}
}

// orcs returns a simulation made of the snippets of the guides.
func orcs() *throng.Simulation {
	sim := throng.NewSimulation("orcs")
	throng.Fragment[Health](sim, "health", throng.Visible())
	throng.Tag[Medic](sim, "medic")
	throng.Signal[Cure](sim, "cure")
	throng.Signal[Hit](sim, "hit")
	throng.Input(sim, "curse", curse)
	sim.Processor("heal", Heal)
	sim.Processor("take_hits", TakeHits)

	sim.Defaults(`params: {orcs: 100}`)
	sim.Configure(func(c *throng.Config) error {
		var params struct{ Orcs int }
		if err := c.Section("params").Decode(&params); err != nil {
			return err
		}
		orc := c.Template("orc", ecs.NewBundle(c.Registry, space.Position{}, Health{100, 100}))
		c.Setup(func(s *throng.Setup) error {
			for i := range params.Orcs {
				r := s.Context.RandFor(uint64(i))
				s.World.Create(orc.With(space.Position{X: r.Range(0, c.World.Width), Y: r.Range(0, c.World.Height)}))
			}
			return nil
		})
		return nil
	})

	throng.Global(sim, "score", throng.GlobalRule[Score]{
		Merge: func(total *Score, part Score) { total.Red += part.Red; total.Blue += part.Blue },
		Keep:  true,                                                   // add to last tick's total
		Until: func(s Score) bool { return max(s.Red, s.Blue) >= 50 }, // end the run
	}, throng.Replicated())

	throng.Metric(sim, "mean_health", throng.Mean, func(h *Health) float64 { return float64(h.Current) })

	sim.Configure(func(c *throng.Config) error {
		meteor := c.Template("meteor", nil)
		throng.Input(c.Simulation, "meteor", func(call *throng.Call[Meteor]) error {
			if call.Value.Size > 10 {
				return errors.New("too large")
			}
			call.Context.Defer().Create(meteor.With(call.Value.At))
			return nil
		})
		return nil
	})
	return sim
}

func sweep(ctx context.Context, sim *throng.Simulation) error {
	for seed := range 3 {
		report, err := throng.Run(ctx, sim, throng.RunOptions{Ticks: 100, Set: []string{fmt.Sprint("seed=", seed)}})
		if err != nil {
			return err
		}
		fmt.Println(seed, report.Stats["mean_health"])
	}
	return nil
}

func ExampleRun() {
	if err := sweep(context.Background(), orcs()); err != nil {
		fmt.Println(err)
	}
	// Output:
	// 0 100
	// 1 100
	// 2 100
}

func TestTheSnippetsWork(t *testing.T) {
	w := throngtest.New(t, orcs(), throngtest.Options{})
	orc := w.Spawn("orc")
	if err := errors.Join(w.Send("curse", Curse{To: orc}), w.Send("meteor", Meteor{Size: 1})); err != nil {
		t.Fatal(err)
	}
	if err := w.Send("meteor", Meteor{Size: 11}); err == nil || w.Len() != 102 {
		t.Errorf("a large meteor gives %v, and there are %d entities", err, w.Len())
	}
	w.StepUntil(60, func() bool { return throngtest.Get[Health](w, orc).Current == 95 })
}

func TestTheGuidesQuoteTheExamples(t *testing.T) {
	for _, page := range []string{"simulations", "signals", "testing"} {
		doctest.Quotes(t, "docs/"+page+".md", "*example_test.go", "examples/arena/*.go")
	}
}
