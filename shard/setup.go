package shard

import (
	"errors"
	"math/bits"

	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/internal/contract"
	"github.com/throng-sim/throng/shard/space"
)

// Setup is what a set-up hook works with. The hook may change the world directly, and use the
// context to send signals, spawn under keys and draw random numbers.
type Setup struct {
	Context *ecs.Context
	World   *ecs.World
	// Shard is the number of the shard that the hook runs on.
	Shard int
	// Bounds is that shard's part of the plane. Entities that are created inside it need no handoff.
	Bounds space.Box

	shards int
}

// Share splits the numbers below n evenly over the shards, and returns this shard's.
func (s *Setup) Share(n int) (first, count int) {
	start := func(shard int) int {
		high, low := bits.Mul64(uint64(max(n, 0)), uint64(shard))
		quotient, _ := bits.Div64(high, low, uint64(s.shards))
		return int(quotient)
	}
	return start(s.Shard), start(s.Shard+1) - start(s.Shard)
}

func (s *state) setUp(*contract.Plan) error {
	p := s.program
	s.watch.engine("(setup)")
	for i, hook := range p.setups {
		err := s.store.Exclusive(s.clock.task("(setup)", uint64(i)), func(ctx *ecs.Context) error {
			return hook(&Setup{Context: ctx, World: s.world, Shard: s.id, Bounds: space.Box(p.grid.Bounds(s.border.cell)), shards: p.Shards()})
		})
		if panicked := (*ecs.PanicError)(nil); err != nil && !errors.As(err, &panicked) {
			err = &ecs.PanicError{Processor: "(setup)", Value: err}
		}
		if err != nil {
			return err
		}
	}
	return nil
}
