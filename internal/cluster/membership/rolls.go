package membership

import (
	"slices"
	"time"

	"github.com/throng-sim/throng/internal/cluster/env"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

// A roll tells a node about those that do not call it. The leader sends them or, while there is none, the
// likeliest founder. A lost one needs no repair, since every heartbeat comes round again.

const (
	rollEvery    = 2 * HeartbeatEvery
	rollFreshFor = 3 * rollEvery
	// rollTurn is how many heartbeats a roll has besides those that are news.
	rollTurn = 12
)

// rolls is what a roster keeps of the latest one that it has taken, and when it last sent one.
type rolls struct {
	// hub is its author. The log is the last that a leader has described.
	hub          uint64
	taken        time.Time
	leads, lacks bool
	live         []uint64
	described    env.LogStatus

	rolled time.Time
}

// isNews reports whether a heartbeat says something that other nodes should not wait to hear.
func isNews(old, h *throngv1.NodeHeartbeat) bool {
	return old.ClusterId != h.ClusterId || old.Epoch != h.Epoch || old.Active != h.Active || old.Loaded != h.Loaded ||
		old.Leaving != h.Leaving || old.Closed != h.Closed || (old.Halt == nil) != (h.Halt == nil)
}

func (r *Roster) rollIsFresh() bool {
	return r.hub != 0 && !r.Ended(r.hub) && r.env.Now().Sub(r.taken) < rollFreshFor
}

// unsighted lists the processes of the last roll for which this node has no address.
func (r *Roster) unsighted() []uint64 {
	return slices.DeleteFunc(slices.Clone(r.live), func(boot uint64) bool { return r.sees[boot] || boot == r.Boot() })
}

// withRoll returns the log's status for a node that may not store the log, or no longer does.
func (r *Roster) withRoll(own env.LogStatus) env.LogStatus {
	id := r.own.Peer.Id
	if own.Leader != "" && own.Role(id) != env.Absent {
		r.described = env.LogStatus{}
	}
	if r.described.Servers == nil || own.Role(id) != env.Absent && r.described.Role(id) != env.Absent {
		return own
	}
	log := r.described
	if !r.leads || !r.rollIsFresh() {
		log.Leader = ""
	}
	return log
}

// TakeRoll returns the processes that a roll has heartbeats of.
func (r *Roster) TakeRoll(roll *throngv1.Roll) (nodes []*Contact) {
	if len(roll.Heartbeats) == 0 || r.log.Term != 0 {
		return nil
	}
	first := roll.Heartbeats[0]
	if foreign := r.clusterID != "" && first.ClusterId != "" && first.ClusterId != r.clusterID; foreign || first.Peer.GetBoot() == r.Boot() {
		return nil
	}
	for _, h := range roll.Heartbeats {
		if node := r.note(h); node != nil {
			nodes = append(nodes, node)
		}
	}
	now, author := r.env.Now(), r.byBoot[first.Peer.GetBoot()]
	// One that was held up on its way, or that a founder sends beside a leader, says nothing about who lives.
	if author == nil || first.Number+uint64(LiveFor/HeartbeatEvery) < author.Number || !roll.Leads && r.leads && r.rollIsFresh() {
		return nodes
	}
	r.hub, r.taken, r.leads, r.live, r.lacks = author.Boot(), now, roll.Leads, roll.Live, false
	for _, boot := range roll.Live {
		if node := r.byBoot[boot]; node == nil {
			r.lacks = true
		} else if node != r.own {
			node.Heard = now
			node.revive(now, LiveFor)
		}
	}
	if roll.Leads && r.Ours(author) {
		r.described = env.LogStatus{Leader: author.Peer.Id}
		for role, ids := range [][]string{env.Follower: roll.Learners, env.Voter: roll.Voters} {
			for _, id := range ids {
				r.described.Servers = append(r.described.Servers, env.Server{ID: id, Role: env.Role(role)})
			}
		}
	}
	return nodes
}

// RollSoon makes the next call of SendRolls send them.
func (r *Roster) RollSoon() { r.rolled = time.Time{} }

// SendRolls sends them if they are due, and this node is the one to.
func (r *Roster) SendRolls() {
	now, leads := r.env.Now(), r.log.Term != 0
	if now.Sub(r.rolled) < rollEvery-HeartbeatEvery/4 || !leads && (!r.own.Seeking || !r.comesFirst()) {
		return
	}
	r.rolled = now
	var usual, lacking []uint64
	for _, s := range r.sighted {
		if node := r.byBoot[s.Boot]; node == nil || now.Sub(node.called) > LiveFor {
			usual = append(usual, s.Boot) // It learns whom to call.
		}
	}
	for _, node := range r.all {
		switch {
		case node == r.own || now.Sub(node.called) > LiveFor:
		case node.Wide && r.own.Wide && (!leads || r.log.Role(node.Peer.Id) == env.Voter) && !r.hasGateways():
		case node.Lacks:
			lacking = append(lacking, node.Boot())
		default:
			usual = append(usual, node.Boot())
		}
	}
	if len(usual) > 0 {
		r.Spread(usual, r.roll(false))
	}
	if len(lacking) > 0 {
		r.Spread(lacking, r.roll(true))
	}
}

func (r *Roster) hasGateways() bool {
	return slices.ContainsFunc(r.sighted, func(s Sighting) bool { return s.Gateway })
}

// roll has all heartbeats, or those whose turn it is.
func (r *Roster) roll(whole bool) *throngv1.ClusterMessage {
	now := r.env.Now()
	roll := &throngv1.Roll{Heartbeats: []*throngv1.NodeHeartbeat{r.own.NodeHeartbeat}, Live: r.own.Hears, Leads: r.log.Term != 0}
	others := slices.DeleteFunc(slices.Clone(r.all), func(n *Contact) bool { return n == r.own || now.Sub(n.called) > LiveFor })
	slices.SortStableFunc(others, func(a, b *Contact) int { return a.told.Compare(b.told) })
	for i, node := range others {
		if !whole && i >= rollTurn && !node.told.IsZero() {
			break
		}
		roll.Heartbeats = append(roll.Heartbeats, node.NodeHeartbeat)
		if !whole {
			node.told = now
		}
	}
	for _, server := range r.log.Servers {
		if server.Role == env.Voter {
			roll.Voters = append(roll.Voters, server.ID)
		} else {
			roll.Learners = append(roll.Learners, server.ID)
		}
	}
	return &throngv1.ClusterMessage{Kind: &throngv1.ClusterMessage_Roll{Roll: roll}}
}
