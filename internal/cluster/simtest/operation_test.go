package simtest

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/throng-sim/throng/internal/cluster"
)

func (s *sim) roll(build string) {
	s.t.Helper()
	for _, m := range s.machines {
		s.terminate(m)
		m.build = build
		s.start(m)
		s.until("readiness", func() bool { return m.process.core.Ready() == nil })
	}
}

func TestAPacedWorldKeepsItsRateAndIsNeverEarly(t *testing.T) {
	s := running(t, 3, &toy{shards: 6})
	// It counts from a seal, since at any other moment one may be due and not yet committed.
	sealed := s.log.state.Sealed
	s.until("a seal", func() bool { return s.log.state.Sealed > sealed })
	began, from := s.now, s.log.state.Sealed
	for range 600 {
		s.run(33 * time.Millisecond)
		if due := from + uint64(s.now.Sub(began)/(100*time.Millisecond)); s.log.state.Sealed > due+1 || s.log.state.Sealed+1 < due {
			s.fail("tick %d is sealed when %d is due", s.log.state.Sealed, due)
		}
	}
}

func TestAnUnpacedWorldSealsRangesAndStopsAtAStep(t *testing.T) {
	s := newSim(t, 1, 1, &toy{shards: 2})
	s.slowest = 50 * time.Microsecond
	s.configure = func(_ *machine, cfg *cluster.Config) { cfg.Fast, cfg.Paused = true, true }
	s.startAll()
	m := s.machines[0]
	if tick := s.do(m, func(r *cluster.Request) { r.Step(5000) }).Tick; tick != 5000 || s.log.state.Sealed != 5000 || len(s.log.entries) > 100 {
		s.fail("it stopped at tick %d, after %d entries", tick, len(s.log.entries))
	}
	if status := m.status(); status.State != "paused" || status.Tick != 5000 {
		s.fail("it should be paused")
	}
}

func TestAnInputToAPausedWorldWaitsForTheNextTickThroughARestart(t *testing.T) {
	s := running(t, 3, &toy{shards: 6})
	tick := s.do(s.machines[1], (*cluster.Request).Pause).Tick
	s.submit(s.machines[2].process)
	s.until("the receipt", func() bool { return s.acknowledged == 1 })
	for _, m := range s.machines {
		s.kill(m)
	}
	s.startAll()
	s.awaitState(s.machines[0], "paused")
	if s.machines[0].status().Tick != tick || len(s.inputs[tick+1]) != 1 {
		s.fail("the world or the input has moved")
	}
	s.conclude()
}

func TestEveryNodeEndsWithTheReportAndTheWholeSeries(t *testing.T) {
	stop := uint64(90)
	for _, model := range []*toy{{shards: 6}, {shards: 6, endAt: 77}} {
		s := newSim(t, 1, 3, model)
		s.configure = func(m *machine, cfg *cluster.Config) {
			cfg.StopAfter = &stop
			if m.name == "n3" {
				cfg.Self.SeriesEvery = 1
			}
		}
		s.startAll()
		s.awaitHealth()
		reader, victim := s.machines[2].process, s.machines[0]
		s.run(1500 * time.Millisecond)
		s.kill(victim)
		s.start(victim)
		// Questions about ticks that turn out never to run must not hold up the end.
		s.every(20*time.Millisecond, func() {
			if !reader.dead && s.log.state.Sealed > 70 && !s.log.state.Ended {
				s.begin(reader.machine, (*cluster.Request).MakeReport)
			}
		})
		s.until("the end", func() bool { return len(s.processes()) == 0 })
		last := stop
		if model.endAt > 0 {
			last = model.endAt
		}
		for _, m := range s.machines {
			if m.report == nil || m.report.Tick != last {
				s.fail("%s ended with %v", m.name, m.report)
			}
			s.checkReport(*m.report)
		}
		if uint64(len(reader.serial)) != last+1 {
			s.fail("the series is %v", reader.serial)
		}
	}
}

