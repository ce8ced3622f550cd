package membership

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/rs/zerolog"

	"github.com/throng-sim/throng/internal/cluster/env"
	"github.com/throng-sim/throng/internal/cluster/ticklog"
	"github.com/throng-sim/throng/internal/contract"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

// Builder makes worlds. Its methods may block, and are called from jobs only.
type Builder interface {
	// Build makes a world of a scenario, or of the node's own for nil. It fails if the user asked for one that the world has never had.
	// The program may be a *StandIn.
	Build(scenario []byte, lineage *throngv1.RevisionLineage) (contract.Program, error)
	// Join records for good that the node belongs to a cluster, and returns the host for its world.
	Join(clusterID string, w contract.Program) (contract.Host, error)
}

// JoinerConfig is all that a Joiner can reach.
type JoinerConfig struct {
	// These are what the data folder says, if anything. With a cluster and no scenario, the node waits for the cluster's.
	FolderLineage  *throngv1.RevisionLineage
	FolderCluster  string
	FolderScenario []byte
	// These are the user's settings of the same names.
	HasScenario bool
	Migrate     bool
	Expect      int
	Backup      *throngv1.BackupHeader
	StopAfter   *uint64

	Env     env.Env
	State   *ticklog.State
	Roster  *Roster
	Builder Builder
	Logger  zerolog.Logger

	// Bootstrap starts the log, and Joined is called once, when the node has a cluster.
	Bootstrap func()
	Joined    func(revision uint64, world contract.Program, host contract.Host)
	// Running reports whether this node follows the ticks, and Leading whether it leads the log.
	Running, Leading, Stopped func() bool
	Heartbeat                 func()
	Fail                      func(error)
}

// Joiner is a node's way into a cluster.
//
// One node founds a cluster, and admits the rest. To found, it needs the pledges of Expect
// nodes, itself included. A node pledges to one other at a time, and only to one that comes before
// it, so however many start at once and whoever sees whom, no node helps to found two clusters.
type Joiner struct {
	JoinerConfig

	// gossiped is set once gossip has reported, and sawCluster once any node was seen to have a cluster.
	gossiped, sawCluster bool
	// pledge is the boot that may count this node toward founding. A candidate pledges to itself.
	pledge                       uint64
	founded, building, dismissed bool
	offered                      time.Time

	// world is the one on offer until the node has joined, and the node's own from then on.
	world      contract.Program
	revision   uint64
	scenario   []byte
	schemaJSON []byte

	// schemaDiff is how this build differs from compared, the log's schema when it was last checked.
	schemaHash uint64
	compared   []byte
	schemaDiff []string
	// fingerprint is that of this build's schema, while it differs.
	fingerprint uint64
	// wasPeer lets a node stay when the world is migrated away from it.
	wasPeer bool
	// standIn is set while the world is not that of the revision.
	standIn *StandIn
	// The state has been at restIndex since restAt.
	restIndex uint64
	restAt    time.Time
}

// World returns the node's world or, before it has joined, the one on offer, if any.
func (j *Joiner) World() contract.Program { return j.world }

// Revision is the number of the world's scenario.
func (j *Joiner) Revision() uint64 { return j.revision }

// Revise takes the program of a later revision.
func (j *Joiner) Revise(number uint64, world contract.Program) {
	schema, err := json.Marshal(world.Schema())
	if err != nil {
		j.Fail(err)
		return
	}
	j.revision, j.world, j.scenario, j.schemaJSON, j.schemaHash = number, world, j.State.Scenario, schema, 0
	j.standIn = nil
	j.Check()
}

// Scenario returns the world's scenario as it is stored.
func (j *Joiner) Scenario() []byte { return j.scenario }

// Period is the time from one tick of the world to the next, if it is paced.
func (j *Joiner) Period() time.Duration {
	return time.Duration(float64(time.Second) / j.world.Scenario().TickRate)
}

// SchemaHash is equal on nodes that can run together, and zero unless this one has joined and has the log's revision.
func (j *Joiner) SchemaHash() uint64 { return j.schemaHash }

// Dismissed reports whether this process has been removed from the cluster.
func (j *Joiner) Dismissed() bool { return j.dismissed }

