// Package staging is what a node does while its build has another schema than the world. It tries
// the migration on a checkpoint ([Trial]), and describes the world from the log alone ([Describe]).
package staging

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/rs/zerolog"

	"github.com/throng-sim/throng/internal/checkpoint"
	"github.com/throng-sim/throng/internal/cluster/env"
	"github.com/throng-sim/throng/internal/cluster/membership"
	"github.com/throng-sim/throng/internal/cluster/revising"
	"github.com/throng-sim/throng/internal/cluster/ticklog"
	"github.com/throng-sim/throng/internal/contract"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

// After a failure the trial is repeated on a later checkpoint, since what could not be converted may be gone by then.
const (
	retryMissing = time.Second
	retryFailed  = 10 * time.Second
)

// TrialConfig is all that a Trial can reach.
type TrialConfig struct {
	Env    env.Env
	State  *ticklog.State
	Roster *membership.Roster
	Logger zerolog.Logger

	// Fetch is [saving.Fetcher.Fetch].
	Fetch func(m *throngv1.CheckpointManifest, shards []int, wanted func() bool, done func([][]byte))
	// World returns this build's program, and Scratch a host whose shards never run.
	World     func() contract.Program
	Scratch   func(contract.Program) contract.Host
	Heartbeat func()
	Fail      func(error)
}

// Trial migrates every shard of the latest checkpoint, one at a time, and throws the result
// away. Neither the ticks nor the disk wait for it.
type Trial struct {
	TrialConfig

	// hasRun is set once this process has been a peer with the world's schema.
	hasRun bool
	// against is the hash of the world's schema that the rest holds for.
	against      uint64
	busy, passed bool
	failure      string
	failedOn     uint64 // a checkpoint's ID
	retryAt      time.Time
}

// Describe adds the outcome to a heartbeat, after the joiner's part.
func (t *Trial) Describe(h *throngv1.NodeHeartbeat) {
	if h.Staging != nil && h.Staging.Against == t.against {
		h.Staging.Tried, h.Staging.Error = t.passed, t.failure
	}
}

// Advance starts a trial if this node is staged and has not passed one.
func (t *Trial) Advance() {
	own, m := t.Roster.Own(), t.State.Checkpoint()
	staging := t.Roster.Staging(own)
	if staging == nil && !t.hasRun && t.Roster.IsPeer() {
		t.hasRun = !t.State.Layout.Peers[ticklog.PeerIndex(t.State.Layout, t.Roster.Boot())].Idle
	}
	if staging == nil || t.busy {
		return
	}
	if t.against != staging.Against {
		*t = Trial{TrialConfig: t.TrialConfig, hasRun: t.hasRun, against: staging.Against}
	}
	if t.passed || m == nil || m.Id == t.failedOn || t.Env.Now().Before(t.retryAt) || !t.Roster.IsPeer() && !staging.Revises || t.leftBehind() {
		return
	}
	shards := make([]int, t.State.ShardsOf(m.ScenarioRevision))
	for i := range shards {
		shards[i] = i
	}
	t.busy = true
	t.Fetch(m, shards, func() bool { return true }, func(files [][]byte) {
		if slices.ContainsFunc(files, func(file []byte) bool { return file == nil }) {
			// The checkpoint has been replaced meanwhile, or its node is down.
			t.busy, t.retryAt = false, t.Env.Now().Add(retryMissing)
			return
		}
		var err error
		world := t.World()
		t.Env.Parallel(func() { err = load(t.Scratch(world), m, files) }, func() { t.conclude(m, err) })
	})
}

// leftBehind reports whether this node only waits to be replaced. One that was started with an earlier
// schema and --migrate may be the first on the way back, so it tries that while it is still outdated.
func (t *Trial) leftBehind() bool {
	own := t.Roster.Own()
	return t.Roster.Outdated(own) && (t.hasRun || !own.Staging.Migrate)
}

func load(host contract.Host, m *throngv1.CheckpointManifest, files [][]byte) error {
	defer host.Close()
	for shard, file := range files {
		state, err := checkpoint.Decode(m, shard, file)
		if err == nil {
			err = host.Load(shard, state)
		}
		if err != nil {
			return revising.MigrationError(err)
		}
		host.Drop(shard)
		files[shard] = nil
	}
	return nil
}

func (t *Trial) conclude(m *throngv1.CheckpointManifest, err error) {
	t.busy = false
	switch {
	case err != nil && t.Roster.Own().Staging.GetRevises():
		t.Fail(fmt.Errorf("the world cannot take --scenario as a revision, and stays as it is: %w", err))
	case err != nil:
		t.Failed(m, err)
	default:
		t.passed, t.failure = true, ""
		t.Logger.Info().Uint64("tick", m.Tick).Msg("this node can migrate the world, and takes it over when enough nodes are like it")
		t.Heartbeat()
	}
}

// Failed records that a checkpoint could not be migrated, in a trial or in earnest.
func (t *Trial) Failed(m *throngv1.CheckpointManifest, err error) {
	failure := ticklog.Clip(err.Error(), 1024)
	if failure != t.failure {
		t.Logger.Error().Err(err).Uint64("tick", m.Tick).Msg("this build cannot migrate the world, which stays as it is")
	}
	t.passed, t.failure, t.failedOn, t.retryAt = false, failure, m.Id, t.Env.Now().Add(retryFailed)
	t.Heartbeat()
}

// Waiting says why a rollout should not go on past this node yet, if it should not.
func (t *Trial) Waiting() error {
	own := t.Roster.Own()
	staging := t.Roster.Staging(own)
	switch {
	case t.State.Migration != nil:
		return errors.New("the world is being migrated")
	case staging == nil || t.leftBehind():
		return nil
	case staging.Error != "":
		return fmt.Errorf("this build cannot migrate the world: %s", staging.Error)
	case !staging.Tried || t.Roster.Successors() != nil:
		return errors.New("the migration has yet to be tried or made")
	}
	return nil
}
