package cluster

import (
	"fmt"
	"slices"
	"time"

	"github.com/throng-sim/throng/internal/cluster/ticklog"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

// replaceVoterAfter is how long a dead voter keeps its vote when a follower could have it.
const replaceVoterAfter = 30 * time.Second

// admit offers the world to newcomers, and makes members of those that have accepted it.
func (l *leader) admit() *throngv1.LogEntry {
	s := l.state
	for _, node := range l.all {
		if !l.live(node) || node.ClusterId != "" && !l.ours(node) {
			continue
		}
		member, rival := s.MemberByID(node.Peer.Id), l.rival(node)
		switch {
		case slices.Contains(s.Dismissed, node.boot()):
			l.tell(node, &throngv1.ClusterOffer{Dismissed: true})
		case rival != nil:
			// A process that has just died is still live, so only a lasting overlap is a clash.
			if rival.heard.Sub(node.first) > 2*liveFor && node.heard.Sub(rival.first) > 2*liveFor {
				l.tell(node, &throngv1.ClusterOffer{Refusal: clash(node, rival)})
			}
		case s.Member(node.Peer.Name) == nil && len(s.Members) >= MaxNodes:
			l.tell(node, &throngv1.ClusterOffer{Refusal: fmt.Sprintf("the cluster has its limit of %d nodes; remove one first", MaxNodes)})
		case node.ClusterId == "":
			offer := &throngv1.ClusterOffer{Scenario: s.Scenario, BackupId: s.BackupId}
			if l.worldRuns() {
				offer.Schema = s.Schema
			}
			l.tell(node, offer)
		case member.GetName() != node.Peer.Name && !node.Leaving:
			l.cfg.Logger.Debug().Str("member", node.Peer.Name).Msg("admitting a node")
			return &throngv1.LogEntry{Kind: &throngv1.LogEntry_Admit{Admit: &throngv1.LogMember{Name: node.Peer.Name, Id: node.Peer.Id}}}
		}
	}
	return nil
}

// rival returns a live process with a better claim to this one's name or data folder, or nil.
func (l *leader) rival(node *contact) *contact {
	claim := func(n *contact) int {
		switch {
		case n == l.own:
			return 3
		case ticklog.PeerIndex(l.state.Layout, n.boot()) >= 0:
			return 2
		case l.state.MemberByID(n.Peer.Id) != nil:
			return 1
		}
		return 0
	}
	for _, other := range l.all {
		same := other.Peer.Name == node.Peer.Name || other.Peer.Id == node.Peer.Id
		if other == node || !same || !l.live(other) || other.ClusterId != "" && !l.ours(other) || l.superseded(other.Peer) {
			continue
		}
		if claim(other) > claim(node) || claim(other) == claim(node) && other.first.Before(node.first) {
			return other
		}
	}
	return nil
}

func clash(node, rival *contact) string {
	if node.Peer.Id == rival.Peer.Id {
		return fmt.Sprintf("this data folder is a copy of that of the running node %s; give this node an empty one", rival.Peer.Name)
	}
	return fmt.Sprintf("a running node of the cluster is already named %s", rival.Peer.Name)
}

func (l *leader) tell(node *contact, offer *throngv1.ClusterOffer) {
	if now := l.env.Now(); node != l.own && now.Sub(l.offeredAt[node.boot()]) > 2*resendAfter {
		l.offeredAt[node.boot()] = now
		offer.ClusterId = l.clusterID
		l.offer(node, offer)
	}
}

// dismissMember completes a removal, once the others have all that the node held.
func (l *leader) dismissMember() *throngv1.LogEntry {
	for _, m := range l.state.Members {
		if !m.Removing || l.state.Peer(m.Name) != nil || m.Id == l.cfg.Self.Id || !l.settled() || !l.safe() {
			continue
		}
		e := &throngv1.LogDismiss{Id: m.Id}
		if node := l.liveByID(m.Id); node != nil {
			e.Boot = node.boot()
		}
		l.cfg.Logger.Info().Str("member", m.Name).Msg("removing a node")
		return &throngv1.LogEntry{Kind: &throngv1.LogEntry_Dismiss{Dismiss: e}}
	}
	return nil
}

// assignRoles brings the log's servers in line with the members, one change at a time.
func (l *leader) assignRoles() {
	if l.assigning {
		return
	}
	if l.state.MemberByID(l.cfg.Self.Id).GetRemoving() {
		l.handOver()
	}
	if id, role, ok := l.nextRole(); ok {
		l.assigning = true
		l.cfg.Log.Assign(id, role, func(error) {
			l.assigning = false
			l.log.Servers = l.cfg.Log.Status().Servers
			l.env.WakeAt(l.env.Now())
		})
	}
}

func (l *leader) nextRole() (id string, role Role, ok bool) {
	s := l.state
	var voters, dead []string
	for _, server := range l.log.Servers {
		if s.MemberByID(server.ID) == nil && server.ID != l.cfg.Self.Id {
			return server.ID, Absent, true
		}
		if server.Role == Voter {
			voters = append(voters, server.ID)
			if l.longGone(server.ID) {
				dead = append(dead, server.ID)
			}
		}
	}
	for _, m := range s.Members {
		if l.log.role(m.Id) == Absent {
			return m.Id, Follower, true
		}
	}
	for _, m := range s.Members {
		// A node votes only once it has the log and has shown that it can run the world.
		node := l.liveByID(m.Id)
		if l.log.role(m.Id) != Follower || node == nil || !node.HasLog || !l.eligible(node) {
			continue
		}
		if len(voters) < MaxVoters {
			return m.Id, Voter, true
		} else if len(dead) > 0 {
			return dead[0], Follower, true
		}
	}
	return "", Absent, false
}

func (l *leader) longGone(id string) bool {
	return l.env.Now().Sub(l.awake) > replaceVoterAfter && !slices.ContainsFunc(l.all, func(n *contact) bool {
		return n.Peer.Id == id && l.silence(n.boot()) < replaceVoterAfter
	})
}

// handOver gives the lead to a voter that stays. It returns false if there is none.
func (l *leader) handOver() bool {
	for _, server := range l.log.Servers {
		node := l.liveByID(server.ID)
		if server.Role != Voter || node == nil || node == l.own || node.Leaving || l.state.MemberByID(server.ID).GetRemoving() {
			continue
		}
		if now := l.env.Now(); now.Sub(l.transferred) > liveFor {
			l.transferred = now
			l.cfg.Log.Transfer(server.ID)
		}
		return true
	}
	return false
}

// eligible reports whether a process could become a peer.
func (l *leader) eligible(node *contact) bool {
	s := l.state
	member := s.MemberByID(node.Peer.Id)
	if !l.live(node) || !l.ours(node) || member.GetName() != node.Peer.Name || member.Removing || node.Leaving || node.Closed {
		return false
	}
	if stop := node.StopAfter; stop != nil && *stop < s.Head() || l.superseded(node.Peer) || l.rival(node) != nil {
		return false
	}
	return node == l.own || node.Schema == l.schemaPrint && node.Epoch == s.Epoch && node.Revision+2 >= s.Revision && node.LogIndex > 0
}

// newcomers returns the eligible processes that hear, and are heard by, some peers and each other.
func (l *leader) newcomers(peers []*throngv1.ClusterPeer) (found []*throngv1.ClusterPeer) {
	for _, node := range l.all {
		if ticklog.PeerIndex(l.state.Layout, node.boot()) >= 0 || node.Active && node.Epoch == l.state.Epoch || !l.eligible(node) {
			continue
		}
		clashes := func(p *throngv1.ClusterPeer) bool {
			other := l.byBoot[p.Boot]
			return p.Name == node.Peer.Name || p.Id == node.Peer.Id ||
				other == nil || !slices.Contains(other.Hears, node.boot()) || !slices.Contains(node.Hears, p.Boot)
		}
		if !slices.ContainsFunc(peers, clashes) && !slices.ContainsFunc(found, clashes) {
			found = append(found, node.Peer)
		}
	}
	return found
}
