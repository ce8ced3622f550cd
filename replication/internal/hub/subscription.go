package hub

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
	"github.com/throng-sim/throng/replication/internal/feed"
	"github.com/throng-sim/throng/replication/internal/gateway"
)

// No frame is made for a subscriber that has this many frames, or bytes of them, waiting.
const (
	maxQueuedFrames = 64
	maxQueuedBytes  = 1 << 20
)

// Ended is why a player's subscription is over. Its values are the reasons of gateway.Sink.End.
type Ended string

func (e Ended) Error() string {
	switch e {
	case gateway.Reconnected:
		return "the player has connected again elsewhere"
	case gateway.NewHistory:
		return "the world has started a new history; connect again"
	case gateway.Over:
		return "the session is over"
	}
	return fmt.Sprintf("the session is over: %s", string(e))
}

// Delivery is a frame, with the player's session as of that frame.
type Delivery struct {
	Frame   *throngv1.CompactFrame
	Session *throngv1.FeedPlayer
	// Refusals go before the frame.
	Refusals []*throngv1.Refusal
	size     int
}

// Subscription connects one subscriber's goroutines with the gateway actor.
type Subscription struct {
	hub     *Hub
	player  *throngv1.PlayerConnection
	ctx     context.Context
	cancel  context.CancelCauseFunc
	reading atomic.Bool

	mu     sync.Mutex
	frames []Delivery
	// changed tells of one more frame, or of the end. A select on a channel and the context costs twice as much.
	changed sync.Cond
	// queued counts the bytes in frames, and sending those of the one that was taken last. Both are in the hub's account until over.
	queued, sending int
	over            bool
	revision        uint32
	// selection waits for the gateway. A later one replaces it.
	selection *gateway.Selection
	inputs    inputs
	// refusals wait for the next frame, and refused is the sequence of the last.
	refusals []*throngv1.Refusal
	refused  uint64
}

// Subscribe starts a subscription, which lasts until ctx ends or it is closed.
// It sets o.Sink. A player's connection must have been attached.
func (h *Hub) Subscribe(ctx context.Context, o gateway.Options) (*Subscription, error) {
	s := &Subscription{hub: h, player: o.Player}
	s.changed.L = &s.mu
	o.Sink = (*sink)(s)
	if h.open.Err() != nil {
		return nil, context.Cause(h.open)
	}
	if h.subscribers.Add(1) > MaxSubscribers {
		h.subscribers.Add(-1)
		return nil, ErrFull
	}
	s.ctx, s.cancel = context.WithCancelCause(ctx)
	h.tell(subscribed{s, o})
	unwatch := context.AfterFunc(h.open, func() { s.Close(context.Cause(h.open)) })
	context.AfterFunc(s.ctx, func() {
		unwatch()
		s.release()
	})
	return s, nil
}

func (s *Subscription) release() {
	s.mu.Lock()
	if s.inputs.leaving {
		s.submitLeave()
	}
	s.count(-s.queued - s.sending)
	s.over = true
	s.changed.Broadcast()
	s.mu.Unlock()
	s.hub.tell(unsubscribed{s})
	s.hub.subscribers.Add(-1)
}

// Close ends the subscription, for a cause that Next then returns.
func (s *Subscription) Close(cause error) { s.cancel(cause) }

// Context ends with the subscription.
func (s *Subscription) Context() context.Context { return s.ctx }

// Next waits for a frame. Frames that were made before the end still come.
func (s *Subscription) Next() (Delivery, error) {
	s.mu.Lock()
	s.count(-s.sending)
	s.sending = 0
	for len(s.frames) == 0 {
		if s.over {
			s.mu.Unlock()
			return Delivery{}, context.Cause(s.ctx)
		}
		s.changed.Wait()
	}
	wasFull := !s.hasRoom()
	d := s.frames[0]
	s.frames = slices.Delete(s.frames, 0, 1)
	s.queued, s.sending = s.queued-d.size, d.size
	s.mu.Unlock()
	s.Progress()
	if wasFull {
		s.hub.tell(drained{})
	}
	return d, nil
}

// hasRoom is for a caller that holds s.mu.
func (s *Subscription) hasRoom() bool {
	return s.queued < maxQueuedBytes && len(s.frames) < maxQueuedFrames
}

// Progress says that the subscriber has taken a part of a frame, and so has not stopped reading.
func (s *Subscription) Progress() { s.reading.Store(true) }

// count changes the hub's account. The caller holds s.mu.
func (s *Subscription) count(bytes int) {
	if !s.over {
		s.hub.memory.Add(bytes)
	}
}

// Select changes the selection.
func (s *Subscription) Select(selection *gateway.Selection, revision uint32) {
	s.mu.Lock()
	waiting := s.selection != nil
	s.selection, s.revision = selection, revision
	s.mu.Unlock()
	if !waiting {
		s.hub.tell(reselected{s})
	}
}

func (s *Subscription) takeSelection() (*gateway.Selection, uint32) {
	s.mu.Lock()
	defer s.mu.Unlock()
	selection := s.selection
	s.selection = nil
	return selection, s.revision
}

// sink is the gateway's side of a subscription.
type sink Subscription

func (s *sink) Ready() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return (*Subscription)(s).hasRoom()
}

func (s *sink) Frame(f *throngv1.CompactFrame, session *throngv1.FeedPlayer) {
	size := len(f.GetEntities())
	for _, e := range f.GetEvents() {
		size += feed.EventWeight(e)
	}
	s.mu.Lock()
	s.queued += size
	(*Subscription)(s).count(size)
	s.frames, s.refusals = append(s.frames, Delivery{f, session, s.refusals, size}), nil
	s.mu.Unlock()
	s.changed.Signal()
	s.hub.frames.Add(1)
	s.hub.frameBytes.Add(uint64(size))
}

func (s *sink) Session(tick uint64, session *throngv1.FeedPlayer) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.inputs.tick, s.inputs.session = tick, session
	(*Subscription)(s).pump()
}

func (s *sink) Refuse(sequence uint64, reason string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if sequence > s.refused && len(s.refusals) < MaxWaitingInputs {
		s.refused, s.refusals = sequence, append(s.refusals, &throngv1.Refusal{Code: "failed_precondition", Message: reason, Sequence: sequence})
	}
}

func (s *sink) End(reason string) { s.cancel(Ended(reason)) }

func (s *sink) Reading() bool { return s.reading.Swap(false) }

func (s *sink) Cut(cause *gateway.Overload) {
	s.hub.cutLog.Warn().Str("player", s.player.GetKey()).Err(cause.Cause).Msg("a subscriber was refused or cut")
	s.cancel(cause)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.frames = nil // Their memory is needed.
}
