package cluster

import (
	"errors"
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/throng-sim/throng/internal/checkpoint"
	"github.com/throng-sim/throng/internal/cluster/runner"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

// MakeBackup sets Backup and Files. It holds every input that was acknowledged before the call.
func (r *Request) MakeBackup() {
	q := r.queue
	if !q.durable {
		r.backupFromMemory()
		return
	}
	// If the latest checkpoint is damaged, or is pruned meanwhile, a new one will do.
	again := func() {
		r.checkpoint(func() {
			r.collectBackup(func() { r.finish(errors.New("no sound copy of the checkpoint could be fetched")) })
		})
	}
	r.barrier(func() {
		if q.state.Checkpoint() == nil {
			again()
		} else {
			r.collectBackup(again)
		}
	})
}

func (r *Request) collectBackup(failed func()) {
	q, m := r.queue, r.queue.state.Checkpoint()
	r.Backup = q.backupHeader(m)
	shards := make([]int, q.world().Shards())
	for i := range shards {
		shards[i] = i
	}
	q.fetcher.Fetch(m, shards, func() bool { return !r.over }, func(files [][]byte) {
		r.Files = files
		if slices.ContainsFunc(files, func(file []byte) bool { return file == nil }) {
			failed()
		} else {
			r.succeed()
		}
	})
}

// backupFromMemory makes the checkpoint that a lone node without a data folder lacks.
func (r *Request) backupFromMemory() {
	q := r.queue
	r.ask(runner.TopicStates, nil, func() {
		m := &throngv1.CheckpointManifest{Id: 1, Tick: r.Tick, Stamp: q.env.Random()}
		r.Backup = q.backupHeader(m)
		loads, states := slices.Clone(q.roster.Loads()), r.Answers[0]
		var (
			saved throngv1.ShardStates
			err   error
		)
		q.env.Background(func() {
			err = proto.Unmarshal(states, &saved)
			for shard := 0; shard < len(saved.States) && err == nil; shard++ {
				saved.States[shard], err = checkpoint.Encode(m, shard, loads[shard].Entities, saved.States[shard])
			}
		}, func() {
			if !r.over {
				r.Files = saved.States
				r.finish(err)
			}
		})
	})
}

func (q *requestQueue) backupHeader(m *throngv1.CheckpointManifest) *throngv1.BackupHeader {
	s := q.state
	return &throngv1.BackupHeader{
		Id: fmt.Sprintf("%016x", q.env.Random()), ClusterId: s.ClusterId, Simulation: q.world().Schema().Simulation,
		Build: q.roster.Self().Build, CreatedUnix: q.env.Now().Unix(), History: s.History, Scenario: s.Scenario, Shards: uint32(q.world().Shards()),
		Checkpoint: &throngv1.CheckpointManifest{Id: m.Id, Tick: m.Tick, Stamp: m.Stamp, Bytes: m.Bytes},
		Sealed:     s.Sealed, Runs: slices.Clone(s.RunsAfter(m.Tick)), Switches: slices.Clone(s.Switches), Halt: s.Halt, Ended: s.Ended,
	}
}
