package ecs

// maxRounds bounds a chain of observers whose commands set off further observers.
const maxRounds = 1000

// Flush applies the commands that were deferred through [World.Context]. Called by an exclusive
// processor, it also applies those of the processors before it.
func (w *World) Flush() {
	w.needUnlocked("flush")
	if w.direct != nil && w.direct.ctx.buffer != nil {
		w.direct.end(&w.queue)
		w.direct.begin(0)
	}
	w.flush()
}

func (w *World) flush() {
	if len(w.queue) > 0 {
		w.reactions = append(w.reactions, w.queue...)
		w.queue = w.queue[:0]
	}
	w.finish()
}

// finish ends a direct change: add observers fire, and what any observer deferred is applied.
func (w *World) finish() {
	if w.noted || len(w.reactions) > 0 {
		w.react()
	}
}

func (w *World) react() {
	w.notify(added)
	if w.flushing { // the flush that is under way will come to it
		return
	}
	w.flushing = true
	var author *Processor
	defer func() {
		w.flushing = false
		if r := recover(); r != nil {
			err := blame(author, r)
			w.reactions, w.scratch.buffers = append(w.reactions, w.scratch.buffers...), w.scratch.buffers[:0]
			w.discardAll()
			panic(err)
		}
	}()
	for round := 0; len(w.reactions) > 0; round++ {
		if round == maxRounds {
			author = w.reactions[0].proc
			panic(misuse("observers still set each other off after %d rounds: break the cycle", maxRounds))
		}
		w.scratch.buffers, w.reactions = w.reactions, w.scratch.buffers[:0]
		w.apply(w.scratch.buffers, &author)
		for _, b := range w.scratch.buffers {
			b.recycle()
		}
		w.scratch.buffers = w.scratch.buffers[:0]
	}
}

// apply runs one round of buffers. It keeps author at the processor whose work is being done.
func (w *World) apply(buffers []*buffer, author **Processor) {
	for _, b := range buffers {
		*author = b.proc
		for _, c := range b.collected {
			if c.live != nil {
				c.owner.mergeValue(c.live)
			}
		}
	}
	for at := stageCreate; at <= stageRemove; at++ {
		if at == stageRemove {
			w.notify(added)
		}
		for _, b := range buffers {
			*author = b.proc
			w.applyCommands(b, b.commands[at])
		}
	}
	doomed := w.scratch.doomed[:0]
	for _, b := range buffers {
		*author = b.proc
		for _, c := range b.commands[stageDestroy] {
			if state := w.lookup(c.entity).state(); state > slotReserved {
				w.drop(c.entity)
			} else {
				doomed = append(doomed, c.entity)
			}
		}
	}
	if len(doomed) > 0 {
		w.destroy(doomed)
	}
	for _, b := range buffers {
		*author = b.proc
		for _, fn := range b.custom {
			fn(w)
		}
	}
}

func (w *World) applyCommands(b *buffer, commands []command) {
	for len(commands) > 0 {
		n := len(commands)
		if len(w.observers) > 0 && commands[0].op == opChange {
			n = w.announceRemovals(commands)
		}
		for i := range commands[:n] {
			w.applyCommand(b, &commands[i])
		}
		commands = commands[n:]
	}
}

func (w *World) applyCommand(b *buffer, cmd *command) {
	s := w.lookup(cmd.entity)
	switch {
	case cmd.op == opResource:
		t := cmd.typ()
		t.copy(w.editResource(t), t.at(b.values[t.ID].base, int(cmd.value)), 1)
	case cmd.op == opBuild && s.state() == slotReserved:
		w.build(cmd.entity, cmd.add)
	case cmd.op == opBuild || s.state() != slotAlive:
		w.drop(cmd.entity)
	case cmd.op == opPut:
		t := cmd.typ()
		w.put(w.chunks[s.chunk()], s.row(), t, t.at(b.values[t.ID].base, int(cmd.value)))
	case cmd.op == opChange:
		w.change(w.chunks[s.chunk()], s.row(), cmd.add, cmd.remove)
	case cmd.owner != 0 && !w.lookup(cmd.owner).stored():
		w.drop(cmd.owner)
	default:
		w.setOwner(cmd.entity, cmd.owner)
	}
}

func (w *World) drop(e Entity) {
	w.needLocal(e)
	w.dropped++
}

// announceRemovals tells remove observers, in one batch, about as many of the commands as it can:
// up to the first entity that comes a second time, whose composition will have changed by then.
func (w *World) announceRemovals(commands []command) int {
	seen, n := &w.scratch.seen, 0
	for ; n < len(commands) && seen.find(uint64(commands[n].entity)) == nil; n++ {
		cmd := &commands[n]
		if c, row := w.locate(cmd.entity); c != nil && !c.arch.dying {
			seen.put(uint64(cmd.entity), 0)
			if w.noteRemovals(span{c, row, row + 1}, cmd.add, cmd.remove) {
				seen.put(uint64(cmd.entity), 1)
			}
		}
	}
	w.promoteAdds(seen)
	for i := range commands[:n] {
		seen.remove(uint64(commands[i].entity))
	}
	w.notify(addedEarly)
	w.notify(removed)
	return n
}

// discard throws buffers away, with the handles that they reserved.
func (w *World) discard(buffers *[]*buffer) {
	for _, b := range *buffers {
		for _, e := range b.reserved {
			if w.lookup(e).state() == slotReserved {
				w.release(e)
			}
		}
		b.recycle()
	}
	*buffers = (*buffers)[:0]
}

// discardAll throws away all pending work, after a failure.
func (w *World) discardAll() {
	if w.direct != nil {
		w.direct.end(&w.queue)
	}
	w.discard(&w.queue)
	w.discard(&w.reactions)
	if w.direct != nil {
		w.direct.begin(0)
	}
	for _, q := range w.observers {
		q.waiting = [moments][]Entity{}
	}
	w.noted, w.scratch.seen = false, flatMap[int32]{}
}
