package membership

import (
	"slices"

	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

// Staging returns what a process, which may be nil, says about its schema if that differs from the one in force.
func (r *Roster) Staging(node *Contact) *throngv1.NodeStaging {
	if node == nil || node.Staging == nil || node.Staging.Against != r.state.SchemaHash() {
		return nil
	}
	return node.Staging
}

// Outdated reports whether a process has another schema and only waits to be replaced. One that
// has an earlier schema of this world counts as staged once enough nodes have gone back to it.
func (r *Roster) Outdated(node *Contact) bool {
	staging := r.Staging(node)
	return staging != nil && (!staging.Migrate ||
		slices.Contains(r.state.FormerSchemas, staging.Fingerprint) && !r.Enough(r.Alike(staging.Fingerprint, r.staged())))
}

// staged lists the live peers that would take the world over.
func (r *Roster) staged() (peers []*throngv1.ClusterPeer) {
	for _, p := range r.state.Layout.GetPeers() {
		if node := r.byBoot[p.Boot]; p.Idle && r.Live(node) && r.Staging(node).GetMigrate() && r.Staying(p) {
			peers = append(peers, p)
		}
	}
	return peers
}

// Alike picks the peers whose builds have one schema, which is not that in force.
func (r *Roster) Alike(fingerprint uint64, peers []*throngv1.ClusterPeer) (group []*throngv1.ClusterPeer) {
	for _, p := range peers {
		if staging := r.Staging(r.byBoot[p.Boot]); staging != nil && staging.Fingerprint == fingerprint {
			group = append(group, p)
		}
	}
	return group
}

// Members counts those that stay, running or not.
func (r *Roster) Members() (n int) {
	for _, m := range r.state.Members {
		if !m.Removing {
			n++
		}
	}
	return n
}

// Enough reports whether the peers of one schema are at least as many as the other members. A member
// that is down counts against them, as it may only be restarting. To go back to an earlier schema they
// must be more than the others, or two halves of a cluster would pass the world back and forth.
func (r *Roster) Enough(group []*throngv1.ClusterPeer) bool {
	if len(group) == 0 {
		return false
	}
	others := r.Members() - len(group)
	if slices.Contains(r.state.FormerSchemas, r.byBoot[group[0].Boot].Staging.GetFingerprint()) {
		return len(group) > others
	}
	return len(group) >= others
}

// Successors returns the staged peers that are enough to take the world over, if any. They may not have tried it yet.
func (r *Roster) Successors() []*throngv1.ClusterPeer {
	staged := r.staged()
	for _, p := range staged {
		if group := r.Alike(r.byBoot[p.Boot].Staging.Fingerprint, staged); r.Enough(group) {
			return group
		}
	}
	return nil
}
