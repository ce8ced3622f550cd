package publisher

import (
	"math/bits"
	"slices"
	"time"
)

const (
	// timeShare is the part of a tick's period that one gateway's feeds may take, on average.
	timeShare = 0.25
	// freeTime is never too much, however short the ticks are.
	freeTime = 2 * time.Millisecond
	// window is how many bytes a gateway may lack before that slows its feeds.
	window = 8 << 20
	// longestGap bounds the stride that a lagging gateway gets. After lostAfter, an update counts as lost.
	longestGap = 4 * time.Second
	lostAfter  = 3 * longestGap
	// calmUpdates in a row without a lag halve the stride.
	calmUpdates = 16
)

// pace decides which ticks to publish to one gateway: those whose number is a multiple of a stride.
//
// The stride grows while publishing takes too much of the world's time, or while the gateway or the
// link to it lags. Each node decides for itself, and a gateway needs the same tick from all. That works
// because strides are powers of two: a tick that the slowest node publishes, all do.
type pace struct {
	period time.Duration
	// costs are those of the last updates. The least counts, so that a stall of the machine does not.
	costs [4]time.Duration
	// unapplied lists the updates that the gateway has not acknowledged.
	unapplied []sentUpdate
	lastBytes int
	// learned is the logarithm of a stride with which the gateway keeps up.
	learned, calm int
}

type sentUpdate struct {
	tick  uint64
	bytes int
}

func (p *pace) lacking() (bytes int) {
	for _, u := range p.unapplied {
		bytes += u.bytes
	}
	return bytes
}

// lag is how many whole windows, or large updates, the gateway lacks.
func (p *pace) lag() int { return p.lacking() / max(window, p.lastBytes) }

// longest is the logarithm of the longest stride for a gateway that lags.
func (p *pace) longest() int { return bits.Len64(uint64(longestGap / p.period)) }

// due reports whether to publish a tick, to a gateway that has applied all up to another.
func (p *pace) due(tick, applied uint64) bool {
	p.unapplied = slices.DeleteFunc(p.unapplied, func(u sentUpdate) bool {
		return u.tick <= applied || tick-u.tick > uint64(lostAfter/p.period)+1
	})
	allowed := max(time.Duration(float64(p.period)*timeShare), freeTime)
	forTime := bits.Len64(uint64(slices.Min(p.costs[:]) / allowed))
	forLag := min(p.learned+2*p.lag(), p.longest())
	return bits.TrailingZeros64(tick) >= max(forTime, forLag)
}

// published books an update.
func (p *pace) published(tick uint64, bytes int, cost time.Duration) {
	p.calm++
	if p.lag() > 0 {
		p.learned, p.calm = min(p.learned+1, p.longest()), 0
	} else if p.calm >= calmUpdates || bytes < window/16 {
		p.learned, p.calm = max(p.learned-1, 0), 0
	}
	copy(p.costs[1:], p.costs[:])
	p.costs[0], p.lastBytes = cost, bytes
	p.unapplied = append(p.unapplied, sentUpdate{tick, bytes})
}
