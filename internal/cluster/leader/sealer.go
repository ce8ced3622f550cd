package leader

import (
	"time"

	"github.com/throng-sim/throng/internal/cluster/env"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

const (
	// A paced world is sealed at most this far ahead of its shards: some ticks, or some time if that is more.
	aheadTicks = 3
	aheadTime  = 100 * time.Millisecond
	// rangeTime is how much work one entry seals in an unpaced world.
	rangeTime = 50 * time.Millisecond
	maxSeals  = 4 // in flight
	// maxDigests is how many wait for a seal. Their nodes send the rest again.
	maxDigests = 4096
)

// sealer is the world's clock. It seals a little ahead of the shards, so that they do not wait for the
// log, and no further, because a new input or operation can only come after the last sealed tick.
type sealer struct {
	view
	fast    bool
	period  func() time.Duration
	runner  Runner
	propose proposer

	inputs  inputBuffer
	digests *throngv1.DigestBatch
	// inFlight counts the seals that are not yet applied, and through is the last tick in them.
	inFlight int
	through  uint64
	// due is when the next tick should be sealed in a paced world, or zero while the world stands still.
	due time.Time
	// span is how many ticks one entry seals in an unpaced world.
	span uint64
	// waiting are the proposals that follow the seal which is due at waitUntil.
	waiting   []func()
	waitUntil time.Time
}

// afterNextSeal calls propose once the next tick is sealed, if that is soon. An operation that holds the world up
// then starts as the tick ends, and uses the rest of its period.
func (sr *sealer) afterNextSeal(propose func()) {
	if wait := sr.due.Sub(sr.env.Now()); wait <= 0 || wait > aheadTime {
		propose()
		return
	}
	sr.waiting, sr.waitUntil = append(sr.waiting, propose), sr.due
	sr.env.WakeAt(sr.due)
}

// proposeWaiting goes by the time, since the seal may never come.
func (sr *sealer) proposeWaiting() {
	if len(sr.waiting) == 0 {
		return
	}
	if sr.env.Now().Before(sr.waitUntil) {
		sr.env.WakeAt(sr.waitUntil)
		return
	}
	waiting := sr.waiting
	sr.waiting = nil
	for _, propose := range waiting {
		propose()
	}
}

func (sr *sealer) takeDigests(batch *throngv1.DigestBatch) {
	if batch.Epoch != sr.state.Epoch {
		return
	}
	if sr.digests.GetEpoch() != batch.Epoch {
		sr.digests = &throngv1.DigestBatch{Epoch: batch.Epoch}
	}
	for _, d := range batch.Digests {
		if len(sr.digests.Digests) < maxDigests && sr.state.LacksDigest(d) {
			sr.digests.Digests = append(sr.digests.Digests, d)
		}
	}
	if len(sr.digests.Digests) == 0 {
		sr.digests = nil
	}
}

// seal commits the next ticks when they are due, and the inputs and digests with them. While
// the world stands still, it commits those alone.
func (sr *sealer) seal(hold bool) {
	defer sr.proposeWaiting()
	s := sr.state
	if sr.inFlight >= maxSeals || s.Epoch == 0 || s.Ended && sr.digests == nil {
		return
	}
	if sr.inFlight == 0 {
		sr.through = s.Sealed
	}
	through := sr.nextSeal(hold)
	seal := &throngv1.LogSeal{Through: through, Digests: sr.digests}
	stalled := s.Stalled(s.Sealed + 1)
	if through > sr.through || stalled && sr.inFlight == 0 && !s.Ended {
		seal.Batches = sr.inputs.drain()
	}
	digestsAlone := seal.Digests != nil && sr.inFlight == 0 && (stalled || hold || s.Sealed >= sr.roster.StopAfter())
	if through <= sr.through && len(seal.Batches) == 0 && !digestsAlone {
		return
	}
	sr.through, sr.digests = through, nil
	sr.inFlight++
	sr.propose(&throngv1.LogEntry{Kind: &throngv1.LogEntry_Seal{Seal: seal}}, func() { sr.inFlight-- })
}

// nextSeal returns the last tick that should be sealed now.
func (sr *sealer) nextSeal(hold bool) uint64 {
	limit := sr.state.Sealable(sr.roster.StopAfter())
	progress, known := sr.progress()
	if limit <= sr.through || !known || hold {
		sr.due = time.Time{}
		return sr.through
	}
	if sr.fast {
		// One range runs while the next is committed.
		if sr.through > progress+sr.span {
			return sr.through
		}
		sr.span = max(1, min(2*sr.span, uint64(rangeTime/max(sr.runner.Stats().Recent, time.Microsecond))))
		return min(limit, sr.through+sr.span)
	}

	now, period := sr.env.Now(), sr.period()
	ahead := max(aheadTicks, uint64(aheadTime/period))
	if sr.due.IsZero() {
		sr.due = now
	}
	// A hiccup is made up for. Time lost beyond that stays lost, and the world runs slow.
	sr.due = env.Later(sr.due, now.Add(-time.Duration(ahead-1)*period))
	through := sr.through
	for ; through < min(limit, progress+ahead) && !sr.due.After(now); through++ {
		sr.due = sr.due.Add(period)
	}
	if sr.due.After(now) {
		sr.env.WakeAt(sr.due)
	}
	return through
}

// progress is the last tick that any peer has run. No other peer is more than one behind, since each tick needs them all.
func (sr *sealer) progress() (tick uint64, known bool) {
	if sr.runner.Current() {
		return sr.runner.Tick(), sr.runner.Next() > 0
	}
	for _, p := range sr.state.Layout.Peers {
		if node := sr.roster.Current(p); node != nil && node.Loaded {
			tick, known = max(tick, node.Tick), true
		}
	}
	return tick, known
}
