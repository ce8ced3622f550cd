package leader

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/throng-sim/throng/internal/cluster/membership"
	"github.com/throng-sim/throng/internal/cluster/ticklog"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

// members admits and dismisses data folders, and says which processes could run ticks.
type members struct {
	view
	schemaHash func() uint64

	// offeredAt spaces out the offers to each process, which carry a whole scenario.
	offeredAt map[uint64]time.Time
}

// admit offers the world to newcomers, and makes members of those that have accepted it.
func (ms *members) admit() *throngv1.LogEntry {
	s := ms.state
	for _, node := range ms.roster.All() {
		if !ms.roster.Live(node) || node.ClusterId != "" && !ms.roster.Ours(node) {
			continue
		}
		member, rival := s.MemberByID(node.Peer.Id), ms.rival(node)
		switch {
		case slices.Contains(s.Dismissed, node.Boot()):
			ms.tell(node, &throngv1.ClusterOffer{Dismissed: true})
		case rival != nil:
			// A process that has just died is still live, so only a lasting overlap is a clash.
			if rival.Heard.Sub(node.First) > 2*membership.LiveFor && node.Heard.Sub(rival.First) > 2*membership.LiveFor {
				ms.tell(node, &throngv1.ClusterOffer{Refusal: clash(node, rival)})
			}
		case node.Gateway && node.ClusterId == "" && ms.gateways() >= membership.MaxGateways:
			ms.tell(node, &throngv1.ClusterOffer{Refusal: fmt.Sprintf("the cluster has its limit of %d gateways", membership.MaxGateways)})
		case !node.Gateway && s.Member(node.Peer.Name) == nil && len(s.Members) >= membership.MaxNodes:
			ms.tell(node, &throngv1.ClusterOffer{Refusal: fmt.Sprintf("the cluster has its limit of %d nodes; remove one first", membership.MaxNodes)})
		case node.ClusterId == "":
			offer := &throngv1.ClusterOffer{Scenario: s.Scenario, Lineage: s.Lineage, BackupId: s.BackupId}
			// If no peer lives, a new build may migrate the world, so its schema need not match.
			if ms.roster.WorldRuns() && !node.Gateway {
				offer.Schema = s.Schema
			}
			ms.tell(node, offer)
		case member.GetName() != node.Peer.Name && !node.Leaving && !node.Gateway:
			ms.logger.Debug().Str("member", node.Peer.Name).Msg("admitting a node")
			return &throngv1.LogEntry{Kind: &throngv1.LogEntry_Admit{Admit: &throngv1.LogMember{Name: node.Peer.Name, Id: node.Peer.Id}}}
		}
	}
	return nil
}

func (ms *members) gateways() (n int) {
	for _, node := range ms.roster.All() {
		if node.Gateway && ms.roster.Ours(node) && ms.roster.Live(node) {
			n++
		}
	}
	return n
}

// rival returns a live process with a better claim to this one's name or data folder, or nil.
func (ms *members) rival(node *membership.Contact) *membership.Contact {
	claim := func(n *membership.Contact) int {
		switch {
		case n == ms.roster.Own():
			return 3
		case ticklog.PeerIndex(ms.state.Layout, n.Boot()) >= 0:
			return 2
		case ms.state.MemberByID(n.Peer.Id) != nil:
			return 1
		}
		return 0
	}
	for _, other := range ms.roster.All() {
		if other == node || other.Peer.Name != node.Peer.Name && other.Peer.Id != node.Peer.Id {
			continue
		}
		if !ms.roster.Live(other) || other.ClusterId != "" && !ms.roster.Ours(other) || ms.roster.Superseded(other.Peer) {
			continue
		}
		if claim(other) > claim(node) || claim(other) == claim(node) && other.First.Before(node.First) {
			return other
		}
	}
	return nil
}

func clash(node, rival *membership.Contact) string {
	if node.Peer.Id == rival.Peer.Id {
		return fmt.Sprintf("this data folder is a copy of that of the running node %s; give this node an empty one", rival.Peer.Name)
	}
	return fmt.Sprintf("a running node of the cluster is already named %s", rival.Peer.Name)
}

func (ms *members) tell(node *membership.Contact, offer *throngv1.ClusterOffer) {
	if now := ms.env.Now(); node != ms.roster.Own() && now.Sub(ms.offeredAt[node.Boot()]) > 2*membership.ResendAfter {
		maps.DeleteFunc(ms.offeredAt, func(_ uint64, at time.Time) bool { return now.Sub(at) > membership.LiveFor })
		ms.offeredAt[node.Boot()] = now
		offer.ClusterId = ms.roster.ClusterID()
		membership.SendOffer(ms.env, node, offer)
	}
}

