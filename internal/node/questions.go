package node

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/throng-sim/throng/internal/base/memlimit"
)

// Every node answers a question between two ticks, while the world waits. So each kind of question
// has a share of the world's time, and waits when that is used up. Kinds do not wait for each other.
const (
	// questionShare is that share, for the questions that one node asks. A kind can save up questionBurst.
	questionShare = 0.05
	questionBurst = 100 * time.Millisecond
	// byteCost is what a byte of an answer counts as, for its way here and to the caller.
	byteCost = 20 * time.Nanosecond
	// answerCopies is how many times the answers' size it takes to turn them into a response.
	answerCopies = 8

	maxAsking  = 4
	maxWaiting = 256
)

// reportKind is the kind of a report. Other questions go by their topics.
const reportKind = "report"

// questions holds a queue for each kind of question.
type questions struct{ kinds sync.Map }

type questionQueue struct {
	asking  chan struct{}
	waiting atomic.Int64
	// time counts in microseconds.
	time *rate.Limiter
	// bytes is the size of the last answers, and took the time that this node last needed for its own.
	bytes, took atomic.Int64
}

func (qs *questions) of(kind string) *questionQueue {
	q, known := qs.kinds.Load(kind)
	if !known {
		q, _ = qs.kinds.LoadOrStore(kind, &questionQueue{
			asking: make(chan struct{}, maxAsking), time: rate.NewLimiter(questionShare*1e6, int(questionBurst.Microseconds())),
		})
	}
	return q.(*questionQueue)
}

// do waits for its turn, and calls ask, which returns the size of its answers.
func (q *questionQueue) do(ctx context.Context, ask func() (bytes int, err error)) error {
	defer q.waiting.Add(-1)
	if q.waiting.Add(1) > maxWaiting {
		return fmt.Errorf("%w: %d questions of this kind are waiting on this node", ErrBusy, maxWaiting)
	}
	select {
	case q.asking <- struct{}{}:
		defer func() { <-q.asking }()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	if err := q.time.Wait(ctx); err != nil {
		return fmt.Errorf("%w: questions of this kind have used up their share of the world's time", ErrBusy)
	}
	// Small answers, such as those that admit a player, are never refused.
	if memory := answerCopies * int(q.bytes.Load()); memory > 1<<20 {
		if err := memlimit.Readers.Check(memory); err != nil {
			q.bytes.Store(q.bytes.Load() / 2) // The next may be smaller.
			return fmt.Errorf("%w: %w", ErrBusy, err)
		}
		memlimit.Readers.Add(memory)
		defer memlimit.Readers.Add(-memory)
	}
	bytes, err := ask()
	if err == nil {
		q.bytes.Store(int64(bytes))
		// A limiter lends no more than its burst at a time.
		for cost := time.Duration(q.took.Load()) + time.Duration(bytes)*byteCost; cost > 0; cost -= questionBurst {
			q.time.ReserveN(time.Now(), int(min(cost, questionBurst).Microseconds()))
		}
	}
	return err
}
