package shard_test

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/shard"
	"github.com/throng-sim/throng/shard/space"
	"github.com/throng-sim/throng/signals"
	"github.com/throng-sim/throng/throngtest"
)

const fourColumns = "world: {size: [64, 64], shards: [4, 1]}"

// on adds a processor that calls fn in one tick, on the shard that holds *e.
func on(sim *shard.Simulation, tick uint64, e *ecs.Entity, fn func(ctx *ecs.Context, w *ecs.World)) {
	sim.Processor(fmt.Sprintf("on %d %p", tick, e), func(p *ecs.Processor) {
		p.Exclusive()
		p.Run(func(ctx *ecs.Context) {
			if ctx.Tick == tick && ctx.Alive(*e) {
				fn(ctx, ctx.World())
			}
		})
	})
}

func jump(sim *shard.Simulation, tick uint64, e *ecs.Entity, x float64) {
	on(sim, tick, e, func(_ *ecs.Context, w *ecs.World) { ecs.Set(w, *e, space.Position{X: x}) })
}

func restart(t *testing.T, w *throngtest.World, sim *shard.Simulation) {
	t.Helper()
	before := w.Hash()
	if err := w.Restart(sim); err != nil || w.Hash() != before {
		t.Fatalf("a restart has changed the hash from %s to %s (%v)", before, w.Hash(), err)
	}
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got %v, want an error with %q", err, part)
		}
	}
}

func TestEveryKindOfElementSurvivesAHandoffAndARestart(t *testing.T) {
	type (
		Padded struct {
			A uint8
			B uint64
			C ecs.Text[[8]byte]
		}
		Mark     struct{}
		Team     struct{ N int32 }
		Rules    struct{ N int32 }
		PerChunk struct{ N int32 }
		Rare     struct{ N int32 }
		RareMark struct{}
		Story    struct{ Text string }
		Body     struct{ Mass *int32 }
		Count    struct{ N int32 }
	)
	var e ecs.Entity
	var observed, departed atomic.Int32
	sim := shard.NewSimulation("kinds")
	shard.Fragment[Padded](sim, "padded", shard.Visible(), shard.Replicated())
	shard.Tag[Mark](sim, "mark", shard.Visible())
	shard.Fragment[Team](sim, "team", shard.Stored(ecs.KindShared))
	shard.Fragment[Rules](sim, "rules", shard.Stored(ecs.KindConstShared), shard.Visible())
	shard.Fragment[PerChunk](sim, "per_chunk", shard.Stored(ecs.KindChunk))
	shard.Fragment[Rare](sim, "rare", shard.Stored(ecs.KindSparse))
	shard.Tag[RareMark](sim, "rare_mark", shard.Stored(ecs.KindSparseTag))
	shard.Resource[Count](sim, "count")
	shard.Fragment[Story](sim, "story", shard.Stored(ecs.KindFragment, ecs.WithCodec(ecs.Codec[Story]{
		Append: func(dst []byte, s *Story) []byte { return append(dst, s.Text...) },
		Decode: func(s *Story, data []byte) error { s.Text = string(data); return nil },
	})))
	shard.Fragment[Body](sim, "body", shard.Stored(ecs.KindFragment, ecs.Local(ecs.LocalHooks[Body]{
		Arrive: func(v ecs.LocalValue[Body]) { v.Value.Mass = new(ecs.Get[Rare](v.View).N) },
		Depart: func(ecs.LocalValue[Body]) { departed.Add(1) },
	})))
	padded := Padded{1, 2, ecs.NewText[[8]byte]("three")}
	sim.Setup(func(s *shard.Setup) error {
		ecs.SetResource(s.World, Count{9})
		e = s.World.Create(ecs.NewBundle(s.World.Registry(), space.Position{}, padded, Mark{}, Team{4}, Rules{5}, PerChunk{6}, Rare{7}, RareMark{}, Story{"eight"}, Body{}))
		return nil
	})
	for name, observe := range map[string]func(*ecs.Processor) *ecs.Query{"added": ecs.OnAdd[Mark], "removed": ecs.OnRemove[Mark]} {
		sim.Processor(name, func(p *ecs.Processor) {
			observe(p)
			p.Run(func(*ecs.Context) { observed.Add(1) })
		})
	}
	jump(sim, 1, &e, 49)
	jump(sim, 2, &e, 17)
	jump(sim, 3, &e, 1)
	w := throngtest.New(t, sim, throngtest.Options{Scenario: fourColumns, Set: []string{"world.margin=2"}})
	for _, wantShard := range []int{3, 1, 0} {
		w.Step(1)
		restart(t, w, sim)
		got := fmt.Sprint(w.ShardOf(e), throngtest.Get[Padded](w, e) == padded, throngtest.Get[Mark](w, e), throngtest.Get[Team](w, e),
			throngtest.Get[Rules](w, e), throngtest.Get[PerChunk](w, e), throngtest.Get[Rare](w, e), throngtest.Get[RareMark](w, e),
			throngtest.Get[Story](w, e), *throngtest.Get[Body](w, e).Mass, throngtest.Resources[Count](w))
		if want := fmt.Sprint(wantShard, " true {} {4} {5} {6} {7} {} {eight} 7 [{9} {0} {0} {0}]"); got != want {
			t.Errorf("tick %d: got %s, want %s", w.Tick(), got, want)
		}
	}
	// Three handoffs and three shards that were dropped for a restart have each let go of the local value.
	if observed.Load() != 1 || departed.Load() != 6 {
		t.Errorf("observers have fired %d times, want only for the birth; %d departures, want 6", observed.Load(), departed.Load())
	}
}

