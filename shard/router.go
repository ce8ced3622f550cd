package shard

import (
	"bytes"
	"errors"

	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/internal/step/signalqueue"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

// router sends signals to the shards of their targets.
//
// Why two rounds are enough: in round one a letter goes to a shard that held its target during the
// tick, or to the target's birth shard. The first knows where it has just handed the target, and
// the second hears of every move in that same round. So whoever gets the letter knows the final place.
type router struct {
	// homes counts the shards that keys are at home on.
	shards, homes int
	world         *ecs.World
	queue         *signalqueue.Queue
	keys          *signalqueue.Keys
	directory     *directory
	ghosts        *ghosts
}

// holds reports whether an entity is on a shard, in whatever state.
func holds(w *ecs.World, e ecs.Entity) bool { return w.State(e) != ecs.Absent }

// send routes the letters that are due in the next tick, and returns those for every shard.
func (r *router) send(out *outgoing) (broadcasts []byte) {
	shards := r.shards
	for l := range signalqueue.Letters(r.queue.Due()) {
		target := ecs.Entity(l.Target())
		switch key := l.Address(); {
		case l.Has(signalqueue.Broadcast):
			broadcasts = append(broadcasts, l...)
		case target == 0 && key.High != 0:
			// Even a key that is at home here waits for this exchange's deaths and births.
			out.forward(l, key.Home(r.homes))
		case target == 0 || target.Shard() >= shards || holds(r.world, target):
			r.queue.Accept(l)
		default:
			out.forward(l, r.hint(target))
		}
	}
	return broadcasts
}

// hint returns a shard that will know where an entity is. Anything older than this tick could
// name one that the entity left a tick ago, and that has forgotten it.
func (r *router) hint(e ecs.Entity) int {
	if to, gone := r.directory.whereTo(e); gone {
		return to
	}
	if owner, seen := r.ghosts.owner(e); seen {
		return owner
	}
	return e.Shard()
}

// sendCancels sends cancels to the shards of their timers.
func (r *router) sendCancels(out *outgoing) {
	for run := r.queue.Cancels; len(run) > 0; run = run[signalqueue.CancelSize:] {
		if shard := int(signalqueue.DecodeTimer(run).Shard); shard < r.shards {
			mail := out.to(shard)
			mail.Cancels = append(mail.Cancels, run[:signalqueue.CancelSize]...)
		}
	}
	r.queue.Cancels = signalqueue.Recycle(r.queue.Cancels)
}

func (r *router) receiveCancels(run []byte) {
	for ; len(run) > 0; run = run[signalqueue.CancelSize:] {
		r.queue.Revoke(signalqueue.DecodeTimer(run))
	}
}

// receive takes the letters of round one, and forwards those whose target has moved on.
func (r *router) receive(letters []byte, second *outgoing) {
	for batch := range signalqueue.Batches(letters) {
		r.keys.Address(batch) // Mail is the receiver's to change.
		for l := range signalqueue.Letters(batch) {
			if target := ecs.Entity(l.Target()); target.Shard() == r.directory.shard {
				r.directory.store.PrefetchSlot(target)
			}
		}
		for l := range signalqueue.Letters(batch) {
			if to, gone := r.directory.whereTo(ecs.Entity(l.Target())); gone {
				second.forward(l, to)
			} else {
				r.queue.Accept(l) // If its target is not here, it is a dead letter in the next tick.
			}
		}
	}
}

// sendAfterLeavers forwards the accepted letters whose targets have left in round three.
func (r *router) sendAfterLeavers(third *outgoing) {
	accepted := bytes.Clone(r.queue.Run)
	r.queue.Run = r.queue.Run[:0]
	for l := range signalqueue.Letters(accepted) {
		if to, gone := r.directory.whereTo(ecs.Entity(l.Target())); gone && !l.Has(signalqueue.Broadcast) {
			third.forward(l, to)
		} else {
			r.queue.Accept(l)
		}
	}
}

// livesElsewhere reports whether an entity that is not here is known to be alive.
func (r *router) livesElsewhere(e ecs.Entity) bool {
	_, away := r.directory.store.Away(e)
	_, seen := r.ghosts.owner(e)
	return away || seen
}

func (r *router) save(saved *throngv1.ShardState) {
	q := r.queue
	saved.Inbox, saved.Sequence, saved.DeadLetters, saved.PendingCancels = q.Run, q.Sequence, q.Dead, q.Cancels
	for _, b := range q.Buckets() {
		saved.Timers = append(saved.Timers, &throngv1.TimerBucket{Due: b.Due, Signals: b.Letters, Cancelled: b.Cancelled})
	}
}

func (r *router) load(saved *throngv1.ShardState, m *conversion) error {
	q := r.queue
	q.Now, q.Sequence, q.Dead, q.Cancels = saved.Tick+1, saved.Sequence, saved.DeadLetters, saved.PendingCancels
	if len(q.Cancels)%signalqueue.CancelSize != 0 {
		return errors.New("its cancels are cut short")
	}
	inbox, err := signalqueue.Rewrite(saved.Inbox, m.signals.convert)
	if err != nil {
		return err
	}
	q.Accept(inbox)
	for _, bucket := range saved.Timers {
		letters, err := signalqueue.Rewrite(bucket.Signals, m.signals.convert)
		if err != nil {
			return err
		}
		q.Restore(bucket.Due, letters, bucket.Cancelled)
	}
	return nil
}
