package membership

import (
	"slices"
	"time"

	"github.com/throng-sim/throng/internal/cluster/env"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

// directFor is how long a node gets its messages straight from the leader after it has missed them. Its relay may not reach it.
const directFor = 10 * time.Second

// Spread sends a message to some processes. If they are many, some of them pass it on to the rest.
//
// Only a node that runs ticks is a relay. The world waits for such a node anyway, so its loss holds up nobody else.
func (r *Roster) Spread(to []uint64, m *throngv1.ClusterMessage) {
	now := r.env.Now()
	var rest []*Contact
	for _, boot := range to {
		node := r.byBoot[boot]
		if len(to) <= r.shape.FanOut || node == nil || !r.Ours(node) || now.Sub(node.sought) < directFor || r.log.Role(node.Peer.Id) == env.Voter {
			r.env.Send(boot, m)
		} else {
			rest = append(rest, node)
		}
	}
	var relays, others []uint64
	for _, node := range rest {
		if node.Active && node.Epoch == r.state.Epoch && !node.Leaving && now.Sub(node.called) < HearsFor && len(relays)*(r.shape.FanOut+1) < len(rest) {
			relays = append(relays, node.Boot())
		} else {
			others = append(others, node.Boot())
		}
	}
	for i, relay := range relays {
		onward := slices.Clip(others[i*len(others)/len(relays) : (i+1)*len(others)/len(relays)])
		r.env.Send(relay, &throngv1.ClusterMessage{Kind: &throngv1.ClusterMessage_Relayed{Relayed: &throngv1.Relayed{Onward: onward, Message: m}}})
	}
	for i := 0; i < len(others) && relays == nil; i++ {
		r.env.Send(others[i], m)
	}
}
