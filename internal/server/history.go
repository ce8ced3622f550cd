package server

import (
	"context"
	"fmt"

	"connectrpc.com/connect"

	"github.com/throng-sim/throng/internal/node"
	pb "github.com/throng-sim/throng/proto/throng/v1"
)

// askReplay calls a method that only a replay has.
func askReplay[Q, A any](ctx context.Context, n Node, method func(Replay, context.Context, Q) (*A, error), question Q) (*connect.Response[A], error) {
	replay, ok := n.(Replay)
	if !ok {
		return nil, fmt.Errorf("%w: this node runs a living world, which is never rewound; start another with --replay and the world's archive or a backup", node.ErrRefused)
	}
	return respond(method(replay, ctx, question))
}

func (o *operator) Seek(ctx context.Context, r *connect.Request[pb.SeekRequest]) (*connect.Response[pb.SeekResponse], error) {
	return askReplay(ctx, o.node, Replay.Seek, r.Msg.Tick)
}

func (o *operator) ListInputs(ctx context.Context, r *connect.Request[pb.ListInputsRequest]) (*connect.Response[pb.ListInputsResponse], error) {
	return askReplay(ctx, o.node, Replay.Inputs, r.Msg)
}

func (o *operator) TraceEntity(ctx context.Context, r *connect.Request[pb.TraceEntityRequest]) (*connect.Response[pb.TraceEntityResponse], error) {
	return askReplay(ctx, o.node, Replay.Trace, r.Msg)
}

func (o *operator) DiffTicks(ctx context.Context, r *connect.Request[pb.DiffTicksRequest]) (*connect.Response[pb.DiffTicksResponse], error) {
	return askReplay(ctx, o.node, Replay.Diff, r.Msg)
}

func (o *operator) FindTick(ctx context.Context, r *connect.Request[pb.FindTickRequest]) (*connect.Response[pb.FindTickResponse], error) {
	return askReplay(ctx, o.node, Replay.Find, r.Msg)
}
