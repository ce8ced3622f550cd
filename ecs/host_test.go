package ecs_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"testing"

	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/internal/packed"
	"github.com/throng-sim/throng/internal/step/ecsaccess"
)

type Mesh struct{ Name *string } // local

type Pack struct {
	Name  ecs.Text[[8]byte]
	Items ecs.List[ecs.Entity, [2]ecs.Entity]
}

// richRegistry adds a local type, whose hooks append to log.
func richRegistry(log *[]string) *ecs.Registry {
	r := newRegistry()
	ecs.MustRegister[Pack](r, "pack", ecs.KindFragment)
	ecs.MustRegister[Mesh](r, "mesh", ecs.KindFragment, ecs.Local(ecs.LocalHooks[Mesh]{
		Arrive: func(v ecs.LocalValue[Mesh]) {
			name := ecs.Get[Pack](v.View).Name.String()
			v.Value.Name, *log = &name, append(*log, "arrive")
		},
		Depart: func(ecs.LocalValue[Mesh]) { *log = append(*log, "depart") },
	}))
	r.Seal()
	return r
}

func spawnRich(w *fixture) ecs.Entity {
	pack := Pack{Name: ecs.NewText[[8]byte]("bob")}
	pack.Items.Append(w.spawn())
	e := w.spawn(Position{1, 2}, Health{true, 3}, Red{}, Squad{ID: 4}, Limits{5}, Budget{6}, Burn{7}, Selected{},
		Path{[]byte{8, 9}}, pack, Mesh{new("bob")})
	ecs.Edit[Squad](w.View(e)).Morale = 10
	return e
}

func describe(w *fixture, e ecs.Entity) string {
	v := w.View(e)
	return fmt.Sprint(w.State(e), w.typesOf(e), ecs.Get[Position](v), ecs.Get[Health](v), ecs.Get[Squad](v), ecs.Get[Limits](v),
		ecs.Get[Budget](v), ecs.Get[Burn](v), ecs.Get[Path](v), ecs.Get[Pack](v), *ecs.Get[Mesh](v).Name,
		w.Owner(e), slices.Collect(w.Children(e)))
}

func export(from *fixture, to int, entities ...ecs.Entity) (mail []byte) {
	var leavers []ecsaccess.Leaver
	for _, e := range entities {
		leavers = append(leavers, ecsaccess.Leaver{Entity: e, To: to})
	}
	from.host.Export(leavers, func(int, int) *[]byte { return &mail })
	return mail
}

func handOff(from, to *fixture, e ecs.Entity) {
	from.t.Helper()
	ok(from.t, to.host.Import(export(from, to.host.Shard(), e)))
}

func twoShards(t testing.TB, r *ecs.Registry) (a, b *fixture) {
	return newShard(t, ecs.Config{Registry: r}, 1), newShard(t, ecs.Config{Registry: r}, ecs.MaxShards-1)
}

func TestEveryKindSurvivesHandoffAndLoad(t *testing.T) {
	var log []string
	a, b := twoShards(t, richRegistry(&log))
	e := spawnRich(a)
	a.SetOwner(e, a.spawn())
	a.SetOwner(a.spawn(), e)
	for _, w := range []*fixture{a, b} {
		w.watch("add", ecs.OnAdd[Position], func(*ecs.Context, ecs.Entity) { t.Error("an add observer fired") })
		w.watch("remove", ecs.OnRemove[Position], func(*ecs.Context, ecs.Entity) { t.Error("a remove observer fired") })
	}
	want := describe(a, e)

	handOff(a, b, e)
	equal(t, describe(b, e), want)
	equal(t, a.State(e), ecs.Absent)
	prints(t, log, "[depart arrive]")
	ecs.SetResource(b, Score{11})

	restoredA, restoredB := twoShards(t, richRegistry(&log))
	for from, to := range map[*fixture]*fixture{a: restoredA, b: restoredB} {
		saved := from.host.Save(nil)
		ok(t, to.host.Load(saved, nil))
		var streamed bytes.Buffer
		ok(t, to.host.SaveTo(&streamed))
		equal(t, streamed.String(), string(saved))
	}
	equal(t, describe(restoredB, e), want)
	equal(t, ecs.GetResource[Score](restoredB.Context()).Points, 11)
	shard, away := restoredA.host.Away(e)
	equal(t, away && shard == b.host.Shard(), true)

	handOff(b, a, e)
	handOff(restoredB, restoredA, e)
	equal(t, describe(a, e), want)
	equal(t, string(a.host.Save(nil)), string(restoredA.host.Save(nil)))
}

