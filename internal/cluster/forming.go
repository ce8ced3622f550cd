package cluster

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/throng-sim/throng/internal/contract"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

// forming is a node's way into a cluster.
//
// One node founds a cluster, and admits the rest. To found, it needs the pledges of Expect
// nodes, itself included. A node pledges to one other at a time, and only to one that comes before
// it, so however many start at once and whoever sees whom, no node helps to found two clusters.
type forming struct {
	// looked is set once gossip has reported, and sawCluster once any node was seen to have a cluster.
	looked, sawCluster bool
	pledge             uint64
	founded            bool
	building           bool
	offered            time.Time
	dismissed          bool

	// world is the one on offer until clusterID is set, and the node's own from then on.
	world      contract.Program
	scenario   []byte
	clusterID  string
	host       contract.Host
	schemaJSON []byte

	// schemaPrint is equal on nodes that can run together: that of compared if this build fits it.
	schemaPrint uint64
	compared    []byte
	schemaDiff  []string
}

func (c *Core) form() {
	s := c.state
	switch {
	case c.building || c.exit.done:
	case c.clusterID != "":
		c.checkMembership()
	case c.cfg.ClusterID != "":
		c.adopt(c.cfg.ClusterID, c.cfg.Scenario, nil)
	case s.ClusterId != "":
		c.adopt(s.ClusterId, s.Scenario, nil)
	case c.founded || len(c.log.Servers) > 0:
		if c.world == nil {
			c.adopt("", nil, nil)
		}
	case c.looked && !c.sawCluster && c.cfg.Expect > 0:
		c.campaign()
	}
}

// adopt builds a world and, given a cluster's ID, joins that cluster for good.
func (c *Core) adopt(clusterID string, scenario []byte, then func()) {
	var (
		world  contract.Program
		host   contract.Host
		schema []byte
		err    error
	)
	c.building = true
	c.background(func() {
		if world, err = c.cfg.Program.Build(scenario); err == nil {
			schema, err = json.Marshal(world.Schema())
		}
		if err == nil && scenario == nil {
			scenario = world.Scenario().Marshal()
		}
		if err == nil && clusterID != "" {
			host, err = c.cfg.Program.Join(clusterID, world)
		}
	}, func() {
		c.building = false
		if err != nil {
			c.Fail(err)
			return
		}
		c.world, c.scenario, c.schemaJSON, c.clusterID, c.host = world, scenario, schema, clusterID, host
		c.loads = make([]shardLoad, world.Shards())
		if then != nil {
			then()
		}
		c.form()
		c.heartbeat()
	})
}

// rank puts first the nodes that were told which world to run.
func (c *Core) rank() uint32 {
	switch {
	case c.cfg.Expect == 0:
		return 3
	case c.cfg.Backup != nil:
		return 0
	case c.cfg.HasScenario:
		return 1
	}
	return 2
}

func precedes(a, b *contact) bool {
	return cmp.Or(cmp.Compare(a.Rank, b.Rank), cmp.Compare(a.Peer.Name, b.Peer.Name), cmp.Compare(a.boot(), b.boot())) < 0
}

// pledgeHolds reports whether the node that has this one's pledge may still use it.
func (c *Core) pledgeHolds() bool {
	holder := c.byBoot[c.pledge]
	return holder != nil && holder != c.own && c.silence(c.pledge) < 2*Grace && (holder.Pledge == c.pledge || holder.Pledge == 0)
}

func (c *Core) campaign() {
	unheard := slices.ContainsFunc(c.sighted, func(boot uint64) bool { return !c.live(c.byBoot[boot]) })
	if c.pledgeHolds() || unheard {
		return
	}
	var others []*contact
	pledges := 1
	for _, node := range c.all {
		if node == c.own || !c.live(node) {
			continue
		}
		if precedes(node, c.own) {
			return
		}
		if node.Pledge == c.boot {
			pledges++
		} else {
			others = append(others, node)
		}
	}
	switch {
	case c.pledge != c.boot:
		c.adopt("", nil, func() { c.pledge = c.boot })
	case pledges >= c.cfg.Expect:
		c.founded = true
		c.cfg.Log.Bootstrap()
	case c.env.Now().Sub(c.offered) > resendAfter:
		c.offered = c.env.Now()
		for _, node := range others {
			c.offer(node, &throngv1.ClusterOffer{Scenario: c.scenario, BackupId: c.cfg.Backup.GetId()})
		}
	}
}

