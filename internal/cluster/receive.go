package cluster

import (
	"github.com/throng-sim/throng/internal/cluster/membership"
	"github.com/throng-sim/throng/internal/cluster/parcel"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

// Receive takes a message from another node.
func (c *Core) Receive(from uint64, m *throngv1.ClusterMessage) {
	if c.stopped {
		return
	}
	switch kind := m.Kind.(type) {
	case *throngv1.ClusterMessage_Heartbeat:
		c.receiveHeartbeat(from, kind.Heartbeat)
	case *throngv1.ClusterMessage_Offer:
		c.joiner.ReceiveOffer(from, kind.Offer)
	case *throngv1.ClusterMessage_Roll:
		c.receiveRoll(kind.Roll)
	case *throngv1.ClusterMessage_Relayed:
		if inner := kind.Relayed.Message; inner.GetRoll() != nil || inner.GetCommitted() != nil {
			for _, boot := range kind.Relayed.Onward {
				c.env.Send(boot, inner)
			}
			c.Receive(from, inner)
		}
	default:
		if sender := c.roster.ByBoot(from); sender != nil && c.roster.Ours(sender) {
			c.receiveFromMember(from, m)
		}
	}
	c.advance()
}

func (c *Core) receiveFromMember(from uint64, m *throngv1.ClusterMessage) {
	switch kind := m.Kind.(type) {
	case *throngv1.ClusterMessage_Part:
		c.mailbox.ReceivePart(from, kind.Part)
	case *throngv1.ClusterMessage_Want:
		switch key := parcel.KeyOf(kind.Want.Key); {
		case c.mailbox.ReceiveWant(from, kind.Want):
		case key.Kind == parcel.File:
			c.fetcher.Serve(from, key)
		case key.Kind == parcel.Log:
			c.follower.Serve(from, key)
		}
	case *throngv1.ClusterMessage_Committed:
		c.follower.Receive(kind.Committed)
		c.follower.Advance()
		if c.follower.Gapped() {
			c.follower.Poll(c.env.Now())
		}
	case *throngv1.ClusterMessage_Results:
		if c.onlooker != nil {
			c.onlooker.receive(kind.Results)
		}
	case *throngv1.ClusterMessage_Inputs:
		if c.leader != nil {
			c.leader.TakeInputs(kind.Inputs)
		}
	case *throngv1.ClusterMessage_Command:
		if c.leader != nil {
			c.leader.TakeCommand(kind.Command)
		}
	case *throngv1.ClusterMessage_Digests:
		if c.leader != nil {
			c.leader.TakeDigests(kind.Digests)
		}
	case *throngv1.ClusterMessage_WantSchema:
		c.env.Send(from, &throngv1.ClusterMessage{Kind: &throngv1.ClusterMessage_Schema{Schema: c.joiner.Proposal()}})
	case *throngv1.ClusterMessage_Schema:
		if c.leader != nil {
			c.leader.TakeSchema(from, kind.Schema)
		}
	}
}

func (c *Core) receiveHeartbeat(from uint64, h *throngv1.NodeHeartbeat) {
	node, stranger := c.roster.Hear(from, h)
	if node == nil {
		return
	}
	c.heard(node)
	if h.Migration != nil && c.leader != nil {
		c.leader.DecideSoon() // The world waits for the verdict.
	}
	if stranger {
		c.reportArithmetic()
		c.greet(from)
	}
	c.joiner.Advance()
}

// greet answers a process that has begun to call this one. Among few, all are told that it is heard.
func (c *Core) greet(boot uint64) {
	if c.roster.Own().Wide {
		c.heartbeat()
	}
	c.roster.Tell(boot)
}

func (c *Core) receiveRoll(roll *throngv1.Roll) {
	for _, node := range c.roster.TakeRoll(roll) {
		c.heard(node)
	}
	c.watchLog(c.env.Now())
	c.joiner.Advance()
}

// heard follows a new heartbeat of another process.
func (c *Core) heard(node *membership.Contact) {
	c.joiner.Hear(node.NodeHeartbeat)
	if c.roster.Ours(node) {
		c.mailbox.Reached(node.Boot(), parcel.KeyOf(node.Position))
	}
}

// Refused tells the node that a process refuses connections, so that it must have ended.
func (c *Core) Refused(boot uint64) {
	if !c.stopped && c.roster.End(boot) {
		c.heartbeat()
		c.Poll()
	}
}

// Sight tells the node what gossip knows. Until the first call it founds no cluster.
func (c *Core) Sight(sightings []Sighting) {
	c.joiner.Sight(sightings)
	if changed := c.roster.Sight(sightings); changed && !c.stopped && c.roster.Own().Wide {
		c.heartbeat()
	}
}
