package leader

import (
	"slices"
	"time"

	"github.com/throng-sim/throng/internal/cluster/membership"
	"github.com/throng-sim/throng/internal/cluster/parcel"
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

// lost reports whether a peer is gone. Only its silence decides that. If gossip has given
// the process up too, the leader waits the shortest grace period and not the doubled one.
func (d *detector) lost(p *throngv1.ClusterPeer) bool {
	silence := d.roster.Silence(p.Boot)
	if slices.Contains(d.roster.Sighted(), p.Boot) {
		return silence > d.grace()+membership.LiveFor || d.roster.Superseded(p)
	}
	return silence > membership.Grace || d.roster.Superseded(p)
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

// unheardBy lists the nodes whose heartbeats do not reach a peer, or whose batch does not though they have sent it.
func (d *detector) unheardBy(node *membership.Contact) (boots []uint64) {
	for _, p := range d.state.Layout.Peers {
		if d.roster.Live(d.roster.ByBoot(p.Boot)) && !slices.Contains(node.Hears, p.Boot) {
			boots = append(boots, p.Boot)
		}
	}
	if node.Epoch != d.state.Epoch {
		return boots
	}
	for _, boot := range node.Awaiting {
		sender := d.roster.ByBoot(boot)
		if d.roster.Live(sender) && !parcel.KeyOf(sender.Position).Before(parcel.KeyOf(node.Position)) ||
			ticklog.PeerIndex(d.state.Layout, boot) < 0 && (!d.roster.Live(sender) || !sender.Active) {
			boots = append(boots, boot)
		}
	}
	return boots
}
