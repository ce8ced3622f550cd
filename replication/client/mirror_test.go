package client_test

import (
	"encoding/json"
	"maps"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/internal/contract"
	"github.com/throng-sim/throng/internal/scenario"
	"github.com/throng-sim/throng/replication"
	"github.com/throng-sim/throng/replication/client"
	"github.com/throng-sim/throng/replication/internal/fake"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// alike compares JSON values. A float32 prints with fewer digits than the double that holds it.
func alike(a, b any) bool {
	switch a := a.(type) {
	case float64:
		b, ok := b.(float64)
		return ok && (a == b || float32(a) == float32(b) && float64(float32(b)) == b)
	case []any:
		b, ok := b.([]any)
		return ok && slices.EqualFunc(a, b, alike)
	case map[string]any:
		b, ok := b.(map[string]any)
		return ok && maps.EqualFunc(a, b, alike)
	}
	return a == b
}

func asAny(v client.Value) (out any) {
	if err := json.Unmarshal(must(v.MarshalJSON()), &out); err != nil {
		panic(err)
	}
	return out
}

func TestGoldenFrames(t *testing.T) {
	schema, frames := fake.Golden(t)
	mirror := must(client.NewMirror(schema))
	// got is kept by the callbacks alone.
	got, want := map[uint64]map[string]any{}, map[uint64]map[string]any{}
	mirror.OnLeave = func(e *client.Entity) { delete(got, e.ID()) }
	mirror.OnUpdate = func(e *client.Entity) {
		for _, name := range e.Changed() {
			value, _ := e.Value(name)
			got[e.ID()][name] = asAny(value)
		}
		for _, name := range e.Removed() {
			delete(got[e.ID()], name)
		}
	}
	mirror.OnEnter = func(e *client.Entity) {
		got[e.ID()] = map[string]any{"template": e.Template()}
		mirror.OnUpdate(e)
	}
	for _, golden := range frames {
		frame, plain := must(mirror.Apply(golden.Compact)), golden.Plain
		if plain.GetFull() {
			clear(want)
		}
		for _, id := range plain.GetLeave() {
			delete(want, id)
		}
		for _, e := range plain.GetEnter() {
			want[e.GetId()] = map[string]any{"template": e.GetTemplate()}
		}
		for _, e := range slices.Concat(plain.GetEnter(), plain.GetUpdate()) {
			for name, value := range e.GetFragments() {
				want[e.GetId()][name] = value.AsInterface()
			}
			for _, name := range e.GetRemoved() {
				delete(want[e.GetId()], name)
			}
		}
		if !maps.EqualFunc(got, want, func(a, b map[string]any) bool { return alike(a, b) }) || mirror.Len() != len(want) {
			t.Fatalf("tick %d: got %v, want %v", frame.Tick, got, want)
		}
		for i, e := range plain.GetEvents() {
			if event := frame.Events[i]; event.Name != e.GetName() || event.Entity != e.GetEntity() || !alike(asAny(event.Payload), e.GetPayload().AsInterface()) {
				t.Fatalf("tick %d: got %+v, want %v", frame.Tick, event, e)
			}
		}
		for name, value := range plain.GetGlobals() {
			if global, _ := mirror.Global(name); !alike(asAny(global), value.AsInterface()) {
				t.Fatalf("tick %d: %s is %v, want %v", frame.Tick, name, asAny(global), value)
			}
		}
	}
}

// scene is a fake world, and a mirror of it.
type scene struct {
	*fake.World
	viewer *replication.Viewer
	mirror *client.Mirror
}

type fakeWorld struct{ contract.Program }

func (fakeWorld) Schema() *contract.Schema { return fake.Schema }
func (fakeWorld) Shards() int              { return fake.Shards }
func (fakeWorld) Scenario() *scenario.Scenario {
	return &scenario.Scenario{TickRate: 30, World: scenario.World{Size: [2]float64{fake.Size, fake.Size}, Wrap: true}}
}

func newScene() *scene {
	viewer := must(replication.NewViewer(fakeWorld{}, "", client.Selection{}))
	return &scene{fake.NewWorld(true), viewer, viewer.Mirror()}
}

func (s *scene) tick() *client.Frame {
	s.Commit()
	return must(s.viewer.See(s.Boundary()))
}

func TestTypedFragmentsMatchFieldsByName(t *testing.T) {
	s := newScene()
	s.Change(1, func(e *fake.Entity) { e.Health = &fake.Health{Current: -3, Shield: 2, Alive: true} })
	s.tick()
	type health struct {
		Alive   bool
		Current int32
		Armour  uint8 `throng:"armour,default=5"`
	}
	fragment, entity := must(client.FragmentOf[health](s.mirror, "health")), s.mirror.Entity(1)
	if got, ok := fragment.Get(entity); !ok || got != (health{true, -3, 5}) {
		t.Errorf("got %+v, %v", got, ok)
	}
	if n := testing.AllocsPerRun(10, func() { fragment.Get(entity) }); n > 0 {
		t.Errorf("Get allocates %g times", n)
	}
	if _, ok := must(client.FragmentOf[fake.Purse](s.mirror, "purse")).Get(entity); ok {
		t.Error("the entity has a purse")
	}
	if _, err := client.FragmentOf[struct{ Current bool }](s.mirror, "health"); err == nil {
		t.Error("a number can be read as a bool")
	}
	if _, err := client.FragmentOf[fake.Purse](s.mirror, "hidden"); err == nil {
		t.Error("a fragment that is not replicated can be read")
	}
}

func TestInterpolationGoesTheShortWayAndWaitsOutARest(t *testing.T) {
	s := newScene()
	s.Place(1, 98, 10)
	s.tick()
	s.mirror.Entity(1).PositionAt(0)
	s.Place(1, 2, 20)
	for range 60 {
		s.tick()
	}
	s.Place(1, 4, 20)
	s.tick()
	for tick, want := range map[float64][3]float64{-1: {98, 10}, 0.25: {99, 12.5}, 0.75: {1, 17.5}, 59: {2, 20}, 60.5: {3, 20}, 70: {4, 20}} {
		if got, _ := s.mirror.Entity(1).PositionAt(tick); got != want {
			t.Errorf("at tick %g it is at %v, want %v", tick, got, want)
		}
	}
}

func TestClockRunsEvenlyThroughJitter(t *testing.T) {
	const period = 40 * time.Millisecond
	clock, start := client.Clock{TickRate: 25, Delay: 3 * period}, time.Now()
	last := 0.0
	for tick := range 200 {
		due := start.Add(time.Duration(tick) * period)
		clock.Observe(&client.Frame{Tick: uint64(tick), Arrived: due.Add(time.Duration(tick*7%5) * period / 5)})
		now := clock.Tick(due.Add(period))
		if tick > 10 && math.Abs(now-last-1) > 0.05 {
			t.Fatalf("at tick %d the clock moved by %g", tick, now-last)
		}
		last = now
	}
	if got := clock.Tick(start.Add(time.Hour)); got != 199 {
		t.Errorf("without frames the clock ran to %g", got)
	}
}

func TestStagePromotesDemotesAndPacks(t *testing.T) {
	s := newScene()
	stage := client.NewStage(s.mirror)
	s.Change(1, func(e *fake.Entity) { e.Template = 1 })
	for _, step := range []struct {
		x         float64
		to        client.Mode
		promotion bool
		packed    []float32
	}{
		{x: 5, to: client.High, promotion: true},
		{x: 10.5}, // within the hysteresis
		{x: 12, to: client.Low},
		{x: 30, to: client.Instanced, packed: []float32{30, 0, 0, 0}},
		{x: 31, packed: []float32{30, 0, 0, 0}}, // ten updates a second is every third tick
		{x: 33, packed: []float32{30, 0, 0, 0}},
		{x: 32, packed: []float32{32, 0, 0, math.Pi}},
		{x: 50, to: client.None},
		{x: 95, to: client.High, promotion: true},
		{x: -1, to: client.None},
	} {
		s.Place(1, step.x, 0)
		if step.x < 0 {
			delete(s.Entities, 1)
		}
		transitions := stage.Update(0, 0, float64(s.tick().Tick))
		if step.to == "" && len(transitions) > 0 || step.to != "" && (len(transitions) != 1 || transitions[0].To != step.to || transitions[0].Promotion() != step.promotion) {
			t.Errorf("at %g: %+v, want one to %q", step.x, transitions, step.to)
		}
		if mode, _ := stage.Figure(s.mirror.Entity(1)); step.to != "" && mode != step.to {
			t.Errorf("at %g the figure is %q, want %q", step.x, mode, step.to)
		}
		if got := stage.Batch("walker").Transforms; !slices.Equal(got, step.packed) {
			t.Errorf("at %g the batch is %v, want %v", step.x, got, step.packed)
		}
	}
}

func TestWorldMirrorFollowsTheView(t *testing.T) {
	type burning struct{}
	type health struct{ Current int16 }
	registry := ecs.NewRegistry()
	ecs.MustRegister[fake.Position](registry, "position", ecs.KindFragment)
	ecs.MustRegister[health](registry, "health", ecs.KindFragment)
	ecs.MustRegister[burning](registry, "burning", ecs.KindTag)
	world := ecs.NewWorld(ecs.Config{Registry: registry, Mode: ecs.Client})
	defer world.Close()

	s := newScene()
	churn := fake.NewChurn(s.World, 1, 30)
	s.tick()
	copied := must(client.NewWorldMirror(s.mirror, world))
	for range 50 {
		churn.Step()
		if err := copied.Sync(s.tick()); err != nil {
			t.Fatal(err)
		}
		if world.Len() != len(s.Entities) {
			t.Fatalf("the world has %d entities, want %d", world.Len(), len(s.Entities))
		}
		for id, want := range s.Entities {
			local, _ := copied.Local(id)
			view := world.View(local)
			position, placed := ecs.TryGet[fake.Position](view)
			hp, healthy := ecs.TryGet[health](view)
			if ecs.Get[client.Remote](view).ID != id || ecs.Has[burning](view) != want.Burning ||
				placed != (want.Position != nil) || placed && position != *want.Position ||
				healthy != (want.Health != nil) || healthy && hp.Current != want.Health.Current {
				t.Fatalf("entity %d is at %v with %v, want %+v", id, position, hp, want)
			}
		}
	}
}

func TestAnEntityIsAtRestUntilItMoves(t *testing.T) {
	// In a band that may have held the update back, it is not known when it moved.
	for every, want := range map[uint32]float64{1: 10, 20: 10, 30: 15} {
		s := newScene()
		s.mirror.SetSelection(client.Selection{Bands: []client.Band{{Every: every}}})
		s.Place(1, 10, 0)
		s.tick()
		s.mirror.Entity(1).PositionAt(0)
		for range 20 {
			s.tick()
		}
		s.Place(1, 31, 0)
		s.tick()
		if got, _ := s.mirror.Entity(1).PositionAt(5); got[0] != want {
			t.Errorf("with a band of %d ticks it is drawn at %g, want %g", every, got[0], want)
		}
	}
}

func TestObserversFindAllThatEnterOrLeaveInOneFrame(t *testing.T) {
	registry := ecs.NewRegistry()
	ecs.MustRegister[fake.Position](registry, "position", ecs.KindFragment)
	world := ecs.NewWorld(ecs.Config{Registry: registry, Mode: ecs.Client})
	defer world.Close()
	s := newScene()
	s.tick()
	copied := must(client.NewWorldMirror(s.mirror, world))
	var found []uint64
	for name, observe := range map[string]func(*ecs.Processor) *ecs.Query{"add": ecs.OnAdd[fake.Position], "remove": ecs.OnRemove[fake.Position]} {
		err := world.Pipeline().Add(name, func(p *ecs.Processor) {
			p.Flags(ecs.Client)
			q := observe(p)
			remotes := ecs.Read[client.Remote](q)
			p.Run(func(ctx *ecs.Context) {
				for chunk := range q.Chunks(ctx) {
					for _, remote := range remotes.Of(chunk) {
						if other, ok := copied.Local(3 - remote.ID); ok {
							found = append(found, ecs.Get[client.Remote](ctx.View(other)).ID)
						}
					}
				}
			})
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	for _, change := range []func(){func() { s.Place(1, 1, 1); s.Place(2, 2, 2) }, func() { clear(s.Entities) }} {
		found = nil
		change()
		if err := copied.Sync(s.tick()); err != nil {
			t.Fatal(err)
		}
		if slices.Sort(found); !slices.Equal(found, []uint64{1, 2}) {
			t.Errorf("the observers found %v", found)
		}
	}
}