func TestAnArrivalJoinsItsGroup(t *testing.T) {
	a, b := twoShards(t, newRegistry())
	traveller, resident := a.spawn(Squad{ID: 1}), b.spawn(Squad{ID: 1}, Red{})
	ecs.Edit[Squad](a.View(traveller)).Morale = 1
	ecs.Edit[Squad](b.View(resident)).Morale = 2
	handOff(a, b, traveller)
	equal(t, ecs.Get[Squad](b.View(traveller)).Morale, 2)
}

func TestDirectory(t *testing.T) {
	a, b := twoShards(t, newRegistry())
	e := a.spawn(Health{})
	mail := export(a, 5, e)
	ok(t, b.host.Import(mail))
	fails(t, b.host.Import(mail), "here already")
	equal(t, a.host.SetAway(e, 6), true)

	a.do("poke", func(ctx *ecs.Context) { ecs.Set(ctx.Defer(), e, Health{}) })
	fails(t, a.step(), `"poke"`, "another shard", "signal")

	b.Destroy(e)
	var journal ecsaccess.Journal
	b.host.TakeJournal(&journal)
	prints(t, journal.Destroyed, fmt.Sprint([]ecs.Entity{e}))
	equal(t, a.host.Free(e), true)
	equal(t, a.host.Free(e), false)
	a.tick()
	equal(t, a.Dropped(), 1)
	equal(t, a.spawn().Index(), e.Index())
}

func TestOwnershipAcrossShards(t *testing.T) {
	a, b := twoShards(t, newRegistry())
	owner, first, second, near := a.spawn(), a.spawn(), a.spawn(), a.spawn()
	for _, child := range []ecs.Entity{first, second, near} {
		a.SetOwner(child, owner)
	}
	handOff(a, b, first)
	handOff(a, b, second)
	prints(t, a.host.AppendChildren(nil, owner), fmt.Sprint([]ecs.Entity{near}))

	var journal ecsaccess.Journal
	b.Destroy(first)
	b.host.TakeJournal(&journal)
	a.host.Unlink(journal.Unlink[0])
	a.Destroy(owner)
	a.host.TakeJournal(&journal)
	prints(t, journal.Orphans, fmt.Sprint([]ecsaccess.Link{{Owner: owner, Child: second}}))
	ok(t, b.host.DestroyChild(ecsaccess.Link{Owner: near, Child: second}))
	equal(t, b.Len(), 1)
	ok(t, b.host.DestroyChild(journal.Orphans[0]))
	equal(t, a.Len()+b.Len(), 0)
}

func TestADyingEntityIsCleanedUpWhereItArrives(t *testing.T) {
	a, b := twoShards(t, newRegistry())
	var cleaned []ecs.Entity
	for _, w := range []*fixture{a, b} {
		w.watch("clean-up", dyingWith[Health], func(_ *ecs.Context, e ecs.Entity) { cleaned = append(cleaned, e) })
	}
	owner, child := a.spawn(Health{}), a.spawn(Health{})
	a.SetOwner(child, owner)
	handOff(a, b, child)
	a.Destroy(owner)
	handOff(a, b, owner)
	equal(t, b.State(child), ecs.Dying)
	a.tick()
	b.tick()
	equal(t, len(cleaned), 2)
	equal(t, b.Len(), 0)
}

