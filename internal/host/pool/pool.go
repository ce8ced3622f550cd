// Package pool spreads loops over a fixed number of threads.
package pool

import (
	"slices"
	"sync"
	"sync/atomic"
)

// spins is how often an idle worker looks for work before it sleeps: some tens of
// microseconds. The phases of a tick follow each other faster than a thread wakes up.
const spins = 20_000

// Pool runs loops on its caller and on the workers that are idle. A loop's body may start
// a loop of its own, so workers that have run out of shards help with the chunks of a busy one.
type Pool struct {
	workers int
	// changes counts all that an idle worker waits for: a loop that opens or ends, and Close.
	changes atomic.Uint64

	mu     sync.Mutex
	wake   sync.Cond
	open   []*loop
	free   []*loop
	closed bool
}

type loop struct {
	n       int64
	body    func(int)
	next    atomic.Int64
	helpers int // guarded by Pool.mu
}

// New returns a pool of this many workers, counting the caller of Run.
func New(workers int) *Pool {
	p := &Pool{workers: max(workers, 1)}
	p.wake.L = &p.mu
	for range p.workers - 1 {
		go p.await(true, func() bool { return p.closed })
	}
	return p
}

// Run calls body for each number below n, and returns when all calls have. Body must not panic.
// While it waits it takes no other work, since that might in turn be waiting for its caller.
func (p *Pool) Run(n int, body func(int)) { p.run(n, body, false) }

// Lead is Run for a caller that is in no loop's body. While it waits, it helps with inner loops.
func (p *Pool) Lead(n int, body func(int)) { p.run(n, body, true) }

func (p *Pool) run(n int, body func(int), help bool) {
	if n < 2 || p.workers == 1 {
		for i := range n {
			body(i)
		}
		return
	}
	l := p.start(n, body)
	l.work()
	p.await(help, func() bool { return l.helpers == 0 && p.retire(l) })
}

// Close ends the workers. No loop may be running.
func (p *Pool) Close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closed = true
	p.announce()
}

func (p *Pool) start(n int, body func(int)) *loop {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.free) == 0 {
		p.free = append(p.free, new(loop))
	}
	l := p.free[len(p.free)-1]
	p.free = p.free[:len(p.free)-1]
	l.n, l.body = int64(n), body
	l.next.Store(0)
	p.open = append(p.open, l)
	p.announce()
	return l
}

// retire recycles a finished loop. It returns true, for use in a condition.
func (p *Pool) retire(l *loop) bool {
	i := slices.Index(p.open, l)
	p.open = slices.Delete(p.open, i, i+1)
	l.body = nil
	p.free = append(p.free, l)
	return true
}

func (p *Pool) announce() {
	p.changes.Add(1)
	p.wake.Broadcast()
}

// await returns when done, which is called under the lock, says so. It may help with open loops meanwhile.
func (p *Pool) await(help bool, done func() bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for !done() {
		l := p.unfinished()
		if l == nil || !help {
			p.idle()
			continue
		}
		l.helpers++
		p.mu.Unlock()
		l.work()
		p.mu.Lock()
		l.helpers--
		p.announce()
	}
}

// unfinished returns the oldest loop with calls left to start.
func (p *Pool) unfinished() *loop {
	for _, l := range p.open {
		if l.next.Load() < l.n {
			return l
		}
	}
	return nil
}

// idle releases the lock until something changes.
func (p *Pool) idle() {
	seen := p.changes.Load()
	p.mu.Unlock()
	for i := 0; i < spins && p.changes.Load() == seen; i++ { //nolint:revive // the condition is the work
	}
	p.mu.Lock()
	if p.changes.Load() == seen {
		p.wake.Wait()
	}
}

func (l *loop) work() {
	for i := l.next.Add(1) - 1; i < l.n; i = l.next.Add(1) - 1 {
		l.body(int(i))
	}
}
