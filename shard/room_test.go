package shard_test

import (
	"fmt"
	"maps"
	"runtime"
	"slices"
	"testing"

	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/internal/contract"
	"github.com/throng-sim/throng/internal/host"
	"github.com/throng-sim/throng/internal/scenario"
	"github.com/throng-sim/throng/internal/step/signalqueue"
	"github.com/throng-sim/throng/shard"
	"github.com/throng-sim/throng/shard/space"
	"github.com/throng-sim/throng/signals"
	"github.com/throng-sim/throng/throngtest"
)

type (
	// dungeon is a room's value, and visitor counts what an entity has seen.
	dungeon struct{ Visits, Until uint64 }
	visitor struct{ Neighbours int }
)

// dungeons calls direct in each tick on shard 0. A dungeon counts its visitors' ticks, and is destroyed when its time is up.
func dungeons(direct func(ctx *ecs.Context, values func(...any) *ecs.Bundle)) *shard.Simulation {
	sim := shard.NewSimulation("dungeons")
	shard.Fragment[dungeon](sim, "dungeon")
	shard.Fragment[visitor](sim, "visitor", shard.Visible())
	sim.Processor("visit", func(p *ecs.Processor) {
		q, own := p.Query(), p.Query()
		positions, rooms, visitors := ecs.Read[space.Position](q), ecs.Read[space.Room](q), ecs.Write[visitor](q)
		values, keys := ecs.Write[dungeon](own), ecs.Read[space.Room](own)
		near := space.NewNeighbourhood(p, 5)
		p.Run(func(ctx *ecs.Context) {
			for chunk := range q.Chunks(ctx) {
				for i, room := range rooms.Of(chunk) {
					visitors.Of(chunk)[i].Neighbours = -1
					for range near.In(room).Circle(positions.Of(chunk)[i], 5) {
						visitors.Of(chunk)[i].Neighbours++
					}
					if d := values.Find(ctx, shard.RoomEntity(ctx, room.Key)); d != nil {
						d.Visits++
					}
				}
			}
			for chunk := range own.Chunks(ctx) {
				for i, d := range values.Of(chunk) {
					if d.Until == ctx.Tick {
						shard.DestroyRoom(ctx, keys.Of(chunk)[i].Key)
					}
				}
			}
			if shard.ID(ctx) == 0 {
				direct(ctx, func(values ...any) *ecs.Bundle { return ecs.NewBundle(ctx.World().Registry(), values...) })
			}
		})
	})
	return sim
}

const roomy = "world: {size: [64, 64], shards: [4, 1], wrap: true, rooms: true}"

func TestAPartyGoesIntoARoomAndComesOut(t *testing.T) {
	cave, party := signals.NameKey("cave"), make([]ecs.Entity, 3)
	w := throngtest.New(t, dungeons(func(ctx *ecs.Context, values func(...any) *ecs.Bundle) {
		switch ctx.Tick {
		case 10:
			shard.MakeRoom(ctx, cave, values(dungeon{Until: 20}), 0)
			for i, e := range party {
				shard.SendToRoom(ctx, e, cave, space.Position{X: float64(63 + i), Y: 1})
			}
		case 20:
			shard.SendToRoom(ctx, party[0], signals.Key{}, space.Position{X: 63, Y: 2})
		}
	}), throngtest.Options{Scenario: roomy})
	for i := range party {
		party[i] = w.Spawn("", space.Position{X: float64(20 * i)}, space.Room{}, visitor{})
	}
	bystander := w.Spawn("", space.Position{X: 0, Y: 3}, space.Room{}, visitor{})
	neighbours := func(e ecs.Entity) int { return throngtest.Get[visitor](w, e).Neighbours }
	w.StepUntil(20, func() bool { return w.Tick() == 15 })
	if neighbours(party[0]) != 2 || neighbours(party[2]) != 2 || neighbours(bystander) != 0 {
		t.Errorf("the party sees %d and %d, and the bystander %d", neighbours(party[0]), neighbours(party[2]), neighbours(bystander))
	}
	if values := slices.Collect(maps.Values(maps.Collect(throngtest.All[dungeon](w)))); !slices.Equal(values, []dungeon{{3 * 4, 20}}) {
		t.Errorf("the room has %v", values)
	}
	w.Step(7)
	if w.Len() != 2 || neighbours(party[0]) != 1 || neighbours(bystander) != 1 {
		t.Errorf("%d entities are left, which see %d and %d", w.Len(), neighbours(party[0]), neighbours(bystander))
	}
	t.Setenv("THRONGTEST_PROCESS", "off") // A new process would lack the party.
	w.AssertDeterministic()
}

