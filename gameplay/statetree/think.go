package statetree

import (
	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/gameplay/traits"
	"github.com/throng-sim/throng/signals"
)

// mind is the fragment that holds an entity's place in its tree.
type mind struct {
	Tree, Leaf uint16
	// Started is false for a new entity, and for one that a migration has taken out of its state.
	Started bool
	// Path has an entry for each active state, the root first.
	Path [maxDepth]level
	// Alarm comes at the first of the path's Due ticks.
	Alarm signals.Timer
}

// level is the timing of one active state.
type level struct {
	// Entered is the tick in which the state was entered, and may have the bit afterUnanswered.
	Entered uint64
	// Due is the tick in which the state ends by itself, or zero, and Fails says how.
	Due   uint64
	Fails bool
}

// afterUnanswered marks a state whose tasks wait for a signal that a task before them had yet to get.
// It is a bit of level.Entered, since a field of its own would change the schema of every world with a tree.
const afterUnanswered = 1 << 63

func (l *level) entered() uint64 { return l.Entered &^ afterUnanswered }

// concerns reports whether a signal that was sent in some tick is for a task of the state, and not for an earlier one.
func (l *level) concerns(t *task, sent uint64) bool {
	if sent != l.entered() {
		return sent > l.entered()
	}
	return t.Asks == ByFragment || t.mayBeAnsweredAtOnce() && l.Entered&afterUnanswered == 0
}

// alarm wakes an entity at its birth, when one of its states is due to end, and when a task is due for an update.
type alarm struct{}

const alarmName = "statetree.alarm"

func start(p *ecs.Processor) {
	q := ecs.OnAdd[mind](p)
	ring := signals.Of[alarm](p)
	p.Run(func(ctx *ecs.Context) {
		for c := range q.Chunks(ctx) {
			ring.SendMany(ctx, signals.Envelope{}, c.Entities(), alarm{})
		}
	})
}

// evaluator evaluates the trees of one shard, an entity at a time.
type evaluator struct {
	*catalog
	Agent
	tree *tree
	// signal is the one that is being handled, if any.
	signal trigger
	// unanswered has the tasks that the entity has left in this tick while they waited for a signal.
	unanswered []*task
}

func (f *catalog) evaluate(p *ecs.Processor) {
	p.Exclusive() // Tasks and conditions may touch any fragment.
	q := p.Query()
	minds, labels, serials := ecs.Write[mind](q), ecs.Write[State](q), ecs.Read[traits.Serial](q)
	inbox, ring := signals.NewInbox(p, q), signals.Of[alarm](p)
	signals.Receive(inbox, ring)
	for i, listen := range f.listeners {
		if !f.unused.Has(f.signalNames[i]) {
			listen(p, inbox)
		}
	}
	declared := make([]any, len(f.declared))
	for i, build := range f.declared {
		declared[i] = build(p)
	}
	t := &evaluator{catalog: f}
	p.Run(func(ctx *ecs.Context) {
		for mail := range inbox.Entities(ctx) {
			e, m := mail.Row.Entity(), minds.Get(mail.Row)
			t.Agent = Agent{Context: ctx, Entity: e, Rand: ctx.RandFor(serials.Get(mail.Row).OrIdentity(ctx, e)), mind: m, declared: &declared}
			t.tree, t.signal, t.unanswered = f.trees[m.Tree], never, t.unanswered[:0]
			t.handleAlarm()
			for d := range mail.Deliveries() {
				t.handleSignal(d)
			}
			t.updateDue()
			t.rearm(ring)
			*labels.Get(mail.Row) = t.leaf().label
		}
	})
}

func (t *evaluator) leaf() *state { return t.tree.states[t.mind.Leaf] }

