package statetree

import (
	"time"

	"github.com/throng-sim/throng/gameplay/internal/conf"
	"github.com/throng-sim/throng/shard"
)

func registerBuiltins(c *shard.Config) {
	RegisterTask(c, "wait", func(n shard.Node) (Task, error) { return wait(n, c.TickRate) })
	RegisterTask(c, "succeed", withoutParams(func(*Agent) Status { return Succeeded }))
	RegisterTask(c, "fail", withoutParams(func(*Agent) Status { return Failed }))
	RegisterTask(c, "destroy", withoutParams(func(a *Agent) Status {
		a.Context.Defer().Destroy(a.Entity)
		return Running
	}))
	RegisterCondition(c, "chance", func(n shard.Node) (Condition, error) {
		chance := -1.0
		err := n.Decode(&chance)
		if err == nil && (chance < 0 || chance > 1) {
			err = n.Errorf("must be from 0 to 1")
		}
		return Condition{Holds: func(a *Agent) bool { return a.Rand.Float64() < chance }}, err
	})
	RegisterCondition(c, "not", func(n shard.Node) (Condition, error) {
		inner, err := shard.Extension[catalog](c).condition(n)
		return Condition{Holds: func(a *Agent) bool { return !inner.Holds(a) }, Needs: inner.Needs}, err
	})
}

// withoutParams makes a task without parameters.
func withoutParams(start func(*Agent) Status) func(shard.Node) (Task, error) {
	return func(n shard.Node) (Task, error) { return Task{Start: start}, n.Decode(&struct{}{}) }
}

// wait reads a duration, or the shortest and longest of a random one.
func wait(n shard.Node, tickRate float64) (Task, error) {
	var span [2]time.Duration
	var err error
	switch {
	case !n.Present():
		err = n.Errorf("needs a duration, as in {wait: 2s} or {wait: [1s, 3s]}")
	case n.Items() != nil:
		err = n.Decode(&span)
	default:
		err = n.Decode(&span[0])
		span[1] = span[0]
	}
	if err != nil {
		return Task{}, err
	}
	var ticks [2]int
	for i, d := range span {
		if ticks[i], err = conf.Ticks(d, tickRate); err != nil {
			return Task{}, n.Errorf("%w", err)
		}
	}
	if span[1] < span[0] {
		return Task{}, n.Errorf("the shorter duration must come first")
	}
	return Task{Start: func(a *Agent) Status {
		a.SucceedAfter(ticks[0] + a.Rand.IntN(ticks[1]-ticks[0]+1))
		return Running
	}}, nil
}