// Sight takes what gossip knows. Until the first call the node founds no cluster, as there may be one.
func (j *Joiner) Sight(sightings []Sighting) {
	j.gossiped = true
	j.sawCluster = j.sawCluster || slices.ContainsFunc(sightings, func(s Sighting) bool { return s.Boot != j.Roster.Boot() && s.ClusterID != "" })
}

// Hear takes another process's heartbeat.
func (j *Joiner) Hear(h *throngv1.NodeHeartbeat) {
	j.sawCluster = j.sawCluster || h.ClusterId != "" || h.HasLog
}

// Describe fills in the joiner's part of a heartbeat.
func (j *Joiner) Describe(h *throngv1.NodeHeartbeat) {
	h.HasLog, h.Rank, h.Pledge, h.Schema = j.founded || j.Roster.stores, j.Rank(), j.pledge, j.schemaHash
	h.Staging = j.staging()
}

// Advance takes the next step toward a cluster. What the folder or the log says comes before any campaign.
func (j *Joiner) Advance() {
	s := j.State
	switch {
	case j.building || j.Stopped():
	case j.Roster.ClusterID() != "":
		j.Check()
	case j.FolderCluster != "" && j.FolderScenario != nil:
		j.adopt(j.FolderCluster, j.FolderScenario, j.FolderLineage, nil)
	case j.FolderCluster != "" && !j.Leading():
		// Only a leader knows that its log has the latest revision. Any other node waits for the leader's offer.
	case s.ClusterId != "":
		j.adopt(cmp.Or(j.FolderCluster, s.ClusterId), s.Scenario, s.Lineage, nil)
	case j.founded || len(j.Roster.Log().Servers) > 0:
		// The log has no entry yet. Whoever leads it needs a world to write the first.
		if j.world == nil {
			j.adopt("", nil, j.Backup.GetLineage(), nil)
		}
	case j.gossiped && !j.sawCluster && j.Expect > 0:
		j.campaign()
	}
}

// adopt builds a world and, given a cluster's ID, joins that cluster for good.
func (j *Joiner) adopt(clusterID string, scenario []byte, lineage *throngv1.RevisionLineage, then func()) {
	var (
		world   contract.Program
		host    contract.Host
		schema  []byte
		standIn *StandIn
		err     error
	)
	j.building = true
	j.Env.Background(func() {
		if world, err = j.Builder.Build(scenario, lineage); err == nil {
			if standIn, _ = world.(*StandIn); standIn != nil {
				world = standIn.Program
			}
			schema, err = json.Marshal(world.Schema())
		}
		if err == nil && scenario == nil {
			scenario = world.Scenario().Marshal()
		}
		if err == nil && clusterID != "" {
			host, err = j.Builder.Join(clusterID, world)
		}
	}, func() {
		j.building = false
		if err != nil {
			j.Fail(err)
			return
		}
		j.world, j.revision, j.scenario, j.schemaJSON = world, ticklog.NumberOf(lineage), scenario, schema
		j.standIn = standIn
		j.Roster.clusterID, j.Roster.loads = clusterID, make([]ShardLoad, world.Shards())
		if host != nil {
			j.Joined(j.revision, world, host)
		}
		if then != nil {
			then()
		}
		j.Advance()
		j.Heartbeat()
	})
}

// Rank puts first the nodes that were told which world to run.
func (j *Joiner) Rank() uint32 {
	switch {
	case j.Expect == 0:
		return 3
	case j.Backup != nil:
		return 0
	case j.HasScenario:
		return 1
	}
	return 2
}

func precedes(a, b *Contact) bool { return a.sighting().compare(b.sighting()) < 0 }

// pledgeHolds reports whether the node that has this one's pledge may still use it.
func (j *Joiner) pledgeHolds() bool {
	holder := j.Roster.ByBoot(j.pledge)
	return holder != nil && holder != j.Roster.Own() && j.Roster.Silence(j.pledge) < 2*Grace && (holder.Pledge == j.pledge || holder.Pledge == 0)
}

