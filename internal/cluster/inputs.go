package cluster

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/throng-sim/throng/internal/cluster/membership"
	"github.com/throng-sim/throng/internal/cluster/runner"
	"github.com/throng-sim/throng/internal/cluster/ticklog"
	"github.com/throng-sim/throng/internal/contract"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

// flushEvery gathers the inputs of a busy follower into fewer messages.
const flushEvery = time.Millisecond

// progress is the part of the runner that tells when an input has been applied, and with what result.
type progress interface {
	Next() uint64
	Loaded() bool
	Results() *runner.Results
}

// inputQueue holds the inputs that this node has accepted, until their receipts. An input is first
// uncommitted, then committed, and gets its receipt when its tick has run. Inputs are numbered, and the
// log takes only the next number, so sending them again is harmless.
type inputQueue struct {
	env         Env
	state       *ticklog.State
	roster      *membership.Roster
	runner      progress
	request     func(done func(*Request, error)) *Request
	leading     func() bool
	own         func() contract.Program
	unavailable func() error
	toLeader    func(*throngv1.ClusterMessage) bool

	// uncommitted is in order. The leader has been sent as many of them as sent says.
	uncommitted []*pendingInput
	sent        int
	last        uint64
	// flushed is when inputs were last sent, and moved when the oldest was sent or became the oldest.
	flushed, moved time.Time
	// committed are those that wait for their tick, which is at least soonest.
	committed []*pendingInput
	soonest   uint64
	bytes     uint64
	// asking is set while the peers are asked for the results of a tick that this node did not run.
	asking bool
}

type pendingInput struct {
	ticklog.Fate
	submission *throngv1.LogSubmission
	size       uint64
	done       func(contract.Receipt, error)
}

func (q *inputQueue) len() int { return len(q.uncommitted) + len(q.committed) }

func (q *inputQueue) rewind() { q.sent = 0 }

// submit accepts an input, or says why not.
func (q *inputQueue) submit(s *throngv1.LogSubmission, done func(contract.Receipt, error)) error {
	size := ticklog.Size(s)
	switch err := q.unavailable(); {
	case err != nil:
		return err
	case q.state.Ended:
		return errEnded
	case s.Input.GetKind() == nil:
		return refuse("the input is empty")
	case size > MaxInputBytes:
		return refuse("the input has %d bytes, and the limit is %d", size, MaxInputBytes)
	case len(s.Client) > MaxKeyBytes || len(s.Key) > MaxKeyBytes:
		return refuse("an input's client or key has at most %d bytes", MaxKeyBytes)
	case q.len() >= maxQueuedInputs || q.bytes+size > maxQueuedBytes:
		return fmt.Errorf("%w: %d inputs are waiting on this node", ErrBusy, q.len())
	}
	q.last++
	q.bytes += size
	q.uncommitted = append(q.uncommitted, &pendingInput{Fate: ticklog.Fate{Number: q.last}, submission: s, size: size, done: done})
	q.flush()
	return nil
}

var errEnded = refuse("the simulation has ended the run")

func (q *inputQueue) advance() {
	if q.len() == 0 {
		return
	}
	q.flush()
	if len(q.committed) > 0 && (q.soonest < q.runner.Next() || q.state.Stalled(q.state.Sealed+1)) {
		q.acknowledge()
	}
	if q.state.Ended {
		q.fail(&q.uncommitted, errEnded)
	}
}

// flush sends inputs to the leader. It holds them until this node is a peer, or a gateway that has the log, so that it sees their results.
func (q *inputQueue) flush() {
	if len(q.uncommitted) == 0 || !q.roster.IsPeer() && (!q.roster.Own().Gateway || !q.runner.Loaded()) {
		return
	}
	now := q.env.Now()
	if q.sent > 0 && now.Sub(q.moved) > membership.ResendAfter {
		q.rewind()
	}
	if q.sent == len(q.uncommitted) {
		return
	}
	if due := q.flushed.Add(flushEvery); !q.leading() && now.Before(due) {
		q.env.WakeAt(due)
		return
	}
	batch, size := &throngv1.SubmissionBatch{Origin: q.roster.Boot(), First: q.uncommitted[q.sent].Number}, uint64(0)
	for _, p := range q.uncommitted[q.sent:] {
		size += p.size
		if size > MaxInputBytes {
			q.env.WakeAt(now.Add(flushEvery))
			break
		}
		q.describe(p)
		batch.Submissions = append(batch.Submissions, p.submission)
	}
	if q.sent == 0 {
		q.moved = now
	}
	q.flushed = now
	if q.toLeader(&throngv1.ClusterMessage{Kind: &throngv1.ClusterMessage_Inputs{Inputs: batch}}) {
		q.sent += len(batch.Submissions)
	}
}

