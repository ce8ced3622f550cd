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

func (m *machine) status() *throngv1.Status { return m.process.core.Status() }

func (s *sim) awaitState(m *machine, state string) {
	s.t.Helper()
	s.until("the state "+state, func() bool { return m.status().State == state })
}

func (s *sim) followers() []*machine {
	return slices.DeleteFunc(slices.Clone(s.machines), func(m *machine) bool { return m == s.log.leader.machine })
}

func (s *sim) expectRecoveries(n uint64) {
	s.t.Helper()
	if got := s.log.state.Recoveries; got != n {
		s.fail("there were %d recoveries, not %d", got, n)
	}
}

func TestAKillPausesTheWorldBriefly(t *testing.T) {
	for _, victim := range []string{"leader", "follower"} {
		s := running(t, 3, &toy{shards: 9})
		stop := s.feed()
		m, watcher := s.log.leader.machine, s.followers()[0]
		if victim == "follower" {
			m = s.followers()[1]
		}
		s.kill(m)
		tick := watcher.process.boundary.Tick
		if !s.within(100*time.Millisecond, func() bool { return watcher.status().State == "recovering" }) {
			s.fail("the world should be recovering from the loss of the %s", victim)
		}
		if !s.within(time.Second, func() bool { return watcher.process.boundary.Tick > tick+3 }) {
			s.fail("the world is still waiting for the %s", victim)
		}
		stop()
		s.conclude()
		s.expectRecoveries(1)
		if watcher.process.gaps > 0 || s.acknowledged == 0 {
			s.fail("an observer missed ticks, or no input was acknowledged")
		}
	}
}

func TestBatchesThatAreLostLateDoubledOrLargeChangeNothing(t *testing.T) {
	s := running(t, 3, &toy{shards: 6, padding: 5 << 20})
	s.loss, s.doubling, s.lateness = 0.1, 0.1, 0.03
	s.until("four large ticks", func() bool { return s.machines[0].process.boundary.Tick > 45 })
	s.loss = 0
	s.conclude()
	s.expectRecoveries(0)
	if s.machines[0].process.core.Counters().Exchange.Resends == 0 {
		t.Error("nothing was sent again")
	}
}

func TestAnEmptiedFolderJoinsAsANewNodeWithoutAVote(t *testing.T) {
	s := running(t, 3, &toy{shards: 6})
	m := s.machines[0]
	old := m.folder.id
	s.wipe(m)
	s.start(m)
	s.until("the new folder to get the log", func() bool {
		return slices.Contains(s.log.servers, cluster.Server{ID: m.folder.id, Role: cluster.Follower}) || s.log.votes(m.process)
	})
	if s.log.votes(m.process) || s.log.state.MemberByID(old) != nil {
		s.fail("it votes at once, or its old self is still a member")
	}
	s.conclude()
}

func TestNodesThatSeeAClusterNeverFoundAnother(t *testing.T) {
	s := newSim(t, 1, 3, &toy{shards: 6})
	s.expect = 2
	s.startAll()
	s.awaitHealth()
	s.wipe(s.machines[0])
	s.wipe(s.machines[1])
	s.startAll()
	s.run(time.Minute) // Bootstrap fails the test.
	if state := s.machines[2].status().State; state != "no-quorum" {
		s.fail("the node that is left says %s", state)
	}
}

func TestANodeThatRestartsPledgesOnce(t *testing.T) {
	s := newSim(t, 1, 3, &toy{shards: 6})
	s.start(s.machines[1])
	s.start(s.machines[2])
	s.run(3 * time.Second)
	s.kill(s.machines[2])
	s.start(s.machines[2])
	s.run(3 * time.Second)
	if s.log != nil {
		s.fail("two nodes have founded a cluster that expects three")
	}
	s.startAll()
	s.conclude()
}

func TestMoreNodesThanExpectedFoundOneCluster(t *testing.T) {
	for seed := range uint64(20) {
		s := newSim(t, seed, 5, &toy{shards: 6})
		s.expect, s.loss, s.lateness = 3, 0.2, 0.1
		for _, m := range s.machines {
			s.after(s.between(0, 400*time.Millisecond), nil, func() { s.start(m) })
			if other := pick(s, s.machines); other != m && seed%2 == 0 {
				s.cutBothWays(m, other)
			}
		}
		s.run(3 * time.Second)
		s.loss, s.lateness = 0, 0
		s.heal()
		s.conclude()
	}
}

