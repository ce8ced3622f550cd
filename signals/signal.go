package signals

import (
	"fmt"
	"math"
	"reflect"
	"time"
	"unsafe"

	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/internal/packed"
	"github.com/throng-sim/throng/internal/step/signalqueue"
)

// MaxDelay is the longest delay, in ticks.
const MaxDelay = math.MaxInt32

// Scope is where a handle comes from: an *ecs.Processor while it is built, or an *ecs.Context.
type Scope interface{ World() *ecs.World }

// Envelope says who sends a signal, to whom and when. Set one of To, Key and EveryShard;
// with none, the signal is a dead letter.
type Envelope struct {
	// From is the sender. It may be zero.
	From ecs.Entity
	To   ecs.Entity
	Key  Key
	// EveryShard sends it to no entity: see [Receiver.Broadcasts].
	EveryShard bool
	// Return sends it back to From, a tick later, if its target is dead or its key unknown: see [Returned].
	// A signal for a living entity that matches no receiver counts as delivered, and does not come back.
	Return bool
	// Delay is in ticks, and After is rounded up to ticks. Set one at most. The least is one tick.
	Delay int
	After time.Duration
}

// Timer names a delayed signal. It is plain data, so a fragment can keep it. The zero Timer names none.
type Timer struct{ raw signalqueue.Timer }

// Due returns the tick in which the signal arrives.
func (t Timer) Due() uint64 { return t.raw.Due }

// Signal is a handle on one name, whose payload is a T, in one world.
type Signal[T any] struct {
	queue  *signalqueue.Queue
	layout *packed.Type
	kind   int
}

// Of returns the signal that is registered with the payload type T. It panics if there is none, or several.
func Of[T any](scope Scope) Signal[T] { return Named[T](scope, "") }

// Named returns the signal of a name. It panics unless that is registered with the payload type T.
func Named[T any](scope Scope, name string) Signal[T] {
	queue := signalqueue.Of(scope.World())
	kind := queue.Catalog.Find(reflect.TypeFor[T](), name)
	return Signal[T]{queue, queue.Catalog.Kinds[kind].Layout, kind}
}

// Send sends a signal. It does not allocate, and parallel tasks can call it with their own contexts.
func (s Signal[T]) Send(ctx *ecs.Context, e Envelope, payload T) Timer {
	h := signalqueue.Header{Kind: uint16(s.kind)}
	e.address(&h, s.queue)
	out, timer := s.queue.Start(ctx, &h, s.layout.PackedSize)
	// SAFETY: the layout is that of T.
	out.Letters = s.layout.Pack(out.Letters, unsafe.Pointer(&payload))
	return Timer{timer}
}

// SendMany sends the same signal to each of some entities, in place of the envelope's To.
func (s Signal[T]) SendMany(ctx *ecs.Context, e Envelope, to []ecs.Entity, payload T) {
	for _, e.To = range to {
		s.Send(ctx, e, payload)
	}
}

// Cancel stops a delayed signal, from any shard. That works until two ticks before it is due;
// later, Cancel does nothing and returns false. Cancelling twice is harmless.
func (s Signal[T]) Cancel(ctx *ecs.Context, t Timer) bool { return s.queue.Cancel(ctx, t.raw) }

func (e *Envelope) address(h *signalqueue.Header, queue *signalqueue.Queue) {
	h.From, h.To, h.Delay = uint64(e.From), signalqueue.Key{Low: uint64(e.To)}, uint32(max(e.Delay, 1))
	if !e.Key.IsZero() {
		h.To = e.Key.raw
	}
	if e.To != 0 && !e.Key.IsZero() || e.EveryShard || e.Return || e.After != 0 || uint(e.Delay) > MaxDelay {
		e.addressRare(h, queue)
	}
}

func (e *Envelope) addressRare(h *signalqueue.Header, queue *signalqueue.Queue) {
	// A duration of exactly n ticks must not become n+1 through rounding.
	after := math.Ceil(float64(e.After.Seconds()*queue.TickRate) * (1 - 1e-12))
	switch {
	case e.To != 0 && !e.Key.IsZero(), e.EveryShard && h.To != signalqueue.Key{}:
		panic("signals: an envelope has two addresses: set one of To, Key and EveryShard")
	case e.Return && e.From == 0:
		panic("signals: an envelope asks for a return, but has no sender: set From")
	case e.Delay != 0 && e.After != 0:
		panic("signals: an envelope has two delays: set Delay or After")
	case e.Delay < 0 || e.After < 0 || e.Delay > MaxDelay || after > MaxDelay:
		panic(fmt.Errorf("signals: a delay of %d ticks or %v is not between 0 and %d ticks", e.Delay, e.After, MaxDelay))
	}
	h.Delay = max(h.Delay, uint32(after))
	if e.EveryShard {
		h.Flags |= signalqueue.Broadcast
	}
	if e.Return {
		h.Flags |= signalqueue.WantsReturn
	}
}
