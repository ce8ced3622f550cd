package service

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sort"
	"sync"
	"time"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/proto"

	"github.com/throng-sim/throng/internal/auth"
	"github.com/throng-sim/throng/internal/contract"
	"github.com/throng-sim/throng/internal/packed"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
	"github.com/throng-sim/throng/replication/internal/codec"
	"github.com/throng-sim/throng/replication/internal/feed"
)

const (
	maxOutboxRecords = 1000
	// maxOutboxBytes lowers the limit for large records.
	maxOutboxBytes = 256 << 10
	maxOutboxWait  = 30 * time.Second
)

// ReadOutbox returns the records after a cursor. All nodes answer at one tick, so no record
// with an earlier cursor can turn up later.
func (s *Service) ReadOutbox(ctx context.Context, req *connect.Request[throngv1.ReadOutboxRequest]) (*connect.Response[throngv1.ReadOutboxResponse], error) {
	w, err := s.enter(ctx, auth.Backend)
	if err != nil {
		return nil, err
	}
	types := w.Catalog.World.Records
	limit := int(min(cmp.Or(req.Msg.GetLimit(), maxOutboxRecords), maxOutboxRecords))
	for _, m := range types {
		limit = min(limit, max(maxOutboxBytes/(feed.TypeOf(m.Type).PackedSize+1), 1))
	}
	question, err := proto.Marshal(&throngv1.ReadOutboxRequest{After: req.Msg.GetAfter(), Limit: uint32(limit)})
	if err != nil {
		return nil, invalid("%w", err)
	}
	deadline := time.Now().Add(min(time.Duration(req.Msg.GetWaitMs())*time.Millisecond, maxOutboxWait))
	for {
		all, err := s.askOutbox(ctx, question)
		if err != nil {
			return nil, err
		}
		if wait := time.Until(deadline); len(all.Records) > 0 || wait <= 0 {
			return outboxResponse(types, oldest(all.Records, limit), all.Dropped)
		} else if err := sleep(ctx, min(wait, pollPeriod)); err != nil {
			return nil, err
		}
	}
}

func (s *Service) askOutbox(ctx context.Context, question []byte) (*throngv1.OutboxPart, error) {
	_, answers, err := s.node.Ask(ctx, outboxTopic, question)
	if err != nil {
		return nil, classify(err)
	}
	all := new(throngv1.OutboxPart)
	for _, answer := range answers {
		part := new(throngv1.OutboxPart)
		if err := proto.Unmarshal(answer, part); err != nil {
			return nil, connect.NewError(connect.CodeInternal, err)
		}
		all.Records = append(all.Records, part.GetRecords()...)
		all.Dropped += part.GetDropped()
	}
	return all, nil
}

func outboxResponse(types []contract.Message, records []*throngv1.OutboxPartRecord, dropped uint64) (*connect.Response[throngv1.ReadOutboxResponse], error) {
	out := &throngv1.ReadOutboxResponse{Dropped: dropped}
	for _, r := range records {
		if int(r.GetType()) >= len(types) {
			return nil, connect.NewError(connect.CodeInternal, fmt.Errorf("a record has the unknown type %d", r.GetType()))
		}
		m := types[r.GetType()]
		packed, err := codec.Pad(feed.TypeOf(m.Type), r.GetPayload())
		if err != nil {
			return nil, connect.NewError(connect.CodeInternal, err)
		}
		out.Records = append(out.Records, &throngv1.OutboxRecord{Cursor: r.GetCursor(), Name: m.Name, Payload: codec.Value(feed.TypeOf(m.Type), packed)})
	}
	return connect.NewResponse(out), nil
}

func compareCursors(a, b *throngv1.OutboxCursor) int {
	return cmp.Or(cmp.Compare(a.GetHistory(), b.GetHistory()), cmp.Compare(a.GetTick(), b.GetTick()),
		cmp.Compare(a.GetShard(), b.GetShard()), cmp.Compare(a.GetSequence(), b.GetSequence()))
}

func oldest(records []*throngv1.OutboxPartRecord, limit int) []*throngv1.OutboxPartRecord {
	slices.SortFunc(records, func(a, b *throngv1.OutboxPartRecord) int { return compareCursors(a.GetCursor(), b.GetCursor()) })
	return records[:min(len(records), limit)]
}

func cursorOf(b contract.Boundary, v contract.View, r contract.Record) *throngv1.OutboxCursor {
	return &throngv1.OutboxCursor{History: b.History, Tick: r.Tick, Shard: uint32(v.Shard()), Sequence: r.Sequence}
}

// recordsAfter returns a shard's records after a cursor. A nil one is before them all.
func recordsAfter(b contract.Boundary, v contract.View, after *throngv1.OutboxCursor) []contract.Record {
	records := v.Outbox()
	if after == nil {
		return records
	}
	first := sort.Search(len(records), func(i int) bool { return compareCursors(cursorOf(b, v, records[i]), after) > 0 })
	return records[first:]
}

func answerOutbox(b contract.Boundary, question []byte) []byte {
	req := new(throngv1.ReadOutboxRequest)
	if proto.Unmarshal(question, req) != nil {
		return nil
	}
	var mu sync.Mutex
	var all []*throngv1.OutboxPartRecord
	var dropped uint64
	b.Visit(func(v contract.View) {
		records := recordsAfter(b, v, req.GetAfter())
		mu.Lock()
		defer mu.Unlock()
		dropped += v.DroppedRecords()
		for _, r := range records[:min(len(records), int(req.GetLimit()))] {
			all = append(all, &throngv1.OutboxPartRecord{Cursor: cursorOf(b, v, r), Type: uint32(r.Type), Payload: slices.Clone(packed.Trim(r.Payload))})
		}
	})
	return marshal(&throngv1.OutboxPart{Records: oldest(all, int(req.GetLimit())), Dropped: dropped})
}

// AckOutbox drops records for good.
func (s *Service) AckOutbox(ctx context.Context, req *connect.Request[throngv1.AckOutboxRequest]) (*connect.Response[throngv1.AckOutboxResponse], error) {
	w, err := s.enter(ctx, auth.Backend)
	if err != nil {
		return nil, err
	}
	c := req.Msg.GetThrough()
	if c == nil {
		return nil, invalid("acknowledging needs a cursor")
	}
	// Another history has other records under the same ticks.
	if history := w.History(); c.GetHistory() != history {
		return nil, connect.NewError(connect.CodeFailedPrecondition, fmt.Errorf("the cursor is of history %d, and the world is in history %d", c.GetHistory(), history))
	}
	s.noteAcknowledged(c)
	ack := &throngv1.OutboxAckInput{Tick: c.GetTick(), Shard: c.GetShard(), Sequence: c.GetSequence()}
	if _, err := s.apply(ctx, &throngv1.Input{Kind: &throngv1.Input_OutboxAck{OutboxAck: ack}}, nil, "", ""); err != nil {
		return nil, err
	}
	return connect.NewResponse(new(throngv1.AckOutboxResponse)), nil
}
