package simtest

import (
	"slices"
	"testing"
	"time"

	"github.com/throng-sim/throng/internal/cluster"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

// neighbours returns a cluster of a square number of nodes, with one shard each.
func neighbours(t *testing.T, side int) *sim {
	s := newSim(t, 1, side*side, &toy{shards: side * side, columns: side})
	s.configure = func(_ *machine, cfg *cluster.Config) { cfg.CheckpointEvery = 10 * time.Second }
	s.startAll()
	s.until("a checkpoint", func() bool { return s.log != nil && s.log.state.Checkpoint() != nil })
	return s
}

// longestWait returns the longest that a node has stood at one tick, from a fault on.
func (s *sim) longestWait(d time.Duration, fault func()) (longest time.Duration) {
	fault()
	all := slices.DeleteFunc(s.processes(), (*process).frozen)
	ticks, since := make([]uint64, len(all)), slices.Repeat([]time.Duration{s.elapsed}, len(all))
	for end := s.elapsed + d; s.elapsed < end; s.run(2 * time.Millisecond) {
		for i, p := range all {
			if p.boundary.Tick != ticks[i] {
				ticks[i], since[i] = p.boundary.Tick, s.elapsed
			}
			longest = max(longest, s.elapsed-since[i])
		}
	}
	return longest
}

func TestMessagesGrowWithTheMail(t *testing.T) {
	sides := []int{10}
	if *seeds != 0 {
		sides = []int{3, 5, 7, 10, 16}
	}
	for _, side := range sides {
		s, nodes := neighbours(t, side), side*side
		s.run(time.Second)
		sent := map[*machine]int{}
		s.drop = func(from, _ *machine, _ *throngv1.ClusterMessage) bool {
			sent[from]++
			return false
		}
		before, from := s.messages, s.log.state.Sealed
		s.run(3 * time.Second)
		ticks := float64(s.log.state.Sealed - from)
		perTick := float64(s.messages-before) / ticks
		t.Logf("%d nodes: %.0f messages a tick, and %.0f from the leader, at 10 ticks a second with a second round in every third",
			nodes, perTick, float64(sent[s.log.leader.machine])/ticks)
		if perTick > float64(25*nodes) || ticks < 29 || s.log.state.Epoch != 1 {
			t.Errorf("%d nodes send %.0f messages a tick, in %v ticks", nodes, perTick, ticks)
		}
	}
}

func TestTheMostNodesRunAndSurviveAKill(t *testing.T) {
	side := 16
	if raceDetector || testing.Short() {
		side = 6
	}
	s := neighbours(t, side)
	s.kill(s.log.leader.machine)
	from := s.log.state.Sealed
	s.until("more ticks", func() bool { return s.machines[len(s.machines)-1].process.boundary.Tick > from+3 })
	if state := s.log.state; state.Epoch != 2 || len(state.Layout.Peers) != side*side-1 || len(s.log.servers) > cluster.MaxVoters {
		s.fail("epoch %d has %d peers, and the log %d servers", state.Epoch, len(state.Layout.Peers), len(s.log.servers))
	}
}

func TestThreeNodesTakeOneTripARound(t *testing.T) {
	s := newSim(t, 1, 3, &toy{shards: 6})
	s.delay, s.slowest = 10*time.Millisecond, 100*time.Microsecond
	s.startAll()
	s.awaitHealth()
	before := s.log.leader.core.Counters()
	s.run(6 * time.Second)
	after := s.log.leader.core.Counters()
	// The leader starts a tick one trip before the others, and every third tick has a second round.
	if mean := (after.TickTime - before.TickTime) / time.Duration(after.Ticks-before.Ticks); mean > 28*time.Millisecond {
		s.fail("at a round trip of 20 ms, a tick takes %v", mean)
	}
}

func TestAFailureIsNoticedSoon(t *testing.T) {
	for _, c := range []struct {
		name           string
		leader, silent bool
		limit          time.Duration
	}{
		{"a follower dies", false, false, 350 * time.Millisecond},
		{"the leader dies", true, false, 400 * time.Millisecond},
		{"a follower goes silent", false, true, 1100 * time.Millisecond},
		{"the leader goes silent", true, true, 1200 * time.Millisecond},
	} {
		for _, nodes := range []int{3, 20} {
			s := newSim(t, 1, nodes, &toy{shards: 20})
			s.slowest = 100 * time.Microsecond
			s.startAll()
			s.awaitHealth()
			s.run(11 * time.Second)
			m := s.log.leader.machine
			if !c.leader {
				m = s.machines[nodes-1]
			}
			wait := s.longestWait(5*time.Second, func() {
				if c.silent {
					s.freeze(m, time.Minute)
				} else {
					s.kill(m)
				}
			})
			if wait > c.limit || s.log.state.Epoch != 2 || len(s.log.state.Layout.Peers) != nodes-1 {
				t.Errorf("when %s among %d nodes, the world waits for %v, and is in epoch %d", c.name, nodes, wait, s.log.state.Epoch)
			}
		}
	}
}

func TestLossAndJitterEvictNobody(t *testing.T) {
	for _, nodes := range []int{3, 9} {
		s := running(t, nodes, &toy{shards: 9})
		s.loss, s.lateness = 0.01, 0.01
		s.run(time.Minute)
		if s.log.state.Epoch != 1 {
			s.fail("one of %d nodes was evicted", nodes)
		}
	}
}

func TestABrokenLinkAmongManyEvictsOneNodeOnce(t *testing.T) {
	s := neighbours(t, 4)
	layout := s.log.state.Layout
	a, b := s.byBoot[layout.Peers[layout.Owners[9]].Boot].machine, s.byBoot[layout.Peers[layout.Owners[10]].Boot].machine
	s.cutBothWays(a, b)
	s.run(20 * time.Second)
	if state := s.log.state; state.Epoch != 2 || len(state.Layout.Peers) != 15 {
		s.fail("epoch %d has %d peers", state.Epoch, len(state.Layout.Peers))
	}
	s.heal()
	s.conclude()
}

func TestANodeWithoutAVoteTakesThatOfADeadOne(t *testing.T) {
	s := running(t, 8, &toy{shards: 8})
	var voters []*machine
	for _, p := range s.processes() {
		if s.log.votes(p) {
			voters = append(voters, p.machine)
		} else if p.folder.stored > 0 {
			s.fail("%s has no vote, and stores the log", p.name)
		}
	}
	for _, m := range voters[:3] {
		s.kill(m)
		s.run(35 * time.Second)
		s.awaitHealth()
	}
	s.startAll()
	s.conclude()
	if len(s.log.servers) != cluster.MaxVoters {
		s.fail("the log has the servers %v", s.log.servers)
	}
}
