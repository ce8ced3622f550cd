// Package statetree gives entities behaviour as a tree of states, written in the scenario's
// "state_trees" section.
//
// An entity is in one leaf state and in all the states above it. A state has conditions for being
// selected, tasks that start when it is entered, and transitions. A tree is compiled once and
// shared, and is evaluated only for entities that get a signal, so one that waits costs nothing.
package statetree

import (
	"time"

	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/gameplay/internal/conf"
	"github.com/throng-sim/throng/gameplay/traits"
	"github.com/throng-sim/throng/shard"
	"github.com/throng-sim/throng/signals"
)

// Status is how a task stands.
type Status uint8

// A state ends as soon as one of its tasks succeeds or fails.
const (
	Running Status = iota
	Succeeded
	Failed
)

// Request is the way in which a task asks for its signals. It decides whether one that was sent in the
// tick of the task's start is its answer, or a late answer to an earlier task.
type Request uint8

const (
	// Unstated takes such a signal as the answer, unless the task has no Start, or the entity has
	// in that tick left a task that was still waiting for one of the same signals.
	Unstated Request = iota
	// BySignal never takes it, since the request itself arrives a tick after the start.
	BySignal
	// ByFragment always takes it. Start writes a fragment, which a processor later in the tick answers.
	ByFragment
)

// Task is something that an entity does while it is in a state. All entities and shards share
// it, so it keeps what it must remember in fragments. Any field may be left out.
type Task struct {
	// Start runs when the state is entered. A task with nothing to wait for returns Running to leave
	// the state's end to others; any other status ends the state in the next tick.
	Start func(*Agent) Status
	// Stop runs when the state is left, for whatever reason.
	Stop func(*Agent)
	// SucceedOn and FailOn name signals, given to [Listen], that end the task. Those that were sent before the
	// tick of its start do not. For those of that very tick, see [Request].
	SucceedOn, FailOn string
	// Asks says how Start asks for those signals.
	Asks Request
	// Update is for a task of several steps. It runs with the name of each signal that trees listen to, before
	// any transition on it, and with "" each time that Every more ticks have passed since the start, if that is set.
	// Its status counts as that of Start does.
	Update func(a *Agent, signal string) Status
	Every  int
	// Needs is called for each template with the tree, to require what the task works on.
	Needs func(*traits.Builder)
}

// Condition guards a state or a transition.
type Condition struct {
	// Holds must only read.
	Holds func(*Agent) bool
	// Needs is as for a Task.
	Needs func(*traits.Builder)
}

// Agent is the entity whose tree is being evaluated. It is valid during the call that it is given to.
type Agent struct {
	// Context can view and edit any fragment on the shard. Defer structural changes.
	Context *ecs.Context
	Entity  ecs.Entity
	// Rand is the entity's stream for this tick. For a spawner's entity, it is the same on any shard grid.
	Rand ecs.Rand

	mind  *mind
	depth int
	// declared has this shard's values for [Declare]. It is nil in a migration.
	declared *[]any
}

// View returns the entity's view.
func (a *Agent) View() ecs.View { return a.Context.View(a.Entity) }

// SucceedAfter ends the state after so many ticks, one at least. Call it from a task's Start or Update.
func (a *Agent) SucceedAfter(ticks int) { a.endAfter(ticks, false) }

func (a *Agent) endAfter(ticks int, failed bool) {
	level, due := &a.mind.Path[a.depth], a.Context.Tick+uint64(max(ticks, 1))
	if level.Due == 0 || due < level.Due {
		level.Due, level.Fails = due, failed
	}
}

// State is the fragment "state", which names the leaf state that an entity is in. It is only to be read.
type State struct{ Name ecs.Text[[maxName]byte] }

// Wake is the signal "statetree.wake", which has an entity's tree evaluated for no other reason.
type Wake struct{}

// Trait ("state_tree" in a scenario) gives a template a tree. Entities select their first state a tick after birth.
type Trait struct{ Name string }

