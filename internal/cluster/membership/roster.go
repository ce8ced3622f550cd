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
	// MaxVoters is how many nodes vote, and store the log. The rest get it from the leader.
	MaxVoters = 5
	// MaxNodes is how many may be members.
	MaxNodes = 256
	// MaxGateways is how many gateways there may be besides.
	MaxGateways = 256

	// HeartbeatEvery is the longest time between two heartbeats. A change that others wait for is sent at once.
	HeartbeatEvery = 100 * time.Millisecond
	// HearsFor is how long after a heartbeat its receiver says that it hears the sender.
	HearsFor = 4 * HeartbeatEvery
	// LiveFor is how long a process counts as live after it was heard.
	LiveFor = time.Second
	// Grace is how long a peer may be silent before it is evicted, if there is no other sign that it has failed.
	Grace = 2 * time.Second
	// ResendAfter is how long a message waits for its effect before it is taken for lost.
	ResendAfter = 250 * time.Millisecond
	// A node without a leader for this long has no quorum.
	electionLimit = 3 * time.Second
)

// Contact is a process and its latest heartbeat.
type Contact struct {
	*throngv1.NodeHeartbeat
	// First and Heard are when this node first and last had news of it, by its own clock.
	First, Heard time.Time
	// Stayed is when it last said that it was not leaving.
	Stayed time.Time

	// called is when a heartbeat last came from the process itself, and sought when one said that it knew no leader.
	called, sought time.Time
	// told is when its heartbeat was last in a roll, and zero if that is out of date.
	told time.Time
	vitals
}

// Boot identifies the process.
func (n *Contact) Boot() uint64 { return n.Peer.Boot }

func (n *Contact) hear(h *throngv1.NodeHeartbeat, now time.Time) {
	if isNews(n.NodeHeartbeat, h) {
		n.told = time.Time{}
	}
	n.NodeHeartbeat = h
	if !h.Leaving {
		n.Stayed = now
	}
}

func (n *Contact) sighting() Sighting {
	return Sighting{Boot: n.Boot(), Name: n.Peer.Name, Rank: n.Rank}
}

// ShardLoad is a shard's size, and its working time in a tick.
type ShardLoad struct {
	Entities uint64
	Cost     time.Duration
}

// Sighting is a process that gossip takes to be alive.
type Sighting struct {
	Boot                uint64
	ID, Name, ClusterID string
	Rank                uint32
	Gateway             bool
}

// compare gives the order in which processes may found a cluster.
func (s Sighting) compare(o Sighting) int {
	return cmp.Or(cmp.Compare(s.Rank, o.Rank), cmp.Compare(s.Name, o.Name), cmp.Compare(s.Boot, o.Boot))
}

// Roster is what a node knows of all processes, itself included: their latest heartbeats, what
// gossip says of them, and their roles in the log. Every node keeps one, so any of them can give
// the status, and a new leader need not start by listening.
//
// A heartbeat carries a node's whole condition and not a change, so a lost one needs no repair.
// The methods in this file record what the node hears. Those in calls.go and rolls.go send, and those in queries.go only read.
type Roster struct {
	env     env.Env
	state   *ticklog.State
	durable bool
	shape   env.Shape

	// clusterID is empty until the node has joined.
	clusterID string
	own       *Contact
	all       []*Contact // by name and boot
	byBoot    map[uint64]*Contact
	// sighted has the other processes that gossip sees, in the order in which they may found a cluster.
	sighted []Sighting
	sees    map[uint64]bool
	calls
	rolls
	loads  []ShardLoad
	survey *throngv1.Survey

	// log is the log's status at the last poll, and hadLeader when it last named a leader. A node without a vote has it from rolls.
	stores        bool
	log           env.LogStatus
	hadLeader     time.Time
	awake, polled time.Time
}

// RosterConfig describes this process.
type RosterConfig struct {
	Self *throngv1.ClusterPeer
	// Durable says whether there are checkpoints.
	Durable, Gateway bool
	Shape            env.Shape
}

// NewRoster returns a roster that knows only this process.
func NewRoster(e env.Env, state *ticklog.State, cfg RosterConfig) *Roster {
	now := e.Now()
	own := &Contact{NodeHeartbeat: &throngv1.NodeHeartbeat{Peer: cfg.Self, Gateway: cfg.Gateway}, First: now, Heard: now}
	return &Roster{
		env: e, state: state, durable: cfg.Durable, shape: cfg.Shape, awake: now, polled: now, hadLeader: now,
		own: own, all: []*Contact{own}, byBoot: map[uint64]*Contact{cfg.Self.Boot: own},
	}
}

// Poll takes the log's status, and reports whether it names another leader than before.
func (r *Roster) Poll(now time.Time, log env.LogStatus) (newLeader bool) {
	// Polls are frequent, so a long gap means that this process was frozen and could hear nobody.
	if now.Sub(r.polled) > LiveFor/2 {
		r.awake = now
	}
	r.stores, log = len(log.Servers) > 0, r.withRoll(log)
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
	others := slices.DeleteFunc(slices.Clone(sightings), func(s Sighting) bool { return s.Boot == r.Boot() })
	if len(others) == len(r.sighted) && !slices.ContainsFunc(others, func(s Sighting) bool { return !r.sees[s.Boot] }) {
		return false
	}
	slices.SortFunc(others, Sighting.compare)
	r.sighted, r.sees = others, make(map[uint64]bool, len(others))
	for _, s := range others {
		r.sees[s.Boot] = true
	}
	return true
}

// Hear takes a heartbeat from its sender. It returns nil for one that is malformed or overtaken.
func (r *Roster) Hear(from uint64, h *throngv1.NodeHeartbeat) (node *Contact, stranger bool) {
	now, node := r.env.Now(), r.byBoot[from]
	if h.Peer.GetBoot() != from || node != nil && h.Number < node.Number {
		return nil, false
	}
	if node != nil && h.Number == node.Number+1 && node.called.After(r.awake) {
		node.noteGap(now.Sub(node.called), now)
	}
	stranger = node == nil || now.Sub(node.called) > LiveFor
	if node = r.note(h); node == nil {
		return nil, false
	}
	node.Heard, node.called = now, now
	node.revive(now, HeartbeatEvery)
	if h.Seeking {
		node.sought = now
	}
	return node, stranger
}

// note takes a heartbeat that has come by any way. It returns nil for one that is malformed or this node's own.
func (r *Roster) note(h *throngv1.NodeHeartbeat) *Contact {
	if h.Peer.GetBoot() == 0 || h.Peer.Boot == r.Boot() || len(h.Entities) != len(h.Shards) || len(h.CostNs) != len(h.Shards) {
		return nil
	}
	now, node := r.env.Now(), r.byBoot[h.Peer.Boot]
	if node == nil {
		node = &Contact{NodeHeartbeat: h, First: now}
		at, _ := slices.BinarySearchFunc(r.all, node, func(a, b *Contact) int {
			return cmp.Or(cmp.Compare(a.Peer.Name, b.Peer.Name), cmp.Compare(a.Boot(), b.Boot()))
		})
		r.byBoot[h.Peer.Boot], r.all = node, slices.Insert(r.all, at, node)
	} else if h.Number <= node.Number {
		return node
	}
	node.hear(h, now)
	if r.Ours(node) {
		r.noteLoads(h)
	}
	return node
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