func TestWarmHandoffDoesNotAllocate(t *testing.T) {
	a, b := twoShards(t, newRegistry())
	var leavers []ecsaccess.Leaver
	for _, e := range append(a.spawnMany(3000, Position{}, Health{}, Burn{}, Limits{1}), a.spawnMany(3000, Position{}, Health{})...) {
		leavers = append(leavers, ecsaccess.Leaver{Entity: e})
	}
	a.spawn(Limits{1})
	b.spawn(Limits{1})
	var mail []byte
	toAll := func(int, int) *[]byte { return &mail }
	cross := func(from, to *fixture) {
		mail = mail[:0]
		from.host.Export(leavers, toAll)
		if err := to.host.Import(mail); err != nil {
			t.Fatal(err)
		}
	}
	equal(t, testing.AllocsPerRun(5, func() { cross(a, b); cross(b, a) }), 0)
}

func TestDamagedBytesAreRefusedOrHarmless(t *testing.T) {
	var log []string
	a, b := twoShards(t, richRegistry(&log))
	e := spawnRich(a)
	a.SetOwner(a.spawn(), e)
	a.Destroy(a.spawn())
	a.Reserve()
	ecs.SetResource(a, Score{1})
	saved, mail := a.host.Save(nil), export(a, 2, e)
	damage := func(data []byte, use func([]byte) error) {
		for i := range data {
			if use(data[:i]) == nil {
				t.Fatalf("%d of %d bytes were accepted", i, len(data))
			}
			for _, flip := range []byte{1, 0x80, 0xff} {
				damaged := slices.Clone(data)
				damaged[i] ^= flip
				_ = use(damaged) // it may still be a valid value
			}
		}
	}
	damage(saved, func(data []byte) error {
		err := a.host.Load(data, &ecsaccess.Migration{})
		var crash *ecs.PanicError
		if errors.As(err, &crash) && !bytes.Contains(crash.Stack, []byte("richRegistry")) {
			t.Fatalf("%v\n%s", err, crash.Stack)
		}
		ok(t, a.host.Check())
		if err != nil && a.Len() > 0 {
			t.Fatal("a failed load left entities")
		}
		return err
	})
	empty := b.host.Save(nil)
	damage(mail, func(data []byte) error {
		if len(data) == 0 {
			return io.EOF
		}
		err := b.host.Import(data)
		ok(t, b.host.Check())
		if err != nil && b.Len() == 0 && !errors.As(err, new(*ecs.PanicError)) {
			equal(t, string(b.host.Save(nil)), string(empty))
		}
		ok(t, b.host.Load(empty, nil))
		return err
	})
}

func TestSnapshotIgnoresRegistrationOrderAndReads(t *testing.T) {
	build := func(w *fixture) string {
		ecs.Add(w, w.spawn(Position{1, 1}), Red{})
		w.spawn(Position{2, 2})
		return string(w.host.Save(nil))
	}
	r := ecs.NewRegistry()
	ecs.MustRegister[Red](r, "red", ecs.KindTag)
	ecs.MustRegister[Position](r, "position", ecs.KindFragment)
	w := newWorld(t)
	want := build(w)
	equal(t, build(newShard(t, ecs.Config{Registry: r}, 0)), want)

	for _, typ := range ecsaccess.Types(w.Registry()) {
		for _, c := range w.host.AppendChunks(nil) {
			equal(t, c.Has(typ.ID), w.host.Value(c.Entities()[0], typ.ID) != nil)
			equal(t, c.Changed(typ.ID) <= w.host.Version(), true)
		}
		if typ.Kind == ecs.KindResource {
			w.host.Resource(typ.ID)
		}
	}
	equal(t, string(w.host.Save(nil)), want)
}

