package signals

import (
	"iter"
	"slices"
	"unsafe"

	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/internal/base/flatmap"
	"github.com/throng-sim/throng/internal/step/ecsaccess"
	"github.com/throng-sim/throng/internal/step/signalqueue"
)

// Inbox makes a processor a signal processor: it visits only the entities that have got one of
// the inbox's signals in this tick, and that match a query. In a pump pass it is empty.
type Inbox struct {
	queue  *signalqueue.Queue
	query  *ecs.Query
	reader *signalqueue.Reader
	// wanted lists the slots, as slotOf numbers them, and has tells the same by slot.
	wanted []int
	has    []bool
	// sooner and later hold the targets of the next two batches.
	sooner, later []ecs.Entity

	// For Entities: the first letter of each entity, and the next letter of the same entity.
	last         flatmap.Map[int32]
	firsts, next []int32
}

// batch is how many letters an inbox prepares at a time.
const batch = 16

// NewInbox returns an empty inbox for the entities that match a processor's query.
func NewInbox(p *ecs.Processor, q *ecs.Query) *Inbox {
	queue := signalqueue.Of(p.World())
	return &Inbox{queue: queue, query: q, reader: queue.NewReader()}
}

// slotOf numbers each kind twice: as sent, and as returned.
func slotOf(l signalqueue.Letter) int {
	if l.Has(signalqueue.Returned) {
		return 2*l.Kind() + 1
	}
	return 2 * l.Kind()
}

func (in *Inbox) want(slot int) {
	in.wanted = append(in.wanted, slot)
	in.has = append(in.has, make([]bool, max(0, slot+1-len(in.has)))...)
	in.has[slot] = true
}

func (in *Inbox) wants(l signalqueue.Letter) bool {
	slot := slotOf(l)
	return slot < len(in.has) && in.has[slot] && l.Target() != 0
}

// letters returns how many letters to look through for some slots: all, or none.
func (in *Inbox) letters(ctx *ecs.Context, slots ...int) int {
	for _, slot := range slots {
		if ctx.Pass() == 0 && in.queue.Count(slot/2) > 0 {
			return len(in.queue.Order)
		}
	}
	return 0
}

// Delivery is one signal that has arrived. It is valid while its processor runs.
type Delivery struct {
	// Row is the receiving entity, for the Get method of the query's columns. A broadcast has none.
	Row ecs.Row

	queue  *signalqueue.Queue
	letter signalqueue.Letter
}

// Entity returns the receiving entity, or zero for a broadcast.
func (d Delivery) Entity() ecs.Entity { return ecs.Entity(d.letter.Target()) }

// From returns the sender.
func (d Delivery) From() ecs.Entity { return ecs.Entity(d.letter.From()) }

// Sent returns the tick in which the signal was sent, or sent back.
func (d Delivery) Sent() uint64 { return d.letter.Sent() }

// Name returns the signal's name.
func (d Delivery) Name() string { return d.queue.Catalog.Kinds[d.letter.Kind()].Name }

// Address returns the envelope's To and Key. For a returned signal, that is who was not there.
func (d Delivery) Address() (ecs.Entity, Key) {
	if to := d.letter.Address(); to.High != 0 {
		return 0, Key{to}
	}
	return ecs.Entity(d.letter.Address().Low), Key{}
}

// Mail is all that one entity has got in this tick, of an inbox's signals.
type Mail struct {
	// Row is the entity, for the Get method of the query's columns.
	Row ecs.Row

	inbox *Inbox
	first int32
}

// Entities yields each signalled entity once, in the order of their first signals.
func (in *Inbox) Entities(ctx *ecs.Context) iter.Seq[Mail] {
	return func(yield func(Mail) bool) {
		for _, first := range in.group(ctx) {
			row, ok := in.query.Find(ctx, ecs.Entity(in.queue.At(int(first)).Target()))
			if !ok {
				continue
			}
			for i := first; i >= 0; i = in.next[i] {
				in.reader.Mark(int(i))
			}
			if !yield(Mail{row, in, first}) {
				return
			}
		}
	}
}

func (in *Inbox) group(ctx *ecs.Context) []int32 {
	n := in.letters(ctx, in.wanted...)
	in.last.Clear()
	in.firsts, in.next = in.firsts[:0], slices.Grow(in.next[:0], n)[:n]
	for i := range int32(n) {
		l := in.queue.At(int(i))
		if !in.wants(l) {
			continue
		}
		in.next[i] = -1
		if before, ok := in.last.Put(l.Target(), i); ok {
			in.next[before] = i
		} else {
			in.firsts = append(in.firsts, i)
		}
	}
	return in.firsts
}

