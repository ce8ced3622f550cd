package bench

import (
	queue "container/heap"
	"testing"

	"github.com/throng-sim/throng/internal/testing/oracle"
	"github.com/throng-sim/throng/sims/phold"
)

type event struct{ due, token uint64 }

type events []event

func (e events) Len() int           { return len(e) }
func (e events) Less(i, j int) bool { return e[i].due < e[j].due }
func (e events) Swap(i, j int)      { e[i], e[j] = e[j], e[i] }
func (e *events) Push(x any)        { *e = append(*e, x.(event)) }
func (e *events) Pop() any          { panic("events are replaced in place") }

// heapPhold is a sequential discrete-event simulator. It replaces the top event in place, so it
// never allocates, and it computes a position only when an event needs one.
type heapPhold struct {
	paths                    []struct{ x, y, vx, vy uint64 }
	events                   events
	tick, received, checksum uint64
}

const pholdSize, maxDelay = 1024, 20

func newHeapPhold(entities, speed uint64) *heapPhold {
	h := &heapPhold{paths: make([]struct{ x, y, vx, vy uint64 }, entities)}
	for i := range h.paths {
		a := oracle.Mix(1<<32 + uint64(i))
		b := oracle.Mix(a)
		c := oracle.Mix(b)
		d := oracle.Mix(c)
		p := &h.paths[i]
		p.x, p.y, p.vx, p.vy = a, b, c%(2*speed+1)-speed, d%(2*speed+1)-speed
		h.events = append(h.events, next(oracle.Mix(d), 0), next(oracle.Mix(d+1), 0))
	}
	queue.Init(&h.events)
	return h
}

func next(token, now uint64) event { return event{now + 1 + (token>>32)%maxDelay, token} }

func (h *heapPhold) step() {
	for h.tick++; h.events[0].due == h.tick; {
		token := h.events[0].token
		i := token % uint64(len(h.paths))
		p := &h.paths[i]
		x, y := (p.x+p.vx*h.tick)%pholdSize, (p.y+p.vy*h.tick)%pholdSize
		h.received++
		h.checksum += oracle.Mix(token^(x<<32|y)) * (2*i + 1)
		h.events[0] = next(oracle.Mix(token+h.tick), h.tick)
		queue.Fix(&h.events, 0)
	}
}

func (h *heapPhold) check(w *world) {
	if stats := w.report().Stats; stats["received"] != h.received || stats["checksum"] != h.checksum {
		w.tb.Fatalf("the stats are %v, and those of the baseline %d and %d", stats, h.received, h.checksum)
	}
}

func BenchmarkPhold200kOnTwoWorkers_VsHeap(b *testing.B) {
	w, h := newWorld(b, phold.New(), 2, "params.entities=200000", "params.speed=2"), newHeapPhold(200_000, 2)
	timed(30, w.step)()
	timed(30, h.step)()
	race(b, 21, timed(10, w.step), timed(10, h.step))
	b.ReportMetric(float64(h.received)/float64(h.tick), "events/tick")
	h.check(w)
}
