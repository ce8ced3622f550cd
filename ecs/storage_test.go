package ecs_test

import (
	"errors"
	"fmt"
	"reflect"
	"runtime"
	"slices"
	"testing"
	"weak"

	"github.com/throng-sim/throng/ecs"
)

func TestReserveBuildDestroy(t *testing.T) {
	w := newWorld(t)
	e := w.Reserve()
	equal(t, fmt.Sprint(e.IsZero(), w.State(e), w.Len()), "false reserved 0")
	panics(t, func() { ecs.Add(w, e, Red{}) }, `tag "red"`, "reserved")
	w.Build(e, w.bundle(Red{}))
	equal(t, fmt.Sprint(w.State(e), w.Len()), "alive 1")
	panics(t, func() { w.Build(e, nil) }, "alive", "Reserve")
	equal(t, w.Destroy(e), true)
	equal(t, fmt.Sprint(w.State(e), w.Len(), w.Destroy(e), w.State(0)), "absent 0 false absent")

	unused := w.Reserve()
	equal(t, w.Destroy(unused) && w.State(unused) == ecs.Absent, true)
}

func TestChurnReusesOneSlot(t *testing.T) {
	w := ecs.NewWorld(ecs.Config{})
	for range 100 {
		w.Destroy(w.Create(nil))
	}
	slots, _ := ecs.Footprint(w)
	equal(t, slots, 1)
}

func TestASlotWithoutGenerationsIsRetired(t *testing.T) {
	w := newWorld(t)
	first := w.spawn()
	w.Destroy(first)
	ecs.ExhaustFreeSlots(w.World)
	last := w.spawn()
	equal(t, last.Index(), first.Index())
	w.Destroy(last)
	ok(t, w.host.Load(w.host.Save(nil), nil))
	equal(t, w.spawn().Index() != first.Index() && !w.Alive(first) && !w.Alive(last), true)
}

func TestAThousandTypesAndArchetypes(t *testing.T) {
	w := newWorld(t)
	q := w.Query()
	position := ecs.Read[Position](q)
	index := map[ecs.Entity]float64{}
	for i := range 1000 {
		e := w.spawn(Position{X: float64(i)})
		tag := reflect.StructOf([]reflect.StructField{{Name: fmt.Sprint("T", i), Type: reflect.TypeFor[Red]()}})
		w.Change(e, w.bundle(reflect.Zero(tag).Interface()), nil)
		index[e] = float64(i)
	}
	chunks := 0
	for c := range q.Chunks(w.Context()) {
		equal(t, position.Of(c)[0].X, index[c.Entities()[0]])
		chunks++
	}
	equal(t, fmt.Sprint(chunks, q.Count(w.Context())), "1000 1000")
}

func TestRegistrationRefusals(t *testing.T) {
	type inventory struct{ Bags [2]struct{ Items []int } }
	refusal := func(_ ecs.TypeID, err error) error { return err }
	r := newRegistry()
	fails(t, refusal(ecs.Register[inventory](r, "inventory", ecs.KindFragment)), "Bags[].Items", "ecs.List", "codec")
	fails(t, refusal(ecs.Register[struct{ P *int }](r, "p", ecs.KindResource)), ".P has type *int")
	fails(t, refusal(ecs.Register[Position](r, "again", ecs.KindFragment)), `already registered as "position"`)
	fails(t, refusal(ecs.Register[int](r, "position", ecs.KindFragment)), "name is taken")
	fails(t, refusal(ecs.Register[int](r, "n", ecs.KindTag)), "has no data")
	fails(t, refusal(ecs.Register[int](r, "n", ecs.KindFragment, pathCodec)), "not for type int")
	fails(t, refusal(ecs.Register[int](r, "n", ecs.KindFragment, ecs.Concurrent())), "concurrent")
	fails(t, refusal(ecs.Register[int](r, "n", ecs.KindShared, ecs.Local(ecs.LocalHooks[int]{}))), "local")
	panics(t, func() { ecs.NewBundle(r, inventory{}) }, "Bags[].Items")
	panics(t, func() { ecs.NewBundle(r, Score{}) }, `resource "score"`)
	r.Seal()
	panics(t, func() { ecs.NewBundle(r, 1) }, "int is not registered", "sealed")
	panics(t, func() { newWorld(t).Create(ecs.NewBundle(r)) }, "another registry")
}

func TestTheCollectorSeesPointersAndVacatedRows(t *testing.T) {
	w := newWorld(t)
	e := w.spawn()
	steps := append(make([]byte, 0, 64), 7, 8)
	alive := weak.Make(&steps[0])
	ecs.Add(w, e, Path{steps})
	ecs.Add(w, e, Red{})
	runtime.GC()
	prints(t, ecs.Get[Path](w.View(e)).Steps, "[7 8]")
	equal(t, alive.Value() != nil, true)
	w.Destroy(e)
	runtime.GC()
	equal(t, alive.Value(), nil)
}