// check says why a drain or a removal must be refused. Only the leader can tell, since the state does not know who is alive.
func (ms *members) check(cmd *throngv1.LogCommand) error {
	if m := ms.state.Member(cmd.GetRemove()); m != nil {
		return ms.roster.CheckRemoval(m, ms.roster.Live)
	}
	if m := ms.state.Member(cmd.GetDrain()); m != nil {
		return ms.roster.CheckDrain(m.Name, ms.roster.Live)
	}
	return nil
}

// callOff ends a removal that has come to risk the quorum, by admitting the member afresh.
func (ms *members) callOff() *throngv1.LogEntry {
	up := func(n *membership.Contact) bool { return ms.roster.Silence(n.Boot()) < membership.Grace }
	for _, m := range ms.state.Members {
		if !m.Removing || ms.roster.LiveByID(m.Id) == nil || ms.env.Now().Sub(ms.roster.Awake()) < membership.Grace {
			continue
		}
		if err := ms.roster.CheckQuorumWithout(m, up); err != nil {
			ms.logger.Warn().Err(err).Msg("calling off a removal")
			return &throngv1.LogEntry{Kind: &throngv1.LogEntry_Admit{Admit: &throngv1.LogMember{Name: m.Name, Id: m.Id}}}
		}
	}
	return nil
}

// dismiss completes a removal, once the others have all that the node held.
func (ms *members) dismiss() *throngv1.LogEntry {
	for _, m := range ms.state.Members {
		if !m.Removing || ms.state.Peer(m.Name) != nil || m.Id == ms.roster.Self().Id || !ms.roster.Settled() || !ms.roster.Safe() {
			continue
		}
		// A voter that has just died is still live, so only those count that have heard of the latest decision.
		// The member may seem dead and yet vote, if it has just started.
		informed := func(n *membership.Contact) bool { return ms.roster.Live(n) && n.Revision >= ms.state.Revision }
		if ms.roster.CheckQuorumWithout(m, informed) != nil {
			continue
		}
		e := &throngv1.LogDismiss{Id: m.Id}
		if node := ms.roster.LiveByID(m.Id); node != nil {
			e.Boot = node.Boot()
		}
		ms.logger.Info().Str("member", m.Name).Msg("removing a node")
		return &throngv1.LogEntry{Kind: &throngv1.LogEntry_Dismiss{Dismiss: e}}
	}
	return nil
}

// eligible reports whether a process could become a peer.
func (ms *members) eligible(node *membership.Contact) bool {
	s := ms.state
	member := s.MemberByID(node.Peer.Id)
	if !ms.roster.Live(node) || !ms.roster.Ours(node) || member.GetName() != node.Peer.Name || member.Removing || node.Leaving || node.Closed {
		return false
	}
	if stop := node.StopAfter; stop != nil && *stop < s.Head() || ms.roster.Superseded(node.Peer) || ms.rival(node) != nil {
		return false
	}
	// It must have all but caught up with the log, or the world would wait for it.
	return ms.schemaAdmits(node) && (node == ms.roster.Own() || node.Epoch == s.Epoch && node.Revision+2 >= s.Revision && node.LogIndex > 0)
}

// schemaAdmits reports whether a process has the world's schema, or may join with another.
func (ms *members) schemaAdmits(node *membership.Contact) bool {
	if len(ms.state.Schema) == 0 {
		return node == ms.roster.Own() || node.Schema == ms.schemaHash()
	}
	if staging := ms.roster.Staging(node); staging != nil {
		return staging.Stays || !ms.roster.WorldRuns()
	}
	return ms.fitsNow(node.Peer)
}

// newcomers returns the eligible processes that can talk to some peers and to each other.
func (ms *members) newcomers(peers []*throngv1.ClusterPeer) (found []*throngv1.ClusterPeer) {
	for _, node := range ms.roster.All() {
		if ticklog.PeerIndex(ms.state.Layout, node.Boot()) >= 0 || node.Active && node.Epoch == ms.state.Epoch || !ms.eligible(node) {
			continue
		}
		clashes := func(p *throngv1.ClusterPeer) bool {
			return p.Name == node.Peer.Name || p.Id == node.Peer.Id || !ms.roster.Linked(node, ms.roster.ByBoot(p.Boot))
		}
		if !slices.ContainsFunc(peers, clashes) && !slices.ContainsFunc(found, clashes) {
			found = append(found, ticklog.WithIdle(node.Peer, node.Staging != nil))
		}
	}
	return found
}
