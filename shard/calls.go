package shard

import (
	"errors"
	"fmt"

	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/internal/base/memlimit"
	"github.com/throng-sim/throng/internal/step/ecsaccess"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

// calls runs the code that inputs set off, each as a transaction, and collects the answers of a tick.
type calls struct {
	store   ecsaccess.Store
	clock   *clock
	watch   *watch
	results []*throngv1.InputResult
}

// try runs code that an outsider has set off. A failure in it rejects the input; only one after it halts the world.
func (c *calls) try(name string, index int, fn func(*ecs.Context) error) (rejected, err error) {
	return c.tryAs(name, uint64(index), rankAt(index), fn)
}

// tryAs is try for a call that has no place among the tick's inputs.
func (c *calls) tryAs(name string, salt, rank uint64, fn func(*ecs.Context) error) (rejected, err error) {
	task := c.clock.task(name, salt)
	task.Rank = rank
	rejected, err = c.store.Try(task, fn)
	if short := (*memlimit.Error)(nil); errors.As(rejected, &short) {
		return nil, rejected // Another node might have had the memory, so this cannot decide what the state is.
	}
	if panicked := (*ecs.PanicError)(nil); errors.As(rejected, &panicked) {
		c.clock.logger().Warn("an input was rejected, because its handler panicked", "input", name, "tick", c.clock.tick,
			"error", fmt.Sprint(panicked.Value), "stack", string(panicked.Stack))
	}
	return rejected, err
}

// answer records the result of an input, if there is anything to say.
func (c *calls) answer(index int, e ecs.Entity, rejected error) *throngv1.InputResult {
	result := &throngv1.InputResult{Index: uint32(index), Entity: uint64(e)}
	if rejected != nil {
		// The text goes into a protobuf string, and may quote what a user sent.
		result.Entity, result.Error = 0, string([]rune(fmt.Sprintf("%.1024s", rejected)))
		if result.Error == "" {
			result.Error = "rejected"
		}
	}
	if rejected != nil || e != 0 {
		c.results = append(c.results, result)
	}
	return result
}
