package shard_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"sync"
	"testing"

	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/shard"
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
	// march is a shared fragment that sends its group to a place.
	march[T any] struct{ To T }
	// summons is on a keyed entity, whose birth writes to others in the exchange.
	summons struct{ Seed uint64 }
	poke    struct{}
	team    struct{ N int }
)

// writer makes a processor's writes. What it does depends on the seed and the tick alone.
type writer[T any] struct {
	seed  uint64
	value func(*rand.Rand) T
	// entities are the targets, and wrote holds the last value that each was given.
	entities []ecs.Entity
	mu       sync.Mutex
	wrote    map[ecs.Entity]T
	// summoned holds those that were written to in the last exchange.
	summoned map[ecs.Entity]bool
}

func (wr *writer[T]) write(e ecs.Entity, at *T, v T) {
	wr.mu.Lock()
	defer wr.mu.Unlock()
	*at, wr.wrote[e] = v, v
}

// note books a write that a command or a batch makes.
func (wr *writer[T]) note(e ecs.Entity, v T) { wr.write(e, new(T), v) }

// some picks a few of the targets that are on a shard, and a value for each.
func (wr *writer[T]) some(r *rand.Rand, w *ecs.World) (entities []ecs.Entity, values []T) {
	for range 8 {
		if e, v := wr.entities[r.IntN(len(wr.entities))], wr.value(r); w.Alive(e) {
			entities, values = append(entities, e), append(values, v)
		}
	}
	return entities, values
}

// batch writes to several entities at once, creates some, or moves them to other chunks.
func (wr *writer[T]) batch(r *rand.Rand, w *ecs.World) {
	entities, values := wr.some(r, w)
	v := wr.value(r)
	switch r.IntN(12) {
	case 0, 1, 2, 3:
		if r.IntN(2) == 0 {
			ecs.RemoveBatch[T](w, entities)
		}
		ecs.AddBatch(w, entities, values...)
		for i, e := range entities {
			wr.note(e, values[i])
		}
	case 4, 5:
		w.ChangeBatch(entities, ecs.NewBundle(w.Registry(), v), nil)
		for _, e := range entities {
			wr.note(e, v)
		}
	case 6, 7:
		ecs.AddBatch(w, entities, march[T]{v})
	case 8:
		column := ecs.Access[T](w)
		w.CreateBatch(ecs.NewBundle(w.Registry(), v, label{}), 2, func(c ecs.Chunk, _ int) {
			for i, e := range c.Entities() {
				wr.write(e, &column.Of(c)[i], wr.value(r))
			}
		})
	default:
		ecs.AddBatch(w, entities, team{r.IntN(3)})
	}
}

// summon spawns an entity under a new key, whose home is any shard.
func summon(r *rand.Rand, ctx *ecs.Context) {
	seed := r.Uint64()
	shard.SpawnUnder(ctx, signals.NameKey(fmt.Sprint(seed)), ecs.NewBundle(ctx.World().Registry(), summons{seed}), 0)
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
				ctx.Defer().Do(func(w *ecs.World) { ecs.Set(w, e, v); wr.note(e, v) })
			}
		}
		batch := func() {
			own := rand.New(rand.NewPCG(r.Uint64(), 0))
			ctx.Defer().Do(func(w *ecs.World) { wr.batch(own, w) })
		}
		steps := []func(){
			borrow, borrow, borrow, settle, idleLoop, parallel, deferred, batch,
			func() { loop(borrow) }, func() { loop(idleLoop) }, func() { loop(settle) },
		}
		for range r.IntN(6) {
			steps[r.IntN(len(steps))]()
		}
		settle()
		if r.IntN(24) == 0 {
			summon(r, ctx)
		}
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

// observeMarches carries out the marches that are added to entities.
func (wr *writer[T]) observeMarches(p *ecs.Processor) {
	q := ecs.OnAdd[march[T]](p)
	marches, column := ecs.Read[march[T]](q), ecs.Write[T](q)
	p.Run(func(ctx *ecs.Context) {
		for chunk := range q.Chunks(ctx) {
			for i, e := range chunk.Entities() {
				wr.write(e, column.At(chunk, i), marches.One(chunk).To)
				ecs.Remove[march[T]](ctx.Defer(), e)
			}
		}
	})
}

