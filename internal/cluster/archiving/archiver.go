// Package archiving copies the log's segments and the checkpoints to an archive, beside the ticks.
//
// The log's state says what the archive lacks, so a writer has nothing to hand over. The first node
// by name that has an archive writes it. Two that both take themselves for the writer do no harm.
package archiving

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/rs/zerolog"

	"github.com/throng-sim/throng/internal/checkpoint"
	"github.com/throng-sim/throng/internal/cluster/env"
	"github.com/throng-sim/throng/internal/cluster/membership"
	"github.com/throng-sim/throng/internal/cluster/saving"
	"github.com/throng-sim/throng/internal/cluster/ticklog"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

const (
	retryAfter = time.Second
	// segmentsOnce is how many one job writes before the log hears of it.
	segmentsOnce = 32
)

// Archive is where a history goes. Its methods block, and change no argument. Adding a thing twice does no harm.
type Archive interface {
	AddCheckpoint(h *throngv1.BackupHeader, read func(shard int) ([]byte, error)) error
	AddSegment(h *throngv1.BackupHeader) error
	AddGap(world string, gap *throngv1.TickRange) error
}

// Config is all that an Archiver can reach.
type Config struct {
	// Archive is nil on a node that has none. Spool is for the archiver alone.
	Archive Archive
	Spool   checkpoint.Store

	Env     env.Env
	State   *ticklog.State
	Roster  *membership.Roster
	Fetcher *saving.Fetcher
	Logger  zerolog.Logger

	Heartbeat func()
}

// Archiver is one node's part in writing the archive. It gathers a checkpoint in its spool and keeps it
// there until it is written, so an archive that is slow or down holds up no checkpoint's deletion.
type Archiver struct {
	Config

	// done is what this node has written, and failure why its last try failed.
	done    *throngv1.ArchiveProgress
	failure string
	retryAt time.Time
	// writing is set while a job has the archive, and gathering while one has the spool.
	writing, gathering bool
	// spooled describes the checkpoint in the spool, and unfetched is the last one that could not be gathered.
	spooled   *throngv1.BackupHeader
	unfetched uint64
	// gaps are those that this node has written, and lostTicks the count that it has logged.
	gaps      []*throngv1.TickRange
	lostTicks uint64
}

// Describe fills in the archiver's part of a heartbeat.
func (a *Archiver) Describe(h *throngv1.NodeHeartbeat) {
	if a.Archive != nil {
		h.Archive = ticklog.Furthest(a.done, nil)
		h.Archive.Error = a.failure
	}
}

// Advance starts what can be started.
func (a *Archiver) Advance() {
	s := a.State
	if s.Archive == nil || s.ClusterId != a.Roster.ClusterID() {
		return
	}
	a.announceGap()
	if !s.ArchiveLacks() && a.spooled == nil {
		a.failure = ""
	}
	// A node that has failed goes on trying, beside the one that has taken over.
	if a.Archive == nil || !a.Roster.IsPeer() || a.Env.Now().Before(a.retryAt) || a.failure == "" && a.spooled == nil && Writer(a.Roster) != a.Roster.Own() {
		return
	}
	if m := a.nextCheckpoint(); m != nil && a.spooled == nil && !a.gathering {
		a.gather(m)
	}
	if !a.writing && !a.gathering {
		a.write()
	}
}

func (a *Archiver) announceGap() {
	if archive := a.State.Archive; archive.LostTicks > a.lostTicks && a.Roster.IsPeer() {
		gap := archive.Gaps[len(archive.Gaps)-1]
		a.Logger.Error().Uint64("first", gap.First).Uint64("last", gap.Last).
			Msg("the log can hold no more for the archive, which will have a gap; the world runs on")
	}
	a.lostTicks = a.State.Archive.LostTicks
}

// nextCheckpoint returns the oldest that the archive lacks, or nil.
func (a *Archiver) nextCheckpoint() *throngv1.CheckpointManifest {
	s := a.State
	written := ticklog.Furthest(s.Archive.Written, a.done).Checkpoint
	if a.done.GetCheckpoint() == 0 && s.Archive.Written.GetSegment() > 0 {
		written = max(written, 1) - 1 // This process may have been given a new, empty archive.
	}
	for _, m := range s.Checkpoints {
		if m.Id > written && !m.Interim && (m.Id != a.unfetched || m == s.Checkpoint()) {
			return m
		}
	}
	return nil
}

