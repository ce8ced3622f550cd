package ecs

import (
	"reflect"
	"slices"
)

// Presence says which entities a term of a query lets through.
type Presence uint8

// The presences. [Without] is the fourth.
const (
	All      Presence = iota // those that have the element: the default
	Any                      // those that have at least one of the query's Any terms
	Optional                 // all, whether they have it or not
	none
)

type access uint8

const (
	noAccess access = iota
	readAccess
	writeAccess
)

// Query selects entities by their elements, and declares how it uses them. Declaring access with
// [Read] or [Write] is the only way to get a column, so the pipeline knows who touches what.
//
// Give a query all its terms first: they are fixed once its processor is built, or once it is used.
type Query struct {
	world   *World
	proc    *Processor // nil for a query of the world
	terms   []term
	changed []*typeState
	filters []func(*Context, Chunk) bool
	lastRun *uint64
	serial  *elementType // something it writes that rules out parallel work

	sparse    bool // rows must be filtered
	hasAny    bool
	dying     bool
	marker    bool
	watching  bool // it writes the type that the host watches
	observing bool
	fixed     bool

	seen       int // how many of the world's archetypes were tested
	archetypes []*archetype
	matched    bitset // by archetype index

	waiting  [moments][]Entity
	affected []span
}

type term struct {
	*typeState
	presence Presence
	access   access
}

// Query returns a query for use outside processors, with [World.Context].
// For it, [Changed] means since it was last iterated.
func (w *World) Query() *Query {
	w.needAccess()
	return &Query{world: w, lastRun: new(uint64)}
}

// Read declares that q reads T, and returns the column to read it through.
func Read[T any](q *Query, presence ...Presence) Column[T] {
	return Column[T]{state: q.declare(reflect.TypeFor[T](), readAccess, presence), query: q}
}

// Write declares that q reads and writes T, and returns the column to do so through.
func Write[T any](q *Query, presence ...Presence) Column[T] {
	return Column[T]{state: q.declare(reflect.TypeFor[T](), writeAccess, presence), query: q, write: true}
}

// With asks for T without access to its data. The result can still tell where T is present.
func With[T any](q *Query, presence ...Presence) Term {
	return Term{q.declare(reflect.TypeFor[T](), noAccess, presence)}
}

// Without leaves out the entities that have T.
func Without[T any](q *Query) { q.declare(reflect.TypeFor[T](), noAccess, []Presence{none}) }

// Changed keeps only the chunks in which T has changed since the processor last ran; with several
// such terms, any one is enough. It asks for T, unless an earlier term has, and counts as a read.
//
// Changes are tracked by chunk. Taking write access counts, whether or not a value changed, and so
// does an entity that comes or goes. A processor does not see its own writes.
func Changed[T any](q *Query) {
	rt, presence := reflect.TypeFor[T](), All
	if slices.ContainsFunc(q.terms, func(t term) bool { return t.GoType == rt }) {
		presence = Optional
	}
	s := q.declare(rt, noAccess, []Presence{presence})
	q.changed = append(q.changed, s)
	if q.proc != nil {
		q.proc.declare(s, readAccess)
		q.lastRun = q.proc.trackRuns()
	}
}

// Marker asks for T, and makes the processor dirty for as long as q matches any entity. After the
// last phase, the pump runs dirty processors again, with zero delta, until they are clean. The
// processor is expected to remove the marker, which is typically a request.
func Marker[T any](q *Query) {
	q.declare(reflect.TypeFor[T](), noAccess, nil)
	q.marker = true
}

// Filter skips the chunks for which keep returns false. It is called before each visit, from
// several tasks at once in a parallel loop, and usually reads a chunk or shared fragment.
func (q *Query) Filter(keep func(*Context, Chunk) bool) {
	q.needOpen()
	q.filters = append(q.filters, keep)
}

// Dying turns q to the entities that are being destroyed, and its processor into a clean-up
// processor. That sees each of them once, in its phase or else in the pump, with all its elements.
func (q *Query) Dying() {
	q.needOpen()
	q.dying = true
	if q.proc != nil && !q.observing {
		q.lastRun = q.proc.trackRuns()
		q.world.cleanups = append(q.world.cleanups, q)
	}
}

func (q *Query) needOpen() {
	if q.fixed {
		panic("ecs: this query is already in use: declare its terms first, when the processor is built")
	}
}

