package hub

import (
	"errors"
	"fmt"

	"github.com/throng-sim/throng/internal/contract"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

// MaxWaitingInputs is how many of a player's inputs may wait for their turn in the log.
// The clients hold no more than this unapplied, so they are never refused.
const MaxWaitingInputs = 64

// Why a player's input is refused.
var (
	ErrTooManyInputs = fmt.Errorf("more than %d inputs are waiting; send them more slowly", MaxWaitingInputs)
	ErrSequence      = errors.New("an input's sequence must be above that of the one before")
)

// inputs paces a player's inputs. The shard drops what overflows its small buffer, so no more
// are under way than that can hold. A burst, as after a reconnection, waits here instead, and
// the log never carries more than the world applies.
type inputs struct {
	last     uint64 // the highest sequence taken
	waiting  []*throngv1.PlayerInput
	underWay []inputUnderWay
	leaving  bool

	tick    uint64
	session *throngv1.FeedPlayer
}

type inputUnderWay struct {
	sequence uint64
	// received is the tick at which the shard was first seen to have it, or zero.
	received uint64
}

// Input queues a checked input of the subscription's player.
func (s *Subscription) Input(in *throngv1.PlayerInput) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case in.GetSequence() <= s.inputs.last:
		return ErrSequence
	case len(s.inputs.waiting) >= MaxWaitingInputs:
		return ErrTooManyInputs
	}
	in.Key, in.Session = s.player.GetKey(), s.player.GetSession()
	s.inputs.last, s.inputs.waiting = in.GetSequence(), append(s.inputs.waiting, in)
	s.pump()
	return nil
}

// Leave ends the player's session, once the inputs so far have been applied.
func (s *Subscription) Leave() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.inputs.leaving = true
	s.pump()
}

// pump submits the inputs that there is room for. The caller holds s.mu.
func (s *Subscription) pump() {
	in, rules := &s.inputs, s.hub.Catalog.World.Sessions
	if in.session == nil {
		return
	}
	perTick := max(rules.InputsPerTick, 1)
	in.retire(uint64(rules.InputBuffer/perTick) + 1)
	for len(in.waiting) > 0 && len(in.underWay) < perTick+rules.InputBuffer && s.ctx.Err() == nil {
		next := in.waiting[0]
		in.waiting[0], in.waiting = nil, in.waiting[1:]
		if next.GetSequence() > in.session.GetApplied() {
			in.underWay = append(in.underWay, inputUnderWay{sequence: next.GetSequence()})
		}
		if next.GetSequence() > in.session.GetReceived() {
			s.hub.inputs.Add(1)
			s.submit(&throngv1.Input{Kind: &throngv1.Input_Player{Player: next}})
		}
	}
	if in.leaving && len(in.waiting)+len(in.underWay) == 0 {
		s.submitLeave()
	}
}

// retire forgets the inputs that have left the shard's buffer. One that was received longer ago
// than the buffer takes to empty, and is still not applied, was rejected.
func (in *inputs) retire(bufferTicks uint64) {
	kept := in.underWay[:0]
	for _, u := range in.underWay {
		if u.received == 0 && u.sequence <= in.session.GetReceived() {
			u.received = in.tick
		}
		if u.sequence > in.session.GetApplied() && (u.received == 0 || in.tick <= u.received+bufferTicks) {
			kept = append(kept, u)
		}
	}
	in.underWay = kept
}

func (s *Subscription) submitLeave() {
	s.inputs.leaving = false
	s.submit(&throngv1.Input{Kind: &throngv1.Input_Leave{Leave: &throngv1.LeaveInput{Key: s.player.GetKey(), Session: s.player.GetSession()}}})
}

// submit ends the subscription if the log does not take the input. A later input would
// otherwise hide the gap; this way the client connects again and sends all that is unapplied.
func (s *Subscription) submit(input *throngv1.Input) {
	fail := func(_ contract.Receipt, err error) {
		if err != nil {
			s.cancel(fmt.Errorf("cannot log an input: %w", err))
		}
	}
	fail(contract.Receipt{}, s.hub.link.Submit(contract.Submission{Input: input, Schema: s.hub.Catalog.World}, fail))
}
