package hub

import (
	"time"

	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

const (
	// maxInbox bounds the bytes that wait for the gateway.
	maxInbox = 256 << 20
	// maxLag is the wait past which a gateway must be catching up.
	maxLag = time.Second
)

// inbox holds what has come for the gateway. What it drops is lost as on the network: the gateway
// sees the gap, and has the feeds start again from the present.
type inbox struct {
	batches []*throngv1.FeedBatch
	bytes   int
	// since is when the first batch came, and waited how long that of the last take had waited.
	since  time.Time
	waited time.Duration
}

func (in *inbox) put(batch *throngv1.FeedBatch, size int, now time.Time) {
	if len(in.batches) == 0 {
		in.since = now
	}
	if in.bytes < maxInbox {
		in.batches, in.bytes = append(in.batches, batch), in.bytes+size
	}
}

// take empties the inbox. One long wait may follow a large first frame. A longer one after it means
// that ticks come faster than the gateway applies them, and subscribers would fall ever further behind.
func (in *inbox) take(now time.Time) []*throngv1.FeedBatch {
	batches, waited := in.batches, now.Sub(in.since)
	if len(batches) == 0 {
		waited = 0
	} else if in.waited > maxLag && waited > in.waited {
		batches, waited = nil, 0
	}
	*in = inbox{waited: waited}
	return batches
}
