package ecs

import (
	"math"
	"slices"
)

// Destroy destroys e and all that it owns, leaves first, and reports whether e was alive or
// reserved. Asking twice is harmless.
//
// If a clean-up processor (see [Query.Dying]) wants to see one of them, they are all [Dying] until
// the end of the tick in which it has. Otherwise they are gone when Destroy returns.
func (w *World) Destroy(e Entity) bool {
	if w.locks != 0 {
		w.refuse("destroy entity", e)
	}
	switch s := w.store.slots.lookup(e); s.state() {
	case slotAlive:
		c, row := w.store.chunks[s.chunk()], s.row()
		if len(w.observers.queries)+len(w.cleanups)+len(w.bridges)+w.links.count()+len(c.sparse) > 0 || !c.arch.basic || w.host.hosted {
			w.destroy(append(w.scratch.targets[:0], e))
			w.finish()
			return true
		}
		w.store.slots.release(e)
		w.store.removeRow(c, row)
		w.store.count--
		return true
	case slotReserved:
		w.store.slots.release(e)
		return true
	}
	w.needLocal(e)
	return false
}

// DestroyBatch is [World.Destroy] for many entities, which may come in any order and more than once.
func (w *World) DestroyBatch(entities []Entity) {
	w.needUnlocked("destroy entities")
	if len(w.cleanups)+w.links.count() == 0 {
		spans, missing := w.store.group(w.scratch.spans, entities)
		w.scratch.spans = spans
		if missing == 0 {
			w.erase(spans)
			w.finish()
			return
		}
	}
	for _, e := range entities {
		w.needLocal(e)
	}
	w.destroy(append(w.scratch.targets[:0], entities...))
	w.finish()
}

// destroy stages or erases the entities in targets, which is the world's scratch list.
func (w *World) destroy(targets []Entity) {
	targets = slices.DeleteFunc(targets, func(e Entity) bool {
		state := w.store.slots.lookup(e).state()
		if state == slotReserved {
			w.store.slots.release(e)
		}
		return state != slotAlive
	})
	if len(w.cleanups) > 0 {
		now := targets[:0]
		for _, e := range targets {
			if !w.stageIfWanted(e) {
				now = append(now, e)
			}
		}
		// One of them may since have been staged along with its owner.
		targets = slices.DeleteFunc(now, func(e Entity) bool { return w.store.slots.lookup(e).state() != slotAlive })
	}
	w.eraseTrees(targets)
}

// stageIfWanted makes e's whole tree dying, if a clean-up processor has yet to see any of it.
func (w *World) stageIfWanted(e Entity) bool {
	tree := w.appendTree(w.scratch.entities[:0], e)
	w.scratch.entities = tree
	if !slices.ContainsFunc(tree, w.wanted) {
		return false
	}
	w.store.stage(tree)
	return true
}

func (w *World) wanted(e Entity) bool {
	c, _ := w.store.locate(e)
	return c.arch.dying || slices.ContainsFunc(w.cleanups, func(q *Query) bool {
		return q.proc.active() && q.accepts(c.arch.shape)
	})
}

// stage moves entities to the dying twins of their archetypes, where ordinary queries do not look.
func (st *storage) stage(entities []Entity) {
	for _, e := range slices.Backward(entities) {
		if c, row := st.locate(e); !c.arch.dying {
			ed := st.edge(c.arch, st.dyingShape, st.registry.empty.shape)
			st.move(c, row, ed, st.destination(ed.to, c.table, nil))
		}
	}
}

