package runner

import (
	"fmt"

	"github.com/throng-sim/throng/internal/cluster/membership"
	"github.com/throng-sim/throng/internal/cluster/parcel"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

// gathering is a wait for one batch from each of some nodes.
type gathering struct {
	// A sender has sent its batch once its own position is sentAt.
	key, sentAt parcel.Key
	from        []uint64
	batches     [][]byte
	arrived     []bool
	then        func([][]byte)
}

// gather waits for the batch under a key from each node.
func (r *Runner) gather(key, sentAt parcel.Key, from []uint64, then func([][]byte)) {
	r.Mailbox.Advance(key)
	r.gathering = &gathering{key: key, sentAt: sentAt, from: from, batches: make([][]byte, len(from)), arrived: make([]bool, len(from)), then: then}
	r.collect()
}

// collect takes the batches that have come, and goes on once all have.
func (r *Runner) collect() {
	g, complete := r.gathering, true
	for i, boot := range g.from {
		if !g.arrived[i] {
			g.batches[i], g.arrived[i] = r.Mailbox.Take(boot, g.key)
			complete = complete && g.arrived[i]
		}
	}
	if complete {
		r.gathering = nil
		g.then(g.batches)
		r.Advance()
	}
}

// describeOverdue lists the nodes whose batch has not moved for some time.
func (r *Runner) describeOverdue(h *throngv1.NodeHeartbeat) {
	g := r.gathering
	if g == nil {
		return
	}
	for i, boot := range g.from {
		if !g.arrived[i] && r.Mailbox.Stalled(boot, g.key) >= membership.LiveFor/2 {
			h.Awaiting, h.SentAt = append(h.Awaiting, boot), g.sentAt.Proto()
		}
	}
}

// put sends a batch. It returns false if the batch is too large, which stops the node.
func (r *Runner) put(to uint64, key parcel.Key, batch []byte) bool {
	if int64(len(batch)) > parcel.MaxBytes {
		r.Fail(fmt.Errorf("tick %d has %d bytes for one peer, and the limit is %d", key.Tick, len(batch), int64(parcel.MaxBytes)))
		return false
	}
	r.Mailbox.Put(to, key, batch)
	return true
}
