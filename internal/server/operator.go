package server

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"connectrpc.com/connect"
	"github.com/rs/zerolog"

	"github.com/throng-sim/throng/internal/auth"
	"github.com/throng-sim/throng/internal/base/suggest"
	"github.com/throng-sim/throng/internal/contract"
	"github.com/throng-sim/throng/internal/node"
	pb "github.com/throng-sim/throng/proto/throng/v1"
)

// operator implements the operator service.
type operator struct {
	node  Node
	log   zerolog.Logger
	known atomic.Bool
}

func newOperator(n Node, log zerolog.Logger) *operator {
	o := &operator{node: n, log: log}
	n.OnWorld(func(w contract.Program) error {
		o.known.Store(true)
		o.noteUntaken(w.Scenario())
		return nil
	})
	handle(n, topicQuery, o.answerQuery)
	handle(n, topicResolve, answerResolve)
	handle(n, topicCosts, o.answerCosts)
	handle(n, topicRooms, o.answerRooms)
	handle(n, topicOverlays, answerOverlays)
	return o
}

func (o *operator) world() (contract.Program, error) {
	if o.known.Load() {
		_, program := o.node.Revision()
		return program, nil
	}
	return nil, connect.NewError(connect.CodeUnavailable, errors.New("the world has not started yet: the cluster is still forming"))
}

// audit starts the log line that says who changed the world.
func (o *operator) audit(ctx context.Context, peer connect.Peer, command string) *zerolog.Event {
	event := o.log.Info().Str("command", command).Str("from", peer.Addr)
	if name := auth.Caller(ctx).Key; name != "" {
		event = event.Str("operator", name)
	}
	return event
}

const audited = "operator command"

// errorCodes gives the node's errors the codes that tell a client whether to try again.
func errorCodes() connect.UnaryInterceptorFunc {
	return func(next connect.UnaryFunc) connect.UnaryFunc {
		return func(ctx context.Context, request connect.AnyRequest) (connect.AnyResponse, error) {
			response, err := next(ctx, request)
			return response, coded(err)
		}
	}
}

func coded(err error) error {
	switch {
	case err == nil, connect.CodeOf(err) != connect.CodeUnknown:
		return err
	case errors.Is(err, node.ErrNoQuorum), errors.Is(err, node.ErrStopped), errors.Is(err, node.ErrBusy):
		return connect.NewError(connect.CodeUnavailable, err)
	case errors.Is(err, node.ErrRefused):
		return connect.NewError(connect.CodeFailedPrecondition, err)
	}
	return err
}

func invalid(format string, args ...any) error {
	return connect.NewError(connect.CodeInvalidArgument, fmt.Errorf(format, args...))
}

// find returns the index of the item with a name, or an error with the nearest name.
func find[T any](kind, name string, items []T, nameOf func(T) string) (int, error) {
	names := make([]string, len(items))
	for i, item := range items {
		names[i] = nameOf(item)
	}
	if i := slices.Index(names, name); i >= 0 {
		return i, nil
	}
	return 0, invalid("there is no %s %.64q; %s", kind, name, suggest.Hint(name, names))
}

func respond[T any](message *T, err error) (*connect.Response[T], error) {
	if err != nil {
		return nil, err
	}
	return connect.NewResponse(message), nil
}

func (o *operator) GetStatus(context.Context, *connect.Request[pb.GetStatusRequest]) (*connect.Response[pb.GetStatusResponse], error) {
	return respond(&pb.GetStatusResponse{Status: o.node.Status()}, nil)
}

func (o *operator) GetSchema(context.Context, *connect.Request[pb.GetSchemaRequest]) (*connect.Response[pb.GetSchemaResponse], error) {
	w, err := o.world()
	if err != nil {
		return nil, err
	}
	schema, err := json.Marshal(w.Schema())
	shape := w.Scenario().World
	return respond(&pb.GetSchemaResponse{Schema: string(schema), World: &pb.WorldShape{
		Width: shape.Size[0], Height: shape.Size[1], Wrap: shape.Wrap,
		Columns: uint32(shape.Shards[0]), Rows: uint32(shape.Shards[1]), Keyed: shape.Keyed, Rooms: shape.Rooms,
		Margin: shape.Margin, TickRate: w.Scenario().TickRate,
	}}, err)
}

func (o *operator) GetReport(ctx context.Context, _ *connect.Request[pb.GetReportRequest]) (*connect.Response[pb.GetReportResponse], error) {
	report, err := o.node.Report(ctx)
	if err != nil {
		return nil, err
	}
	text, err := json.Marshal(report)
	return respond(&pb.GetReportResponse{Report: string(text)}, err)
}