func TestEntitiesDoNotShareABundlesMemory(t *testing.T) {
	w := newWorld(t)
	both := w.spawnMany(2, Path{[]byte{1}})
	ecs.Edit[Path](w.View(both[0])).Steps[0] = 2
	prints(t, ecs.Get[Path](w.View(both[1])).Steps, "[1]")
	ecs.AddBatch(w.World, both, Path{[]byte{3}})
	ecs.Edit[Path](w.View(both[0])).Steps[0] = 4
	prints(t, ecs.Get[Path](w.View(both[1])).Steps, "[3]")
}

func TestLocalValuesAreReleased(t *testing.T) {
	var log []string
	w := newShard(t, ecs.Config{Registry: richRegistry(&log)}, 0)
	entities := w.spawnMany(3, Mesh{})
	ecs.Add(w, entities[0], Red{})
	equal(t, len(log), 0)
	ecs.Remove[Mesh](w, entities[0])
	w.Destroy(entities[1])
	w.Close()
	prints(t, log, "[depart depart depart]")
}

func TestTextAndList(t *testing.T) {
	var name ecs.Text[[4]byte]
	equal(t, name.Set("abcé"), false)
	equal(t, name == ecs.NewText[[4]byte]("abc") && name.Is("abc") && name.Len() == 3 && name.Cap() == 4, true)

	var list, other ecs.List[int16, [2]int16]
	equal(t, list.Append(1) && list.Append(2) && !list.Append(3), true)
	list.Delete(0)
	other.Append(2)
	equal(t, list, other)
	equal(t, testing.AllocsPerRun(1, func() { name.Set("x"); list.Append(list.Items()[0]) }), 0)
	panics(t, func() { new(ecs.List[int, [2]byte]).Append(1) }, "array")
}

func TestBundles(t *testing.T) {
	w := newWorld(t)
	base := w.bundle(Position{X: 1}, Red{})
	b, err := base.WithJSON("health", []byte(`{"hp": 5}`))
	ok(t, err)
	red, _ := ecs.TypeOf[Red](w.Registry())
	b = b.Merge(w.bundle(Position{X: 2})).Without(red.ID)
	position, _ := ecs.ValueIn[Position](b)
	equal(t, fmt.Sprint(base, b, position, b.Value(b.Types()[0].ID)), "{position, red} {health, position} {2 0} {false 5}")
	_, err = b.WithJSON("health", []byte(`{"hit": 5}`))
	fails(t, err, `fragment "health"`, `"hit"`)
	_, err = b.WithJSON("helth", nil)
	fails(t, err, `"helth"`)
}

func TestSharedAndChunkFragments(t *testing.T) {
	w := newWorld(t)
	a, b := w.spawn(Squad{ID: 1}, Limits{9}), w.spawn(Squad{ID: 1}, Limits{9}, Red{})
	other := w.spawn(Squad{ID: 2}, Limits{9})
	ecs.Edit[Squad](w.View(a)).Morale = 5
	equal(t, fmt.Sprint(ecs.Get[Squad](w.View(b)), ecs.Get[Squad](w.View(other))), "{1 5} {2 0}")
	limits := ecs.Access[Limits](w.World)
	equal(t, limits.Get(a) == limits.Get(b) && limits.Get(a) == limits.Get(other), true)
	panics(t, func() { limits.Edit(a) }, "immutable")
	panics(t, func() { ecs.Write[Limits](w.Query()) }, "immutable")

	crowd := w.spawnMany(2049, Budget{3})
	ecs.Edit[Budget](w.View(crowd[0])).Left = 1
	equal(t, fmt.Sprint(ecs.Get[Budget](w.View(crowd[2047])), ecs.Get[Budget](w.View(crowd[2048]))), "{1} {3}")
}

func TestSparseFragmentsMoveNothingAndStayPut(t *testing.T) {
	w := newWorld(t)
	entities := w.spawnMany(500, Position{})
	position, burn := ecs.Access[Position](w.World), ecs.Access[Burn](w.World)
	e := entities[7]
	before := position.Get(e)
	burn.Add(e, Burn{3})
	equal(t, position.Get(e), before)
	address := burn.Get(e)
	ecs.AddBatch(w.World, entities[8:], Burn{1})
	ecs.Add(w, e, Red{})
	w.DestroyBatch(entities[100:])
	equal(t, burn.Get(e) == address && address.Ticks == 3, true)
}

func TestCreateBatchHoldsObserversBack(t *testing.T) {
	w := newWorld(t)
	health := ecs.Access[Health](w.World)
	total, calls := 0, 0
	w.add("sum", func(p *ecs.Processor) {
		q := ecs.OnAdd[Health](p)
		col := ecs.Read[Health](q)
		p.Run(func(ctx *ecs.Context) {
			for c := range q.Chunks(ctx) {
				calls++
				for _, h := range col.Of(c) {
					total += int(h.HP)
				}
			}
		})
	})
	w.CreateBatch(w.bundle(Health{}), 3000, func(c ecs.Chunk, first int) {
		for i := range c.Len() {
			health.Of(c)[i].HP = int32(first + i)
		}
	})
	equal(t, fmt.Sprint(total, calls), fmt.Sprint(2999*3000/2, 2))
	panics(t, func() { ecs.AddBatch(w.World, make([]ecs.Entity, 3), Health{}, Health{}) }, "2 values for 3")
}

