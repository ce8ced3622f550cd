package publisher

import (
	"testing"
	"time"
)

// A link carries a ninth of what the feed would take, and acknowledges each update when it is through.
func TestASlowLinkGetsFewerTicksAndNoQueue(t *testing.T) {
	const size, perTick = 9 << 20, 1 << 20
	p := pace{period: time.Second / 30}
	var queue []uint64
	var applied uint64
	sent, most, carried := 0, 0, 0
	for tick := uint64(1); tick <= 9000; tick++ {
		if p.due(tick, applied) {
			p.published(tick, size, 0)
			queue, sent = append(queue, tick), sent+1
		}
		most = max(most, len(queue))
		if len(queue) > 0 {
			carried += perTick
		}
		if carried >= size {
			applied, queue, carried = queue[0], queue[1:], 0
		}
	}
	if most > 3 || sent < 9000/9/3 {
		t.Errorf("it sent %d of the 1000 updates that the link carries, and up to %d waited", sent, most)
	}
	for tick := uint64(9001); tick < 9200; tick++ {
		if p.due(tick, tick) {
			p.published(tick, 1000, 0)
		}
	}
	if !p.due(9201, 9200) {
		t.Error("a feed that has become small still skips ticks")
	}
}
