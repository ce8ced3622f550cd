package throngtest_test

import (
	"slices"
	"testing"

	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/replication/client"
	"github.com/throng-sim/throng/shard"
	"github.com/throng-sim/throng/shard/space"
	"github.com/throng-sim/throng/signals"
	"github.com/throng-sim/throng/throngtest"
)

type roomNews struct{ Kind uint8 }

func TestEntitiesAndEventsStayInTheirRoom(t *testing.T) {
	for _, policy := range []shard.Policy{{Radius: 20}, {Everywhere: true}} {
		policy.Fragments = []string{"position"}
		first, at := signals.NameKey("match-1"), space.Position{X: 50, Y: 50}
		sim := shard.NewSimulation("rooms")
		sim.Defaults(`world: {size: [100, 100], partition: keyed, shards: 16}`)
		shard.Event[roomNews](sim, "news")
		sim.Configure(func(c *shard.Config) error {
			c.Policy("p", policy)
			c.Sessions(shard.Sessions{Join: func(j *shard.Join) error {
				j.Player.Policy.Set("p")
				j.Context.Defer().Change(j.Entity, ecs.NewBundle(c.Registry, at, space.Room{Key: signals.NameKey(string(j.Data))}), nil)
				return nil
			}})
			return nil
		})
		sim.Processor("tell", func(p *ecs.Processor) {
			q, news := p.Query(), shard.EmitterOf[roomNews](p)
			rooms := ecs.Read[space.Room](q)
			p.Run(func(ctx *ecs.Context) {
				for chunk := range q.Chunks(ctx) {
					if i := slices.Index(rooms.Of(chunk), space.Room{Key: first}); i >= 0 {
						for _, notice := range []shard.Notice{{Entity: chunk.Entities()[i]}, {At: &at}, {At: &at, Room: first}, {Room: first}} {
							news.Emit(ctx, notice, roomNews{})
						}
					}
				}
			})
		})
		w := throngtest.New(t, sim, throngtest.Options{})
		ann, amy, bob := w.Join("ann", []byte("match-1")), w.Join("amy", []byte("match-1")), w.Join("bob", []byte("match-7"))
		heard := map[*throngtest.Player]int{}
		for _, p := range []*throngtest.Player{amy, bob} {
			p.Sees().OnEvent = func(client.Event) { heard[p]++ }
		}
		w.Step(3)
		if ann.Sees().Entity(uint64(bob.Entity)) != nil || ann.Sees().Entity(uint64(amy.Entity)) == nil || bob.Sees().Len() != 1 {
			t.Errorf("%+v: ann sees %d entities, and bob %d", policy, ann.Sees().Len(), bob.Sees().Len())
		}
		if heard[amy] != 3*4 || heard[bob] != 0 {
			t.Errorf("%+v: of the first room's 12 events, amy got %d and bob %d", policy, heard[amy], heard[bob])
		}

		w.Set(bob.Entity, space.Room{Key: first})
		w.Step(2)
		if ann.Sees().Len() != 3 || bob.Sees().Len() != 3 {
			t.Errorf("%+v: in one room, ann sees %d entities, and bob %d", policy, ann.Sees().Len(), bob.Sees().Len())
		}
	}
}

