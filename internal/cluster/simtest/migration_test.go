package simtest

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/throng-sim/throng/internal/cluster"
	"github.com/throng-sim/throng/internal/cluster/ticklog"
	"github.com/throng-sim/throng/internal/contract"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

// tickRun is under which schema, and in which history, a tick was last run.
type tickRun struct {
	changed bool
	history uint64
}

// Begin checks that no tick is run under two schemas unless the history says so.
func (h flawedHost) Begin(tick contract.Tick) (contract.Round, error) {
	p, holds := h.p, len(h.Loads()) > 0
	if holds && tick.Idle {
		p.fail("%s is idle and has shards", p.name)
	}
	// A tick that has halted was never finished, so another build may run it.
	model, _ := p.model.(*toy)
	// A node that has yet to hear of its eviction is still in the history before.
	evicted := ticklog.PeerIndex(p.log.state.Layout, p.boot) < 0
	if now := (tickRun{p.build == changedBuild, p.log.state.History}); holds && !evicted && p.migrate && tick.Number != model.panicAt {
		if last, ran := p.ran[tick.Number]; ran && last.changed != now.changed && last.history == now.history {
			p.fail("%s runs tick %d under another schema than before, in the same history", p.name, tick.Number)
		} else if !ran || last.changed != now.changed {
			p.ran[tick.Number] = now
		}
	}
	return h.Host.Begin(tick)
}

func (h flawedHost) Load(shard int, state []byte) error {
	if h.p.machine.flaw == failsAtTheSwitch && h.p.log.state.Migration != nil {
		return errors.New("a hook has failed")
	}
	return h.Host.Load(shard, state)
}

// migrating returns a running cluster whose nodes have --migrate.
func migrating(t *testing.T, nodes int, m model) *sim {
	s := newSim(t, 1, nodes, m)
	s.migrate = true
	s.startAll()
	s.awaitHealth()
	return s
}

func (s *sim) restartAs(build string, m *machine) {
	s.t.Helper()
	s.terminate(m)
	m.build = build
	s.start(m)
}

// replace restarts machines under a build, each when the one before is ready.
func (s *sim) replace(build string, machines ...*machine) {
	s.t.Helper()
	for _, m := range machines {
		s.restartAs(build, m)
		s.until("readiness", func() bool { return m.process.core.Ready() == nil })
	}
}

func (s *sim) isChanged() bool { return len(s.log.state.ParsedSchema().Elements) > 0 }
func (s *sim) holding() bool   { return s.log.state.Migration != nil }
func (s *sim) loading() bool   { return s.log.state.Migration.GetLoading() }

// expectWorld checks which schema the world has, that all nodes serve it, and which nodes hold its shards.
func (s *sim) expectWorld(changed bool, holders ...*machine) {
	s.t.Helper()
	s.awaitHealth()
	for _, m := range s.machines {
		p := m.process
		if p == nil {
			continue
		}
		_, served := p.core.Revision()
		if s.isChanged() != changed || len(served.Schema().Elements) > 0 != changed || len(p.boundary.Program.Schema().Elements) > 0 != changed {
			s.fail("%s has the wrong schema; it should be changed: %v", m.name, changed)
		}
		if len(p.host.Loads()) > 0 != slices.Contains(holders, m) {
			s.fail("%s has %d shards", m.name, len(p.host.Loads()))
		}
	}
}

func (m *machine) own() *throngv1.NodeStatus {
	nodes := m.status().Nodes
	return nodes[slices.IndexFunc(nodes, func(n *throngv1.NodeStatus) bool { return n.Name == m.name })]
}

