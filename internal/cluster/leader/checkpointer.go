package leader

import (
	"slices"
	"time"

	"github.com/throng-sim/throng/internal/cluster/membership"
	"github.com/throng-sim/throng/internal/cluster/runner"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

const (
	// replayTime is how much work may lie between checkpoints, which is how long a replay takes.
	// A world whose checkpoints are expensive goes longer, so that they cost it a twentieth at most.
	replayTime = time.Second
	// Players wait for the replay of a paced cluster, so it takes interim checkpoints after less work, though not too often.
	interimReplay    = 100 * time.Millisecond
	interimRest      = 2 * time.Second
	checkpointShare  = 20
	checkpointInputs = 32 << 20
	checkpointRetry  = 5 * time.Second
	// revisionRest leaves the cores to the ticks after a revision, which have time to make up and entities to set going.
	revisionRest = 600 * time.Millisecond
)

// checkpointer begins a checkpoint when one is due, and commits it when every peer has stored its part.
type checkpointer struct {
	view
	durable, fast bool
	every         time.Duration
	stats         *runner.Stats
	saver         Saver

	// began is when this leader last began a checkpoint, and retryAt when to try again after a failure.
	began, retryAt time.Time
	// beganFull is when it last began one that is not interim.
	beganFull time.Time
	// restUntil is when to go on after a revision.
	restUntil time.Time
}

// failedLately reports whether a failure is too recent to try again.
func (c *checkpointer) failedLately() bool { return c.env.Now().Before(c.retryAt) }

// begin proposes a checkpoint if one is due. The manifest's Seconds name the peer for each shard's second copy.
func (c *checkpointer) begin(stopping, sealing bool) *throngv1.LogEntry {
	s := c.state
	if !c.durable || s.PendingCheckpoint != nil || s.PendingRevision != nil || c.failedLately() || !c.roster.Settled() {
		return nil
	}
	due := c.due(stopping, sealing)
	if !due && (stopping || !c.interimDue()) {
		return nil
	}
	// Each shard's second copy goes to the target after its owner, so the disks fill evenly.
	targets := c.chooseTargets(s.Layout.Peers)
	m := &throngv1.CheckpointManifest{Stamp: c.env.Random(), Seconds: make([]uint32, len(s.Layout.Owners))}
	if stopping {
		// The nodes that leave will be started again with their folders, so all take copies.
		targets = indexes(s.Layout.Peers, func(*throngv1.ClusterPeer) bool { return true })
	}
	if len(targets) == 1 {
		// A copy on a drained node is better than none, though it does not count: the node may be stopped at any time.
		targets = indexes(s.Layout.Peers, func(p *throngv1.ClusterPeer) bool {
			member := s.MemberByID(p.Id)
			return p == s.Layout.Peers[targets[0]] || member != nil && !member.Removing && !c.roster.ByBoot(p.Boot).Leaving
		})
	}
	for shard, owner := range s.Layout.Owners {
		i, isTarget := slices.BinarySearch(targets, int(owner))
		if isTarget {
			i++
		}
		m.Seconds[shard] = uint32(targets[i%len(targets)])
	}
	c.began, m.Interim = c.env.Now(), !due && c.env.Now().Sub(c.beganFull) < c.every-interimRest/2
	if !m.Interim {
		c.beganFull = c.began
	}
	return &throngv1.LogEntry{Kind: &throngv1.LogEntry_BeginCheckpoint{BeginCheckpoint: m}}
}

func (c *checkpointer) due(stopping, sealing bool) bool {
	s := c.state
	last := s.Checkpoint()
	switch {
	case s.Migration != nil:
		return !s.Migration.Loading && !c.isFinal()
	case stopping || c.roster.RunOver():
		return !sealing && !c.isFinal()
	case c.env.Now().Before(c.restUntil):
		return false
	case s.CheckpointDue || last == nil:
		return true
	case !c.roster.Safe():
		// Copies on the nodes that stay can come only from shards that are on them.
		stay := indexes(s.Layout.Peers, c.roster.Staying)
		anySilent := slices.ContainsFunc(s.Layout.Peers, func(p *throngv1.ClusterPeer) bool { return c.roster.Silence(p.Boot) >= membership.Grace })
		if !anySilent && !slices.ContainsFunc(s.Layout.Owners, func(owner uint32) bool { return !slices.Contains(stay, int(owner)) }) {
			return true
		}
	}
	return s.Head() > last.Tick && (c.env.Now().Sub(c.saver.CommittedAt()) >= c.every || last.Interim && c.env.Now().Sub(c.beganFull) >= c.every+interimRest ||
		c.stats.Unsaved >= max(replayTime, checkpointShare*c.saver.Cost()) && c.rested() ||
		s.InputBytes() >= checkpointInputs && s.InputBytesAfter(last.Tick) >= checkpointInputs)
}

// interimDue reports whether a checkpoint would shorten the pause of a crash by enough to be worth its cost.
func (c *checkpointer) interimDue() bool {
	s, now := c.state, c.env.Now()
	if c.fast || len(s.Layout.Peers) < 2 || s.Migration != nil || c.roster.RunOver() || now.Before(c.restUntil) || s.Head() <= s.Checkpoint().GetTick() {
		return false
	}
	return c.stats.Unsaved >= interimReplay && now.Sub(c.saver.CommittedAt()) >= max(interimRest, checkpointShare*c.saver.Cost()) && c.rested()
}

// rested reports whether the latest checkpoint has been over for as long as it took. On a slow link its copies
// slow the ticks, and that time must not pass for work that calls for the next checkpoint at once.
func (c *checkpointer) rested() bool {
	ended := c.saver.CommittedAt()
	return c.began.IsZero() || c.env.Now().Sub(ended) >= ended.Sub(c.began)
}

// isFinal reports whether a restart would have nothing to replay.
func (c *checkpointer) isFinal() bool {
	s := c.state
	return !c.durable || s.Checkpoint() != nil && s.Checkpoint().Tick == s.Head() && !s.CheckpointDue
}

// finish commits the manifest once every copy is on its disk, or gives up if one cannot be.
func (c *checkpointer) finish() *throngv1.LogEntry {
	m := c.state.PendingCheckpoint
	if m == nil {
		return nil
	}
	result, stored := &throngv1.LogCheckpointResult{Id: m.Id}, true
	for _, p := range m.Layout.Peers {
		var progress *throngv1.CheckpointProgress
		if node := c.roster.Current(p); node != nil && node.Checkpoint.GetId() == m.Id {
			progress = node.Checkpoint
		}
		if progress.GetError() != "" {
			result.Error, c.retryAt = progress.Error, c.env.Now().Add(checkpointRetry)
		}
		result.Bytes += progress.GetBytes()
		stored = stored && progress.GetStored()
	}
	if !stored && result.Error == "" {
		return nil
	}
	return &throngv1.LogEntry{Kind: &throngv1.LogEntry_FinishCheckpoint{FinishCheckpoint: result}}
}
