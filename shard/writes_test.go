package shard_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/internal/step/signalqueue"
	"github.com/throng-sim/throng/shard"
	"github.com/throng-sim/throng/shard/space"
	"github.com/throng-sim/throng/signals"
	"github.com/throng-sim/throng/throngtest"
)

func TestEveryWriteOfAPositionIsNoticed(t *testing.T) {
	for seed := range uint64(12) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			wr := &writer[space.Position]{seed: seed, value: func(r *rand.Rand) space.Position {
				return space.Position{X: float64(r.IntN(firstSide)), Y: float64(r.IntN(8))}
			}}
			sim := shard.NewSimulation("writes")
			seen := map[ecs.Entity]int{} // how many neighbours each entity had before the last tick
			var previous map[ecs.Entity]space.Position
			sim.Processor("look", func(p *ecs.Processor) {
				q := p.Query()
				ecs.Read[space.Position](q)
				near := space.NewNeighbourhood(p, 5.5)
				p.Run(func(ctx *ecs.Context) {
					wr.mu.Lock()
					defer wr.mu.Unlock()
					for chunk := range q.Chunks(ctx) {
						for _, e := range chunk.Entities() {
							seen[e] = 0
							at, known := previous[e] // A player's input may have moved it since.
							if !known {
								continue
							}
							for range near.Circle(at, 5.5) {
								seen[e]++
							}
						}
					}
				})
			})
			wr.register(sim)
			options := throngtest.Options{Scenario: fourColumns, Unchecked: seed%2 == 0}
			w, twin := throngtest.New(t, sim, options), throngtest.New(t, sim, options)
			twin.Join("ann", nil)
			ann := w.Join("ann", nil)
			previous = maps.Clone(wr.wrote)
			wr.run(t, w, twin, sim, func(at space.Position) int { return int(at.X) / 16 }, func() {
				for e, at := range previous {
					neighbours := slices.DeleteFunc(slices.Collect(maps.Values(previous)), func(other space.Position) bool {
						return math.Hypot(other.X-at.X, other.Y-at.Y) > 5.5
					})
					if seen[e] != len(neighbours) {
						t.Fatalf("tick %d: %s saw %d neighbours, want %d", w.Tick(), e, seen[e], len(neighbours))
					}
					if got := mirrored(t, ann, e); math.Hypot(got.X-wr.wrote[e].X, got.Y-wr.wrote[e].Y) > 0.1 {
						t.Fatalf("tick %d: the mirror has %s at %v, want %v", w.Tick(), e, got, wr.wrote[e])
					}
				}
				previous = maps.Clone(wr.wrote)
			})
		})
	}
}

func mirrored(t *testing.T, player *throngtest.Player, e ecs.Entity) (at space.Position) {
	t.Helper()
	entity := player.Sees().Entity(uint64(e))
	if entity == nil {
		t.Fatalf("the mirror lacks %s", e)
	}
	value, _ := entity.Value("position")
	text, err := value.MarshalJSON()
	if err == nil {
		err = json.Unmarshal(text, &at)
	}
	if err != nil {
		t.Fatal(err)
	}
	return at
}

func TestEveryWriteOfARoomIsNoticed(t *testing.T) {
	homes := map[space.Room]int{}
	var rooms []space.Room
	for _, name := range []string{"a", "b", "c", "d", "e", "f", "g", "h"} {
		room := space.Room{Key: signals.NameKey(name)}
		rooms, homes[room] = append(rooms, room), signalqueue.NameKey(name).Home(4)
	}
	for seed := range uint64(4) {
		wr := &writer[space.Room]{seed: seed, value: func(r *rand.Rand) space.Room { return rooms[r.IntN(len(rooms))] }}
		sim := shard.NewSimulation("writes")
		wr.register(sim)
		options := throngtest.Options{Scenario: "world: {partition: keyed, shards: 4}"}
		w, twin := throngtest.New(t, sim, options), throngtest.New(t, sim, options)
		wr.run(t, w, twin, sim, func(room space.Room) int { return homes[room] }, func() {})
	}
}