func TestAStagedNodeVotesAndServesAndHoldsNoShard(t *testing.T) {
	s := migrating(t, 3, &toy{shards: 6})
	stop, staged := s.feed(), s.machines[2]
	s.replace(changedBuild, staged)
	s.run(30 * time.Second)
	s.expectWorld(false, s.machines[:2]...)
	if n := staged.own(); !n.Staged || !n.Voter || !strings.Contains(staged.status().Detail, "staged") {
		s.fail("it is %v", n)
	}
	s.checkReport(s.do(staged, (*cluster.Request).MakeReport).Report)
	_, err := s.try(staged, func(r *cluster.Request) { r.Move(0, staged.name) })
	s.expectRefusal(err, "another schema")
	_, err = s.try(s.machines[0], s.revise(change{}))
	s.expectRefusal(err, staged.name, "rollout")

	// While an old node restarts, the staged one is as many as the others that run, and must not take the world.
	s.terminate(s.machines[1])
	s.run(10 * time.Second)
	s.start(s.machines[1])
	s.replace("first", staged)
	stop()
	s.expectWorld(false, s.machines...)
	s.conclude()
	s.expectRecoveries(0)
}

func TestARolloutMigratesAtOneBoundaryAndAnotherGoesBack(t *testing.T) {
	for _, nodes := range []int{3, 4, 5} {
		s := migrating(t, nodes, &toy{shards: 10})
		s.do(s.machines[0], s.revise(change{}))
		stop, half := s.feed(), (nodes+1)/2
		s.replace(changedBuild, s.machines[:half]...)
		s.expectWorld(true, s.machines[:half]...)

		// The old nodes restart as they are, and are no reason to go back.
		s.replace("first", s.machines[half:]...)
		s.run(20 * time.Second)
		s.expectWorld(true, s.machines[:half]...)
		if n := s.machines[half].own(); !n.Outdated || n.Staged {
			s.fail("an old node is %v", n)
		}
		s.replace(changedBuild, s.machines[half:]...)
		s.expectWorld(true, s.machines...)
		s.do(s.machines[0], s.revise(change{}))

		s.replace("first", s.machines...)
		s.expectWorld(false, s.machines...)
		stop()
		s.conclude()
		s.expectRecoveries(0)
	}
}

func TestAMigrationHoldsTheWorldBrieflyAndKeepsNodesWithoutTheFlag(t *testing.T) {
	s := running(t, 3, &toy{shards: 6})
	s.migrate = true
	old := s.machines[0]
	s.replace(changedBuild, s.machines[2])
	s.restartAs(changedBuild, s.machines[1])
	s.stepUntil("the hold", s.holding)
	began, sealed := s.elapsed, s.log.state.Sealed
	s.stepUntil("the next tick", func() bool { return old.process.boundary.Tick > sealed })
	if took := s.elapsed - began; took > 600*time.Millisecond || s.log.state.MigratedAt != sealed {
		s.fail("it took %v, after tick %d", took, s.log.state.MigratedAt)
	}
	s.expectWorld(true, s.machines[1:]...)
	s.terminate(old)

	// A newcomer without the flag reads of the old schema on its way through the log.
	s.migrate, old.build = false, changedBuild
	s.wipe(old)
	s.start(old)
	s.expectWorld(true, s.machines...)
	s.conclude()
}

func TestAPausedOrHaltedWorldMigrates(t *testing.T) {
	for _, model := range []*toy{{shards: 6}, {shards: 6, panicAt: 40}} {
		s := migrating(t, 3, model)
		m := s.machines[0]
		if model.panicAt > 0 {
			s.awaitState(m, "halted")
		}
		tick := s.do(m, (*cluster.Request).Pause).Tick
		s.submit(m.process)
		s.replace(changedBuild, s.machines[1:]...)
		s.expectWorld(true, s.machines[1:]...)
		if status := m.status(); status.Tick != tick || status.State == "running" {
			s.fail("the world has moved")
		}
		s.do(m, func(r *cluster.Request) { r.Resume([]string{"risky"}, nil) })
		s.conclude()
	}
}

