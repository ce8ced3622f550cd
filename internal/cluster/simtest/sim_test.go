package simtest

import (
	"container/heap"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/throng-sim/throng/internal/cluster"
	"github.com/throng-sim/throng/internal/contract"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

// model is a simulation for the cluster to run.
type model interface {
	world(build string) contract.Program
	host(build string) contract.Host
	// input returns an input that carries a token, and token gets it back.
	input(token uint64) *throngv1.Input
	token(*throngv1.Input) uint64
}

// sim is a cluster and everything around it.
type sim struct {
	t     testing.TB
	seed  uint64
	rand  *rand.Rand
	model model

	now    time.Time
	events events
	steps  uint64
	// trace is a digest of every step, which shows that a run repeats.
	trace uint64

	machines []*machine
	byBoot   map[uint64]*process
	log      *sharedLog
	checker

	// The network loses, doubles and holds up these shares of its messages. Nothing passes a link that is cut.
	loss, doubling, lateness float64
	cut                      map[[2]*machine]bool
	// drop, if set, loses the messages that it picks.
	drop     func(from, to *machine, m *throngv1.ClusterMessage) bool
	messages uint64

	// configure adjusts each process before it starts.
	configure func(*machine, *cluster.Config)
	expect    int
	verbose   bool
}

var epoch = time.Unix(1_000_000_000, 0)

func newSim(t testing.TB, seed uint64, nodes int, m model) *sim {
	s := &sim{
		t: t, seed: seed, rand: rand.New(rand.NewPCG(seed, 0)), model: m, now: epoch, expect: nodes,
		byBoot: map[uint64]*process{}, cut: map[[2]*machine]bool{}, verbose: *oneSeed != 0,
	}
	s.checker = newChecker(s)
	for range nodes {
		s.addMachine()
	}
	s.every(100*time.Millisecond, s.gossip)
	return s
}

// running returns a cluster that has started and has a checkpoint.
func running(t testing.TB, nodes int, m model) *sim {
	s := newSim(t, 1, nodes, m)
	s.startAll()
	s.awaitHealth()
	return s
}

type event struct {
	at    time.Time
	order uint64
	// on is the process that must be running for it to happen, if any.
	on *process
	do func()
}

type events struct {
	queue []event
	added uint64
}

func (e *events) Len() int      { return len(e.queue) }
func (e *events) Swap(i, j int) { e.queue[i], e.queue[j] = e.queue[j], e.queue[i] }
func (e *events) Push(any)      {}
func (e *events) Pop() any      { return nil }
func (e *events) Less(i, j int) bool {
	a, b := &e.queue[i], &e.queue[j]
	return a.at.Before(b.at) || a.at.Equal(b.at) && a.order < b.order
}

func (s *sim) after(d time.Duration, on *process, do func()) {
	s.events.added++
	s.events.queue = append(s.events.queue, event{s.now.Add(max(d, 0)), s.events.added, on, do})
	heap.Fix(&s.events, s.events.Len()-1)
}

func (s *sim) every(d time.Duration, do func()) {
	s.after(d, nil, func() {
		do()
		s.every(d, do)
	})
}

func (s *sim) step() {
	e := s.events.queue[0]
	heap.Pop(&s.events)
	s.events.queue = s.events.queue[:s.events.Len()-1]
	s.now = e.at
	s.steps++
	s.trace = mix(s.trace + e.order ^ uint64(e.at.UnixNano()))
	switch p := e.on; {
	case p == nil:
		e.do()
	case p.dead:
	case p.frozen():
		s.after(p.frozenUntil.Sub(s.now), p, e.do)
	default:
		e.do()
		p.stepped()
	}
}

func (s *sim) run(d time.Duration) {
	end := s.now.Add(d)
	for !s.events.queue[0].at.After(end) {
		s.step()
	}
	s.now = end
}

// within runs until something holds, and reports whether it came to that in time.
func (s *sim) within(limit time.Duration, holds func() bool) bool {
	for end := s.now.Add(limit); !holds(); s.run(10 * time.Millisecond) {
		if s.now.After(end) {
			return false
		}
	}
	return true
}

func (s *sim) until(what string, holds func() bool) {
	s.t.Helper()
	if !s.within(2*time.Minute, holds) {
		s.fail("waited in vain for %s", what)
	}
}

func (s *sim) fail(format string, args ...any) {
	s.t.Helper()
	for _, p := range s.processes() {
		status := p.core.Status()
		status.Shards, status.TickTimes = nil, nil
		s.t.Logf("%s: %v", p.name, status)
	}
	s.t.Fatalf("seed %d, at %v: %s", s.seed, s.now.Sub(epoch), fmt.Sprintf(format, args...))
}

func (s *sim) note(format string, args ...any) {
	if s.verbose {
		s.t.Logf("%9.3f %s", s.now.Sub(epoch).Seconds(), fmt.Sprintf(format, args...))
	}
}

func (s *sim) between(low, high time.Duration) time.Duration {
	return low + time.Duration(s.rand.Int64N(int64(high-low)))
}

func (s *sim) chance(p float64) bool { return p > 0 && s.rand.Float64() < p }

func pick[T any](s *sim, items []T) T { return items[s.rand.IntN(len(items))] }

func (s *sim) processes() (all []*process) {
	for _, m := range s.machines {
		if m.process != nil {
			all = append(all, m.process)
		}
	}
	return all
}

func (s *sim) cutBothWays(a, b *machine) {
	s.cut[[2]*machine{a, b}], s.cut[[2]*machine{b, a}] = true, true
}

func (s *sim) isolate(a *machine) {
	for _, b := range s.machines {
		if b != a {
			s.cutBothWays(a, b)
		}
	}
}

func (s *sim) heal() { clear(s.cut) }

// reaches reports whether two processes can talk both ways.
func (s *sim) reaches(a, b *process) bool {
	return a != nil && b != nil && a.responsive() && b.responsive() &&
		!s.cut[[2]*machine{a.machine, b.machine}] && !s.cut[[2]*machine{b.machine, a.machine}]
}

func (s *sim) send(from *process, boot uint64, m *throngv1.ClusterMessage) {
	s.messages++
	to := s.byBoot[boot]
	if to == nil || s.cut[[2]*machine{from.machine, to.machine}] || s.chance(s.loss) || s.drop != nil && s.drop(from.machine, to.machine, m) {
		return
	}
	for again := true; again; again = s.chance(s.doubling) {
		delay := s.between(100*time.Microsecond, 2*time.Millisecond)
		if s.chance(s.lateness) {
			delay = s.between(10*time.Millisecond, 600*time.Millisecond)
		}
		s.after(delay, to, func() { to.core.Receive(from.boot, m) })
	}
}

// gossip tells each process who is alive. Like memberlist it routes around one cut link, and is slow to give up.
func (s *sim) gossip() {
	all := s.processes()
	for _, p := range all {
		if !p.responsive() {
			continue
		}
		for _, other := range all {
			if s.reaches(p, other) || slices.ContainsFunc(all, func(via *process) bool { return s.reaches(p, via) && s.reaches(via, other) }) {
				p.lastSeen[other] = s.now
			}
		}
		var sightings []cluster.Sighting
		for other, at := range p.lastSeen {
			if s.now.Sub(at) > 1500*time.Millisecond {
				delete(p.lastSeen, other)
			} else {
				sightings = append(sightings, cluster.Sighting{Boot: other.boot, ClusterID: other.folder.clusterID})
			}
		}
		p.core.Sight(sightings)
	}
}

// healthy reports whether every process runs its share of a world that could lose any one of them.
func (s *sim) healthy() bool {
	all := s.processes()
	for _, p := range all {
		if !p.responsive() {
			return false
		}
		status := p.core.Status()
		voters := 0
		for _, n := range status.Nodes {
			if n.Voter && n.Alive {
				voters++
			}
		}
		settled := status.State == "running" || status.State == "paused" || status.State == "halted"
		if !settled || status.Moving || p.core.Ready() != nil || len(status.WaitingFor) > 0 || voters != min(len(all), cluster.MaxVoters) ||
			int(status.Checkpoint.GetCopies()) < min(len(all), 2) || status.Epoch != s.log.state.Epoch || s.log.state.CheckpointDue || s.log.state.PendingCheckpoint != nil {
			return false
		}
	}
	return len(all) > 0
}

func (s *sim) awaitHealth() {
	s.t.Helper()
	s.until("a healthy cluster", func() bool {
		s.run(100 * time.Millisecond)
		return s.healthy()
	})
}

// call is a command that is under way.
type call struct {
	*cluster.Request
	done bool
	err  error
}

func (s *sim) begin(m *machine, start func(*cluster.Request)) *call {
	c := &call{}
	c.Request = m.process.core.Request(func(_ *cluster.Request, err error) { c.done, c.err = true, err })
	start(c.Request)
	return c
}

func (s *sim) try(m *machine, start func(*cluster.Request)) (*cluster.Request, error) {
	s.t.Helper()
	c := s.begin(m, start)
	s.until("a command to return", func() bool { return c.done })
	return c.Request, c.err
}

func (s *sim) do(m *machine, start func(*cluster.Request)) *cluster.Request {
	s.t.Helper()
	r, err := s.try(m, start)
	if err != nil {
		s.fail("a command failed: %v", err)
	}
	return r
}

func mix(z uint64) uint64 {
	z = (z ^ z>>33) * 0xff51afd7ed558ccd
	z = (z ^ z>>33) * 0xc4ceb9fe1a85ec53
	return z ^ z>>33 + 1
}
