package signalqueue

import (
	"github.com/cespare/xxhash/v2"

	"github.com/throng-sim/throng/internal/packed"
)

// ranks gives letters a place in the order of delivery that does not depend on the shard that sends them.
// A rank is the sender's identity, the rank of an input, or else a hash of the letter.
type ranks struct {
	masks []*packed.Mask // by kind
	// inTick is the lowest bit of a rank. What is sent in an exchange or a migration counts as sent in the
	// next tick, in which its sender may be on another shard. The bit keeps it ahead of what is sent there.
	inTick uint64
	letter []byte
}

// OrderByIdentity has letters sorted by their senders' identities, which the world must have. The catalog must be complete.
func (q *Queue) OrderByIdentity() {
	q.ranks = &ranks{}
	for _, kind := range q.Catalog.Kinds {
		q.ranks.masks = append(q.ranks.masks, packed.MaskOf(kind.Layout))
	}
}

// attach returns a letter with a rank, or with its hash for zero. It is valid until the next call.
func (r *ranks) attach(l Letter, rank uint64) Letter {
	if rank == 0 {
		rank = r.hash(l)
	}
	r.letter = le.AppendUint64(append(r.letter[:0], l...), rank<<1|r.inTick)
	le.PutUint16(r.letter[54:], le.Uint16(l[54:])|ranked)
	return r.letter
}

// hash leaves out handles and timers.
func (r *ranks) hash(l Letter) uint64 {
	r.letter = append(r.letter[:0], l.Payload()...)
	r.masks[l.Kind()].Clear(r.letter)
	r.letter = le.AppendUint16(le.AppendUint16(r.letter, uint16(l.Kind())), le.Uint16(l[54:]))
	if key := l.Address(); key.High != 0 {
		r.letter = le.AppendUint64(r.letter, key.Hash())
	}
	return xxhash.Sum64(r.letter)
}
