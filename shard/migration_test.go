package shard_test

import (
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"slices"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/internal/contract"
	"github.com/throng-sim/throng/internal/host"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
	"github.com/throng-sim/throng/shard"
	"github.com/throng-sim/throng/shard/space"
	"github.com/throng-sim/throng/signals"
	"github.com/throng-sim/throng/throngtest"
)

type (
	holding  struct{ Item int32 }
	shelf    struct{ Item int32 }
	gait     struct{ Speed int32 }
	armour   struct{ Layers int32 }
	courier  struct{}
	receipts struct{ Signals, Ghosts int32 }
)

// shop keeps the item "sword" by number wherever a number can be kept. A holder stands at x = 28, and looks
// at its neighbour on the next shard, at x = 36.
func shop(defaults string) *shard.Simulation {
	sim := shard.NewSimulation("shop")
	sim.Defaults(fourColumns + "\n" + defaults)
	shard.Fragment[holding](sim, "holding", shard.Visible())
	shard.Fragment[gait](sim, "gait", shard.Stored(ecs.KindConstShared))
	shard.Fragment[armour](sim, "armour")
	shard.Fragment[receipts](sim, "receipts")
	shard.Tag[courier](sim, "courier")
	shard.Resource[shelf](sim, "shelf")
	shard.Signal[holding](sim, "gift")
	shard.Record[armour](sim, "armoured")
	shard.Global(sim, "prize", shard.GlobalRule[holding]{Keep: true, Merge: func(t *holding, p holding) { *t = p }})
	sim.Configure(func(c *shard.Config) error {
		p := struct {
			Speed, Armour int32
			Radius        float64
			Fail          string
		}{Speed: 1, Radius: 2}
		var items []string
		for _, f := range c.Section("items").Fields() {
			items = append(items, f.Key)
		}
		err := c.Section("params").Decode(&p)
		sword := holding{int32(slices.Index(items, "sword"))}
		c.Numbering("items", items)
		c.Remember("fail", p.Fail)
		bundle := ecs.NewBundle(c.Registry, space.Position{X: 28}, gait{p.Speed}, receipts{})
		if p.Armour > 0 {
			bundle = bundle.With(armour{p.Armour})
		}
		bundle = c.Template("holder", bundle).With(sword)
		c.Setup(func(s *shard.Setup) error {
			e := s.World.Create(bundle)
			s.World.Create(bundle.With(space.Position{X: 36}, gait{9}))
			signals.Of[holding](s.Context).Send(s.Context, signals.Envelope{To: e}, sword)
			signals.Of[holding](s.Context).Send(s.Context, signals.Envelope{To: e, Delay: 3}, sword)
			shard.TotalOf[holding](s.Context).Add(s.Context, sword)
			ecs.SetResource(s.World, shelf(sword))
			shard.SpawnUnder(s.Context, signals.NameKey("courier"), ecs.NewBundle(c.Registry, courier{}), 0)
			return nil
		})
		c.Processor("dispatch", func(proc *ecs.Processor) { // It runs in the exchange, so its spawn waits for the next.
			ecs.OnAdd[courier](proc)
			proc.Run(func(ctx *ecs.Context) {
				shard.SpawnUnder(ctx, signals.NameKey("late"), bundle.With(space.Position{X: 60}), 0)
			})
		})
		c.Processor("report", func(proc *ecs.Processor) {
			ecs.OnAdd[armour](proc)
			proc.Run(func(ctx *ecs.Context) { shard.OutboxOf[armour](ctx).Put(ctx, armour{}) })
		})
		c.Processor("receive", func(proc *ecs.Processor) { receive(proc, sword, p.Radius) })
		c.OnMigrate(func(m *shard.Migration) error { return renumberItems(m, p.Fail) })
		return err
	})
	return sim
}

func receive(p *ecs.Processor, sword holding, radius float64) {
	q := p.Query()
	counts, positions := ecs.Write[receipts](q), ecs.Read[space.Position](q)
	gifts, near := signals.Receive(signals.NewInbox(p, q), signals.Of[holding](p)), space.NewNeighbourhood(p, radius)
	held := space.Read[holding](near)
	p.Run(func(ctx *ecs.Context) {
		for d, gift := range gifts.All(ctx) {
			if gift == sword {
				counts.Get(d.Row).Signals++
			}
		}
		for c := range q.Chunks(ctx) {
			for i, at := range positions.Of(c) {
				for n := range near.Circle(at, radius) {
					if n.DX > 0 && *held.Get(n) == sword {
						counts.Of(c)[i].Ghosts++
					}
				}
			}
		}
	})
}

