package operator_test

import (
	"testing"

	"github.com/throng-sim/throng"
	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/internal/testing/nodetest"
	"github.com/throng-sim/throng/shard/space"
	"github.com/throng-sim/throng/signals"
)

func TestRoomsGoByTheirNames(t *testing.T) {
	sim := throng.NewSimulation("rooms")
	sim.Defaults("world: {size: [100, 100], partition: keyed, shards: 2}")
	sim.Configure(func(c *throng.Config) error {
		c.SetupShards(func(s *throng.Setup) error {
			for _, key := range []signals.Key{signals.NameKey("match-1"), signals.NumberKey(7), {}} {
				s.World.Create(ecs.NewBundle(c.Registry, space.Position{}, space.Room{Key: key}))
			}
			return nil
		})
		return nil
	})
	n := nodetest.Start(t, sim).Await("running")
	n.Do("spawn", "--room=match-1", "--at=1,2").Prints(t, "Spawned")
	n.Do("spawn", "--room=lobby").Prints(t, "Spawned")
	for room, want := range map[string]string{"match-1": "3", "7": "2", "lobby": "1", "match-2": "0", "": "8"} {
		n.Do("--json", "query", "--room", room).Prints(t, `"total":`+want+`\b`)
	}
	n.Do("spawn", "--room=lobby", `--values={"throng.room": {}}`).Fails(t, "both give a room")
	grid := startPhold(t)
	grid.Do("query", "--room=lobby").Fails(t, "has no rooms")
	grid.Do("spawn", "--room=lobby").Fails(t, "has no rooms")
}
