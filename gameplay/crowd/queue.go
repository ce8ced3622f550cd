package crowd

import (
	"strconv"

	"github.com/throng-sim/throng/signals"
)

// slotSpacing is the distance between two waiting slots, in metres.
const slotSpacing = 0.6

// queue is the waiting slots at the end of an arc, in rows from the front.
type queue struct {
	keeper         signals.Key
	slots, columns int
	// front is how far along the arc the first row is, and back where those without a slot stop.
	front, back float64
}

func (a *arc) slotPlace(number int32) (along, aside float64) {
	row, column := int(number-1)/a.queue.columns, int(number-1)%a.queue.columns
	return a.queue.front - float64(float64(row)*slotSpacing), max(a.halfWidth-slotSpacing/2, 0) - float64(float64(column)*slotSpacing)
}

// placeQueues gives a queue to the arcs that lead to a gate.
func (n *network) placeQueues() {
	for i := range n.arcs {
		a := &n.arcs[i]
		slots, setback := 0, 0.0
		for _, exit := range n.nodes[a.to].exits {
			next := &n.arcs[exit]
			setback = max(setback, next.halfWidth)
			if g := n.lanes[next.lane].gate; g != nil && next.lane != a.lane {
				slots = max(slots, g.slots)
			}
		}
		if !a.allowed || slots == 0 {
			continue
		}
		if n.lanes[a.lane].gate != nil {
			a.waitOn = n.waitingArc(int32(i))
		}
		on := &n.arcs[a.waitOn]
		if slots > on.queue.slots {
			on.placeSlots(slots, setback)
			on.queue.keeper = signals.NameKey("crowd.queue." + strconv.Itoa(int(a.waitOn)))
		}
	}
}

// waitingArc returns where to wait for one who has come over a lane with a gate, such as a crossing:
// on the most nearly straight continuation without one, if there is any.
func (n *network) waitingArc(i int32) int32 {
	best, straightest := i, -2.0
	for _, out := range n.nodes[n.arcs[i].to].arcs {
		in := &n.arcs[out^1]
		if straight := -in.direction.Dot(n.arcs[i].direction); in.allowed && n.lanes[in.lane].gate == nil && straight > straightest {
			best, straightest = out^1, straight
		}
	}
	return best
}

// placeSlots fits slots onto the walkers' own side of an arc, clear of the junction.
func (a *arc) placeSlots(slots int, setback float64) {
	q, width := &a.queue, a.halfWidth
	if a.oneWay {
		width *= 2
	}
	q.columns, q.front = max(int(width/slotSpacing), 1), max(a.length-setback-slotSpacing/2, 0)
	q.slots = min(slots, q.columns*(int(q.front/slotSpacing)+1))
	rows := (q.slots + q.columns - 1) / q.columns
	q.back = q.front - float64(float64(rows)*slotSpacing)
}
