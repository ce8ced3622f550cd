package membership

import (
	"fmt"
	"slices"
	"strings"

	"github.com/throng-sim/throng/internal/cluster/env"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

// CheckDrain says why a node cannot be drained, if no other could take its shards. Up tells which processes count as running.
func (r *Roster) CheckDrain(name string, up func(*Contact) bool) error {
	var down []string
	for _, p := range r.state.Layout.GetPeers() {
		if p.Name == name || p.Idle || r.state.Draining(p) {
			continue
		}
		if node := r.byBoot[p.Boot]; node != nil && up(node) && !node.Leaving {
			return nil
		}
		down = append(down, p.Name)
	}
	for _, m := range r.state.Members {
		if m.Name != name && !m.Removing && r.state.Peer(m.Name) == nil && r.running(m.Id, up) == nil {
			down = append(down, m.Name)
		}
	}
	if len(down) == 0 {
		return fmt.Errorf("no other node can take the shards of %s; any others are drained or have another schema, and a move to a drained node ends its drain", name)
	}
	return fmt.Errorf("no other node can take the shards of %s; down or leaving: %s", name, strings.Join(down, ", "))
}

// CheckRemoval says why a member cannot be removed, if that would lose the quorum or the last copy of a shard.
func (r *Roster) CheckRemoval(member *throngv1.LogMember, up func(*Contact) bool) error {
	if err := r.CheckDrain(member.Name, up); err != nil {
		return err
	}
	if r.running(member.Id, up) != nil {
		return r.CheckQuorumWithout(member, up)
	}
	// The vote of a node that is down is of no use, but its folder may be.
	if shards := r.onlyCopies(member.Id, up); len(shards) > 0 {
		return fmt.Errorf("removing %s would lose the last copy of shards %v; start it, or another node that has them", member.Name, shards)
	}
	return nil
}

// CheckQuorumWithout says why the voters that stay would have no majority without a member.
func (r *Roster) CheckQuorumWithout(member *throngv1.LogMember, up func(*Contact) bool) error {
	if r.log.Role(member.Id) != env.Voter {
		return nil
	}
	var down []string
	voters := 0
	for _, m := range r.state.Members {
		if m.Id == member.Id || r.log.Role(m.Id) != env.Voter {
			continue
		}
		// Removals end in any order, so one that is under way counts for the worse.
		if node := r.running(m.Id, up); node == nil || node.Leaving {
			down = append(down, m.Name)
			voters++
		} else if !m.Removing {
			voters++
		}
	}
	switch {
	case voters == 0:
		return fmt.Errorf("removing %s would lose the quorum: no other voter stays", member.Name)
	case 2*len(down) >= voters:
		return fmt.Errorf("removing %s would lose the quorum; first start or remove the voters that are down or leaving: %s", member.Name, strings.Join(down, ", "))
	}
	return nil
}

// running returns a process on a data folder that passes a test, preferring one that stays, or nil.
func (r *Roster) running(id string, up func(*Contact) bool) (found *Contact) {
	for _, node := range r.all {
		if node.Peer.Id == id && up(node) && (found == nil || found.Leaving) {
			found = node
		}
	}
	return found
}

// onlyCopies lists the shards that a folder has of the latest checkpoint, and no running node.
func (r *Roster) onlyCopies(id string, up func(*Contact) bool) (shards []int) {
	m := r.state.Checkpoint()
	for shard, first := range m.GetLayout().GetOwners() {
		holders := []string{m.Layout.Peers[first].Id, m.Layout.Peers[m.Seconds[shard]].Id}
		if slices.Contains(holders, id) && r.running(holders[0], up) == nil && r.running(holders[1], up) == nil {
			shards = append(shards, shard)
		}
	}
	return shards
}
