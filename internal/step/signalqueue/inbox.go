package signalqueue

import (
	"math/bits"
	"slices"

	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/internal/base/prefetch"
)

// inbox holds the letters of one tick.
type inbox struct {
	// Run holds them in the order of arrival, and Order their offsets in the order of delivery.
	Run   []byte
	Order []uint32
	// EngineKinds is the number of leading kinds that the owner of the queue handles itself.
	EngineKinds int

	sorter    sorter
	counts    []int32 // by kind
	readers   []*Reader
	listeners []*listener
	entities  []ecs.Entity
	scratch   []byte
}

// Reader notes which letters one processor has been given. Each has its own, as processors run side by side.
type Reader struct{ given []uint64 }

// Mark notes the letter at a place in Order.
func (r *Reader) Mark(i int) { r.given[i>>6] |= 1 << (i & 63) }

// NewReader returns a reader of this queue's letters.
func (q *Queue) NewReader() *Reader {
	r := &Reader{make([]uint64, (len(q.Order)+63)/64)}
	q.readers = append(q.readers, r)
	return r
}

// Given counts the readers that have marked the letter at a place in Order.
func (q *Queue) Given(i int) (readers int) {
	for _, r := range q.readers {
		readers += int(r.given[i>>6] >> (i & 63) & 1)
	}
	return readers
}

// Accept adds a letter for the next tick.
func (q *Queue) Accept(letters []byte) { q.Run = append(q.Run, letters...) }

// At returns the letter at a place in Order.
func (q *Queue) At(i int) Letter { return First(q.Run[q.Order[i]:]) }

// Prefetch asks for the letter at a place in Order, if there is one.
func (q *Queue) Prefetch(i int) {
	if i < len(q.Order) {
		prefetch.Ahead(q.Run, int(q.Order[i])+HeaderSize-1)
	}
}

// Count returns how many letters of a kind this tick has.
func (q *Queue) Count(kind int) int {
	if kind >= len(q.counts) {
		return 0
	}
	return int(q.counts[kind])
}

// Open puts the accepted letters in order, and tells the listeners.
func (q *Queue) Open() {
	sort := q.sorter.sort
	if q.ranks != nil {
		q.ranks.inTick, sort = 1, q.sorter.sortByRank
	}
	if len(q.Run) == 0 {
		return
	}
	q.counts = append(q.counts[:0], make([]int32, len(q.Catalog.Kinds))...)
	for l := range Letters(q.Run) {
		prefetch.Ahead(l, batchBytes/2)
		q.counts[l.Kind()]++
	}
	q.Order = sort(q.Order[:0], q.Run)
	for _, r := range q.readers {
		r.given = append(r.given[:0], make([]uint64, (len(q.Order)+63)/64)...)
	}
	for _, l := range q.listeners {
		if l.call != nil && q.Count(l.kind) > 0 {
			q.notify(l)
		}
	}
}

// Close ends the deliveries of a tick. A letter that no processor was given is dead if its target
// is not alive by now. That covers a target that was never there, and one that died during the tick.
func (q *Queue) Close() {
	for word := 0; word<<6 < len(q.Order); word++ {
		missed := ^uint64(0) >> max(0, (word+1)<<6-len(q.Order))
		for _, r := range q.readers {
			missed &^= r.given[word]
		}
		for ; missed != 0; missed &= missed - 1 {
			l := q.At(word<<6 + bits.TrailingZeros64(missed))
			if l.Kind() >= q.EngineKinds && !l.Has(Broadcast) && !q.World.Alive(ecs.Entity(l.Target())) {
				q.countDead(l)
			}
		}
	}
	q.Run, q.Order, q.counts = Recycle(q.Run), q.Order[:0], q.counts[:0]
}

func (q *Queue) countDead(l Letter) {
	q.Dead++
	if l.Has(WantsReturn) {
		q.Send(Header{Kind: uint16(l.Kind()), Flags: Returned, Delay: 1, From: l.From(), To: l.Address()}, l.Payload())
	}
}

type listener struct {
	kind int
	call func(name string, entities []ecs.Entity)
}

// Listen calls a function in each tick that has letters of a kind, until stop is called.
func (q *Queue) Listen(kind int, call func(string, []ecs.Entity)) (stop func()) {
	l := &listener{kind, call}
	q.listeners = append(q.listeners, l)
	return func() {
		l.call = nil
		// A copy, because Open may be going through the list.
		q.listeners = slices.DeleteFunc(slices.Clone(q.listeners), func(other *listener) bool { return other == l })
	}
}

func (q *Queue) notify(to *listener) {
	q.entities = q.entities[:0]
	broadcast := false
	for i := range q.Order {
		l := q.At(i)
		if l.Kind() != to.kind || l.Has(Returned) {
			continue
		}
		broadcast = broadcast || l.Has(Broadcast)
		if q.World.Alive(ecs.Entity(l.Target())) {
			q.entities = append(q.entities, ecs.Entity(l.Target()))
		}
	}
	if broadcast || len(q.entities) > 0 {
		to.call(q.Catalog.Kinds[to.kind].Name, q.entities)
	}
}
