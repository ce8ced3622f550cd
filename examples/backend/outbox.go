package main

import (
	"context"
	"fmt"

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
	for acknowledged := cursor == nil; ; {
		if !acknowledged {
			_, err := call(ctx, w, node.AckOutbox, &throngv1.AckOutboxRequest{Through: cursor})
			// A cursor of an earlier history has nothing left to acknowledge.
			if err != nil && connect.CodeOf(err) != connect.CodeFailedPrecondition {
				return fmt.Errorf("acknowledging records: %w", err)
			}
		}
		page, err := call(ctx, w, node.ReadOutbox, &throngv1.ReadOutboxRequest{After: cursor, WaitMs: 5000})
		if err != nil {
			return fmt.Errorf("reading the outbox: %w", err)
		}
		records := page.GetRecords()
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
