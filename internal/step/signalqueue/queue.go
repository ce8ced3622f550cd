// Package signalqueue queues, orders and stores the signals of one world. Package signals is its
// typed face, and package shard carries its signals between worlds.
//
// A signal in its stored form is a [Letter]. It goes this way:
//
//	Start         flush          Due                 Accept        Open
//	  -> TaskOutput -> timer bucket -> the shard routes it -> inbox -> sorted, and read by processors
//
// Each task writes to its own buffer, so sending takes no lock. The flush merges those in a fixed
// order, and stamps each letter with the tick, shard and sequence by which it is sorted on arrival.
package signalqueue

import (
	"errors"
	"fmt"
	"math"

	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/internal/base/prefetch"
	"github.com/throng-sim/throng/internal/step/ecsaccess"
)

// maxTaskBytes bounds what one task sends between two flushes.
const maxTaskBytes = 512 << 20

// Queue holds one world's signals, from the send to the delivery.
//
// A tick goes: Open, the processors, Close, Due, and Accept for each letter of the next tick.
type Queue struct {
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

	tasks  *ecs.Collector[TaskOutput]
	timers timers
	ranks  *ranks // nil in a world without identities
	inbox
}

// TaskOutput holds what one task has sent and cancelled.
type TaskOutput struct {
	Letters []byte
	cancels []byte
	// ranks is in step with Letters, in a world with identities.
	ranks []uint64
	// nextID starts from the task's identity, so that timers get the same IDs with any number of workers.
	nextID uint64
}

