package cluster

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/throng-sim/throng/internal/cluster/ticklog"
	"github.com/throng-sim/throng/internal/contract"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

const (
	// flushEvery gathers the inputs of a busy follower into fewer messages.
	flushEvery = time.Millisecond
	// A node remembers the results of this many ticks that had inputs, up to this many results, for repeats.
	rememberedTicks   = 1 << 14
	rememberedResults = 1 << 16
)

// inputQueue holds the inputs that this node has accepted, until their receipts. They are
// numbered, and the log takes only the next number, so sending them again is harmless.
type inputQueue struct {
	// uncommitted is in order, and the first sent of them are with the leader.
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

	results     map[uint64][]*throngv1.InputResult
	resultTicks []uint64
	resultCount int
}

type pendingInput struct {
	ticklog.Fate
	submission *throngv1.LogSubmission
	size       uint64
	done       func(contract.Receipt, error)
}

func (q *inputQueue) len() int { return len(q.uncommitted) + len(q.committed) }

func (q *inputQueue) rewind() { q.sent = 0 }

// Submit is [contract.Node.Submit]. The input must be fit to marshal, and never change.
func (c *Core) Submit(s *throngv1.LogSubmission, done func(contract.Receipt, error)) error {
	q, size := &c.inputs, ticklog.Size(s)
	switch err := c.unavailable(); {
	case err != nil:
		return err
	case c.state.Ended:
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
	c.figures.Inputs++
	c.flushInputs()
	if c.leader != nil {
		c.leader.seal()
	}
	return nil
}

var errEnded = refuse("the simulation has ended the run")

// unavailable says why the node can take no input or command, if it cannot.
func (c *Core) unavailable() error {
	switch {
	case c.exit.done:
		return ErrStopped
	case c.dismissed:
		return kindError{ErrStopped, "this node has been removed from the cluster"}
	case c.noQuorum():
		return errNoQuorum
	}
	return nil
}

func (c *Core) advanceInputs() {
	q := &c.inputs
	if q.len() == 0 {
		return
	}
	c.flushInputs()
	if len(q.committed) > 0 && (q.soonest < c.runner.next || c.stalled(c.state.Sealed+1)) {
		c.acknowledge()
	}
	if c.state.Ended {
		q.fail(&q.uncommitted, errEnded)
	}
}

// flushInputs sends inputs to the leader. It holds them until this node is a peer, so that it sees their results.
func (c *Core) flushInputs() {
	q := &c.inputs
	if len(q.uncommitted) == 0 || !c.isPeer() {
		return
	}
	now := c.env.Now()
	if q.sent > 0 && now.Sub(q.moved) > resendAfter {
		q.rewind()
	}
	if q.sent == len(q.uncommitted) {
		return
	}
	if due := q.flushed.Add(flushEvery); c.leader == nil && now.Before(due) {
		c.env.WakeAt(due)
		return
	}
	batch, size := &throngv1.SubmissionBatch{Origin: c.boot, First: q.uncommitted[q.sent].Number}, uint64(0)
	for _, p := range q.uncommitted[q.sent:] {
		size += p.size
		if size > MaxInputBytes {
			c.env.WakeAt(now.Add(flushEvery))
			break
		}
		batch.Submissions = append(batch.Submissions, p.submission)
	}
	if q.sent == 0 {
		q.moved = now
	}
	q.flushed = now
	if c.toLeader(&throngv1.ClusterMessage{Kind: &throngv1.ClusterMessage_Inputs{Inputs: batch}}) {
		q.sent += len(batch.Submissions)
	}
}

func (c *Core) inputsCommitted(fates []ticklog.Fate) {
	for _, fate := range fates {
		if p := c.inputs.pop(c.env.Now()); p != nil && fate.Forgotten {
			c.inputs.finish(p, contract.Receipt{}, refuse("sequence %d of client %q is too old to tell whether it was applied, and is dropped",
				p.submission.Sequence, p.submission.Client))
		} else if p != nil {
			c.inputs.await(p, fate)
		}
	}
}

// inputsRestored finds out what became of the inputs in the entries that a snapshot stands for.
func (c *Core) inputsRestored() {
	q := &c.inputs
	for len(q.uncommitted) > 0 && q.uncommitted[0].Number <= c.state.Origin(c.boot).GetInputs() {
		p := q.pop(c.env.Now())
		if fate, ok := c.state.Locate(c.boot, p.Number, p.submission); ok && !fate.Forgotten {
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

// stalled reports whether a tick will not run until an operator acts, if ever.
func (c *Core) stalled(tick uint64) bool {
	s := c.state
	return tick > s.Head() && (s.Halt != nil || s.Ended || s.Paused && tick > s.StepTo)
}

// acknowledge gives the receipts that are due.
func (c *Core) acknowledge() {
	q := &c.inputs
	q.soonest = ^uint64(0)
	q.committed = slices.DeleteFunc(q.committed, func(p *pendingInput) bool {
		results, known := q.results[p.Tick]
		switch {
		case c.stalled(p.Tick) && c.state.Ended:
			q.finish(p, contract.Receipt{}, errEnded)
		case c.stalled(p.Tick):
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
	if q.soonest < c.runner.next && c.runner.loaded && !q.asking && c.unavailable() == nil {
		c.askResults(q.soonest)
	}
}

// askResults gets the results of a tick that this node did not run from a peer that did.
// If none remembers them, the receipts come without.
func (c *Core) askResults(tick uint64) {
	q := &c.inputs
	q.asking = true
	c.Request(func(r *Request, err error) {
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
		q.remember(tick, found.Results)
		c.acknowledge()
	}).ask(topicResults, binary.LittleEndian.AppendUint64(nil, tick), nil)
}

func (q *inputQueue) recall(question []byte) ([]byte, error) {
	if len(question) != 8 {
		return nil, errors.New("the question names no tick")
	}
	return proto.Marshal(&throngv1.TickResults{Results: q.results[binary.LittleEndian.Uint64(question)]})
}

func (c *Core) tickRan(tick uint64, results []*throngv1.InputResult) {
	if runs := c.state.RunsAfter(max(tick, 1) - 1); len(runs) > 0 && runs[0].Tick == tick {
		c.inputs.remember(tick, results)
	}
}

func (q *inputQueue) remember(tick uint64, results []*throngv1.InputResult) {
	if q.results == nil {
		q.results = map[uint64][]*throngv1.InputResult{}
	}
	old, known := q.results[tick]
	if !known {
		q.resultTicks = append(q.resultTicks, tick)
	}
	q.results[tick] = results
	q.resultCount += len(results) - len(old)
	for len(q.resultTicks) > rememberedTicks || q.resultCount > rememberedResults && q.resultTicks[0] != tick {
		q.resultCount -= len(q.results[q.resultTicks[0]])
		delete(q.results, q.resultTicks[0])
		q.resultTicks = q.resultTicks[1:]
	}
}
