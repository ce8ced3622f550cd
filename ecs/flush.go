package ecs

import "github.com/throng-sim/throng/internal/base/flatmap"

// pending holds the command buffers that wait for a flush.
//
// A flush goes in rounds. The first applies what processors have deferred. Observers run during a
// round, and what they defer makes the next one.
type pending struct {
	queue      []*buffer // filled by processors, in pipeline order
	reactions  []*buffer // the next round
	round      []*buffer // being applied
	flushing   bool
	collectors int    // how many there are; each has a place in every buffer
	dropped    uint64 // commands whose entity was not alive
}

// submit adds the processors' buffers to the next round.
func (p *pending) submit() {
	if len(p.queue) > 0 {
		p.reactions = append(p.reactions, p.queue...)
		p.queue = p.queue[:0]
	}
}

func (p *pending) beginRound() []*buffer {
	p.round, p.reactions = p.reactions, p.round[:0]
	return p.round
}

func (p *pending) endRound() {
	for _, b := range p.round {
		b.recycle()
	}
	p.round = p.round[:0]
}

// abortRound puts the round's buffers back, to be discarded with the rest.
func (p *pending) abortRound() { p.reactions, p.round = append(p.reactions, p.round...), p.round[:0] }

// maxRounds bounds a chain of observers whose commands set off further observers.
const maxRounds = 1000

// Flush applies the commands that were deferred through [World.Context]. Called by an exclusive
// processor, it also applies those of the processors before it.
func (w *World) Flush() {
	w.needUnlocked("flush")
	if w.direct != nil && w.direct.ctx.buffer != nil {
		w.direct.end(&w.pending.queue)
		w.direct.begin(0)
	}
	w.flush()
}

func (w *World) flush() {
	w.pending.submit()
	w.finish()
}

// endPhase flushes, after which all that was created has its values, and so can have its identity.
func (w *World) endPhase() {
	w.flush()
	w.identifyWaiting(0)
}

// finish ends a direct change: add observers fire, and what any observer deferred is applied.
func (w *World) finish() {
	if w.observers.noted || len(w.pending.reactions) > 0 {
		w.react()
	}
}

func (w *World) react() {
	w.notify(added)
	if w.pending.flushing { // the flush that is under way will come to it
		return
	}
	w.pending.flushing = true
	var author *Processor
	defer func() {
		w.pending.flushing = false
		if r := recover(); r != nil {
			err := asPanicError(author, r)
			w.pending.abortRound()
			w.discardAll()
			panic(err)
		}
	}()
	for round := 0; len(w.pending.reactions) > 0; round++ {
		if round == maxRounds {
			author = w.pending.reactions[0].proc
			panic(misuse("observers still set each other off after %d rounds: break the cycle", maxRounds))
		}
		w.apply(w.pending.beginRound(), &author)
		w.pending.endRound()
	}
	if a := w.host.authors; a != nil {
		a.endFlush()
	}
}

// apply runs one round of buffers. It keeps author at the processor whose work is being done.
func (w *World) apply(buffers []*buffer, author **Processor) {
	// What a running processor has created directly waits on, since it may not have all its values yet.
	running, unfinished := w.ids.author, len(w.ids.waiting)
	for _, b := range buffers {
		*author = b.proc
		for _, c := range b.collected {
			if c.live != nil {
				w.credit(b.proc, "outputs")
				c.owner.mergeValue(c.live)
			}
		}
	}
	for at := stageCreate; at <= stageRemove; at++ {
		if at == stageRemove {
			w.identifyWaiting(unfinished)
			w.notify(added)
		}
		for _, b := range buffers {
			*author = b.proc
			if len(b.commands[at]) > 0 {
				w.ids.author = b.proc
				w.credit(b.proc, stageNames[at])
				w.applyCommands(b, b.commands[at])
			}
		}
	}
	targets := w.scratch.targets[:0]
	for _, b := range buffers {
		*author = b.proc
		for _, c := range b.commands[stageDestroy] {
			if state := w.store.slots.lookup(c.entity).state(); state > slotReserved {
				w.drop(c.entity)
			} else {
				targets = append(targets, c.entity)
			}
		}
	}
	if len(targets) > 0 {
		if w.host.authors != nil {
			w.creditDestroys(buffers)
		}
		w.destroy(targets)
	}
	for _, b := range buffers {
		*author = b.proc
		for _, fn := range b.custom {
			w.ids.author = b.proc
			w.credit(b.proc, "do")
			fn(w)
		}
	}
	w.identifyWaiting(unfinished)
	w.ids.author = running
}