// handleAlarm starts a new entity's tree, or ends the outermost state that is due.
func (t *evaluator) handleAlarm() {
	if !t.mind.Started {
		t.start()
		return
	}
	for depth, s := range t.leaf().path {
		if l := &t.mind.Path[depth]; l.Due != 0 && l.Due <= t.Context.Tick {
			l.Due = 0
			t.end(s, l.Fails)
			return
		}
	}
}

// start enters the states down to the one where the entity stands, and selects below it. That is
// the root, unless a migration has left the entity deeper in the tree.
func (t *evaluator) start() {
	t.mind.Started = true
	at := t.leaf()
	for depth, s := range at.path {
		if t.mind.Path[depth].Entered == 0 {
			t.enter(s)
		}
	}
	if at.depth() > 0 {
		if len(at.children) == 0 {
			return
		}
		for _, child := range at.children {
			if leaf := t.choose(child); leaf != nil {
				t.move(child, leaf)
				return
			}
		}
	}
	t.restart()
}

// handleSignal tells the tasks of a signal. It then offers it to the transitions, and last to the tasks that end on it.
// Each goes from the leaf upwards.
func (t *evaluator) handleSignal(d signals.Delivery) {
	event := never
	for i, name := range t.signalNames {
		if name == d.Name() {
			event = firstSignal + trigger(i)
		}
	}
	if event == never {
		return
	}
	t.signal = event
	for _, u := range t.leaf().updated {
		if t.mind.Path[u.depth].concerns(u.task, d.Sent()) {
			t.update(u, d.Name())
		}
	}
	if t.takeTransition(t.leaf(), event) {
		return
	}
	path := t.leaf().path
	for depth := len(path) - 1; depth >= 0; depth-- {
		for i := range path[depth].tasks {
			if task := &path[depth].tasks[i]; task.endsOn(event) && t.mind.Path[depth].concerns(task, d.Sent()) {
				t.end(path[depth], task.failOn == event)
				return
			}
		}
	}
}

// updateDue updates the tasks whose period is over.
func (t *evaluator) updateDue() {
	for _, u := range t.leaf().updated {
		if age := t.Context.Tick - t.mind.Path[u.depth].entered(); u.Every > 0 && age > 0 && age%uint64(u.Every) == 0 {
			t.update(u, "")
		}
	}
}

func (t *evaluator) update(u updatedTask, signal string) {
	t.depth = u.depth
	//hotloop:allow a task is the game's own code, and is updated only after a signal
	if status := u.Update(&t.Agent, signal); status != Running {
		t.endAfter(1, status == Failed)
	}
}

func (t *evaluator) end(s *state, failed bool) {
	event := onSucceeded
	if failed {
		event = onFailed
	}
	if !t.takeTransition(s, event) {
		t.restart()
	}
}

// restart selects from the root. If nothing can be selected, the entity waits there to try again.
func (t *evaluator) restart() {
	root := t.tree.states[0]
	if leaf := t.choose(root); leaf != nil {
		t.move(root, leaf)
		return
	}
	t.move(root, root)
	t.depth = 0
	t.endAfter(t.retry, true)
}

// takeTransition takes the first transition for an event that can be taken, looking from a state upwards.
func (t *evaluator) takeTransition(from *state, event trigger) bool {
	for depth := from.depth(); depth >= 0; depth-- {
		for i := range from.path[depth].transitions {
			next := &from.path[depth].transitions[i]
			if !next.on.covers(event) || !t.all(next.when) || !t.mayReach(next.to) {
				continue
			}
			if leaf := t.choose(next.to); leaf != nil {
				t.move(next.to, leaf)
				return true
			}
		}
	}
	return false
}

// activeAncestors returns how many of the states above a target are active.
func (t *evaluator) activeAncestors(target *state) int {
	active, n := t.leaf().path, 1
	for n < target.depth() && n < len(active) && active[n] == target.path[n] {
		n++
	}
	return n
}

