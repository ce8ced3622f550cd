package cluster

import (
	"slices"
	"time"

	"github.com/throng-sim/throng/internal/cluster/archiving"
	"github.com/throng-sim/throng/internal/cluster/following"
	"github.com/throng-sim/throng/internal/cluster/leader"
	"github.com/throng-sim/throng/internal/cluster/membership"
	"github.com/throng-sim/throng/internal/cluster/parcel"
	"github.com/throng-sim/throng/internal/cluster/revising"
	"github.com/throng-sim/throng/internal/cluster/runner"
	"github.com/throng-sim/throng/internal/cluster/saving"
	"github.com/throng-sim/throng/internal/cluster/staging"
	"github.com/throng-sim/throng/internal/cluster/ticklog"
	"github.com/throng-sim/throng/internal/contract"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

// Core is one node. Calls to its methods, and the continuations that it gives to Env
// and Log, must not overlap.
type Core struct {
	cfg Config
	env Env

	// The parts share these three. Only the Core applies entries to the state.
	state   *ticklog.State
	roster  *membership.Roster
	mailbox *parcel.Mailbox

	joiner     *membership.Joiner
	succession *membership.Succession
	follower   *following.Follower
	exit       *membership.Exit
	gauges     *membership.Gauges
	programs   *revising.Programs
	runner     *runner.Runner
	saver      *saving.Saver
	fetcher    *saving.Fetcher
	archiver   *archiving.Archiver
	trial      *staging.Trial
	leader     *leader.Leader // nil unless this node leads
	onlooker   *onlooker      // nil unless it is a gateway
	inputs     *inputQueue
	requests   *requestQueue

	described described

	stopped bool
	failure error
	tidied  time.Time
	seen    seen
	figures figures
}

// seen is the state as this node last reacted to it.
type seen struct {
	revision, epoch uint64
	divergences     uint64
	halted, ready   bool
	migrating       bool
	// recoveries holds the times of those in the last minute.
	recoveries []time.Time
}

// Apply takes a committed entry. The entry never changes afterwards.
func (c *Core) Apply(index uint64, e *throngv1.LogEntry) {
	previous := c.state.Index
	// An entry may come twice: straight from the leader, and through the log.
	if index <= previous || c.failure != nil {
		return
	}
	fates, err := c.state.Apply(index, e, c.roster.Boot())
	if err != nil {
		c.Fail(err)
		return
	}
	c.follower.Applied(&throngv1.CommittedEntry{Previous: previous, Index: index, Entry: e}, c.leading())
	c.inputs.applied(fates)
	c.stateChanged()
}

// Restore takes a snapshot in place of the entries that led to it.
func (c *Core) Restore(snapshot *throngv1.LogState) {
	if snapshot.Index <= c.state.Index {
		return
	}
	state, err := ticklog.Restore(snapshot)
	if err != nil {
		c.Fail(err)
		return
	}
	*c.state = *state // In place, since the parts hold the pointer.
	c.inputs.restored()
	c.stateChanged()
}

// Snapshot returns the state, for the log to keep in place of its entries. It fails
// once the node has, since the state may then have missed an entry.
func (c *Core) Snapshot() (*throngv1.LogState, error) {
	if c.failure != nil {
		return nil, c.failure
	}
	return c.state.Snapshot(), nil
}

// heartbeat tells the others how this node is. It needs nothing from the simulation's workers.
func (c *Core) heartbeat() {
	h := &throngv1.NodeHeartbeat{
		ApiAddress: c.cfg.APIAddress, Workers: uint32(c.cfg.Workers), StopAfter: c.cfg.StopAfter, Death: c.cfg.Death,
		LogIndex: c.state.Index, Revision: c.state.Revision, Position: c.mailbox.Position().Proto(),
	}
	c.joiner.Describe(h)
	c.trial.Describe(h)
	c.exit.Describe(h)
	c.gauges.Describe(h)
	c.runner.Describe(h)
	c.saver.Describe(h)
	c.archiver.Describe(h)
	if digests := c.runner.Unlogged(); digests != nil {
		c.toLeader(&throngv1.ClusterMessage{Kind: &throngv1.ClusterMessage_Digests{Digests: digests}})
	}
	c.roster.Announce(h)
	if c.leader != nil {
		c.leader.DecideSoon()
	}
}

// Poll does whatever has become due. Call it when WakeAt says, and when the log's status changes.
func (c *Core) Poll() {
	if c.stopped {
		return
	}
	now := c.env.Now()
	c.watchLog(now)
	c.gauges.Poll(now)
	c.runner.Watch(now)
	if own := c.roster.Own(); now.Sub(own.Heard) >= membership.HeartbeatEvery || own.Number == 0 {
		c.heartbeat()
	}
	c.roster.SendRolls()
	if now.Sub(c.tidied) >= time.Second {
		c.tidied = now
		c.mailbox.Sweep()
		c.roster.Forget(now)
		c.seen.recoveries = slices.DeleteFunc(c.seen.recoveries, func(t time.Time) bool { return now.Sub(t) > time.Minute })
		c.sampleRate(now)
		c.reportWaiting()
		c.reportArithmetic()
		if c.onlooker != nil {
			if err := c.onlooker.check(); err != nil {
				c.Fail(err)
			}
		}
	}
	c.joiner.Advance()
	c.trial.Advance()
	c.saver.Prune()
	c.archiver.Advance()
	c.advance()
	if !c.stopped {
		c.exit.Advance()
	}
	c.env.WakeAt(now.Add(PollEvery))
}

func (c *Core) watchLog(now time.Time) {
	log := c.cfg.Log.Status()
	newLeader := c.roster.Poll(now, log)
	if newLeader {
		c.resend()
	}
	c.succession.Advance()
	c.follower.Poll(now)
	if c.leader != nil && c.leader.Term() != log.Term {
		c.resign()
	}
	if c.leader == nil && log.Term != 0 {
		c.resend()
		c.leader = c.newLeader()
		c.heartbeat()
		c.roster.RollSoon()
	} else if newLeader {
		c.heartbeat()
	}
}

// resend sends the inputs and the command again without delay. A new leader has none of what the old one held.
func (c *Core) resend() {
	c.inputs.rewind()
	c.requests.rewind()
}

func (c *Core) leading() bool { return c.leader != nil }

func (c *Core) resign() {
	if c.leader != nil {
		c.leader.Retire()
		c.leader = nil
	}
}

// advance lets every part do what it can. It runs after each event, so each part must be quick when it has nothing to do.
func (c *Core) advance() {
	if c.stopped {
		return
	}
	c.follower.Advance()
	c.programs.Advance()
	c.fetcher.Advance()
	if c.onlooker != nil {
		c.onlooker.advance()
	} else {
		c.runner.Advance()
	}
	c.saver.Advance()
	c.inputs.advance()
	c.requests.advance()
	if c.leader != nil {
		c.leader.Advance()
	}
}

// stateChanged follows every entry. Seals leave the revision alone, so most entries skip the rest.
func (c *Core) stateChanged() {
	s := c.state
	if s.Revision != c.seen.revision {
		c.seen.revision = s.Revision
		if c.leader != nil {
			c.leader.DecideSoon()
		}
		c.joiner.Compare()
		c.saver.StateChanged()
		if s.Epoch != c.seen.epoch {
			c.seen.epoch = s.Epoch
			c.epochBegan()
			c.seen.divergences = s.Divergences
		}
		c.announceHalt()
		c.announceMigration()
		c.env.WakeAt(c.env.Now())
	}
	c.advance()
}

func (c *Core) epochBegan() {
	s := c.state
	if !c.roster.IsPeer() && !c.runner.Active() {
		return // Perhaps an old entry, read again after a restart.
	}
	event := c.cfg.Logger.Info()
	if c.runner.Active() && !s.Start.Orderly {
		c.seen.recoveries = append(c.seen.recoveries, c.env.Now())
		event = c.cfg.Logger.Warn()
	}
	event = event.Uint64("epoch", s.Epoch).Strs("nodes", ticklog.Names(s.Layout.Peers))
	switch {
	case !c.roster.IsPeer():
		event.Msg("the world has gone on without this node, which will join it again when it can")
	case s.Epoch == 1:
		event.Msg("the world starts")
	case s.Start.LoadsMigration:
		event.Uint64("tick", s.Start.Base.GetTick()).Msg("the staged nodes load the world")
	case s.Divergences > c.seen.divergences:
		c.figures.recoveries++
		event.Uint64("tick", s.Diverged.Tick).Uints32("shards", s.Diverged.Shards).Uint64("history", s.History).
			Msg("the world has diverged, and goes on from the checkpoint as a new history")
	case s.Start.Orderly:
		event.Uint64("tick", s.Head()).Msg("the world goes on from where it was stopped")
	default:
		c.figures.recoveries++
		event.Uint64("from", s.Start.Base.GetTick()).Uint64("to", s.Head()).Uint64("history", s.History).Msg("loading the checkpoint and replaying")
	}
}

func (c *Core) announceHalt() {
	halt := c.state.Halt
	halted := halt != nil && c.roster.IsPeer()
	if halted && !c.seen.halted {
		c.cfg.Logger.Error().Uint64("tick", halt.Tick).Int32("shard", halt.Shard).Str("processor", halt.Processor).Str("cause", halt.Message).
			Msg("the world has halted; status shows the stack, and resume tries again")
	}
	c.seen.halted = halted
}

// toLeader sends a message to the leader. It returns false if there is none.
func (c *Core) toLeader(m *throngv1.ClusterMessage) bool {
	if c.leader != nil {
		c.receiveFromMember(c.roster.Boot(), m)
		return true
	}
	node := c.roster.Leader()
	if node == nil || node == c.roster.Own() {
		return false
	}
	c.env.Send(node.Boot(), m)
	return true
}

func (c *Core) noQuorum() bool {
	return c.roster.NoQuorum(c.runner.HasOffered() || c.onlooker != nil && c.onlooker.Loaded())
}

// unavailable says why the node can take no input or command, if it cannot.
func (c *Core) unavailable() error {
	switch {
	case c.stopped:
		return ErrStopped
	case c.joiner.Dismissed():
		return kindError{ErrStopped, "this node has been removed from the cluster"}
	case c.noQuorum():
		return errNoQuorum
	}
	return nil
}

// Submit is [contract.Node.Submit]. The input must be fit to marshal, and never change.
func (c *Core) Submit(s *throngv1.LogSubmission, done func(contract.Receipt, error)) error {
	if s.Packing == 0 {
		s.Packing = c.state.PackingID()
	}
	err := c.inputs.submit(s, done)
	if err == nil && c.leader != nil {
		c.leader.Seal()
	}
	return err
}

// Request returns a request that calls done once, as one of the Core's own methods.
func (c *Core) Request(done func(*Request, error)) *Request { return c.requests.add(done) }

// Wake asks for a boundary soon, even if no tick runs.
func (c *Core) Wake() {
	c.runner.Wake()
	if c.onlooker != nil {
		c.onlooker.due = true
	}
	c.advance()
}

// World returns the world once the node has joined or founded its cluster, and nil before.
func (c *Core) World() contract.Program {
	if c.roster.ClusterID() == "" {
		return nil
	}
	return c.served(c.own())
}

// Rank is this node's right to found a cluster. Gossip must carry it.
func (c *Core) Rank() uint32 { return c.joiner.Rank() }

// Leave starts a graceful exit.
func (c *Core) Leave() {
	if !c.exit.Leaving() && !c.stopped {
		c.exit.Begin()
		c.heartbeat()
		c.Poll()
	}
}

// Fail stops the node with an error.
func (c *Core) Fail(err error) {
	if !c.stopped {
		c.failure = err
		c.Stop()
	}
}

// Stop stops the node at once. To the others that is a crash.
func (c *Core) Stop() {
	if !c.stopped {
		c.stopped = true
		c.resign()
		c.requests.fail(ErrStopped)
		unknown := kindError{ErrStopped, "the node has stopped, and the input may or may not be applied"}
		c.inputs.fail(&c.inputs.uncommitted, unknown)
		c.inputs.fail(&c.inputs.committed, unknown)
	}
}

// Stopped reports whether the node has stopped.
func (c *Core) Stopped() bool { return c.stopped }

// Outcome says why the node stopped: with the report of a finished run, with an error, or with neither.
func (c *Core) Outcome() (*contract.Report, error) {
	if c.failure != nil {
		return nil, c.failure
	}
	return c.exit.Report()
}
