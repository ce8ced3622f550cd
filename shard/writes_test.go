package shard_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/internal/step/signalqueue"
	"github.com/throng-sim/throng/shard"
	"github.com/throng-sim/throng/shard/space"
	"github.com/throng-sim/throng/signals"
	"github.com/throng-sim/throng/throngtest"
)

// This file writes positions and rooms through every path of the API, in random order.

type (
	// move is both a planned write and the fragment, sparse fragment or input that asks for one.
	move[T any] struct {
		Entity ecs.Entity
		To     T
	}
	poke struct{}
)

// writer makes a processor's writes. What it does depends on the seed and the tick alone.
type writer[T any] struct {
	seed  uint64
	value func(*rand.Rand) T
	// entities are the targets, and wrote holds the last value that each was given.
	entities []ecs.Entity
	mu       sync.Mutex
	wrote    map[ecs.Entity]T
}

func (wr *writer[T]) write(e ecs.Entity, at *T, v T) {
	wr.mu.Lock()
	defer wr.mu.Unlock()
	*at, wr.wrote[e] = v, v
}

// build declares a processor that runs a random script of loops and writes.
func (wr *writer[T]) build(p *ecs.Processor, stream uint64, exclusive bool) {
	q := p.Query()
	column, accessor := ecs.Write[T](q), ecs.Access[T](p.World())
	if exclusive {
		p.Exclusive()
	}
	p.Run(func(ctx *ecs.Context) {
		r := rand.New(rand.NewPCG(wr.seed, ctx.Tick<<16|uint64(shard.ID(ctx))<<8|stream))
		var late []func()
		// borrow gets a pointer now, and writes through it at some later point.
		borrow := func() {
			e, v := wr.entities[r.IntN(len(wr.entities))], wr.value(r)
			row, here := q.Find(ctx, e)
			if !here {
				return
			}
			var at *T
			switch path := r.IntN(7); {
			case path == 0:
				at = column.Get(row)
			case path == 1:
				at = &column.Of(row.Chunk())[0]
			case path == 2:
				at = column.At(row.Chunk(), 0)
			case path == 3:
				at = ecs.Edit[T](ctx.View(e))
			case path == 4:
				handle, _ := ecs.As[T](ctx.View(e))
				at = handle.Edit(ctx)
			case path == 5 && exclusive:
				at = accessor.Edit(e)
			default:
				at = column.Find(ctx, e)
			}
			late = append(late, func() { wr.write(e, at, v) })
		}
		settle := func() {
			for _, write := range late {
				write()
			}
			late = nil
		}
		idleLoop := func() {
			for chunk := range q.Chunks(ctx) {
				column.Of(chunk)
			}
		}
		loop := func(inside func()) {
			for chunk := range q.Chunks(ctx) {
				values, i := column.Of(chunk), r.IntN(chunk.Len())
				inside()
				if r.IntN(2) == 0 {
					wr.write(chunk.Entities()[i], &values[i], wr.value(r))
				}
			}
		}
		parallel := func() {
			v := wr.value(r)
			q.Parallel(ctx, func(_ *ecs.Context, chunk ecs.Chunk) { wr.write(chunk.Entities()[0], column.At(chunk, 0), v) })
		}
		deferred := func() {
			e, v, path := wr.entities[r.IntN(len(wr.entities))], wr.value(r), r.IntN(3)
			if !ctx.Alive(e) {
				return
			}
			switch path {
			case 0:
				ctx.Defer().Do(func(w *ecs.World) { wr.write(e, ecs.Edit[T](w.View(e)), v) })
			case 1:
				ecs.Add(ctx.Defer(), e, move[T]{e, v})
			default:
				ctx.Defer().Do(func(w *ecs.World) { ecs.Set(w, e, v); wr.write(e, new(T), v) })
			}
		}
		steps := []func(){
			borrow, borrow, borrow, settle, idleLoop, parallel, deferred,
			func() { loop(borrow) }, func() { loop(idleLoop) }, func() { loop(settle) },
		}
		for range r.IntN(6) {
			steps[r.IntN(len(steps))]()
		}
		settle()
	})
}

// observe carries out the moves that are added to entities.
func (wr *writer[T]) observe(p *ecs.Processor) {
	q := ecs.OnAdd[move[T]](p)
	moves, column := ecs.Read[move[T]](q), ecs.Write[T](q)
	p.Run(func(ctx *ecs.Context) {
		for chunk := range q.Chunks(ctx) {
			for i, e := range chunk.Entities() {
				wr.write(e, &column.Of(chunk)[i], moves.At(chunk, i).To)
				ecs.Remove[move[T]](ctx.Defer(), e)
			}
		}
	})
}

