package ecs_test

import (
	"errors"
	"reflect"
	"slices"
	"testing"

	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/internal/step/ecsaccess"
)

// identified returns a shard with identities, in which entities are placed by their Position.
func identified(t testing.TB, shard int) *fixture {
	r := ecs.NewRegistry()
	place := ecs.MustRegister[Position](r, "position", ecs.KindFragment)
	ecs.MustRegister[Red](r, "red", ecs.KindTag)
	ecs.MustRegister[Pack](r, "pack", ecs.KindFragment)
	ok(t, ecsaccess.RegisterIdentity(r))
	w := newShard(t, ecs.Config{Registry: r, Executor: ecs.Workers(4)}, shard)
	w.host.Identify(func(e ecs.Entity) bool { return w.host.Value(e, place) != nil }, func(ecs.Entity) uint64 { return 0 })
	return w
}

func (w *fixture) setUp(fn func(*ecs.Context)) {
	w.t.Helper()
	ok(w.t, w.host.Exclusive(ecsaccess.Task{Name: "setup"}, func(ctx *ecs.Context) error { fn(ctx); return nil }))
}

// identities returns those of all entities, sorted. It fails the test unless they are unique.
func (w *fixture) identities() (all []uint64) {
	w.t.Helper()
	for _, c := range w.host.AppendChunks(nil) {
		for _, e := range c.Entities() {
			all = append(all, w.Context().Identity(e))
			if all[len(all)-1] == uint64(e) {
				w.t.Fatalf("%s has no identity", e)
			}
		}
	}
	slices.Sort(all)
	equal(w.t, len(slices.Compact(slices.Clone(all))), w.Len())
	return all
}

func TestWithoutIdentitiesTheHandleStandsIn(t *testing.T) {
	plain, helped := newWorld(t), newWorld(t)
	parent := plain.spawn()
	helped.spawn()
	plain.setUp(func(ctx *ecs.Context) { ctx.Defer().CreateBatch(nil, make([]ecs.Entity, 2)) })
	helped.setUp(func(ctx *ecs.Context) {
		ctx.Defer().CreateBy(parent, nil)
		e := ctx.Defer().CreateFor(7, nil)
		equal(t, ctx.Identity(e), uint64(e))
	})
	equal(t, string(helped.host.Save(nil)), string(plain.host.Save(nil)))
}

func TestANewbornKeepsTheIdentityThatItsTaskSaw(t *testing.T) {
	const tasks, each = 8, 50
	run := func(shard int) []uint64 {
		w := identified(t, shard)
		var parent ecs.Entity
		w.setUp(func(ctx *ecs.Context) { parent = ctx.Defer().CreateFor(1, nil) })
		var born [tasks * each]ecs.Entity
		var seen [tasks * each]uint64
		w.do("breed", func(ctx *ecs.Context) {
			ctx.Parallel(tasks, func(ctx *ecs.Context, task int) {
				creator := parent
				for i := task * each; i < (task+1)*each; i++ {
					born[i] = ctx.Defer().CreateBy(creator, nil)
					seen[i] = ctx.Identity(born[i])
					if i%10 == 9 {
						creator = born[i]
					}
				}
			})
		})
		w.tick()
		for i, e := range born {
			equal(t, w.Context().Identity(e), seen[i])
		}
		return w.identities()
	}
	equal(t, slices.Equal(run(0), run(5)), true)
}

func TestTwinsFromTwoShardsGetTheIdentitiesOfOne(t *testing.T) {
	const twins = 20_000 // enough to show a search that is quadratic
	one, a, b := identified(t, 0), identified(t, 1), identified(t, 2)
	var leavers []ecs.Entity
	create := func(w *fixture, n int) {
		w.setUp(func(*ecs.Context) {
			pack := Pack{}
			pack.Items.Append(w.Reserve()) // Handles do not count.
			leavers = w.spawnMany(n, Position{1, 2}, pack)
		})
	}
	create(one, twins)
	create(a, twins/2)
	create(b, twins/2)
	ok(t, a.host.Import(export(b, 1, leavers...)))
	equal(t, slices.Equal(a.identities(), one.identities()), true)

	handOff(a, b, leavers[0])
	handOff(b, a, leavers[0])
	equal(t, slices.Equal(a.identities(), one.identities()), true)
}

func TestEntitiesWithoutAPlaceDifferByShardUnlessTheyHaveAnOwner(t *testing.T) {
	run := func(shard int) (alone, owned uint64) {
		w := identified(t, shard)
		var a, b ecs.Entity
		w.setUp(func(*ecs.Context) {
			owner := w.spawn(Position{})
			a, b = w.spawn(Red{}), w.spawn(Red{})
			w.SetOwner(b, owner)
		})
		return w.Context().Identity(a), w.Context().Identity(b)
	}
	alone0, owned0 := run(0)
	alone1, owned1 := run(1)
	equal(t, alone0 != alone1 && owned0 == owned1, true)
}

func TestADestroyedEntityKeepsItsIdentityForTheTick(t *testing.T) {
	w := identified(t, 0)
	e, err := w.host.CreateUnder(9, nil)
	ok(t, err)
	id := w.identities()[0]
	w.Destroy(e)
	equal(t, w.Context().Identity(e), id)
	w.host.SetTime(1, 0)
	equal(t, w.Context().Identity(e), uint64(e))
}

func TestARejectedCallLeavesNoIdentityBehind(t *testing.T) {
	run := func(reject bool) []uint64 {
		w := identified(t, 0)
		if reject {
			rejected, _ := w.host.Try(ecsaccess.Task{Name: "input", Rank: 1}, func(ctx *ecs.Context) error {
				ctx.Defer().Create(nil)
				return errors.New("no")
			})
			fails(t, rejected, "no")
		}
		w.setUp(func(*ecs.Context) { w.spawn(Position{}) })
		return w.identities()
	}
	equal(t, slices.Equal(run(true), run(false)), true)
}

func TestAnIdentityCannotBeSetCopiedOrRemoved(t *testing.T) {
	w := identified(t, 0)
	e, err := w.host.Create(w.bundle(Position{}))
	ok(t, err)
	before := w.identities()
	info, _ := w.Registry().Lookup(ecsaccess.IdentityName)

	_, err = w.bundle().WithJSON(info.Name, nil)
	fails(t, err, "cannot be set")
	_, err = ecsaccess.WithPacked(w.bundle(), info.ID, make([]byte, 8))
	fails(t, err, "cannot be set")
	fails(t, w.host.Set(e, info.ID, make([]byte, 8)), "cannot be set")
	fails(t, w.host.Remove(e, info.ID), "cannot remove")
	copied := w.bundle(reflect.Zero(info.GoType).Interface())
	w.Change(e, copied, nil)
	w.Change(e, nil, copied)
	equal(t, slices.Equal(w.identities(), before), true)
}
