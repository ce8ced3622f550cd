package simtest

import (
	"flag"
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/throng-sim/throng/internal/cluster"
	"github.com/throng-sim/throng/internal/cluster/env"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

var (
	seeds   = flag.Uint64("seeds", 0, "how many seeds to try")
	first   = flag.Uint64("first", 1, "the first seed to try")
	oneSeed = flag.Uint64("seed", 0, "try only this seed, and log all that happens")
)

func eachSeed(t *testing.T, usual uint64, try func(t *testing.T, seed uint64)) {
	from, count := *first, usual
	switch {
	case *oneSeed != 0:
		from, count = *oneSeed, 1
	case *seeds != 0:
		count = *seeds
	case raceDetector || testing.Short():
		count = max(1, usual/20) // One thread has no races to find.
	}
	// A few workers share the seeds. As parallel subtests, all that wait would have stacks for the collector to scan.
	var (
		taken   atomic.Uint64
		workers sync.WaitGroup
	)
	for range runtime.GOMAXPROCS(0) {
		workers.Go(func() {
			for n := taken.Add(1) - 1; n < count; n = taken.Add(1) - 1 {
				t.Run(fmt.Sprint(from+n), func(t *testing.T) { try(t, from+n) })
			}
		})
	}
	workers.Wait()
}

// TestMain spares the collector: a seed keeps little alive, and allocates all the time.
func TestMain(m *testing.M) {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(400)
	}
	m.Run()
}

func TestSeeds(t *testing.T) {
	eachSeed(t, 250, func(t *testing.T, seed uint64) { toyChaos(t, seed) })
}

// These meet, in turn: a rebalance and a revision that adds shards; a drained node with the only copy of
// a checkpoint; a staged node that reports a tick from before such a revision.
func TestSeedsOfRareMeetings(t *testing.T) {
	for _, seed := range []uint64{1038, 1210, 1552} {
		t.Run(fmt.Sprint(seed), func(t *testing.T) { toyChaos(t, seed) })
	}
}

func TestASeedRepeatsExactly(t *testing.T) {
	for seed := range uint64(4) {
		if a, b := toyChaos(t, seed), toyChaos(t, seed); a.trace != b.trace || a.steps != b.steps {
			t.Errorf("seed %d took %d steps, and then %d others", seed, a.steps, b.steps)
		}
	}
}

func toyChaos(t *testing.T, seed uint64) *sim {
	model := &toy{shards: 2 + int(mix(seed)%11)}
	if seed%8 == 3 {
		model.ballast = ballast(100 << 10)
	}
	if seed%5 == 0 {
		model.panicAt = 10 + seed%90
	}
	s := newSim(t, seed, []int{3, 3, 3, 3, 5, 4, 2, 1, 3, 6, 8}[seed%11], model)
	// After a restart of all nodes nobody knows how far subscribers got, so a halt in the replay counts as going back.
	s.mayRewrite = model.panicAt > 0
	s.migrate = seed%3 == 1
	if seed%7 >= 4 {
		s.shape = env.Shape{Few: 2, FanOut: 2} // So a handful of nodes go through all that hundreds do.
	}
	for range mix(seed) >> 8 % 3 {
		s.addGateway()
	}
	if seed%4 < 2 {
		s.archived()
	}
	s.chaos(8)
	s.conclude()
	return s
}

// chaos starts a cluster and visits faults on it while inputs flow. Faults overlap as they please,
// except those that destroy data: the promise covers one such loss at a time.
func (s *sim) chaos(faults int) {
	if s.chance(0.7) {
		s.loss, s.doubling, s.lateness = s.rand.Float64()*0.04, s.rand.Float64()*0.05, s.rand.Float64()*0.02
	}
	s.limitSomeLinks()
	s.powerCuts = 0.4
	fast := s.chance(0.1)
	if fast {
		s.slowest = 20 * time.Millisecond
	}
	s.configure = func(m *machine, cfg *cluster.Config) {
		cfg.Fast = fast
		if m.name != "n2" {
			cfg.Self.SeriesEvery = 7
		}
	}
	for _, m := range slices.Concat(s.machines, s.gateways) {
		s.after(s.between(0, time.Second), nil, func() { s.start(m) })
	}
	s.until("a log", func() bool { return s.log != nil && len(s.processes()) == len(s.machines) })
	stop := s.feed()
	c := &chaos{sim: s}
	for range faults {
		s.run(pick(s, []time.Duration{5 * time.Millisecond, 100 * time.Millisecond, time.Second, 3 * time.Second}) + s.between(0, 200*time.Millisecond))
		if s.chance(0.3) {
			s.within(3*time.Second, pick(s, []func() bool{c.checkpointing, c.moving, c.recovering}))
		}
		if s.migrate && s.log.state.Epoch > 0 && s.chance(0.3) {
			c.rollOut()
		} else if all := s.processes(); len(all) > 0 {
			c.injectFault(pick(s, all).machine)
		}
	}
	s.run(s.between(0, 3*time.Second))
	stop()
	c.end()
}