func TestNodesThatFindNobodyAtFirstFormOneCluster(t *testing.T) {
	s := newSim(t, 1, 3, &toy{shards: 6})
	for _, m := range s.machines {
		s.isolate(m)
	}
	s.startAll()
	s.run(time.Minute)
	if m := s.machines[0]; m.status().State != "forming" || m.process.core.Ready() == nil || !strings.Contains(m.status().Detail, "waiting for 3 nodes") {
		s.fail("a node alone should be forming and unready")
	}
	s.heal()
	s.conclude()
}

func TestARestartedNodeIsListedOnce(t *testing.T) {
	s := running(t, 3, &toy{shards: 6})
	s.kill(s.machines[1])
	s.start(s.machines[1])
	s.conclude()
	for _, m := range s.machines {
		if nodes := m.status().Nodes; len(nodes) != 3 || !nodes[1].Alive || nodes[1].Shards != 2 {
			s.fail("%s lists %v", m.name, nodes)
		}
	}
}

func TestASecondNodeWithATakenNameIsRefused(t *testing.T) {
	s := running(t, 3, &toy{shards: 6})
	twin := s.addMachine()
	twin.name, s.mayFail = "n2", true
	s.start(twin)
	s.until("the refusal", func() bool { return twin.process == nil })
	if !strings.Contains(twin.err.Error(), "already named n2") || twin.folder.clusterID != "" {
		s.fail("it ended with %v", twin.err)
	}
	s.conclude()
	s.expectRecoveries(0)
}

func TestAMinorityAcknowledgesNothingAndHealsAfterBeingForgotten(t *testing.T) {
	s := running(t, 3, &toy{shards: 6})
	m := s.log.leader.machine
	s.isolate(m)
	s.submit(m.process)
	s.awaitState(m, "no-quorum")
	if _, err := s.try(m, (*cluster.Request).Pause); !errors.Is(err, cluster.ErrNoQuorum) {
		s.fail("a command gave %v", err)
	}
	s.run(3 * time.Minute)
	if s.acknowledged > 0 || m.process.core.Ready() == nil {
		s.fail("the minority acknowledged an input, or is ready")
	}
	s.heal()
	s.conclude()
	if s.acknowledged != 1 {
		s.fail("the input that was accepted has no receipt")
	}
}

func TestOneCutLinkEvictsOneEndAfterAGraceThatDoubles(t *testing.T) {
	s := running(t, 3, &toy{shards: 6})
	ends := s.followers()
	var waits []time.Duration
	for n := range uint64(3) {
		s.cutBothWays(ends[0], ends[1])
		began := s.now
		s.until("an eviction", func() bool { return s.log.state.Recoveries > n })
		waits = append(waits, s.now.Sub(began))
		s.run(5 * time.Second)
		if peers := s.log.state.Layout.Peers; len(peers) != 2 || s.log.leader.core.Status().State != "running" {
			s.fail("the peers are %v", peers)
		}
		s.heal()
		s.awaitHealth()
	}
	if waits[0] > 2*cluster.Grace || waits[1] < 2*cluster.Grace || waits[2] < 4*cluster.Grace {
		s.fail("the leader waited %v", waits)
	}
	s.conclude()
	s.expectRecoveries(3)
}

func TestALinkThatLosesOnlyBatchesIsFoundToo(t *testing.T) {
	s := running(t, 3, &toy{shards: 6})
	ends := s.followers()
	s.drop = func(from, to *machine, m *throngv1.ClusterMessage) bool {
		return from == ends[0] && to == ends[1] && m.GetPart() != nil
	}
	s.until("an eviction", func() bool { return s.log.state.Recoveries > 0 })
	s.drop = nil
	s.conclude()
}

func TestSlowTicksEvictNobody(t *testing.T) {
	s := running(t, 3, &toy{shards: 6})
	s.slowest = 15 * time.Second
	s.run(5 * time.Minute)
	if status := s.machines[0].status(); status.TickTimes.LagTicks > 4 || status.Tick < 10 {
		s.fail("the log ran ahead of the world")
	}
	s.slowest = time.Millisecond
	s.conclude()
	s.expectRecoveries(0)
}