// observeSummons writes to other entities when a keyed one is born.
func (wr *writer[T]) observeSummons(p *ecs.Processor) {
	q := ecs.OnAdd[summons](p)
	all := ecs.Read[summons](q)
	p.Run(func(ctx *ecs.Context) {
		for chunk := range q.Chunks(ctx) {
			entities, values := wr.some(rand.New(rand.NewPCG(all.At(chunk, 0).Seed, 0)), ctx.World())
			for i, e := range entities {
				wr.write(e, ecs.Edit[T](ctx.View(e)), values[i])
				wr.mu.Lock()
				wr.summoned[e] = true
				wr.mu.Unlock()
			}
			ctx.Defer().Destroy(chunk.Entities()...)
		}
	})
}

// registerCalls adds an input, a player's input and the hooks of sessions. Each writes to what it can reach.
func (wr *writer[T]) registerCalls(sim *shard.Simulation) {
	put := func(ctx *ecs.Context, e ecs.Entity, v T) {
		if ctx.Alive(e) {
			ecs.Add(ctx.Defer(), e, v)
			wr.note(e, v)
		}
	}
	putAnywhere := func(ctx *ecs.Context, e ecs.Entity) {
		r := rand.New(rand.NewPCG(wr.seed, ctx.Tick))
		v := wr.value(r)
		ecs.Add(ctx.Defer(), e, v) // A newcomer is not alive yet.
		wr.note(e, v)
		put(ctx, wr.entities[r.IntN(len(wr.entities))], wr.value(r))
	}
	shard.Input(sim, "put", func(call *shard.Call[move[T]]) error {
		put(call.Context, call.Value.Entity, call.Value.To)
		return nil
	})
	shard.PlayerInput(sim, "walk", func(call *shard.Call[poke]) error {
		putAnywhere(call.Context, call.Entity)
		return nil
	})
	sim.Policy("all", shard.Policy{Everywhere: true, Fragments: []string{"position"}})
	sim.Sessions(shard.Sessions{
		Join: func(j *shard.Join) error {
			j.Player.Policy.Set("all")
			ecs.Add(j.Context.Defer(), j.Entity, label{})
			putAnywhere(j.Context, j.Entity)
			return nil
		},
		Leave: func(l *shard.Leave) { putAnywhere(l.Context, l.Entity) },
	})
}

func (wr *writer[T]) register(sim *shard.Simulation) {
	wr.wrote, wr.summoned = map[ecs.Entity]T{}, map[ecs.Entity]bool{}
	shard.Fragment[march[T]](sim, "march", shard.Stored(ecs.KindShared))
	shard.Fragment[team](sim, "team", shard.Stored(ecs.KindConstShared))
	shard.Fragment[summons](sim, "summons")
	shard.Fragment[move[T]](sim, "move", shard.Stored(ecs.KindSparse))
	shard.Fragment[label](sim, "label", shard.Visible())
	shard.Tag[poke](sim, "poke")
	sim.Processor("observe", wr.observe)
	sim.Processor("marches", wr.observeMarches)
	sim.Processor("summons", wr.observeSummons)
	for i, phase := range []ecs.Phase{ecs.PrePhysics, ecs.PrePhysics, ecs.DuringPhysics, ecs.PostPhysics} {
		sim.Processor(fmt.Sprint("write", i), func(p *ecs.Processor) {
			p.Phase(phase)
			wr.build(p, uint64(i), i == 2)
		})
	}
	wr.registerCalls(sim)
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
	players := map[*throngtest.World]*throngtest.Player{}
	for range 30 {
		e, v, path := wr.entities[r.IntN(len(wr.entities))], wr.value(r), r.IntN(7)
		before := maps.Clone(wr.wrote)
		for _, world := range []*throngtest.World{twin, w} {
			wr.wrote = maps.Clone(before)
			clear(wr.summoned)
			switch player := players[world]; {
			case path == 0:
				world.Set(e, v)
				if !wr.summoned[e] {
					wr.wrote[e] = v
				}
			case path == 1:
				if err := world.Send("put", move[T]{e, v}); err != nil {
					t.Fatal(err)
				}
			case path == 2 || player == nil:
				players[world] = world.Join("bob", nil)
			case path == 3:
				player.Leave()
				delete(players, world)
				world.Step(1)
			case path < 6:
				player.Send("walk", poke{})
				world.Step(1)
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
