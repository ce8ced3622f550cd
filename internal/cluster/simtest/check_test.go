package simtest

import (
	"bytes"
	"errors"
	"fmt"
	"reflect"
	"time"

	"github.com/throng-sim/throng/internal/cluster"
	"github.com/throng-sim/throng/internal/contract"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

// checker holds the truth that every process is held to: the committed inputs, and a world that ran them undisturbed.
type checker struct {
	s *sim
	// inputs are by tick, and applied gives the tick of each token.
	inputs  map[uint64][]*throngv1.Input
	applied map[uint64]uint64
	// latest is the highest token of each origin that is in the log.
	latest map[uint64]uint64
	tokens uint64
	// keys gives the token that was first sent under each key.
	keys []uint64

	reference contract.Host
	shards    int
	summaries [][]*throngv1.ShardSummary // by tick
	// changes are by their stored scenarios, and revisions lists those that have taken hold.
	changes   map[string]*change
	revisions []*change
	ran       map[uint64]tickRun

	// slowest is the longest that a job of the simulation takes, and slowestBuild one for a revision.
	slowest, slowestBuild time.Duration
	// mayFail allows a process to stop with an error, mayRewrite the history to rise, and mayDiverge the shards to differ from the truth.
	mayFail, mayRewrite, mayDiverge bool
	acknowledged                    int
	// calmAt is when the faults of a seed ended, and calmTick the last tick that was sealed then.
	calmAt   time.Duration
	calmTick uint64
}

// witness is what one process has shown its observers and callers.
type witness struct {
	boundary   *contract.Boundary
	serial     []uint64
	unanswered int
	// gaps counts the times that its boundaries skipped a tick.
	gaps int
}

func newChecker(s *sim) checker {
	return checker{
		s: s, inputs: map[uint64][]*throngv1.Input{}, applied: map[uint64]uint64{}, latest: map[uint64]uint64{},
		changes: map[string]*change{}, ran: map[uint64]tickRun{}, slowest: 2 * time.Millisecond, slowestBuild: 200 * time.Millisecond,
	}
}

// committed checks an entry's effect: each input goes in once, in its origin's order, and never into a sealed tick.
func (c *checker) committed(sealed uint64, e *throngv1.LogEntry) {
	state := c.s.log.state
	if state.History > 1 && !c.mayRewrite {
		c.s.fail("the history rose")
	}
	if state.Diverged != nil && !c.mayDiverge {
		c.s.fail("a sound world is said to have diverged: %v", state.Diverged)
	}
	if e.GetVerdict() != nil {
		c.judged()
	}
	if e.GetSeal() == nil {
		return
	}
	index := 0
	for _, run := range state.RunsAfter(sealed) {
		for _, input := range run.Inputs {
			index++
			if index <= len(c.inputs[sealed+1]) {
				continue
			}
			token := c.s.model.token(input)
			if _, twice := c.applied[token]; twice || run.Tick != sealed+1 {
				c.s.fail("input %d went into tick %d, after tick %d; twice: %v", token, run.Tick, sealed, twice)
			}
			if keyed := token&1 == 1; !keyed {
				if token < c.latest[run.Origin] {
					c.s.fail("input %d came after input %d", token, c.latest[run.Origin])
				}
				c.latest[run.Origin] = token
			}
			c.applied[token] = run.Tick
			c.inputs[run.Tick] = append(c.inputs[run.Tick], input)
		}
	}
}

// truth returns the summaries of a tick.
func (c *checker) truth(tick uint64) []*throngv1.ShardSummary {
	s, state := c.s, c.s.log.state
	if tick > state.Sealed {
		s.fail("tick %d has run, but only %d is sealed", tick, state.Sealed)
	}
	var err error
	if c.reference == nil {
		c.reference, c.shards = s.model.host(referenceBuild), s.model.world(referenceBuild).Shards()
		for shard := range c.shards {
			err = errors.Join(err, c.reference.Create(shard))
		}
	}
	for next := uint64(len(c.summaries)); next <= tick && err == nil; next++ {
		c.reviseReference(next)
		_, err = c.reference.Begin(contract.Tick{Number: next, Inputs: c.inputs[next], Peers: 1, Owners: make([]int, c.shards), Disabled: state.Disabled(next)})
		for outcome := (*contract.Outcome)(nil); outcome == nil && err == nil; {
			_, outcome, err = c.reference.Exchange(nil)
		}
		if err == nil {
			var summaries []*throngv1.ShardSummary
			summaries, err = c.reference.Summarize(true)
			c.summaries = append(c.summaries, summaries)
		}
	}
	if err != nil {
		s.fail("the undisturbed world failed: %v", err)
	}
	return c.summaries[tick]
}

func (c *checker) checkReport(got contract.Report) {
	var (
		want contract.Report
		err  error
	)
	first, truths := c.truths(got.Tick)
	for i, truth := range truths {
		want, err = c.s.modelOf(first+uint64(i)).world(referenceBuild).Report(got.Tick, truth)
		if got.Hash == "" {
			want.Hash = ""
		}
		if err == nil && reflect.DeepEqual(got, want) {
			return
		}
	}
	c.s.fail("the report is %v, not %v (%v)", got, want, err)
}

// Observe checks that ticks never go back, and that the node has just its own shards, each as it should be.
func (p *process) Observe(b contract.Boundary) {
	if last := p.boundary; last != nil && (b.History < last.History || b.History == last.History && b.Tick < last.Tick) {
		p.fail("%s went from tick %d back to %d", p.name, last.Tick, b.Tick)
	} else if last != nil && b.Epoch != last.Epoch && !b.Reloaded && !p.machine.gateway {
		p.fail("%s did not say that it had reloaded", p.name)
	} else if last != nil && b.Tick > last.Tick+1 {
		p.gaps++
	}
	if p.machine.gateway {
		p.boundary = &b
		return
	}
	truth, owned := p.truthAt(b), 0
	p.boundary = &b
	for _, owner := range b.Owners {
		if owner == p.name {
			owned++
		}
	}
	summaries, err := p.host.Summarize(true)
	if err != nil || len(summaries) != owned {
		p.fail("%s has %d shards and owns %d (%v)", p.name, len(summaries), owned, err)
	}
	for _, got := range summaries {
		if b.Owners[got.Shard] != p.name || !bytes.Equal(got.Hash, truth[got.Shard].Hash) && !p.mayDiverge {
			p.fail("shard %d on %s is wrong at tick %d", got.Shard, p.name, b.Tick)
		}
	}
}

func (p *process) Series(_ contract.Boundary, r contract.Report) error {
	if n := len(p.serial); n > 0 && r.Tick <= p.serial[n-1] {
		return fmt.Errorf("the series has tick %d after %d", r.Tick, p.serial[n-1])
	}
	p.serial = append(p.serial, r.Tick)
	p.checkReport(r)
	return nil
}

// submit sends a new input, or now and then one under a key that another node may have sent already.
func (s *sim) submit(p *process) {
	s.tokens += 2
	token, key := s.tokens, ""
	if s.chance(0.3) {
		token++
		if len(s.keys) > 0 && s.chance(0.5) {
			token = s.keys[max(0, len(s.keys)-1-s.rand.IntN(20))]
		}
		s.keys, key = append(s.keys, token), fmt.Sprint(token)
	}
	err := p.core.Submit(&throngv1.LogSubmission{Input: s.model.input(token), Key: key}, func(r contract.Receipt, err error) {
		p.unanswered--
		if err != nil {
			s.note("input %d: %v", token, err)
			return
		}
		s.acknowledged++
		if tick, ok := s.applied[token]; !ok || tick != r.Tick {
			s.fail("input %d was acknowledged for tick %d, and the log has it in tick %d (%v)", token, r.Tick, tick, ok)
		}
		if r.Result != nil && r.Result.Entity != 0 && r.Result.Entity != token {
			s.fail("input %d got the result of input %d", token, r.Result.Entity)
		}
	})
	if err == nil {
		p.unanswered++
	} else if !errors.Is(err, cluster.ErrNoQuorum) && !errors.Is(err, cluster.ErrStopped) && !errors.Is(err, cluster.ErrRefused) {
		s.fail("%s refused an input: %v", p.name, err)
	}
}

// feed sends inputs through all nodes, until the function that it returns is called.
func (s *sim) feed() (stop func()) {
	stopped := false
	s.every(70*time.Millisecond, func() {
		if all := s.withGateways(); !stopped && len(all) > 0 {
			if p := pick(s, all); p.responsive() {
				s.submit(p)
			}
		}
	})
	return func() { stopped = true }
}

// livenessBound is how long after the last fault every node must be back and healthy, every input
// answered, and a new tick in a checkpoint. The longest grace period, of 32 s, must fit in it.
const livenessBound = time.Minute

// conclude checks that a cluster whose faults are over goes on, answers every input, and keeps nothing that it should not.
func (s *sim) conclude() contract.Report {
	s.t.Helper()
	s.awaitHealth()
	m := pick(s, s.processes()).machine
	from := s.do(m, func(r *cluster.Request) { r.Resume(nil, nil) }).Tick
	s.until("more ticks, and every receipt", func() bool {
		for _, p := range s.withGateways() {
			if p.unanswered > 0 || p.boundary == nil || p.boundary.Tick < from+5 {
				return false
			}
		}
		return true
	})
	if s.calmAt > 0 {
		s.until("a checkpoint", func() bool { return s.log.state.Checkpoint().GetTick() > s.calmTick })
		if took := s.elapsed - s.calmAt; took > livenessBound {
			s.fail("after the faults, the world took %v to run and to checkpoint", took)
		}
	}
	s.do(m, (*cluster.Request).Pause)
	report := s.do(m, (*cluster.Request).MakeReport).Report
	s.checkReport(report)
	s.do(m, (*cluster.Request).Checkpoint)
	s.run(time.Second)
	if s.vault != nil {
		s.vault.conclude()
	}
	for _, p := range s.processes() {
		if held := p.core.Counters().HeldParcels; len(p.folder.files) > 3 || held > 200 {
			s.fail("%s keeps %d checkpoints and %d parcels", p.name, len(p.folder.files), held)
		}
	}
	return report
}
