// Package relay routes the messages between gateways and publishers, so that their number follows
// the changes in the world rather than gateways times nodes. It has no I/O or clock of its own.
//
// The nodes that run ticks form groups, and the first of each is its collector.
//
//	publisher --- updates ---------------------------------------------------> gateway
//	publisher --- one report a tick ---> collector --- the group's notices --> gateway
//	publisher <-- one message a tick --- collector <-- interest, ack --------- gateway
//
// In a small cluster each node is a group of its own, so nothing takes an extra hop.
package relay

import (
	"slices"
	"sync"

	"github.com/throng-sim/throng/internal/contract"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
	"github.com/throng-sim/throng/replication/internal/publisher"
)

const (
	// Clusters of more than smallCluster nodes have groups of groupSize.
	smallCluster = 6
	groupSize    = 16
)

// Send gives a message to some nodes, of which the sender may be one. It may call the relay.
type Send func(m *throngv1.FeedMessage, nodes ...string)

// Relay is one node's part in the routing. It is safe for concurrent use.
type Relay struct {
	name string
	send Send

	mu                sync.Mutex
	nodes, collectors []string
	// group is this node's. It is empty on a node that runs no ticks.
	group    []string
	reports  heldReports
	requests heldRequests
}

// New returns the relay of a node that knows no other yet.
func New(name string, send Send) *Relay { return &Relay{name: name, send: send} }

// SetNodes names the nodes that run ticks, and reports whether they are others than before.
func (r *Relay) SetNodes(nodes []string) (changed bool) {
	r.mu.Lock()
	if slices.Equal(r.nodes, nodes) {
		r.mu.Unlock()
		return false
	}
	r.nodes, r.collectors, r.group = slices.Clone(nodes), nil, nil
	size := groupSize
	if len(nodes) <= smallCluster {
		size = 1
	}
	for group := range slices.Chunk(r.nodes, size) {
		r.collectors = append(r.collectors, group[0])
		if slices.Contains(group, r.name) {
			r.group = group
		}
	}
	held := r.reports.waiting
	r.reports = heldReports{}
	r.mu.Unlock()
	r.sendNotices(held)
	return true
}

// Publish has a publisher read a boundary, and sends what it makes. Calls must not overlap.
func (r *Relay) Publish(p *publisher.Publisher, b contract.Boundary) {
	r.mu.Lock()
	group, requests := r.group, r.requests.take()
	r.mu.Unlock()
	r.passOn(requests, group)

	report := &throngv1.FeedReport{Node: r.name, History: b.History, Tick: b.Tick, Batches: map[string]*throngv1.FeedBatch{}}
	p.Publish(b, func(gateway string, batch *throngv1.FeedBatch) {
		if len(group) > 1 && len(batch.GetUpdates()) == 0 && len(batch.GetNotices()) > 0 && !batch.GetDirect() {
			report.Batches[gateway] = batch
		} else {
			r.sendBatch(gateway, batch)
		}
	})
	if len(group) > 1 && !p.Idle() {
		r.send(&throngv1.FeedMessage{Kind: &throngv1.FeedMessage_Report{Report: report}}, group[0])
	}
}

// Request sends a gateway's interest and acknowledgement to all publishers. Either may be nil.
// It returns false if it knows of no node.
func (r *Relay) Request(in *throngv1.FeedInterest, ack *throngv1.FeedAck) bool {
	r.mu.Lock()
	nodes, collectors := r.nodes, r.collectors
	r.mu.Unlock()
	requests := &throngv1.FeedRequests{PassOn: len(collectors) < len(nodes) && !in.GetDirect()}
	if in != nil {
		requests.Interests = append(requests.Interests, in)
	}
	if ack != nil {
		requests.Acks = append(requests.Acks, ack)
	}
	if requests.PassOn {
		nodes = collectors
	}
	r.sendRequests(requests, nodes)
	return len(nodes) > 0
}

// Receive takes a report, or requests. It gives the publisher what is meant for it, and reports whether that is worth a boundary.
func (r *Relay) Receive(p *publisher.Publisher, m *throngv1.FeedMessage) (wake bool) {
	if report := m.GetReport(); report != nil {
		r.mu.Lock()
		ready := r.reports.add(report, r.group)
		r.mu.Unlock()
		r.sendNotices(ready)
	}
	requests := m.GetRequests()
	for _, in := range requests.GetInterests() {
		wake = p.SetInterest(in) || wake
	}
	for _, ack := range requests.GetAcks() {
		p.Acknowledge(ack)
	}
	if requests.GetPassOn() {
		r.mu.Lock()
		group, ready := r.group, r.requests.add(requests, wake)
		r.mu.Unlock()
		r.passOn(ready, group)
	}
	return wake
}

// passOn sends requests to the rest of a group.
func (r *Relay) passOn(requests *throngv1.FeedRequests, group []string) {
	if requests != nil {
		r.sendRequests(requests, slices.DeleteFunc(slices.Clone(group), func(node string) bool { return node == r.name }))
	}
}

func (r *Relay) sendRequests(requests *throngv1.FeedRequests, nodes []string) {
	r.send(&throngv1.FeedMessage{Kind: &throngv1.FeedMessage_Requests{Requests: requests}}, nodes...)
}

func (r *Relay) sendBatch(gateway string, batch *throngv1.FeedBatch) {
	r.send(&throngv1.FeedMessage{Kind: &throngv1.FeedMessage_Batch{Batch: batch}}, gateway)
}

// sendNotices sends each gateway its notices from some reports, in one batch.
func (r *Relay) sendNotices(reports []*throngv1.FeedReport) {
	type address struct {
		gateway string
		boot    uint64
	}
	batches := map[address]*throngv1.FeedBatch{}
	for _, report := range reports {
		for gateway, batch := range report.GetBatches() {
			to := address{gateway, batch.GetBoot()}
			if batches[to] == nil {
				batches[to] = &throngv1.FeedBatch{Boot: to.boot, Collected: true}
			}
			batches[to].Notices = append(batches[to].Notices, batch.GetNotices()...)
		}
	}
	for to, batch := range batches {
		r.sendBatch(to.gateway, batch)
	}
}