func TestDestroyingARoomsEntityDestroysTheRoomAndFreesItsKey(t *testing.T) {
	cave := signals.NameKey("cave")
	w := throngtest.New(t, dungeons(func(ctx *ecs.Context, values func(...any) *ecs.Bundle) {
		if ctx.Tick%10 == 1 {
			shard.MakeRoom(ctx, cave, values(dungeon{}), 0)
			ctx.Defer().Create(values(space.Room{Key: cave}, space.Position{}, visitor{}))
			ctx.Defer().Create(values(space.Room{Key: signals.NameKey("other")}))
		}
	}), throngtest.Options{Scenario: roomy})
	for round := range 3 {
		w.StepUntil(10, func() bool { return w.Tick()%10 == 5 })
		for e, d := range maps.Collect(throngtest.All[dungeon](w)) {
			if d.Visits != 4 {
				t.Errorf("round %d: the room has %v", round, d)
			}
			w.Destroy(e)
		}
		w.Step(1)
		if w.Len() != round+1 {
			t.Fatalf("round %d: %d entities are left", round, w.Len())
		}
	}
}

func TestRoomsNeedTheirKey(t *testing.T) {
	w := throngtest.New(t, dungeons(func(ctx *ecs.Context, _ func(...any) *ecs.Bundle) {
		shard.DestroyRoom(ctx, signals.NumberKey(1))
	}), throngtest.Options{Scenario: fourColumns})
	wantError(t, w.TryStep(1), "set world.rooms")
}

func TestHeavyRoomsSpreadOverTheShardsAndStayThere(t *testing.T) {
	sim := shard.NewSimulation("spread")
	sim.Setup(func(s *shard.Setup) error {
		for n, made := uint64(0), 0; made < 8; n++ {
			if signalqueue.NumberKey(n).Home(4) == 1 {
				s.World.CreateBatch(ecs.NewBundle(s.World.Registry(), space.Position{}, space.Room{Key: signals.NumberKey(n)}), 20, nil)
				made++
			}
		}
		return nil
	})
	for _, partition := range []string{"grid", "keyed"} {
		w := throngtest.New(t, sim, throngtest.Options{Scenario: roomy, Set: []string{"world.partition=" + partition}})
		if got := weightsByShard(w); got[1] != 160 {
			t.Fatalf("the rooms start on %v", got)
		}
		w.Step(10)
		for range 50 {
			if got := weightsByShard(w); !maps.Equal(got, map[int]int{0: 40, 1: 40, 2: 40, 3: 40}) {
				t.Fatalf("%s: in tick %d, the entities are on %v", partition, w.Tick(), got)
			}
			w.Step(1)
		}
		w.AssertDeterministic()
	}
}