// describe gives an input its layouts if the log lacks them. A staged node packs by its own schema until it has read the world's.
func (q *inputQueue) describe(p *pendingInput) {
	s := p.submission
	if q.state.KnowsPacking(s.Packing) {
		return
	}
	if own := q.own().Schema().Packing(); own.Id == s.Packing {
		p.submission = &throngv1.LogSubmission{Input: ticklog.WithLayouts(s.Input, own), Client: s.Client, Sequence: s.Sequence, Key: s.Key}
	}
}

// applied takes the fates of this node's inputs in an entry, which are always the oldest.
func (q *inputQueue) applied(fates []ticklog.Fate) {
	for _, fate := range fates {
		if p := q.pop(q.env.Now()); p != nil && fate.Forgotten {
			q.finish(p, contract.Receipt{}, refuse("sequence %d of client %q is too old to tell whether it was applied, and is dropped",
				p.submission.Sequence, p.submission.Client))
		} else if p != nil {
			q.await(p, fate)
		}
	}
}

// restored finds out what became of the inputs in the entries that a snapshot stands for.
func (q *inputQueue) restored() {
	for len(q.uncommitted) > 0 && q.uncommitted[0].Number <= q.state.Origin(q.roster.Boot()).GetInputs() {
		p := q.pop(q.env.Now())
		if fate, ok := q.state.Locate(q.roster.Boot(), p.Number, p.submission); ok && !fate.Forgotten {
			q.await(p, fate)
		} else {
			q.finish(p, contract.Receipt{}, errors.New("the input was applied, but this node was cut off for too long to learn in which tick"))
		}
	}
}

// pop takes the oldest uncommitted input. There is none once the node has given up on them.
func (q *inputQueue) pop(now time.Time) *pendingInput {
	if len(q.uncommitted) == 0 {
		return nil
	}
	p := q.uncommitted[0]
	q.uncommitted[0], q.uncommitted = nil, q.uncommitted[1:]
	q.sent, q.moved = max(q.sent-1, 0), now
	return p
}

func (q *inputQueue) await(p *pendingInput, fate ticklog.Fate) {
	if p.done == nil {
		q.finish(p, contract.Receipt{}, nil)
		return
	}
	if len(q.committed) == 0 || fate.Tick < q.soonest {
		q.soonest = fate.Tick
	}
	p.Fate = fate
	q.committed = append(q.committed, p)
}

func (q *inputQueue) finish(p *pendingInput, receipt contract.Receipt, err error) {
	q.bytes -= p.size
	if p.done != nil {
		p.done(receipt, err)
	}
}

func (q *inputQueue) fail(list *[]*pendingInput, err error) {
	for _, p := range *list {
		q.finish(p, contract.Receipt{}, err)
	}
	*list, q.sent = nil, 0
}

// acknowledge gives the receipts that are due.
func (q *inputQueue) acknowledge() {
	q.soonest = ^uint64(0)
	q.committed = slices.DeleteFunc(q.committed, func(p *pendingInput) bool {
		results, known := q.runner.Results().Of(p.Tick)
		switch {
		case q.state.Stalled(p.Tick) && q.state.Ended:
			q.finish(p, contract.Receipt{}, errEnded)
		case q.state.Stalled(p.Tick):
			q.finish(p, contract.Receipt{Tick: p.Tick, Pending: true}, nil)
		case known:
			receipt := contract.Receipt{Tick: p.Tick}
			if i, ok := slices.BinarySearchFunc(results, p.Index, func(r *throngv1.InputResult, index uint32) int { return int(r.Index) - int(index) }); ok {
				receipt.Result = results[i]
			}
			q.finish(p, receipt, nil)
		default:
			q.soonest = min(q.soonest, p.Tick)
			return false
		}
		return true
	})
	if q.soonest < q.runner.Next() && q.runner.Loaded() && !q.asking && q.unavailable() == nil {
		q.askResults(q.soonest)
	}
}

// askResults gets the results of a tick that this node did not run from a peer that did.
// If none remembers them, the receipts come without.
func (q *inputQueue) askResults(tick uint64) {
	q.asking = true
	q.request(func(r *Request, err error) {
		q.asking = false
		if err != nil {
			return
		}
		var found throngv1.TickResults
		for _, answer := range r.Answers {
			if len(answer) > 0 && proto.Unmarshal(answer, &found) == nil {
				break
			}
		}
		q.runner.Results().Remember(tick, found.Results)
		q.acknowledge()
	}).ask(runner.TopicResults, binary.LittleEndian.AppendUint64(nil, tick), nil)
}