func TestANodeWithoutAFolderEndsWithAllItsInputsWhileQuestionsWait(t *testing.T) {
	s := newSim(t, 1, 1, &toy{shards: 2, endAt: 900})
	s.configure = func(_ *machine, cfg *cluster.Config) { cfg.Durable, cfg.Self.SeriesEvery = false, 1 }
	s.startAll()
	m := s.machines[0]
	p := m.process
	s.until("readiness", func() bool { return p.core.Ready() == nil })
	stop := s.feed()
	s.until("the last ticks", func() bool { return s.log.state.Sealed > 880 })
	stop()
	p.slowest = 50 * time.Millisecond // Ticks are then sealed beyond the last.
	s.every(5*time.Millisecond, func() {
		if !p.dead && s.log.state.Sealed > 900 && !s.log.state.Ended {
			s.begin(m, (*cluster.Request).MakeReport)
		}
	})
	s.until("the end", func() bool { return m.process == nil })
	if state := s.log.state; state.Epoch != 2 || state.TrimmedTick == 0 || m.report == nil || m.report.Tick != 900 || len(p.serial) != 901 {
		s.fail("it ended in epoch %d, trimmed to tick %d, with %v after %d reports", state.Epoch, state.TrimmedTick, m.report, len(p.serial))
	}
	s.checkReport(*m.report)
}

func TestAPanicHaltsAtTheTickBeforeUntilItsProcessorIsOff(t *testing.T) {
	s := running(t, 3, &toy{shards: 6, panicAt: 40})
	m := s.machines[2]
	stop := s.feed()
	s.awaitState(m, "halted")
	s.awaitHealth()
	if status := m.status(); status.Tick != 39 || status.Checkpoint.Tick != 39 || status.Halt.Tick != 40 ||
		status.Halt.Shard != 1 || status.Halt.Processor != "risky" || status.Halt.Stack == "" {
		s.fail("the status should describe the halt")
	}
	s.checkReport(s.do(m, (*cluster.Request).MakeReport).Report)
	for _, command := range []func(*cluster.Request){
		func(r *cluster.Request) { r.Resume(nil, nil) },
		func(r *cluster.Request) { r.Step(1) },
		func(r *cluster.Request) { r.Resume([]string{"risk"}, nil) },
	} {
		if _, err := s.try(m, command); !errors.Is(err, cluster.ErrRefused) {
			s.fail("a command that cannot work gave %v", err)
		}
	}
	s.do(m, func(r *cluster.Request) { r.Resume([]string{"risky"}, nil) })
	s.do(m, func(r *cluster.Request) { r.Resume(nil, []string{"risky"}) })
	s.kill(s.machines[0]) // The replay must switch the processor at the same ticks.
	stop()
	s.conclude()
}

func TestAHaltedWorldRollsToAFixedBuild(t *testing.T) {
	s := running(t, 3, &toy{shards: 6, panicAt: 40})
	s.awaitState(s.machines[0], "halted")
	s.roll(referenceBuild)
	if report := s.conclude(); report.Tick < 40 {
		s.fail("it stopped at tick %d", report.Tick)
	}
}

func TestAHaltInATickThatOthersFinishedRaisesTheHistory(t *testing.T) {
	s := running(t, 3, &toy{shards: 6, panicAt: 40, late: true})
	s.mayRewrite = true
	s.awaitState(s.machines[2], "halted")
	s.awaitHealth()
	if b := s.machines[2].process.boundary; b.History != 2 || b.Tick != 39 {
		s.fail("observers are at tick %d of history %d", b.Tick, b.History)
	}
}

func TestThreeDeathsInOneTickHalt(t *testing.T) {
	for _, nodes := range []int{1, 3} {
		s := running(t, nodes, &toy{shards: 6, dieAt: 55})
		s.mayRewrite = true
		deaths := 0
		s.until("the halt", func() bool {
			if len(s.processes()) < nodes {
				deaths += nodes - len(s.processes())
				s.startAll()
			}
			return s.log.state.Halt != nil
		})
		s.awaitHealth()
		if halt := s.machines[0].status().Halt; deaths != 3 || halt.Tick != 55 || halt.Shard != -1 {
			s.fail("%d nodes halted after %d deaths", nodes, deaths)
		}
		s.do(s.machines[0], func(r *cluster.Request) { r.Resume([]string{"risky"}, nil) })
		s.conclude()
	}
}

func TestARollingUpgradeNeedsNoRecovery(t *testing.T) {
	s := running(t, 3, &toy{shards: 9})
	stop := s.feed()
	s.roll("second")
	stop()
	s.conclude()
	s.expectRecoveries(0)
	s.kill(s.machines[0]) // The old build has left no tick to replay.
	s.conclude()
}