func renumberItems(m *shard.Migration, fail string) error {
	items := m.Renumbering("items")
	renumber := func(item *int32) bool {
		number, ok := items.New(int(*item))
		*item = int32(number)
		return ok
	}
	shard.EditEntities(m, func(e ecs.Entity, h, _, _ *holding) {
		if name := items.Name(int(h.Item)); !renumber(&h.Item) {
			m.Count(fmt.Sprintf("lose the item %q", name), 1)
			ecs.Remove[holding](m.Context.Defer(), e)
		}
	})
	shard.EditSignals(m, func(h *holding) bool { return renumber(&h.Item) })
	shard.EditGlobal(m, func(h *holding) { renumber(&h.Item) })
	renumber(&ecs.EditResource[shelf](m.World).Item)
	switch {
	case fail == "error" && m.Shard == 3:
		return errors.New("no way")
	case fail == "panic":
		panic("oh dear")
	}
	return nil
}

const swordFirst, swordLast = "items: {sword: 1, axe: 1}", "items: {bow: 1, axe: 1, sword: 1}"

func revise(t *testing.T, w *throngtest.World, r throngtest.Revision, want map[string]int) {
	t.Helper()
	if got, err := w.Revise(r); err != nil || !maps.Equal(got, want) {
		t.Fatalf("got %v, %v; want %v", got, err, want)
	}
	before := w.Hash()
	if got, err := w.Revise(throngtest.Revision{}); err != nil || len(got) > 0 || w.Hash() != before {
		t.Fatalf("loading under the same program has changed something: %v, %v", got, err)
	}
}

func firstHolder(w *throngtest.World) (first ecs.Entity) {
	for e, at := range throngtest.All[space.Position](w) {
		if at.X == 28 {
			first = e
		}
	}
	return first
}

func TestNumbersMigrateByNameWhereverTheyAreKept(t *testing.T) {
	w := throngtest.New(t, shop(""), throngtest.Options{Scenario: swordFirst, Set: []string{"params.radius=10"}})
	revise(t, w, throngtest.Revision{Scenario: swordLast, Set: []string{"params.radius=10"}}, nil)
	w.Step(3)
	all := []holding{throngtest.Global[holding](w, "prize"), holding(throngtest.Resources[shelf](w)[0])}
	for _, h := range throngtest.All[holding](w) {
		all = append(all, h)
	}
	if got := fmt.Sprint(all, throngtest.Get[receipts](w, firstHolder(w))); got != "[{2} {2} {2} {2} {2}] {2 3}" {
		t.Errorf("the stored items, and the signals and ghosts that had the sword, are %s", got)
	}
	w.AssertDeterministic()
	revise(t, w, throngtest.Revision{Unset: []string{"items.sword"}}, map[string]int{`lose the item "sword"`: 3})
}

func TestEntitiesFollowTheirTemplate(t *testing.T) {
	w := throngtest.New(t, shop(swordFirst), throngtest.Options{})
	revise(t, w, throngtest.Revision{Set: []string{"params.speed=2", "params.armour=5"}}, map[string]int{
		`gain "armour" from the template "holder"`: 2, `take the new "gait" of the template "holder"`: 1,
	})
	if early := throngtest.Records[armour](w, "armoured"); len(early) > 0 {
		t.Errorf("records are shown before their tick: %v", early)
	}
	w.Step(1)
	var got []string
	for e, g := range throngtest.All[gait](w) {
		got = append(got, fmt.Sprint(throngtest.Get[space.Position](w, e).X, g, throngtest.Get[armour](w, e)))
	}
	if records := len(throngtest.Records[armour](w, "armoured")); fmt.Sprint(got) != "[28 {2} {5} 36 {9} {5} 60 {2} {5}]" || records != 3 {
		t.Errorf("the holders are %v, with %d records", got, records)
	}
	revise(t, w, throngtest.Revision{Set: []string{"params.armour=0"}}, nil)
	if got := throngtest.Get[armour](w, firstHolder(w)); got.Layers != 5 {
		t.Errorf("an entity's own fragment is %v", got)
	}
}

