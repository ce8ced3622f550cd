package service

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"time"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/proto"

	"github.com/throng-sim/throng/internal/contract"
	"github.com/throng-sim/throng/internal/packed"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
	"github.com/throng-sim/throng/replication/internal/feed"
)

// ackMemory is how long a node remembers an acknowledgement, whose records can no longer be
// searched. It outlasts a login, and does not lock out a backend that starts with an empty database.
const ackMemory = time.Minute

func outdated(format string, args ...any) error {
	return connect.NewError(connect.CodeAborted, fmt.Errorf(
		"the player's data may be out of date: %s; read the data and the cursor again, and admit with a new idempotency key", fmt.Sprintf(format, args...)))
}

// checkSaved fails unless a backend that has stored the outbox up to a cursor has every record
// that names a player. It also reports whether the player's entity exists.
func (s *Service) checkSaved(ctx context.Context, key string, stored *throngv1.OutboxCursor) (exists bool, err error) {
	question, err := proto.Marshal(&throngv1.AdmitRequest{Key: key, OutboxCursor: stored})
	if err != nil {
		return false, invalid("%w", err)
	}
	_, answers, err := s.node.Ask(ctx, unsavedTopic, question)
	if err != nil {
		return false, classify(err)
	}
	for _, answer := range answers {
		part := new(throngv1.UnsavedPart)
		switch {
		case proto.Unmarshal(answer, part) != nil || part.GetAcknowledged() == nil:
			return false, connect.NewError(connect.CodeUnavailable, errors.New("a node is too old to check an outbox_cursor"))
		case part.GetRecord() != nil:
			return false, outdated("the outbox has a later record that names the player, of tick %d", part.GetRecord().GetTick())
		case compareCursors(part.GetAcknowledged(), stored) > 0:
			return false, outdated("later records have been acknowledged, up to tick %d", part.GetAcknowledged().GetTick())
		}
		exists = exists || part.GetExists()
	}
	return exists, nil
}

func (s *Service) noteAcknowledged(c *throngv1.OutboxCursor) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if compareCursors(c, s.acknowledged) > 0 || time.Since(s.acknowledgedAt) > ackMemory {
		s.acknowledged, s.acknowledgedAt = c, time.Now()
	}
}

func (s *Service) latelyAcknowledged() *throngv1.OutboxCursor {
	s.mu.Lock()
	defer s.mu.Unlock()
	if time.Since(s.acknowledgedAt) > ackMemory {
		return new(throngv1.OutboxCursor)
	}
	return s.acknowledged
}

func (s *Service) answerUnsaved(b contract.Boundary, question []byte) []byte {
	req, w := new(throngv1.AdmitRequest), s.world.Load()
	if proto.Unmarshal(question, req) != nil || w == nil {
		return nil
	}
	part := &throngv1.UnsavedPart{Acknowledged: s.latelyAcknowledged()}
	var mu sync.Mutex
	b.Visit(func(v contract.View) {
		records := recordsAfter(b, v, req.GetOutboxCursor())
		at := slices.IndexFunc(records, func(r contract.Record) bool {
			return names(feed.TypeOf(w.Catalog.World.Records[r.Type].Type), r.Payload, req.GetKey())
		})
		_, exists := v.Resolve(req.GetKey())
		mu.Lock()
		defer mu.Unlock()
		part.Exists = part.Exists || exists
		if at >= 0 {
			part.Record = cursorOf(b, v, records[at])
		}
	})
	return marshal(part)
}

// names reports whether a value holds a key anywhere: as a text, or as an integer of 32 or 64 bits.
func names(t *packed.Type, value []byte, key string) bool {
	var digits [20]byte
	switch t.Kind {
	case packed.Text:
		return string(value[packed.LenSize:][:t.Used(value)]) == key
	case packed.Uint32, packed.Int32:
		return string(strconv.AppendUint(digits[:0], uint64(binary.LittleEndian.Uint32(value)), 10)) == key
	case packed.Uint64, packed.Int64:
		return string(strconv.AppendUint(digits[:0], binary.LittleEndian.Uint64(value), 10)) == key
	case packed.Array, packed.List:
		for i := range t.Used(value) {
			if names(t.Elem, t.Index(value, i), key) {
				return true
			}
		}
	}
	return slices.ContainsFunc(t.Fields, func(f packed.Field) bool { return names(f.Type, f.Of(value), key) })
}