func (wr *writer[T]) register(sim *shard.Simulation) {
	wr.wrote = map[ecs.Entity]T{}
	shard.Fragment[move[T]](sim, "move", shard.Stored(ecs.KindSparse))
	shard.Fragment[label](sim, "label", shard.Visible())
	shard.Tag[poke](sim, "poke")
	sim.Processor("observe", wr.observe)
	for i, phase := range []ecs.Phase{ecs.PrePhysics, ecs.PrePhysics, ecs.DuringPhysics, ecs.PostPhysics} {
		sim.Processor(fmt.Sprint("write", i), func(p *ecs.Processor) {
			p.Phase(phase)
			wr.build(p, uint64(i), i == 2)
		})
	}
	shard.Input(sim, "put", func(call *shard.Call[move[T]]) error {
		if m := call.Value; call.Context.Alive(m.Entity) {
			ecs.Set(call.Context.Defer(), m.Entity, m.To)
			wr.write(m.Entity, new(T), m.To)
		}
		return nil
	})
	sim.Setup(func(s *shard.Setup) error {
		r := rand.New(rand.NewPCG(wr.seed, 0))
		wr.entities = nil
		for i := range 32 {
			v := wr.value(r)
			e := s.World.Create(ecs.NewBundle(s.World.Registry(), v, label{i}))
			if i%2 == 0 {
				ecs.Add(s.World, e, poke{}) // for a second chunk
			}
			wr.entities, wr.wrote[e] = append(wr.entities, e), v
		}
		return nil
	})
}

// run steps a world, beside a twin that is saved and loaded after every tick.
func (wr *writer[T]) run(t *testing.T, w, twin *throngtest.World, sim *shard.Simulation, home func(T) int, check func()) {
	r := rand.New(rand.NewPCG(wr.seed, 1))
	for range 30 {
		e, v, path := wr.entities[r.IntN(len(wr.entities))], wr.value(r), r.IntN(4)
		before := maps.Clone(wr.wrote)
		for _, world := range []*throngtest.World{twin, w} {
			wr.wrote = maps.Clone(before)
			switch path {
			case 0:
				world.Set(e, v)
				wr.wrote[e] = v
			case 1:
				if err := world.Send("put", move[T]{e, v}); err != nil {
					t.Fatal(err)
				}
			default:
				world.Step(1)
			}
		}
		for e, want := range wr.wrote {
			if got := throngtest.Get[T](w, e); any(got) != any(want) || w.ShardOf(e) != home(want) {
				t.Fatalf("tick %d: %s has %v on shard %d, want %v on shard %d", w.Tick(), e, got, w.ShardOf(e), want, home(want))
			}
		}
		check()
		restart(t, twin, sim)
		if w.Hash() != twin.Hash() {
			t.Fatalf("tick %d: a save and load has changed the state", w.Tick())
		}
	}
}

func TestEveryWriteOfAPositionIsNoticed(t *testing.T) {
	for seed := range uint64(12) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			wr := &writer[space.Position]{seed: seed, value: func(r *rand.Rand) space.Position {
				return space.Position{X: float64(r.IntN(side)), Y: float64(r.IntN(8))}
			}}
			sim := shard.NewSimulation("writes")
			seen := map[ecs.Entity]int{} // how many neighbours each entity had before the last tick
			sim.Processor("look", func(p *ecs.Processor) {
				q := p.Query()
				positions, near := ecs.Read[space.Position](q), space.NewNeighbourhood(p, 5.5)
				p.Run(func(ctx *ecs.Context) {
					wr.mu.Lock()
					defer wr.mu.Unlock()
					for chunk := range q.Chunks(ctx) {
						for i, e := range chunk.Entities() {
							seen[e] = 0
							for range near.Circle(positions.Of(chunk)[i], 5.5) {
								seen[e]++
							}
						}
					}
				})
			})
			wr.register(sim)
			sim.Policy("all", shard.Policy{Everywhere: true, Fragments: []string{"position"}})
			sim.Sessions(shard.Sessions{Join: func(j *shard.Join) error {
				j.Player.Policy.Set("all")
				return nil
			}})
			options := throngtest.Options{Scenario: fourColumns, Unchecked: seed%2 == 0}
			w, twin := throngtest.New(t, sim, options), throngtest.New(t, sim, options)
			twin.Join("ann", nil)
			ann := w.Join("ann", nil)
			previous := maps.Clone(wr.wrote)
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
