package ecs

import (
	"reflect"

	"github.com/throng-sim/throng/internal/base/flatmap"
)

// observers holds the queries of a world's observers, in the order in which they run. A change lists
// the entities that it affects with each query that cares, and [World.notify] then runs them.
type observers struct {
	queries []*Query
	noted   bool // some add observer has entities waiting
}

// forget drops the waiting entities.
func (o *observers) forget() {
	for _, q := range o.queries {
		q.waiting = [moments][]Entity{}
	}
	o.noted = false
}

// moment is when an observer is told.
type moment uint8

const (
	added      moment = iota
	addedEarly        // ahead of its batch, because the entity is about to lose something
	removed
	moments
)

// OnAdd makes p an observer, and returns a query for the entities that have just gained a T:
// by creation, directly, in a batch or deferred, once each. Overwriting a value, a handoff and
// a restore do not count. Add further terms to the query as to any other.
//
// An observer has no place in a phase. It runs right after the change, alone, and may read and write
// any element through views. What it defers is applied before the change or flush returns.
// Observers of one change run in the order in which they were added.
func OnAdd[T any](p *Processor) *Query {
	q, s := p.observe(reflect.TypeFor[T]())
	s.onAdd = append(s.onAdd, q)
	return q
}

// OnRemove is like [OnAdd], for the entities that are about to lose a T or to be destroyed.
// Their elements can still be read, and [Context.State] tells the two cases apart.
func OnRemove[T any](p *Processor) *Query {
	q, s := p.observe(reflect.TypeFor[T]())
	s.onRemove = append(s.onRemove, q)
	return q
}

func (p *Processor) observe(rt reflect.Type) (*Query, *typeState) {
	q := p.Query()
	p.observer, q.observing = true, true
	p.world.observers.queries = append(p.world.observers.queries, q)
	return q, q.declare(rt, noAccess, nil)
}

// note lists entities for some add observers.
func (o *observers) note(observers []*Query, entities ...Entity) {
	for _, q := range observers {
		q.waiting[added] = append(q.waiting[added], entities...)
		o.noted = true
	}
}

// noteRemoval lists the rows that have t for its remove observers, and reports whether any did.
func (st *storage) noteRemoval(s span, t *elementType) (found bool) {
	state := st.usedState(t)
	if state == nil || len(state.onRemove)+len(state.onAdd) == 0 {
		return false
	}
	for row := s.lo; row < s.hi; row++ {
		if s.chunk.has(t, row) {
			found = true
			for _, q := range state.onRemove {
				q.waiting[removed] = append(q.waiting[removed], s.chunk.entities[row])
			}
		}
	}
	return found
}

func (st *storage) noteRemovals(s span, add, remove *Bundle) (found bool) {
	for _, v := range remove.values {
		if !add.Has(v.typ.ID) && st.noteRemoval(s, v.typ) {
			found = true
		}
	}
	return found
}

func (st *storage) noteDestruction(s span) {
	for _, t := range s.chunk.arch.types {
		st.noteRemoval(s, t)
	}
	for _, set := range s.chunk.sparse {
		st.noteRemoval(s, set.typ)
	}
	for i, e := range s.entities() {
		st.slots.set(e, s.chunk.slot|slotDying|slot(s.lo+i))
	}
}

// promoteAdds moves up the notices for the entities whose value in losing is not zero.
func (o *observers) promoteAdds(losing *flatmap.Map[int32]) {
	if !o.noted {
		return
	}
	for _, q := range o.queries {
		later := q.waiting[added][:0]
		for _, e := range q.waiting[added] {
			if flag := losing.Find(uint64(e)); flag != nil && *flag != 0 {
				q.waiting[addedEarly] = append(q.waiting[addedEarly], e)
			} else {
				later = append(later, e)
			}
		}
		q.waiting[added] = later
	}
}

// notify runs the observers that have entities waiting for one moment.
func (w *World) notify(when moment) {
	if when == added {
		w.observers.noted = false
	}
	for _, q := range w.observers.queries {
		if len(q.waiting[when]) == 0 {
			continue
		}
		q.affected, _ = w.store.group(q.affected, q.waiting[when])
		q.waiting[when] = q.waiting[when][:0]
		var err *PanicError
		if q.proc.active() && q.matchesAffected() {
			err = w.runObserver(q.proc)
		}
		q.affected = q.affected[:0]
		if err != nil {
			w.store.restoreSlots()
			w.discardAll()
			panic(err)
		}
	}
}

func (q *Query) matchesAffected() bool {
	q.refresh()
	for _, s := range q.affected {
		if q.matched.has(s.chunk.arch.index) {
			return true
		}
	}
	return false
}

func (w *World) runObserver(p *Processor) *PanicError {
	w.lock()
	defer w.unlock()
	p.begin(0)
	p.execute()
	p.end(&w.pending.reactions)
	if p.lastRun != nil {
		w.store.version++
	}
	return p.ctx.failure
}

// restoreSlots undoes noteDestruction when an observer has failed, so that the world stays whole.
func (st *storage) restoreSlots() {
	for _, c := range st.chunks {
		if c != nil {
			st.slots.place(c, 0, c.entities)
		}
	}
}