// campaign gathers pledges and founds the cluster, if no live node comes before this one.
func (j *Joiner) campaign() {
	if j.pledgeHolds() || !j.Roster.comesFirst() {
		return
	}
	var others []*Contact
	// Pledges count by name, since a process that has just been replaced still seems to live.
	pledged := map[string]bool{j.Roster.Own().Peer.Name: true}
	for _, node := range j.Roster.All() {
		if node == j.Roster.Own() || node.Gateway || !j.Roster.Live(node) {
			continue
		}
		if precedes(node, j.Roster.Own()) {
			return
		}
		if node.Pledge == j.Roster.Boot() {
			pledged[node.Peer.Name] = true
		} else {
			others = append(others, node)
		}
	}
	switch {
	case j.pledge != j.Roster.Boot():
		j.adopt("", nil, j.Backup.GetLineage(), func() { j.pledge = j.Roster.Boot() })
	case len(pledged) >= j.Expect:
		j.founded = true
		j.Bootstrap()
	case j.Env.Now().Sub(j.offered) > ResendAfter:
		j.offered = j.Env.Now()
		for _, node := range others {
			SendOffer(j.Env, node, &throngv1.ClusterOffer{Scenario: j.scenario, Lineage: j.Backup.GetLineage(), BackupId: j.Backup.GetId()})
		}
	}
}

// SendOffer sends what [Joiner.ReceiveOffer] takes.
func SendOffer(e env.Env, to *Contact, o *throngv1.ClusterOffer) {
	e.Send(to.Boot(), &throngv1.ClusterMessage{Kind: &throngv1.ClusterMessage_Offer{Offer: o}})
}

// ReceiveOffer takes a candidate's request for a pledge, or a leader's invitation, refusal or dismissal.
func (j *Joiner) ReceiveOffer(from uint64, o *throngv1.ClusterOffer) {
	sender := j.Roster.ByBoot(from)
	switch {
	case sender == nil || j.Roster.ClusterID() != "" && o.ClusterId != j.Roster.ClusterID():
	case o.Refusal != "":
		j.Fail(errors.New(o.Refusal))
	case o.Dismissed:
		j.dismiss()
	case j.building || j.Roster.ClusterID() != "":
	case j.FolderCluster != "" && j.FolderScenario == nil && o.ClusterId == j.FolderCluster:
		j.adopt(o.ClusterId, o.Scenario, o.Lineage, nil)
	case j.founded || j.FolderCluster != "" || len(j.Roster.Log().Servers) > 0:
	case j.Backup != nil && o.BackupId != j.Backup.Id:
		j.Fail(fmt.Errorf("cannot restore: node %s has a world that did not come from this backup", sender.Peer.Name))
	case o.ClusterId != "":
		// Only a node that passes every check writes the cluster's ID into its folder.
		j.adopt("", o.Scenario, o.Lineage, func() {
			if err := j.refusal(j.differences(o.Schema)); err != nil {
				j.Fail(err)
				return
			}
			j.adopt(o.ClusterId, o.Scenario, o.Lineage, nil)
		})
	case !j.pledgeHolds() && !j.Roster.Own().Gateway && sender.Pledge == from && precedes(sender, j.Roster.Own()):
		j.adopt("", o.Scenario, o.Lineage, func() { j.pledge = from })
	}
}

// Check stops a node that cannot take part in the world that the log describes.
func (j *Joiner) Check() {
	s := j.State
	j.Compare()
	switch stop, misfit := j.StopAfter, j.misfit(); {
	case s.ClusterId != "" && s.ClusterId != j.Roster.ClusterID():
		j.Fail(fmt.Errorf("the data folder belongs to cluster %s, but its log to cluster %s", j.Roster.ClusterID(), s.ClusterId))
	case misfit != nil:
		j.Fail(misfit)
	case stop != nil && !j.Running() && *stop < s.Head() && j.Roster.Log().Leader != "" && j.CaughtUp():
		j.Fail(fmt.Errorf("cannot stop after tick %d: the world is already at tick %d", *stop, s.Head()))
	case slices.Contains(s.Dismissed, j.Roster.Boot()):
		j.dismiss()
	}
}

// dismiss leaves the process up, because whatever supervises it would start it again, and it would rejoin.
func (j *Joiner) dismiss() {
	if !j.dismissed {
		j.dismissed = true
		j.Logger.Warn().Msg("this node has been removed from the cluster and can be stopped; if it is started again, it rejoins")
	}
}

// CaughtUp reports whether this node has applied every decision that the leader had at its last heartbeat.
func (j *Joiner) CaughtUp() bool {
	leader := j.Roster.Leader()
	return j.Leading() || leader != nil && leader != j.Roster.Own() && j.State.Revision >= leader.Revision
}
