package simtest

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/throng-sim/throng/internal/cluster"
	"github.com/throng-sim/throng/internal/cluster/placement"
	"github.com/throng-sim/throng/internal/contract"
	"github.com/throng-sim/throng/internal/testing/oracle"
	"github.com/throng-sim/throng/internal/testing/pholdgame"
)

type pholdModel struct {
	oracle.Phold
	realModel
}

func newPhold(t *testing.T, seed, maxDelay uint64, set ...string) *pholdModel {
	text := fmt.Sprintf("{seed: %d, tick_rate: 10, world: {shards: [3, 2]}, params: {entities: 40, speed: 200, max_delay: %d}}", seed, maxDelay)
	return &pholdModel{
		oracle.Phold{Entities: 40, Events: 2, Seed: seed, Size: 1024, Speed: 200, MaxDelay: maxDelay},
		newReal(t, contract.Unwrap(pholdgame.Wandering()), text, set),
	}
}

func (m *pholdModel) revise(s *sim, c *change) model { return &pholdModel{m.Phold, m.revised(s, c)} }

func (m *pholdModel) conclude(s *sim) {
	s.t.Helper()
	report := s.conclude()
	var injected []oracle.Injection
	for token, tick := range s.applied {
		if !isOrder(token) {
			injected = append(injected, oracle.Injection{Tick: tick, Token: token})
		}
	}
	received, checksum := m.Run(report.Tick, injected...)
	if report.Stats["received"] != received || report.Stats["checksum"] != checksum || received == 0 {
		s.fail("the stats are %v, and the oracle's %d and %d", report.Stats, received, checksum)
	}
}

func TestPholdMatchesItsOracleUnderFaults(t *testing.T) {
	eachSeed(t, 30, func(t *testing.T, seed uint64) {
		m := newPhold(t, seed, 20, shape(rand.New(rand.NewPCG(seed, 0)))...)
		s := newSim(t, seed, 3, m).archived()
		s.chaos(6)
		m.conclude(s)
	})
}

func TestSignalsArriveOnTimeWhileShardsMove(t *testing.T) {
	m := newPhold(t, 1, 1)
	s := running(t, 3, m)
	stop := s.feed()
	for i := range 24 {
		s.do(s.machines[0], func(r *cluster.Request) { r.Move(uint32(i%6), s.machines[(i+i/6+1)%3].name) })
	}
	stop()
	m.conclude(s)
	s.expectRecoveries(0)
}

func TestTimersSurviveARollOfEveryNode(t *testing.T) {
	m := newPhold(t, 1, 200)
	s := running(t, 3, m)
	s.roll("second")
	s.run(20 * time.Second)
	m.conclude(s)
	s.expectRecoveries(0)
}

func TestTerritoriesEndUpSpreadOverTheNodesWithTheirNeighbours(t *testing.T) {
	m := newPhold(t, 1, 20, "world.shards=[1, 1]", "world.split={above: 2.5, below: 0, max_shards: 24}")
	s := running(t, 3, m)
	s.until("24 territories, in three regions of 8", func() bool {
		status := s.machines[0].process.core.Status()
		counts, owners := map[string]int{}, []int{}
		for i, shard := range status.Shards {
			counts[shard.Node] += len(shard.Box) / 4
			owners = append(owners, int(s.log.state.Layout.Owners[i]))
		}
		scattered := placement.Spread(24, 0, []int{0, 1, 2})
		atlas := placement.NewAtlas(status.Shards, m.built.Scenario().World)
		return counts["n3"] == 8 && counts["n1"] == 8 && counts["n2"] == 8 && atlas.Closer(owners, scattered)
	})
	s.until("word of the shards that cannot split", func() bool {
		return strings.Contains(s.machines[1].process.core.Status().Detail, "raise world.split.max_shards")
	})
	m.conclude(s)
	s.expectRecoveries(0)
}
