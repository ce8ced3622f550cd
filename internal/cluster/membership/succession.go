package membership

import (
	"time"

	"github.com/throng-sim/throng/internal/cluster/env"
)

// standAfter is how long a voter leaves to the one before it, besides the writes that an election takes.
const (
	standAfter     = 80 * time.Millisecond
	electionWrites = 7
)

// Succession calls an election as soon as the leader has failed, where the log would wait for its own timeout.
// The voters stand one after another, by name, so that they do not split the vote.
type Succession struct {
	Env    env.Env
	Log    env.Log
	Roster *Roster

	// leader is the last that the log has named, and lostAt when it was found to have failed.
	leader *Contact
	lostAt time.Time
	stood  bool
}

// Advance follows each poll of the log.
func (s *Succession) Advance() {
	r, now := s.Roster, s.Env.Now()
	if leader := r.Leader(); leader != nil && leader != s.leader {
		s.leader = leader
	}
	if s.leader == nil || s.leader == r.own || !r.votes() || !r.Ended(s.leader.Boot()) && !r.Vanished(s.leader.Boot(), now) {
		s.lostAt, s.stood = time.Time{}, false
		return
	}
	if s.lostAt.IsZero() {
		s.lostAt = now
	}
	// A candidate that cannot win would only unseat the leader when the network heals.
	near := func(n *Contact) bool { return n != s.leader && r.Silence(n.Boot()) < HearsFor }
	if s.stood || !r.Majority(near) {
		return
	}
	due, slowest, before := s.lostAt, uint64(0), 0
	for _, server := range r.log.Servers {
		if node := r.LiveByID(server.ID); server.Role == env.Voter && node != nil && near(node) {
			slowest = max(slowest, node.LogWriteNs)
			if node.Peer.Name < r.own.Peer.Name {
				before++
			}
		}
	}
	if due = due.Add(time.Duration(before) * (standAfter + electionWrites*time.Duration(slowest))); now.Before(due) {
		s.Env.WakeAt(due)
		return
	}
	s.stood = true
	s.Log.Stand(s.leader.Peer.Id)
}
