package crowd

import (
	"strconv"

	"github.com/throng-sim/throng/signals"
)

// slotSpacing is the distance between two waiting slots, in metres.
const slotSpacing = 0.6

// queue is the waiting slots at the end of an arc, in rows from the front. If the arc is too short for
// them, the queue has a tail on the arcs before it. Distances there are negative.
type queue struct {
	keeper         signals.Key
	slots, columns int
	// front is how far along the arc the first row is, and back where those without a slot stop.
	front, back float64
}

// queuePart places an arc in a queue.
type queuePart struct {
	// head is the arc that has the queue, which is this one unless it is in a tail. behind is the next arc of the tail, or -1.
	head, behind int32
	// start is how far along the head this arc starts.
	start float64
}

// queueOf returns the arc that has the queue in which a walker would wait.
func (n *network) queueOf(w *Walker) int32 { return n.arcs[w.arc].part.head }

// slotPlace returns how far along the head a slot is, and how far aside on an arc of the queue.
func (q *queue) slotPlace(number int32, on *arc) (along, aside float64) {
	row, column := int(number-1)/q.columns, int(number-1)%q.columns
	return q.front - float64(float64(row)*slotSpacing), max(on.halfWidth-slotSpacing/2, 0) - float64(float64(column)*slotSpacing)
}

// placeQueues gives a queue to the arcs that lead to a gate.
func (n *network) placeQueues() {
	type demand struct {
		slots   int
		setback float64
	}
	demands := make([]demand, len(n.arcs))
	for i := range n.arcs {
		a := &n.arcs[i]
		var d demand
		for _, exit := range n.nodes[a.to].exits {
			next := &n.arcs[exit]
			d.setback = max(d.setback, next.halfWidth)
			if g := n.lanes[next.lane].gate; g != nil && next.lane != a.lane {
				d.slots = max(d.slots, g.slots)
			}
		}
		if !a.allowed || d.slots == 0 {
			continue
		}
		// One who has come over a lane with a gate, such as a crossing, waits on its continuation if there is any.
		if on := n.straightest(a.to, a, -1, func(int32) bool { return true }); on >= 0 && n.lanes[a.lane].gate != nil {
			a.waitOn = on
		}
		if d.slots > demands[a.waitOn].slots {
			demands[a.waitOn] = d
		}
	}
	free := func(i int32) bool { return demands[i].slots == 0 && n.arcs[i].part.head == i && !n.firstRelease }
	for i, d := range demands {
		if d.slots > 0 {
			n.placeSlots(int32(i), d.slots, d.setback, free)
		}
	}
}

// straightest returns the arc without a gate that leads into a node most nearly in an arc's direction, times a sign. If none is usable, it returns -1.
func (n *network) straightest(node int32, a *arc, sign float64, usable func(int32) bool) int32 {
	best, most := int32(-1), -2.0
	for _, out := range n.nodes[node].arcs {
		in := &n.arcs[out^1]
		if straight := sign * in.direction.Dot(a.direction); in.allowed && n.lanes[in.lane].gate == nil && straight > most && usable(out^1) {
			best, most = out^1, straight
		}
	}
	return best
}

// columns returns how many slots fit side by side on the walkers' own side of an arc.
func (a *arc) columns() int {
	width := a.halfWidth
	if a.oneWay {
		width *= 2
	}
	return max(int(width/slotSpacing), 1)
}

// placeSlots lays out the queue of an arc, clear of the junction. It takes as many free arcs for a tail as it needs.
func (n *network) placeSlots(head int32, slots int, setback float64, free func(int32) bool) {
	last, a := head, &n.arcs[head]
	q, front := &a.queue, a.length-setback-slotSpacing/2
	q.keeper, q.columns = signals.NameKey("crowd.queue."+strconv.Itoa(int(head))), a.columns()
	for {
		q.front = max(front, a.part.start)
		q.slots = min(slots, q.columns*(int((q.front-a.part.start)/slotSpacing)+1))
		rows := (q.slots + q.columns - 1) / q.columns
		q.back = q.front - float64(float64(rows)*slotSpacing)
		// A tail reaches to where walkers claim their slots.
		if q.slots == slots && front >= a.part.start && (last == head || q.back-notice >= a.part.start) {
			return
		}
		behind := n.straightest(a.from, a, 1, func(i int32) bool { return i != last^1 && free(i) })
		if behind < 0 {
			return
		}
		next := &n.arcs[behind]
		a.part.behind, next.part.head, next.part.start = behind, head, a.part.start-next.length
		last, a, q.columns = behind, next, min(q.columns, next.columns())
	}
}
