package cluster

import (
	"cmp"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/throng-sim/throng/internal/cluster/parcel"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

// contact is a process and its latest heartbeat.
type contact struct {
	*throngv1.NodeHeartbeat
	first, heard time.Time
	// stayed is when it last said that it was not leaving.
	stayed time.Time
}

func (n *contact) boot() uint64 { return n.Peer.Boot }

func (n *contact) hear(h *throngv1.NodeHeartbeat, now time.Time) {
	n.NodeHeartbeat, n.heard = h, now
	if !h.Leaving {
		n.stayed = now
	}
}

// contacts is what a node knows of all processes, itself included. Every node keeps it,
// so any of them can give the status, and a new leader need not start by listening.
type contacts struct {
	own    *contact
	all    []*contact // by name and boot
	byBoot map[uint64]*contact
	// sighted lists the boots that gossip takes to be alive.
	sighted []uint64
	// loads holds the latest word on each shard, from whichever node has it.
	loads []shardLoad
}

type shardLoad struct {
	entities uint64
	cost     time.Duration
}

// Sight tells the node what gossip knows. Until the first call it founds no cluster.
func (c *Core) Sight(sightings []Sighting) {
	before := c.sighted
	c.sighted, c.looked = nil, true
	for _, s := range sightings {
		if s.Boot != c.boot {
			c.sighted = append(c.sighted, s.Boot)
			c.sawCluster = c.sawCluster || s.ClusterID != ""
		}
	}
	slices.Sort(c.sighted)
	if !c.exit.done && !slices.Equal(before, c.sighted) {
		c.heartbeat()
	}
}

func (c *Core) receiveHeartbeat(from uint64, h *throngv1.NodeHeartbeat) {
	if h.Peer.GetBoot() != from || from == c.boot || len(h.Entities) != len(h.Shards) || len(h.CostNs) != len(h.Shards) {
		return
	}
	now, node := c.env.Now(), c.byBoot[from]
	if node != nil && h.Number <= node.Number {
		return
	}
	stranger := node == nil
	if stranger {
		node = &contact{NodeHeartbeat: h, first: now}
		c.byBoot[from] = node
		c.all = append(c.all, node)
		slices.SortFunc(c.all, func(a, b *contact) int {
			return cmp.Or(cmp.Compare(a.Peer.Name, b.Peer.Name), cmp.Compare(a.boot(), b.boot()))
		})
	}
	node.hear(h, now)
	c.sawCluster = c.sawCluster || h.ClusterId != "" || h.HasLog
	if c.ours(node) {
		c.mailbox.Reached(from, parcel.KeyOf(h.Position))
		c.noteLoads(h)
	}
	if stranger {
		c.heartbeat()
	}
	c.form()
}

func (c *Core) noteLoads(h *throngv1.NodeHeartbeat) {
	for i, shard := range h.Shards {
		if int(shard) < len(c.loads) && h.Epoch == c.state.Epoch {
			c.loads[shard].entities = h.Entities[i]
			if h.CostNs[i] > 0 {
				c.loads[shard].cost = time.Duration(h.CostNs[i])
			}
		}
	}
}

// heartbeat tells everyone how this node is. It needs nothing from the simulation's workers.
func (c *Core) heartbeat() {
	h := &throngv1.NodeHeartbeat{
		Number: c.own.Number + 1, Peer: c.cfg.Self, ApiAddress: c.cfg.APIAddress, Workers: uint32(c.cfg.Workers), StopAfter: c.cfg.StopAfter,
		ClusterId: c.clusterID, HasLog: c.founded || len(c.log.Servers) > 0, Rank: c.rank(), Pledge: c.pledge, Schema: c.schemaPrint,
		LogIndex: c.state.Index, Revision: c.state.Revision, Leaving: c.exit.leaving(), Closed: c.exit.closed, Death: c.cfg.Death,
		Position: c.mailbox.Position().Proto(),
	}
	c.runner.describe(h)
	if c.saving != nil {
		h.Checkpoint = proto.CloneOf(c.saving.progress)
	}
	for _, node := range c.all {
		if c.live(node) {
			h.Hears = append(h.Hears, node.boot())
		}
	}
	c.own.hear(h, c.env.Now())
	if c.leader != nil {
		c.leader.decideAt = time.Time{}
	}
	c.noteLoads(h)

	m := &throngv1.ClusterMessage{Kind: &throngv1.ClusterMessage_Heartbeat{Heartbeat: h}}
	for _, boot := range c.sighted {
		c.env.Send(boot, m)
	}
	for _, boot := range h.Hears {
		if boot != c.boot && !slices.Contains(c.sighted, boot) {
			c.env.Send(boot, m)
		}
	}
}

func (c *Core) forgetContacts(now time.Time) {
	c.all = slices.DeleteFunc(c.all, func(node *contact) bool {
		gone := node != c.own && now.Sub(later(node.heard, c.awake)) > time.Minute
		if gone {
			delete(c.byBoot, node.boot())
		}
		return gone
	})
	c.seen.recoveries = slices.DeleteFunc(c.seen.recoveries, func(t time.Time) bool { return now.Sub(t) > time.Minute })
}

// ours reports whether a process belongs to this node's cluster.
func (c *Core) ours(node *contact) bool { return c.clusterID != "" && node.ClusterId == c.clusterID }

func (c *Core) live(node *contact) bool {
	return node == c.own || node != nil && c.env.Now().Sub(node.heard) < liveFor
}

// liveByID returns the latest live process on a data folder, or nil.
func (c *Core) liveByID(id string) (found *contact) {
	for _, node := range c.all {
		if node.Peer.Id == id && c.live(node) && (found == nil || node.first.After(found.first)) {
			found = node
		}
	}
	return found
}

// silence is how long this node has listened for a boot in vain.
func (c *Core) silence(boot uint64) time.Duration {
	since := c.awake
	if node := c.byBoot[boot]; node == c.own {
		return 0
	} else if node != nil {
		since = later(since, node.heard)
	}
	return c.env.Now().Sub(since)
}

// current returns what a peer last said about this epoch, or nil.
func (c *Core) current(p *throngv1.ClusterPeer) *contact {
	if node := c.byBoot[p.Boot]; node != nil && node.Epoch == c.state.Epoch {
		return node
	}
	return nil
}

// everyPeer reports whether all peers have spoken of this epoch, and what they said passes a test.
func (c *Core) everyPeer(test func(*contact) bool) bool {
	for _, p := range c.state.Layout.GetPeers() {
		if node := c.current(p); node == nil || !test(node) {
			return false
		}
	}
	return true
}

// settled reports whether every peer has the shards that the layout gives it, and has replayed them.
func (c *Core) settled() bool {
	s := c.state
	return s.Epoch > 0 && c.everyPeer(func(n *contact) bool {
		return n.Loaded && n.Operation >= s.LayoutOperation && n.Tick >= min(s.Start.Sealed, s.Head())
	})
}

// staying reports whether a peer may be given shards and copies.
func (c *Core) staying(p *throngv1.ClusterPeer) bool {
	node := c.byBoot[p.Boot]
	return node != nil && !node.Leaving && !c.state.Draining(p)
}

// copies returns the fewest copies that the latest checkpoint has of any shard on the
// live nodes that stay, and how many such nodes there are.
func (c *Core) copies() (fewest, nodes int) {
	var stay []string
	for _, p := range c.state.Layout.GetPeers() {
		if c.staying(p) && c.silence(p.Boot) < Grace {
			stay = append(stay, p.Id)
		}
	}
	m := c.state.Checkpoint()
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

// safe reports whether the latest checkpoint has as many copies as the nodes that stay can hold.
func (c *Core) safe() bool {
	fewest, nodes := c.copies()
	return !c.cfg.Durable || nodes > 0 && fewest >= min(2, nodes)
}