func TestACrashAmongTwoBuildsRaisesTheHistory(t *testing.T) {
	s := running(t, 3, &toy{shards: 9})
	m := s.machines[0]
	s.terminate(m)
	m.build = "second"
	s.start(m)
	s.awaitHealth()
	s.run(500 * time.Millisecond)
	s.mayRewrite = true
	s.kill(s.machines[1])
	s.conclude()
	if history := m.status().History; history != 2 {
		s.fail("the history is %d", history)
	}
}

func TestAChangedSchemaIsRefusedUntilAllNodesHaveStopped(t *testing.T) {
	s := running(t, 3, &toy{shards: 6})
	s.mayFail = true
	s.terminate(s.machines[0])
	for _, m := range []*machine{s.machines[0], s.addMachine()} {
		m.build = changedBuild
		s.start(m)
		s.until("the refusal", func() bool { return m.process == nil })
		if m.err == nil || !strings.Contains(m.err.Error(), "armour") {
			s.fail("%s ended with %v", m.name, m.err)
		}
	}
	s.expectRecoveries(0)

	s.mayFail, s.machines = false, s.machines[:3]
	s.terminate(s.machines[1:]...)
	if state := s.log.state; state.Checkpoint().Tick != state.Sealed {
		s.fail("the last checkpoint is of tick %d, not %d", state.Checkpoint().Tick, state.Sealed)
	}
	for _, m := range s.machines {
		m.build = changedBuild
	}
	s.startAll()
	s.conclude()
}

func TestNodesThatStopOneByOneLeaveNothingToReplay(t *testing.T) {
	s := running(t, 3, &toy{shards: 6})
	for _, m := range s.machines {
		s.terminate(m)
		s.run(time.Second)
	}
	if state := s.log.state; state.Checkpoint().Tick != state.Sealed || state.Recoveries > 0 {
		s.fail("the last checkpoint is of tick %d, not %d", state.Checkpoint().Tick, state.Sealed)
	}
	s.startAll()
	s.conclude()
}

// A node that hears of the stop before the others has handed over its shards, but not left yet.
func TestANodeThatStoppedFirstGetsItsShareBack(t *testing.T) {
	s := running(t, 3, &toy{shards: 6})
	first := s.followers()[0]
	first.process.core.Leave()
	s.stepUntil("the handover", func() bool { return len(first.process.host.Loads()) == 0 })
	for _, m := range s.machines {
		s.kill(m)
	}
	s.startAll()
	s.awaitHealth()
	s.until("its share", func() bool { return len(first.process.host.Loads()) == 2 })
	s.conclude()
}

func TestADrainedNodeCanBeLostAtOnceAndGetsNothingBack(t *testing.T) {
	s := running(t, 3, &toy{shards: 9})
	a, b := s.machines[0], s.machines[1]
	s.do(a, func(r *cluster.Request) { r.Drain(b.name) })
	if moved := s.do(a, (*cluster.Request).Rebalance).Moved; moved > 0 || len(b.process.host.Loads()) > 0 {
		s.fail("%d shards moved", moved)
	}
	s.wipe(b)
	s.conclude()
}

func TestShardsMoveForALastingSkewAndThenStay(t *testing.T) {
	model := &toy{shards: 12}
	model.cost = func(shard int) time.Duration {
		if shard < 3 {
			return 20 * time.Millisecond
		}
		return time.Millisecond
	}
	s := running(t, 3, model)
	m := s.machines[0]
	s.run(5 * time.Second)
	if s.moves() > 0 {
		s.fail("shards moved for a short skew")
	}
	s.run(40 * time.Second)
	shards := m.status().Shards
	if hot := []string{shards[0].Node, shards[1].Node, shards[2].Node}; len(slices.Compact(slices.Sorted(slices.Values(hot)))) != 3 {
		s.fail("the expensive shards are on %v", hot)
	}
	// An operator's move stands, though it brings the skew back. The rest may make room, once.
	s.do(m, func(r *cluster.Request) { r.Move(0, shards[1].Node) })
	s.run(2 * time.Minute)
	settled := s.moves()
	s.run(3 * time.Minute)
	if s.moves() != settled || m.status().Shards[0].Node != shards[1].Node {
		s.fail("shards are still moving")
	}
	s.conclude()
}

// The figures of this test feed the cost model in docs/performance.md.
