package runner

import (
	"bytes"
	"fmt"
	"slices"
	"time"

	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

// A runner hashes its shards in turn, and the digests go into the log. A replay hashes the same shards at
// the same ticks, and compares. Measured time picks the ticks, which is safe because a digest changes nothing.

const (
	// Digests may take one part in workShare of the ticks' time or, if that is more, one in idleShare of the time that passes.
	workShare = 80
	idleShare = 1000
	// A turn through all shards begins at most every minTurn ticks, and some shard is hashed at least every maxGap.
	minTurn = 4
	maxGap  = 512
	// maxCredit keeps time that was saved up from being spent in one tick.
	maxCredit      = 2 * time.Millisecond
	maxDigestsOnce = 16
	maxUnlogged    = 1024
)

// digestRun is what the runner has for digests in one epoch.
type digestRun struct {
	// digestDue is set from the end of a tick until its shards have been compared and hashed.
	digestDue bool
	// credit is the time that digests may take, and cost what the last took for each shard.
	credit, cost time.Duration
	credited     time.Time
	// nextShard is where the turn goes on. It began in tick turned, and the last digest was of tick digested.
	nextShard        int
	turned, digested uint64
	// unlogged are on their way into the log.
	unlogged []*throngv1.ShardDigest
	// ran is the tick that the shards are in or have just finished, unless they have failed or been revised since.
	ran *attempt
	// diverged is set once the replay has differed. The world then waits for the leader's new epoch.
	diverged *throngv1.Divergence
}

// attempt is a run of a tick, with what could rightly differ in a later one.
type attempt struct {
	tick, revision uint64
	disabled       []string
}

// held is what a survivor's shards were when they went back. That is usually in the middle of a tick.
type held struct {
	attempt
	stage   int
	digests []*throngv1.ShardDigest
}

// Unlogged returns the digests that the log has yet to get, or nil.
func (r *Runner) Unlogged() *throngv1.DigestBatch {
	r.unlogged = slices.DeleteFunc(r.unlogged, func(d *throngv1.ShardDigest) bool { return !r.State.LacksDigest(d) })
	if len(r.unlogged) == 0 {
		return nil
	}
	return &throngv1.DigestBatch{Epoch: r.epoch, Digests: slices.Clone(r.unlogged)}
}

// earn adds the credit of a tick that has taken some time.
func (r *Runner) earn(took time.Duration) {
	now := r.Env.Now()
	r.credit = min(maxCredit, r.credit+max(took/workShare, now.Sub(r.credited)/idleShare))
	r.credited, r.digestDue = now, r.Durable
}

// digest compares the shards with what is known of this tick or, if nothing is, hashes those whose turn it is.
func (r *Runner) digest() {
	r.digestDue = false
	if known := slices.Concat(r.State.DigestsAt(r.Tick()), r.takeHeld()); len(known) > 0 && r.Tick() <= r.sealed {
		r.compare(r.Tick(), known, nil)
		return
	}
	shards := r.inTurn()
	if len(shards) == 0 {
		r.Advance()
		return
	}
	var (
		digests []*throngv1.ShardDigest
		tick    = r.Tick()
		began   = r.Env.Now()
	)
	r.compute(func() (err error) {
		digests, err = r.hash(tick, shards)
		return err
	}, func() {
		took := r.Env.Now().Sub(began)
		r.credit, r.cost, r.digested = r.credit-took, took/time.Duration(len(shards)), tick
		r.stats.DigestTime += took
		r.unlogged = append(r.unlogged[max(0, len(r.unlogged)-maxUnlogged):], digests...)
	})
}

// inTurn picks the next shards to hash, as far as the credit goes.
func (r *Runner) inTurn() (shards []int) {
	tick := r.Tick()
	if tick >= r.digested+maxGap {
		r.credit = max(r.credit, 1)
	}
	if r.credit <= 0 || tick <= r.sealed {
		return nil
	}
	if r.nextShard >= len(r.owners) && tick >= r.turned+minTurn {
		r.nextShard, r.turned = 0, tick
	}
	count := min(maxDigestsOnce, 1+int(r.credit/max(r.cost, maxCredit/maxDigestsOnce/8)))
	if r.cost == 0 {
		count = 1
	}
	for ; r.nextShard < len(r.owners) && len(shards) < count; r.nextShard++ {
		if r.owners[r.nextShard] == r.self {
			shards = append(shards, r.nextShard)
		}
	}
	return shards
}

// hash is for jobs. A panic in it belongs to no tick, so it does not come back as a halt.
func (r *Runner) hash(tick uint64, shards []int) ([]*throngv1.ShardDigest, error) {
	hashes, err := r.host.Hash(shards)
	if err != nil {
		return nil, fmt.Errorf("cannot hash the shards: %s", err.Error())
	}
	digests := make([]*throngv1.ShardDigest, len(shards))
	for i, shard := range shards {
		digests[i] = &throngv1.ShardDigest{Tick: tick, Shard: uint32(shard), Hash: hashes[i]}
	}
	return digests, nil
}

// compare hashes those of the shards that are here, and tells the leader if any is not as it was.
func (r *Runner) compare(tick uint64, known []*throngv1.ShardDigest, then func()) {
	var shards []int
	for _, d := range known {
		if int(d.Shard) < len(r.owners) && r.owners[d.Shard] == r.self && !slices.Contains(shards, int(d.Shard)) {
			shards = append(shards, int(d.Shard))
		}
	}
	var digests []*throngv1.ShardDigest
	r.compute(func() (err error) {
		digests, err = r.hash(tick, shards)
		return err
	}, func() {
		found := &throngv1.Divergence{Tick: tick}
		for _, d := range digests {
			if slices.ContainsFunc(known, func(k *throngv1.ShardDigest) bool { return k.Shard == d.Shard && !bytes.Equal(k.Hash, d.Hash) }) {
				found.Shards = append(found.Shards, d.Shard)
			}
		}
		if len(found.Shards) > 0 && r.diverged == nil {
			r.diverged = found
			r.Logger.Error().Uint64("tick", tick).Uints32("shards", found.Shards).
				Msg("the replay differs from what the world had, so the simulation is not deterministic; --verify finds the cause in an archive or a backup")
			r.Heartbeat()
		}
		if then != nil {
			then()
		}
	})
}

// toHold is called at a new epoch. It returns the tick whose shards are worth hashing before they are dropped, or nil.
func (r *Runner) toHold() *attempt {
	s := r.State
	if s.Epoch != r.epoch+1 || s.History != r.history || s.Halt != nil || s.Start.Orderly || s.Start.LoadsMigration || !r.Roster.IsPeer() {
		r.held = nil
		return nil
	}
	// A replay that was cut short has yet to get to what was held before it.
	if r.ran == nil || r.held != nil && r.held.tick >= r.ran.tick || r.ran.tick <= s.Start.Base.GetTick() {
		return nil
	}
	return r.ran
}

// hold is for jobs.
func (r *Runner) hold(ran *attempt) (err error) {
	var shards []int
	for _, load := range r.host.Loads() {
		shards = append(shards, load.Shard)
	}
	r.held = &held{attempt: *ran, stage: r.host.Stage()}
	r.held.digests, err = r.hash(ran.tick, shards)
	return err
}

// takeHeld returns what was held, if the shards have come to that very point again.
func (r *Runner) takeHeld() []*throngv1.ShardDigest {
	h, ran := r.held, r.ran
	if h == nil || ran == nil || ran.tick < h.tick || ran.tick == h.tick && (h.stage < 0 || h.stage != r.host.Stage()) {
		return nil
	}
	r.held = nil
	if ran.tick != h.tick || ran.revision != h.revision || !slices.Equal(ran.disabled, h.disabled) {
		return nil
	}
	return h.digests
}