func TestASignalFollowsAnEntityThatAKeyedSpawnsObserverMoves(t *testing.T) {
	type Ping struct{}
	var target ecs.Entity
	sim := shard.NewSimulation("summons")
	shard.Fragment[label](sim, "label")
	shard.Tag[poke](sim, "poke")
	shard.Signal[Ping](sim, "ping")
	sim.Setup(func(s *shard.Setup) error {
		target = s.World.Create(ecs.NewBundle(s.World.Registry(), space.Position{}, label{}))
		return nil
	})
	sim.Processor("push", func(p *ecs.Processor) {
		ecs.OnAdd[poke](p)
		p.Run(func(ctx *ecs.Context) {
			if ctx.Alive(target) {
				ecs.Edit[space.Position](ctx.View(target)).X = float64(ctx.Tick%4*16 + 8)
			}
		})
	})
	sim.Processor("ping", func(p *ecs.Processor) {
		q := p.Query()
		labels, pings := ecs.Write[label](q), signals.Of[Ping](p)
		got := signals.Receive(signals.NewInbox(p, q), pings)
		p.Run(func(ctx *ecs.Context) {
			for delivery := range got.All(ctx) {
				labels.Get(delivery.Row).N++
			}
			pings.Send(ctx, signals.Envelope{To: target}, Ping{})
			for i := range 8 { // Some key is at home on each shard.
				key := signals.NameKey(fmt.Sprint(ctx.Tick, shard.ID(ctx), i))
				shard.SpawnUnder(ctx, key, ecs.NewBundle(ctx.World().Registry(), poke{}), 0)
			}
		})
	})
	w := throngtest.New(t, sim, throngtest.Options{Scenario: fourColumns})
	for i := range 8 {
		w.Step(1)
		if got, at := throngtest.Get[label](w, target).N, w.ShardOf(target); got != 4*i || at != int(w.Tick()%4) {
			t.Fatalf("tick %d: it is on shard %d, and has had %d signals of %d", w.Tick(), at, got, 4*i)
		}
	}
	w.AssertDeterministic()
}

// lateWrite has two entities on shard 0, and in tick 3 moves the first to shard 3 after a loop.
func lateWrite(e *ecs.Entity, keepSlice bool) *shard.Simulation {
	sim := shard.NewSimulation("late")
	sim.Setup(func(s *shard.Setup) error {
		bundle := ecs.NewBundle(s.World.Registry(), space.Position{X: 10})
		*e = s.World.Create(bundle)
		s.World.Create(bundle)
		return nil
	})
	sim.Processor("jump", func(p *ecs.Processor) {
		q := p.Query()
		positions := ecs.Write[space.Position](q)
		p.Run(func(ctx *ecs.Context) {
			if ctx.Tick != 3 || !ctx.Alive(*e) {
				return
			}
			var at *space.Position
			if !keepSlice {
				at = positions.Find(ctx, *e)
			}
			for chunk := range q.Chunks(ctx) {
				if values := positions.Of(chunk); keepSlice {
					at = &values[0]
				}
			}
			at.X = 60
		})
	})
	return sim
}

func TestAWriteAfterTheLoopIsHandedOff(t *testing.T) {
	var e ecs.Entity
	w := throngtest.New(t, lateWrite(&e, false), throngtest.Options{Scenario: fourColumns})
	w.Step(3)
	if got := w.ShardOf(e); got != 3 {
		t.Errorf("the entity is on shard %d, want 3", got)
	}
}

func TestASliceKeptPastItsChunk(t *testing.T) {
	var e ecs.Entity
	sim := lateWrite(&e, true)
	wantError(t, throngtest.New(t, sim, throngtest.Options{Scenario: fourColumns}).TryStep(3), "jump", "kept past its chunk")

	options := throngtest.Options{Scenario: fourColumns, Unchecked: true}
	w, twin := throngtest.New(t, sim, options), throngtest.New(t, sim, options)
	for range 4 {
		w.Step(1)
		twin.Step(1)
		restart(t, twin, sim)
	}
	if w.ShardOf(e) != 3 || w.Hash() != twin.Hash() {
		t.Errorf("unchecked, it is on shard %d, and on %d after a save and load", w.ShardOf(e), twin.ShardOf(e))
	}
}

func TestASliceKeptFromAnEarlierTickIsNamed(t *testing.T) {
	sim := shard.NewSimulation("kept")
	shard.Fragment[label](sim, "label")
	sim.Processor("keep", func(p *ecs.Processor) {
		q := p.Query()
		labels := ecs.Write[label](q)
		var kept []label
		p.Run(func(ctx *ecs.Context) {
			if kept != nil {
				kept[0].N++
				return
			}
			for chunk := range q.Chunks(ctx) {
				kept = labels.Of(chunk)
			}
		})
	})
	w := throngtest.New(t, sim, throngtest.Options{Scenario: fourColumns})
	w.Spawn("", label{})
	wantError(t, w.TryStep(2), "label", "kept past its chunk")
}

func TestOwnersThatFormACycleRejectTheInput(t *testing.T) {
	type ring struct{ A, B ecs.Entity }
	sim := shard.NewSimulation("ring")
	shard.Input(sim, "ring", func(call *shard.Call[ring]) error {
		commands, a, b := call.Context.Defer(), call.Value.A, call.Value.B
		if b == 0 {
			b = commands.Create(nil)
		}
		commands.SetOwner(a, b)
		commands.SetOwner(b, a)
		return nil
	})
	w := throngtest.New(t, sim, throngtest.Options{Scenario: fourColumns})
	a, b := w.Spawn("", space.Position{}), w.Spawn("", space.Position{})
	wantError(t, w.Send("ring", ring{a, b}), "cannot be owned")
	wantError(t, w.Send("ring", ring{A: a}), "cannot be owned")
	w.Destroy(b)
	if err := w.Send("ring", ring{a, b}); err != nil || w.Len() != 1 {
		t.Errorf("commands for a dead entity are dropped, but got %v and %d entities", err, w.Len())
	}
}