func TestViewsAndHandles(t *testing.T) {
	w := newWorld(t)
	e := w.spawn(Health{HP: 2}, Red{})
	v := w.View(e)
	_, isMover := ecs.As[Velocity](v)
	handle, isMortal := ecs.As[Health](v)
	equal(t, !isMover && isMortal && handle.Entity() == e, true)
	handle.Edit(w).HP++
	equal(t, handle.Get(w).HP, 3)
	panics(t, func() { ecs.Get[Velocity](v) }, `fragment "velocity"`, "TryGet")

	ecs.SwapTags[Red, Blue](w, e)
	equal(t, w.typesOf(e), "blue health")
	panics(t, func() { ecs.Get[Health](v) }, "Health", "kept past a structural change")
	panics(t, func() { ecs.SwapTags[Blue, Health](w, e) }, "both must be tags")
	w.Destroy(e)
	equal(t, handle.Valid(w) || w.View(e).Exists(), false)
	panics(t, func() { handle.Get(w) }, "absent")
}

func TestOwnersGoAfterWhatTheyOwn(t *testing.T) {
	w := newWorld(t)
	var order []int32
	w.watch("log", ecs.OnRemove[Health], func(ctx *ecs.Context, e ecs.Entity) {
		order = append(order, ecs.Get[Health](ctx.View(e)).HP)
		equal(t, ctx.State(e), ecs.Dying)
		if owner := ctx.World().Owner(e); owner != 0 {
			equal(t, ctx.View(owner).Exists(), true)
		}
	})
	root, branch, leaf, freed := w.spawn(Health{HP: 1}), w.spawn(Health{HP: 2}), w.spawn(Health{HP: 3}), w.spawn()
	w.SetOwner(branch, root)
	w.SetOwner(leaf, branch)
	w.SetOwner(freed, leaf)
	w.SetOwner(freed, 0)
	equal(t, len(slices.Collect(w.Children(0))), 2)
	panics(t, func() { w.SetOwner(root, leaf) }, "which it owns")
	w.DestroyBatch([]ecs.Entity{root, branch, root})
	equal(t, fmt.Sprint(order, w.Len(), w.Owner(freed)), "[3 2 1] 1 none")
}

type body struct {
	closed int
	err    error
}

func (b *body) Close() error { b.closed++; return b.err }

func TestBridge(t *testing.T) {
	w := ecs.NewWorld(ecs.Config{})
	bridge := ecs.NewBridge[*body](w)
	a, b, c := w.Create(nil), w.Create(nil), w.Create(nil)
	strong, weakly, last := &body{err: errors.New("stuck")}, &body{}, &body{}
	bridge.Own(a, strong)
	bridge.Observe(b, weakly)
	bridge.Own(c, last)
	object, _ := bridge.Object(a)
	entity, _ := bridge.Entity(weakly)
	equal(t, object == strong && entity == b, true)
	panics(t, func() { bridge.Observe(a, &body{}) }, "linked already")
	panics(t, func() { ecs.NewBridge[int](w).Own(a, 1) }, "no Close")

	w.Destroy(a)
	w.Destroy(b)
	_, linked := bridge.Entity(weakly)
	equal(t, fmt.Sprint(strong.closed, weakly.closed, last.closed, linked), "1 0 0 false")
	fails(t, bridge.Err(), "stuck")
	w.Close()
	equal(t, last.closed, 1)
}

func TestAClosedWorldIsLoud(t *testing.T) {
	w := newWorld(t)
	e := w.spawn(Health{})
	v, q, ctx, health := w.View(e), w.Query(), w.Context(), ecs.Access[Health](w.World)
	w.Close()
	for _, use := range []func(){
		func() { ecs.Get[Health](v) }, func() { health.Get(e) }, func() { w.Alive(e) }, func() { w.spawn() },
		func() { w.Destroy(e) }, func() { q.Count(ctx) }, func() { ctx.Defer().Destroy(e) }, func() { _ = w.step() },
	} {
		panics(t, use, "world is closed")
	}
}

func TestUnusedChunksAreGivenUp(t *testing.T) {
	w := newWorld(t)
	w.DestroyBatch(w.spawnMany(10_000, Position{}, Burn{})[1:])
	_, chunks := ecs.Footprint(w.World)
	equal(t, chunks >= 5, true)
	for range 2048 {
		w.tick()
	}
	_, chunks = ecs.Footprint(w.World)
	equal(t, chunks, 1)
	again := w.spawnMany(5000, Velocity{})
	equal(t, slices.ContainsFunc(again, ecs.Access[Position](w.World).Has), false)
}