// mayReach checks the conditions of the states that would be entered on the way to a target.
func (t *evaluator) mayReach(target *state) bool {
	for depth := t.activeAncestors(target); depth < target.depth(); depth++ {
		if !t.all(target.path[depth].when) {
			return false
		}
	}
	return true
}

// choose returns the first leaf at or below a state to which all conditions hold, or nil.
func (t *evaluator) choose(s *state) *state {
	if !t.all(s.when) {
		return nil
	}
	if len(s.children) == 0 {
		return s
	}
	for _, child := range s.children {
		if leaf := t.choose(child); leaf != nil {
			return leaf
		}
	}
	return nil
}

func (t *evaluator) all(conditions []Condition) bool {
	for i := range conditions {
		//hotloop:allow a condition is the game's own code, and is asked only after a signal
		if !conditions[i].Holds(&t.Agent) {
			return false
		}
	}
	return true
}

// move leaves the active states and enters those down to a leaf. The root and the active states
// above the target stay as they are.
func (t *evaluator) move(target, leaf *state) {
	kept, active := t.activeAncestors(target), t.leaf().path
	for depth := len(active) - 1; depth >= kept; depth-- {
		t.leave(active[depth], depth)
	}
	t.mind.Leaf = leaf.id
	for _, s := range leaf.path[kept:] {
		t.enter(s)
	}
}

func (t *evaluator) leave(s *state, depth int) {
	t.depth = depth
	for i := len(s.tasks) - 1; i >= 0; i-- {
		if stop := s.tasks[i].Stop; stop != nil {
			//hotloop:allow a task is the game's own code, and stops only when a state changes
			stop(&t.Agent)
		}
		if task := &s.tasks[i]; task.waits() && !task.endsOn(t.signal) {
			//hotloop:allow the slice keeps its capacity from entity to entity
			t.unanswered = append(t.unanswered, task)
		}
	}
	t.mind.Path[t.depth] = level{}
}

func (t *evaluator) enter(s *state) {
	t.depth = s.depth()
	t.mind.Path[t.depth] = level{Entered: t.Context.Tick}
	for i := range s.tasks {
		if task := &s.tasks[i]; task.mayBeAnsweredAtOnce() && t.leftWaitingLike(task) {
			t.mind.Path[t.depth].Entered |= afterUnanswered
		}
		if start := s.tasks[i].Start; start != nil {
			// Ending in the next tick bounds the work of a tree whose states all end at once.
			//hotloop:allow a task is the game's own code, and starts only when a state changes
			if status := start(&t.Agent); status != Running {
				t.endAfter(1, status == Failed)
			}
		}
	}
}

// leftWaitingLike reports whether the entity has just left a task that waited for one of another's signals.
func (t *evaluator) leftWaitingLike(next *task) bool {
	for _, left := range t.unanswered {
		if left.endsOn(next.succeedOn) || left.endsOn(next.failOn) {
			return true
		}
	}
	return false
}

// rearm keeps one alarm under way, for the first state or task that is due.
func (t *evaluator) rearm(ring signals.Signal[alarm]) {
	ctx, m := t.Context, t.mind
	var due uint64
	for i := range m.Path {
		if l := &m.Path[i]; l.Due != 0 && (due == 0 || l.Due < due) {
			due = max(l.Due, ctx.Tick+1)
		}
	}
	for _, u := range t.leaf().updated {
		if every := uint64(u.Every); every > 0 {
			if next := ctx.Tick + every - (ctx.Tick-m.Path[u.depth].entered())%every; due == 0 || next < due {
				due = next
			}
		}
	}
	if due == m.Alarm.Due() {
		return
	}
	if m.Alarm.Due() > ctx.Tick {
		ring.Cancel(ctx, m.Alarm)
	}
	m.Alarm = signals.Timer{}
	if due != 0 {
		m.Alarm = ring.Send(ctx, signals.Envelope{To: t.Entity, Delay: int(min(due-ctx.Tick, signals.MaxDelay))}, alarm{})
	}
}
