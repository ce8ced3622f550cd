package simtest

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/throng-sim/throng/internal/contract"
	"github.com/throng-sim/throng/internal/testing/runners"
	"github.com/throng-sim/throng/shard"
)

// The runners halt their world if a look into the past is wrong.
func TestThePastIsTrueUnderFaults(t *testing.T) {
	eachSeed(t, 4, func(t *testing.T, seed uint64) {
		simulation := runners.New(8)
		shard.Input(simulation, "inject", func(*shard.Call[struct{ Token uint64 }]) error { return nil })
		text := fmt.Sprintf("{tick_rate: 10, world: {rooms: true, wrap: %v}}", seed%2 == 0)
		m := newReal(t, contract.Unwrap(simulation), text, shape(rand.New(rand.NewPCG(seed, 0))))
		s := newSim(t, seed, 3, &m).archived()
		s.chaos(6)
		if seen, _ := s.conclude().Stats["sightings"].(int64); seen < 1000 {
			s.fail("the runners have seen each other only %d times", seen)
		}
	})
}