func TestMigration(t *testing.T) {
	old := newWorld(t)
	reds := old.spawnMany(1500, Health{HP: 7}, Position{1, 2}, Red{}, Burn{3}, Squad{ID: 1}, Budget{4})
	blues := old.spawnMany(1500, Health{HP: 8}, Position{1, 2}, Blue{}, Burn{5}, Path{[]byte{1}}, Squad{ID: 1}, Budget{4})
	ecs.SetResource(old, Score{9})
	saved := old.host.Save(nil)

	type Vitals struct {
		Life  int64 `throng:"was=hp"`
		Armor int8  `throng:"default=2"`
	}
	type Place struct{ X float32 }
	r := ecs.NewRegistry()
	ecs.MustRegister[Vitals](r, "vitals", ecs.KindFragment)
	ecs.MustRegister[Place](r, "position", ecs.KindFragment)
	ecs.MustRegister[Burn](r, "burn", ecs.KindSparse)
	ecs.MustRegister[Budget](r, "budget", ecs.KindChunk)
	w := newShard(t, ecs.Config{Registry: r}, 0)

	fails(t, w.host.Load(saved, nil), `"blue"`)
	migration := &ecsaccess.Migration{Renamed: map[string]string{"health": "vitals"}}
	fails(t, w.host.Load(saved, migration), `"position"`, `"x"`, "float64 cannot become float32")
	migration.Convert = func(name string, _, to *packed.Type) (packed.Converter, error) {
		if name != "position" {
			return nil, nil
		}
		raw, err := to.FromJSON([]byte(`{"x": 6}`))
		return func(dst, _ []byte) { copy(dst, raw) }, err
	}
	ok(t, w.host.Load(saved, migration))
	for want, entities := range map[string][]ecs.Entity{"{7 2} {6} {3} {4}": reds, "{8 2} {6} {5} {4}": blues} {
		for _, e := range entities {
			v := w.View(e)
			equal(t, fmt.Sprint(ecs.Get[Vitals](v), ecs.Get[Place](v), ecs.Get[Burn](v), ecs.Get[Budget](v)), want)
		}
	}
}

func TestTryLeavesNoTrace(t *testing.T) {
	w := newWorld(t)
	e, gone := w.spawn(Health{HP: 1}), w.spawn()
	export(w, 3, gone)
	merged := 0
	counter := ecs.NewCollector(w.World, func(n *int) { merged += *n }, nil)
	before, b := w.host.Save(nil), w.bundle(Red{})
	try := func(end func(*ecs.Context) error) error {
		rejected, err := w.host.Try(ecsaccess.Task{Name: "input", Tick: 1}, func(ctx *ecs.Context) error {
			*counter.Of(ctx) += int(ecs.Get[Health](ctx.View(e)).HP)
			ecs.Set(ctx.Defer(), ctx.Defer().Create(b), Health{})
			ecs.SetResource(ctx.Defer(), Score{1})
			return end(ctx)
		})
		ok(t, err)
		return rejected
	}
	for want, end := range map[string]func(*ecs.Context) error{
		"refused":       func(*ecs.Context) error { return errors.New("refused") },
		"boom":          func(*ecs.Context) error { panic("boom") },
		"read-only":     func(ctx *ecs.Context) error { ecs.Edit[Health](ctx.View(e)); return nil },
		"another shard": func(ctx *ecs.Context) error { ctx.Defer().Destroy(gone); return nil },
	} {
		fails(t, try(end), want)
		equal(t, string(w.host.Save(nil)), string(before))
	}
	ok(t, try(func(*ecs.Context) error { return nil }))
	equal(t, fmt.Sprint(merged, w.Len()), "1 2")
}

func TestHostCalls(t *testing.T) {
	w := newWorld(t)
	health, _ := w.Registry().Lookup("health")
	b, err := ecsaccess.WithPacked(w.bundle(Path{[]byte{1}}, Red{}), health.ID, []byte{1, 9, 0, 0, 0})
	ok(t, err)
	b, _, err = ecsaccess.DecodeBundle(w.Registry(), ecsaccess.EncodeBundle(nil, b))
	ok(t, err)
	e, err := w.host.Create(b)
	ok(t, err)
	equal(t, fmt.Sprint(w.typesOf(e), ecs.Get[Health](w.View(e))), "health path red{true 9}")
	fails(t, w.host.Set(e, health.ID, []byte{2, 0, 0, 0, 0}), "poisoned")
	ok(t, w.host.Set(e, health.ID, []byte{0, 4, 0, 0, 0}))
	equal(t, (*Health)(w.host.Value(e, health.ID)).HP, 4)
	ok(t, w.host.Remove(e, health.ID))

	var log bytes.Buffer
	w.host.SetLogger(slog.New(slog.NewTextHandler(&log, nil)))
	key := ecsaccess.NewKey[string]()
	key.Set(w.World, new("state"))
	for _, silent := range []bool{true, false} {
		w.host.Silence(silent)
		ok(t, w.host.Exclusive(ecsaccess.Task{Name: "set-up"}, func(ctx *ecs.Context) error {
			ctx.Log().Info(*key.Get(ctx.World()))
			ctx.Defer().Destroy(ctx.World().Create(nil), e)
			return nil
		}))
		equal(t, bytes.Contains(log.Bytes(), []byte("msg=state processor=set-up")), !silent)
	}
	equal(t, w.Len(), 0)
}