func (o *TaskOutput) reset() {
	*o = TaskOutput{Letters: Recycle(o.Letters), cancels: o.cancels[:0], ranks: o.ranks[:0]}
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

var queues = ecsaccess.NewKey[Queue]()

// Attach gives a world its queue.
func Attach(w *ecs.World, catalog *Catalog, origin int, tickRate float64) *Queue {
	q := &Queue{Catalog: catalog, World: w, Origin: uint16(origin), TickRate: tickRate}
	q.tasks = ecs.NewCollector(w, q.merge, (*TaskOutput).reset)
	queues.Set(w, q)
	return q
}

// Of returns the queue of a world.
func Of(w *ecs.World) *Queue {
	q := queues.Get(w)
	if q == nil {
		panic("signals: this world has no signals: call signals.Attach on it first")
	}
	return q
}

// Start begins a letter in the running task's output. The caller appends size bytes of payload to Letters.
func (q *Queue) Start(ctx *ecs.Context, h *Header, size int) (*TaskOutput, Timer) {
	out := q.tasks.Of(ctx)
	if out.nextID == 0 {
		out.nextID = Mix(Mix(q.Now<<32^uint64(q.Sequence))+ecsaccess.TaskID(ctx))>>1 | 1
	}
	if len(out.Letters) > maxTaskBytes {
		panic(fmt.Errorf("signals: more than %d MiB sent at once: is a loop running without end?", maxTaskBytes>>20))
	}
	q.reserve(out.Letters, HeaderSize+size)
	if q.ranks != nil {
		out.ranks = append(out.ranks, ecsaccess.Rank(ctx, ecs.Entity(h.From)))
	}
	h.Timer = out.nextID
	out.nextID++
	prefetch.Ahead(out.Letters, len(out.Letters)+512)
	out.Letters = AppendHeader(out.Letters, h, size)
	return out, Timer{q.Now + uint64(h.Delay), h.Timer, q.Origin}
}

// reserve asks for memory if a buffer must grow to take more bytes. It asks for more than the new
// buffer, because letters are copied again on their way: into the mail, and into an inbox.
func (q *Queue) reserve(buffer []byte, more int) {
	if len(buffer)+more > cap(buffer) && q.Need != nil {
		q.Need(3 * (len(buffer) + more))
	}
}

// Cancel stops a timer, unless that comes too late, and reports which.
//
// A letter leaves its timer after the tick before it is due, in the same exchange in which a cancel
// of that tick would arrive. So that is too late from another shard and, for the same result, from this one.
func (q *Queue) Cancel(ctx *ecs.Context, t Timer) bool {
	if t.Due < q.Now+2 {
		return false
	}
	out := q.tasks.Of(ctx)
	if len(out.cancels) > maxTaskBytes {
		panic(fmt.Errorf("signals: more than %d MiB of cancels at once: is a loop running without end?", maxTaskBytes>>20))
	}
	q.reserve(out.cancels, CancelSize)
	out.cancels = le.AppendUint16(le.AppendUint64(le.AppendUint64(out.cancels, t.Due), t.ID), t.Shard)
	return true
}

func (q *Queue) merge(out *TaskOutput) {
	ranks := out.ranks
	for l := range Letters(out.Letters) {
		if len(ranks) > 0 {
			l, ranks = q.ranks.attach(l, ranks[0]), ranks[1:]
		}
		q.enqueue(l)
	}
	for run := out.cancels; len(run) > 0; run = run[CancelSize:] {
		if t := DecodeTimer(run); t.Shard == q.Origin {
			q.Revoke(t)
		} else {
			q.Cancels = append(q.Cancels, run[:CancelSize]...)
		}
	}
}

func (q *Queue) enqueue(l Letter) {
	if q.Sequence == math.MaxUint32 {
		panic(errors.New("signals: a shard has sent 2^32 signals in one tick"))
	}
	l.stamp(q.Now, q.Sequence, q.Origin)
	q.Sequence++
	b := q.timers.bucket(q.Now + uint64(l.Delay()))
	q.reserve(b.Letters, len(l))
	q.timers.add(b, l)
}

// Send queues a letter from outside any task.
func (q *Queue) Send(h Header, payload []byte) {
	q.scratch = append(AppendHeader(q.scratch[:0], &h, len(payload)), payload...)
	l := Letter(q.scratch)
	if q.ranks != nil {
		l = q.ranks.attach(l, h.Rank)
	}
	q.enqueue(l)
}

// Revoke removes one of this queue's timers.
func (q *Queue) Revoke(t Timer) { q.timers.cancel(t.Due, t.ID) }

// Due moves on to the next tick, and returns its letters with their targets set. They are valid until the next send.
func (q *Queue) Due() []byte {
	q.Now, q.Sequence = q.Now+1, 0
	if q.ranks != nil {
		q.ranks.inTick = 0
	}
	run := q.timers.take(q.Now)
	for l := range Letters(run) {
		prefetch.Ahead(l, batchBytes/2)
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
func (q *Queue) Waiting() (letters, bytes int) { return q.timers.count, q.timers.bytes }

// Buckets returns the timers, soonest first.
func (q *Queue) Buckets() []*Bucket { return q.timers.sorted() }

// Edit shows the payload of each waiting letter of a kind, which it may change, and drops the letter unless
// keep returns true. It leaves alone what this queue has sent for the next tick from a sequence number on.
func (q *Queue) Edit(kind int, until uint32, keep func(payload []byte) bool) {
	filter := func(run []byte) []byte {
		kept := run[:0]
		for l := range Letters(run) {
			recent := l.Sent() == q.Now && l.origin() == q.Origin && l.sequence() >= until
			if l.Kind() != kind || recent || keep(l.Payload()) {
				kept = append(kept, l...)
			}
		}
		return kept
	}
	q.Run = filter(q.Run)
	for _, b := range q.timers.sorted() {
		q.timers.replace(b, filter(b.Letters))
	}
}

// Restore puts back a bucket whose letters have been checked.
func (q *Queue) Restore(due uint64, letters []byte, cancelled []uint64) {
	b := q.timers.bucket(due)
	b.Cancelled = append(b.Cancelled, cancelled...)
	q.timers.replace(b, append(b.Letters, letters...))
}
