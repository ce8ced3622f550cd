package leader

import (
	"slices"
	"time"

	"github.com/throng-sim/throng/internal/cluster/env"
	"github.com/throng-sim/throng/internal/cluster/membership"
)

// replaceVoterAfter is how long a dead voter keeps its vote when a follower could have it.
const replaceVoterAfter = 30 * time.Second

// roles keeps the log's own configuration in line with the members. That is not part of the state,
// so it changes through the log's methods and not through decisions.
type roles struct {
	view
	raft     env.Log
	eligible func(*membership.Contact) bool

	assigning bool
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

// nextRole returns the most urgent change: drop who is no member, send the log to who is, then fill the votes.
func (rs *roles) nextRole() (id string, role env.Role, ok bool) {
	s := rs.state
	var voters, dead []string
	for _, server := range rs.roster.Log().Servers {
		if s.MemberByID(server.ID) == nil && server.ID != rs.roster.Self().Id {
			return server.ID, env.Absent, true
		}
		if server.Role == env.Voter {
			voters = append(voters, server.ID)
			if rs.longGone(server.ID) {
				dead = append(dead, server.ID)
			}
		}
	}
	for _, m := range s.Members {
		if rs.roster.Log().Role(m.Id) == env.Absent {
			return m.Id, env.Follower, true
		}
	}
	for _, m := range s.Members {
		// A node votes only once it has the log and has shown that it can run the world.
		node := rs.roster.LiveByID(m.Id)
		if rs.roster.Log().Role(m.Id) != env.Follower || node == nil || !node.HasLog || !rs.eligible(node) {
			continue
		}
		if len(voters) < membership.MaxVoters {
			return m.Id, env.Voter, true
		} else if len(dead) > 0 {
			return dead[0], env.Follower, true
		}
	}
	return "", env.Absent, false
}

func (rs *roles) longGone(id string) bool {
	return rs.env.Now().Sub(rs.roster.Awake()) > replaceVoterAfter && !slices.ContainsFunc(rs.roster.All(), func(n *membership.Contact) bool {
		return n.Peer.Id == id && rs.roster.Silence(n.Boot()) < replaceVoterAfter
	})
}
