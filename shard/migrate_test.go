package shard_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"testing"

	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/internal/contract"
	"github.com/throng-sim/throng/internal/host"
	"github.com/throng-sim/throng/internal/scenario"
	"github.com/throng-sim/throng/internal/testing/testgame"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
	"github.com/throng-sim/throng/shard"
	"github.com/throng-sim/throng/shard/space"
	"github.com/throng-sim/throng/signals"
	"github.com/throng-sim/throng/throngtest"
)

type (
	oldValue struct {
		HP   int16
		Junk uint8
	}
	newValue struct {
		Armour  float32 `throng:",default=2.5"`
		Current int32   `throng:",was=hp"`
	}
	textValue struct{ HP ecs.Text[[8]byte] }

	// The same value as a resource, and as what the processor "look" has found.
	stock[T any] struct{ Value T }
	found[T any] struct{ Signal, Ghost T }
)

// version returns a simulation that keeps a T in every place where values are stored.
func version[T any](name string, initial T, templates []string, options ...shard.Option) *shard.Simulation {
	sim := shard.NewSimulation("versions")
	sim.Defaults(fourColumns)
	shard.Fragment[T](sim, name, append(options, shard.Visible())...)
	shard.Signal[T](sim, name, options...)
	shard.Record[T](sim, name, options...)
	shard.Global(sim, name, shard.GlobalRule[T]{Keep: true, Merge: func(t *T, p T) { *t = p }}, options...)
	shard.Fragment[found[T]](sim, "found")
	sim.Configure(func(c *shard.Config) error {
		bundles := map[string]*ecs.Bundle{}
		for _, template := range templates {
			bundles[template] = c.Template(template, ecs.NewBundle(c.Registry, space.Position{X: 31}, initial))
		}
		c.Setup(func(s *shard.Setup) error {
			s.World.Create(bundles["orc"])
			watcher := s.World.Create(ecs.NewBundle(c.Registry, space.Position{X: 32}))
			signals.Of[T](s.Context).Send(s.Context, signals.Envelope{To: watcher}, initial)
			signals.Of[T](s.Context).Send(s.Context, signals.Envelope{To: watcher, Delay: 2}, initial)
			shard.OutboxOf[T](s.Context).Put(s.Context, initial)
			shard.TotalOf[T](s.Context).Add(s.Context, initial)
			return nil
		})
		return nil
	})
	sim.Processor("look", func(p *ecs.Processor) {
		got := signals.Receive(signals.NewInbox(p, p.Query()), signals.Of[T](p))
		near := space.NewNeighbourhood(p, 2)
		ghosts := space.Read[T](near)
		p.Run(func(ctx *ecs.Context) {
			for _, value := range got.All(ctx) {
				for n := range near.Circle(space.Position{X: 32}, 2) {
					ctx.Defer().Create(ecs.NewBundle(ctx.World().Registry(), found[T]{value, *ghosts.Get(n)}))
				}
			}
		})
	})
	return sim
}

// everywhere returns each stored T, after the waiting signals have arrived.
func everywhere[T any](w *throngtest.World, name string) string {
	w.Step(2)
	values := append(throngtest.Records[T](w, name), throngtest.Global[T](w, name))
	for _, v := range throngtest.All[T](w) {
		values = append(values, v)
	}
	for _, f := range throngtest.All[found[T]](w) {
		values = append(values, f.Signal, f.Ghost)
	}
	return fmt.Sprint(values)
}

func oldWorld(t *testing.T) *throngtest.World {
	sim := version("hp", oldValue{7, 1}, []string{"elf", "orc"})
	shard.Resource[stock[oldValue]](sim, "stock")
	shard.Tag[struct{}](sim, "obsolete")
	sim.Setup(func(s *shard.Setup) error {
		ecs.SetResource(s.World, stock[oldValue]{oldValue{HP: 8}})
		s.World.Create(ecs.NewBundle(s.World.Registry(), struct{}{}))
		return nil
	})
	return throngtest.New(t, sim, throngtest.Options{})
}

