package ticklog

import (
	"cmp"
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"

	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

const (
	maxDismissed = 64
	maxDeaths    = 16
)

// decide applies a leader's decision, which was made on this very state.
func (s *State) decide(e *throngv1.LogEntry) {
	switch kind := e.Kind.(type) {
	case *throngv1.LogEntry_Found:
		s.found(kind.Found)
	case *throngv1.LogEntry_Admit:
		s.admit(kind.Admit)
	case *throngv1.LogEntry_Dismiss:
		s.Members = slices.DeleteFunc(s.Members, func(m *throngv1.LogMember) bool { return m.Id == kind.Dismiss.Id })
		s.Dismissed = pushBounded(s.Dismissed, kind.Dismiss.Boot, maxDismissed)
	case *throngv1.LogEntry_Epoch:
		orderly := kind.Epoch.Orderly || s.followsCleanStop(kind.Epoch)
		if s.Epoch > 0 && !orderly {
			s.Recoveries++
		}
		s.beginEpoch(kind.Epoch)
		s.Start.Orderly = orderly
	case *throngv1.LogEntry_Place:
		s.place(kind.Place)
	case *throngv1.LogEntry_BeginCheckpoint:
		s.beginCheckpoint(kind.BeginCheckpoint)
	case *throngv1.LogEntry_FinishCheckpoint:
		s.finishCheckpoint(kind.FinishCheckpoint)
	case *throngv1.LogEntry_Death:
		s.Deaths = pushBounded(s.Deaths, kind.Death, maxDeaths)
	case *throngv1.LogEntry_End:
		s.end(kind.End)
	case *throngv1.LogEntry_Closing:
		s.Closing = kind.Closing
	case *throngv1.LogEntry_Verdict:
		s.judgeRevision(kind.Verdict)
	case *throngv1.LogEntry_BeginMigration:
		s.beginMigration(kind.BeginMigration)
	case *throngv1.LogEntry_FinishMigration:
		s.finishMigration(kind.FinishMigration)
	}
}

func (s *State) found(e *throngv1.LogFound) {
	s.ClusterId, s.Scenario, s.Expect, s.Paused, s.History = e.ClusterId, e.Scenario, e.Expect, e.Paused, 1
	b := e.Backup
	if b == nil {
		return
	}
	s.BackupId, s.History, s.Sealed, s.Ended = b.Id, b.History+1, b.Sealed, b.Ended
	s.Checkpoints = []*throngv1.CheckpointManifest{withoutHolders(b.Checkpoint)}
	s.Lineage, s.Earlier = b.Lineage, slices.Clone(b.Earlier)
	s.LastOperation, s.TrimmedTick = b.Checkpoint.Id, b.Checkpoint.Tick
	s.Runs, s.Switches, s.Digests = slices.Clone(b.Runs), slices.Clone(b.Switches), slices.Clone(b.Digests)
	s.inputBytes = s.InputBytesAfter(0)
	s.restorePackings(b)
}

// admit adds a member. One that had the name under another ID has lost its folder, and one
// that had the ID under another name was renamed.
func (s *State) admit(e *throngv1.LogMember) {
	s.Members = slices.DeleteFunc(s.Members, func(m *throngv1.LogMember) bool { return m.Name == e.Name || m.Id == e.Id })
	s.Members = append(s.Members, &throngv1.LogMember{Name: e.Name, Id: e.Id})
	slices.SortFunc(s.Members, func(a, b *throngv1.LogMember) int { return cmp.Compare(a.Name, b.Name) })
}

// followsCleanStop reports whether peers of the present epoch were told to stop, and left nothing to replay.
func (s *State) followsCleanStop(e *throngv1.LogEpoch) bool {
	closed := slices.ContainsFunc(s.Closing.GetBoots(), func(boot uint64) bool { return PeerIndex(s.Layout, boot) >= 0 })
	return closed && e.Halt == nil && e.Base != nil && e.Base.Tick == s.Head()
}

// beginEpoch acts at once, not at a boundary, since the world may never reach one. It drops
// the operations: replay ignores old moves, and whoever asked a question or for a revision asks again.
func (s *State) beginEpoch(e *throngv1.LogEpoch) {
	if e.Halt != nil {
		s.Halt, s.Deaths, s.DeathsFrom = e.Halt, nil, s.Epoch+1
		s.StepTo, s.Digests = 0, digestsThrough(s.Digests, e.Halt.Tick-1)
		s.Checkpoints = slices.DeleteFunc(s.Checkpoints, func(m *throngv1.CheckpointManifest) bool { return m.Tick >= e.Halt.Tick })
	}
	s.migrateInEpoch(e)
	s.Unbalanced = s.Epoch > 0 && (s.Unbalanced || s.owesShards(e.Layout))
	s.setPlacement(e.Layout)
	s.Start = &throngv1.LogEpoch{Layout: e.Layout, Base: e.Base, Sealed: s.Sealed, LoadsMigration: e.LoadsMigration}
	if e.Published != nil {
		s.Start.Published = proto.Uint64(min(*e.Published, s.Head()))
	}
	if e.Rewrites || e.GetPublished() > s.Head() || s.replaysUnderOtherCode(e.Base) || e.Base.GetTick() < s.MigratedAt {
		s.Digests = digestsThrough(s.Digests, e.Base.GetTick())
		if s.Epoch > 0 {
			s.History++
		}
	}
	if e.Diverged != nil {
		s.Diverged = e.Diverged
		s.Divergences++
	}
	s.Epoch++
	s.Operations, s.LayoutOperation = nil, 0
	s.PendingCheckpoint, s.CheckpointDue, s.PendingRevision = nil, true, nil
	s.Drafts = slices.DeleteFunc(s.Drafts, func(d *throngv1.RevisionDraft) bool { return PeerIndex(s.Layout, d.Origin) < 0 })
}

// replaysUnderOtherCode reports whether more than one build has run, or will run, the ticks after a base.
func (s *State) replaysUnderOtherCode(base *throngv1.CheckpointManifest) bool {
	if base != nil && base.Tick == s.Head() && max(base.ScenarioRevision, 1) == s.RevisionAfter(s.Head()) {
		return false
	}
	builds := 0
	for _, b := range s.Builds {
		if b.Until == nil || base == nil || *b.Until > base.Tick || *b.Until == base.Tick && s.RevisionAfter(base.Tick) > max(base.ScenarioRevision, 1) {
			builds++
		}
	}
	return builds > 1
}

// owesShards reports whether a layout has a peer that is new, could hold no shards before, or has none.
// One that had handed its shards over when the cluster stopped is of the last kind.
func (s *State) owesShards(l *throngv1.ClusterLayout) bool {
	for i, p := range l.Peers {
		if before := s.Peer(p.Name); before == nil || !p.Idle && (before.Idle || !slices.Contains(l.Owners, uint32(i))) {
			return true
		}
	}
	return false
}

// setPlacement also notes which builds hold shards from here on, for replaysUnderOtherCode.
func (s *State) setPlacement(l *throngv1.ClusterLayout) {
	s.Layout = l
	maps.DeleteFunc(s.Pins, func(_ uint32, node string) bool { return s.Peer(node) == nil || s.Peer(node).Idle })

	for _, b := range s.Builds {
		if b.Until == nil {
			b.Until = proto.Uint64(s.Head())
		}
	}
	for i, p := range l.Peers {
		if !slices.Contains(l.Owners, uint32(i)) {
			continue
		}
		if b := find(s.Builds, func(b *throngv1.LogBuild) bool { return b.Build == p.Build }); b != nil {
			b.Until = nil
		} else {
			s.Builds = append(s.Builds, &throngv1.LogBuild{Build: p.Build})
		}
	}
}

func (s *State) place(e *throngv1.LogPlace) {
	s.Unbalanced = e.Unbalanced
	if e.Layout == nil {
		return
	}
	before, after := s.Layout, e.Layout
	for shard, owner := range after.Owners {
		// Without a checkpoint here, a replay would run the old build's ticks under the new one.
		if after.Peers[owner].Build != before.Peers[before.Owners[shard]].Build {
			s.CheckpointDue = true
		}
	}
	s.setPlacement(after)
	s.schedule(&throngv1.LogOperation{Kind: &throngv1.LogOperation_Place{Place: &throngv1.LogLayoutChange{Before: before, After: after, ScenarioRevision: s.revisionAtHead()}}})
	s.LayoutOperation = s.LastOperation
}

// AwaitsCheckpoint reports whether a checkpoint is due, or the first of the present placement is under way.
// A routine one does not count, since a world may always have one under way.
func (s *State) AwaitsCheckpoint() bool {
	last := s.Checkpoint()
	return s.CheckpointDue || s.PendingCheckpoint != nil && (last.GetEpoch() < s.Epoch || last.GetId() < s.LayoutOperation)
}

func (s *State) beginCheckpoint(e *throngv1.CheckpointManifest) {
	shards := s.ShardsOf(s.revisionAtHead())
	m := &throngv1.CheckpointManifest{
		Id: s.LastOperation + 1, Tick: s.Head(), Epoch: s.Epoch, Stamp: e.Stamp, Layout: WithShards(s.Layout, shards), Seconds: e.Seconds[:min(shards, len(e.Seconds))],
		ScenarioRevision: s.revisionAtHead(),
	}
	s.schedule(&throngv1.LogOperation{Kind: &throngv1.LogOperation_Checkpoint{Checkpoint: m}})
	s.PendingCheckpoint, s.CheckpointDue = m, false
}

// finishCheckpoint keeps two manifests and the inputs since the older, so that a recovery can fall back on it.
func (s *State) finishCheckpoint(e *throngv1.LogCheckpointResult) {
	m := proto.CloneOf(s.PendingCheckpoint)
	s.PendingCheckpoint = nil
	if e.Error != "" {
		s.FailedCheckpoint, s.CheckpointDue = e, true
		return
	}
	m.Bytes, s.FailedCheckpoint = e.Bytes, nil
	latest := s.Checkpoint()
	// A checkpoint that this epoch had to pass over is no fallback.
	s.Checkpoints = slices.DeleteFunc(s.Checkpoints, func(old *throngv1.CheckpointManifest) bool {
		return old.Epoch < s.Epoch && old.Id > s.Start.Base.GetId()
	})
	s.addSegment(cmp.Or(s.Checkpoint(), latest), m)
	s.Checkpoints = pushBounded(s.Checkpoints, m, 2)
	if len(s.Checkpoints) == 2 {
		s.dropInputs(s.Checkpoints[0].Tick)
		s.Earlier = s.earlierSince(s.Checkpoints[0])
	}
	s.Deaths = slices.DeleteFunc(s.Deaths, func(d *throngv1.LogDeath) bool { return d.Tick <= m.Tick })
}

// end takes back the ticks that were sealed beyond the last. Operations that were put after
// one of those can never happen, so a new epoch drops them. So it does the next tick of an idle peer, which cannot tell the end.
func (s *State) end(tick uint64) {
	s.Ended, s.Sealed = true, tick
	s.Runs = s.Runs[:len(s.Runs)-len(s.RunsAfter(tick))]
	s.inputBytes = s.InputBytesAfter(0)
	if n := len(s.Operations); n > 0 && s.Operations[n-1].Tick > tick || HasIdle(s.Layout) {
		s.beginEpoch(&throngv1.LogEpoch{Layout: s.Layout, Base: s.Checkpoint(), Published: &tick})
	}
}
