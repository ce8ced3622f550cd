package statetree

import (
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

func wait(n shard.Node, tickRate float64) (Task, error) {
	if !n.Present() {
		return Task{}, n.Errorf("needs a duration, as in {wait: 2s} or {wait: [1s, 3s]}")
	}
	span, err := conf.ReadSpan(n, tickRate)
	return Task{Start: func(a *Agent) Status {
		a.SucceedAfter(span.Draw(&a.Rand))
		return Running
	}}, err
}
