package cluster

import (
	"errors"
	"slices"
	"time"

	"github.com/throng-sim/throng/internal/contract"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

// exit is a node's way out. It may fail. It may leave while the others go on, once they have
// its shards. Or the leader closes it with others: at the end of the run, or when too few would remain.
type exit struct {
	// asked is when Leave was called, and told when the log's closing named this node.
	asked, told time.Time
	// closed tells the others that this node needs nothing more from them.
	closed       bool
	done, failed bool
	report       *contract.Report
	err          error
}

func (e *exit) leaving() bool { return !e.asked.IsZero() }
func (e *exit) closing() bool { return !e.told.IsZero() }

// Leave starts a graceful exit.
func (c *Core) Leave() {
	if !c.exit.leaving() && !c.exit.done {
		c.exit.asked = c.env.Now()
		c.heartbeat()
		c.Poll()
	}
}

// Fail stops the node with an error.
func (c *Core) Fail(err error) {
	if !c.exit.done {
		c.exit.failed, c.exit.err, c.exit.report = true, err, nil
		c.Stop()
	}
}

// Stop stops the node at once. To the others that is a crash.
func (c *Core) Stop() {
	if !c.exit.done {
		c.exit.done, c.leader = true, nil
		c.requests.fail(ErrStopped)
		unknown := kindError{ErrStopped, "the node has stopped, and the input may or may not be applied"}
		c.inputs.fail(&c.inputs.uncommitted, unknown)
		c.inputs.fail(&c.inputs.committed, unknown)
	}
}

// Stopped reports whether the node has stopped.
func (c *Core) Stopped() bool { return c.exit.done }

// Outcome says why the node stopped: with the report of a finished run, with an error, or with neither.
func (c *Core) Outcome() (*contract.Report, error) { return c.exit.report, c.exit.err }

// leave stops the node when it may.
func (c *Core) leave() {
	e, now := &c.exit, c.env.Now()
	if closing := c.state.Closing; !e.closing() && !e.done && c.world != nil && slices.Contains(closing.GetBoots(), c.boot) {
		e.told = now
		if len(closing.Summaries) > 0 {
			report, err := c.world.Report(closing.Tick, closing.Summaries)
			e.report, e.err = &report, err
		}
	}
	switch {
	case e.done:
	case e.closing():
		c.linger(now)
	case !e.leaving():
	case !c.cfg.Durable || c.state.Epoch == 0 || c.dismissed || c.noQuorum():
		c.Stop()
	case c.isPeer() || c.runner.active || now.Sub(e.asked) < 2*heartbeatEvery:
	case c.leader != nil && c.leader.handOver():
	case c.log.Leader != "" || now.Sub(c.hadLeader) > liveFor:
		// A node that has just handed over the lead stays for the vote.
		c.Stop()
	}
}

// linger keeps a closed node up until the others know, since they may need its vote to learn it.
func (c *Core) linger(now time.Time) {
	e := &c.exit
	if !e.closed && (len(c.requests.open) == 0 || now.Sub(e.told) > liveFor) {
		e.closed = true
		c.heartbeat()
	}
	waiting := slices.ContainsFunc(c.state.Closing.Boots, func(boot uint64) bool { return c.live(c.byBoot[boot]) && !c.byBoot[boot].Closed })
	if !waiting || now.Sub(e.told) > 2*Grace {
		c.Stop()
	}
}

// stopAfter is the earliest tick after which a living node wants to stop.
func (c *Core) stopAfter() uint64 {
	tick := ^uint64(0)
	for _, node := range c.all {
		if stop := node.StopAfter; stop != nil && *stop >= c.state.Head() && c.ours(node) && c.live(node) {
			tick = min(tick, *stop)
		}
	}
	return tick
}

// runOver reports whether the last tick of the run is sealed.
func (c *Core) runOver() bool {
	s := c.state
	return s.Epoch > 0 && s.Halt == nil && (s.Ended || s.Sealed >= c.stopAfter())
}

// stopping reports whether the nodes that are leaving would leave nobody to run the world, or no majority.
func (l *leader) stopping() bool {
	leaving, staying := false, false
	for _, p := range l.state.Layout.GetPeers() {
		if node := l.byBoot[p.Boot]; node != nil {
			leaving, staying = leaving || node.Leaving, staying || !node.Leaving
		}
	}
	return leaving && (!staying || !l.majority(func(n *contact) bool { return !n.Leaving }))
}

// close lets nodes exit, once a restart would find a checkpoint of the last tick or none can be made.
func (l *leader) close() *throngv1.LogEntry {
	s := l.state
	over := l.runOver()
	if !over && !l.holding || l.seals > 0 || s.PendingCheckpoint != nil {
		return nil
	}
	stuck := l.env.Now().Before(l.retryAt) || !over && !l.everyPeer(func(n *contact) bool { return len(n.MissingShards) == 0 })
	if !l.checkpointIsFinal() && !stuck {
		return nil
	}
	e := &throngv1.LogClosing{Tick: s.Head()}
	if over {
		if l.final == nil || l.final.Tick != e.Tick {
			l.makeFinalReport()
			return nil
		}
		e.Summaries = l.final.Summaries
	}
	news := false
	for _, node := range l.all {
		if l.ours(node) && l.live(node) && (over || node.Leaving) {
			e.Boots = append(e.Boots, node.boot())
			news = news || !slices.Contains(s.Closing.GetBoots(), node.boot())
		}
	}
	if !news {
		return nil
	}
	return &throngv1.LogEntry{Kind: &throngv1.LogEntry_Closing{Closing: e}}
}

func (l *leader) makeFinalReport() {
	if l.reporting {
		return
	}
	l.reporting = true
	l.Request(func(r *Request, err error) {
		l.reporting, l.decideAt = false, time.Time{}
		final := &throngv1.LogClosing{Tick: r.Tick}
		if err == nil {
			final.Summaries, err = joinSummaries(r.Answers)
		}
		if err == nil {
			l.final = final
		} else if !errors.Is(err, ErrNoQuorum) && !errors.Is(err, ErrBusy) {
			l.Fail(err)
		}
	}).ask(topicReport, nil, nil)
}