func TestOwnershipAcrossBorders(t *testing.T) {
	var owner, bag, coin, pet, flea, stray ecs.Entity
	sim := shard.NewSimulation("family")
	sim.Setup(func(s *shard.Setup) error {
		w, placed := s.World, ecs.NewBundle(s.World.Registry(), space.Position{})
		owner, bag, coin, pet, flea, stray = w.Create(placed), w.Create(nil), w.Create(nil), w.Create(placed), w.Create(nil), w.Create(placed)
		for _, link := range [][2]ecs.Entity{{bag, owner}, {coin, bag}, {pet, owner}, {flea, pet}, {stray, owner}} {
			w.SetOwner(link[0], link[1])
		}
		return nil
	})
	jump(sim, 1, &owner, 20)
	jump(sim, 2, &owner, 40)
	jump(sim, 2, &pet, 60)
	on(sim, 2, &stray, func(_ *ecs.Context, w *ecs.World) { w.Destroy(stray) })
	on(sim, 4, &owner, func(_ *ecs.Context, w *ecs.World) {
		if children := slices.Collect(w.Children(owner)); len(children) != 2 || slices.Contains(children, stray) {
			t.Errorf("the owner has the children %v, though %s has died elsewhere", children, stray)
		}
		w.Destroy(owner)
	})
	jump(sim, 4, &pet, 20) // The pet moves on while the news is under way.
	w := throngtest.New(t, sim, throngtest.Options{Scenario: fourColumns})
	w.Step(3)
	if got := fmt.Sprint(w.ShardOf(owner), w.ShardOf(bag), w.ShardOf(coin), w.ShardOf(pet), w.ShardOf(flea)); got != "2 2 2 3 3" {
		t.Errorf("owner, bag, coin, pet and flea are on the shards %s", got)
	}
	w.Step(1)
	restart(t, w, sim)
	w.Step(1)
	if w.Len() != 0 {
		t.Errorf("%d entities have outlived their owner", w.Len())
	}
}

func TestManyLeaversFromOneChunk(t *testing.T) {
	sim := shard.NewSimulation("exodus")
	sim.Setup(func(s *shard.Setup) error {
		s.World.CreateBatch(ecs.NewBundle(s.World.Registry(), space.Position{}), 3000, nil)
		return nil
	})
	sim.Processor("leave", func(p *ecs.Processor) {
		q := p.Query()
		positions := ecs.Write[space.Position](q)
		p.Run(func(ctx *ecs.Context) {
			for chunk := range q.Chunks(ctx) {
				for i, e := range chunk.Entities() {
					if e.Index()%(1+3000>>ctx.Tick) == 0 { // from one of a chunk to all
						positions.Of(chunk)[i].X = float64((e.Index() + int(ctx.Tick)*17) % 64)
					}
				}
			}
		})
	})
	w := throngtest.New(t, sim, throngtest.Options{Scenario: fourColumns})
	for range 13 {
		w.Step(1)
		for e, at := range throngtest.All[space.Position](w) {
			if w.ShardOf(e) != int(at.X)/16 {
				t.Fatalf("tick %d: %s at %v is on shard %d", w.Tick(), e, at, w.ShardOf(e))
			}
		}
	}
}

func TestWhatHaltsAWorld(t *testing.T) {
	type Seen struct{}
	var a, b ecs.Entity
	for want, mistake := range map[string]func(*ecs.Context, *ecs.World){
		"boom":                   func(*ecs.Context, *ecs.World) { panic("boom") },
		"is on no shard":         func(_ *ecs.Context, w *ecs.World) { ecs.Set(w, a, space.Position{Y: math.NaN()}) },
		"send it a signal":       func(ctx *ecs.Context, _ *ecs.World) { ctx.Defer().Destroy(b) },
		"limits.entities is 100": func(_ *ecs.Context, w *ecs.World) { w.CreateBatch(nil, 99, nil) },
		"5600 bytes of signals": func(ctx *ecs.Context, _ *ecs.World) {
			signals.Of[Seen](ctx).SendMany(ctx, signals.Envelope{EveryShard: true}, make([]ecs.Entity, 25), Seen{})
		},
		"limits.signal_bytes": func(ctx *ecs.Context, _ *ecs.World) {
			signals.Of[Seen](ctx).SendMany(ctx, signals.Envelope{}, make([]ecs.Entity, 100), Seen{})
		},
	} {
		sim := shard.NewSimulation("halts")
		shard.Tag[Seen](sim, "seen", shard.Visible())
		shard.Signal[Seen](sim, "seen")
		on(sim, 3, &a, mistake)
		w := throngtest.New(t, sim, throngtest.Options{
			Scenario: fourColumns + "\nlimits: {entities: 100, signal_bytes: 5000}", Set: []string{"world.margin=2"},
		})
		a, b = w.Spawn("", space.Position{X: 33}), w.Spawn("", space.Position{X: 31}, Seen{})
		wantError(t, w.TryStep(1), "tick 3", want)
	}
}

