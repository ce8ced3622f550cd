// Package signalqueue queues, orders and stores the signals of one world. Package signals is its
// typed face, and package shard carries its letters between worlds.
package signalqueue

import (
	"errors"
	"fmt"
	"math"

	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/internal/step/ecsaccess"
)

// maxTaskBytes bounds what one task sends between two flushes.
const maxTaskBytes = 512 << 20

// Office holds one world's signals, from the send to the delivery.
//
// A tick goes: Open, the processors, Close, Due, and Accept for each letter of the next tick.
type Office struct {
	Catalog *Catalog
	World   *ecs.World
	// TickRate turns durations into ticks.
	TickRate float64
	// Origin is the number of the shard.
	Origin uint16
	// Now is the tick that a letter sent now counts as sent in.
	Now uint64
	// Sequence counts the letters sent in that tick.
	Sequence uint32
	// Cancels holds those of other shards' timers, as CancelSize bytes each.
	Cancels []byte
	// Dead counts the letters that nobody was there to get.
	Dead uint64
	// Need, if set, is called before a buffer of letters grows, on any goroutine. It may panic.
	Need func(bytes int)

	lanes  *ecs.Collector[Lane]
	timers timers
	inbox
}

// Lane holds what one task has sent and cancelled.
type Lane struct {
	Letters []byte
	cancels []byte
	// nextID starts from the task's identity, so that timers get the same IDs with any number of workers.
	nextID uint64
}

// Timer names a delayed letter.
type Timer struct {
	Due, ID uint64
	Shard   uint16
}

// CancelSize is the size of an encoded Timer.
const CancelSize = 18

// DecodeTimer reads an encoded Timer.
func DecodeTimer(b []byte) Timer { return Timer{le.Uint64(b), le.Uint64(b[8:]), le.Uint16(b[16:])} }

var offices = ecsaccess.NewKey[Office]()

// Attach gives a world its office.
func Attach(w *ecs.World, catalog *Catalog, origin int, tickRate float64) *Office {
	o := &Office{Catalog: catalog, World: w, Origin: uint16(origin), TickRate: tickRate}
	o.lanes = ecs.NewCollector(w, o.merge, func(l *Lane) { *l = Lane{Letters: Recycle(l.Letters), cancels: l.cancels[:0]} })
	offices.Set(w, o)
	return o
}

// Of returns the office of a world.
func Of(w *ecs.World) *Office {
	o := offices.Get(w)
	if o == nil {
		panic("signals: this world has no signals: call signals.Attach on it first")
	}
	return o
}

// Start begins a letter in the running task's lane. The caller appends size bytes of payload to Letters.
func (o *Office) Start(ctx *ecs.Context, h *Header, size int) (*Lane, Timer) {
	lane := o.lanes.Of(ctx)
	if lane.nextID == 0 {
		lane.nextID = Mix(Mix(o.Now<<32^uint64(o.Sequence))+ecsaccess.TaskID(ctx))>>1 | 1
	}
	if len(lane.Letters) > maxTaskBytes {
		panic(fmt.Errorf("signals: more than %d MiB sent at once: is a loop running without end?", maxTaskBytes>>20))
	}
	o.reserve(lane.Letters, HeaderSize+size)
	h.Timer = lane.nextID
	lane.nextID++
	lane.Letters = AppendHeader(lane.Letters, h, size)
	return lane, Timer{o.Now + uint64(h.Delay), h.Timer, o.Origin}
}

// reserve asks for memory if a buffer must grow to take more bytes. It asks for more than the new
// buffer, because letters are copied again on their way: into the mail, and into an inbox.
func (o *Office) reserve(buffer []byte, more int) {
	if len(buffer)+more > cap(buffer) && o.Need != nil {
		o.Need(3 * (len(buffer) + more))
	}
}

// Cancel stops a timer, unless that comes too late, and reports which.
//
// A letter leaves its timer after the tick before it is due, in the same exchange in which a cancel
// of that tick would arrive. So that is too late from another shard and, for the same result, from this one.
func (o *Office) Cancel(ctx *ecs.Context, t Timer) bool {
	if t.Due < o.Now+2 {
		return false
	}
	lane := o.lanes.Of(ctx)
	if len(lane.cancels) > maxTaskBytes {
		panic(fmt.Errorf("signals: more than %d MiB of cancels at once: is a loop running without end?", maxTaskBytes>>20))
	}
	o.reserve(lane.cancels, CancelSize)
	lane.cancels = le.AppendUint16(le.AppendUint64(le.AppendUint64(lane.cancels, t.Due), t.ID), t.Shard)
	return true
}

func (o *Office) merge(lane *Lane) {
	for l := range Letters(lane.Letters) {
		o.enqueue(l)
	}
	for run := lane.cancels; len(run) > 0; run = run[CancelSize:] {
		if t := DecodeTimer(run); t.Shard == o.Origin {
			o.Revoke(t)
		} else {
			o.Cancels = append(o.Cancels, run[:CancelSize]...)
		}
	}
}

func (o *Office) enqueue(l Letter) {
	if o.Sequence == math.MaxUint32 {
		panic(errors.New("signals: a shard has sent 2^32 signals in one tick"))
	}
	l.stamp(o.Now, o.Sequence, o.Origin)
	o.Sequence++
	b := o.timers.bucket(o.Now + uint64(l.delay()))
	o.reserve(b.Letters, len(l))
	o.timers.add(b, l)
}

// Send queues a letter from outside any task.
func (o *Office) Send(h Header, payload []byte) {
	o.scratch = append(AppendHeader(o.scratch[:0], &h, len(payload)), payload...)
	o.enqueue(o.scratch)
}

// Revoke removes one of this office's timers.
func (o *Office) Revoke(t Timer) { o.timers.cancel(t.Due, t.ID) }

// Due moves on to the next tick, and returns its letters with their targets set. They are valid until the next send.
func (o *Office) Due() []byte {
	o.Now, o.Sequence = o.Now+1, 0
	run := o.timers.take(o.Now)
	for l := range Letters(run) {
		switch to := l.Address(); {
		case l.Has(Returned):
			l.SetTarget(l.From())
		case to.High == 0:
			l.SetTarget(to.Low)
		default:
			l.SetTarget(0)
		}
	}
	return run
}

// Waiting returns how many letters wait in timers, and their size.
func (o *Office) Waiting() (letters, bytes int) { return o.timers.count, o.timers.bytes }

// Buckets returns the timers, soonest first.
func (o *Office) Buckets() []*Bucket { return o.timers.sorted() }

// Restore puts back a bucket whose letters have been checked.
func (o *Office) Restore(due uint64, letters []byte, cancelled []uint64) {
	for l := range Letters(letters) {
		o.timers.add(o.timers.bucket(due), l)
	}
	if b := o.timers.buckets[due]; b != nil {
		b.Cancelled = append(b.Cancelled, cancelled...)
	}
}