func TestWatcherIsCurrentUntilTheNextWrite(t *testing.T) {
	w := newWorld(t)
	entities := w.spawnMany(3000, Position{})
	position, _ := w.Registry().Lookup("position")
	w.host.Watch(position.ID, func(c ecsaccess.Chunk) uint64 { return uint64((*Position)(c.Column(position.ID)).X) })
	w.add("move", func(p *ecs.Processor) {
		q := p.Query()
		col := ecs.Write[Position](q)
		p.Run(func(ctx *ecs.Context) {
			q.Parallel(ctx, func(_ *ecs.Context, c ecs.Chunk) { col.Of(c)[0].X++ })
			if ctx.Tick == 2 {
				col.Find(ctx, entities[2999]).X++
			}
		})
	})
	notes := func() (s string) {
		for _, c := range w.host.AppendChunks(nil) {
			s += fmt.Sprintln(c.Watched())
		}
		return s
	}
	w.tick()
	equal(t, notes(), "1 true\n1 true\n")
	w.tick()
	equal(t, notes(), "2 true\n2 false\n")
	w.Destroy(entities[0])
	equal(t, notes(), "2 false\n2 false\n")
}

func dyingWith[T any](p *ecs.Processor) *ecs.Query {
	q := p.Query()
	ecs.Read[T](q)
	q.Dying()
	return q
}

// A world that is restored in the middle must go on exactly as one that was not, whatever memory
// either had left over from before.
func TestARestoredWorldGoesOnAlike(t *testing.T) {
	build := func() *fixture {
		w := newShard(t, ecs.Config{Seed: 3}, 2)
		b := w.bundle(Health{}, Position{}, Budget{1})
		w.watch("clean-up", dyingWith[Position], func(ctx *ecs.Context, _ ecs.Entity) { ctx.Defer().Create(b) })
		w.add("age", func(p *ecs.Processor) {
			q := p.Query()
			health := ecs.Write[Health](q)
			ecs.Changed[Burn](q)
			p.Run(func(ctx *ecs.Context) {
				for c := range q.Chunks(ctx) {
					health.Of(c)[0].HP++
				}
			})
		})
		w.watch("stir", (*ecs.Processor).Query, func(ctx *ecs.Context, e ecs.Entity) {
			r, commands := ctx.Rand(e), ctx.Defer()
			switch el, n := elements[r.IntN(len(elements))], int32(r.IntN(100)); r.IntN(400) {
			case 0:
				commands.Destroy(e)
			case 1:
				commands.SetOwner(commands.Create(b), e)
			case 2, 3:
				el.set(commands, e, n)
			case 4:
				el.remove(commands, e)
			}
		})
		return w
	}
	w, restored := build(), build()
	w.spawnMany(5000, Health{}, Position{})
	restored.spawnMany(9000, Health{}, Burn{}, Squad{ID: 1})
	for i := range 40 {
		if i%8 == 0 {
			w.Destroy(w.spawn(Position{})) // still dying when saved
			ok(t, restored.host.Load(w.host.Save(nil), nil))
			restored.Shrink()
			restored.now = w.now
		}
		w.tick()
		restored.tick()
		if !bytes.Equal(w.host.Save(nil), restored.host.Save(nil)) {
			t.Fatalf("the worlds differ after tick %d", w.now)
		}
	}
}
