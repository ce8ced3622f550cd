package service

import (
	"context"
	"errors"
	"io"
	"sync"
	"time"

	"connectrpc.com/connect"

	"github.com/throng-sim/throng/internal/auth"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

// keepAlivePeriod is below the idle timeouts of common proxies.
const keepAlivePeriod = 10 * time.Second

// sender lets several goroutines write to a stream, and sends a pong when none has for a while.
type sender struct {
	mu    sync.Mutex
	write func(*throngv1.PlayResponse) error // nil once stopped
	idle  *time.Timer
}

func newSender(write func(*throngv1.PlayResponse) error) *sender {
	s := &sender{write: write}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.idle = time.AfterFunc(keepAlivePeriod, func() {
		_ = s.send(&throngv1.PlayResponse{Kind: &throngv1.PlayResponse_Pong{Pong: true}}) // a broken stream ends its context
	})
	return s
}

func (s *sender) send(r *throngv1.PlayResponse) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.write == nil {
		return io.ErrClosedPipe
	}
	defer s.idle.Reset(keepAlivePeriod)
	return s.write(r)
}

// stop must be called before the handler returns, after which its stream must not be written to.
func (s *sender) stop() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.write = nil
	s.idle.Stop()
}

// Subscribe streams a welcome and frames.
func (s *Service) Subscribe(ctx context.Context, req *connect.Request[throngv1.SubscribeRequest], out *connect.ServerStream[throngv1.SubscribeResponse]) error {
	sender := newSender(func(r *throngv1.PlayResponse) error {
		response := new(throngv1.SubscribeResponse)
		switch kind := r.GetKind().(type) {
		case *throngv1.PlayResponse_Welcome:
			response.Kind = &throngv1.SubscribeResponse_Welcome{Welcome: kind.Welcome}
		case *throngv1.PlayResponse_Frame:
			response.Kind = &throngv1.SubscribeResponse_Frame{Frame: kind.Frame}
		case *throngv1.PlayResponse_Compact:
			response.Kind = &throngv1.SubscribeResponse_Compact{Compact: kind.Compact}
		case *throngv1.PlayResponse_Refusal:
			response.Kind = &throngv1.SubscribeResponse_Refusal{Refusal: kind.Refusal}
		case *throngv1.PlayResponse_Pong:
			response.Kind = &throngv1.SubscribeResponse_KeepAlive{KeepAlive: true}
		}
		return out.Send(response)
	})
	defer sender.stop()
	st, err := s.open(ctx, req.Msg)
	if err != nil {
		return err
	}
	defer st.Close(nil)
	return st.sendFrames(sender.send)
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
	sender := newSender(both.Send)
	defer sender.stop()
	st, err := s.open(ctx, first.GetSubscribe())
	if err != nil {
		return err
	}
	defer st.Close(nil)
	go func() {
		// A caller that has no more to say may still want frames.
		if err := st.listen(both.Receive, sender.send); err != nil && !errors.Is(err, io.EOF) {
			st.Close(err)
		}
	}()
	return st.sendFrames(sender.send)
}