func TestAFailedMigrationLeavesTheWorldAsItWasAndSaysWhy(t *testing.T) {
	for f, words := range map[flaw]string{failsInTheTrial: "a field cannot be converted", failsAtTheSwitch: "a hook has failed"} {
		s := migrating(t, 3, &toy{shards: 6})
		stop, old, flawed := s.feed(), s.machines[0], s.machines[1]
		s.replace(changedBuild, s.machines[2])
		flawed.flaw = f
		s.restartAs(changedBuild, flawed)
		s.until("the failure", func() bool { return strings.Contains(old.status().Detail, words) })
		sealed := s.log.state.Sealed
		s.run(3 * time.Second)
		if s.isChanged() || s.log.state.Sealed < sealed+20 || flawed.process.core.Ready() == nil || len(old.process.host.Loads()) != 6 {
			s.fail("the world should run on the old node, and %s should not be ready", flawed.name)
		}
		flawed.flaw = sound
		s.until("another try", s.isChanged)
		stop()
		s.conclude()
		s.expectRecoveries(0)
	}
}

func TestTheFirstNodeOnTheWayBackIsReadyOnlyOnceItHasTriedIt(t *testing.T) {
	s := migrating(t, 3, &toy{shards: 6})
	old := s.machines[2]
	old.flaw = failsInTheTrial
	s.replace(changedBuild, s.machines[:2]...)
	s.expectWorld(true, s.machines[:2]...) // A node that the world has left behind tries nothing, and stays ready.
	s.restartAs("first", old)
	s.until("the failure", func() bool { return strings.Contains(s.machines[0].status().Detail, "a field cannot be converted") })
	if old.process.core.Ready() == nil {
		s.fail("%s is ready", old.name)
	}
	old.flaw = sound
	s.expectWorld(true, s.machines[:2]...)
	s.conclude()
}

func TestAKillAtEachStageOfAMigrationLosesNothing(t *testing.T) {
	for stage := range 4 {
		for _, victims := range [][]int{{0}, {1}, {2}, {0, 1, 2}} {
			s := migrating(t, 3, &toy{shards: 6})
			stop := s.feed()
			s.replace(changedBuild, s.machines[2])
			s.restartAs(changedBuild, s.machines[1])
			s.stepUntil("the stage", []func() bool{func() bool { return len(s.log.state.Layout.Peers) == 3 }, s.holding, s.loading, s.isChanged}[stage])
			for _, i := range victims {
				s.kill(s.machines[i])
			}
			s.run(10 * time.Second)
			s.startAll()
			s.until("the migration", s.isChanged)
			stop()
			s.expectWorld(true, s.machines[1:]...)
			s.conclude()
		}
	}
}

func TestTicksAreReplayedUnderAnotherSchemaOnlyAsALastResort(t *testing.T) {
	s := migrating(t, 3, &toy{shards: 6})
	old := s.machines[0]
	s.replace(changedBuild, s.machines[2])
	s.terminate(s.machines[1])
	s.run(700 * time.Millisecond)
	s.kill(old)
	s.machines[1].build = changedBuild
	s.start(s.machines[1])
	s.run(50 * time.Second)
	if s.isChanged() || !strings.Contains(s.machines[2].status().Detail, "no living node has the world's schema") {
		s.fail("the world should wait for %s", old.name)
	}
	s.mayRewrite = true
	s.expectWorld(true, s.machines[1:]...)
	if s.log.state.History != 2 {
		s.fail("the history is %d", s.log.state.History)
	}
	s.conclude()
}

func TestStagedNodesGetShardsWhenTheLastOldNodeComesBackAsOneOfThem(t *testing.T) {
	s := migrating(t, 3, &toy{shards: 6})
	old := s.machines[0]
	s.replace(changedBuild, s.machines[2])
	s.terminate(s.machines[1])
	s.machines[1].build = changedBuild
	s.start(s.machines[1])
	s.until("two staged nodes", func() bool { return s.log.state.Peer(s.machines[1].name) != nil })
	s.kill(old)
	old.build, s.mayRewrite = changedBuild, true
	s.start(old)
	s.expectWorld(true, s.machines...)
}