type chaos struct {
	*sim
	// Data may be destroyed again once the checkpoint before the latest is newer than this operation.
	fragileUntil uint64
	over         bool
	retired      []*machine
	leavers      []*process
	// removals are those that were given by mistake.
	removals []command
	drains   []command
}

func (c *chaos) checkpointing() bool { return c.log.state.PendingCheckpoint != nil }
func (c *chaos) moving() bool        { return c.log.state.Unbalanced }
func (c *chaos) recovering() bool    { return c.log.state.Epoch > 1 && c.log.state.CheckpointDue }

// canLoseData reports whether the cluster is promised to survive a loss of data now, and notes that it is about to have one.
func (c *chaos) canLoseData() bool {
	state := c.log.state
	if len(state.Checkpoints) < 2 || state.Checkpoints[0].Id <= c.fragileUntil || len(c.cut) > 0 || c.removing() ||
		len(c.processes()) < max(3, len(state.Members), len(c.machines)-len(c.retired)) || !c.healthy() {
		return false
	}
	c.fragileUntil = state.LastOperation
	return true
}

func (c *chaos) later(do func()) {
	c.after(pick(c.sim, []time.Duration{0, 300 * time.Millisecond, 2 * time.Second, 6 * time.Second})+c.between(0, time.Second), nil, func() {
		if !c.over {
			do()
		}
	})
}

func (c *chaos) restart(m *machine) {
	c.later(func() {
		if m.process != nil {
			c.restart(m)
		} else if !slices.Contains(c.retired, m) {
			c.start(m)
		}
	})
}

func (c *chaos) leave(m *machine) {
	p := m.process
	c.note("%s is asked to leave", m.name)
	c.leavers = append(c.leavers, p)
	c.after(0, p, p.core.Leave)
	c.after(10*time.Second, p, p.core.Stop)
	c.restart(m)
}

func (c *chaos) injectFault(m *machine) {
	if leader := c.log.leader; leader != nil && !leader.dead && c.chance(0.3) {
		m = leader.machine
	}
	if c.vault != nil && c.chance(0.15) {
		c.note("the archive is down")
		c.vault.down = true
		c.later(func() { c.later(func() { c.vault.down = false }) })
	}
	other := pick(c.sim, c.machines)
	if len(c.gateways) > 0 && c.chance(0.25) {
		c.disturbGateway(pick(c.sim, c.gateways), other)
	}
	switch c.rand.IntN(27) {
	case 0, 1, 2:
		c.kill(m)
		c.restart(m)
	case 3:
		c.freeze(m, c.between(100*time.Millisecond, 6*time.Second))
	case 4:
		c.note("isolate %s", m.name)
		c.isolate(m)
		c.later(c.heal)
	case 5:
		c.note("cut %s from %s", m.name, other.name)
		if other != m {
			c.cut[[2]*machine{m, other}] = true
			c.cut[[2]*machine{other, m}] = c.chance(0.7)
			c.later(func() { c.later(c.heal) })
		}
	case 6:
		stop := pick(c.sim, []func(*machine){c.kill, c.leave})
		for _, p := range c.processes() {
			stop(p.machine)
			c.restart(p.machine)
		}
	case 7:
		if c.chance(0.5) {
			m.build, c.mayRewrite = "second", true
		}
		c.leave(m)
	case 8, 9:
		c.destroy(m)
	case 10:
		c.note("fill the disk of %s", m.name)
		m.folder.full = true
		c.later(func() { m.folder.full = false })
	case 11:
		if len(c.machines) < 9 && c.log.state.Epoch > 0 {
			c.start(c.addMachine())
		}
	case 12:
		m.write = pick(c.sim, []time.Duration{50 * time.Millisecond, 400 * time.Millisecond, 2400 * time.Millisecond})
		c.note("slow the disk of %s to %v", m.name, m.write)
		c.later(func() { c.later(func() { m.write = 0 }) })
	case 13:
		c.note("starve %s", m.name)
		m.starved = true
		c.after(c.between(time.Second, 30*time.Second), nil, func() { m.starved = false })
		if c.chance(0.1) {
			c.run(12 * time.Second) // Long enough for the next fault to meet its shards on their way out.
		}
	case 14, 15:
		c.blunder(m)
	case 16:
		c.blunderAfterALoss(m)
	case 17, 18, 19, 20:
		c.reviseSomehow(m, other)
	case 21, 22:
		c.suspect(m)
	default:
		c.operate(m, other)
	}
}

// suspect has some nodes take a living process for dead, several times over.
func (c *chaos) suspect(m *machine) {
	c.note("suspect %s", m.name)
	boot := m.process.boot
	for range 1 + c.rand.IntN(3) {
		at := c.between(0, 2*time.Second)
		for _, p := range c.withGateways() {
			if c.chance(0.7) {
				c.after(at, p, func() { p.core.Refused(boot) })
			}
		}
	}
}