func TestInRoomWithTheZeroKeyIsForTheOpenWorld(t *testing.T) {
	var notice shard.Notice
	cave := signals.NameKey("cave")
	sim := shard.NewSimulation("rooms")
	sim.Defaults(`world: {size: [100, 100], shards: [2, 2], rooms: true}`)
	shard.Event[roomNews](sim, "news")
	sim.Policy("all", shard.Policy{Everywhere: true})
	sim.Sessions(shard.Sessions{Join: func(j *shard.Join) error {
		j.Player.Policy.Set("all")
		ecs.Set(j.Context.Defer(), j.Entity, space.Position{X: 70, Y: 70})
		if len(j.Data) > 0 {
			ecs.Set(j.Context.Defer(), j.Entity, space.Room{Key: cave})
		}
		return nil
	}})
	shard.PlayerInput(sim, "say", func(call *shard.Call[roomNews]) error {
		shard.EmitterOf[roomNews](call.Context).Emit(call.Context, notice, call.Value)
		return nil
	})
	w := throngtest.New(t, sim, throngtest.Options{})
	outside, inside := w.Join("outside", nil), w.Join("inside", []byte{1})
	w.Step(2)
	for name, c := range map[string]struct {
		notice shard.Notice
		want   [2]int
	}{
		"no room":        {shard.Notice{}, [2]int{1, 1}},
		"the open world": {shard.Notice{}.InRoom(signals.Key{}), [2]int{1, 0}},
		"the cave":       {shard.Notice{}.InRoom(cave), [2]int{0, 1}},
	} {
		notice = c.notice
		before := [2]int{len(outside.Events()), len(inside.Events())}
		inside.Send("say", roomNews{})
		w.Step(1)
		if got := [2]int{len(outside.Events()) - before[0], len(inside.Events()) - before[1]}; got != c.want {
			t.Errorf("%s: those outside and inside got %v events, want %v", name, got, c.want)
		}
	}
}

func TestWithIdentityRoomsAreTheSameOnAnyGrid(t *testing.T) {
	sim := shard.NewSimulation("rooms")
	sim.Defaults(`world: {size: [100, 100], shards: [2, 2], wrap: true, rooms: true, identity: true}`)
	sim.Processor("roam", func(p *ecs.Processor) {
		q := p.Query()
		positions := ecs.Write[space.Position](q)
		p.Run(func(ctx *ecs.Context) {
			for chunk := range q.Chunks(ctx) {
				for i, e := range chunk.Entities() {
					r, at := ctx.Rand(e), &positions.Of(chunk)[i]
					at.X += r.Range(-9, 9)
					switch room := signals.NumberKey(r.Uint64() % 5); r.IntN(30) {
					case 0, 1, 2:
						shard.SendToRoom(ctx, e, room, *at)
					case 3, 4:
						shard.SendToRoom(ctx, e, signals.Key{}, *at)
					case 5, 6:
						shard.MakeRoom(ctx, room, nil, e)
						ctx.Defer().CreateBy(e, ecs.NewBundle(ctx.World().Registry(), *at, space.Room{Key: room}))
					case 7:
						shard.DestroyRoom(ctx, room)
					}
				}
			}
		})
	})
	throngtest.AssertSameOnAnyGrid(t, sim, throngtest.Options{}, func(w *throngtest.World) {
		for i := range 30 {
			w.Spawn("", space.Position{X: float64(3 * i), Y: float64(i * i % 100)})
		}
		w.Step(20)
		if w.Len() == 0 {
			t.Error("nothing is left to compare")
		}
	})
}

func TestAPlayerWhoDiesWithARoomLosesItsSession(t *testing.T) {
	cave, calls := signals.NameKey("cave"), 0
	sim := shard.NewSimulation("rooms")
	sim.Defaults(`world: {size: [100, 100], shards: [2, 2], rooms: true}`)
	sim.Sessions(shard.Sessions{Join: func(j *shard.Join) error {
		ecs.Set(j.Context.Defer(), j.Entity, space.Room{Key: cave})
		return nil
	}})
	shard.PlayerInput(sim, "destroy", func(call *shard.Call[roomNews]) error {
		calls++
		shard.DestroyRoom(call.Context, cave)
		return nil
	})
	w := throngtest.New(t, sim, throngtest.Options{})
	ann := w.Join("ann", nil)
	for range 2 {
		ann.Send("destroy", roomNews{})
		w.Step(1)
	}
	w.Step(2)
	if w.Alive(ann.Entity) || calls != 1 {
		t.Errorf("ann is alive: %t, and %d of her inputs were handled", w.Alive(ann.Entity), calls)
	}
	if again := w.Join("ann", nil); !w.Alive(again.Entity) {
		t.Error("she cannot join again")
	}
}
