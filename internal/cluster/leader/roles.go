package leader

import (
	"maps"
	"slices"
	"time"

	"github.com/throng-sim/throng/internal/cluster/env"
	"github.com/throng-sim/throng/internal/cluster/membership"
)

// replaceVoterAfter is how long a dead voter keeps its vote when another member could have it.
const replaceVoterAfter = 30 * time.Second

// roles keeps the log's own configuration in line with the members. That is not part of the state,
// so it changes through the log's methods and not through decisions.
type roles struct {
	view
	raft     env.Log
	eligible func(*membership.Contact) bool

	assigning bool
	// addedAt has the index that each follower must store before its role changes again.
	addedAt map[string]uint64
}

// assign makes one change at a time, which is all that Raft allows.
func (rs *roles) assign() {
	if rs.assigning {
		return
	}
	if id, role, ok := rs.nextRole(); ok {
		rs.assigning = true
		rs.raft.Assign(id, role, func(error) {
			rs.assigning = false
			rs.roster.SetServers(rs.raft.Status().Servers)
			rs.env.WakeAt(rs.env.Now())
		})
	}
}

// nextRole returns the most urgent change: drop who is no member, then fill the votes. A member first stores the log as a follower,
// and then votes. Those that are not needed for a vote do not store it.
func (rs *roles) nextRole() (id string, role env.Role, ok bool) {
	var voters, dead, followers []string
	for _, server := range rs.roster.Log().Servers {
		switch {
		case rs.state.MemberByID(server.ID) == nil && server.ID != rs.roster.Self().Id:
			return server.ID, env.Absent, true
		case server.Role == env.Follower:
			followers = append(followers, server.ID)
		case rs.longGone(server.ID):
			dead = append(dead, server.ID)
			fallthrough
		default:
			voters = append(voters, server.ID)
		}
	}
	maps.DeleteFunc(rs.addedAt, func(id string, _ uint64) bool { return !slices.Contains(followers, id) })
	wanted := membership.MaxVoters - len(voters) + len(dead)
	for _, id := range followers {
		if rs.addedAt[id] == 0 {
			rs.addedAt[id] = rs.state.Index
		}
		node := rs.roster.LiveByID(id)
		stored := node != nil && node.StoredIndex >= rs.addedAt[id]
		switch {
		case node == nil && rs.longGone(id), stored && len(voters)-len(dead) >= membership.MaxVoters:
			return id, env.Absent, true
		case node == nil || !rs.eligible(node):
		// A node votes only once it has the log and has shown that it can run the world.
		case !stored:
			wanted--
		case len(voters) < membership.MaxVoters:
			return id, env.Voter, true
		default:
			return dead[0], env.Absent, true
		}
	}
	for i := 0; i < len(rs.state.Members) && wanted > 0; i++ {
		id := rs.state.Members[i].Id
		if node := rs.roster.LiveByID(id); rs.roster.Log().Role(id) == env.Absent && node != nil && rs.eligible(node) {
			return id, env.Follower, true
		}
	}
	return "", env.Absent, false
}

func (rs *roles) longGone(id string) bool {
	return rs.env.Now().Sub(rs.roster.Awake()) > replaceVoterAfter && !slices.ContainsFunc(rs.roster.All(), func(n *membership.Contact) bool {
		return n.Peer.Id == id && rs.roster.Silence(n.Boot()) < replaceVoterAfter
	})
}
