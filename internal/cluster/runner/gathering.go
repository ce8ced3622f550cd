package runner

import (
	"fmt"
	"time"

	"github.com/throng-sim/throng/internal/cluster/parcel"
)

// gathering is a wait for one batch from each of some nodes.
type gathering struct {
	key     parcel.Key
	from    []uint64
	batches [][]byte
	arrived []bool
	then    func([][]byte)
}

// gather waits for the batch under a key from each node. It gives nil for those that are 0.
func (r *Runner) gather(key parcel.Key, from []uint64, then func([][]byte)) {
	r.Mailbox.Advance(key)
	r.gathering = &gathering{key: key, from: from, batches: make([][]byte, len(from)), arrived: make([]bool, len(from)), then: then}
	r.collect()
}

// collect takes the batches that have come, and goes on once all have.
func (r *Runner) collect() {
	g, complete := r.gathering, true
	for i, boot := range g.from {
		if !g.arrived[i] && boot != 0 {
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

// overdue lists the nodes whose batch has not moved for some time.
func (r *Runner) overdue(limit time.Duration) (boots []uint64) {
	if g := r.gathering; g != nil {
		for i, boot := range g.from {
			if !g.arrived[i] && boot != 0 && r.Mailbox.Stalled(boot, g.key) >= limit {
				boots = append(boots, boot)
			}
		}
	}
	return boots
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
