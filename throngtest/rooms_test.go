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