// Deliveries yields the entity's signals in order.
func (m Mail) Deliveries() iter.Seq[Delivery] {
	return func(yield func(Delivery) bool) {
		queue := m.inbox.queue
		for i := m.first; i >= 0 && yield(Delivery{m.Row, queue, queue.At(int(i))}); {
			i = m.inbox.next[i]
		}
	}
}

// Receiver reads the signals of one name from an inbox.
type Receiver[T any] struct {
	inbox  *Inbox
	signal Signal[T]
	slot   int
}

// Receive adds a signal to an inbox. Call it while the processor is built.
func Receive[T any](in *Inbox, s Signal[T]) Receiver[T] { return receiver(in, s, 2*s.kind) }

// Returned is like [Receive], for the signals that come back to their senders. Receive never sees those.
func Returned[T any](in *Inbox, s Signal[T]) Receiver[T] { return receiver(in, s, 2*s.kind+1) }

func receiver[T any](in *Inbox, s Signal[T], slot int) Receiver[T] {
	if s.queue != in.queue {
		panic("signals: this signal belongs to another world: get it with Of in the same processor")
	}
	in.want(slot)
	return Receiver[T]{in, s, slot}
}

// All yields this tick's signals in order, for the entities that match the inbox's query.
func (r Receiver[T]) All(ctx *ecs.Context) iter.Seq2[Delivery, T] {
	return func(yield func(Delivery, T) bool) {
		in := r.inbox
		for i := range in.letters(ctx, r.slot) {
			if i%batch == 0 {
				in.prefetch(i, r.slot)
			}
			l := in.queue.At(i)
			if slotOf(l) != r.slot {
				continue
			}
			if row, ok := in.query.Find(ctx, ecs.Entity(l.Target())); ok {
				in.reader.Mark(i)
				if !yield(Delivery{row, in.queue, l}, r.unpack(l)) {
					return
				}
			}
		}
	}
}

// prefetch warms the cache for the two batches after the one that starts at a place. Their targets lie all over the shard's memory.
func (in *Inbox) prefetch(place, slot int) {
	from := place + 2*batch
	if place == 0 {
		from, in.later = 0, in.later[:0]
	}
	for ; from <= place+2*batch; from += batch {
		in.sooner, in.later = in.later, in.sooner[:0]
		for i := from; i < min(from+batch, len(in.queue.Order)); i++ {
			in.queue.Prefetch(i + batch)
			if l := in.queue.At(i); slotOf(l) == slot {
				in.later = append(in.later, ecs.Entity(l.Target()))
			}
		}
		ecsaccess.Prefetch(in.query, in.sooner, in.later)
	}
}

// Broadcasts yields this tick's signals to every shard, in order.
func (r Receiver[T]) Broadcasts(ctx *ecs.Context) iter.Seq2[Delivery, T] {
	return func(yield func(Delivery, T) bool) {
		queue := r.inbox.queue
		for i := range r.inbox.letters(ctx, r.slot) {
			if l := queue.At(i); l.Has(signalqueue.Broadcast) && slotOf(l) == r.slot && !yield(Delivery{queue: queue, letter: l}, r.unpack(l)) {
				return
			}
		}
	}
}

// Payload returns what a delivery carries, and false if it is not of this receiver's signal.
func (r Receiver[T]) Payload(d Delivery) (payload T, ok bool) {
	if slotOf(d.letter) != r.slot {
		return payload, false
	}
	return r.unpack(d.letter), true
}

// Count returns how many of this receiver's signals are in an entity's mail.
func (r Receiver[T]) Count(m Mail) (n int) {
	for d := range m.Deliveries() {
		if slotOf(d.letter) == r.slot {
			n++
		}
	}
	return n
}

func (r Receiver[T]) unpack(l signalqueue.Letter) (payload T) {
	// SAFETY: the layout is that of T, and the letter is of its kind.
	r.signal.layout.Unpack(unsafe.Pointer(&payload), l.Payload())
	return payload
}

// Subscribe calls fn at the start of each tick in which signals of a name arrive in a world, with
// their living targets in order. The slice is valid during the call. On a shard, fn must not
// change the state. Subscribe panics if the name is not registered.
func Subscribe(w *ecs.World, name string, fn func(name string, entities []ecs.Entity)) (unsubscribe func()) {
	queue := signalqueue.Of(w)
	kind, err := queue.Catalog.Named(name)
	if err != nil {
		panic(err)
	}
	return queue.Listen(kind, fn)
}