func (a *Archiver) gather(m *throngv1.CheckpointManifest) {
	header := a.State.CheckpointHeader(m, a.Env.Now())
	shards := make([]int, header.Shards)
	for i := range shards {
		shards[i] = i
	}
	a.gathering = true
	a.emptySpool(func() {
		a.Fetcher.Copy(m, shards, a.Spool, func() bool { return true }, func(err error) {
			a.gathering = false
			switch {
			case err == nil:
				a.spooled = header
			case m.Id == a.State.Checkpoint().GetId() || errors.Is(err, saving.ErrUnwritten):
				a.unfetched = m.Id
				a.write() // The segments need not wait for it.
				a.fail(fmt.Errorf("the checkpoint of tick %d could not be gathered: %w", m.Tick, err))
			default:
				a.unfetched = m.Id // A later one has taken its place.
			}
		})
	})
}

// emptySpool runs on the disk's lane, behind any write that a failed copy has left there.
func (a *Archiver) emptySpool(then func()) {
	a.Env.Background(func() { _ = a.Spool.Prune(func(uint64) bool { return true }) }, then) // What stays only takes room.
}

// unwritten returns the next few segments, each with its scenario.
func (a *Archiver) unwritten() (segments []*throngv1.BackupHeader) {
	var scenario []byte
	for _, h := range a.State.Archive.GetWaiting() {
		if h.Scenario != nil {
			scenario = h.Scenario
		}
		if h.Until.Id > a.done.GetSegment() && len(segments) < segmentsOnce {
			segments = append(segments, ticklog.WithScenario(h, scenario))
		}
	}
	return segments
}

// write sends the spooled checkpoint, the gaps and the segments, in that order, up to the first failure.
func (a *Archiver) write() {
	if a.writing {
		return
	}
	j := &job{world: a.State.ClusterId, checkpoint: a.spooled, segments: a.unwritten(), done: ticklog.Furthest(a.done, nil)}
	gaps := slices.Clone(a.State.Archive.GetGaps())
	j.gaps = slices.DeleteFunc(slices.Clone(gaps), func(gap *throngv1.TickRange) bool { return slices.Contains(a.gaps, gap) })
	if j.checkpoint == nil && len(j.segments) == 0 {
		return
	}
	a.writing = true
	var err error
	a.Env.Parallel(func() { err = j.run(a.Archive, a.Spool) }, func() {
		a.writing, a.done = false, j.done
		if j.checkpoint != nil && j.checkpoint.Checkpoint.Id == j.done.Checkpoint {
			a.spooled, a.gathering = nil, true
			a.emptySpool(func() { a.gathering = false })
		}
		if err != nil {
			a.fail(err)
			return
		}
		if a.failure != "" && (j.checkpoint != nil || a.nextCheckpoint() == nil) {
			a.failure = ""
			a.Logger.Info().Msg("the archive is being written again")
		}
		a.gaps = gaps
		a.Heartbeat()
	})
}

func (a *Archiver) fail(err error) {
	if a.failure == "" {
		a.Logger.Error().Err(err).Msg("cannot write the archive; the log keeps what it lacks, up to a limit")
	}
	a.failure = ticklog.Clip(fmt.Sprintf("node %s cannot write the archive: %v", a.Roster.Self().Name, err), 1024)
	a.retryAt = a.Env.Now().Add(retryAfter)
	a.Heartbeat()
}

// job is one round of writing. It shares nothing that changes.
type job struct {
	world      string
	checkpoint *throngv1.BackupHeader
	gaps       []*throngv1.TickRange
	segments   []*throngv1.BackupHeader
	done       *throngv1.ArchiveProgress
}

func (j *job) run(archive Archive, spool checkpoint.Store) error {
	if h := j.checkpoint; h != nil {
		if err := archive.AddCheckpoint(h, func(shard int) ([]byte, error) { return spool.Read(h.Checkpoint.Id, shard) }); err != nil {
			return err
		}
		j.done.Checkpoint, j.done.Tick = h.Checkpoint.Id, h.Checkpoint.Tick
	}
	for _, gap := range j.gaps {
		if err := archive.AddGap(j.world, gap); err != nil {
			return err
		}
	}
	for _, h := range j.segments {
		if err := archive.AddSegment(h); err != nil {
			return err
		}
		j.done.Segment = h.Until.Id
	}
	return nil
}
