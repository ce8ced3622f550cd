package statetree

import (
	"iter"

	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/shard"
	"github.com/throng-sim/throng/shard/space"
)

// Declared stands for a value that each shard has one of, for tasks and conditions, which all shards share.
type Declared[T any] struct{ index int }

// Declare has build run in the builder of the processor that evaluates trees, once for each shard. So a task
// or condition can have a neighbourhood, or any other handle that takes a processor. Call it in a Configure
// hook, or in the function that builds a task or condition.
func Declare[T any](c *shard.Config, build func(*ecs.Processor) T) Declared[T] {
	f := shard.Extension[catalog](c)
	f.declared = append(f.declared, func(p *ecs.Processor) any { return build(p) })
	return Declared[T]{len(f.declared) - 1}
}

// Get returns the value on an agent's shard. In a migration, which stops tasks outside any processor, it is zero.
func (d Declared[T]) Get(a *Agent) (value T) {
	if a.declared != nil {
		value, _ = (*a.declared)[d.index].(T) // It fails only for a nil interface.
	}
	return value
}

// Around yields the other entities of a neighbourhood that are within a radius of the agent, and in its room.
// It yields none if the neighbourhood is nil or the agent has no position. It panics as [space.Area.Circle] does.
func (a *Agent) Around(near *space.Neighbourhood, radius float64) iter.Seq[space.Neighbour] {
	return func(yield func(space.Neighbour) bool) {
		at, placed := ecs.TryGet[space.Position](a.View())
		if near == nil || !placed {
			return
		}
		room, _ := ecs.TryGet[space.Room](a.View())
		area := near.In(room)
		for n := range area.Circle(at, radius) {
			if area.Entity(n) != a.Entity && !yield(n) {
				return
			}
		}
	}
}
