package simtest

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/throng-sim/throng/internal/contract"
	"github.com/throng-sim/throng/internal/host"
	"github.com/throng-sim/throng/internal/scenario"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

// realModel is a real simulation on the real host. The simulation has the input "inject", with a token.
type realModel struct {
	simulation contract.Simulation
	built      contract.Program
}

func newReal(t *testing.T, simulation contract.Simulation, text string, set []string) realModel {
	m := realModel{simulation: simulation}
	s, err := scenario.Parse(scenarioFile, []byte(text), scenario.Options{Defaults: map[string]string{simulation.Name(): simulation.Defaults()}, Set: set})
	if err == nil {
		m.built, err = simulation.Build(s)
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

func (m *realModel) revised(s *sim, c *change, set ...string) realModel {
	next := *m
	set = append(set, fmt.Sprintf("limits.entities=%d", 1000+c.salt))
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
	return next
}

func (m *realModel) revise(s *sim, c *change) model { return new(m.revised(s, c)) }

func (m *realModel) world(string) contract.Program { return m.built }
func (m *realModel) host(string) contract.Host     { return host.New(m.built, host.Options{}) }

// Some tokens are orders to split or merge. They carry the token where such an input has no use for anything.
func isOrder(token uint64) bool { return token%10 < 2 }

func (*realModel) input(token uint64) *throngv1.Input {
	if isOrder(token) {
		cut := &throngv1.CutInput{Shard: uint32(mix(token) % 12), Merge: token%30 < 20}
		return &throngv1.Input{Kind: &throngv1.Input_Cut{Cut: cut}, Layouts: [][]byte{binary.LittleEndian.AppendUint64(nil, token)}}
	}
	return &throngv1.Input{Kind: &throngv1.Input_World{World: &throngv1.WorldInput{Name: "inject", Payload: binary.LittleEndian.AppendUint64(nil, token)}}}
}

func (*realModel) token(in *throngv1.Input) uint64 {
	if in.GetCut() != nil {
		return binary.LittleEndian.Uint64(in.Layouts[0])
	}
	return binary.LittleEndian.Uint64(in.GetWorld().Payload)
}
