package shard

import (
	"errors"
	"math/bits"
	"slices"

	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/internal/contract"
	"github.com/throng-sim/throng/internal/step/ecsaccess"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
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
	// If it has no territory, the box is empty and far outside the world, and what set-up creates there is dropped.
	Bounds space.Box

	shards int
}

// Share splits the numbers below n evenly over the shards of the starting grid, and returns this shard's.
func (s *Setup) Share(n int) (first, count int) {
	start := func(shard int) int {
		high, low := bits.Mul64(uint64(max(n, 0)), uint64(min(shard, s.shards)))
		quotient, _ := bits.Div64(high, low, uint64(s.shards))
		return int(quotient)
	}
	return start(s.Shard), start(s.Shard+1) - start(s.Shard)
}

type setupHook struct {
	run func(*Setup) error
	// once is set if it does something on shard 0 only.
	once bool
}

func (s *state) setUp(*contract.Plan) error {
	p := s.program
	s.watch.engine("(setup)")
	for i, hook := range p.setups {
		task := s.clock.task("(setup)", uint64(i))
		if hook.once {
			task.Rank = rankAt(i)
		}
		err := s.store.Exclusive(task, func(ctx *ecs.Context) error {
			return hook.run(&Setup{Context: ctx, World: s.world, Shard: s.id, Bounds: s.bounds(), shards: p.scenario.Homes()})
		})
		if panicked := (*ecs.PanicError)(nil); err != nil && !errors.As(err, &panicked) {
			err = &ecs.PanicError{Processor: "(setup)", Value: err}
		}
		if err != nil {
			return err
		}
	}
	if s.bounds() == noBounds {
		return s.dropOutside()
	}
	return nil
}

// noBounds is what a hook gets on a shard without a territory. It is further out than any world reaches.
var noBounds = space.Box{MinX: -1e15, MinY: -1e15, MaxX: -1e15, MaxY: -1e15}

// bounds returns a hook's part of the plane. While the entities have yet to follow a new shape, shard 0 stands for all.
func (s *state) bounds() space.Box {
	m := s.territories.now
	if s.reshaping.from > 0 && !s.program.space.Keyed {
		if s.id == 0 {
			return space.Box{MaxX: m.Size[0], MaxY: m.Size[1]}
		}
		return noBounds
	}
	if bounds, ok := m.Bounds(s.id); ok {
		return space.Box(bounds)
	}
	return noBounds
}

// dropOutside takes back what set-up has put into noBounds. So a hook that fills each shard's bounds makes the same world with spare shards as without.
func (s *state) dropOutside() error {
	outside := func(at space.Position) bool { return at.X < noBounds.MaxX/2 }
	var dropped []ecs.Entity
	for _, c := range s.store.AppendChunks(nil) {
		for row, at := range columnOf[space.Position](c, positionID) {
			if outside(at) {
				dropped = append(dropped, c.Entities()[row])
			}
		}
	}
	s.outputs.merged.spawns = slices.DeleteFunc(s.outputs.merged.spawns, func(spawn *throngv1.KeyedSpawn) bool {
		bundle, _, err := ecsaccess.DecodeBundle(s.program.registry, spawn.Bundle)
		if err != nil {
			return false // Its home reports that.
		}
		at, _ := ecs.ValueIn[space.Position](bundle)
		return outside(at)
	})
	return s.store.Destroy(dropped...)
}