func TestALossIsCompleteOnlyWithTwoCopiesOnTheRest(t *testing.T) {
	s := running(t, 3, &toy{shards: 6})
	a, b, c := s.machines[0], s.machines[1], s.machines[2]
	b.folder.full = true
	s.kill(c)
	s.until("the failed checkpoint", func() bool {
		return s.log.state.Recoveries == 1 && strings.Contains(a.status().CheckpointError, "no space")
	})
	removal := s.begin(a, func(r *cluster.Request) { r.Remove(c.name) })
	s.run(20 * time.Second)
	if status := a.status(); !status.Degraded || status.State != "running" || removal.done {
		s.fail("with one copy, the world should run degraded and the removal wait")
	}
	b.folder.full = false
	s.until("the removal", func() bool { return removal.done })
	if status := a.status(); removal.err != nil || status.Degraded || status.Checkpoint.Copies != 2 || len(status.Nodes) != 2 {
		s.fail("the removal gave %v", removal.err)
	}
	s.conclude()
}

func TestTheWorldWaitsForAShardWithoutACopyAndNamesIt(t *testing.T) {
	s := running(t, 5, &toy{shards: 5})
	s.run(10 * time.Second)
	s.kill(s.machines[0])
	s.kill(s.machines[1])
	s.run(30 * time.Second)
	if status := s.machines[4].status(); status.State != "recovering" || !slices.Equal(status.MissingShards, []uint32{0}) {
		s.fail("the world should wait for shard 0")
	}
	s.start(s.machines[1])
	s.conclude()
}

func TestADamagedCheckpointGivesWayToTheOtherCopyOrTheOneBefore(t *testing.T) {
	for _, damaged := range []int{1, 3} {
		s := running(t, 3, &toy{shards: 6})
		s.run(7 * time.Second)
		s.until("no pending checkpoint", func() bool { return s.log.state.PendingCheckpoint == nil })
		older, latest := s.log.state.Checkpoints[0], s.log.state.Checkpoints[1]
		for i, m := range s.machines {
			s.kill(m)
			if i < damaged {
				s.damage(m, latest.Id)
			}
		}
		s.startAll()
		s.conclude()
		if want := map[int]uint64{1: latest.Id, 3: older.Id}[damaged]; s.log.state.Start.Base.Id != want {
			s.fail("with %d disks damaged, it started from checkpoint %d, not %d", damaged, s.log.state.Start.Base.Id, want)
		}
	}
}

func TestAShardGetsAnOwnerWhenItsMoveNeverArrives(t *testing.T) {
	s := running(t, 3, &toy{shards: 6})
	a, c := s.machines[0], s.machines[2]
	s.do(a, (*cluster.Request).Pause)
	s.drop = func(_, to *machine, m *throngv1.ClusterMessage) bool { return to == c && m.GetPart() != nil }
	move := s.begin(a, func(r *cluster.Request) { r.Move(0, c.name) })
	s.until("the shard to leave", func() bool { return len(a.process.host.Loads()) == 1 })
	s.kill(c)
	s.until("the move to fail", func() bool { return move.done })
	if !errors.Is(move.err, cluster.ErrRefused) || a.status().Shards[0].Node == c.name {
		s.fail("the move gave %v", move.err)
	}
	s.conclude()
}

func TestGrowingToFiveAndShrinkingToThreeSurvivesAnotherKill(t *testing.T) {
	s := running(t, 3, &toy{shards: 10})
	stop := s.feed()
	s.start(s.addMachine())
	s.start(s.addMachine())
	s.awaitHealth()
	for _, n := range s.machines[0].status().Nodes {
		if n.Shards != 2 || !n.Voter {
			s.fail("%v lacks its share", n)
		}
	}
	leader := s.log.leader.machine
	for _, m := range []*machine{leader, s.followers()[0]} {
		s.do(m, func(r *cluster.Request) { r.Remove(m.name) })
		s.run(3 * time.Second)
		if s.log.state.Member(m.name) != nil || m.process.core.Ready() == nil {
			s.fail("%s is back", m.name)
		}
		s.terminate(m)
	}
	s.expectRecoveries(0)
	s.kill(s.log.leader.machine)
	stop()
	s.conclude()
}

func TestASixthNodeFollowsAndTakesADeadVotersPlace(t *testing.T) {
	s := running(t, 6, &toy{shards: 6})
	voter := s.machines[slices.IndexFunc(s.machines, func(m *machine) bool { return s.log.votes(m.process) })]
	s.kill(voter)
	s.conclude()
}
