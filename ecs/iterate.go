package ecs

import (
	"iter"
	"math/bits"
)

// Chunks yields the matching entities, a chunk at a time, in an order that depends only on the
// world's state. Where sparse terms or an observer pick some rows of a chunk, each run of them comes
// as a Chunk of its own. The world's structure is frozen until the loop ends.
func (q *Query) Chunks(ctx *Context) iter.Seq[Chunk] {
	return func(yield func(Chunk) bool) { q.each(ctx, yield) }
}

func (q *Query) each(ctx *Context, yield func(Chunk) bool) {
	q.enter(ctx)
	if ctx.mayRestructure() {
		q.world.lock()
		defer q.leave()
	}
	if q.observing || q.dying || q.sparse || q.watching || len(q.changed)+len(q.filters) > 0 {
		q.spans(func(s span) bool { return q.visit(ctx, s, yield) })
		return
	}
	for _, a := range q.archetypes {
		for _, t := range a.tables {
			for _, c := range t.chunks {
				if !yield(q.world.store.chunkOf(c.all(), q)) {
					return
				}
			}
		}
	}
}

// mayRestructure reports whether the context can be running with the world unlocked.
func (ctx *Context) mayRestructure() bool { return ctx.rights != asDeclared && ctx.parent == nil }

func (q *Query) leave() {
	w := q.world
	w.unlock()
	if q.proc == nil && len(q.changed) > 0 {
		*q.lastRun = w.store.version
		w.store.version++
	}
}

// spans yields the chunks, or for an observer the ranges, that may hold matching entities.
func (q *Query) spans(yield func(span) bool) {
	if q.observing {
		for _, s := range q.affected {
			if q.matched.has(s.chunk.arch.index) && !yield(s) {
				return
			}
		}
		return
	}
	for _, a := range q.archetypes {
		for _, t := range a.tables {
			if !q.shows(t) {
				continue
			}
			for _, c := range t.chunks {
				if !yield(c.all()) {
					return
				}
			}
		}
	}
}

// visit applies the filters to a span, and yields what is left of it.
func (q *Query) visit(ctx *Context, s span, yield func(Chunk) bool) bool {
	w := q.world
	if len(q.changed) > 0 && !q.hasChanged(s.chunk) {
		return true
	}
	chunk := w.store.chunkOf(s, q)
	for _, keep := range q.filters {
		if !keep(ctx, chunk) {
			return true
		}
	}
	watching := q.watching && !w.wroteWatched(s.chunk)
	var more bool
	if q.sparse {
		more = q.visitRuns(s, yield)
	} else {
		more = yield(chunk)
	}
	if watching {
		w.watch(s.chunk)
	}
	return more
}

func (q *Query) visitRuns(s span, yield func(Chunk) bool) bool {
	var rows rowMask
	for word := s.lo >> 6; word<<6 < s.hi; word++ {
		rows[word] = q.sparseWord(s.chunk, word)
	}
	for lo := rows.next(s.lo, s.hi, true); lo < s.hi; {
		hi := rows.next(lo, s.hi, false)
		if !yield(q.world.store.chunkOf(span{s.chunk, lo, hi}, q)) {
			return false
		}
		lo = rows.next(hi, s.hi, true)
	}
	return true
}

// Count returns how many entities match q's terms. Filters and Changed do not narrow it.
func (q *Query) Count(ctx *Context) int {
	q.enter(ctx)
	return q.count()
}

func (q *Query) count() (n int) {
	q.spans(func(s span) bool {
		if !q.sparse {
			n += s.len()
			return true
		}
		for row := s.lo; row < s.hi; row = row&^63 + 64 {
			rows := q.sparseWord(s.chunk, row>>6) >> (row & 63)
			n += bits.OnesCount64(rows & (1<<min(64, s.hi-row) - 1))
		}
		return true
	})
	return n
}

// AppendEntities appends the entities that [Query.Chunks] would visit, say for a batch operation.
func (q *Query) AppendEntities(ctx *Context, dst []Entity) []Entity {
	for chunk := range q.Chunks(ctx) {
		dst = append(dst, chunk.Entities()...)
	}
	return dst
}

// Find returns e's row if e matches q's terms, for use with [Column.Get]. Filters and Changed do not
// apply. In a parallel loop, the caller must see to it that no other task writes what it touches.
func (q *Query) Find(ctx *Context, e Entity) (Row, bool) {
	at := q.locate(ctx, e)
	if at.chunk == nil {
		return Row{}, false
	}
	return Row{q.world.store.chunkOf(at, q)}, true
}

// locate returns e's row if it matches, and otherwise no chunk.
func (q *Query) locate(ctx *Context, e Entity) span {
	return inline(func() span {
		w := q.world
		if q.proc != ctx.proc || q.proc == nil || q.seen != len(w.store.archetypes) {
			q.enter(ctx)
		}
		var at slot // without its generation, unless that is the wrong one
		if i := w.store.slots.nativeIndex(e); i < uint64(len(w.store.slots.natives)) {
			at = w.store.slots.natives[i] ^ slot(e).generation()
		} else {
			at = w.store.slots.lookup(e) & addressMask
		}
		if at >= slotReserved {
			return span{}
		}
		c, row := w.store.chunks[at.chunk()], at.row()
		if !q.matched.has(c.archIndex) || (q.sparse && q.sparseWord(c, row>>6)>>(row&63)&1 == 0) {
			return span{}
		}
		return span{c, row, row + 1}
	})
}
