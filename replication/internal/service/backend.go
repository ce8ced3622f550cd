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

// apply logs an input, and turns a rejection into an error. The schema is the one by which its payload
// was packed, if it has one. The scope keeps the idempotency keys of different calls apart.
func (s *Service) apply(ctx context.Context, input *throngv1.Input, schema *contract.Schema, scope, key string) (contract.Receipt, error) {
	if len(key) > maxIdempotencyKey {
		return contract.Receipt{}, invalid("an idempotency key has at most %d bytes, not %d", maxIdempotencyKey, len(key))
	}
	if key != "" {
		key = scope + "/" + key
	}
	receipt, err := s.submit(ctx, input, schema, key)
	if rejection := receipt.Result.GetError(); err == nil && rejection != "" {
		err = connect.NewError(connect.CodeFailedPrecondition, fmt.Errorf("rejected in tick %d: %s", receipt.Tick, rejection))
	}
	return receipt, err
}

// Admit starts a session, or renews its token. In a paused world a new session waits.
func (s *Service) Admit(ctx context.Context, req *connect.Request[throngv1.AdmitRequest]) (*connect.Response[throngv1.AdmitResponse], error) {
	w, err := s.enter(ctx, auth.Backend)
	if err != nil {
		return nil, err
	}
	if err := w.checkKey(req.Msg.GetKey()); err != nil {
		return nil, err
	}
	admit := s.join
	if req.Msg.GetRenewSession() != 0 {
		admit = s.renew
	}
	tick, result, err := admit(ctx, req.Msg)
	if err != nil {
		return nil, err
	}
	lifetime := defaultTokenTime
	if seconds := req.Msg.GetTokenSeconds(); seconds > 0 {
		lifetime = time.Duration(seconds) * time.Second
	}
	token, err := s.authority.Sign(auth.Claims{
		Role: auth.Player, Key: req.Msg.GetKey(), Session: result.GetSession(), World: s.worldID(),
		Replaced: result.GetReplacedSession(), Applied: result.GetReplacedApplied(),
		Expires: time.Now().Add(lifetime + time.Second - 1), // a token counts whole seconds
	})
	if err != nil {
		return nil, connect.NewError(connect.CodeInternal, err)
	}
	return connect.NewResponse(&throngv1.AdmitResponse{Session: result.GetSession(), Entity: result.GetEntity(), Tick: tick, Token: token}), nil
}

func (s *Service) join(ctx context.Context, req *throngv1.AdmitRequest) (tick uint64, _ *throngv1.InputResult, err error) {
	join := &throngv1.JoinInput{Key: req.GetKey(), Data: req.GetData()}
	if len(join.Data) > maxJoinData {
		return 0, nil, invalid("the data of a join has at most %d bytes, not %d", maxJoinData, len(join.Data))
	}
	if req.GetOutboxCursor() != nil {
		// A player who is still there could leave, with a last record, between this check and the join.
		if join.ResumeOnly, err = s.checkSaved(ctx, req.GetKey(), req.GetOutboxCursor()); err != nil {
			return 0, nil, err
		}
	}
	receipt, err := s.apply(ctx, &throngv1.Input{Kind: &throngv1.Input_Join{Join: join}}, nil, "admit", req.GetIdempotencyKey())
	switch {
	case receipt.Result.GetError() == contract.ErrPlayerGone.Error():
		return 0, nil, outdated("the player has just left")
	case err != nil || receipt.Result.GetSession() != 0:
		return receipt.Tick, receipt.Result, err
	}
	_, result, err := s.findSession(ctx, req.GetKey(), receipt.Tick)
	if err == nil && result == nil {
		err = connect.NewError(connect.CodeFailedPrecondition, errors.New("the join was rejected, or its session is over already"))
	}
	return receipt.Tick, result, err
}

func (s *Service) renew(ctx context.Context, req *throngv1.AdmitRequest) (tick uint64, _ *throngv1.InputResult, err error) {
	if len(req.GetData()) > 0 || req.GetOutboxCursor() != nil {
		return 0, nil, invalid("renewing a token runs no join hook, so it takes no data and no outbox_cursor")
	}
	tick, result, err := s.findSession(ctx, req.GetKey(), 0)
	if err == nil && result.GetSession() != req.GetRenewSession() {
		err = connect.NewError(connect.CodeFailedPrecondition, fmt.Errorf("session %d is over, so its token cannot be renewed", req.GetRenewSession()))
	}
	return tick, result, err
}

// findSession returns the open session under a key, or nil, once the world has reached a tick.
// A join needs it if its receipt says nothing: a repeat, or one that had to wait.
func (s *Service) findSession(ctx context.Context, key string, notBefore uint64) (uint64, *throngv1.InputResult, error) {
	for {
		tick, answers, err := s.node.Ask(ctx, sessionTopic, []byte(key))
		if err != nil {
			return 0, nil, classify(err)
		}
		if tick >= notBefore {
			for _, answer := range answers {
				if player := new(throngv1.FeedPlayer); len(answer) > 0 && proto.Unmarshal(answer, player) == nil {
					return tick, &throngv1.InputResult{Session: player.GetSession(), Entity: player.GetEntity()}, nil
				}
			}
			return tick, nil, nil
		}
		if err := sleep(ctx, pollPeriod); err != nil {
			return 0, nil, err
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
	receipt, err := s.apply(ctx, &throngv1.Input{Kind: &throngv1.Input_Leave{Leave: leave}}, nil, "", "")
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
	receipt, err := s.apply(ctx, input, w.Catalog.World, "submit", req.Msg.GetIdempotencyKey())
	if err != nil {
		return nil, err
	}
	return connect.NewResponse(&throngv1.SubmitResponse{Tick: receipt.Tick, Pending: receipt.Pending}), nil
}
