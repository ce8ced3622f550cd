// Package runner takes this node's shards through the log: each tick once it is sealed, and
// between ticks the operations. It is the only part of the cluster that touches the world.
//
// It decides nothing. Every peer reads the same entries, so all do the same at the same boundary.
package runner

import (
	"errors"
	"time"

	"github.com/rs/zerolog"
	"google.golang.org/protobuf/proto"

	"github.com/throng-sim/throng/internal/cluster/env"
	"github.com/throng-sim/throng/internal/cluster/membership"
	"github.com/throng-sim/throng/internal/cluster/parcel"
	"github.com/throng-sim/throng/internal/cluster/revising"
	"github.com/throng-sim/throng/internal/cluster/saving"
	"github.com/throng-sim/throng/internal/cluster/ticklog"
	"github.com/throng-sim/throng/internal/contract"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

// The trades of one tick are numbered by step: its rounds, its series, then the operations after it.
const (
	stepSeries     = 16
	stepOperations = 17
)

// Observer is what the node does with its world between ticks. Its methods may block, and are called from jobs only.
type Observer interface {
	// Observe gets every boundary, and Answer the questions whose topics the runner does not know.
	Observe(contract.Boundary)
	Answer(b contract.Boundary, topic string, question []byte) ([]byte, error)
	// Series gets the reports that this peer's SeriesEvery asks for, each with its boundary.
	Series(contract.Boundary, contract.Report) error
	// Mark notes, so that it outlives the process, which tick is being replayed. Zeros say that none is.
	Mark(epoch, tick uint64)
}

// Config is all that a Runner can reach.
type Config struct {
	// Durable is set if there are checkpoints to go back to.
	Durable bool

	Env      env.Env
	State    *ticklog.State
	Roster   *membership.Roster
	Mailbox  *parcel.Mailbox
	Programs *revising.Programs
	Observer Observer
	Logger   zerolog.Logger

	// Save is [saving.Saver.Begin], and Fetch is [saving.Fetcher.Fetch].
	Save  func(*throngv1.CheckpointManifest, saving.Copy, error)
	Fetch func(m *throngv1.CheckpointManifest, shards []int, wanted func() bool, done func([][]byte))

	// Served returns the program in whose terms the node serves. MigrationFailed takes the error of a migration's load.
	Served          func(own contract.Program) contract.Program
	MigrationFailed func(*throngv1.CheckpointManifest, error)

	Heartbeat func()
	Fail      func(error)
	Stopped   func() bool
}

// Runner is always doing one thing: computing, gathering batches, loading, or nothing. It never
// waits. Each step starts a job or a gathering and says what follows it, and Advance picks up from there.
type Runner struct {
	Config
	epochRun

	// world is the host's program, and revision its number.
	world    contract.Program
	revision uint64
	host     contract.Host

	computing bool
	woken     bool
	history   uint64
	// offered is the last tick that was offered as a boundary in this history, and lastSeries the last in the series.
	offered, lastSeries *uint64
	// costs holds the recent mean for each shard here.
	costs   map[int]shardCost
	stats   Stats
	results Results
	watch   watch
	// held is written by a job, and read only between jobs.
	held *held
}

// epochRun is what a runner forgets at a new epoch.
type epochRun struct {
	epoch uint64
	// active is set while the node follows the ticks, and loaded once it has its shards.
	active, loaded bool
	placement      *throngv1.ClusterLayout
	// self is this node's index among the placement's peers, or -1. Owners are such indexes too.
	self       int
	owners     []int
	ownerNames []string
	peerNames  []string
	boots      []uint64
	// next is the next tick to run, and operation the last one done.
	next, operation uint64
	// published is the last tick that subscribers may have seen before this epoch, and sealed the last that was sealed then.
	published *uint64
	sealed    uint64
	// offerDue is set while the current boundary has yet to be offered, and reloaded if shards have been loaded since the last.
	offerDue, reloaded bool
	began              time.Time
	// ticked is set from the end of a tick to its offer.
	ticked bool

	gathering *gathering
	loading   *loading
	revisionRun
	digestRun
	// halt is a panic that the leader has yet to act on. Rewrites is set if a peer may have finished its tick.
	halt     *throngv1.Halt
	rewrites bool
	ended    bool
}

// Attach gives the runner its world. It does nothing before.
func (r *Runner) Attach(revision uint64, world contract.Program, host contract.Host) {
	r.revision, r.world, r.host = revision, world, host
}

// Active reports whether this node follows the ticks.
func (r *Runner) Active() bool { return r.active }

// Loaded reports whether this node has its shards.
func (r *Runner) Loaded() bool { return r.loaded }

// Current reports whether this node runs the ticks of the latest epoch, so that Tick is the world's.
func (r *Runner) Current() bool { return r.loaded && r.self >= 0 && r.epoch == r.State.Epoch }

// Next is the next tick to run.
func (r *Runner) Next() uint64 { return r.next }

// Tick is the last one that has run.
func (r *Runner) Tick() uint64 { return max(r.next, 1) - 1 }

// HasOffered reports whether the observers have been shown a boundary.
func (r *Runner) HasOffered() bool { return r.offered != nil }

// Published returns the last tick of the present history that the observers were shown, or nil.
func (r *Runner) Published() *uint64 {
	if r.offered == nil || r.history != r.State.History {
		return nil
	}
	return proto.Uint64(*r.offered)
}

// Stats returns the runner's figures, which it goes on updating.
func (r *Runner) Stats() *Stats { return &r.stats }

// Results returns the results of recent inputs.
func (r *Runner) Results() *Results { return &r.results }

// Wake asks for a boundary soon, even if no tick runs.
func (r *Runner) Wake() { r.woken = true }

// Advance takes the next step, if one can be taken. The cases are in order of precedence.
func (r *Runner) Advance() {
	s := r.State
	switch {
	case r.computing || r.host == nil || r.Stopped():
	case r.mustReplay():
		r.reset()
		r.Advance()
	case !r.active:
		r.enter()
	case r.hasLeft():
		r.reset()
		r.Heartbeat()
	case r.target != 0:
		r.takeTarget()
	case r.switching != 0:
		r.advanceSwitch()
	case r.gathering != nil:
		r.collect()
	case r.epoch != s.Epoch:
		r.epoch, r.operation, r.reloaded = s.Epoch, 0, true
		r.Mailbox.Advance(parcel.Key{Epoch: s.Epoch})
		r.Heartbeat()
		r.Advance()
	case r.loading != nil:
		r.retryLoad()
	case r.halt != nil || r.diverged != nil || r.self < 0:
		// It waits for the leader's new epoch, or for the others to take its last shards.
	case s.Migration.GetLoading():
		// Nobody may see the migrated shards while the world can still go back.
	case r.digestDue:
		r.digest()
	case r.revisionDue():
		r.replayRevision()
	case r.offerDue && r.loaded:
		r.offer()
	case r.ended && !s.Ended:
		// A checkpoint taken now would not know that the run is over.
	default:
		r.proceed()
	}
}

// mustReplay reports whether a new epoch voids what the runner has. The end of a run can start one, only to drop operations.
// A node without checkpoints then keeps its shards: they are at the last tick, and the inputs for a replay may be gone.
func (r *Runner) mustReplay() bool { return r.epoch != r.State.Epoch && (r.Durable || !r.ended) }

// proceed does the operations that follow a tick before it starts the next.
func (r *Runner) proceed() {
	op := r.State.OperationAfter(r.operation)
	switch {
	case op != nil && op.Tick+1 == r.next:
		r.operate(op)
	case r.next <= r.State.Head() && !r.ended:
		r.begin()
	case r.woken:
		r.offer()
	}
}

// compute runs a job on the simulation's lane. If the epoch ends meanwhile, nothing comes of it.
func (r *Runner) compute(run func() error, then func()) {
	var err error
	r.computing = true
	r.watch.begin(r.Env.Now(), r.next)
	r.Env.Compute(func() { err = run() }, func() {
		r.computing = false
		r.watch.end(r.Env.Now())
		if err != nil {
			r.ran = nil
		}
		halt, panicked := errors.AsType[*contract.Halt](err)
		switch {
		case err != nil && !panicked:
			r.Fail(err)
		case r.mustReplay():
		case err != nil:
			r.halted(halt)
		case then != nil:
			then()
		}
	})
}

// reset drops every shard and all that was under way.
func (r *Runner) reset() {
	wasActive, operation, ran := r.active, r.operation, r.toHold()
	if r.epoch != r.State.Epoch {
		operation = 0
		r.Mailbox.Advance(parcel.Key{Epoch: r.State.Epoch})
	}
	r.epochRun = epochRun{epoch: r.State.Epoch, operation: operation}
	if wasActive {
		r.compute(func() (err error) {
			if ran != nil {
				err = r.hold(ran)
			}
			for shard := range r.world.Shards() {
				r.host.Drop(shard)
			}
			return err
		}, nil)
	}
}

// enter makes the node follow the ticks, from the start of the epoch or from the operation that lets it in.
func (r *Runner) enter() {
	s := r.State
	if r.operation == 0 && ticklog.PeerIndex(s.Start.GetLayout(), r.Roster.Boot()) >= 0 && r.Roster.IsPeer() && !r.joinsLater() {
		r.activate(s.Start.Layout)
		r.reach(s.Start.Base.GetScenarioRevision(), func() { r.load(s.Start.Base) })
		return
	}
	if r.joinsLater() {
		op := s.OperationAfter(s.LayoutOperation - 1)
		r.activate(op.GetPlace().Before)
		r.next = op.Tick + 1
		r.reach(op.GetPlace().ScenarioRevision, func() { r.operate(op) })
	}
}

// joinsLater reports whether the latest change of placement lets this node in. There is never a
// later one, since the leader waits until every peer has made it.
func (r *Runner) joinsLater() bool {
	s := r.State
	if s.LayoutOperation <= r.operation || !r.Roster.IsPeer() {
		return false
	}
	change := s.OperationAfter(s.LayoutOperation - 1).GetPlace()
	return change != nil && ticklog.PeerIndex(change.Before, r.Roster.Boot()) < 0
}

// hasLeft reports whether the placement has let this node out, and the others have all that it sent.
func (r *Runner) hasLeft() bool {
	return !r.Roster.IsPeer() && r.Roster.EveryPeer(func(n *membership.Contact) bool { return n.Operation >= r.State.LayoutOperation })
}

func (r *Runner) activate(placement *throngv1.ClusterLayout) {
	s := r.State
	if r.history != s.History {
		r.history, r.offered = s.History, nil
	}
	r.active, r.reloaded, r.sealed, r.published = true, true, s.Start.Sealed, s.Start.Published
	if r.offered != nil && (r.published == nil || *r.offered > *r.published) {
		r.published = r.offered
	}
	r.setPlacement(placement)
}

func (r *Runner) setPlacement(l *throngv1.ClusterLayout) {
	r.placement, r.self, r.peerNames = l, ticklog.PeerIndex(l, r.Roster.Boot()), ticklog.Names(l.Peers)
	r.boots = ticklog.Boots(l)
	// A later revision than the runner's may have more shards.
	owners := l.Owners[:min(len(l.Owners), r.world.Shards())]
	r.owners, r.ownerNames = make([]int, len(owners)), make([]string, len(owners))
	for shard, owner := range owners {
		r.owners[shard], r.ownerNames[shard] = int(owner), l.Peers[owner].Name
	}
}

// shards lists those on this node.
func (r *Runner) shards() (shards []int) {
	for shard, owner := range r.owners {
		if owner == r.self {
			shards = append(shards, shard)
		}
	}
	return shards
}

// Describe fills in the runner's part of a heartbeat.
func (r *Runner) Describe(h *throngv1.NodeHeartbeat) {
	h.Epoch, h.Active, h.Loaded, h.Operation = r.epoch, r.active, r.loaded && r.next > 0, r.operation
	h.Halt, h.HaltRewrites, h.Ended, h.Diverged = r.halt, r.rewrites, r.ended, r.diverged
	h.Published = r.Published()
	r.describeRevisions(h)
	r.describeOverdue(h)
	h.Slow = append(h.Slow, r.watch.stuck...)
	if r.loading != nil {
		for _, shard := range r.loading.missing {
			h.MissingShards = append(h.MissingShards, uint32(shard))
		}
	}
	if r.loaded {
		h.Tick = r.Tick()
		r.describeLoads(h)
	}
}
