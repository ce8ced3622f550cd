package ecs

import "github.com/throng-sim/throng/internal/step/ecsaccess/hook"

// authors tells the host whose changes come next. A world has one only while it is watched.
type authors struct {
	tell    func(hook.Author)
	current author
	// running is the innermost processor or observer that has not returned.
	running *Processor
}

// author is a processor that runs or whose commands of one kind are applied. Without one, it is the engine.
type author struct {
	proc       *Processor
	deferred   string
	destroyers map[uint64]string
}

var stageNames = [stages]string{"create", "add", "change", "set", "remove", "destroy"}

func (h host) WatchAuthors(tell func(hook.Author)) {
	h.w.host.authors = nil
	if tell != nil {
		h.w.host.authors = &authors{tell: tell}
	}
}

func (a *authors) turnTo(next author) {
	a.current = next
	told := hook.Author{Deferred: next.deferred, Destroyers: next.destroyers}
	if p := next.proc; p != nil && p != p.world.host.proc && p != p.world.direct {
		told.Name, told.Pass = p.name, p.ctx.pass
	}
	a.tell(told)
}

// credit announces a processor's commands of one kind.
func (w *World) credit(p *Processor, deferred string) {
	if a := w.host.authors; a != nil {
		a.turnTo(author{proc: p, deferred: deferred})
	}
}

// creditDestroys announces the one batch in which the entities of all buffers are destroyed.
func (w *World) creditDestroys(buffers []*buffer) {
	next := author{deferred: stageNames[stageDestroy], destroyers: map[uint64]string{}}
	for _, b := range buffers {
		for _, c := range b.commands[stageDestroy] {
			if _, taken := next.destroyers[uint64(c.entity)]; taken || !w.Alive(c.entity) {
				continue
			}
			if next.proc == nil {
				next.proc = b.proc
			}
			for _, e := range w.appendTree(nil, c.entity) {
				next.destroyers[uint64(e)] = b.proc.name
			}
		}
	}
	w.host.authors.turnTo(next)
}

// enter announces a run, and returns what to call after it. An observer hands back to whoever has set it off.
func (a *authors) enter(p *Processor) (leave func()) {
	before, outer := a.current, a.running
	a.running = p
	a.turnTo(author{proc: p})
	return func() {
		a.running = outer
		if p.observer {
			a.turnTo(before)
		}
	}
}

// endFlush hands back to the exclusive processor that has asked for a flush, or else to the engine.
func (a *authors) endFlush() { a.turnTo(author{proc: a.running}) }

func (h host) AppendValue(dst []byte, c hostChunk, id TypeID, row int) ([]byte, bool) {
	t, p := h.w.registry.byID(id), c.Value(id, row)
	if p == nil || t.local {
		return dst, false
	}
	return t.encode(dst, p, 1), true
}

func (h host) AppendResource(dst []byte, id TypeID) ([]byte, bool) {
	t := h.w.registry.byID(id)
	if t.local {
		return dst, false
	}
	s := h.w.store.usedState(t)
	if s == nil { // not kept, since reading changes nothing
		s = newTypeState(t)
	}
	return t.encode(dst, s.resource.ptr, 1), true
}
