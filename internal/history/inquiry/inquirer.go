// Package inquiry answers questions about a stored history: which inputs came, what changed an entity,
// how two ticks differ, and when a metric passed a bound.
package inquiry

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/throng-sim/throng/internal/contract"
	"github.com/throng-sim/throng/internal/history/archive"
	"github.com/throng-sim/throng/internal/history/playback"
	pb "github.com/throng-sim/throng/proto/throng/v1"
)

const (
	defaultLimit = 100
	maxLimit     = 10_000
	// maxAnswerBytes ends a list of large values before its limit.
	maxAnswerBytes = 4 << 20
)

// Inquirer has a world of its own, which stays where the last question has left it. Its methods are safe for
// concurrent use. Questions that run ticks take turns, and so do those that only read the log.
type Inquirer struct {
	// Each holds its one value while no question is using that.
	player chan *playback.Player
	reader chan *playback.Reader

	life context.Context
	stop context.CancelCauseFunc
}

// New returns an inquirer, which loads nothing before its first question.
func New(source *archive.Source, o playback.Options) *Inquirer {
	o.Host.Log = nil
	q := &Inquirer{player: make(chan *playback.Player, 1), reader: make(chan *playback.Reader, 1)}
	q.life, q.stop = context.WithCancelCause(context.Background())
	q.player <- playback.New(source, o)
	q.reader <- playback.NewReader(source, o)
	return q
}

// Close ends the questions under way, and releases the world. Call it once.
func (q *Inquirer) Close() {
	q.stop(errors.New("the replay has stopped"))
	(<-q.player).Close()
}

// ask answers a question when it is its turn. Any failure but the end of its context would come again, so it is a refusal.
func ask[T, Q, A any](ctx context.Context, q *Inquirer, turn chan T, answer func(context.Context, T, Q) (*A, error), question Q) (*A, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(q.life, func() { cancel(context.Cause(q.life)) })()
	select {
	case tool := <-turn:
		defer func() { turn <- tool }()
		a, err := answer(ctx, tool, question)
		if err != nil && ctx.Err() == nil {
			err = fmt.Errorf("%w: %w", contract.ErrRefused, err)
		}
		return a, err
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

// Inputs lists the inputs of a range.
func (q *Inquirer) Inputs(ctx context.Context, r *pb.ListInputsRequest) (*pb.ListInputsResponse, error) {
	return ask(ctx, q, q.reader, listInputs, r)
}

// Trace lists each change of one entity, with what made it.
func (q *Inquirer) Trace(ctx context.Context, r *pb.TraceEntityRequest) (*pb.TraceEntityResponse, error) {
	return ask(ctx, q, q.player, trace, r)
}

// Diff compares two ticks.
func (q *Inquirer) Diff(ctx context.Context, r *pb.DiffTicksRequest) (*pb.DiffTicksResponse, error) {
	return ask(ctx, q, q.player, diff, r)
}

// Find finds the first tick in which a metric is past a bound.
func (q *Inquirer) Find(ctx context.Context, r *pb.FindTickRequest) (*pb.FindTickResponse, error) {
	return ask(ctx, q, q.player, find, r)
}

// rangeOf cuts a range, either end of which may be left open, to the history.
func rangeOf(history *playback.Reader, from, to *uint64) (*pb.HistoryRange, error) {
	r := &pb.HistoryRange{From: history.First(), To: history.Last()}
	if from != nil && to != nil && *from > *to {
		return nil, fmt.Errorf("the range from tick %d to %d ends before it starts", *from, *to)
	}
	if from != nil {
		r.From = max(r.From, *from)
	}
	if to != nil {
		r.To = min(r.To, *to)
	}
	if r.From > r.To {
		return nil, fmt.Errorf("the range is outside the history, which goes from tick %d to %d", history.First(), history.Last())
	}
	return r, nil
}

// gapBefore returns the gap, if any, that ends right before a tick. That tick has a state, but its inputs are lost too.
func gapBefore(history *playback.Reader, tick uint64) []*pb.HistoryCaveat {
	return slices.DeleteFunc(history.Caveats(max(tick, 1)-1, tick), func(c *pb.HistoryCaveat) bool { return c.Kind != playback.Gap || c.To+1 != tick })
}

// jumpAfter is for an answer that compares the player's tick with an earlier one, which was run from the checkpoint
// of the tick base. It warns if the player has since taken a checkpoint, and the earlier state may not have been the cluster's.
func jumpAfter(p *playback.Player, base, earlier uint64) []*pb.HistoryCaveat {
	mayDiffer := func(c *pb.HistoryCaveat) bool {
		return c.Kind == playback.Diverged || c.Kind == playback.OtherBuild || c.Kind == playback.OtherSchema
	}
	if earlier == base || p.Base() <= earlier || !slices.ContainsFunc(p.Caveats(base+1, earlier), mayDiffer) {
		return nil
	}
	detail := fmt.Sprintf("tick %d is as this replay ran it, and in tick %d it took the cluster's checkpoint, so a difference may only be that jump", earlier, p.Base())
	return []*pb.HistoryCaveat{{Kind: playback.Jump, From: p.Base(), To: p.Base(), Detail: detail}}
}

// seekFrom goes to a tick or, if that is in a gap, to the first after it. One must come by the last tick of the range.
func seekFrom(ctx context.Context, p *playback.Player, tick, last uint64) error {
	err := p.Seek(ctx, tick)
	if hole, ok := errors.AsType[archive.Hole](err); ok && hole.Last < last {
		return p.Seek(ctx, hole.Last+1)
	}
	return err
}

// quota is the room that is left in an answer.
type quota struct{ items, bytes int }

func newQuota(limit uint32) (*quota, error) {
	if limit > maxLimit {
		return nil, fmt.Errorf("the limit is at most %d, not %d", maxLimit, limit)
	}
	if limit == 0 {
		limit = defaultLimit
	}
	return &quota{int(limit), maxAnswerBytes}, nil
}

func (q *quota) full() bool { return q.items <= 0 || q.bytes <= 0 }

func (q *quota) take(item proto.Message) {
	q.items--
	q.bytes -= proto.Size(item)
}
