package cluster

import (
	"slices"
	"time"

	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

const (
	// replayTime is how much work may lie between checkpoints, which is how long a replay takes.
	// A world whose checkpoints are dear goes longer, so that they cost it a twentieth at most.
	replayTime       = time.Second
	checkpointShare  = 20
	checkpointInputs = 32 << 20
	checkpointRetry  = 5 * time.Second
)

func (l *leader) beginCheckpoint() *throngv1.LogEntry {
	s := l.state
	if !l.cfg.Durable || s.PendingCheckpoint != nil || l.env.Now().Before(l.retryAt) || !l.settled() || !l.checkpointDue() {
		return nil
	}
	// Each shard's second copy goes to the target after its owner, so the disks fill evenly.
	targets := l.targets(s.Layout.Peers)
	m := &throngv1.CheckpointManifest{Stamp: l.env.Random(), Seconds: make([]uint32, len(s.Layout.Owners))}
	if l.holding {
		targets = indexes(s.Layout.Peers, func(*throngv1.ClusterPeer) bool { return true })
	}
	for shard, owner := range s.Layout.Owners {
		i, isTarget := slices.BinarySearch(targets, int(owner))
		if isTarget {
			i++
		}
		m.Seconds[shard] = uint32(targets[i%len(targets)])
	}
	return &throngv1.LogEntry{Kind: &throngv1.LogEntry_BeginCheckpoint{BeginCheckpoint: m}}
}

func (l *leader) checkpointDue() bool {
	s := l.state
	last := s.Checkpoint()
	switch {
	case l.holding || l.runOver():
		return l.seals == 0 && !l.checkpointIsFinal()
	case s.CheckpointDue || last == nil:
		return true
	case !l.safe():
		// Copies on the nodes that stay can come only from shards that are on them.
		stay := indexes(s.Layout.Peers, l.staying)
		quiet := slices.ContainsFunc(s.Layout.Peers, func(p *throngv1.ClusterPeer) bool { return l.silence(p.Boot) >= Grace })
		if !quiet && !slices.ContainsFunc(s.Layout.Owners, func(owner uint32) bool { return !slices.Contains(stay, int(owner)) }) {
			return true
		}
	}
	return s.Head() > last.Tick && (l.env.Now().Sub(l.seen.checkpointAt) >= l.cfg.CheckpointEvery ||
		l.figures.unsaved >= max(replayTime, checkpointShare*l.figures.checkpointCost) ||
		s.InputBytes() >= checkpointInputs && s.InputBytesAfter(last.Tick) >= checkpointInputs)
}

// checkpointIsFinal reports whether a restart would have nothing to replay.
func (l *leader) checkpointIsFinal() bool {
	s := l.state
	return !l.cfg.Durable || s.Checkpoint() != nil && s.Checkpoint().Tick == s.Head() && !s.CheckpointDue
}

// finishCheckpoint commits the manifest once every copy is on its disk, or gives up if one cannot be.
func (l *leader) finishCheckpoint() *throngv1.LogEntry {
	m := l.state.PendingCheckpoint
	if m == nil {
		return nil
	}
	result, stored := &throngv1.LogCheckpointResult{Id: m.Id}, true
	for _, p := range m.Layout.Peers {
		var progress *throngv1.CheckpointProgress
		if node := l.current(p); node != nil && node.Checkpoint.GetId() == m.Id {
			progress = node.Checkpoint
		}
		if progress.GetError() != "" {
			result.Error, l.retryAt = progress.Error, l.env.Now().Add(checkpointRetry)
		}
		result.Bytes += progress.GetBytes()
		stored = stored && progress.GetStored()
	}
	if !stored && result.Error == "" {
		return nil
	}
	return &throngv1.LogEntry{Kind: &throngv1.LogEntry_FinishCheckpoint{FinishCheckpoint: result}}
}
