package cluster

import (
	"errors"
	"fmt"
	"time"

	"github.com/throng-sim/throng/internal/cluster/parcel"
	"github.com/throng-sim/throng/internal/cluster/ticklog"
	"github.com/throng-sim/throng/internal/contract"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

// Core is one node. Calls to its methods, and the continuations that it gives to Env
// and Log, must not overlap.
type Core struct {
	cfg     Config
	env     Env
	boot    uint64
	state   *ticklog.State
	mailbox *parcel.Mailbox

	// log is the log's status at the last poll, and hadLeader when it last named a leader.
	log       LogStatus
	hadLeader time.Time
	// awake is when the process started or last woke from a freeze. Silence before then proves nothing.
	awake, polled, tidied time.Time

	forming
	contacts
	runner   runner
	saving   *saving
	fetches  []*fetch
	serving  map[fileRequest]bool
	inputs   inputQueue
	requests requestQueue
	leader   *leader // nil unless this node leads
	exit     exit
	seen     seen
	figures  figures
}

// seen is the state as this node last reacted to it.
type seen struct {
	revision, epoch, checkpoint uint64
	checkpointAt                time.Time
	halted, pruned, ready       bool
	// recoveries holds the times of the recent ones.
	recoveries []time.Time
}

// New returns a node that has applied no entry. Nothing happens before the first Poll.
func New(cfg Config) *Core {
	now := cfg.Env.Now()
	c := &Core{cfg: cfg, env: cfg.Env, boot: cfg.Self.Boot, state: ticklog.New(), awake: now, polled: now, hadLeader: now}
	c.mailbox = parcel.New(c.boot, c.env.Now, c.env.Send)
	c.serving = map[fileRequest]bool{}
	c.runner.Core = c
	c.own = &contact{NodeHeartbeat: &throngv1.NodeHeartbeat{Peer: cfg.Self}, first: now, heard: now}
	c.byBoot = map[uint64]*contact{c.boot: c.own}
	c.all = []*contact{c.own}
	return c
}

// Apply takes a committed entry. The entry never changes afterwards.
func (c *Core) Apply(index uint64, e *throngv1.LogEntry) {
	previous := c.state.Index
	if index <= previous || c.exit.failed {
		return
	}
	fates, err := c.state.Apply(index, e, c.boot)
	if err != nil {
		c.Fail(err)
		return
	}
	if c.leader != nil {
		c.leader.spread(previous, index, e)
	}
	c.inputsCommitted(fates)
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
	c.state = state
	c.inputsRestored()
	c.stateChanged()
}

// Snapshot returns the state, for the log to keep in place of its entries. It fails
// once the node has, since the state may then have missed an entry.
func (c *Core) Snapshot() (*throngv1.LogState, error) {
	if c.exit.failed {
		return nil, c.exit.err
	}
	return c.state.Snapshot(), nil
}

// Receive takes a message from another node.
func (c *Core) Receive(from uint64, m *throngv1.ClusterMessage) {
	if c.exit.done {
		return
	}
	switch kind := m.Kind.(type) {
	case *throngv1.ClusterMessage_Heartbeat:
		c.receiveHeartbeat(from, kind.Heartbeat)
	case *throngv1.ClusterMessage_Offer:
		c.receiveOffer(from, kind.Offer)
	default:
		if sender := c.byBoot[from]; sender != nil && c.ours(sender) {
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
		if key := parcel.KeyOf(kind.Want.Key); !c.mailbox.ReceiveWant(from, kind.Want) && key.Kind == parcel.File {
			c.serveFile(from, key)
		}
	case *throngv1.ClusterMessage_Committed:
		if e := kind.Committed; e.Previous == c.state.Index && e.Entry != nil {
			c.Apply(e.Index, e.Entry)
		}
	case *throngv1.ClusterMessage_Inputs:
		if c.leader != nil {
			c.leader.takeInputs(kind.Inputs)
		}
	case *throngv1.ClusterMessage_Command:
		if c.leader != nil {
			c.leader.takeCommand(kind.Command)
		}
	}
}

// Poll does whatever has become due. Call it when WakeAt says, and when the log's status changes.
func (c *Core) Poll() {
	if c.exit.done {
		return
	}
	now := c.env.Now()
	if now.Sub(c.polled) > liveFor/2 {
		c.awake = now
	}
	c.polled = now
	c.watchLog(now)
	if now.Sub(c.own.heard) >= heartbeatEvery || c.own.Number == 0 {
		c.heartbeat()
	}
	if now.Sub(c.tidied) >= time.Second {
		c.tidied = now
		c.mailbox.Sweep()
		c.forgetContacts(now)
		c.figures.sample(now)
		c.reportWaiting()
	}
	c.form()
	c.prune()
	c.advance()
	c.leave()
	c.env.WakeAt(now.Add(PollEvery))
}

func (c *Core) watchLog(now time.Time) {
	before := c.log.Leader
	c.log = c.cfg.Log.Status()
	if c.log.Leader != "" {
		c.hadLeader = now
	}
	if c.log.Leader != before {
		c.inputs.rewind()
		c.requests.sent = time.Time{}
	}
	switch {
	case c.log.Term == 0:
		c.leader = nil
	case c.leader == nil || c.leader.term != c.log.Term:
		c.leader = newLeader(c)
	}
}

// advance lets every part do what it can. It runs after each event, so each part must be quick when it has nothing to do.
func (c *Core) advance() {
	if c.exit.done {
		return
	}
	c.advanceFetches()
	c.runner.advance()
	c.advanceSaving()
	c.advanceInputs()
	c.advanceRequests()
	if c.leader != nil {
		c.leader.advance()
	}
}

func (c *Core) stateChanged() {
	s := c.state
	if s.Revision != c.seen.revision {
		c.seen.revision, c.seen.pruned = s.Revision, false
		if c.leader != nil {
			c.leader.decideAt = time.Time{}
		}
		if id := s.Checkpoint().GetId(); id != c.seen.checkpoint {
			c.seen.checkpoint, c.seen.checkpointAt = id, c.env.Now()
		}
		if s.Epoch != c.seen.epoch {
			c.seen.epoch = s.Epoch
			c.epochBegan()
		}
		c.announceHalt()
		c.env.WakeAt(c.env.Now())
	}
	c.advance()
}

func (c *Core) epochBegan() {
	s := c.state
	if !c.isPeer() && !c.runner.active {
		return // Perhaps an old entry, read again after a restart.
	}
	event := c.cfg.Logger.Info()
	if c.runner.active {
		c.seen.recoveries = append(c.seen.recoveries, c.env.Now())
		event = c.cfg.Logger.Warn()
	}
	event = event.Uint64("epoch", s.Epoch).Strs("nodes", names(s.Layout.Peers))
	switch {
	case !c.isPeer():
		event.Msg("the world has gone on without this node, which will join it again when it can")
	case s.Epoch == 1:
		event.Msg("the world starts")
	default:
		c.figures.Recoveries++
		event.Uint64("from", s.Start.Base.GetTick()).Uint64("to", s.Head()).Uint64("history", s.History).Msg("loading the checkpoint and replaying")
	}
}

func (c *Core) announceHalt() {
	halt := c.state.Halt
	halted := halt != nil && c.isPeer()
	if halted && !c.seen.halted {
		c.cfg.Logger.Error().Uint64("tick", halt.Tick).Int32("shard", halt.Shard).Str("processor", halt.Processor).Str("cause", halt.Message).
			Msg("the world has halted; status shows the stack, and resume tries again")
	}
	c.seen.halted = halted
}

func (c *Core) isPeer() bool { return ticklog.PeerIndex(c.state.Layout, c.boot) >= 0 }

// noQuorum reports whether the log has lost its majority, rather than being between leaders.
func (c *Core) noQuorum() bool {
	if c.log.Leader != "" || len(c.log.Servers) < 2 {
		return false
	}
	now := c.env.Now()
	if now.Sub(c.awake) < electionLimit && c.runner.offered == nil {
		return false
	}
	return now.Sub(later(c.hadLeader, c.awake)) > electionLimit || !c.majority(func(*contact) bool { return true })
}

// majority reports whether most voters are live and pass a test.
func (c *Core) majority(test func(*contact) bool) bool {
	voters, passed := 0, 0
	for _, server := range c.log.Servers {
		if server.Role == Voter {
			voters++
			if node := c.liveByID(server.ID); node != nil && test(node) {
				passed++
			}
		}
	}
	return 2*passed > voters
}

// toLeader sends a message to the leader. It returns false if there is none.
func (c *Core) toLeader(m *throngv1.ClusterMessage) bool {
	if c.leader != nil {
		c.receiveFromMember(c.boot, m)
		return true
	}
	node := c.liveByID(c.log.Leader)
	if node == nil || node == c.own {
		return false
	}
	c.env.Send(node.boot(), m)
	return true
}

// background runs a job on the disk lane, and carries on from there.
func (c *Core) background(run, then func()) {
	c.env.Background(run, func() {
		if !c.exit.done {
			then()
			c.advance()
		}
	})
}

// kindError is an error of one of the exported kinds, which keeps its own words.
type kindError struct {
	kind error
	text string
}

func (e kindError) Error() string { return e.text }
func (e kindError) Unwrap() error { return e.kind }

func refuse(format string, args ...any) error {
	return kindError{ErrRefused, fmt.Sprintf(format, args...)}
}

var errNoQuorum = fmt.Errorf("%w: this node cannot reach a majority of the voters", ErrNoQuorum)

func asHalt(err error) *contract.Halt {
	halt, _ := errors.AsType[*contract.Halt](err)
	return halt
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

func names(peers []*throngv1.ClusterPeer) []string {
	list := make([]string, len(peers))
	for i, p := range peers {
		list[i] = p.Name
	}
	return list
}
