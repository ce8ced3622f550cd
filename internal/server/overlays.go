package server

import (
	"context"
	"slices"
	"sync"

	"connectrpc.com/connect"

	"github.com/throng-sim/throng/internal/contract"
	pb "github.com/throng-sim/throng/proto/throng/v1"
)

type overlaysQuestion struct {
	Room contract.Room
	Box  []float64
}

// overlaysAnswer comes from the shard that holds the room. Shard 0 answers for the open world, and for a room that is empty.
type overlaysAnswer struct {
	HoldsRoom bool
	Overlays  *pb.Explanation
}

func (a *overlaysAnswer) take(other overlaysAnswer) {
	if other.Overlays != nil && !a.HoldsRoom {
		*a = other
	}
}

func (o *operator) GetOverlays(ctx context.Context, r *connect.Request[pb.GetOverlaysRequest]) (*connect.Response[pb.GetOverlaysResponse], error) {
	w, err := o.world()
	if err != nil {
		return nil, err
	}
	if err := checkBox(r.Msg.Box); err != nil {
		return nil, err
	}
	if err := checkHasRooms(w); err != nil && r.Msg.Room != "" {
		return nil, err
	}
	tick, answers, err := ask[overlaysAnswer](ctx, o.node, topicOverlays, overlaysQuestion{parseRoom(r.Msg.Room), r.Msg.Box})
	var best overlaysAnswer
	for _, answer := range answers {
		best.take(answer)
	}
	return respond(&pb.GetOverlaysResponse{Tick: tick, Overlays: best.Overlays}, err)
}

func answerOverlays(b contract.Boundary, q overlaysQuestion) (best overlaysAnswer) {
	var mu sync.Mutex
	b.Visit(func(v contract.View) {
		var answer overlaysAnswer
		if q.Room != (contract.Room{}) {
			v.Chunks(func(c *contract.Chunk) { answer.HoldsRoom = answer.HoldsRoom || slices.Contains(c.Rooms, q.Room) })
		}
		if explainer, ok := v.(contract.Explainer); ok && (answer.HoldsRoom || v.Shard() == 0) {
			answer.Overlays = explainer.Overlays(q.Room, q.Box)
		}
		mu.Lock()
		defer mu.Unlock()
		best.take(answer)
	})
	return best
}