// A thousand rooms a minute, each for 20 s, for ten minutes. The saved state has all that a room could leave behind.
func TestRoomsThatComeAndGoLeaveNothingBehind(t *testing.T) {
	const minute, lifetime = 200, 66
	sim := contract.Unwrap(dungeons(func(ctx *ecs.Context, values func(...any) *ecs.Bundle) {
		for i := range uint64(1000 / minute) {
			room := signals.NumberKey(ctx.Tick<<8 + i)
			shard.MakeRoom(ctx, room, values(dungeon{Until: ctx.Tick + lifetime}), 0)
			// A few are heavy enough to be moved.
			for n := range 1 + 60*int(1/(1+(ctx.Tick+i)%40)) {
				ctx.Defer().Create(values(space.Room{Key: room}, space.Position{X: float64(n), Y: float64(n % 8 * 8)}, visitor{}))
			}
		}
	}))
	s, err := scenario.Parse("rooms.yaml", []byte(roomy), scenario.Options{Defaults: map[string]string{sim.Name(): ""}})
	if err != nil {
		t.Fatal(err)
	}
	program, err := sim.Build(s)
	if err != nil {
		t.Fatal(err)
	}
	world, err := host.NewLocal(program, 2, host.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer world.Close()
	var saved, heap []int
	for len(saved) < 10 {
		if _, err := world.Step(); err != nil {
			t.Fatal(err)
		}
		if world.Tick%minute == 0 {
			states, err := world.Save()
			if err != nil {
				t.Fatal(err)
			}
			saved, heap = append(saved, len(slices.Concat(states...))), append(heap, liveHeap())
		}
	}
	if saved[9] > saved[1]*11/10 || heap[9] > heap[1]+1<<20 {
		t.Errorf("by the minute, the state has %v bytes and the heap %v", saved, heap)
	}
}

func liveHeap() int {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

func TestBothWaysToDestroyARoomAgree(t *testing.T) {
	type (
		order struct{ Make, Destroy, Enter, Leave bool }
		taken struct{ Times int }
	)
	cave := signals.NameKey("cave")
	for name, c := range map[string]struct {
		// before is the room's making, and first and second are given in consecutive ticks.
		before, first, second order
		inCave                bool
		monsters, made, taken int
	}{
		"sent out":          {before: order{Make: true, Enter: true}, first: order{Destroy: true, Leave: true}},
		"sent in":           {before: order{Make: true}, first: order{Destroy: true, Enter: true}, inCave: true},
		"made a tick later": {before: order{Make: true}, first: order{Destroy: true}, second: order{Make: true, Enter: true}, inCave: true, monsters: 1, made: 1},
		"made at once":      {before: order{Make: true}, first: order{Destroy: true, Make: true}, taken: 1},
		"first made then":   {first: order{Destroy: true, Make: true}, taken: 1},
	} {
		for _, byEntity := range []bool{false, true} {
			if byEntity && !c.before.Make {
				continue
			}
			orders := map[uint64]order{3: c.before, 6: c.first, 7: c.second}
			sim := shard.NewSimulation("cave")
			shard.Fragment[dungeon](sim, "dungeon")
			shard.Fragment[visitor](sim, "visitor")
			shard.Fragment[taken](sim, "taken")
			sim.Processor("direct", func(p *ecs.Processor) {
				q := p.Query()
				counts := ecs.Write[taken](q)
				refusals := signals.Receive(signals.NewInbox(p, q), signals.Of[shard.KeyTaken](p))
				p.Run(func(ctx *ecs.Context) {
					for d := range refusals.All(ctx) {
						counts.Get(d.Row).Times++
					}
					o, registry := orders[ctx.Tick], ctx.World().Registry()
					if e := shard.RoomEntity(ctx, cave); o.Destroy && byEntity && e != 0 {
						ctx.Defer().Destroy(e)
					}
					for chunk := range q.Chunks(ctx) {
						hero := chunk.Entities()[0]
						if o.Destroy && !byEntity {
							shard.DestroyRoom(ctx, cave)
						}
						if o.Make {
							shard.MakeRoom(ctx, cave, ecs.NewBundle(registry, dungeon{}), hero)
							ctx.Defer().Create(ecs.NewBundle(registry, space.Room{Key: cave}, space.Position{}, visitor{}))
						}
						if o.Enter {
							shard.SendToRoom(ctx, hero, cave, space.Position{X: 5})
						}
						if o.Leave {
							shard.SendToRoom(ctx, hero, signals.Key{}, space.Position{X: 60})
						}
					}
				})
			})
			t.Run(fmt.Sprint(name, ", by its entity: ", byEntity), func(t *testing.T) {
				options := throngtest.Options{Scenario: roomy, Set: []string{"world.identity=true"}}
				throngtest.AssertSameOnAnyGrid(t, sim, options, func(w *throngtest.World) {
					hero := w.Spawn("", space.Position{X: 40}, space.Room{}, taken{})
					w.Step(11)
					if !w.Alive(hero) {
						t.Fatal("the hero is dead")
					}
					got := []any{
						throngtest.Get[space.Room](w, hero).Key == cave, len(maps.Collect(throngtest.All[visitor](w))),
						len(maps.Collect(throngtest.All[dungeon](w))), throngtest.Get[taken](w, hero).Times,
					}
					if want := []any{c.inCave, c.monsters, c.made, c.taken}; !slices.Equal(got, want) {
						t.Errorf("in the cave, monsters, rooms made and keys taken are %v, want %v", got, want)
					}
				})
			})
		}
	}
}
