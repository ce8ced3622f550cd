package gateway_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/throng-sim/throng/internal/contract"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
	"github.com/throng-sim/throng/replication/internal/fake"
	"github.com/throng-sim/throng/replication/internal/gateway"
)

// startRooms puts entities 1 and 2 in no room, 3 and 4 in room 1, and 5 and 6 in room 2. Entity 7 is that of room 1 itself.
func startRooms(t *testing.T, use func(*fake.World)) *rig {
	w := fake.NewWorld(false)
	use(w)
	for i, room := range []contract.Room{{}, {}, {1, 1}, {1, 1}, {1, 2}, {1, 2}} {
		w.Entities[uint64(i+1)] = fake.Entity{Position: &fake.Position{X: float64(10 + 20*(i%2)), Y: 10}, Room: room}
	}
	w.Entities[7] = fake.Entity{Purse: &fake.Purse{Gold: 3}, Room: contract.Room{1, 1}}
	r := newRig(t, w, 2)
	r.tick()
	return r
}

func TestShardsSendOnlyTheRoomThatIsSelected(t *testing.T) {
	corner := inBox(0, 0, 20, 20)
	corner.Room = "1"
	for _, c := range []struct {
		use       func(*fake.World)
		selection *throngv1.Selection
		want      []uint64
	}{
		{(*fake.World).UseOpenWorld, nil, []uint64{1, 2}},
		{(*fake.World).UseOpenWorld, &throngv1.Selection{Room: "1"}, []uint64{3, 4, 7}},
		{(*fake.World).UseOpenWorld, &throngv1.Selection{Room: "2", Entities: []uint64{1}}, []uint64{1, 5, 6}},
		{(*fake.World).UseOpenWorld, corner, []uint64{3}},
		{(*fake.World).UseRooms, nil, []uint64{1, 2, 3, 4, 5, 6, 7}},
		{(*fake.World).UseRooms, &throngv1.Selection{Room: "1"}, []uint64{3, 4, 7}},
		{(*fake.World).UseRooms, corner, []uint64{3}},
	} {
		r := startRooms(t, c.use)
		r.backend(c.selection).wantView(c.want...)
		if held := r.gateway.Stats().Entities; held != len(c.want) {
			t.Errorf("for {%v}, the gateway holds %d entities", c.selection, held)
		}
	}
}

func TestAPlaceWithoutARoom(t *testing.T) {
	heard := func(use func(*fake.World), room string) []uint32 {
		r := startRooms(t, use)
		w := r.backend(&throngv1.Selection{Room: room})
		for shard := range 2 {
			event := contract.Event{HasPosition: true, Position: [3]float64{10, 10}, Payload: fake.NotePayload(uint32(shard))}
			r.Events = append(r.Events, fake.Event{Event: event, Shard: shard})
		}
		r.tick()
		return w.serials()
	}
	if open, inside := heard((*fake.World).UseOpenWorld, ""), heard((*fake.World).UseOpenWorld, "2"); len(open) != 2 || len(inside) != 0 {
		t.Errorf("the open world hears %v, and a room %v", open, inside)
	}
	if got := heard((*fake.World).UseRooms, "2"); !slices.Equal(got, []uint32{0}) {
		t.Errorf("a room on shard 0 of a keyed world hears %v", got)
	}
}

func TestAWorldWithoutRoomsRefusesOne(t *testing.T) {
	_, err := gateway.NewSelection(fake.NewWorld(false).Catalog, &throngv1.Selection{Room: "crypt"}, false)
	if err == nil || !strings.Contains(err.Error(), "has no rooms") {
		t.Errorf("got %v", err)
	}
}
