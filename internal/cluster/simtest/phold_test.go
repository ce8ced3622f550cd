package simtest

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/throng-sim/throng/internal/cluster"
	"github.com/throng-sim/throng/internal/cluster/placement"
	"github.com/throng-sim/throng/internal/contract"
	"github.com/throng-sim/throng/internal/host"
	"github.com/throng-sim/throng/internal/scenario"
	"github.com/throng-sim/throng/internal/testing/oracle"
	"github.com/throng-sim/throng/internal/testing/pholdgame"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

// pholdModel is the real simulation on the real host.
type pholdModel struct {
	oracle.Phold
	simulation contract.Simulation
	built      contract.Program
}

func newPhold(t *testing.T, seed, maxDelay uint64, set ...string) *pholdModel {
	m := &pholdModel{Phold: oracle.Phold{Entities: 40, Events: 2, Seed: seed, Size: 1024, Speed: 200, MaxDelay: maxDelay}}
	m.simulation = contract.Unwrap(pholdgame.Wandering())
	text := fmt.Sprintf("{seed: %d, tick_rate: 10, world: {shards: [3, 2]}, params: {entities: 40, speed: 200, max_delay: %d}}", seed, maxDelay)
	s, err := scenario.Parse(scenarioFile, []byte(text), scenario.Options{Defaults: map[string]string{"phold": m.simulation.Defaults()}, Set: set})
	if err == nil {
		m.built, err = m.simulation.Build(s)
	}
	if err != nil {
		t.Fatal(err)
	}
	return m
}

// shape returns settings for a grid, with or without splits and rooms.
func shape(r *rand.Rand) []string {
	set := []string{fmt.Sprintf("world.shards=[%d, %d]", 1+r.IntN(3), 1+r.IntN(3))}
	if r.IntN(4) > 0 {
		set = append(set, fmt.Sprintf("world.split={above: %d, every: 2, max_shards: %d}", 3+r.IntN(6), 9+r.IntN(6)))
	}
	if r.IntN(2) == 0 {
		set = append(set, "world.rooms=true")
	}
	return set
}

func (m *pholdModel) revise(s *sim, c *change) model {
	next, set := *m, []string{fmt.Sprintf("limits.entities=%d", 1000+c.salt)}
	if c.grows > 0 {
		set = append(set, shape(s.rand)...)
	}
	var err error
	if c.scenario, err = m.built.Scenario().Edit(scenario.Edit{Set: set}); err == nil {
		next.built, err = m.simulation.Build(c.scenario)
	}
	if err != nil {
		s.fail("%v", err)
	}
	return &next
}

func (m *pholdModel) world(string) contract.Program { return m.built }
func (m *pholdModel) host(string) contract.Host     { return host.New(m.built, host.Options{}) }

// Some tokens are orders to split or merge. They carry the token where such an input has no use for anything.
func isOrder(token uint64) bool { return token%10 < 2 }

func (*pholdModel) input(token uint64) *throngv1.Input {
	if isOrder(token) {
		cut := &throngv1.CutInput{Shard: uint32(mix(token) % 12), Merge: token%30 < 20}
		return &throngv1.Input{Kind: &throngv1.Input_Cut{Cut: cut}, Layouts: [][]byte{binary.LittleEndian.AppendUint64(nil, token)}}
	}
	return &throngv1.Input{Kind: &throngv1.Input_World{World: &throngv1.WorldInput{Name: "inject", Payload: binary.LittleEndian.AppendUint64(nil, token)}}}
}

func (*pholdModel) token(in *throngv1.Input) uint64 {
	if in.GetCut() != nil {
		return binary.LittleEndian.Uint64(in.Layouts[0])
	}
	return binary.LittleEndian.Uint64(in.GetWorld().Payload)
}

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
