package server

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"connectrpc.com/connect"

	"github.com/throng-sim/throng/internal/contract"
	"github.com/throng-sim/throng/internal/step/signalqueue"
	pb "github.com/throng-sim/throng/proto/throng/v1"
)

type roomsAnswer struct {
	Total uint64
	Rooms []foundRoom
}

type foundRoom struct {
	Key      contract.Room
	Entities uint64
	Shard    int
	Node     string
}

// fullest returns the limit rooms with the most entities, in order.
func fullest(rooms []foundRoom, limit int) []foundRoom {
	slices.SortFunc(rooms, func(a, b foundRoom) int {
		return cmp.Or(cmp.Compare(b.Entities, a.Entities), slices.Compare(a.Key[:], b.Key[:]))
	})
	return rooms[:min(len(rooms), limit)]
}

func checkHasRooms(w contract.Program) error {
	if shape := w.Scenario().World; !shape.Keyed && !shape.Rooms {
		return invalid("the world has no rooms; they need world.rooms or a keyed partition")
	}
	return nil
}

func (o *operator) ListRooms(ctx context.Context, r *connect.Request[pb.ListRoomsRequest]) (*connect.Response[pb.ListRoomsResponse], error) {
	w, err := o.world()
	if err != nil {
		return nil, err
	}
	if err := checkHasRooms(w); err != nil {
		return nil, err
	}
	if r.Msg.Limit > maxQueryLimit {
		return nil, invalid("at most %d rooms can be listed", maxQueryLimit)
	}
	limit := cmp.Or(int(r.Msg.Limit), defaultQueryLimit)
	tick, answers, err := ask[roomsAnswer](ctx, o.node, topicRooms, limit)
	if err != nil {
		return nil, err
	}
	response := &pb.ListRoomsResponse{Tick: tick}
	var all []foundRoom
	for _, answer := range answers {
		response.Total += answer.Total
		all = append(all, answer.Rooms...)
	}
	for _, room := range fullest(all, limit) {
		key := signalqueue.Key{High: room.Key[0], Low: room.Key[1]}
		response.Rooms = append(response.Rooms, &pb.RoomState{Room: key.String(), Entities: room.Entities, Shard: uint32(room.Shard), Node: room.Node})
	}
	return respond(response, nil)
}

// answerRooms relies on each room's being whole on one shard, so that no count is split between nodes.
func (o *operator) answerRooms(b contract.Boundary, limit int) (answer roomsAnswer) {
	var mu sync.Mutex
	b.Visit(func(v contract.View) {
		counts := map[contract.Room]uint64{}
		v.Chunks(func(c *contract.Chunk) {
			for _, room := range c.Rooms {
				counts[room]++
			}
		})
		delete(counts, contract.Room{})
		mu.Lock()
		defer mu.Unlock()
		for room, entities := range counts {
			answer.Rooms = append(answer.Rooms, foundRoom{room, entities, v.Shard(), o.node.Name()})
		}
	})
	answer.Total = uint64(len(answer.Rooms))
	answer.Rooms = fullest(answer.Rooms, limit)
	return answer
}
