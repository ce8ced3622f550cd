package simtest

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/throng-sim/throng/gameplay/ground"
	"github.com/throng-sim/throng/gameplay/kit"
	"github.com/throng-sim/throng/internal/contract"
	"github.com/throng-sim/throng/shard"
	"github.com/throng-sim/throng/signals"
)

// In the yard, people go from bench to bench through a door, and run from a dog.
const yard = `
tick_rate: 10
world: {size: [30, 18]}
ground:
  obstacles: [[[14, 0], [15, 0], [15, 8], [14, 8]], [[14, 10], [15, 10], [15, 15], [14, 15]], [[5, 5], [6, 5], [6, 12], [5, 12]]]
  doors: {gate: {line: [[14.5, 8], [14.5, 10]]}}
state_trees:
  dog: {states: {go: {tasks: [navigate: {within: 30}]}}}
  person:
    states:
      run: {when: [sees: {}], tasks: [flee: {distance: 4}], transitions: [to: stroll]}
      sit: {tasks: [use: {kind: bench, within: 4, for: [1s, 2s]}], transitions: [to: stroll]}
      stroll: {tasks: [navigate: {within: 20}]}
templates:
  bench: {traits: {object: {kind: bench, slots: [[0, 0], [1, 0]]}}}
  dog: {traits: {motion: {}, navigator: {}, appearance: {kind: dog}, state_tree: {name: dog}}}
  person: {traits: {motion: {}, navigator: {}, perception: {range: 3}, state_tree: {name: person}}}
spawn: [{template: person, count: 12, in: ground}, {template: dog, count: 1, in: ground}, {template: bench, count: 4, in: ground}]
`

// yardModel has the gameplay kit on the real host. Its inputs switch the door, and its revisions move a wall.
type yardModel struct{ realModel }

func newYard(t *testing.T, seed uint64) *yardModel {
	type token struct{ Token uint64 }
	sim := shard.NewSimulation("yard")
	sim.Defaults(yard)
	sim.Configure(kit.Install)
	shard.Input(sim, "inject", func(call *shard.Call[token]) error {
		closed := mix(call.Value.Token)%8 == 0
		signals.Of[ground.Switch](call.Context).Send(call.Context, signals.Envelope{EveryShard: true}, ground.Switch{Closed: closed})
		return nil
	})
	return &yardModel{newReal(t, contract.Unwrap(sim), fmt.Sprintf("{seed: %d}", seed), shape(rand.New(rand.NewPCG(seed, 0))))}
}

func (m *yardModel) revise(s *sim, c *change) model {
	wall := fmt.Sprintf("ground.obstacles.2=[[%d, 5], [%d, 5], [%[2]d, 12], [%[1]d, 12]]", 2+c.salt%9, 3+c.salt%9)
	return &yardModel{m.revised(s, c, wall)}
}

func TestGroundIsTheSameUnderFaults(t *testing.T) {
	eachSeed(t, 6, func(t *testing.T, seed uint64) {
		s := newSim(t, seed, 3, newYard(t, seed)).archived()
		s.chaos(6)
		if stats := s.conclude().Stats; stats["navigator.walking"] == int64(0) {
			s.fail("nobody walks: %v", stats)
		}
	})
}
