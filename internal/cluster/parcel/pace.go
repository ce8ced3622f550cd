package parcel

import "time"

const (
	// Retry is the least that a receiver waits in silence before it asks again.
	Retry = 80 * time.Millisecond
	// The most that it waits. The world stands still for a batch, and the leader takes a late one for a broken link.
	maxBatchRetry = 4 * Retry
	maxRetry      = 2 * time.Second
)

// route is the parcels of one kind from one peer, which share a queue on their way.
type route struct {
	peer uint64
	kind Kind
}

// pace is how long the parts on a route keep their receiver waiting: a round trip on an idle
// link, and the time that a part takes on a busy one. It is smoothed as TCP's round trips are.
type pace struct {
	mean, deviation time.Duration
	// lastPart is when a part last came.
	lastPart time.Time
}

func (p *pace) measure(wait time.Duration) {
	wait = min(wait, maxRetry)
	if p.mean == 0 {
		p.mean, p.deviation = wait, wait/2
		return
	}
	p.deviation += ((wait - p.mean).Abs() - p.deviation) / 4
	p.mean += (wait - p.mean) / 8
}

// patience is how long to wait after having asked some times in vain.
func (p *pace) patience(kind Kind, tries int) time.Duration {
	usual := max(Retry, 2*p.mean+4*p.deviation)
	if kind == Batch {
		return min(usual<<min(tries, 8), maxBatchRetry)
	}
	return min(usual<<min(tries, 8), maxRetry)
}