func TestRenamedAddedAndRemovedFieldsMigrateEverywhere(t *testing.T) {
	w := oldWorld(t)
	next := version("health", newValue{}, []string{"orc"}, shard.Was("hp"))
	shard.Resource[stock[newValue]](next, "stock")
	if err := w.Restart(next); err != nil {
		t.Fatal(err)
	}
	if got, want := everywhere[newValue](w, "health"), "[{2.5 7} {2.5 7} {2.5 7} {2.5 7} {2.5 7} {2.5 7} {2.5 7}]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if got := throngtest.Resources[stock[newValue]](w)[0].Value; got != (newValue{2.5, 8}) {
		t.Errorf("the resource is %v", got)
	}
	orc := throngtest.Get[shard.Template](w, w.Spawn("orc"))
	for e, template := range throngtest.All[shard.Template](w) {
		if template != orc {
			t.Errorf("%s is no longer an orc", e)
		}
	}
	w.AssertDeterministic()
}

func TestAFunctionMigratesTheRestOrStopsTheStart(t *testing.T) {
	w := oldWorld(t)
	before := w.Hash()
	wantError(t, w.Restart(version("hp", textValue{}, []string{"orc"})), `"hp"`, "Migrate function")
	wantError(t, w.Restart(version("health", newValue{}, []string{"orc"})), "wait in the outbox")
	wantError(t, w.Restart(version("hp", textValue{}, []string{"orc"}, shard.Migrate(func([]byte) (textValue, error) {
		return textValue{}, errors.New("no way")
	}))), "no way")
	if w.Hash() != before {
		t.Fatal("a failed migration has changed the world")
	}
	err := w.Restart(version("hp", textValue{}, []string{"orc"}, shard.Migrate(func(old []byte) (v textValue, err error) {
		var was struct{ HP int }
		err = json.Unmarshal(old, &was)
		v.HP.Set(fmt.Sprint("#", was.HP))
		return v, err
	})))
	if got, want := everywhere[textValue](w, "hp"), "[{#7} {#7} {#7} {#7} {#7} {#7} {#7}]"; err != nil || got != want {
		t.Errorf("got %s, %v; want %s", got, err, want)
	}
}

func built(t testing.TB, sim *shard.Simulation, text string) contract.Program {
	t.Helper()
	program := contract.Unwrap(sim)
	s, err := scenario.Parse("test.yaml", []byte(text), scenario.Options{Defaults: map[string]string{program.Name(): program.Defaults()}})
	if err != nil {
		t.Fatal(err)
	}
	world, err := program.Build(s)
	if err != nil {
		t.Fatal(err)
	}
	return world
}

func TestSchemaDiffNamesEachChange(t *testing.T) {
	old := built(t, version("hp", oldValue{}, []string{"elf", "orc"}), "").Schema()
	if same := built(t, version("hp", oldValue{HP: 1}, []string{"elf", "orc"}), "").Schema().Diff(old); same != nil {
		t.Errorf("equal schemas differ: %q", same)
	}
	diff := built(t, version("hp", newValue{}, []string{"orc", "elf"}), "").Schema().Diff(old)
	wantError(t, fmt.Errorf("%s", diff), `signal "hp" was {hp int16, junk uint8} and is now {armour float32, current int32}`, `template "orc" is registered in another order`)
}

func FuzzLoad(f *testing.F) {
	world := built(f, testgame.New(), "world: {shards: [1, 1]}\nparams: {entities: 3}")
	l, err := host.NewLocal(world, 1, host.Options{})
	if err != nil {
		f.Fatal(err)
	}
	defer l.Close()
	_, _ = l.Step(&throngv1.Input{Kind: &throngv1.Input_Join{Join: &throngv1.JoinInput{Key: "ann"}}})
	states, err := l.Save()
	if err != nil {
		f.Fatal(err)
	}
	f.Add(states[0])
	f.Fuzz(func(t *testing.T, state []byte) {
		s, err := world.NewShard(0, state, contract.Environment{})
		if err != nil {
			return
		}
		if _, err := s.Save(); err != nil {
			t.Fatalf("what was loaded cannot be saved: %v", err)
		}
	})
}