func TestAPendingSpawnSurvivesAChangeOfSchema(t *testing.T) {
	w := throngtest.New(t, shop(swordFirst), throngtest.Options{})
	next := shop(swordLast)
	shard.Tag[struct{}](next, "new")
	if err := w.Restart(next); err != nil {
		t.Fatal(err)
	}
	w.Step(1)
	if got := throngtest.Get[holding](w, w.Find("late")); got.Item != 2 {
		t.Errorf("the late spawn holds %v", got)
	}
}

func TestANewMarginHoldsFromTheFirstTick(t *testing.T) {
	w := throngtest.New(t, shop(swordFirst), throngtest.Options{})
	for _, step := range []struct{ radius, seen int32 }{{10, 1}, {2, 1}, {9, 2}} {
		revise(t, w, throngtest.Revision{Set: []string{fmt.Sprint("params.radius=", step.radius)}}, nil)
		w.Step(1)
		if got := throngtest.Get[receipts](w, firstHolder(w)).Ghosts; got != step.seen {
			t.Errorf("after a tick with a radius of %d, the neighbour has been seen %d times", step.radius, got)
		}
		w.AssertDeterministic()
	}
}

func TestAFailedRevisionLeavesTheWorldAsItWas(t *testing.T) {
	w := throngtest.New(t, shop(swordFirst), throngtest.Options{})
	before := w.Hash()
	for set, want := range map[string]string{
		"params.fail=error": "no way", "params.fail=panic": "oh dear", "params.sped=1": "sped",
		"seed=2": "seed cannot change", "limits.entities=2": "limits.entities is 2",
	} {
		_, err := w.Revise(throngtest.Revision{Set: []string{set, "params.armour=1"}})
		wantError(t, err, want)
		if w.Hash() != before {
			t.Fatalf("%s has changed the world", set)
		}
	}
	revise(t, w, throngtest.Revision{Set: []string{"limits.entities=4"}}, nil)
	w.Step(3)
}

func TestSchemaDiffNamesANumbering(t *testing.T) {
	old, now := *built(t, shop(swordFirst), "").Schema(), built(t, shop(swordLast), "").Schema()
	wantError(t, fmt.Errorf("%s", now.Diff(&old)), `numbering "items" was`)
	old.Numberings = nil
	if diff := now.Diff(&old); diff != nil {
		t.Errorf("a schema without numberings differs: %q", diff)
	}
}

