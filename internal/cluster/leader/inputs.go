package leader

import (
	"slices"

	"github.com/throng-sim/throng/internal/cluster/ticklog"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

// Limits on inputs, in bytes.
const (
	maxBufferBytes = 32 << 20  // on the leader, before they are in an entry
	maxEntryBytes  = 2 << 20   // in one entry, past which no more are added
	maxTickBytes   = 16 << 20  // that wait for one tick
	maxLogBytes    = 256 << 20 // in the state
)

// inputBuffer holds inputs until the next seal, in one batch for each origin. It may drop
// them at any time, since their origin keeps them until it sees them committed.
type inputBuffer struct {
	state   *ticklog.State
	batches []*throngv1.SubmissionBatch
	bytes   uint64
	// taken is the last number of each origin that is in a batch or in an entry.
	taken map[uint64]uint64
}

// take keeps the inputs of a batch that come next for their origin. If there is no
// room it drops them, and the origin sends them again.
func (b *inputBuffer) take(batch *throngv1.SubmissionBatch) {
	next := max(b.taken[batch.Origin], b.state.Origin(batch.Origin).GetInputs()) + 1
	if batch.First > next || next-batch.First >= uint64(len(batch.Submissions)) || b.bytes > maxBufferBytes {
		return
	}
	fresh := batch.Submissions[next-batch.First:]
	b.taken[batch.Origin] = next + uint64(len(fresh)) - 1
	for _, sub := range fresh {
		b.bytes += ticklog.Size(sub)
	}
	for _, kept := range slices.Backward(b.batches) {
		if kept.Origin == batch.Origin {
			kept.Submissions = append(kept.Submissions, fresh...)
			return
		}
	}
	b.batches = append(b.batches, &throngv1.SubmissionBatch{Origin: batch.Origin, First: next, Submissions: slices.Clone(fresh)})
}

// drain takes as many inputs as fit one entry, a fair share from each origin.
func (b *inputBuffer) drain() (batches []*throngv1.SubmissionBatch) {
	s := b.state
	if len(b.batches) == 0 || s.InputBytes() > maxLogBytes || s.InputBytesAfter(s.Sealed) > maxTickBytes {
		return nil
	}
	if b.bytes <= maxEntryBytes {
		batches, b.batches, b.bytes = b.batches, nil, 0
		return batches
	}
	share, room := uint64(maxEntryBytes/len(b.batches)), uint64(maxEntryBytes)
	for n := len(b.batches); n > 0 && room > 0; n-- {
		kept := b.batches[0]
		count, size := 0, uint64(0)
		for ; count < len(kept.Submissions) && size < share; count++ {
			size += ticklog.Size(kept.Submissions[count])
		}
		batches = append(batches, &throngv1.SubmissionBatch{Origin: kept.Origin, First: kept.First, Submissions: kept.Submissions[:count:count]})
		kept.First, kept.Submissions = kept.First+uint64(count), kept.Submissions[count:]
		b.bytes, room = b.bytes-size, room-min(room, size)
		// What is left goes to the back, so that no origin is always served last.
		b.batches = b.batches[1:]
		if len(kept.Submissions) > 0 {
			b.batches = append(b.batches, kept)
		}
	}
	return batches
}