// eraseDying erases the dying entities that all clean-up processors have seen.
func (w *World) eraseDying() bool {
	// The flag is the first byte of a key, so dying archetypes sort last.
	if len(w.store.sorted) == 0 || !w.store.sorted[len(w.store.sorted)-1].dying {
		return false
	}
	seen := uint64(math.MaxUint64)
	for _, q := range w.cleanups {
		if q.proc.active() && q.hasUnseen() {
			seen = min(seen, *q.lastRun)
		}
	}
	targets := w.scratch.targets[:0]
	for i := len(w.store.sorted) - 1; i >= 0 && w.store.sorted[i].dying; i-- {
		for _, t := range w.store.sorted[i].tables {
			for j := 0; t.since <= seen && j < len(t.chunks); j++ {
				targets = append(targets, t.chunks[j].entities...)
			}
		}
	}
	w.eraseTrees(targets)
	w.finish()
	return len(targets) > 0
}

// eraseTrees erases entities and what they own, a generation at a time: an entity goes once it
// has no children left here.
func (w *World) eraseTrees(targets []Entity) {
	if w.links.count() == 0 {
		w.scratch.targets = targets
		w.erase(w.groupLocal(targets))
		return
	}
	waiting := &w.scratch.seen // how many children each target still has
	ready, all := w.scratch.entities[:0], targets[:0]
	for _, e := range targets {
		if waiting.Find(uint64(e)) == nil {
			waiting.Put(uint64(e), 0)
			all = append(all, e)
		}
	}
	for i := 0; i < len(all); i++ {
		children := int32(0)
		for _, child := range w.links.children(all[i]) {
			if !w.holds(all[i], child) {
				continue
			}
			children++
			if waiting.Find(uint64(child)) == nil {
				waiting.Put(uint64(child), 0)
				all = append(all, child)
			}
		}
		waiting.Put(uint64(all[i]), children)
		if children == 0 {
			ready = append(ready, all[i])
		}
	}
	levels := w.orderLevels(ready)
	for _, e := range all {
		waiting.Remove(uint64(e))
	}
	w.scratch.targets, w.scratch.entities = all, levels
	for len(levels) > 0 {
		end := slices.Index(levels, 0)
		w.eraseLevel(levels[:end])
		levels = levels[end+1:]
	}
	w.eraseLevel(all) // what is left is a cycle, which links made on different shards can form
}

// orderLevels extends a list of leaves with their owners, level by level, each ended by a zero.
func (w *World) orderLevels(levels []Entity) []Entity {
	for start := 0; start < len(levels); {
		level := levels[start:]
		levels = append(levels, 0)
		start = len(levels)
		for _, e := range level {
			owner := w.links.owner(e)
			if children := w.scratch.seen.Find(uint64(owner)); children != nil {
				*children--
				if *children == 0 {
					levels = append(levels, owner)
				}
			}
		}
	}
	return levels
}

func (w *World) eraseLevel(entities []Entity) {
	w.scratch.spans, _ = w.store.group(w.scratch.spans, entities)
	w.erase(w.scratch.spans)
}

// erase is the end of some entities: observers see them a last time, and their slots are freed.
func (w *World) erase(spans []span) {
	if len(w.observers.queries) > 0 {
		for _, s := range spans {
			w.store.noteDestruction(s)
		}
		w.notify(removed)
	}
	for _, s := range spans {
		w.leave(s)
		for i := 0; i < s.len() && w.links.count() > 0; i++ {
			w.unlinkAll(s.entities()[i])
		}
		if w.ids.enabled() {
			w.ids.noteDestroyed(s)
		}
		if w.host.hosted {
			w.host.journal.Destroyed = append(w.host.journal.Destroyed, s.entities()...)
		}
	}
	// Backwards, so that no range is disturbed before its turn, and so that the free list hands
	// the slots out again in the order of the rows.
	for _, s := range slices.Backward(spans) {
		for _, e := range slices.Backward(s.entities()) {
			w.store.slots.release(e)
		}
		w.store.removeRows(s)
	}
}

// leave lets go of what some rows hold outside their columns.
func (w *World) leave(s span) {
	w.departAll(s)
	if len(w.bridges) > 0 {
		w.unbridge(s)
	}
	w.store.removeAllSparse(s)
	w.store.count -= s.len()
}
