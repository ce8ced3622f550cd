package ecs

import (
	"fmt"

	"github.com/throng-sim/throng/internal/step/ecsaccess/hook"
)

// beginTask prepares the processor that stands in for code outside the pipeline.
func (w *World) beginTask(task hook.Task, rights rights) *Processor {
	w.pipeline.needIdle()
	if w.host.proc == nil {
		w.host.proc = newProcessor(w, "")
	}
	p := w.host.proc
	p.name, p.nameHash = task.Name, combine(combine(w.config.Seed, hashName(task.Name)), task.Salt)
	w.clock.set(task.Tick, task.Delta)
	p.begin(0)
	p.ctx.rights = rights
	if w.ids.enabled() {
		p.rank, w.ids.author = task.Rank, p
	}
	return p
}

// runTask returns fn's error or panic, and queues its buffers either way.
func (p *Processor) runTask(fn func(*Context) error) (err error) {
	defer func() {
		if r := recover(); r != nil {
			err = asPanicError(p, r)
		}
		p.end(&p.world.pending.queue)
	}()
	return fn(&p.ctx)
}

func (h host) Running() string {
	for _, p := range h.w.pipeline.processors {
		if p.executing.Load() {
			return p.name
		}
	}
	return ""
}

func (h host) Exclusive(task hook.Task, fn func(*Context) error) (err error) {
	w := h.w
	p := w.beginTask(task, writeAnything)
	defer w.recoverTo(p, &err)
	if err := p.runTask(fn); err != nil {
		w.discardAll()
		return err
	}
	w.Flush()
	w.identifyWaiting(0)
	return nil
}

func (h host) Try(task hook.Task, fn func(*Context) error) (rejected, err error) {
	w := h.w
	tick, delta, runs := w.clock.tick, w.clock.delta, w.clock.runs
	p := w.beginTask(task, readAnything)
	defer w.recoverTo(p, &err)

	w.shut()
	rejected = p.runTask(fn)
	if rejected == nil {
		rejected = w.checkCommands(w.pending.queue)
	}
	if rejected != nil {
		w.store.slots.promised, w.clock.tick, w.clock.delta, w.clock.runs = 0, tick, delta, runs
		w.discard(&w.pending.queue)
	}
	w.open()
	w.flush()
	return rejected, nil
}

// checkCommands finds the commands that would fail the flush, while they can still be thrown away.
func (w *World) checkCommands(buffers []*buffer) (err error) {
	defer func() {
		if r := recover(); r != nil {
			err = asPanicError(w.host.proc, r)
		}
	}()
	for _, b := range buffers {
		for _, commands := range b.commands {
			for _, c := range commands {
				if c.entity != 0 {
					w.needLocal(c.entity)
				}
				if c.owner != 0 {
					w.needLocal(c.owner)
					w.links.needNoCycle(c.entity, c.owner)
				}
			}
		}
	}
	w.needNoCycleAmong(buffers)
	return nil
}

// needNoCycleAmong plays the buffers' SetOwner commands through, and panics if together they close a cycle.
func (w *World) needNoCycleAmong(buffers []*buffer) {
	var links []command
	for _, b := range buffers {
		for _, c := range b.commands[stageSet] {
			if c.op == opOwn {
				links = append(links, c)
			}
		}
	}
	if len(links) < 2 {
		return
	}
	built, owners := map[Entity]bool{}, map[Entity]Entity{}
	for _, b := range buffers {
		for _, c := range b.commands[stageCreate] {
			built[c.entity] = true
		}
	}
	for _, c := range links {
		childLives := built[c.entity] || w.Alive(c.entity)
		ownerIsHere := c.owner == 0 || built[c.owner] || w.store.slots.lookup(c.owner).stored()
		if !childLives || !ownerIsHere {
			continue // The flush drops it.
		}
		for above, steps := c.owner, 0; above != 0 && steps <= w.links.count()+len(owners); steps++ {
			if above == c.entity {
				panic(ownsItself(c.entity, c.owner))
			}
			next, changed := owners[above]
			if !changed {
				next = w.links.owner(above)
			}
			above = next
		}
		owners[c.entity] = c.owner
	}
}

func (h host) Create(b *Bundle) (e Entity, err error) {
	defer h.w.recoverTo(nil, &err)
	h.w.ids.author = nil
	e = h.w.Create(b)
	h.w.identifyWaiting(0)
	return e, nil
}

func (h host) Set(e Entity, id TypeID, packed []byte) (err error) {
	w, t := h.w, h.w.registry.byID(id)
	if !w.store.slots.lookup(e).stored() {
		return fmt.Errorf("entity %s is not here", e)
	}
	p := w.store.state(t).scratch()
	if err := t.unpack(p, packed); err != nil {
		return err
	}
	defer w.recoverTo(nil, &err)
	c, row := w.needStored(e, "set", t)
	w.put(c, row, t, p)
	w.finish()
	return nil
}

func (h host) Remove(e Entity, id TypeID) (err error) {
	w, t := h.w, h.w.registry.byID(id)
	if !w.store.slots.lookup(e).stored() || t.Kind == KindResource || t.isIdentity() {
		return fmt.Errorf("cannot remove %s from entity %s, which is %s", t, e, w.State(e))
	}
	defer w.recoverTo(nil, &err)
	w.Change(e, nil, t.only)
	return nil
}

func (h host) Destroy(entities ...Entity) (err error) {
	w := h.w
	defer w.recoverTo(nil, &err)
	w.needUnlocked("destroy entities")
	w.destroy(append(w.scratch.targets[:0], entities...))
	w.finish()
	return nil
}
