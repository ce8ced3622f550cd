package statetree

import (
	"fmt"
	"math"
	"regexp"
	"slices"

	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/gameplay/internal/conf"
	"github.com/throng-sim/throng/gameplay/traits"
	"github.com/throng-sim/throng/shard"
)

const (
	maxDepth = 6 // the root included
	maxName  = 24
)

var validName = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9_-]{0,23}$`)

const nameRule = "a name is a letter and up to 23 more letters, digits, _ or -"

// trigger is what sets off a transition or ends a task.
type trigger int

const (
	never trigger = iota
	onDone
	onSucceeded
	onFailed
	onSignal // any of those that follow
	firstSignal
)

func (t trigger) covers(event trigger) bool {
	return t == event || t == onDone && event < onSignal || t == onSignal && event >= firstSignal
}

// tree is a compiled state tree, which all its entities share. An entity's own part is its mind.
// needs holds what the tasks and conditions require of a template that uses the tree.
type tree struct {
	id     uint16
	name   string
	states []*state // the root first
	named  map[string]*state
	needs  []func(*traits.Builder)
}

// state is a node of a tree. An entity is in one leaf, and in all the states above that.
type state struct {
	id    uint16
	label State
	at    shard.Node
	// path leads from the root to this state.
	path        []*state
	children    []*state
	when        []Condition
	tasks       []task
	transitions []transition
	outline     outline
	// updated has the tasks with an Update of this state and of those above it, from here upwards.
	updated []updatedTask
}

func (s *state) depth() int { return len(s.path) - 1 }

// task is a Task with its signals resolved to triggers.
type task struct {
	Task
	succeedOn, failOn trigger
}

func (t *task) waits() bool { return t.succeedOn != never || t.failOn != never }

func (t *task) endsOn(signal trigger) bool {
	return signal != never && (t.succeedOn == signal || t.failOn == signal)
}

// mayBeAnsweredAtOnce reports whether the task has left it open how its Start asks for a signal.
func (t *task) mayBeAnsweredAtOnce() bool { return t.Asks == Unstated && t.Start != nil }

// updatedTask is a task with an Update, and the depth of its state.
type updatedTask struct {
	*task
	depth int
}

// transition leads to another state on a trigger, if its conditions hold. target is that state's name
// in the scenario, which link resolves once all states are read.
type transition struct {
	on     trigger
	when   []Condition
	to     *state
	target shard.Node
}

func (f *catalog) compile(c *shard.Config) error {
	entries, err := conf.Entries(c.Section("state_trees"))
	for _, e := range entries {
		if !validName.MatchString(e.Key) {
			return e.Value.Errorf(nameRule)
		}
		if len(f.trees) == math.MaxUint16 {
			return e.Value.Errorf("is one tree more than %d", math.MaxUint16)
		}
		t := &tree{id: uint16(len(f.trees)), name: e.Key, named: map[string]*state{}}
		if _, err := f.readState(t, nil, "root", e.Value); err != nil {
			return err
		}
		if err := t.link(); err != nil {
			return err
		}
		f.trees = append(f.trees, t)
		conf.Set(&f.named, "state tree", e.Key, t)
		t.addMetrics(c.Simulation, e.Key)
	}
	f.declare(c)
	return err
}

func (f *catalog) readState(t *tree, above []*state, name string, n shard.Node) (*state, error) {
	switch {
	case !validName.MatchString(name):
		return nil, n.Errorf(nameRule)
	case t.named[name] != nil:
		return nil, n.Errorf("the tree already has a state named %q", name)
	case len(above) == maxDepth:
		return nil, n.Errorf("states nest at most %d deep", maxDepth-1)
	case len(t.states) == math.MaxUint16:
		return nil, n.Errorf("is one state more than %d", math.MaxUint16)
	}
	var written struct {
		When, Tasks, Transitions []shard.Node
		States                   shard.Node
	}
	err := n.Decode(&written)
	if err != nil {
		return nil, err
	}
	s := &state{id: uint16(len(t.states)), label: State{ecs.NewText[[maxName]byte](name)}, at: n}
	s.path = append(slices.Clone(above), s)
	t.states, t.named[name] = append(t.states, s), s
	if s.when, err = f.readConditions(t, written.When); err != nil {
		return nil, err
	}
	if len(above) == 0 && len(s.when) > 0 {
		return nil, n.Get("when").Errorf("the root is always active, so it cannot have conditions")
	}
	s.outline.Tasks = conf.Digest(n.Get("tasks"))
	if s.tasks, err = f.readTasks(t, s, written.Tasks); err != nil {
		return nil, err
	}
	for i := range s.tasks {
		if s.tasks[i].Update != nil {
			s.updated = append(s.updated, updatedTask{&s.tasks[i], s.depth()})
		}
	}
	if len(above) > 0 {
		s.updated = append(s.updated, above[len(above)-1].updated...)
	}
	if s.transitions, err = f.readTransitions(t, written.Transitions); err != nil {
		return nil, err
	}
	children, err := conf.Entries(written.States)
	for _, e := range children {
		child, err := f.readState(t, s.path, e.Key, e.Value)
		if err != nil {
			return nil, err
		}
		s.children = append(s.children, child)
	}
	return s, err
}

func (f *catalog) condition(n shard.Node) (Condition, error) {
	build, parameters, err := conf.Choice(n, "condition", f.conditions)
	if err != nil {
		return Condition{}, err
	}
	return build(parameters)
}

func (t *tree) need(fn func(*traits.Builder)) {
	if fn != nil {
		t.needs = append(t.needs, fn)
	}
}

func (f *catalog) readConditions(t *tree, items []shard.Node) (all []Condition, err error) {
	for _, item := range items {
		condition, err := f.condition(item)
		if err != nil {
			return nil, err
		}
		t.need(condition.Needs)
		all = append(all, condition)
	}
	return all, nil
}

func (f *catalog) readTasks(t *tree, s *state, items []shard.Node) (all []task, err error) {
	for i, item := range items {
		build, parameters, err := conf.Choice(item, "task", f.tasks)
		if err != nil {
			return nil, err
		}
		s.outline.Kinds = append(s.outline.Kinds, conf.Chosen(item))
		f.place.Name = fmt.Sprintf("%s/%s/%s/%d", t.name, s.label.Name, s.outline.Tasks, i)
		built, err := build(parameters)
		if err != nil {
			return nil, err
		}
		for _, name := range []string{built.SucceedOn, built.FailOn} {
			if name != "" && f.triggers[name] < firstSignal {
				return nil, item.Errorf("the task ends on the signal %q, which was not given to statetree.Listen", name)
			}
		}
		if built.Every < 0 {
			return nil, item.Errorf("the task is to be updated every %d ticks, which cannot be negative", built.Every)
		}
		t.need(built.Needs)
		all = append(all, task{built, f.triggers[built.SucceedOn], f.triggers[built.FailOn]})
	}
	return all, nil
}

func (f *catalog) readTransitions(t *tree, items []shard.Node) (all []transition, err error) {
	for _, item := range items {
		written := struct {
			On   string
			When []shard.Node
			To   shard.Node
		}{On: "done"}
		if err := item.Decode(&written); err != nil {
			return nil, err
		}
		next := transition{on: f.triggers[written.On], target: written.To}
		if next.on == never {
			return nil, item.Get("on").Errorf("%w", conf.Unknown("trigger", written.On, f.triggers))
		}
		if next.when, err = f.readConditions(t, written.When); err != nil {
			return nil, err
		}
		all = append(all, next)
	}
	return all, nil
}

// link resolves the targets of transitions, and checks that every state can become active.
func (t *tree) link() error {
	for _, s := range t.states {
		for i := range s.transitions {
			next := &s.transitions[i]
			next.to = t.named[next.target.Scalar()]
			if next.to == nil {
				return next.target.Errorf("%w", conf.Unknown("state", next.target.Scalar(), t.named))
			}
		}
	}
	r := reach{map[*state]bool{}, map[*state]bool{}}
	r.choose(t.states[0])
	for _, s := range t.states {
		if !r.active[s] {
			return s.at.Errorf("is unreachable: no transition leads to it, and selection from above never gets this far")
		}
	}
	return nil
}

// reach holds the states that selection can try, and those that can be active.
type reach struct{ chosen, active map[*state]bool }

func (r reach) choose(s *state) {
	if r.chosen[s] {
		return
	}
	r.chosen[s] = true
	for _, above := range s.path {
		if !r.active[above] {
			r.active[above] = true
			for _, next := range above.transitions {
				r.choose(next.to)
			}
		}
	}
	for _, child := range s.children {
		r.choose(child)
		if child.alwaysSelectable() {
			break
		}
	}
}

// alwaysSelectable reports whether selecting the state cannot fail.
func (s *state) alwaysSelectable() bool {
	return len(s.when) == 0 && (len(s.children) == 0 || slices.ContainsFunc(s.children, (*state).alwaysSelectable))
}

func (t *tree) addMetrics(sim *shard.Simulation, name string) {
	for _, s := range t.states {
		if len(s.children) > 0 {
			continue
		}
		shard.Metric(sim, "states."+name+"."+s.label.Name.String(), shard.Sum, func(m *mind) uint64 {
			if m.Started && m.Tree == t.id && m.Leaf == s.id {
				return 1
			}
			return 0
		})
	}
}