func TestAFallbackAcrossAMigrationRaisesTheHistory(t *testing.T) {
	s := migrating(t, 3, &toy{shards: 6})
	s.replace(changedBuild, s.machines[2])
	s.restartAs(changedBuild, s.machines[1])
	s.stepUntil("the migration", s.isChanged)
	s.mayRewrite = true
	for _, m := range s.machines {
		s.damage(m, s.log.state.Checkpoint().Id)
	}
	s.kill(s.machines[1])
	s.start(s.machines[1])
	s.conclude()
	if s.log.state.History != 2 {
		s.fail("the history is %d", s.log.state.History)
	}
}

func TestTheLastOldNodeLeavesNothingToReplay(t *testing.T) {
	s := migrating(t, 3, &toy{shards: 6})
	stop := s.feed()
	s.replace(changedBuild, s.machines[2])
	s.restartAs(changedBuild, s.machines[1])
	s.restartAs(changedBuild, s.machines[0])
	stop()
	s.expectWorld(true, s.machines...)
	s.conclude()
	s.expectRecoveries(0)
}

func TestAnInputThatAStagedNodeTookBeforeItKnewTheWorldBringsItsLayouts(t *testing.T) {
	s := migrating(t, 3, &toy{shards: 6})
	s.do(s.machines[0], (*cluster.Request).Pause)
	m := s.machines[2]
	s.restartAs(changedBuild, m)
	spawn := &throngv1.Input{Kind: &throngv1.Input_Spawn{Spawn: &throngv1.SpawnInput{Fragments: []*throngv1.FragmentValue{{Name: "armour"}}}}}
	if err := m.process.core.Submit(&throngv1.LogSubmission{Input: spawn, Packing: s.model.world(changedBuild).Schema().Packing().Id}, nil); err != nil {
		s.fail("%v", err)
	}
	next := s.log.state.Sealed + 1
	s.until("the input", func() bool { return len(s.log.state.Inputs(next)) > 0 })
	if layouts := s.log.state.Inputs(next)[0].Layouts; len(layouts) != 1 || len(layouts[0]) == 0 {
		s.fail("it has the layouts %q", layouts)
	}
}

func TestANewWorldWaitsForOneSchemaAndSaysSo(t *testing.T) {
	s := newSim(t, 1, 3, &toy{shards: 6})
	s.migrate, s.machines[2].build = true, changedBuild
	s.startAll()
	s.until("the reason", func() bool { return strings.Contains(s.machines[0].status().Detail, "different schemas") })
	s.replace("first", s.machines[2])
	s.conclude()
}

func TestARunEndsWithItsReportOnAStagedNode(t *testing.T) {
	s := migrating(t, 3, &toy{shards: 6, endAt: 200})
	s.replace(changedBuild, s.machines[2])
	s.until("the end", func() bool { return len(s.processes()) == 0 })
	for _, m := range s.machines {
		if m.report == nil || m.report.Tick != 200 {
			s.fail("%s ended with %v", m.name, m.report)
		}
		s.checkReport(*m.report)
	}
}

// rollOut replaces some nodes with a build of the other schema, and often has the next fault meet the migration.
func (c *chaos) rollOut() {
	build := changedBuild
	if c.isChanged() {
		build = "first"
	}
	// Replays under two builds raise the history. Begin checks that it does rise.
	c.mayRewrite = true
	for _, m := range slices.Clone(c.machines) {
		if m.process == nil || m.build == build || c.chance(0.15) {
			continue
		}
		c.note("replace %s with build %s", m.name, build)
		m.build = build
		c.leave(m)
		p := m.process
		c.within(8*time.Second, func() bool {
			return c.holding() || m.process != nil && m.process != p && m.process.core.Ready() == nil
		})
		if all := c.processes(); c.holding() && len(all) > 0 {
			c.run(c.between(0, 300*time.Millisecond))
			if all = c.processes(); len(all) > 0 {
				c.injectFault(pick(c.sim, all).machine)
			}
			return
		}
	}
}
