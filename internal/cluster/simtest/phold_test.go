package simtest

import (
	"encoding/binary"
	"fmt"
	"testing"
	"time"

	"github.com/throng-sim/throng/internal/cluster"
	"github.com/throng-sim/throng/internal/contract"
	"github.com/throng-sim/throng/internal/host"
	"github.com/throng-sim/throng/internal/scenario"
	"github.com/throng-sim/throng/internal/testing/oracle"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
	"github.com/throng-sim/throng/sims/phold"
)

// pholdModel is the real simulation on the real host.
type pholdModel struct {
	oracle.Phold
	built contract.Program
}

func newPhold(t *testing.T, seed, maxDelay uint64) *pholdModel {
	m := &pholdModel{Phold: oracle.Phold{Entities: 40, Events: 2, Seed: seed, Size: 1024, Speed: 200, MaxDelay: maxDelay}}
	simulation := contract.Unwrap(phold.New())
	text := fmt.Sprintf("{seed: %d, tick_rate: 10, world: {shards: [3, 2]}, params: {entities: 40, speed: 200, max_delay: %d}}", seed, maxDelay)
	s, err := scenario.Parse(scenarioFile, []byte(text), scenario.Options{Defaults: map[string]string{"phold": simulation.Defaults()}})
	if err == nil {
		m.built, err = simulation.Build(s)
	}
	if err != nil {
		t.Fatal(err)
	}
	return m
}

func (m *pholdModel) world(string) contract.Program { return m.built }
func (m *pholdModel) host(string) contract.Host     { return host.New(m.built, host.Options{}) }

func (*pholdModel) input(token uint64) *throngv1.Input {
	return &throngv1.Input{Kind: &throngv1.Input_World{World: &throngv1.WorldInput{Name: "inject", Payload: binary.LittleEndian.AppendUint64(nil, token)}}}
}

func (*pholdModel) token(in *throngv1.Input) uint64 {
	return binary.LittleEndian.Uint64(in.GetWorld().Payload)
}

func (m *pholdModel) conclude(s *sim) {
	s.t.Helper()
	report := s.conclude()
	var injected []oracle.Injection
	for token, tick := range s.applied {
		injected = append(injected, oracle.Injection{Tick: tick, Token: token})
	}
	received, checksum := m.Run(report.Tick, injected...)
	if report.Stats["received"] != received || report.Stats["checksum"] != checksum || received == 0 {
		s.fail("the stats are %v, and the oracle's %d and %d", report.Stats, received, checksum)
	}
}

func TestPholdMatchesItsOracleUnderFaults(t *testing.T) {
	eachSeed(t, 30, func(t *testing.T, seed uint64) {
		m := newPhold(t, seed, 20)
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
