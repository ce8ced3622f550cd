package ticklog

import (
	"fmt"
	"slices"
	"time"

	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

// BackupHeader describes a backup of a checkpoint and the log since. The caller adds the simulation and the build.
func (s *State) BackupHeader(m *throngv1.CheckpointManifest, id uint64, now time.Time) *throngv1.BackupHeader {
	h := &throngv1.BackupHeader{
		Id: fmt.Sprintf("%016x", id), ClusterId: s.ClusterId, CreatedUnix: now.Unix(), History: s.History,
		Scenario: s.Scenario, Shards: uint32(len(s.Layout.GetOwners())),
		Checkpoint: withoutHolders(m), Lineage: s.Lineage, Earlier: s.earlierSince(m),
		Sealed: s.Sealed, Runs: slices.Clone(s.RunsAfter(m.Tick)), Switches: slices.Clone(s.Switches), Halt: s.Halt, Ended: s.Ended,
	}
	s.addPackings(h)
	return h
}

// withoutHolders returns a manifest as a backup has it.
func withoutHolders(m *throngv1.CheckpointManifest) *throngv1.CheckpointManifest {
	return &throngv1.CheckpointManifest{Id: m.Id, Tick: m.Tick, Stamp: m.Stamp, Bytes: m.Bytes, ScenarioRevision: m.ScenarioRevision}
}
