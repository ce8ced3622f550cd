package node

import (
	"crypto/rand"
	"encoding/binary"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/throng-sim/throng/internal/base/crash"
	"github.com/throng-sim/throng/internal/cluster"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

// loop is the real [cluster.Env]. One mutex stands for the core's single thread: whoever
// has an event calls the core itself, so a tick crosses no goroutine on its way through it.
type loop struct {
	mu   sync.Mutex
	core *cluster.Core
	send func(uint64, *throngv1.ClusterMessage)

	timer *time.Timer
	// wake is when the timer fires, and zero if it is not set. Until started, it never is.
	wake    time.Time
	started bool
	polled  atomic.Int64

	// The lanes are for the simulation, the disk, the log of a node without a data folder, and callers' callbacks.
	compute, background, log, callbacks lane

	lanes    sync.WaitGroup
	stopping bool
	stopped  chan struct{}
}

// lane runs jobs one at a time: run without the mutex, and then with it. Either may be nil.
type lane struct {
	jobs  []job
	ready sync.Cond
}

type job struct{ run, then func() }

func (l *lane) add(run, then func()) {
	l.jobs = append(l.jobs, job{run, then})
	l.ready.Signal()
}

func newLoop(send func(uint64, *throngv1.ClusterMessage)) *loop {
	l := &loop{send: send, stopped: make(chan struct{})}
	l.timer = time.AfterFunc(time.Hour, l.Changed)
	l.timer.Stop()
	l.polled.Store(time.Now().UnixNano())
	return l
}

func (l *loop) start() {
	l.mu.Lock()
	defer l.unlock()
	l.started = true
	for _, lane := range []*lane{&l.compute, &l.background, &l.log, &l.callbacks} {
		lane.ready.L = &l.mu
		l.lanes.Go(func() { l.work(lane) })
	}
}

func (l *loop) work(lane *lane) {
	var batch []job
	l.mu.Lock()
	defer l.unlock()
	defer crash.OnPanic()
	for {
		for len(lane.jobs) == 0 && !l.stopping {
			lane.ready.Wait()
		}
		// Callers get their callbacks even at the end, and nothing else matters then.
		if l.stopping && (lane != &l.callbacks || len(lane.jobs) == 0) {
			return
		}
		batch, lane.jobs = lane.jobs, batch[:0]
		for _, j := range batch {
			if j.run != nil {
				l.unlock()
				j.run()
				l.mu.Lock()
			}
			if j.then != nil {
				j.then()
			}
		}
		clear(batch)
		l.noticeStop()
	}
}

func (l *loop) unlock() {
	l.noticeStop()
	l.mu.Unlock()
}

func (l *loop) noticeStop() {
	if l.stopping || !l.core.Stopped() {
		return
	}
	l.stopping = true
	l.timer.Stop()
	for _, lane := range []*lane{&l.compute, &l.background, &l.log, &l.callbacks} {
		lane.ready.Broadcast()
	}
	close(l.stopped)
}

// wait reports whether the lanes end in time.
func (l *loop) wait(limit time.Duration) bool {
	ended := make(chan struct{})
	go func() {
		l.lanes.Wait()
		close(ended)
	}()
	select {
	case <-ended:
		return true
	case <-time.After(limit):
		return false
	}
}

func (l *loop) live() error {
	select {
	case <-l.stopped:
		return ErrStopped
	default:
	}
	if time.Since(time.Unix(0, l.polled.Load())) > 30*time.Second {
		return errors.New("the node's main loop is stuck")
	}
	return nil
}

// Do calls fn as one of the core's own methods. A panic ends the process, whoever the caller is.
func (l *loop) Do(fn func()) {
	l.mu.Lock()
	defer l.unlock()
	defer crash.OnPanic()
	fn()
}

// Changed polls the core.
func (l *loop) Changed() {
	l.Do(func() {
		if l.started {
			l.wake = time.Time{}
			l.polled.Store(time.Now().UnixNano())
			l.core.Poll()
		}
	})
}

func (l *loop) receive(from uint64, m *throngv1.ClusterMessage) {
	l.Do(func() {
		if l.started {
			l.core.Receive(from, m)
		}
	})
}

func (l *loop) refused(boot uint64) {
	l.Do(func() {
		if l.started {
			l.core.Refused(boot)
		}
	})
}

func (l *loop) Apply(index uint64, e *throngv1.LogEntry) { l.Do(func() { l.core.Apply(index, e) }) }
func (l *loop) Restore(s *throngv1.LogState)             { l.Do(func() { l.core.Restore(s) }) }
func (l *loop) Fail(err error)                           { l.Do(func() { l.core.Fail(err) }) }

func (l *loop) Snapshot() (s *throngv1.LogState, err error) {
	l.Do(func() { s, err = l.core.Snapshot() })
	return s, err
}

func (l *loop) Now() time.Time                             { return time.Now() }
func (l *loop) Send(to uint64, m *throngv1.ClusterMessage) { l.send(to, m) }
func (l *loop) Compute(run, then func())                   { l.compute.add(run, then) }
func (l *loop) Background(run, then func())                { l.background.add(run, then) }
func (l *loop) Random() uint64                             { return random() }
func (*loop) CPUTime() time.Duration                       { return cpuTime() }

// Parallel is not waited for at the end, since a hook of the simulation may never return.
func (l *loop) Parallel(run, then func()) {
	go func() {
		run()
		l.Do(then)
	}()
}

// TryCore works for longer than the 100 ms over which a container's CPU limit is counted.
func (*loop) TryCore() float64 {
	began, before := time.Now(), cpuTime()
	for time.Since(began) < 150*time.Millisecond { //nolint:revive // the condition is the work
	}
	return (cpuTime() - before).Seconds() / time.Since(began).Seconds()
}

func (l *loop) WakeAt(t time.Time) {
	if l.started && !l.stopping && (l.wake.IsZero() || t.Before(l.wake)) {
		l.wake = t
		l.timer.Reset(time.Until(t))
	}
}

// random is never zero, which stands for no node.
func random() uint64 {
	var b [8]byte
	_, _ = rand.Read(b[:]) // It never fails.
	return max(1, binary.LittleEndian.Uint64(b[:]))
}

// memoryLog is the log of a lone node without a data folder, where an entry is committed by being applied. On a gateway it is never started.
type memoryLog struct {
	loop    *loop
	id      string
	index   uint64
	started bool
}

func (m *memoryLog) Status() cluster.LogStatus {
	if !m.started {
		return cluster.LogStatus{}
	}
	return cluster.LogStatus{Leader: m.id, Term: 1, Servers: []cluster.Server{{ID: m.id, Role: cluster.Voter}}}
}

func (m *memoryLog) Bootstrap() {
	m.started = true
	m.loop.WakeAt(time.Now())
}

func (m *memoryLog) Propose(e *throngv1.LogEntry, done func(error)) {
	m.loop.log.add(nil, func() {
		m.index++
		m.loop.core.Apply(m.index, e)
		done(nil)
	})
}

func (m *memoryLog) Assign(_ string, _ cluster.Role, done func(error)) {
	m.loop.log.add(nil, func() { done(errors.New("a node without a data folder is alone")) })
}

func (m *memoryLog) Transfer(id string, done func(error)) { m.Assign(id, cluster.Voter, done) }
func (m *memoryLog) Disk() (time.Duration, uint64)        { return 0, m.index }
func (*memoryLog) Stand(string)                           {}
func (*memoryLog) AllowFor(time.Duration)                 {}