func savedAfterSetUp(t *testing.T, program contract.Program) [][]byte {
	l, err := host.NewLocal(program, 1, host.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer l.Close()
	states, err := l.Save()
	if err != nil {
		t.Fatal(err)
	}
	return states
}

func hashAfterATick(t *testing.T, program contract.Program, states [][]byte, hosts int) string {
	l, err := host.LoadLocal(program, 0, states, hosts, host.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer l.Close()
	_, failed := l.Step()
	report, err := l.Report(true)
	if err := errors.Join(failed, err); err != nil {
		t.Fatal(err)
	}
	return report.Hash
}

// In a rolling upgrade, only some shards have migrated, and a node may have none of those, or no shard at all.
func TestPlacementDoesNotShowWhenSomeShardsHaveMigrated(t *testing.T) {
	next := built(t, shop(swordFirst), "params: {radius: 10}")
	states := savedAfterSetUp(t, built(t, shop(swordFirst), ""))
	states[3] = savedAfterSetUp(t, next)[3]
	want := hashAfterATick(t, next, states, 1)
	for _, hosts := range []int{2, 4, 5} {
		if got := hashAfterATick(t, next, states, hosts); got != want {
			t.Errorf("the hash is %s on %d hosts, and %s on one", got, hosts, want)
		}
	}
}

// savedByTheRelease returns the shards after set-up, without their legends.
func savedByTheRelease(t *testing.T, old contract.Program) [][]byte {
	states := savedAfterSetUp(t, old)
	for i, state := range states {
		head, size := &throngv1.ShardState{}, 4+binary.LittleEndian.Uint32(state)
		if err := proto.Unmarshal(state[4:size], head); err != nil {
			t.Fatal(err)
		}
		head.Legend = nil
		bare, _ := proto.Marshal(head)
		states[i] = slices.Concat(binary.LittleEndian.AppendUint32(nil, uint32(len(bare))), bare, state[size:])
	}
	return states
}

func TestAPackageSaysHowTheFirstReleaseNumbered(t *testing.T) {
	got, sim := -1, shard.NewSimulation("reordered")
	sim.Defaults(fourColumns)
	sim.Configure(func(c *shard.Config) error {
		items := []string{"shield", "sword"}
		if c.FirstRelease() {
			items = []string{"sword"}
		}
		c.Numbering("items", items)
		c.OnMigrate(func(m *shard.Migration) error {
			got, _ = m.Renumbering("items").New(0)
			return nil
		})
		return nil
	})
	program := built(t, sim, "")
	if _, err := program.NewShard(0, savedByTheRelease(t, program)[0], contract.Environment{}); err != nil || got != 1 {
		t.Errorf("the release's item 0 is now %d, want 1; the error is %v", got, err)
	}
}

func TestAPendingSpawnOfTheReleaseSurvivesAChangeOfSchema(t *testing.T) {
	type narrow struct{ Item int16 }
	type wide struct{ Note, Item int64 }
	for _, alike := range []bool{true, false} {
		old := built(t, dispatching(narrow{7}, alike), "")
		states, next := savedByTheRelease(t, old), built(t, dispatching(wide{}, alike), "")
		if !alike {
			_, err := next.NewShard(0, states[0], contract.Environment{})
			wantError(t, err, "the earlier layout is unknown")
			sim := dispatching(narrow{}, alike)
			shard.Signal[gait](sim, "new")
			next = built(t, sim, "")
		}
		if got, want := hashAfterATick(t, next, states, 1), hashAfterATick(t, next, savedAfterSetUp(t, old), 1); got != want {
			t.Errorf("the hash is %s without legends, and %s with", got, want)
		}
	}
}

// dispatching has a keyed spawn of a parcel pending after set-up, and perhaps an entity that is like it.
func dispatching[T any](parcel T, alike bool) *shard.Simulation {
	sim := shard.NewSimulation("dispatch")
	sim.Defaults("world: {size: [64, 64], shards: [1, 1]}")
	shard.Fragment[T](sim, "parcel")
	shard.Tag[courier](sim, "courier")
	sim.Setup(func(s *shard.Setup) error {
		if alike {
			s.World.Create(ecs.NewBundle(s.World.Registry(), parcel))
		}
		shard.SpawnUnder(s.Context, signals.NameKey("courier"), ecs.NewBundle(s.World.Registry(), courier{}), 0)
		return nil
	})
	sim.Processor("dispatch", func(p *ecs.Processor) {
		ecs.OnAdd[courier](p)
		p.Run(func(ctx *ecs.Context) {
			shard.SpawnUnder(ctx, signals.NameKey("late"), ecs.NewBundle(ctx.World().Registry(), parcel), 0)
		})
	})
	return sim
}

func TestAShardWithoutALegendIsFromTheStoredScenario(t *testing.T) {
	old := built(t, shop(swordFirst), "")
	states := savedByTheRelease(t, old)
	if got, want := hashAfterATick(t, old, states, 1), hashAfterATick(t, old, savedAfterSetUp(t, old), 1); got != want {
		t.Errorf("the hash is %s without legends, and %s with", got, want)
	}
	sim := contract.Unwrap(shop(swordFirst + "\nparams: {armour: 1}"))
	choices, err := old.Scenario().Rebase(sim.Defaults())
	if err != nil {
		t.Fatal(err)
	}
	next, err := sim.Build(choices[0])
	if err != nil {
		t.Fatal(err)
	}
	s, err := next.NewShard(1, states[1], contract.Environment{})
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	var load contract.ShardLoad
	s.Measure(&load)
	if got := fmt.Sprint(load.Migrated); got != `[{gain "armour" from the template "holder" 1}]` {
		t.Errorf("the migration has done this: %s", got)
	}
}
