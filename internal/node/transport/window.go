package transport

import "time"

const (
	// minWindow is also the most that any build receives before it acknowledges.
	minWindow, maxWindow = 128 << 10, 8 << 20
	// queueDelay is how long bulk may hold up a heartbeat or a small batch.
	queueDelay = 25 * time.Millisecond
	// sampleTime is the least time over which a rate is measured.
	sampleTime = 20 * time.Millisecond
	// A link's load covers the present period and the one before.
	loadPeriod = 30 * time.Second
)

// window says how much bulk may be under way on a link: what the link carries in a round trip and
// queueDelay. More would only wait in buffers, where nothing can pass it. While the window itself is the
// limit, round trips are shorter than that, so it grows.
type window struct {
	size uint64

	// roundTrip is that of an idle link. It is being measured until the count timedEnd is acknowledged.
	roundTrip time.Duration
	timedEnd  uint64
	timedAt   time.Time

	// busySince is zero while too little is under way to tell the link's rate.
	busySince time.Time
	sample    load

	loads       [2]load
	periodBegan time.Time
}

// load is what a link carried while it was busy.
type load struct {
	time  time.Duration
	bytes uint64
}

func (l load) plus(o load) load { return load{l.time + o.time, l.bytes + o.bytes} }

func (l load) rate() float64 { return float64(l.bytes) / max(l.time, time.Microsecond).Seconds() }

// sent notes a message of some bytes, after which the link's count is end.
func (w *window) sent(now time.Time, bytes, end, underWay uint64) {
	// A small message is acknowledged only along with something else, so it cannot be timed.
	if w.timedEnd == 0 && bytes >= acknowledgeAfter && underWay-bytes < acknowledgeAfter {
		w.timedEnd, w.timedAt = end, now
	}
	if w.busySince.IsZero() && underWay >= minWindow {
		w.busySince = now
	}
}

// acknowledged notes that some more bytes have arrived, up to the count end.
func (w *window) acknowledged(now time.Time, bytes, end uint64) {
	if w.timedEnd != 0 && end >= w.timedEnd {
		took := min(now.Sub(w.timedAt), silentAfter)
		if w.roundTrip == 0 || took < w.roundTrip {
			w.roundTrip = took
		}
		w.roundTrip += (took - w.roundTrip) / 16
		w.timedEnd = 0
	}
	since := w.busySince
	w.busySince = time.Time{}
	if since.IsZero() || now.Sub(since) > silentAfter {
		return // A pause that long is the peer's, and says nothing of the link.
	}
	busy := load{now.Sub(since), bytes}
	w.age(now)
	w.loads[0], w.sample = w.loads[0].plus(busy), w.sample.plus(busy)
	if w.sample.time >= max(sampleTime, w.roundTrip) {
		wanted := uint64(w.sample.rate() * (w.roundTrip + queueDelay).Seconds())
		w.size, w.sample = max(minWindow, min(wanted, 2*w.size, maxWindow)), load{}
	}
}

func (w *window) age(now time.Time) {
	switch passed := now.Sub(w.periodBegan); {
	case passed >= 2*loadPeriod:
		w.loads, w.periodBegan = [2]load{}, now
	case passed >= loadPeriod:
		w.loads, w.periodBegan = [2]load{1: w.loads[0]}, w.periodBegan.Add(loadPeriod)
	}
}

// recentLoad covers the last minute at most.
func (w *window) recentLoad(now time.Time) load {
	w.age(now)
	return w.loads[0].plus(w.loads[1])
}
