package simtest

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/throng-sim/throng/internal/cluster"
)

// slow lists what a machine's status calls slow, each as its kind and node.
func (m *machine) slow() string {
	var parts []string
	for _, part := range m.status().Slow {
		parts = append(parts, part.Kind+" "+part.Node)
	}
	return strings.Join(parts, ", ")
}

func (s *sim) moves() (n uint64) {
	for _, p := range s.processes() {
		n += p.core.Counters().Moves
	}
	return n
}

func TestASlowDiskShowsAndItsVoteStillElects(t *testing.T) {
	for _, write := range []time.Duration{400 * time.Millisecond, 2400 * time.Millisecond} {
		s := running(t, 3, &toy{shards: 6})
		slow, other := s.followers()[0], s.followers()[1]
		slow.write = write
		s.run(6 * time.Second)
		if got := other.slow(); got != "disk "+slow.name {
			s.fail("slow: %q", got)
		}
		s.kill(s.log.leader.machine)
		tick := other.status().Tick
		s.until("more ticks", func() bool { return other.status().Tick > tick+20 })
		s.expectRecoveries(1)
		slow.write = 0
		s.until("the disk to be sound", func() bool { return other.slow() == "" })
		s.conclude()
	}
}

func TestALeaderGivesWayToAFasterDiskOnly(t *testing.T) {
	s := running(t, 3, &toy{shards: 6})
	term := s.log.term
	for _, m := range s.machines {
		m.write = 400 * time.Millisecond
	}
	s.run(30 * time.Second)
	if s.log.term != term {
		s.fail("the lead moved among equal disks")
	}
	fast := s.followers()[1]
	fast.write = 0
	s.run(30 * time.Second)
	if s.log.leader.machine != fast || s.log.term != term+1 {
		s.fail("%s leads, after %d changes", s.log.leader.name, s.log.term-term)
	}
	s.expectRecoveries(0)
}

func TestTheLeadPassesOnlyToAVoterThatIsUpToDate(t *testing.T) {
	for _, dead := range []bool{false, true} {
		s := running(t, 5, &toy{shards: 6})
		leader := s.log.leader.machine
		first := s.log.processOf(s.log.servers[1].ID).machine
		if dead {
			s.kill(first)
			s.do(leader, func(r *cluster.Request) { r.Remove(leader.name) })
		} else {
			first.write = 2400 * time.Millisecond
			s.terminate(leader)
		}
		if next := s.log.leader; s.log.failedTransfers > 0 || next.dead || next.machine == leader || next.machine == first {
			s.fail("%s leads, after %d transfers in vain", next.name, s.log.failedTransfers)
		}
	}
}

func TestALeaderThatLeavesStaysUntilASlowDiskHasCaughtUp(t *testing.T) {
	s := running(t, 3, &toy{shards: 6})
	leader, slow := s.log.leader, s.followers()[0]
	slow.write = 2400 * time.Millisecond
	s.after(0, leader, leader.core.Leave)
	s.until("another leader", func() bool { return s.log.leader != leader })
	entries := len(s.log.entries)
	s.until("the exit", func() bool { return leader.dead })
	if stored := slow.process.synced(); stored < entries {
		s.fail("it left when the slow disk had %d of %d entries", stored, entries)
	}
}

func TestAStarvedNodeLosesItsShardsAndTheLeadUntilItIsSound(t *testing.T) {
	s := running(t, 3, &toy{shards: 6})
	m, other := s.log.leader.machine, s.followers()[0]
	shards := func() int { return len(m.process.host.Loads()) }
	var waits []time.Duration
	for range 2 {
		m.starved = true
		if !s.within(20*time.Second, func() bool { return shards() == 0 && s.log.leader.machine != m }) || other.slow() != "node "+m.name {
			s.fail("%s has %d shards; slow: %q", m.name, shards(), other.slow())
		}
		s.run(time.Second)
		moves := s.moves()
		s.do(other, (*cluster.Request).Rebalance)
		s.run(2 * time.Minute)
		if s.moves() != moves || other.status().Degraded {
			s.fail("shards went back to a starved node, or a copy is missing")
		}
		m.starved = false
		began := s.elapsed
		if !s.within(3*time.Minute, func() bool { return shards() == 2 && other.slow() == "" }) {
			s.fail("%s did not get its share back", m.name)
		}
		waits = append(waits, s.elapsed-began)
	}
	if waits[0] < 40*time.Second || waits[1] < 100*time.Second {
		s.fail("the shards came back after %v", waits)
	}
	s.conclude()
	s.expectRecoveries(0)
}

func TestAnOperatorCanPinAShardToAStarvedNode(t *testing.T) {
	s := running(t, 3, &toy{shards: 6})
	m := s.machines[2]
	m.starved = true
	s.until("its shards to go", func() bool { return len(m.process.host.Loads()) == 0 })
	s.do(m, func(r *cluster.Request) { r.Move(0, m.name) })
	s.run(time.Minute)
	if s.log.state.Owner(0) != m.name {
		s.fail("the shard did not stay")
	}
}

func TestABusyMachineOrAShortStarvationMovesNothing(t *testing.T) {
	s := running(t, 3, &toy{shards: 6})
	for _, m := range s.machines {
		m.starved = true
	}
	s.run(time.Minute)
	for i := range 12 {
		for j, m := range s.machines {
			m.starved = j == i%3
		}
		s.run(6 * time.Second)
	}
	if s.moves() > 0 || s.machines[0].slow() != "" {
		s.fail("%d shards moved", s.moves())
	}
	s.expectRecoveries(0)
}

func TestAProcessorThatNeverReturnsIsNamedAndCanBeSwitchedOff(t *testing.T) {
	s := running(t, 3, &toy{shards: 6, hangAt: 40})
	s.mayRewrite = true
	m, other := s.machines[0], s.machines[2]
	s.until("the tick", func() bool { return m.process.host.(flawedHost).Host.(*toyHost).hung })
	pause := s.begin(other, (*cluster.Request).Pause)
	s.run(9 * time.Second)
	if other.slow() != "" {
		s.fail("it is named too soon")
	}
	s.run(2 * time.Second)
	if status := other.status(); other.slow() != "processor n1" || status.Slow[0].Stack == "" ||
		status.Detail != "tick 40 has not ended on n1 after 10s: shard 1 is in processor risky" {
		s.fail("the status should name the processor")
	}
	if pause.done || m.process.core.Ready() != nil {
		s.fail("the pause should wait, and the node stay ready")
	}
	s.expectRecoveries(0)

	kills := 0
	s.until("the halt", func() bool {
		hung := func(p *process) bool { return p.host != nil && p.host.(flawedHost).Host.(*toyHost).hung }
		if all := s.processes(); slices.ContainsFunc(all, hung) {
			kills++
			s.kill(all[slices.IndexFunc(all, hung)].machine)
			s.startAll()
		}
		return s.log.state.Halt != nil
	})
	if kills != 3 {
		s.fail("the world halted after %d kills", kills)
	}
	s.awaitHealth()
	s.do(other, func(r *cluster.Request) { r.Resume([]string{"risky"}, nil) })
	s.conclude()
}
