package simtest

import (
	"slices"
	"testing"
	"time"

	"github.com/throng-sim/throng/internal/cluster"
)

// unsound returns a running cluster whose shards get the toy's noise.
func unsound(t *testing.T, seed uint64, model *toy) *sim {
	s := newSim(t, seed, 3, model)
	s.mayRewrite, s.mayDiverge = true, true
	s.configure = func(_ *machine, cfg *cluster.Config) { cfg.CheckpointEvery = time.Hour }
	s.startAll()
	s.awaitHealth()
	return s
}

// expectOneDivergence lets the world go on, and checks what every node says about it.
func (s *sim) expectOneDivergence(from, to uint64) {
	s.t.Helper()
	s.until("a divergence", func() bool { return s.log.state.Diverged != nil })
	s.awaitHealth()
	s.run(3 * time.Second)
	for _, p := range s.processes() {
		status := p.core.Status()
		if d := status.Diverged; d.GetTick() < from || d.Tick > to || len(d.Shards) == 0 || status.History != 2 || status.Divergences != 1 || p.boundary.History != 2 {
			s.fail("%s has history %d and %d divergences, the last %v; want one from tick %d to %d", p.name, status.History, status.Divergences, d, from, to)
		}
	}
}

func TestAReplayThatDiffersIsANewHistory(t *testing.T) {
	for _, all := range []bool{false, true} {
		model := &toy{shards: 6}
		s := unsound(t, 1, model)
		from := s.machines[0].status().Tick + 3
		model.noise = func(tick uint64, _ int) uint64 { return s.rand.Uint64() * min(1, tick/from) }
		s.run(5 * time.Second)
		s.kill(s.machines[1])
		// With no survivor, only the digests in the log can tell.
		for _, m := range s.machines {
			if all {
				s.kill(m)
				s.start(m)
			}
		}
		s.expectOneDivergence(from, s.log.state.Sealed)
	}
}

func TestASurvivorNoticesWhatNoDigestHasSeen(t *testing.T) {
	for seed := range uint64(6) {
		model := &toy{shards: 6}
		s := unsound(t, seed, model)
		survivor, victim := s.machines[seed%3], s.machines[(seed+1)%3]
		shard, last := slices.Index(survivor.process.boundary.Owners, survivor.name), survivor.status().Tick+9+seed
		// The victim dies in the only tick that has any noise.
		model.noise = func(tick uint64, in int) uint64 {
			if tick != last || in != shard {
				return 0
			}
			s.after(0, nil, func() { s.kill(victim) })
			return s.rand.Uint64()
		}
		s.expectOneDivergence(last, last+1)
	}
}
