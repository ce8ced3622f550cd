package cluster

import (
	"errors"
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/throng-sim/throng/internal/checkpoint"
	"github.com/throng-sim/throng/internal/cluster/runner"
	"github.com/throng-sim/throng/internal/cluster/saving"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

// MakeBackup sets Backup, and writes the files of its checkpoint to a spool, a few at a time.
// The backup holds every input that was acknowledged before the call.
func (r *Request) MakeBackup(spool checkpoint.Store) {
	q := r.queue
	if !q.durable {
		r.backupFromMemory(spool)
		return
	}
	// If the latest checkpoint is damaged, or is pruned meanwhile, a new one will do.
	again := func() {
		r.checkpoint(func() { r.collectBackup(spool, r.finish) })
	}
	r.barrier(func() {
		if q.state.Checkpoint() == nil {
			again()
		} else {
			r.collectBackup(spool, func(error) { again() })
		}
	})
}

func (r *Request) collectBackup(spool checkpoint.Store, missing func(error)) {
	q, m := r.queue, r.queue.state.Checkpoint()
	r.Backup = q.backupHeader(m)
	shards := make([]int, r.Backup.Shards)
	for i := range shards {
		shards[i] = i
	}
	q.fetcher.Copy(m, shards, spool, func() bool { return !r.over }, func(err error) {
		switch {
		case err == nil:
			r.succeed()
		case errors.Is(err, saving.ErrUnwritten):
			r.finish(fmt.Errorf("the node gathers a backup in its data folder, and %w", err))
		default:
			missing(fmt.Errorf("no sound copy of the checkpoint could be fetched: %w", err))
		}
	})
}

// backupFromMemory makes the checkpoint that a lone node without a data folder lacks.
func (r *Request) backupFromMemory(spool checkpoint.Store) {
	q := r.queue
	r.ask(runner.TopicStates, nil, func() {
		m := &throngv1.CheckpointManifest{Id: 1, Tick: r.Tick, Stamp: q.env.Random()}
		if q.state.Lineage != nil {
			m.ScenarioRevision = q.state.RevisionAfter(r.Tick)
		}
		r.Backup = q.backupHeader(m)
		loads, states := slices.Clone(q.roster.Loads()), r.Answers[0]
		r.Answers = nil
		var err error
		q.env.Background(func() {
			var saved throngv1.ShardStates
			err = proto.Unmarshal(states, &saved)
			if err == nil && len(saved.States) != int(r.Backup.Shards) {
				err = fmt.Errorf("%w: a revision has just added shards; try again", ErrBusy)
			}
			for shard := 0; shard < len(saved.States) && err == nil; shard++ {
				var file []byte
				if file, err = checkpoint.Encode(m, shard, loads[shard].Entities, saved.States[shard]); err == nil {
					err = spool.Write(m.Id, []int{shard}, [][]byte{file})
				}
				saved.States[shard] = nil
			}
		}, func() { r.finish(err) })
	})
}

func (q *requestQueue) backupHeader(m *throngv1.CheckpointManifest) *throngv1.BackupHeader {
	return q.state.BackupHeader(m, q.env.Random(), q.env.Now())
}
