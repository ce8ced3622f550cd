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
	w.setTime(task.Tick, task.Delta)
	p.begin(0)
	p.ctx.rights = rights
	return p
}

// runTask returns fn's error or panic, and queues its buffers either way.
func (p *Processor) runTask(fn func(*Context) error) (err error) {
	defer func() {
		if r := recover(); r != nil {
			err = blame(p, r)
		}
		p.end(&p.world.queue)
	}()
	return fn(&p.ctx)
}

func (h host) Exclusive(task hook.Task, fn func(*Context) error) (err error) {
	w := h.w
	p := w.beginTask(task, writeAnything)
	defer w.rescue(p, &err)
	if err := p.runTask(fn); err != nil {
		w.discardAll()
		return err
	}
	w.Flush()
	return nil
}

func (h host) Try(task hook.Task, fn func(*Context) error) (rejected, err error) {
	w := h.w
	tick, delta, runs := w.tick, w.delta, w.runs
	p := w.beginTask(task, readAnything)
	defer w.rescue(p, &err)

	w.shut()
	rejected = p.runTask(fn)
	if rejected == nil {
		rejected = w.vet(w.queue)
	}
	if rejected != nil {
		w.promised, w.tick, w.delta, w.runs = 0, tick, delta, runs
		w.discard(&w.queue)
	}
	w.open()
	w.flush()
	return rejected, nil
}

// vet finds the commands that would fail the flush, while they can still be thrown away.
func (w *World) vet(buffers []*buffer) (err error) {
	defer func() {
		if r := recover(); r != nil {
			err = blame(w.host.proc, r)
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
					w.needNoCycle(c.entity, c.owner)
				}
			}
		}
	}
	return nil
}

func (h host) Create(b *Bundle) (e Entity, err error) {
	defer h.w.rescue(nil, &err)
	return h.w.Create(b), nil
}

func (h host) Set(e Entity, id TypeID, packed []byte) (err error) {
	w, t := h.w, h.w.registry.byID(id)
	if !w.lookup(e).stored() {
		return fmt.Errorf("entity %s is not here", e)
	}
	p := w.state(t).scratch()
	if err := t.unpack(p, packed); err != nil {
		return err
	}
	defer w.rescue(nil, &err)
	c, row := w.needStored(e, "set", t)
	w.put(c, row, t, p)
	w.finish()
	return nil
}

func (h host) Remove(e Entity, id TypeID) (err error) {
	w, t := h.w, h.w.registry.byID(id)
	if !w.lookup(e).stored() || t.Kind == KindResource {
		return fmt.Errorf("cannot remove %s from entity %s, which is %s", t, e, w.State(e))
	}
	defer w.rescue(nil, &err)
	w.Change(e, nil, t.only)
	return nil
}

func (h host) Destroy(entities ...Entity) (err error) {
	w := h.w
	defer w.rescue(nil, &err)
	w.needUnlocked("destroy entities")
	w.destroy(append(w.scratch.doomed[:0], entities...))
	w.finish()
	return nil
}