func (q *Query) declare(rt reflect.Type, access access, presence []Presence) *typeState {
	q.needOpen()
	t := term{typeState: q.world.store.state(q.world.registry.element(rt)), access: access}
	if len(presence) > 0 {
		t.presence = presence[0]
	}
	contradicts := func(other term) bool {
		return other.typeState == t.typeState && (other.presence == none) != (t.presence == none)
	}
	switch {
	case len(presence) > 1 || t.presence > none:
		panic(misuse("the term for %s takes one presence: All, Any or Optional", t))
	case access != noAccess && t.Kind.tag():
		panic(misuse("%s has no data to read or write: ask for it with With", t))
	case access == writeAccess && t.Kind == KindConstShared:
		panic(misuse("%s is immutable: Read it, and Set another value to change an entity", t))
	case slices.ContainsFunc(q.terms, contradicts):
		panic(misuse("a query both asks for %s and leaves it out: drop one of the terms", t))
	}
	q.terms = append(q.terms, t)
	q.hasAny = q.hasAny || t.presence == Any
	q.sparse = q.sparse || (t.Kind.sparse() && t.presence != Optional)
	if access == writeAccess && t.serial() {
		q.serial = t.elementType
	}
	if q.proc != nil {
		q.proc.declare(t.typeState, access)
	}
	return t.typeState
}

// accepts reports whether some entities of a shape may match, sparse elements aside.
func (q *Query) accepts(s *shape) bool {
	someAny := !q.hasAny
	for _, t := range q.terms {
		switch has := s.has(t.elementType); {
		case t.presence == Any:
			someAny = someAny || has || t.Kind.sparse()
		case t.Kind.sparse():
		case t.presence == All && !has, t.presence == none && has:
			return false
		}
	}
	return someAny
}

// refresh tests the archetypes that are new since the last call.
func (q *Query) refresh() {
	if q.fixed && q.seen == len(q.world.store.archetypes) {
		return
	}
	for _, a := range q.world.store.archetypes[q.seen:] {
		if (q.observing || a.dying == q.dying) && q.accepts(a.shape) {
			q.archetypes = insertSorted(q.archetypes, a)
			q.matched.add(a.index)
		}
	}
	q.seen, q.fixed = len(q.world.store.archetypes), true
}

// sparseWord returns which of 64 rows of c pass the sparse terms.
func (q *Query) sparseWord(c *chunk, word int) uint64 {
	all, some := ^uint64(0), uint64(0)
	for _, t := range q.terms {
		var rows uint64
		if !t.Kind.sparse() {
			if t.presence == Any && c.arch.has(t.elementType) {
				some = ^uint64(0)
			}
			continue
		}
		if set := c.rowsWith(t.elementType); set != nil {
			rows = set.rows[word]
		}
		switch t.presence {
		case All:
			all &= rows
		case none:
			all &^= rows
		case Any:
			some |= rows
		case Optional:
		}
	}
	if q.hasAny {
		return all & some
	}
	return all
}

// shows reports whether the rows of a matching table are for q to see now.
func (q *Query) shows(t *table) bool {
	return !q.dying || q.proc == nil || q.observing || (t.since > *q.lastRun && t.since <= q.world.store.version)
}

// hasUnseen reports whether a clean-up query has dying entities still to see.
func (q *Query) hasUnseen() bool {
	q.refresh()
	for _, a := range q.archetypes {
		if slices.ContainsFunc(a.tables, func(t *table) bool { return t.since > *q.lastRun }) {
			return true
		}
	}
	return false
}

func (q *Query) hasChanged(c *chunk) bool {
	for _, s := range q.changed {
		if s.in(c) && s.changed(c) > *q.lastRun {
			return true
		}
	}
	return len(q.changed) == 0
}

// enter prepares q for use by a context.
func (q *Query) enter(ctx *Context) {
	if q.proc != ctx.proc || q.proc == nil {
		q.enterForeign(ctx)
	}
	q.refresh()
}

func (q *Query) enterForeign(ctx *Context) {
	q.world.needOpen()
	if q.proc != nil || q.world != ctx.world || ctx.rights == asDeclared {
		panic("ecs: undeclared access through a query of another processor or world: make the query with this processor's Query method")
	}
	for _, t := range q.terms {
		if t.access == writeAccess {
			ctx.needWrite(t.elementType)
		}
	}
}
