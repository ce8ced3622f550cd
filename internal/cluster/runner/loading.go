package runner

import (
	"fmt"
	"time"

	"github.com/throng-sim/throng/internal/checkpoint"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

// loading is the search for the files that a node needs at the start of an epoch.
type loading struct {
	shards []int
	files  [][]byte
	// missing lists the shards that the last try did not find, and retry is when to try again.
	missing []int
	retry   time.Time
}

// load gives the node its shards, as of a checkpoint or, without one, ready for set-up.
func (r *Runner) load(base *throngv1.CheckpointManifest) {
	shards := r.shards()
	if base != nil {
		r.loading = &loading{shards: shards, files: make([][]byte, len(r.owners))}
		r.fetchMissing(shards)
		return
	}
	r.compute(func() error { return r.create(shards) }, func() { r.loaded = true })
}

// create is for jobs.
func (r *Runner) create(shards []int) error {
	for _, shard := range shards {
		if err := r.host.Create(shard); err != nil {
			return err
		}
	}
	return nil
}

func (r *Runner) fetchMissing(shards []int) {
	l, base := r.loading, r.State.Start.Base
	l.retry = time.Time{}
	r.Fetch(base, shards, func() bool { return r.loading == l && r.epoch == r.State.Epoch }, func(files [][]byte) {
		l.missing = nil
		for i, shard := range shards {
			l.files[shard] = files[i]
			if files[i] == nil {
				l.missing = append(l.missing, shard)
			}
		}
		l.retry = r.Env.Now()
		if len(l.missing) > 0 {
			l.retry = l.retry.Add(time.Second)
			r.Heartbeat()
		}
	})
}

// retryLoad loads the shards once all files are here. Until then it keeps looking, since a node that has one may start.
func (r *Runner) retryLoad() {
	l, base := r.loading, r.State.Start.Base
	if l.retry.IsZero() || r.Env.Now().Before(l.retry) {
		return
	}
	if len(l.missing) > 0 {
		r.fetchMissing(l.missing)
		return
	}
	r.loading = nil
	var failure error
	r.compute(func() error {
		for _, shard := range l.shards {
			state, err := checkpoint.Decode(base, shard, l.files[shard])
			if err == nil {
				err = r.host.Load(shard, state)
			}
			if err != nil {
				// Without %w: a panic in a migration stops the node rather than halting the world.
				failure = fmt.Errorf("cannot load shard %d from the checkpoint of tick %d: %s", shard, base.Tick, err.Error())
				break
			}
			l.files[shard] = nil
		}
		return nil
	}, func() {
		switch {
		case failure == nil:
			r.loaded, r.next, r.offerDue = true, base.Tick+1, true
			r.Heartbeat()
		case r.State.Migration.GetLoading():
			r.MigrationFailed(base, failure)
		default:
			r.Fail(failure)
		}
	})
}
