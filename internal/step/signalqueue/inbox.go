package signalqueue

import (
	"math/bits"
	"slices"

	"github.com/throng-sim/throng/ecs"
)

// inbox holds the letters of one tick.
type inbox struct {
	// Run holds them in the order of arrival, and Order their offsets in the order of delivery.
	Run   []byte
	Order []uint32
	// Quiet is the number of leading kinds that the owner of the office handles itself.
	Quiet int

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

// NewReader returns a reader of this office's letters.
func (o *Office) NewReader() *Reader {
	r := &Reader{make([]uint64, (len(o.Order)+63)/64)}
	o.readers = append(o.readers, r)
	return r
}

// Accept adds a letter for the next tick.
func (o *Office) Accept(letters []byte) { o.Run = append(o.Run, letters...) }

// At returns the letter at a place in Order.
func (o *Office) At(i int) Letter { return First(o.Run[o.Order[i]:]) }

// Count returns how many letters of a kind this tick has.
func (o *Office) Count(kind int) int {
	if kind >= len(o.counts) {
		return 0
	}
	return int(o.counts[kind])
}

// Open puts the accepted letters in order, and tells the listeners.
func (o *Office) Open() {
	if len(o.Run) == 0 {
		return
	}
	o.counts = append(o.counts[:0], make([]int32, len(o.Catalog.Kinds))...)
	for l := range Letters(o.Run) {
		o.counts[l.Kind()]++
	}
	o.Order = o.sorter.sort(o.Order[:0], o.Run)
	for _, r := range o.readers {
		r.given = append(r.given[:0], make([]uint64, (len(o.Order)+63)/64)...)
	}
	for _, l := range o.listeners {
		if l.call != nil && o.Count(l.kind) > 0 {
			o.tell(l)
		}
	}
}

// Close ends the deliveries of a tick. A letter that no processor was given is dead if its target
// is not alive by now. That covers a target that was never there, and one that died during the tick.
func (o *Office) Close() {
	for word := 0; word<<6 < len(o.Order); word++ {
		missed := ^uint64(0) >> max(0, (word+1)<<6-len(o.Order))
		for _, r := range o.readers {
			missed &^= r.given[word]
		}
		for ; missed != 0; missed &= missed - 1 {
			l := o.At(word<<6 + bits.TrailingZeros64(missed))
			if l.Kind() >= o.Quiet && !l.Has(Broadcast) && !o.World.Alive(ecs.Entity(l.Target())) {
				o.bury(l)
			}
		}
	}
	o.Run, o.Order, o.counts = Recycle(o.Run), o.Order[:0], o.counts[:0]
}

func (o *Office) bury(l Letter) {
	o.Dead++
	if l.Has(WantsReturn) {
		o.Send(Header{Kind: uint16(l.Kind()), Flags: Returned, Delay: 1, From: l.From(), To: l.Address()}, l.Payload())
	}
}

type listener struct {
	kind int
	call func(name string, entities []ecs.Entity)
}

// Listen calls a function in each tick that has letters of a kind, until stop is called.
func (o *Office) Listen(kind int, call func(string, []ecs.Entity)) (stop func()) {
	l := &listener{kind, call}
	o.listeners = append(o.listeners, l)
	return func() {
		l.call = nil
		// A copy, because Open may be going through the list.
		o.listeners = slices.DeleteFunc(slices.Clone(o.listeners), func(other *listener) bool { return other == l })
	}
}

func (o *Office) tell(to *listener) {
	o.entities = o.entities[:0]
	broadcast := false
	for i := range o.Order {
		l := o.At(i)
		if l.Kind() != to.kind || l.Has(Returned) {
			continue
		}
		broadcast = broadcast || l.Has(Broadcast)
		if o.World.Alive(ecs.Entity(l.Target())) {
			o.entities = append(o.entities, ecs.Entity(l.Target()))
		}
	}
	if broadcast || len(o.entities) > 0 {
		to.call(o.Catalog.Kinds[to.kind].Name, o.entities)
	}
}