func (o *operator) Pause(ctx context.Context, r *connect.Request[pb.PauseRequest]) (*connect.Response[pb.PauseResponse], error) {
	o.audit(ctx, r.Peer(), "pause").Msg(audited)
	tick, err := o.node.Pause(ctx)
	return respond(&pb.PauseResponse{Tick: tick}, err)
}

func (o *operator) Resume(ctx context.Context, r *connect.Request[pb.ResumeRequest]) (*connect.Response[pb.ResumeResponse], error) {
	w, err := o.world()
	if err != nil {
		return nil, err
	}
	// A processor that a new build has dropped can still be taken off the list.
	known := slices.Clone(o.node.Status().GetDisabledProcessors())
	for _, p := range w.Schema().Pipeline {
		known = append(known, p.Name)
	}
	for _, name := range slices.Concat(r.Msg.Disable, r.Msg.Enable) {
		if _, err := find("processor", name, known, func(name string) string { return name }); err != nil {
			return nil, err
		}
	}
	o.audit(ctx, r.Peer(), "resume").Strs("disable", r.Msg.Disable).Strs("enable", r.Msg.Enable).Msg(audited)
	tick, err := o.node.Resume(ctx, r.Msg.Disable, r.Msg.Enable)
	return respond(&pb.ResumeResponse{Tick: tick}, err)
}

// maxStep keeps the last tick of a step far from overflow.
const maxStep = 1 << 40

func (o *operator) Step(ctx context.Context, r *connect.Request[pb.StepRequest]) (*connect.Response[pb.StepResponse], error) {
	if r.Msg.Ticks == 0 || r.Msg.Ticks > maxStep {
		return nil, invalid("a step is from 1 to %d ticks, not %d", uint64(maxStep), r.Msg.Ticks)
	}
	o.audit(ctx, r.Peer(), "step").Uint64("ticks", r.Msg.Ticks).Msg(audited)
	tick, err := o.node.Step(ctx, r.Msg.Ticks)
	return respond(&pb.StepResponse{Tick: tick}, err)
}

func (o *operator) MoveShard(ctx context.Context, r *connect.Request[pb.MoveShardRequest]) (*connect.Response[pb.MoveShardResponse], error) {
	o.audit(ctx, r.Peer(), "move").Uint32("shard", r.Msg.Shard).Str("target", r.Msg.Node).Msg(audited)
	return respond(&pb.MoveShardResponse{}, o.node.Move(ctx, int(r.Msg.Shard), r.Msg.Node))
}

func (o *operator) DrainNode(ctx context.Context, r *connect.Request[pb.DrainNodeRequest]) (*connect.Response[pb.DrainNodeResponse], error) {
	o.audit(ctx, r.Peer(), "drain").Str("target", r.Msg.Node).Msg(audited)
	return respond(&pb.DrainNodeResponse{}, o.node.Drain(ctx, r.Msg.Node))
}

func (o *operator) RemoveNode(ctx context.Context, r *connect.Request[pb.RemoveNodeRequest]) (*connect.Response[pb.RemoveNodeResponse], error) {
	o.audit(ctx, r.Peer(), "remove").Str("target", r.Msg.Node).Msg(audited)
	return respond(&pb.RemoveNodeResponse{}, o.node.Remove(ctx, r.Msg.Node))
}

func (o *operator) Rebalance(ctx context.Context, r *connect.Request[pb.RebalanceRequest]) (*connect.Response[pb.RebalanceResponse], error) {
	o.audit(ctx, r.Peer(), "rebalance").Msg(audited)
	moved, err := o.node.Rebalance(ctx)
	return respond(&pb.RebalanceResponse{Moved: uint32(moved)}, err)
}

func (o *operator) TakeCheckpoint(ctx context.Context, r *connect.Request[pb.TakeCheckpointRequest]) (*connect.Response[pb.TakeCheckpointResponse], error) {
	o.audit(ctx, r.Peer(), "checkpoint").Msg(audited)
	tick, err := o.node.Checkpoint(ctx)
	return respond(&pb.TakeCheckpointResponse{Tick: tick}, err)
}

const backupPiece = 256 << 10

func (o *operator) SaveBackup(ctx context.Context, r *connect.Request[pb.SaveBackupRequest], stream *connect.ServerStream[pb.SaveBackupResponse]) error {
	o.audit(ctx, r.Peer(), "snapshot").Msg(audited)
	out := bufio.NewWriterSize(backupWriter{stream}, backupPiece)
	if err := o.node.Backup(ctx, out); err != nil {
		return coded(err)
	}
	return out.Flush()
}

type backupWriter struct {
	stream *connect.ServerStream[pb.SaveBackupResponse]
}

func (w backupWriter) Write(data []byte) (int, error) {
	written := 0
	for piece := range slices.Chunk(data, backupPiece) {
		if err := w.stream.Send(&pb.SaveBackupResponse{Data: piece}); err != nil {
			return written, err
		}
		written += len(piece)
	}
	return written, nil
}
