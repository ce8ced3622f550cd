package simtest

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/throng-sim/throng/internal/cluster"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

// command is a call, and the process that it was given to.
type command struct {
	*call
	via *process
}

func (c command) pending() bool { return !c.done && !c.via.dead }

// removing reports whether a removal is under way, or may yet begin.
func (c *chaos) removing() bool {
	return slices.ContainsFunc(c.removals, command.pending) ||
		slices.ContainsFunc(c.log.state.Members, (*throngv1.LogMember).GetRemoving)
}

// blunder drains or removes up to three nodes at once, dead or alive, each through any node.
func (c *chaos) blunder(m *machine) {
	for range 1 + c.rand.IntN(3) {
		via, name := pick(c.sim, c.processes()), m.name
		if c.chance(0.5) {
			c.note("drain %s through %s", name, via.name)
			c.drains = append(c.drains, command{c.begin(via.machine, func(r *cluster.Request) { r.Drain(name) }), via})
		} else {
			c.note("remove %s through %s", name, via.name)
			c.removals = append(c.removals, command{c.begin(via.machine, func(r *cluster.Request) { r.Remove(name) }), via})
		}
		m = pick(c.sim, c.machines)
	}
}

// blunderAfterALoss destroys a folder, and names the wrong node. Only a cluster that keeps its quorum can admit the new folder.
func (c *chaos) blunderAfterALoss(m *machine) {
	if len(c.machines) < 3 || !c.within(3*time.Second, c.canLoseData) || m.process == nil {
		return
	}
	c.note("wipe %s", m.name)
	c.wipe(m)
	c.run(pick(c.sim, []time.Duration{0, 50 * time.Millisecond, 1500 * time.Millisecond}))
	if all := c.processes(); len(all) > 0 {
		c.blunder(pick(c.sim, all).machine)
	}
	c.restart(m)
}

func (s *sim) expectRefusal(err error, words ...string) {
	s.t.Helper()
	if !errors.Is(err, cluster.ErrRefused) || slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(err.Error(), word) }) {
		s.fail("got %v, not a refusal with %q", err, words)
	}
}

func TestARemovalThatWouldLoseTheQuorumIsRefusedHoweverSoonItComes(t *testing.T) {
	for _, wait := range []time.Duration{0, 500 * time.Millisecond, 10 * time.Second} {
		for _, drained := range []bool{false, true} {
			s := running(t, 3, &toy{shards: 6})
			leader, wrong, lost := s.log.leader.machine, s.followers()[0], s.followers()[1]
			if drained {
				s.do(leader, func(r *cluster.Request) { r.Drain(wrong.name) })
			}
			s.wipe(lost)
			s.run(wait)
			_, err := s.try(leader, func(r *cluster.Request) { r.Remove(wrong.name) })
			s.expectRefusal(err, "removing "+wrong.name+" would lose the quorum", lost.name)
			s.do(leader, func(r *cluster.Request) { r.Remove(lost.name) })
			s.do(leader, func(r *cluster.Request) { r.Move(0, wrong.name) }) // It ends the drain.
			s.conclude()
		}
	}
}

// A node that has just started can vote before the leader has heard its heartbeat.
func TestANodeThatSeemsDeadIsNotRemovedIfTheQuorumNeedsIt(t *testing.T) {
	for offset := range time.Duration(20) {
		s := running(t, 3, &toy{shards: 6})
		leader, wrong, lost := s.log.leader.machine, s.followers()[0], s.followers()[1]
		s.wipe(lost)
		s.begin(leader, func(r *cluster.Request) { r.Remove(wrong.name) })
		s.run(500 * time.Millisecond)
		s.start(lost) // It has the old process evicted at once.
		s.until("a recovery", func() bool { return s.log.state.Peer(lost.name) == nil })
		s.kill(lost)
		s.until("the node has no shards", func() bool { return s.log.state.Peer(wrong.name) == nil })
		s.kill(wrong)
		s.run(3*time.Second + offset*13*time.Millisecond)
		s.start(wrong)
		s.until("the removal is called off", func() bool {
			m := s.log.state.Member(wrong.name)
			if m == nil {
				s.fail("%s was removed, and the quorum with it", wrong.name)
			}
			return !m.GetRemoving()
		})
	}
}

