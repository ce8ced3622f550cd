package simtest

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/throng-sim/throng/internal/cluster"
	"github.com/throng-sim/throng/internal/contract"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

func (s *sim) expectRevision(number uint64) {
	s.t.Helper()
	s.until("every node to have the revision", func() bool {
		return !slices.ContainsFunc(s.processes(), func(p *process) bool {
			own, _ := p.core.Revision()
			return own != number || p.core.Status().Revision != number || p.boundary == nil || p.boundary.Revision != number
		})
	})
}

// stepUntil stops right after the event that makes something hold.
func (s *sim) stepUntil(what string, holds func() bool) {
	s.t.Helper()
	for end := s.elapsed + time.Minute; !holds(); s.step() {
		if s.elapsed > end {
			s.fail("waited in vain for %s", what)
		}
	}
}

func (s *sim) fillDisks(full bool) {
	for _, m := range s.machines {
		m.folder.full = full
	}
}

func TestARevisionTakesHoldAtOneTickWithoutHoldingTheWorldUp(t *testing.T) {
	s := running(t, 3, &toy{shards: 6})
	s.slowestBuild = 20 * time.Second
	stop, m := s.feed(), s.followers()[0]
	c := s.begin(m, s.revise(change{padding: 1 << 20}))
	tick, since, longest := m.process.boundary.Tick, s.elapsed, time.Duration(0)
	for ; !c.done && s.elapsed < 5*time.Minute; s.run(time.Millisecond) {
		if now := m.process.boundary.Tick; now != tick {
			tick, since, longest = now, s.elapsed, max(longest, s.elapsed-since)
		}
	}
	if c.err != nil || c.Revision != 2 || c.Tick != s.revisions[0].tick || !slices.Equal(c.Migrated, []contract.Migrated{{What: "are salted", Entities: 6}}) {
		s.fail("got revision %d after tick %d, %v and %v", c.Revision, c.Tick, c.Migrated, c.err)
	}
	if longest > 150*time.Millisecond {
		s.fail("there were %v between two ticks", longest)
	}
	s.expectRevision(2)
	s.until("the old revision and the draft to go", func() bool { return len(s.log.state.Earlier)+len(s.log.state.Drafts) == 0 })
	stop()
	s.conclude()
	s.expectRecoveries(0)
}

func TestAFailedRevisionLeavesTheWorldAsItWasAndSaysWhy(t *testing.T) {
	s := running(t, 3, &toy{shards: 6})
	stop := s.feed()
	for _, c := range []struct {
		flaw  flaw
		words []string
	}{
		{failsToBuild, []string{"the asset is missing"}},
		{failsInTheTrial, []string{"a field cannot be converted"}},
		{failsAtTheSwitch, []string{"passed its trial", "keeps revision 1", "a hook panicked"}},
		{buildsOtherwise, []string{"another world", "template"}},
	} {
		for _, node := range []string{"", "n2"} {
			_, err := s.try(s.machines[0], s.revise(change{flaw: c.flaw, node: node}))
			s.expectRefusal(err, append(c.words, node+": ")...)
		}
	}
	stop()
	s.expectRevision(1)
	s.conclude()
	s.expectRecoveries(0)
}

func TestATrialChangesNothing(t *testing.T) {
	s := running(t, 3, &toy{shards: 6})
	program := s.program(change{flaw: failsAtTheSwitch})
	s.do(s.machines[1], func(r *cluster.Request) { r.Try(1, program) })
	_, err := s.try(s.machines[1], func(r *cluster.Request) { r.Try(2, program) })
	s.expectRefusal(err, "made on revision 2", "has revision 1")
	s.expectRevision(1)
	s.conclude()
}

func TestOfTwoRevisionsAtOnceOnlyOneTakesHold(t *testing.T) {
	for _, other := range []int{0, 1} {
		s := running(t, 3, &toy{shards: 6})
		a, b := s.begin(s.machines[0], s.revise(change{})), s.begin(s.machines[other], s.revise(change{}))
		s.until("both to end", func() bool { return a.done && b.done })
		if a.err != nil {
			a, b = b, a
		}
		if a.err != nil || a.Revision != 2 {
			s.fail("neither took hold: %v", a.err)
		}
		s.expectRefusal(b.err, "revision 1", "again")
		s.expectRevision(2)
		s.conclude()
	}
}

