package main

import (
	"context"
	"fmt"
	"log/slog"

	"connectrpc.com/connect"

	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

// drainOutbox copies records to the store until ctx ends.
//
// The records and the cursor are committed together, and only then acknowledged. A crash before
// the commit reads them again; one after it starts behind them. So none is lost or doubled.
func drainOutbox(ctx context.Context, w *world, s *store) error {
	cursor, err := s.cursor(ctx)
	if err != nil {
		return err
	}
	var dropped uint64
	for acknowledged := cursor == nil; ; {
		if !acknowledged {
			w.admitting.Lock()
			_, err := w.AckOutbox(ctx, connect.NewRequest(&throngv1.AckOutboxRequest{Through: cursor}))
			w.admitting.Unlock()
			// A cursor of an earlier history has nothing left to acknowledge.
			if err != nil && connect.CodeOf(err) != connect.CodeFailedPrecondition {
				return fmt.Errorf("acknowledging records: %w", err)
			}
		}
		page, err := w.ReadOutbox(ctx, connect.NewRequest(&throngv1.ReadOutboxRequest{After: cursor, WaitMs: 5000}))
		if err != nil {
			return fmt.Errorf("reading the outbox: %w", err)
		}
		if total := page.Msg.GetDropped(); total > dropped {
			slog.Error("a full outbox has dropped records, which the database may lack", "in_all", total)
			dropped = total
		}
		records := page.Msg.GetRecords()
		acknowledged = len(records) == 0
		if acknowledged {
			continue
		}
		if err := s.save(ctx, records); err != nil {
			return fmt.Errorf("saving records: %w", err)
		}
		cursor = records[len(records)-1].GetCursor()
	}
}
