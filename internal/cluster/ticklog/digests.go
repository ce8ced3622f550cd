package ticklog

import (
	"cmp"
	"slices"
	"sort"

	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

// maxShardDigests bounds the digests of a world whose checkpoints fail. The oldest make room.
const maxShardDigests = 1 << 16

// addDigests ignores those of an earlier epoch, which may be of another history.
func (s *State) addDigests(batch *throngv1.DigestBatch) {
	if batch.GetEpoch() != s.Epoch {
		return
	}
	for _, d := range batch.Digests {
		if i, found := s.findDigest(d); !found && d.Tick > s.TrimmedTick && int(d.Shard) < len(s.Layout.Owners) {
			s.Digests = slices.Insert(s.Digests, i, d)
		}
	}
	s.Digests = s.Digests[max(0, len(s.Digests)-maxShardDigests):]
}

func (s *State) findDigest(d *throngv1.ShardDigest) (int, bool) {
	return slices.BinarySearchFunc(s.Digests, d, func(a, b *throngv1.ShardDigest) int {
		return cmp.Or(cmp.Compare(a.Tick, b.Tick), cmp.Compare(a.Shard, b.Shard))
	})
}

// LacksDigest reports whether the log has yet to get a digest of this tick and shard.
func (s *State) LacksDigest(d *throngv1.ShardDigest) bool {
	_, found := s.findDigest(d)
	return !found && d.Tick > s.TrimmedTick
}

// DigestsAt returns the digests of a tick. The list is valid until the next entry.
func (s *State) DigestsAt(tick uint64) []*throngv1.ShardDigest {
	if tick == 0 {
		return nil
	}
	return digestsThrough(digestsAfter(s.Digests, tick-1), tick)
}

func digestsAfter(digests []*throngv1.ShardDigest, tick uint64) []*throngv1.ShardDigest {
	return digests[len(digestsThrough(digests, tick)):]
}

func digestsThrough(digests []*throngv1.ShardDigest, tick uint64) []*throngv1.ShardDigest {
	return digests[:sort.Search(len(digests), func(i int) bool { return digests[i].Tick > tick })]
}