func TestRoomsLiveOnTheShardOfTheirKey(t *testing.T) {
	type Sees struct{ N int }
	var mover ecs.Entity
	room := func(n int) space.Room { return space.Room{Key: signals.NameKey(fmt.Sprint("match ", n))} }
	sim := shard.NewSimulation("rooms")
	sim.Position(shard.Visible())
	shard.Fragment[Sees](sim, "sees")
	sim.Setup(func(s *shard.Setup) error {
		for i := range 60 { // Twenty rooms of three, all in the same place.
			mover = s.World.Create(ecs.NewBundle(s.World.Registry(), space.Position{X: float64(i / 20)}, room(i%20), Sees{}))
		}
		return nil
	})
	sim.Processor("look", func(p *ecs.Processor) {
		q := p.Query()
		positions, rooms, sees := ecs.Read[space.Position](q), ecs.Read[space.Room](q), ecs.Write[Sees](q)
		near := space.NewNeighbourhood(p, 500)
		p.Run(func(ctx *ecs.Context) {
			for chunk := range q.Chunks(ctx) {
				for i, at := range positions.Of(chunk) {
					sees.Of(chunk)[i].N = len(slices.Collect(near.In(rooms.Of(chunk)[i]).Circle(at, 500)))
				}
			}
		})
	})
	on(sim, 1, &mover, func(_ *ecs.Context, w *ecs.World) { ecs.Set(w, mover, room(0)) })
	w := throngtest.New(t, sim, throngtest.Options{Scenario: "world: {partition: keyed, shards: 5}"})
	w.Step(2)
	shardOf, used := map[space.Room]int{}, map[int]bool{}
	for e, in := range throngtest.All[space.Room](w) {
		if earlier, ok := shardOf[in]; ok && earlier != w.ShardOf(e) {
			t.Errorf("room %s is on the shards %d and %d", in.Key, earlier, w.ShardOf(e))
		}
		shardOf[in], used[w.ShardOf(e)] = w.ShardOf(e), true
		want := map[space.Room]int{room(0): 1, room(19): -1}[in] + 3
		if got := throngtest.Get[Sees](w, e).N; got != want {
			t.Errorf("%s sees %d in its room, want %d", e, got, want)
		}
	}
	if len(used) < 3 {
		t.Errorf("twenty rooms are on %d of five shards", len(used))
	}
	w.AssertDeterministic()
}

// An observer of a keyed newborn runs during the exchange, so what it asks for must outlast a restart.
func TestWhatAnObserverAsksForDuringTheExchange(t *testing.T) {
	type (
		First struct{}
		Ping  struct{}
		Sum   struct{ N int64 }
	)
	sim := shard.NewSimulation("late")
	shard.Tag[First](sim, "first")
	shard.Signal[Ping](sim, "ping")
	shard.Global(sim, "sum", shard.GlobalRule[Sum]{Keep: true, Merge: func(t *Sum, p Sum) { t.N += p.N }})
	sim.Setup(func(s *shard.Setup) error {
		shard.SpawnUnder(s.Context, signals.NameKey("first"), ecs.NewBundle(s.World.Registry(), First{}), 0)
		return nil
	})
	sim.Processor("born", func(p *ecs.Processor) {
		ecs.OnAdd[First](p)
		p.Run(func(ctx *ecs.Context) {
			shard.SpawnUnder(ctx, signals.NameKey("second"), nil, 0)
			signals.Of[Ping](ctx).Send(ctx, signals.Envelope{Key: signals.NameKey("second")}, Ping{})
			shard.TotalOf[Sum](ctx).Add(ctx, Sum{1})
		})
	})
	sim.Processor("pinged", func(p *ecs.Processor) {
		pings := signals.Receive(signals.NewInbox(p, p.Query()), signals.Of[Ping](p))
		p.Run(func(ctx *ecs.Context) {
			for range pings.All(ctx) {
				shard.TotalOf[Sum](ctx).Add(ctx, Sum{10 * int64(ctx.Tick)})
			}
		})
	})
	w := throngtest.New(t, sim, throngtest.Options{Scenario: fourColumns})
	restart(t, w, sim)
	w.Step(2)
	if w.Find("second") == 0 || throngtest.Global[Sum](w, "sum").N != 21 {
		t.Errorf("the second is %s, and the sum %v", w.Find("second"), throngtest.Global[Sum](w, "sum"))
	}
}
