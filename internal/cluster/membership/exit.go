package membership

import (
	"slices"
	"time"

	"github.com/throng-sim/throng/internal/cluster/env"
	"github.com/throng-sim/throng/internal/cluster/ticklog"
	"github.com/throng-sim/throng/internal/contract"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

// catchUpLimit is how long after it began to leave a voter waits for the others' disks. It is less than the usual drain timeout.
const catchUpLimit = 20 * time.Second

// ExitConfig is all that an Exit can reach.
type ExitConfig struct {
	Env    env.Env
	State  *ticklog.State
	Roster *Roster
	World  func() contract.Program

	// Running reports whether this node follows the ticks, and Serving whether callers wait for it.
	Running, Serving, Dismissed, NoQuorum func() bool
	// HandOver reports whether this node leads and is giving the lead to another.
	HandOver        func() bool
	Heartbeat, Stop func()
}

// Exit is a node's orderly way out. It may leave while the others go on, once they have its
// shards. Or the leader closes it with others: at the end of the run, or when too few would remain.
type Exit struct {
	ExitConfig

	// asked is when Begin was called, and told when the log's closing named this node.
	asked, told time.Time
	// leader leads since ledSince, and index is how much of its log the voters that stay must have stored.
	leader   string
	ledSince time.Time
	index    uint64
	// closed tells the others that this node needs nothing more from them.
	closed bool
	report *contract.Report
	err    error
}

// Begin starts to leave.
func (e *Exit) Begin() { e.asked = e.Env.Now() }

// Leaving reports whether Begin has been called.
func (e *Exit) Leaving() bool { return !e.asked.IsZero() }

// Closing reports whether the leader has told this node to stop.
func (e *Exit) Closing() bool { return !e.told.IsZero() }

// Report returns the report of a finished run, if the closing brought one.
func (e *Exit) Report() (*contract.Report, error) { return e.report, e.err }

// Describe fills in the exit's part of a heartbeat.
func (e *Exit) Describe(h *throngv1.NodeHeartbeat) { h.Leaving, h.Closed = e.Leaving(), e.closed }

// Advance stops the node when it may.
func (e *Exit) Advance() {
	now := e.Env.Now()
	if closing := e.State.Closing; !e.Closing() && e.World() != nil && slices.Contains(closing.GetBoots(), e.Roster.Boot()) {
		e.told = now
		if len(closing.Summaries) > 0 {
			report, err := e.World().Report(closing.Tick, closing.Summaries)
			e.report, e.err = &report, err
		}
	}
	switch {
	case e.Closing():
		e.awaitOthers(now)
	case !e.Leaving():
	case !e.Roster.durable || e.State.Epoch == 0 || e.Dismissed() || e.NoQuorum():
		// There is nothing to hand over, or no way to commit it.
		e.Stop()
	case e.Roster.IsPeer() || e.Running() || now.Sub(e.asked) < 2*HeartbeatEvery:
		// It still has shards, or the leader has not heard that it is leaving and may yet give it some.
	case e.HandOver():
	case e.voteNeeded(now):
	case e.Roster.Log().Leader != "" || now.Sub(e.Roster.hadLeader) > LiveFor:
		// A node that has just handed over the lead stays for the vote.
		e.Stop()
	}
}

// voteNeeded reports whether the voters that stay have yet to catch up with the leader. One with a slow disk
// answers nothing while it stores a new term, and the leader would step down for lack of a majority.
func (e *Exit) voteNeeded(now time.Time) bool {
	log := e.Roster.Log()
	leader := e.Roster.LiveByID(log.Leader)
	if leader == nil || leader == e.Roster.Own() || log.Role(e.Roster.Self().Id) != env.Voter {
		return false
	}
	if log.Leader != e.leader {
		e.leader, e.ledSince = log.Leader, now
	}
	// A new leader's first entry shows in its next heartbeats.
	if now.Sub(e.ledSince) < 2*HeartbeatEvery {
		e.index = leader.StoredIndex
		return true
	}
	stays := func(n *Contact) bool { return !n.Leaving }
	caughtUp := func(n *Contact) bool { return stays(n) && n.StoredIndex >= e.index }
	return now.Sub(e.asked) < catchUpLimit && e.Roster.Majority(stays) && !e.Roster.Majority(caughtUp)
}

// awaitOthers keeps a closed node up until the others know, since they may need its vote to learn it.
func (e *Exit) awaitOthers(now time.Time) {
	if !e.closed && (!e.Serving() || now.Sub(e.told) > LiveFor) {
		e.closed = true
		e.Heartbeat()
	}
	waiting := slices.ContainsFunc(e.State.Closing.Boots, func(boot uint64) bool {
		node := e.Roster.ByBoot(boot)
		return e.Roster.Live(node) && !node.Closed
	})
	if !waiting || now.Sub(e.told) > 2*Grace {
		e.Stop()
	}
}
