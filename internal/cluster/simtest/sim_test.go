package simtest

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/throng-sim/throng/internal/cluster"
	"github.com/throng-sim/throng/internal/cluster/env"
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
	// revise gives a change its scenario, and returns the model from that change on.
	revise(*sim, *change) model
}

// sim is a cluster and everything around it.
type sim struct {
	t     testing.TB
	seed  uint64
	rand  *rand.Rand
	model model

	// now is epoch plus elapsed.
	now     time.Time
	elapsed time.Duration
	events  events
	steps   uint64
	// trace is a digest of every step, which shows that a run repeats.
	trace uint64

	// gateways are not among the machines. Generation counts the starts and ends of processes.
	machines, gateways []*machine
	generation         uint64
	shape              env.Shape
	byBoot             map[uint64]*process
	log                *sharedLog
	// vault is nil unless the nodes have an archive.
	vault *vault
	checker

	// The network loses, doubles and holds up these shares of its messages. Nothing passes a link that is cut.
	loss, doubling, lateness float64
	cut                      map[[2]*machine]bool
	// powerCuts is the share of deaths after which nothing refuses a connection, and delay is added to each message's way.
	powerCuts float64
	delay     time.Duration
	// drop, if set, loses the messages that it picks.
	drop     func(from, to *machine, m *throngv1.ClusterMessage) bool
	messages uint64
	uplinks  map[*machine]*uplink

	// configure adjusts each process before it starts.
	configure func(*machine, *cluster.Config)
	expect    int
	verbose   bool
	// migrate gives --migrate to the processes that start.
	migrate bool
}

// epoch has a reading of the monotonic clock, like a real node's times, which also makes sums and differences cheap.
var epoch = time.Now()

func newSim(t testing.TB, seed uint64, nodes int, m model) *sim {
	s := &sim{
		t: t, seed: seed, rand: rand.New(rand.NewPCG(seed, 0)), model: m, now: epoch, expect: nodes,
		byBoot: map[uint64]*process{}, cut: map[[2]*machine]bool{}, uplinks: map[*machine]*uplink{}, verbose: *oneSeed != 0,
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

func (s *sim) processes() []*process {
	all := make([]*process, 0, len(s.machines))
	for _, m := range s.machines {
		if m.process != nil {
			all = append(all, m.process)
		}
	}
	return all
}

func (s *sim) withGateways() []*process {
	all := s.processes()
	for _, m := range s.gateways {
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
	for _, b := range slices.Concat(s.machines, s.gateways) {
		if b != a {
			s.cutBothWays(a, b)
		}
	}
}

func (s *sim) heal() { clear(s.cut) }

// reaches reports whether two processes can talk both ways.
func (s *sim) reaches(a, b *process) bool {
	return a != nil && b != nil && a.responsive() && b.responsive() &&
		(len(s.cut) == 0 || !s.cut[[2]*machine{a.machine, b.machine}] && !s.cut[[2]*machine{b.machine, a.machine}])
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
		s.transmit(from, m, func() { s.after(s.delay+delay, to, func() { to.core.Receive(from.boot, m) }) })
	}
}

// gossip tells each process who is alive. Like memberlist it routes around one cut link, and is slow to give up.
func (s *sim) gossip() {
	all := s.withGateways()
	calm := len(s.cut) == 0 && !slices.ContainsFunc(all, (*process).frozen)
	for _, p := range all {
		if !p.responsive() || calm && p.generation == s.generation {
			continue
		}
		if p.seen == nil {
			p.seen = map[*process]time.Duration{}
		}
		for other, at := range p.seen {
			if p.generation != 0 {
				at = s.elapsed // It has been seen all along.
			}
			if p.seen[other] = at; s.elapsed-at > 1500*time.Millisecond {
				delete(p.seen, other)
			}
		}
		for _, other := range all {
			if s.reaches(p, other) || slices.ContainsFunc(all, func(via *process) bool { return s.reaches(p, via) && s.reaches(via, other) }) {
				p.seen[other] = s.elapsed
			}
		}
		if p.generation = 0; calm && len(p.seen) == len(all) {
			p.generation = s.generation
		}
		sightings := make([]cluster.Sighting, 0, len(p.seen))
		for other := range p.seen {
			sightings = append(sightings, cluster.Sighting{
				Boot: other.boot, ID: other.folder.id, Name: other.name, ClusterID: other.folder.clusterID, Rank: other.core.Rank(), Gateway: other.machine.gateway,
			})
		}
		p.core.Sight(sightings)
	}
}

// healthy reports whether every process runs its share of a world that could lose any one of them.
func (s *sim) healthy() bool {
	all := s.processes()
	if s.log == nil || s.log.state.CheckpointDue || s.log.state.PendingCheckpoint != nil {
		return false
	}
	if slices.ContainsFunc(all, func(p *process) bool { return !p.responsive() || p.core.Ready() != nil }) {
		return false
	}
	for _, p := range all {
		status := p.core.Status()
		voters := 0
		for _, n := range status.Nodes {
			if n.Voter && n.Alive {
				voters++
			}
		}
		settled := status.State == "running" || status.State == "paused" || status.State == "halted"
		if !settled || status.Moving || len(status.WaitingFor) > 0 || voters != min(len(all), cluster.MaxVoters) ||
			int(status.Checkpoint.GetCopies()) < min(len(all), 2) || status.Epoch != s.log.state.Epoch {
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
