// Package membership knows which processes there are ([Roster]), and takes this node into a
// cluster ([Joiner]) and out of it again ([Exit]). [Gauges] say whether this node is slow.
package membership

import (
	"cmp"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/throng-sim/throng/internal/cluster/env"
	"github.com/throng-sim/throng/internal/cluster/ticklog"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

const (
	// MaxVoters is how many nodes vote. The rest follow the log.
	MaxVoters = 5
	// MaxNodes is how many may be members.
	MaxNodes = 256

	// HeartbeatEvery is the longest time between two heartbeats. A change that others wait for is sent at once.
	HeartbeatEvery = 100 * time.Millisecond
	// LiveFor is how long a process counts as live after it was heard.
	LiveFor = time.Second
	// Grace is how long a peer may be silent before it is evicted.
	Grace = 2 * time.Second
	// ResendAfter is how long a message waits for its effect before it is taken for lost.
	ResendAfter = 250 * time.Millisecond
	// A node without a leader for this long has no quorum.
	electionLimit = 3 * time.Second
)

// Contact is a process and its latest heartbeat.
type Contact struct {
	*throngv1.NodeHeartbeat
	// First and Heard are when its first and latest heartbeats came, by this node's clock.
	First, Heard time.Time
	// Stayed is when it last said that it was not leaving.
	Stayed time.Time
}

// Boot identifies the process.
func (n *Contact) Boot() uint64 { return n.Peer.Boot }

func (n *Contact) hear(h *throngv1.NodeHeartbeat, now time.Time) {
	n.NodeHeartbeat, n.Heard = h, now
	if !h.Leaving {
		n.Stayed = now
	}
}

// ShardLoad is a shard's size, and its working time in a tick.
type ShardLoad struct {
	Entities uint64
	Cost     time.Duration
}

// Sighting is a process that gossip takes to be alive.
type Sighting struct {
	Boot      uint64
	ClusterID string
}

// Roster is what a node knows of all processes, itself included: their latest heartbeats, what
// gossip says of them, and their roles in the log. Every node keeps one, so any of them can give
// the status, and a new leader need not start by listening.
//
// A heartbeat carries a node's whole condition and not a change, so a lost one needs no repair.
// The methods in this file record what the node hears. Those in queries.go only read.
type Roster struct {
	env     env.Env
	state   *ticklog.State
	durable bool

	// clusterID is empty until the node has joined.
	clusterID string
	own       *Contact
	all       []*Contact // by name and boot
	byBoot    map[uint64]*Contact
	sighted   []uint64
	loads     []ShardLoad
	survey    *throngv1.Survey

	// log is the log's status at the last poll, and hadLeader when it last named a leader.
	log           env.LogStatus
	hadLeader     time.Time
	awake, polled time.Time
}

// NewRoster returns a roster that knows only this process. Durable says whether there are checkpoints.
func NewRoster(e env.Env, state *ticklog.State, self *throngv1.ClusterPeer, durable bool) *Roster {
	now := e.Now()
	own := &Contact{NodeHeartbeat: &throngv1.NodeHeartbeat{Peer: self}, First: now, Heard: now}
	return &Roster{
		env: e, state: state, durable: durable, awake: now, polled: now, hadLeader: now,
		own: own, all: []*Contact{own}, byBoot: map[uint64]*Contact{self.Boot: own},
	}
}

// Poll takes the log's status, and reports whether it names another leader than before.
func (r *Roster) Poll(now time.Time, log env.LogStatus) (newLeader bool) {
	// Polls are frequent, so a long gap means that this process was frozen and could hear nobody.
	if now.Sub(r.polled) > LiveFor/2 {
		r.awake = now
	}
	newLeader = log.Leader != r.log.Leader
	r.polled, r.log = now, log
	if log.Leader != "" {
		r.hadLeader = now
	}
	return newLeader
}

// SetServers takes a change of roles without waiting for the next poll.
func (r *Roster) SetServers(servers []env.Server) { r.log.Servers = servers }

// Sight takes what gossip knows, and reports whether the processes have changed.
func (r *Roster) Sight(sightings []Sighting) (changed bool) {
	before := r.sighted
	r.sighted = make([]uint64, 0, len(sightings))
	for _, s := range sightings {
		if s.Boot != r.Boot() {
			r.sighted = append(r.sighted, s.Boot)
		}
	}
	slices.Sort(r.sighted)
	return !slices.Equal(before, r.sighted)
}

// Hear takes another process's heartbeat. It returns nil for one that is malformed or overtaken.
func (r *Roster) Hear(from uint64, h *throngv1.NodeHeartbeat) (node *Contact, stranger bool) {
	if h.Peer.GetBoot() != from || from == r.Boot() || len(h.Entities) != len(h.Shards) || len(h.CostNs) != len(h.Shards) {
		return nil, false
	}
	now, node := r.env.Now(), r.byBoot[from]
	if node != nil && h.Number <= node.Number {
		return nil, false
	}
	stranger = node == nil
	if stranger {
		node = &Contact{NodeHeartbeat: h, First: now}
		r.byBoot[from] = node
		r.all = append(r.all, node)
		slices.SortFunc(r.all, func(a, b *Contact) int {
			return cmp.Or(cmp.Compare(a.Peer.Name, b.Peer.Name), cmp.Compare(a.Boot(), b.Boot()))
		})
	}
	node.hear(h, now)
	if r.Ours(node) {
		r.noteLoads(h)
	}
	return node, stranger
}

// noteLoads keeps a shard's last known cost while its new owner has yet to measure one.
func (r *Roster) noteLoads(h *throngv1.NodeHeartbeat) {
	if h.Epoch != r.state.Epoch {
		return
	}
	loads := r.Loads()
	for i, shard := range h.Shards {
		if int(shard) < len(loads) {
			loads[shard].Entities = h.Entities[i]
			if h.CostNs[i] > 0 {
				loads[shard].Cost = time.Duration(h.CostNs[i])
			}
		}
	}
	// After a move, the old owner's last word may come behind the new one's first.
	if l := r.state.Layout; l != nil && slices.Contains(h.Shards, 0) && l.Peers[l.Owners[0]].Boot == h.Peer.Boot && !proto.Equal(r.survey, h.Survey) {
		r.survey = h.Survey
	}
}

// Announce completes this node's heartbeat and sends it to every process that gossip sees or that is heard.
func (r *Roster) Announce(h *throngv1.NodeHeartbeat) {
	h.Number, h.Peer, h.ClusterId = r.own.Number+1, r.own.Peer, r.clusterID
	h.Hears = make([]uint64, 0, len(r.all))
	for _, node := range r.all {
		if r.Live(node) {
			h.Hears = append(h.Hears, node.Boot())
		}
	}
	r.own.hear(h, r.env.Now())
	r.noteLoads(h)

	m := &throngv1.ClusterMessage{Kind: &throngv1.ClusterMessage_Heartbeat{Heartbeat: h}}
	for _, boot := range r.sighted {
		r.env.Send(boot, m)
	}
	for _, boot := range h.Hears {
		if boot != r.Boot() && !slices.Contains(r.sighted, boot) {
			r.env.Send(boot, m)
		}
	}
}

// Forget drops the processes that have been silent for a minute.
func (r *Roster) Forget(now time.Time) {
	r.all = slices.DeleteFunc(r.all, func(node *Contact) bool {
		gone := node != r.own && now.Sub(env.Later(node.Heard, r.awake)) > time.Minute
		if gone {
			delete(r.byBoot, node.Boot())
		}
		return gone
	})
}
