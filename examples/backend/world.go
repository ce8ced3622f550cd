package main

import (
	"context"
	"log/slog"
	"sync/atomic"
	"time"

	"connectrpc.com/connect"

	"github.com/throng-sim/throng/proto/throng/v1/throngv1connect"
	"github.com/throng-sim/throng/replication/client"
)

const (
	attemptTime = 10 * time.Second
	retryPause  = 200 * time.Millisecond
)

type node = throngv1connect.WorldServiceClient

// world is the way to a cluster. Any node answers any call.
type world struct {
	addresses []string
	nodes     []node
	current   atomic.Uint32
}

func newWorld(addresses []string, token string) *world {
	w := &world{addresses: addresses}
	for _, address := range addresses {
		w.nodes = append(w.nodes, client.NewBackend(address, token, nil))
	}
	return w
}

// call tries one node after another until one answers, so the request must be safe to repeat.
func call[Request, Response any](
	ctx context.Context, w *world,
	method func(node, context.Context, *connect.Request[Request]) (*connect.Response[Response], error), request *Request,
) (*Response, error) {
	for {
		turn := w.current.Load()
		i := turn % uint32(len(w.nodes))
		attempt, cancel := context.WithTimeout(ctx, attemptTime)
		response, err := method(w.nodes[i], attempt, connect.NewRequest(request))
		cancel()
		if err == nil {
			return response.Msg, nil
		}
		if code := connect.CodeOf(err); connect.IsWireError(err) && code != connect.CodeUnavailable && code != connect.CodeDeadlineExceeded {
			return nil, err
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(retryPause):
		}
		slog.Warn("trying the next node", "failed", w.addresses[i], "error", err)
		w.current.CompareAndSwap(turn, turn+1)
	}
}
