package operator_test

import (
	"fmt"
	"testing"

	"connectrpc.com/connect"

	"github.com/throng-sim/throng"
	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/internal/testing/nodetest"
	"github.com/throng-sim/throng/internal/testing/testgame"
	pb "github.com/throng-sim/throng/proto/throng/v1"
	"github.com/throng-sim/throng/replication/client"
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
	grid.Do("watch", "--room=lobby").Fails(t, "has no rooms")
	grid.Do("rooms").Fails(t, "has no rooms")
	grid.Do("split", "0").Fails(t, "world.split.max_shards")
	n.Do("split", "0").Fails(t, "no territories")
	n.Do("watch", "--frames=1", "--room=match-1").Prints(t, `^tick \d+: 3 entities`)
}

func TestRoomsBesideTheOpenWorld(t *testing.T) {
	n := nodetest.Start(t, testgame.New(), "--set=world.rooms=true", "--set=params.entities=5").Await("running")
	for _, room := range []string{"crypt", "crypt", "7"} {
		n.Do("spawn", "wanderer", "--room", room, "--at=1,2").Prints(t, "Spawned")
	}
	var listed struct{ Rooms []struct{ Room string } }
	n.Do("--json", "rooms").Decode(t, &listed)
	crypt := signals.NameKey("crypt").String()
	if got := fmt.Sprint(listed.Rooms); got != "[{"+crypt+"} {7}]" {
		t.Errorf("the rooms are %s", got)
	}
	n.Do("rooms", "--limit=1").Prints(t, `(?s)\n`+crypt+` +2 +\d+ .*\n1 of 2 rooms at tick`)
	n.Do("rooms", "--limit=10001").Fails(t, "at most 10000")
	n.Do("__complete", "watch", "--room", "").Prints(t, crypt+"\n7\n")

	n.Do("spawn", "wanderer", "--room", crypt, "--at=300,300").Prints(t, "Spawned")
	n.Do("--json", "query").Prints(t, `"total":9\b`)
	for room, want := range map[string]string{"": "5", "crypt": "3", crypt: "3", "7": "1", "cellar": "0"} {
		n.Do("--json", "query", "--box=0,0,400,400", "--room", room).Prints(t, `"total":`+want+`\b`)
		n.Do("watch", "--frames=1", "--room", room).Prints(t, `^tick \d+: `+want+` entit`)
		density, err := client.NewBackend(n.Addr, "", nil).Density(t.Context(), connect.NewRequest(&pb.DensityRequest{Columns: 1, Rows: 1, Room: room}))
		if err != nil || fmt.Sprint(density.Msg.Total) != want {
			t.Errorf("the density of room %q is %v, %v", room, density, err)
		}
	}
	for _, command := range []string{"query", "watch", "spawn"} {
		n.Do(command, "--room", crypt[:9]).Fails(t, "32 hex digits")
	}
	var found struct{ Entities []struct{ ID string } }
	n.Do("--json", "query", "--room=crypt").Decode(t, &found)
	n.Do("entity", found.Entities[0].ID).Prints(t, "It is in room "+crypt)
	n.Do("--json", "entity", found.Entities[0].ID).Prints(t, `"room":"`+crypt+`"`)
	n.Do("watch", "--frames=1", "--room=crypt", "--box=0,0,10,10").Prints(t, `^tick \d+: 2 entities`)
}
