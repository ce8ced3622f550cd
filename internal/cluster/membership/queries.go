package membership

import (
	"fmt"
	"slices"
	"time"

	"github.com/throng-sim/throng/internal/cluster/env"
	"github.com/throng-sim/throng/internal/cluster/ticklog"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

// Self describes this process.
func (r *Roster) Self() *throngv1.ClusterPeer { return r.own.Peer }

// Boot identifies this process.
func (r *Roster) Boot() uint64 { return r.own.Boot() }

// ClusterID is empty until this node has joined a cluster.
func (r *Roster) ClusterID() string { return r.clusterID }

// Own is this process, as of its latest heartbeat.
func (r *Roster) Own() *Contact { return r.own }

// All lists the processes by name and boot. The order is fixed so that decisions repeat in a simulation.
func (r *Roster) All() []*Contact { return r.all }

// ByBoot returns a process, or nil if it has not been heard.
func (r *Roster) ByBoot(boot uint64) *Contact { return r.byBoot[boot] }

// Sees reports whether gossip takes another process to be alive.
func (r *Roster) Sees(boot uint64) bool { return r.sees[boot] }

// Shape says how the cluster's messages travel.
func (r *Roster) Shape() env.Shape { return r.shape }

// Loads has the latest report on each shard, from whichever node has it.
func (r *Roster) Loads() []ShardLoad {
	if missing := len(r.state.Layout.GetOwners()) - len(r.loads); missing > 0 {
		r.loads = append(r.loads, make([]ShardLoad, missing)...)
	}
	return r.loads
}

// Survey is the latest map of a world that splits or has rooms, and otherwise nil. The pointer changes only with it.
func (r *Roster) Survey() *throngv1.Survey { return r.survey }

// Log is the log's status at the last poll.
func (r *Roster) Log() env.LogStatus { return r.log }

// Awake is when this process started or last woke from a freeze. Silence before then proves nothing.
func (r *Roster) Awake() time.Time { return r.awake }

// IsPeer reports whether the latest placement includes this process.
func (r *Roster) IsPeer() bool { return ticklog.PeerIndex(r.state.Layout, r.Boot()) >= 0 }

// Leader returns the live process that leads the log, or nil.
func (r *Roster) Leader() *Contact {
	if r.log.Leader == "" {
		return nil
	}
	return r.LiveByID(r.log.Leader)
}

// Ours reports whether a process belongs to this node's cluster.
func (r *Roster) Ours(node *Contact) bool { return r.clusterID != "" && node.ClusterId == r.clusterID }

// Live reports whether a process, which may be nil, has been heard lately.
func (r *Roster) Live(node *Contact) bool {
	return node == r.own || node != nil && node.ended.IsZero() && r.env.Now().Sub(node.Heard) < LiveFor
}

// LiveByID returns the latest live process on a data folder, or nil.
func (r *Roster) LiveByID(id string) (found *Contact) {
	for _, node := range r.all {
		if node.Peer.Id == id && r.Live(node) && (found == nil || node.First.After(found.First)) {
			found = node
		}
	}
	return found
}

// Silence is how long this node has listened for a boot in vain. One that is known to have ended is past the grace period.
func (r *Roster) Silence(boot uint64) time.Duration {
	since := r.awake
	if node := r.byBoot[boot]; node == r.own {
		return 0
	} else if r.Ended(boot) {
		return Grace + r.env.Now().Sub(node.Heard)
	} else if node != nil {
		since = env.Later(since, node.Heard)
	}
	return r.env.Now().Sub(since)
}

// Superseded reports whether a process has fallen silent, and another has taken its folder or name.
func (r *Roster) Superseded(p *throngv1.ClusterPeer) bool {
	old := r.byBoot[p.Boot]
	if old == r.own || old != nil && r.Silence(p.Boot) < 3*HeartbeatEvery {
		return false
	}
	return slices.ContainsFunc(r.all, func(n *Contact) bool {
		newer := old == nil || n.First.After(old.Heard)
		return n != old && r.Live(n) && newer && (n.Peer.Id == p.Id || old != nil && n.Peer.Name == p.Name && !r.Live(old))
	})
}

// NameOf names a process for a message, even one that is no longer heard.
func (r *Roster) NameOf(boot uint64) string {
	if node := r.byBoot[boot]; node != nil {
		return node.Peer.Name
	}
	for _, p := range r.state.Layout.GetPeers() {
		if p.Boot == boot {
			return p.Name
		}
	}
	return fmt.Sprintf("%016x", boot)
}

// NoQuorum reports whether the log has lost its majority, rather than being between leaders. A node
// that has just started has heard nobody yet, so it waits for an election unless it has run ticks.
func (r *Roster) NoQuorum(hasRun bool) bool {
	if r.log.Leader != "" || len(r.log.Servers) < 2 {
		return false
	}
	now := r.env.Now()
	if now.Sub(r.awake) < electionLimit && !hasRun {
		return false
	}
	return now.Sub(env.Later(r.hadLeader, r.awake)) > electionLimit || !r.Majority(func(*Contact) bool { return true })
}

// Majority reports whether most voters are live and pass a test.
func (r *Roster) Majority(test func(*Contact) bool) bool {
	voters, passed := 0, 0
	for _, server := range r.log.Servers {
		if server.Role == env.Voter {
			voters++
			if node := r.LiveByID(server.ID); node != nil && test(node) {
				passed++
			}
		}
	}
	return 2*passed > voters
}

// Current returns what a peer last said about this epoch, or nil.
func (r *Roster) Current(p *throngv1.ClusterPeer) *Contact {
	if node := r.byBoot[p.Boot]; node != nil && node.Epoch == r.state.Epoch {
		return node
	}
	return nil
}

// EveryPeer reports whether all peers have spoken of this epoch, and what they said passes a test.
func (r *Roster) EveryPeer(test func(*Contact) bool) bool {
	for _, p := range r.state.Layout.GetPeers() {
		if node := r.Current(p); node == nil || !test(node) {
			return false
		}
	}
	return true
}

// Settled reports whether every peer has the shards that the placement gives it, and has replayed them.
func (r *Roster) Settled() bool {
	s := r.state
	return s.Epoch > 0 && r.EveryPeer(func(n *Contact) bool {
		return n.Loaded && n.Operation >= s.LayoutOperation && n.Tick >= min(s.Start.Sealed, s.Head())
	})
}

// Staying reports whether a peer may be given shards and copies.
func (r *Roster) Staying(p *throngv1.ClusterPeer) bool {
	node := r.byBoot[p.Boot]
	return node != nil && !node.Leaving && !r.state.Draining(p)
}

// Copies returns the fewest copies that the latest checkpoint has of any shard on the
// live nodes that stay, and how many such nodes there are.
func (r *Roster) Copies() (fewest, nodes int) {
	var stay []string
	for _, p := range r.state.Layout.GetPeers() {
		if r.Staying(p) && r.Silence(p.Boot) < Grace {
			stay = append(stay, p.Id)
		}
	}
	m := r.state.Checkpoint()
	if m.GetLayout() == nil {
		return 0, len(stay)
	}
	counts := make([]int, len(m.Layout.Peers))
	for i, p := range m.Layout.Peers {
		if slices.Contains(stay, p.Id) {
			counts[i] = 1
		}
	}
	fewest = 2
	for shard, first := range m.Layout.Owners {
		n := counts[first]
		if second := m.Seconds[shard]; second != first {
			n += counts[second]
		}
		fewest = min(fewest, n)
	}
	return fewest, len(stay)
}

// Safe reports whether the latest checkpoint has as many copies as the nodes that stay can hold.
func (r *Roster) Safe() bool {
	fewest, nodes := r.Copies()
	return !r.durable || nodes > 0 && fewest >= min(2, nodes)
}

// Drained reports whether a node that is to hold nothing has no shards, and the others have the checkpoint's copies.
func (r *Roster) Drained(name string) bool {
	return r.Settled() && r.Safe() && !slices.Contains(r.state.OwnerNames(), name)
}

// WorldRuns reports whether any peer lives that can hold shards.
func (r *Roster) WorldRuns() bool {
	return slices.ContainsFunc(r.state.Layout.GetPeers(), func(p *throngv1.ClusterPeer) bool {
		node := r.byBoot[p.Boot]
		return !p.Idle && r.Live(node) && !node.Closed
	})
}

// StopAfter is the earliest tick after which a living node wants to stop.
func (r *Roster) StopAfter() uint64 {
	tick := ^uint64(0)
	for _, node := range r.all {
		if stop := node.StopAfter; stop != nil && *stop >= r.state.Head() && r.Ours(node) && r.Live(node) {
			tick = min(tick, *stop)
		}
	}
	return tick
}

// RunOver reports whether the last tick of the run is sealed.
func (r *Roster) RunOver() bool {
	s := r.state
	return s.Epoch > 0 && s.Halt == nil && (s.Ended || s.Sealed >= r.StopAfter())
}