func TestAKillAtEachStageOfARevisionChangesNoResult(t *testing.T) {
	for stage := range 4 {
		for _, victims := range []string{"follower", "leader", "all"} {
			s := running(t, 3, &toy{shards: 6})
			stop, via := s.feed(), s.followers()[0]
			killed := map[string][]*machine{"follower": s.followers()[1:], "leader": {s.log.leader.machine}, "all": s.machines}[victims]
			c := s.begin(via, s.revise(change{}))
			s.stepUntil("the stage", []func() bool{
				func() bool { return len(s.log.state.Drafts) > 0 },
				s.revising,
				func() bool { return len(s.revisions) > 0 },
				func() bool { return s.log.state.Checkpoint().ScenarioRevision == 2 },
			}[stage])
			for _, m := range killed {
				s.kill(m)
			}
			s.run(4 * time.Second)
			s.startAll()
			if victims != "all" {
				s.until("the revision", func() bool { return c.done })
				if c.err != nil {
					s.fail("a kill of the %s at stage %d gave %v", victims, stage, c.err)
				}
			}
			stop()
			s.conclude()
			// Only an undecided revision ends with the node that asked for it.
			s.expectRevision(map[bool]uint64{true: 1, false: 2}[victims == "all" && stage < 2])
		}
	}
}

func TestARevisionThatKillsItsNodesIsGivenUp(t *testing.T) {
	s := running(t, 3, &toy{shards: 6})
	s.every(100*time.Millisecond, s.startAll)
	_, err := s.try(s.log.leader.machine, s.revise(change{flaw: diesAtTheSwitch, node: s.followers()[0].name}))
	s.expectRefusal(err, "recover 3 times", "keeps revision 1")
	s.conclude()
}

func TestAReplayCrossesSeveralRevisionsAndTheirNumberIsBounded(t *testing.T) {
	s := running(t, 3, &toy{shards: 6})
	stop := s.feed()
	s.fillDisks(true)
	for i := range 32 {
		if i == 16 {
			s.do(s.machines[0], (*cluster.Request).Pause) // The rest follow one tick.
		}
		s.do(s.machines[i%3], s.revise(change{}))
	}
	_, err := s.try(s.machines[0], s.revise(change{}))
	s.expectRefusal(err, "32 earlier revisions", "checkpoints")
	for _, m := range s.machines {
		s.kill(m)
	}
	s.fillDisks(false)
	s.startAll()
	stop()
	s.conclude()
	s.expectRevision(33)
	s.do(s.machines[0], s.revise(change{}))
}

func TestARecoveryFallsBackOnACheckpointOfTheRevisionBefore(t *testing.T) {
	s := running(t, 3, &toy{shards: 6})
	s.do(s.machines[0], (*cluster.Request).Pause)
	s.do(s.machines[0], (*cluster.Request).Checkpoint)
	s.do(s.machines[0], s.revise(change{}))
	s.awaitHealth()
	if old, latest := s.log.state.Checkpoints[0], s.log.state.Checkpoint(); old.Tick != latest.Tick || old.ScenarioRevision > 1 || latest.ScenarioRevision != 2 {
		s.fail("the checkpoints are %v and %v", old, latest)
	}
	for _, m := range s.machines {
		s.damage(m, s.log.state.Checkpoint().Id)
	}
	s.kill(s.machines[1])
	s.start(s.machines[1])
	s.conclude()
	s.expectRevision(2)
}

func TestAHaltedWorldIsRevisedAtTheTickBefore(t *testing.T) {
	s := running(t, 3, &toy{shards: 6, panicAt: 40})
	stop, m := s.feed(), s.machines[2]
	s.awaitState(m, "halted")
	if r := s.do(m, s.revise(change{})); r.Tick != 39 {
		s.fail("it took hold after tick %d", r.Tick)
	}
	s.do(m, func(r *cluster.Request) { r.Resume([]string{"risky"}, nil) })
	s.kill(s.machines[0])
	stop()
	s.conclude()
}