func (c *Core) offer(to *contact, o *throngv1.ClusterOffer) {
	c.env.Send(to.boot(), &throngv1.ClusterMessage{Kind: &throngv1.ClusterMessage_Offer{Offer: o}})
}

func (c *Core) receiveOffer(from uint64, o *throngv1.ClusterOffer) {
	sender := c.byBoot[from]
	switch {
	case sender == nil || c.clusterID != "" && o.ClusterId != c.clusterID:
	case o.Refusal != "":
		c.Fail(errors.New(o.Refusal))
	case o.Dismissed:
		c.dismiss()
	case c.building || c.founded || c.clusterID != "" || c.cfg.ClusterID != "" || len(c.log.Servers) > 0:
	case c.cfg.Backup != nil && o.BackupId != c.cfg.Backup.Id:
		c.Fail(fmt.Errorf("cannot restore: node %s has a world that did not come from this backup", sender.Peer.Name))
	case o.ClusterId != "":
		// Only a node that passes every check writes the cluster's ID into its folder.
		c.adopt("", o.Scenario, func() {
			if diff := c.differences(o.Schema); len(diff) > 0 {
				c.Fail(schemaError(diff))
				return
			}
			c.adopt(o.ClusterId, o.Scenario, nil)
		})
	case !c.pledgeHolds() && sender.Pledge == from && precedes(sender, c.own):
		c.adopt("", o.Scenario, func() { c.pledge = from })
	}
}

// checkMembership stops a node that cannot take part in the world that the log describes.
func (c *Core) checkMembership() {
	s := c.state
	if c.schemaPrint == 0 || !bytes.Equal(c.compared, s.Schema) {
		c.compared, c.schemaDiff = s.Schema, c.differences(s.Schema)
		c.schemaPrint = xxhash.Sum64(s.Schema)
		if len(s.Schema) == 0 || len(c.schemaDiff) > 0 {
			c.schemaPrint = xxhash.Sum64(c.schemaJSON)
		}
	}
	switch stop := c.cfg.StopAfter; {
	case s.ClusterId != "" && s.ClusterId != c.clusterID:
		c.Fail(fmt.Errorf("the data folder belongs to cluster %s, but its log to cluster %s", c.clusterID, s.ClusterId))
	case len(c.schemaDiff) > 0 && c.worldRuns():
		c.Fail(schemaError(c.schemaDiff))
	case stop != nil && !c.runner.active && *stop < s.Head() && c.log.Leader != "" && c.caughtUp():
		c.Fail(pastError(s.Head(), *stop))
	case slices.Contains(s.Dismissed, c.boot):
		c.dismiss()
	}
}

func pastError(tick, stop uint64) error {
	return fmt.Errorf("cannot stop after tick %d: the world is already at tick %d", stop, tick)
}

// worldRuns reports whether any peer of the current layout lives.
func (c *Core) worldRuns() bool {
	return slices.ContainsFunc(c.state.Layout.GetPeers(), func(p *throngv1.ClusterPeer) bool {
		node := c.byBoot[p.Boot]
		return c.live(node) && !node.Closed
	})
}

// differences lists how this build's schema differs from a stored one.
func (c *Core) differences(stored []byte) []string {
	if len(stored) == 0 {
		return nil
	}
	var old contract.Schema
	if err := json.Unmarshal(stored, &old); err != nil {
		return []string{"the cluster's schema cannot be read: " + err.Error()}
	}
	return c.world.Schema().Diff(&old)
}

func schemaError(diff []string) error {
	return fmt.Errorf("this build's schema differs from the running cluster's: %s; to migrate, stop all nodes and then start the new build",
		strings.Join(diff, "; "))
}

// dismiss leaves the process up, because whatever supervises it would start it again, and it would rejoin.
func (c *Core) dismiss() {
	if !c.dismissed {
		c.dismissed = true
		c.cfg.Logger.Warn().Msg("this node has been removed from the cluster and can be stopped; if it is started again, it rejoins")
	}
}

// caughtUp reports whether this node has applied every decision that the leader had at its last heartbeat.
func (c *Core) caughtUp() bool {
	leader := c.liveByID(c.log.Leader)
	return c.leader != nil || leader != nil && leader != c.own && c.state.Revision >= leader.Revision
}
