package ticklog

import (
	"slices"

	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

// A revision may add shards, and none takes any away. The placement always has those of the latest revision.
// A replay, or a world that has halted before that revision, runs on the first so many of them.

// ShardsOf counts the shards of a revision that the state has. Zero stands for the first.
func (s *State) ShardsOf(revision uint64) int {
	if e := s.EarlierRevision(max(revision, 1)); e.GetShards() > 0 {
		return int(e.Shards)
	}
	return len(s.Layout.GetOwners())
}

// grow gives the placement the shards of a revision that has just taken hold.
func (s *State) grow(shards int) {
	before := len(s.Layout.Owners)
	if shards <= before {
		return
	}
	for i, e := range s.Earlier {
		if e.Shards == 0 { // A copy, since snapshots and backups share it.
			s.Earlier[i] = &throngv1.EarlierRevision{Number: e.Number, Until: e.Until, Scenario: e.Scenario, Shards: uint32(before)}
		}
	}
	s.Layout, s.Unbalanced = WithShards(s.Layout, shards), true
}

// WithShards returns a placement of so many shards. New ones are dealt out to the peers that hold any.
// It depends on nothing else, so a peer that comes to a revision arrives at the placement that the state has.
func WithShards(l *throngv1.ClusterLayout, shards int) *throngv1.ClusterLayout {
	if shards == len(l.Owners) {
		return l
	}
	holders := slices.Compact(slices.Sorted(slices.Values(l.Owners)))
	owners := slices.Clone(l.Owners[:min(shards, len(l.Owners))])
	for shard := len(owners); shard < shards; shard++ {
		owners = append(owners, holders[shard%len(holders)])
	}
	return &throngv1.ClusterLayout{Peers: l.Peers, Owners: owners}
}
