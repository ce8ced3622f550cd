package runner

import (
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/throng-sim/throng/internal/cluster/membership"
	"github.com/throng-sim/throng/internal/cluster/revising"
	"github.com/throng-sim/throng/internal/cluster/ticklog"
	"github.com/throng-sim/throng/internal/contract"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

// revisionRun is what the runner has under way for revisions in one epoch.
type revisionRun struct {
	// target is a decided revision that the runner is about to take, and reached what follows that.
	target  uint64
	reached func()
	// switching is the operation of the pending revision, once the runner has got to it, and migration
	// how that went here. Prepared is set while the host has the shards under both programs.
	switching uint64
	migration *throngv1.MigrationResult
	prepared  contract.Program
	// trials has the operation of each trial, with the time at which it was answered, if it has been.
	trials map[uint64]time.Time
}

// reach takes a decided revision, as soon as its program is built, and then goes on.
func (r *Runner) reach(number uint64, then func()) {
	if number = max(number, 1); number == r.revision {
		then()
		return
	}
	r.target, r.reached = number, then
	r.takeTarget()
}

// takeTarget needs no verdict, since the log has one. So a failure here stops the node, as one in loading does.
func (r *Runner) takeTarget() {
	number := r.target
	program, err := r.Programs.Revision(number)
	if err != nil {
		r.Fail(err)
	}
	if program == nil {
		return
	}
	r.target, r.reloaded = 0, true
	added := r.setRevision(number, program)
	r.compute(func() error {
		if _, err := r.host.Prepare(program); err != nil {
			return fmt.Errorf("cannot replay revision %d: %s", number, revising.MigrationError(err).Error())
		}
		r.host.Commit()
		return r.create(added)
	}, r.reached)
}

// setRevision comes before the job that changes the host, because a new epoch may cancel what follows the job.
// It returns the shards that the revision adds to this node, if the node is running the world.
func (r *Runner) setRevision(number uint64, program contract.Program) (added []int) {
	before := len(r.shards())
	r.revision, r.world, r.ran = number, program, nil
	r.setPlacement(ticklog.WithShards(r.placement, max(len(r.placement.Owners), program.Shards())))
	if !r.loaded {
		return nil
	}
	return r.shards()[before:]
}

// revisionDue reports whether a replay has come to the boundary of a decided revision. That comes before the operations
// there, which are all of a later epoch. It follows the offer, unless observers may have seen the revision already.
func (r *Runner) revisionDue() bool {
	if r.revision >= r.State.LatestRevision() || !r.loaded {
		return false
	}
	earlier := r.State.EarlierRevision(r.revision)
	return earlier != nil && earlier.Until+1 == r.next && (!r.offerDue || r.published != nil && r.Tick() <= *r.published)
}

func (r *Runner) replayRevision() { r.reach(r.revision+1, func() { r.offerDue = true }) }

// advanceSwitch migrates the shards beside the old ones, tells the leader, and keeps whichever the verdict says.
func (r *Runner) advanceSwitch() {
	switch {
	case r.State.PendingRevision.GetOperation() != r.switching:
		r.finishSwitch()
	case r.migration == nil:
		r.prepareSwitch()
	}
}

func (r *Runner) prepareSwitch() {
	var migrated []contract.Migrated
	program, err := r.Programs.Pending()
	if program == nil && err == nil {
		return
	}
	r.compute(func() error {
		if err != nil {
			return nil
		}
		if migrated, err = r.host.Prepare(program); err != nil {
			err = revising.MigrationError(err)
		}
		return nil
	}, func() {
		if err == nil {
			r.prepared = program
		}
		r.migration = revising.Result(r.switching, migrated, err)
		r.Heartbeat()
	})
}

func (r *Runner) finishSwitch() {
	// No other revision can have been decided meanwhile, since each needs this peer's word.
	holds, program := r.State.LatestRevision() > r.revision, r.prepared
	r.operation, r.switching, r.migration, r.prepared = r.switching, 0, nil, nil
	var added []int
	finish := r.host.Abort
	if holds {
		added = r.setRevision(r.revision+1, program)
		finish, r.offerDue = r.host.Commit, true
	}
	r.compute(func() error {
		finish()
		return r.create(added)
	}, nil)
}

// try holds the world up only to copy the shards. The answer follows when the draft has been tried on the copy.
func (r *Runner) try(id uint64, q *throngv1.LogQuestion) {
	shards, epoch := r.shards(), r.epoch
	var (
		states [][]byte
		err    error
	)
	reply := func(migrated []contract.Migrated, err error) {
		if r.epoch != epoch || r.trials == nil {
			return
		}
		r.trials[id] = r.Env.Now()
		result := revising.Result(id, migrated, err)
		answer, err := proto.Marshal(result)
		if result.Error != "" {
			err = errors.New(result.Error)
		}
		r.reply(id, q, r.closeAnswer(answer, err))
	}
	r.compute(func() error {
		states, err = r.save(shards)
		return nil
	}, func() {
		if r.trials == nil {
			r.trials = map[uint64]time.Time{}
		}
		r.operation, r.trials[id] = id, time.Time{}
		switch {
		case err != nil:
			reply(nil, err)
		case len(q.Question) != 8:
			reply(nil, errors.New("the question names no draft"))
		default:
			r.Programs.Try(binary.LittleEndian.Uint64(q.Question), shards, states, reply)
		}
	})
}

// describeRevisions names a trial until its answer has had time to arrive, so that the asker does not take that for lost.
func (r *Runner) describeRevisions(h *throngv1.NodeHeartbeat) {
	h.Migration = r.migration
	if len(r.trials) > 0 {
		now := r.Env.Now()
		maps.DeleteFunc(r.trials, func(_ uint64, at time.Time) bool { return !at.IsZero() && now.Sub(at) > 2*membership.Grace })
		h.Trials = slices.Sorted(maps.Keys(r.trials))
	}
}