func (w *World) applyCommands(b *buffer, commands []command) {
	for len(commands) > 0 {
		n := len(commands)
		if len(w.observers.queries) > 0 && commands[0].op == opChange {
			n = w.announceRemovals(commands)
		}
		for i := range commands[:n] {
			w.applyCommand(b, &commands[i])
		}
		commands = commands[n:]
	}
}

func (w *World) applyCommand(b *buffer, cmd *command) {
	s := w.store.slots.lookup(cmd.entity)
	switch {
	case cmd.op == opResource:
		t := cmd.typ()
		t.copy(w.store.editResource(t), t.at(b.values[t.ID].base, int(cmd.value)), 1)
	case cmd.op == opBuild && s.state() == slotReserved:
		w.build(cmd.entity, cmd.add)
	case cmd.op == opBuild || s.state() != slotAlive:
		w.drop(cmd.entity)
	case cmd.op == opPut:
		t := cmd.typ()
		w.put(w.store.chunks[s.chunk()], s.row(), t, t.at(b.values[t.ID].base, int(cmd.value)))
	case cmd.op == opChange:
		w.change(w.store.chunks[s.chunk()], s.row(), cmd.add, cmd.remove)
	case cmd.owner != 0 && !w.store.slots.lookup(cmd.owner).stored():
		w.drop(cmd.owner)
	default:
		w.setOwner(cmd.entity, cmd.owner)
	}
}

func (w *World) drop(e Entity) {
	w.needLocal(e)
	w.pending.dropped++
}

// announceRemovals tells remove observers, in one batch, about as many of the commands as it can:
// up to the first entity that comes a second time, whose composition will have changed by then.
func (w *World) announceRemovals(commands []command) int {
	seen, n := &w.scratch.seen, 0
	for ; n < len(commands) && seen.Find(uint64(commands[n].entity)) == nil; n++ {
		cmd := &commands[n]
		if c, row := w.store.locate(cmd.entity); c != nil && !c.arch.dying {
			seen.Put(uint64(cmd.entity), 0)
			if w.store.noteRemovals(span{c, row, row + 1}, cmd.add, cmd.remove) {
				seen.Put(uint64(cmd.entity), 1)
			}
		}
	}
	w.observers.promoteAdds(seen)
	for i := range commands[:n] {
		seen.Remove(uint64(commands[i].entity))
	}
	w.notify(addedEarly)
	w.notify(removed)
	return n
}

// discard throws buffers away, with the handles that they reserved.
func (w *World) discard(buffers *[]*buffer) {
	for _, b := range *buffers {
		for _, e := range b.reserved {
			w.ids.reserved.Remove(uint64(e))
			if w.store.slots.lookup(e).state() == slotReserved {
				w.store.slots.release(e)
			}
		}
		b.recycle()
	}
	*buffers = (*buffers)[:0]
}

// discardAll throws away all pending work, after a failure.
func (w *World) discardAll() {
	if w.direct != nil {
		w.direct.end(&w.pending.queue)
	}
	w.discard(&w.pending.queue)
	w.discard(&w.pending.reactions)
	if w.direct != nil {
		w.direct.begin(0)
	}
	w.observers.forget()
	w.scratch.seen = flatmap.Map[int32]{}
}