func (c *chaos) destroy(m *machine) {
	if len(c.machines) < 3 || !c.within(5*time.Second, c.canLoseData) || m.process == nil {
		return
	}
	latest := c.log.state.Checkpoint().Id
	switch c.rand.IntN(4) {
	case 0:
		c.note("wipe %s", m.name)
		c.wipe(m)
	case 1:
		c.damage(m, latest)
	case 2:
		for _, m := range c.machines {
			c.damage(m, latest)
		}
	case 3:
		if len(c.processes()) > 3 {
			c.retire(m)
			return
		}
	}
	c.kill(m)
	c.restart(m)
}

// retire removes a node, dead or alive, and destroys its folder as soon as that is said to be safe.
func (c *chaos) retire(m *machine) {
	c.note("remove %s", m.name)
	c.retired = append(c.retired, m)
	if c.chance(0.5) {
		c.kill(m)
	}
	c.until("a removal", func() bool {
		via := slices.DeleteFunc(c.processes(), func(p *process) bool { return p.machine == m })
		if len(via) == 0 {
			return false
		}
		call := c.begin(pick(c.sim, via).machine, func(r *cluster.Request) { r.Remove(m.name) })
		c.within(5*time.Second, func() bool { return call.done })
		// Mistakes may have drained all that could hold shards. A move ends a drain.
		for _, p := range c.log.state.Layout.Peers {
			if call.err != nil && p.Name != m.name && c.log.state.Draining(p) {
				c.begin(via[0].machine, func(r *cluster.Request) { r.Move(0, p.Name) })
			}
		}
		return call.done && call.err == nil || c.log.state.Member(m.name) == nil
	})
	c.wipe(m)
	c.fragileUntil = c.log.state.LastOperation
}

// operate gives a command. It may fail, but if it succeeds, what it says is so.
func (c *chaos) operate(m, other *machine) {
	shards := c.modelOf(c.log.state.LatestRevision()).world(referenceBuild).Shards()
	shard, kind := c.rand.IntN(shards), c.rand.IntN(9)
	c.note("command %d through %s, about %s", kind, m.name, other.name)
	given := command{&call{}, m.process}
	if kind == 5 {
		c.drains = append(c.drains, given)
	}
	r := m.process.core.Request(func(r *cluster.Request, err error) {
		given.done = true
		switch {
		case err != nil:
		case r.Report.Hash != "":
			c.checkReport(r.Report)
		case kind == 0 && !c.namesEveryShard(r):
			c.fail("the answers name the shards %v", r.Answers)
		}
	})
	[]func(){
		func() { r.Ask("shards", nil) },
		r.MakeReport,
		r.Checkpoint,
		r.Rebalance,
		func() { r.Move(uint32(shard), other.name) },
		func() { r.Drain(other.name) },
		func() { r.Step(uint64(shard)) },
		r.Pause,
		func() { r.Resume(nil, nil) },
	}[kind]()
	if kind >= 6 {
		c.later(func() {
			if m.process != nil {
				c.begin(m, func(r *cluster.Request) { r.Resume(nil, nil) })
			}
		})
	}
}

func (c *chaos) namesEveryShard(r *cluster.Request) bool {
	_, truths := c.truths(r.Tick)
	return slices.ContainsFunc(truths, func(truth []*throngv1.ShardSummary) bool { return len(truth) == len(slices.Concat(r.Answers...)) })
}

// end stops the faults, and undoes what an operator would have to.
func (c *chaos) end() {
	c.note("the faults end")
	c.over, c.loss, c.lateness = true, 0, 0
	c.heal()
	if c.vault != nil {
		c.vault.down = false
	}
	for _, m := range c.machines {
		m.folder.full, m.write, m.starved = false, 0, false
	}
	c.calmAt, c.calmTick = c.elapsed, c.log.state.Sealed
	revive := func() bool {
		leaving := c.removing()
		for _, m := range c.gateways {
			c.start(m)
		}
		for _, m := range c.machines {
			// A node that was removed by mistake rejoins when it is started again.
			if p := m.process; p != nil && slices.Contains(c.log.state.Dismissed, p.boot) {
				c.kill(m)
			}
			if !slices.Contains(c.retired, m) {
				c.start(m)
				leaving = leaving || m.process.core.Ready() != nil || slices.Contains(c.leavers, m.process)
			}
		}
		return !leaving
	}
	// A node may not become ready while the world is halted, so the command comes first.
	c.until("a command to pass", func() bool {
		revive()
		m := pick(c.sim, c.processes()).machine
		call := c.begin(m, func(r *cluster.Request) {
			var risky []string
			if _, isToy := c.model.(*toy); isToy {
				risky = []string{"risky"}
			}
			r.Resume(risky, nil)
		})
		return c.within(5*time.Second, func() bool { return call.done }) && call.err == nil
	})
	// A node that was drained takes shards again after a restart. A drain may still be on its way.
	c.until("all nodes, and none drained", func() bool {
		for _, member := range slices.Clone(c.log.state.Members) {
			if p := c.byBoot[member.Drained]; p != nil && !p.dead {
				c.kill(p.machine)
			}
		}
		return revive() && c.healthy() && !slices.ContainsFunc(c.drains, command.pending)
	})
}
