package kit

import (
	"time"

	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/gameplay/internal/conf"
	"github.com/throng-sim/throng/gameplay/navigator"
	"github.com/throng-sim/throng/gameplay/perception"
	"github.com/throng-sim/throng/gameplay/statetree"
	"github.com/throng-sim/throng/gameplay/traits"
	"github.com/throng-sim/throng/shard"
)

// reaction is the time between two orders of one who chases or flees.
const reaction = 250 * time.Millisecond

// pursuit is what the tasks "chase" and "flee" have in common. They keep no state of their own:
// the entity's Sight says whether there is news, and its navigator whether it is still under way.
type pursuit struct {
	// done reports whether the task has succeeded, and order gives the order for what is known, if there is one.
	done  func(*statetree.Agent, perception.Sight) bool
	order func(*statetree.Agent, perception.Sight) (navigator.Order, bool)
	// retries is set if the end of a walk calls for another, and does not fail the task.
	retries bool
	every   int
}

func (w *sightWords) pursue(p pursuit) (statetree.Task, error) {
	listenToNavigators(w.Config)
	p.every, _ = conf.Ticks(reaction, w.TickRate)
	p.every = max(p.every, 2) // An order must have reached the navigator by the next update.
	return statetree.Task{
		Asks: statetree.BySignal, Start: p.start, Update: p.update, Every: p.every, Stop: stopNavigating,
		Needs: func(b *traits.Builder) {
			requireNavigator(b)
			traits.Require[perception.Sight](b)
		},
	}, perception.Install(w.Config)
}

func (p *pursuit) start(a *statetree.Agent) statetree.Status {
	sight, _ := ecs.TryGet[perception.Sight](a.View())
	switch {
	case sight.Entity.IsZero() || !has[navigator.Agent](a):
		return statetree.Failed
	case p.done(a, sight):
		return statetree.Succeeded
	}
	return p.setOff(a, sight)
}

func (p *pursuit) update(a *statetree.Agent, signal string) statetree.Status {
	sight, _ := ecs.TryGet[perception.Sight](a.View())
	if sight.Entity.IsZero() || !has[navigator.Agent](a) {
		return statetree.Failed
	}
	agent := ecs.Get[navigator.Agent](a.View())
	switch {
	case p.done(a, sight):
		return statetree.Succeeded
	case signal == "navigator.no_route":
		return statetree.Failed
	case signal != "":
	case sight.Tick+uint64(p.every) > a.Context.Tick: // It has been seen since the last update.
		return p.setOff(a, sight)
	case agent.Walking():
	case sight.Visible || p.retries:
		return p.setOff(a, sight)
	default:
		return statetree.Failed
	}
	return statetree.Running
}

func (p *pursuit) setOff(a *statetree.Agent, sight perception.Sight) statetree.Status {
	order, ok := p.order(a, sight)
	if !ok {
		return statetree.Failed
	}
	signalAgent(a, order)
	return statetree.Running
}

func (w *sightWords) chase(n shard.Node) (statetree.Task, error) {
	p := struct{ Within float64 }{Within: 1}
	if err := n.Decode(&p); err != nil {
		return statetree.Task{}, err
	}
	if p.Within <= 0 {
		return statetree.Task{}, n.Get("within").Errorf("must be above 0")
	}
	return w.pursue(pursuit{
		done: func(a *statetree.Agent, sight perception.Sight) bool {
			return sight.Visible && w.wayTo(a, sight.At).Len() <= p.Within
		},
		order: func(_ *statetree.Agent, sight perception.Sight) (navigator.Order, bool) {
			return navigator.To(sight.At), true
		},
	})
}
