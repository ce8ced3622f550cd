package service

import (
	"context"
	"errors"
	"fmt"
	"time"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/proto"

	"github.com/throng-sim/throng/internal/auth"
	"github.com/throng-sim/throng/internal/contract"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
	"github.com/throng-sim/throng/replication/internal/gateway"
)

const (
	maxJoinData       = 64 << 10
	maxIdempotencyKey = 128
	defaultTokenTime  = 24 * time.Hour
	// pollPeriod is how often a call that waits for the world asks again.
	pollPeriod = 100 * time.Millisecond
)

func (w *world) checkKey(key string) error {
	if w.Catalog.World.Sessions == nil {
		return connect.NewError(connect.CodeFailedPrecondition, fmt.Errorf("the simulation %q has no players", w.Catalog.World.Simulation))
	}
	if key == "" || len(key) > gateway.MaxKeyBytes {
		return invalid("a player's key has from 1 to %d bytes, not %d", gateway.MaxKeyBytes, len(key))
	}
	return nil
}

// apply logs an input, and turns a rejection into an error. The scope keeps the idempotency keys of different calls apart.
func (s *Service) apply(ctx context.Context, input *throngv1.Input, scope, key string) (contract.Receipt, error) {
	if len(key) > maxIdempotencyKey {
		return contract.Receipt{}, invalid("an idempotency key has at most %d bytes, not %d", maxIdempotencyKey, len(key))
	}
	if key != "" {
		key = scope + "/" + key
	}
	receipt, err := s.submit(ctx, input, key)
	if rejection := receipt.Result.GetError(); err == nil && rejection != "" {
		err = connect.NewError(connect.CodeFailedPrecondition, fmt.Errorf("rejected in tick %d: %s", receipt.Tick, rejection))
	}
	return receipt, err
}

// Admit starts a session. In a paused world it waits.
func (s *Service) Admit(ctx context.Context, req *connect.Request[throngv1.AdmitRequest]) (*connect.Response[throngv1.AdmitResponse], error) {
	w, err := s.enter(ctx, auth.Backend)
	if err != nil {
		return nil, err
	}
	key, data := req.Msg.GetKey(), req.Msg.GetData()
	if err := w.checkKey(key); err != nil {
		return nil, err
	}
	if len(data) > maxJoinData {
		return nil, invalid("the data of a join has at most %d bytes, not %d", maxJoinData, len(data))
	}
	join := &throngv1.Input{Kind: &throngv1.Input_Join{Join: &throngv1.JoinInput{Key: key, Data: data}}}
	receipt, err := s.apply(ctx, join, "admit", req.Msg.GetIdempotencyKey())
	if err != nil {
		return nil, err
	}
	out := &throngv1.AdmitResponse{Session: receipt.Result.GetSession(), Entity: receipt.Result.GetEntity(), Tick: receipt.Tick}
	if out.Session == 0 {
		player, err := s.findSession(ctx, key, receipt.Tick)
		if err != nil {
			return nil, err
		}
		out.Session, out.Entity = player.GetSession(), player.GetEntity()
	}
	lifetime := defaultTokenTime
	if seconds := req.Msg.GetTokenSeconds(); seconds > 0 {
		lifetime = time.Duration(seconds) * time.Second
	}
	if out.Token, err = s.authority.Sign(auth.Claims{Role: auth.Player, Key: key, Session: out.Session, Expires: time.Now().Add(lifetime)}); err != nil {
		return nil, connect.NewError(connect.CodeInternal, err)
	}
	return connect.NewResponse(out), nil
}

// findSession returns the session under a key once the world has reached a tick.
// It is for a join whose receipt says nothing: a repeat, or one that had to wait.
func (s *Service) findSession(ctx context.Context, key string, notBefore uint64) (*throngv1.FeedPlayer, error) {
	for {
		tick, answers, err := s.node.Ask(ctx, sessionTopic, []byte(key))
		if err != nil {
			return nil, classify(err)
		}
		if tick >= notBefore {
			for _, answer := range answers {
				if player := new(throngv1.FeedPlayer); len(answer) > 0 && proto.Unmarshal(answer, player) == nil {
					return player, nil
				}
			}
			return nil, connect.NewError(connect.CodeFailedPrecondition, errors.New("the join was rejected, or its session is over already"))
		}
		if err := sleep(ctx, pollPeriod); err != nil {
			return nil, err
		}
	}
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return classify(ctx.Err())
	}
}

// Kick ends a session.
func (s *Service) Kick(ctx context.Context, req *connect.Request[throngv1.KickRequest]) (*connect.Response[throngv1.KickResponse], error) {
	w, err := s.enter(ctx, auth.Backend)
	if err != nil {
		return nil, err
	}
	if err := w.checkKey(req.Msg.GetKey()); err != nil {
		return nil, err
	}
	leave := &throngv1.LeaveInput{Key: req.Msg.GetKey(), Session: req.Msg.GetSession(), Kick: true}
	receipt, err := s.apply(ctx, &throngv1.Input{Kind: &throngv1.Input_Leave{Leave: leave}}, "", "")
	if err != nil {
		return nil, err
	}
	return connect.NewResponse(&throngv1.KickResponse{Tick: receipt.Tick}), nil
}

// Submit sends an input to one of the simulation's handlers.
func (s *Service) Submit(ctx context.Context, req *connect.Request[throngv1.SubmitRequest]) (*connect.Response[throngv1.SubmitResponse], error) {
	w, err := s.enter(ctx, auth.Backend)
	if err != nil {
		return nil, err
	}
	packed, err := payload("input", w.Catalog.World.Inputs, req.Msg.GetName(), req.Msg.GetValue(), req.Msg.GetPacked())
	if err != nil {
		return nil, err
	}
	input := &throngv1.Input{Kind: &throngv1.Input_World{World: &throngv1.WorldInput{Name: req.Msg.GetName(), Payload: packed}}}
	receipt, err := s.apply(ctx, input, "submit", req.Msg.GetIdempotencyKey())
	if err != nil {
		return nil, err
	}
	return connect.NewResponse(&throngv1.SubmitResponse{Tick: receipt.Tick, Pending: receipt.Pending}), nil
}
