// Package service is the API for game backends and players: the Connect service, and the
// WebSocket and WebTransport endpoints that carry the same stream.
package service

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/throng-sim/throng/internal/auth"
	"github.com/throng-sim/throng/internal/contract"
	"github.com/throng-sim/throng/internal/packed"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
	"github.com/throng-sim/throng/proto/throng/v1/throngv1connect"
	"github.com/throng-sim/throng/replication/internal/gateway"
	"github.com/throng-sim/throng/replication/internal/hub"
)

// MaxMessageBytes is the limit on anything that a caller sends.
const MaxMessageBytes = 256 << 10

// Service implements throngv1connect.WorldServiceHandler. It expects the caller's claims in the context.
type Service struct {
	node      contract.Node
	authority *auth.Authority
	worldID   func() string
	world     atomic.Pointer[world]

	mu sync.Mutex
	// acknowledged is the furthest cursor that this node has been asked to acknowledge, at acknowledgedAt.
	acknowledged   *throngv1.OutboxCursor
	acknowledgedAt time.Time
	streams        map[string]*stream
	logins         logins
}

// world is what the service has once the node knows its world.
type world struct {
	*hub.Hub
	schema string
}

// New returns a service that answers "unavailable" until Serve.
func New(n contract.Node, authority *auth.Authority, worldID func() string) *Service {
	return &Service{node: n, authority: authority, worldID: worldID, streams: map[string]*stream{}}
}

// Serve puts the service to work.
func (s *Service) Serve(h *hub.Hub) error {
	schema, err := h.Catalog.Client.JSON()
	if err != nil {
		return fmt.Errorf("cannot describe the world to clients: %w", err)
	}
	s.world.Store(&world{h, schema})
	return nil
}

// Handler returns the service's path and its handler for gRPC, gRPC-Web and Connect.
func (s *Service) Handler(options ...connect.HandlerOption) (string, http.Handler) {
	path, handler := throngv1connect.NewWorldServiceHandler(s, append(slices.Clone(options), connect.WithReadMaxBytes(MaxMessageBytes))...)
	return path, withResponse(handler)
}

// enter checks that the caller has one of the roles, and returns the world.
func (s *Service) enter(ctx context.Context, roles ...auth.Role) (*world, error) {
	if !slices.ContainsFunc(roles, auth.Caller(ctx).Allows) {
		return nil, auth.Require(ctx, roles[0])
	}
	if w := s.world.Load(); w != nil {
		return w, nil
	}
	return nil, connect.NewError(connect.CodeUnavailable, errors.New("this node does not know its world yet"))
}

// Describe returns the clients' schema.
func (s *Service) Describe(ctx context.Context, _ *connect.Request[throngv1.DescribeRequest]) (*connect.Response[throngv1.DescribeResponse], error) {
	w, err := s.enter(ctx, auth.Backend, auth.Player)
	if err != nil {
		return nil, err
	}
	return connect.NewResponse(&throngv1.DescribeResponse{Schema: w.schema}), nil
}

// submit logs an input and waits for its receipt. A rejection is left in the receipt.
func (s *Service) submit(ctx context.Context, input *throngv1.Input, schema *contract.Schema, key string) (contract.Receipt, error) {
	type outcome struct {
		receipt contract.Receipt
		err     error
	}
	done := make(chan outcome, 1)
	err := s.node.Submit(contract.Submission{Input: input, Key: key, Schema: schema}, func(r contract.Receipt, err error) { done <- outcome{r, err} })
	if err != nil {
		return contract.Receipt{}, classify(err)
	}
	select {
	case o := <-done:
		if o.err != nil {
			return o.receipt, classify(o.err)
		}
		return o.receipt, nil
	case <-ctx.Done():
		return contract.Receipt{}, classify(context.Cause(ctx))
	}
}

// classify gives an error the code that tells a client whether to try again.
func classify(err error) *connect.Error {
	if known, ok := errors.AsType[*connect.Error](err); ok {
		return known
	}
	code := connect.CodeUnavailable
	ended, isEnded := errors.AsType[hub.Ended](err)
	_, overloaded := errors.AsType[*gateway.Overload](err)
	switch {
	case isEnded && ended != gateway.NewHistory:
		code = connect.CodeAborted
	case errors.Is(err, auth.ErrExpiredToken):
		code = connect.CodeUnauthenticated
	case errors.Is(err, context.Canceled):
		code = connect.CodeCanceled
	case errors.Is(err, context.DeadlineExceeded):
		code = connect.CodeDeadlineExceeded
	case errors.Is(err, contract.ErrRefused):
		code = connect.CodeFailedPrecondition
	case errors.Is(err, hub.ErrSequence):
		code = connect.CodeInvalidArgument
	case overloaded, errors.Is(err, errFlood), errors.Is(err, hub.ErrFull), errors.Is(err, hub.ErrTooManyInputs):
		code = connect.CodeResourceExhausted
	}
	return connect.NewError(code, err)
}

func invalid(format string, args ...any) error {
	return connect.NewError(connect.CodeInvalidArgument, fmt.Errorf(format, args...))
}

// payload checks an input against its type, and returns it as the log stores it.
func payload(what string, types []contract.Message, name string, value *structpb.Value, data []byte) (_ []byte, err error) {
	given := contract.Payload{Packed: data, IsJSON: data == nil}
	if given.IsJSON {
		if given.JSON, err = jsonOf(types, name, value); err != nil {
			return nil, invalid("%s %.64q: %w", what, name, err)
		}
	}
	if _, data, err = contract.CheckInput(what, types, name, given); err != nil {
		return nil, invalid("%w", err)
	}
	return packed.Trim(data), nil
}
