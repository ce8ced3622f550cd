package leader

import (
	"slices"
	"time"

	"github.com/throng-sim/throng/internal/cluster/membership"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

// closer ends a run, and stops the nodes of a world that cannot go on without them.
type closer struct {
	view
	checkpoints *checkpointer
	archivist   *archivist
	report      func(done func(*throngv1.LogClosing, error))
	decideSoon  func()
	fail        func(error)

	// final is the report of the last tick. It goes into the log, so that every node can print it.
	final     *throngv1.LogClosing
	reporting bool
}

// end records that the simulation has ended the run, once a peer says so.
func (c *closer) end() *throngv1.LogEntry {
	for _, p := range c.state.Layout.GetPeers() {
		if node := c.roster.Current(p); node != nil && node.Ended && !c.state.Ended {
			return &throngv1.LogEntry{Kind: &throngv1.LogEntry_End{End: node.Tick}}
		}
	}
	return nil
}

// tooFewStay reports whether the nodes that are leaving would leave nobody to run the world, or no majority.
func (c *closer) tooFewStay() bool {
	leaving, staying := false, false
	for _, p := range c.state.Layout.GetPeers() {
		if node := c.roster.ByBoot(p.Boot); node != nil {
			leaving, staying = leaving || node.Leaving, staying || !node.Leaving && !p.Idle
		}
	}
	return leaving && (!staying || !c.roster.Majority(func(n *membership.Contact) bool { return !n.Leaving }))
}

// close lets nodes exit. It first waits for a checkpoint of the last tick, unless none can be made, and for the archive to have it.
func (c *closer) close(stopping, sealing bool) *throngv1.LogEntry {
	s := c.state
	over := c.roster.RunOver()
	if !over && !stopping {
		c.archivist.waitingSince = time.Time{}
		return nil
	}
	if sealing || s.PendingCheckpoint != nil || s.Migration != nil {
		return nil
	}
	stuck := c.checkpoints.failedLately() || !over && !c.roster.EveryPeer(func(n *membership.Contact) bool { return len(n.MissingShards) == 0 })
	if !c.checkpoints.isFinal() && !stuck || c.archivist.delaysClosing(over) {
		return nil
	}
	e := &throngv1.LogClosing{Tick: s.Head()}
	if over {
		if c.final == nil || c.final.Tick != e.Tick {
			c.makeFinalReport()
			return nil
		}
		e.Summaries = c.final.Summaries
	}
	anyUntold := false
	for _, node := range c.roster.All() {
		if c.roster.Ours(node) && c.roster.Live(node) && (over || node.Leaving) {
			e.Boots = append(e.Boots, node.Boot())
			anyUntold = anyUntold || !slices.Contains(s.Closing.GetBoots(), node.Boot())
		}
	}
	if !anyUntold {
		return nil
	}
	return &throngv1.LogEntry{Kind: &throngv1.LogEntry_Closing{Closing: e}}
}

func (c *closer) makeFinalReport() {
	if c.reporting {
		return
	}
	c.reporting = true
	c.report(func(final *throngv1.LogClosing, err error) {
		c.reporting = false
		c.decideSoon()
		if err != nil {
			c.fail(err)
		} else if final != nil {
			c.final = final
		}
	})
}
