package ecs

import (
	"slices"
	"sync/atomic"
)

// The host watches one fragment. It takes a note about a chunk when a loop has just written it, while it is
// in the cache. A note is only as good as the proof that nobody writes afterwards, so:
//
//   - Write access that is taken later drops the note.
//   - A loop takes none if the processor had write access before, which an outer loop may still be using.
//   - A pointer to one entity outlives any loop. Its chunk counts as lent, and gets no note for the rest of the tick.
//
// That leaves a slice that is kept past its chunk, which checked mode names.

func (h host) Watch(id TypeID, watcher func(hostChunk) uint64) {
	w := h.w
	w.pipeline.needIdle()
	w.host.watched, w.host.watcher = w.store.state(w.registry.byID(id)), watcher
	w.host.watched.watched, w.pipeline.compiled = true, false
}

func (c *chunk) Watched() (uint64, bool) { return c.note, c.watched > max(c.moved, c.lent) }

func (w *World) findWatching(p *Processor) {
	for _, q := range p.queries {
		q.watching = !p.exclusive && !p.observer && slices.ContainsFunc(q.terms, func(t term) bool {
			return t.typeState == w.host.watched && t.access == writeAccess
		})
	}
}

// wroteWatched reports whether the running processor has taken write access to the watched type in c.
func (w *World) wroteWatched(c *chunk) bool {
	s := w.host.watched
	return s.base(c.id) != nil && atomic.LoadUint64(&s.cells[c.id].version) == w.store.version
}

// watch shows the host a chunk that a loop has just finished, if the watched type was written.
func (w *World) watch(c *chunk) {
	if !w.wroteWatched(c) || atomic.LoadUint64(&c.lent) >= w.pipeline.began {
		return
	}
	c.note, c.watched = w.host.watcher(c), w.store.version
	if w.config.Checked {
		c.notedSum = checksum{state: w.host.watched, rows: c.all()}.compute()
	}
}

// verifyNotes panics if the running processor has written to a chunk behind its note.
func (w *World) verifyNotes() {
	for c := range w.store.eachChunk {
		if _, current := c.Watched(); !current || c.watched != w.store.version {
			continue
		}
		if (checksum{state: w.host.watched, rows: c.all()}).compute() != c.notedSum {
			panic(w.host.watched.keptTooLong())
		}
	}
}
