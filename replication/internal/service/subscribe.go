package service

import (
	"context"
	"errors"
	"io"
	"sync"

	"connectrpc.com/connect"

	"github.com/throng-sim/throng/internal/auth"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

// Subscribe streams a welcome and frames.
func (s *Service) Subscribe(ctx context.Context, req *connect.Request[throngv1.SubscribeRequest], out *connect.ServerStream[throngv1.SubscribeResponse]) error {
	st, err := s.open(ctx, req.Msg)
	if err != nil {
		return err
	}
	defer st.Close(nil)
	return st.sendFrames(func(r *throngv1.PlayResponse) error {
		response := new(throngv1.SubscribeResponse)
		switch kind := r.GetKind().(type) {
		case *throngv1.PlayResponse_Welcome:
			response.Kind = &throngv1.SubscribeResponse_Welcome{Welcome: kind.Welcome}
		case *throngv1.PlayResponse_Frame:
			response.Kind = &throngv1.SubscribeResponse_Frame{Frame: kind.Frame}
		case *throngv1.PlayResponse_Compact:
			response.Kind = &throngv1.SubscribeResponse_Compact{Compact: kind.Compact}
		}
		return out.Send(response)
	})
}

// Steer sends a command to one of the caller's subscriptions.
func (s *Service) Steer(ctx context.Context, req *connect.Request[throngv1.SteerRequest]) (*connect.Response[throngv1.SteerResponse], error) {
	if _, err := s.enter(ctx, auth.Backend, auth.Player); err != nil {
		return nil, err
	}
	s.mu.Lock()
	st := s.streams[req.Msg.GetSubscription()]
	s.mu.Unlock()
	caller := auth.Caller(ctx)
	if st == nil || st.caller.Role != caller.Role || st.caller.Key != caller.Key || st.caller.Session != caller.Session {
		return nil, connect.NewError(connect.CodeNotFound, errors.New("the caller has no such subscription on this node"))
	}
	if err := st.command(req.Msg.GetCommand()); err != nil {
		return nil, err
	}
	return connect.NewResponse(new(throngv1.SteerResponse)), nil
}

func errNoSubscribe() error { return invalid("the first message must subscribe") }

// Play is a subscription and its commands in one stream.
func (s *Service) Play(ctx context.Context, both *connect.BidiStream[throngv1.PlayRequest, throngv1.PlayResponse]) error {
	first, err := both.Receive()
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	if first.GetSubscribe() == nil {
		return errNoSubscribe()
	}
	st, err := s.open(ctx, first.GetSubscribe())
	if err != nil {
		return err
	}
	defer st.Close(nil)

	// The listener may outlive this call, after which the stream must not be written to.
	var mu sync.Mutex
	over := false
	send := func(r *throngv1.PlayResponse) error {
		mu.Lock()
		defer mu.Unlock()
		if over {
			return io.ErrClosedPipe
		}
		return both.Send(r)
	}
	defer func() {
		mu.Lock()
		defer mu.Unlock()
		over = true
	}()
	go func() {
		// A caller that has no more to say may still want frames.
		if err := st.listen(both.Receive, send); err != nil && !errors.Is(err, io.EOF) {
			st.Close(err)
		}
	}()
	return st.sendFrames(send)
}
