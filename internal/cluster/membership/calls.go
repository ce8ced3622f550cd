package membership

import (
	"slices"

	"github.com/throng-sim/throng/internal/cluster/env"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

// A node calls another by sending it its heartbeats. Few nodes all call each other. Among many, the voters call each
// other, the rest call the leader, and the leader's rolls tell everyone about everyone.

// firstCalled is how many of the likeliest founders a node calls while it knows no leader.
const firstCalled = 2

// calls is what a roster keeps for its own heartbeats.
type calls struct {
	// callees got the latest.
	callees []uint64
	wasPeer bool
}

// Announce completes this node's heartbeat and sends it.
func (r *Roster) Announce(h *throngv1.NodeHeartbeat) {
	now, isPeer := r.env.Now(), r.IsPeer()
	r.wasPeer = r.wasPeer || isPeer
	h.Number, h.Peer, h.Gateway, h.ClusterId = r.own.Number+1, r.own.Peer, r.own.Gateway, r.clusterID
	// A node that was evicted must show that it reaches all peers, or a broken link would evict it again and again.
	h.Wide = !h.Gateway && (r.few() || r.wasPeer && !isPeer && !h.Leaving)
	h.Seeking, h.Lacks, h.Unsighted = r.seeking(), r.lacks, r.unsighted()
	for _, node := range r.all {
		if node == r.own || node.ended.IsZero() && now.Sub(node.called) < HearsFor {
			h.Hears = append(h.Hears, node.Boot())
		}
	}
	r.own.hear(h, now)
	r.own.Heard = now
	r.noteLoads(h)
	r.chooseCallees()
	m := &throngv1.ClusterMessage{Kind: &throngv1.ClusterMessage_Heartbeat{Heartbeat: h}}
	for _, boot := range r.callees {
		r.env.Send(boot, m)
	}
}

// Tell sends the latest heartbeat to a process that waits for it, unless that has got it already.
func (r *Roster) Tell(boot uint64) {
	if boot != r.Boot() && !slices.Contains(r.callees, boot) {
		r.env.Send(boot, &throngv1.ClusterMessage{Kind: &throngv1.ClusterMessage_Heartbeat{Heartbeat: r.own.NodeHeartbeat}})
	}
}

// few reports whether there are few enough nodes for all to call each other. Gateways do not count.
func (r *Roster) few() bool {
	n := 1
	for _, s := range r.sighted {
		if !s.Gateway {
			n++
		}
	}
	return max(n, len(r.state.Members)) <= r.shape.Few
}

// seeking reports whether this node knows of no leader that lives.
func (r *Roster) seeking() bool {
	if r.votes() {
		leader := r.Leader()
		return leader == nil || r.Silence(leader.Boot()) > HearsFor
	}
	return !r.leads || !r.rollIsFresh()
}

func (r *Roster) votes() bool { return r.log.Role(r.own.Peer.Id) == env.Voter }

// comesFirst reports whether gossip sees no process with a better right to found a cluster.
func (r *Roster) comesFirst() bool {
	return !r.own.Gateway && !slices.ContainsFunc(r.sighted, func(s Sighting) bool { return !s.Gateway && s.compare(r.own.sighting()) < 0 })
}

func (r *Roster) chooseCallees() {
	own, now := r.own, r.env.Now()
	voters := own.Seeking || r.votes()
	wanted := func(boot uint64, id string, gateway bool) bool {
		return !gateway && (own.Wide || id == r.log.Leader || boot == r.hub && r.rollIsFresh() || boot == own.Pledge && r.clusterID == "" ||
			voters && r.log.Role(id) == env.Voter)
	}
	r.callees = r.callees[:0]
	first := 0
	for _, s := range r.sighted {
		founder := own.Seeking && first < firstCalled && !s.Gateway
		if founder {
			first++
		}
		if founder || wanted(s.Boot, s.ID, s.Gateway) {
			r.callees = append(r.callees, s.Boot)
		}
	}
	for _, node := range r.all {
		if node == own || now.Sub(node.called) > LiveFor {
			continue
		}
		if node.Wide || node.Seeking || wanted(node.Boot(), node.Peer.Id, node.Gateway) {
			r.callees = append(r.callees, node.Boot())
		}
	}
	slices.Sort(r.callees)
	r.callees = slices.Compact(r.callees)
}

// Linked reports whether two processes can talk, as far as they have said. The second may be nil.
func (r *Roster) Linked(a, b *Contact) bool {
	switch {
	case b == nil:
		return false
	case a.Wide || b.Wide:
		return slices.Contains(a.Hears, b.Boot()) && slices.Contains(b.Hears, a.Boot())
	}
	// Each has an address for the other, if it has had the time to say that it has none.
	known := r.env.Now().Sub(env.Later(a.First, b.First)) > rollFreshFor
	return known && !slices.Contains(a.Unsighted, b.Boot()) && !slices.Contains(b.Unsighted, a.Boot())
}
