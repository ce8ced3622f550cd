package leader

import (
	"slices"
	"time"

	"github.com/throng-sim/throng/internal/cluster/membership"
	"github.com/throng-sim/throng/internal/cluster/parcel"
	"github.com/throng-sim/throng/internal/cluster/runner"
	"github.com/throng-sim/throng/internal/cluster/ticklog"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

// maxDiskWait bounds the wait for a slow disk, since one that hangs reports an ever longer write.
const maxDiskWait = 10 * time.Second

// detector judges which peers and links have failed. A wrong verdict costs a recovery and never a
// result, since the batches of an evicted peer carry an old epoch.
type detector struct {
	view
	recoveries func() int
	stats      *runner.Stats
	// since is when this node began to lead.
	since time.Time

	broken map[link]outage
}

// link is a node and another that it needs to hear from. A from of zero stands for the log.
type link struct{ to, from uint64 }

// outage is when a link broke. For the log's link, logIndex is where the node stood then, so that one
// that is behind but catching up does not count.
type outage struct {
	since    time.Time
	logIndex uint64
}

// grace doubles with each recent recovery, so that a cluster under strain does not evict its way to a standstill.
func (d *detector) grace() time.Duration { return membership.Grace << min(d.recoveries(), 4) }

// lost reports whether a peer is gone. The verdict is quick if its process has ended, or if nobody hears it and the
// world waits. Otherwise it takes the grace period: the shortest if gossip has given the process up too.
func (d *detector) lost(p *throngv1.ClusterPeer) bool {
	silence := d.roster.Silence(p.Boot)
	// Nodes that load and open their connections are too busy for a quick verdict.
	waits := !d.state.Stalled(d.state.Sealed+1) && d.stats.EndedIn == d.state.Epoch && d.env.Now().Sub(d.stats.Ended) > membership.HearsFor
	if d.roster.Ended(p.Boot) || waits && d.roster.Vanished(p.Boot, d.since) || d.roster.Superseded(p) {
		return true
	}
	if d.roster.Sees(p.Boot) {
		return silence > d.grace()+membership.LiveFor
	}
	return silence > membership.Grace
}

// brokenLink finds a link between two living nodes that has been broken for too long, and returns
// the end to evict. Gossip sees nothing wrong there, as it routes around the link.
func (d *detector) brokenLink() (evict uint64, found bool) {
	now, before := d.env.Now(), d.broken
	d.broken = nil
	ends := map[uint64]int{}
	var worst link
	note := func(k link, logIndex uint64, extra time.Duration) {
		t, known := before[k]
		if !known || t.logIndex != logIndex || t.since.Before(d.roster.Awake()) {
			t = outage{now, logIndex}
		}
		if d.broken == nil {
			d.broken = map[link]outage{}
		}
		d.broken[k] = t
		ends[k.to]++
		ends[k.from]++
		if now.Sub(t.since) > d.grace()+extra && !found {
			worst, found = k, true
		}
	}
	for _, node := range d.roster.All() {
		if len(node.Awaiting) > 0 && d.roster.Live(node) && d.roster.Ours(node) {
			for _, from := range d.undelivered(node) {
				note(link{node.Boot(), from}, 0, 0)
			}
		}
	}
	for _, p := range d.state.Layout.Peers {
		node := d.roster.ByBoot(p.Boot)
		if !d.roster.Live(node) {
			continue
		}
		for _, from := range d.unheardBy(node) {
			note(link{p.Boot, from}, 0, 0)
		}
		if node != d.roster.Own() && node.LogIndex < d.state.Index {
			// The log does not reach it. A slow disk is given time for the write under way and the next.
			note(link{p.Boot, 0}, node.LogIndex, min(2*time.Duration(node.LogWriteNs), maxDiskWait))
		}
	}
	if !found {
		return 0, false
	}
	// The leader keeps itself. Otherwise the end with more broken links is the likelier cause.
	switch {
	case worst.from == 0 || worst.from == d.roster.Boot():
		return worst.to, true
	case worst.to == d.roster.Boot() || ticklog.PeerIndex(d.state.Layout, worst.from) < 0 || ends[worst.from] > ends[worst.to]:
		return worst.from, true
	}
	return worst.to, true
}

// unheardBy lists the peers whose heartbeats do not reach one that calls them all.
func (d *detector) unheardBy(node *membership.Contact) (boots []uint64) {
	if !node.Wide {
		return nil
	}
	for _, p := range d.state.Layout.Peers {
		if d.roster.Live(d.roster.ByBoot(p.Boot)) && !slices.Contains(node.Hears, p.Boot) {
			boots = append(boots, p.Boot)
		}
	}
	return boots
}

// undelivered lists the nodes whose batch does not reach another though they have sent it, or that have left without sending it.
func (d *detector) undelivered(node *membership.Contact) (boots []uint64) {
	if node.Epoch != d.state.Epoch {
		return nil
	}
	for _, boot := range node.Awaiting {
		sender := d.roster.ByBoot(boot)
		if d.roster.Live(sender) && !parcel.KeyOf(sender.Position).Before(parcel.KeyOf(node.SentAt)) ||
			ticklog.PeerIndex(d.state.Layout, boot) < 0 && (!d.roster.Live(sender) || !sender.Active) {
			boots = append(boots, boot)
		}
	}
	return boots
}