// Apply implements traits.Trait.
func (t Trait) Apply(b *traits.Builder) error {
	f := shard.Extension[catalog](b.Config)
	tree := f.named[t.Name]
	if tree == nil {
		return conf.Unknown("state tree", t.Name, f.named)
	}
	for _, need := range tree.needs {
		need(b)
	}
	b.Add(mind{Tree: tree.id}, State{})
	return nil
}

// catalog is a world's trees, and what they can be made of.
type catalog struct {
	install     conf.Once
	tasks       map[string]func(shard.Node) (Task, error)
	conditions  map[string]func(shard.Node) (Condition, error)
	abandon     map[string]func(*Agent)
	place       *conf.TaskPlace
	triggers    map[string]trigger
	listeners   []func(*ecs.Processor, *signals.Inbox)
	signalNames []string // in step with listeners
	unused      *conf.UnusedSignals
	declared    []func(*ecs.Processor) any
	trees       []*tree
	named       map[string]*tree
	// retry is how many ticks an entity for which no state can be selected waits before it tries again.
	retry int
}

// Install reads the scenario's "state_trees" section, and installs package traits. Calling it again does nothing.
func Install(c *shard.Config) error {
	f := shard.Extension[catalog](c)
	return f.install.Do(func() error {
		f.place = shard.Extension[conf.TaskPlace](c)
		f.unused = shard.Extension[conf.UnusedSignals](c)
		f.retry, _ = conf.Ticks(time.Second, c.TickRate)
		shard.Fragment[mind](c.Simulation, "statetree.mind")
		shard.Fragment[State](c.Simulation, "state", shard.Replicated())
		shard.Signal[Wake](c.Simulation, "statetree.wake")
		shard.Signal[alarm](c.Simulation, alarmName)
		//hotloop:allow they go into another map
		for name, t := range map[string]trigger{"done": onDone, "succeeded": onSucceeded, "failed": onFailed, "signal": onSignal} {
			conf.Set(&f.triggers, "trigger", name, t)
		}
		Listen[Wake](c, "statetree.wake")
		registerBuiltins(c)
		shard.Explain(c.Simulation, f.explain)
		c.Processor("statetree.start", start)
		c.Processor("statetree.think", f.evaluate)
		traits.Register(c, "state_tree", Trait{})
		traits.Prepare(c, f.compile)
		return traits.Install(c)
	})
}

// RegisterTask lets trees use a task by a name. Build runs once for each use, with what is written under the name.
func RegisterTask(c *shard.Config, name string, build func(shard.Node) (Task, error)) {
	conf.Set(&shard.Extension[catalog](c).tasks, "task", name, build)
}

// OnAbandon says how to stop a task of a name when a migration has removed its state, or changed that state's tasks.
// The Task that was running, with its parameters and its Stop, belongs to the earlier program.
func OnAbandon(c *shard.Config, name string, stop func(*Agent)) {
	conf.Set(&shard.Extension[catalog](c).abandon, "way to abandon the task", name, stop)
}

// RegisterCondition is like [RegisterTask], for a condition.
func RegisterCondition(c *shard.Config, name string, build func(shard.Node) (Condition, error)) {
	conf.Set(&shard.Extension[catalog](c).conditions, "condition", name, build)
}

// Listen makes a registered signal wake trees, and lets transitions and tasks name it.
// Other processors still receive it.
func Listen[T any](c *shard.Config, name string) {
	f := shard.Extension[catalog](c)
	if _, listening := f.triggers[name]; listening {
		return
	}
	conf.Set(&f.triggers, "trigger", name, firstSignal+trigger(len(f.listeners)))
	f.listeners = append(f.listeners, func(p *ecs.Processor, in *signals.Inbox) { signals.Receive(in, signals.Named[T](p, name)) })
	f.signalNames = append(f.signalNames, name)
}