func TestOfTwoRemovalsThatRaceOnlyTheSafeOnePasses(t *testing.T) {
	s := running(t, 4, &toy{shards: 6})
	f := s.followers()
	s.wipe(f[2])
	s.awaitHealth()
	a := s.begin(f[0], func(r *cluster.Request) { r.Remove(f[0].name) })
	b := s.begin(f[1], func(r *cluster.Request) { r.Remove(f[1].name) })
	s.until("both commands", func() bool { return a.done && b.done })
	s.expectRefusal(errors.Join(a.err, b.err), "would lose the quorum", f[2].name)
	s.run(5 * time.Second)
	if len(s.log.state.Members) != 3 || s.log.leader.core.Status().State != "running" {
		s.fail("the members are %v", s.log.state.Members)
	}
}

func TestTheLastCopyCannotBeRemoved(t *testing.T) {
	s := running(t, 5, &toy{shards: 5})
	s.run(10 * time.Second)
	s.kill(s.machines[0])
	s.kill(s.machines[1])
	s.run(10 * time.Second)
	_, err := s.try(s.machines[4], func(r *cluster.Request) { r.Remove("n2") })
	s.expectRefusal(err, "removing n2 would lose the last copy of shards [0]")
	s.start(s.machines[1])
	s.conclude()
}

func TestADrainNeedsALiveNodeForTheShards(t *testing.T) {
	s := running(t, 3, &toy{shards: 6})
	leader, f := s.log.leader.machine, s.followers()
	s.do(leader, func(r *cluster.Request) { r.Drain(f[0].name) })
	s.kill(f[1])
	s.run(1200 * time.Millisecond)
	_, err := s.try(leader, func(r *cluster.Request) { r.Drain(leader.name) })
	s.expectRefusal(err, "no other node can take the shards of "+leader.name, f[1].name)
}

func TestWithTwoOfThreeDrainedTheWorldIsDegradedAndSurvivesTheThird(t *testing.T) {
	s := running(t, 3, &toy{shards: 6})
	a := s.machines[0]
	s.do(a, func(r *cluster.Request) { r.Drain("n1") })
	s.do(a, func(r *cluster.Request) { r.Drain("n2") })
	s.run(10 * time.Second)
	if !a.status().Degraded {
		s.fail("with one copy on the nodes that stay, the world should be degraded")
	}
	tick := a.status().Tick
	s.wipe(s.machines[2])
	s.until("more ticks", func() bool { return a.status().Tick > tick+20 })
}

func TestANodeIsDrainedOnlyOnceTheOthersHaveItsShardsAndCopies(t *testing.T) {
	s := running(t, 3, &toy{shards: 6})
	a := s.machines[0]
	s.begin(a, func(r *cluster.Request) { r.Drain("n2") })
	s.until("the drain to begin", func() bool { return a.status().Nodes[1].Draining })
	if n := a.status().Nodes[1]; n.Drained {
		s.fail("the drain has just begun, and the node is %v", n)
	}
	s.until("the drain to end", func() bool { return a.status().Nodes[1].Drained })
	if status := a.status(); status.Nodes[1].Shards > 0 || status.Checkpoint.GetCopies() < 2 || status.Nodes[0].Drained || status.Nodes[2].Drained {
		s.fail("the status is %v", status)
	}
}

func TestACleanStopAndStartIsNoRecovery(t *testing.T) {
	for _, nodes := range []int{1, 3} {
		for _, together := range []bool{true, false} {
			s := running(t, nodes, &toy{shards: 6})
			if together {
				s.terminate(s.machines...)
			} else {
				for _, m := range s.machines {
					s.terminate(m)
				}
			}
			s.startAll()
			s.conclude()
			s.expectRecoveries(0)
			if n := s.machines[0].process.core.Counters().Recoveries; n > 0 {
				s.fail("the node counts %d recoveries", n)
			}
			// A crash counts, even if the pause has left nothing to replay.
			s.kill(s.machines[0])
			s.startAll()
			s.conclude()
			s.expectRecoveries(1)
		}
	}
}