func TestAHaltInTheReplayKeepsALaterRevisionForItsTick(t *testing.T) {
	model := &toy{shards: 6}
	s := running(t, 3, model)
	s.mayRewrite = true
	s.fillDisks(true)
	s.run(time.Second)
	m := s.machines[0]
	model.panicAt = s.do(m, s.revise(change{grows: 5})).Tick - 2
	s.kill(s.machines[1])
	s.fillDisks(false)
	s.start(s.machines[1])
	s.awaitState(m, "halted")
	s.start(s.addMachine())
	s.awaitHealth()
	_, err := s.try(m, s.revise(change{}))
	s.expectRefusal(err, "halted", "before revision 2")
	s.checkReport(s.do(m, (*cluster.Request).MakeReport).Report)
	model.panicAt = 0
	s.do(m, func(r *cluster.Request) { r.Resume(nil, nil) })
	s.expectRevision(2)
	s.conclude()
}

func TestMovesQuestionsAndCheckpointsKeepTheirOrderAroundARevision(t *testing.T) {
	s := running(t, 3, &toy{shards: 6})
	m := s.machines[0]
	s.do(m, (*cluster.Request).Pause)
	for i := range 6 {
		calls := []*call{s.begin(m, s.revise(change{}))}
		s.stepUntil("the switch", func() bool { return s.revising() || i%2 == 0 && len(s.log.state.Drafts) > 0 })
		if i == 2 {
			s.start(s.addMachine())
		}
		report := s.begin(s.machines[1], (*cluster.Request).MakeReport)
		calls = append(calls, report, s.begin(s.machines[2], (*cluster.Request).Checkpoint),
			s.begin(m, func(r *cluster.Request) { r.Move(0, s.machines[i%3].name) }))
		s.until("all to succeed", func() bool { return !slices.ContainsFunc(calls, func(c *call) bool { return !c.done || c.err != nil }) })
		s.checkReport(report.Report)
		s.until("the draft to go", func() bool { return len(s.log.state.Drafts) == 0 })
	}
	s.expectRevision(7)
	s.conclude()
	s.expectRecoveries(0)
}

func TestANodeThatWasAwayTakesTheLatestRevision(t *testing.T) {
	for _, folder := range []string{"kept", "unusable", "emptied"} {
		s := running(t, 3, &toy{shards: 6})
		away, via := s.followers()[0], s.followers()[1]
		s.terminate(away)
		// It never needs the revision between, whose asset it lacks.
		s.do(via, s.revise(change{flaw: failsToBuild, node: away.name, lasting: true}))
		s.do(via, s.revise(change{}))
		s.run(10 * time.Second)
		switch folder {
		case "unusable":
			away.folder.scenario = nil
		case "emptied":
			s.wipe(away)
		}
		s.start(away)
		s.expectRevision(3)
		s.conclude()
		if away.folder.lineage.GetNumber() != 3 || len(away.folder.lineage.Digests) != 2 {
			s.fail("a folder that was %s has %v", folder, away.folder.lineage)
		}
		s.expectRecoveries(0)
	}
}

func TestNodesThatAllLackTheirScenarioFindItInTheLog(t *testing.T) {
	s := running(t, 3, &toy{shards: 6})
	s.do(s.machines[0], s.revise(change{}))
	s.terminate(s.machines...)
	for _, m := range s.machines {
		m.folder.scenario = nil
	}
	s.startAll()
	s.conclude()
	s.expectRevision(2)
}

func TestANodeThatCannotBuildTheLatestRevisionStopsAndDisturbsNobody(t *testing.T) {
	s := running(t, 3, &toy{shards: 6})
	away := s.followers()[0]
	s.terminate(away)
	s.do(s.followers()[1], s.revise(change{flaw: failsToBuild, node: away.name, lasting: true}))
	s.mayFail = true
	s.start(away)
	s.until("it to stop", func() bool { return away.process == nil })
	if away.err == nil || !strings.Contains(away.err.Error(), "revision 2") || !strings.Contains(away.err.Error(), "the asset is missing") {
		s.fail("it stopped with %v", away.err)
	}
	s.conclude()
	s.expectRecoveries(0)
}

func TestTheLogKeepsItsVersionUntilARevision(t *testing.T) {
	s := running(t, 3, &toy{shards: 6})
	if s.log.state.Snapshot().Version != 1 || slices.ContainsFunc(s.log.entries, func(e *throngv1.LogEntry) bool { return e.Version != 1 }) {
		s.fail("the log has a version that the first release cannot read")
	}
	s.do(s.machines[0], s.revise(change{}))
	if s.log.state.Snapshot().Version != 2 {
		s.fail("an earlier release would misread the snapshot")
	}
}
