package service

import (
	"context"
	"net/http"
	"sync"
	"time"

	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

// compactPart is the most bytes of entities in one part. It is small, since a browser can see
// that a slow link works only by whole messages.
const compactPart = 32 << 10

// sendFrame sends a frame in the subscriber's encoding, and in parts if it takes those.
func (st *stream) sendFrame(f *throngv1.CompactFrame, send func(*throngv1.PlayResponse) error) error {
	if st.plain != nil {
		return st.plain.Plain(f, st.parts, func(part *throngv1.Frame) error {
			st.Progress()
			return send(&throngv1.PlayResponse{Kind: &throngv1.PlayResponse_Frame{Frame: part}})
		})
	}
	for {
		var rest []byte
		if st.parts && len(f.Entities) > compactPart {
			f.Entities, rest, f.More = f.Entities[:compactPart], f.Entities[compactPart:], true
		}
		if err := send(&throngv1.PlayResponse{Kind: &throngv1.PlayResponse_Compact{Compact: f}}); err != nil || rest == nil {
			return err
		}
		st.Progress()
		f = &throngv1.CompactFrame{Tick: f.Tick, Entities: rest}
	}
}

// response is the writing end of a request, for as long as its handler runs.
type response struct {
	mu     sync.Mutex
	writer http.ResponseWriter
}

type responseKey struct{}

// withResponse lets limitWrites reach the response.
func withResponse(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		open := &response{writer: w}
		defer func() {
			open.mu.Lock()
			defer open.mu.Unlock()
			open.writer = nil
		}()
		next.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), responseKey{}, open)))
	})
}

// limitWrites fails a request's writes soon after its subscription has ended. A write to a peer
// that has stopped reading would otherwise hold its frame for good.
func limitWrites(request, subscription context.Context) {
	open, ok := request.Value(responseKey{}).(*response)
	if !ok {
		return // A WebSocket is closed instead.
	}
	context.AfterFunc(subscription, func() {
		open.mu.Lock()
		defer open.mu.Unlock()
		if open.writer != nil {
			_ = http.NewResponseController(open.writer).SetWriteDeadline(time.Now().Add(farewellTime)) // It fails on a closed connection.
		}
	})
}
