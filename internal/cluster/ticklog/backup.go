package ticklog

import (
	"fmt"
	"slices"
	"time"

	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

// BackupHeader describes a backup of a checkpoint and the log since.
func (s *State) BackupHeader(m *throngv1.CheckpointManifest, id uint64, now time.Time) *throngv1.BackupHeader {
	h := s.describe(m, id)
	h.CreatedUnix, h.Halt = now.Unix(), s.Halt
	s.addPackings(h)
	return h
}

// describe gives the log after a checkpoint, in lists of its own.
func (s *State) describe(m *throngv1.CheckpointManifest, id uint64) *throngv1.BackupHeader {
	h := &throngv1.BackupHeader{
		Id: fmt.Sprintf("%016x", id), ClusterId: s.ClusterId, History: s.History,
		Simulation: s.ParsedSchema().Simulation, Schema: s.ParsedSchema().Fingerprint(),
		Scenario: s.Scenario, Shards: uint32(s.ShardsOf(m.ScenarioRevision)),
		Checkpoint: withoutHolders(m), Lineage: s.Lineage, Earlier: s.earlierSince(m),
		Sealed: s.Sealed, Runs: slices.Clone(s.RunsAfter(m.Tick)), Switches: slices.Clone(s.Switches), Ended: s.Ended,
		Digests: slices.Clone(digestsAfter(s.Digests, m.Tick)),
	}
	for _, b := range s.Builds {
		if b.Until == nil || *b.Until > m.Tick {
			h.Build, h.Builds = b.Build, append(h.Builds, b.Build)
		}
	}
	return h
}

// withoutHolders returns a manifest as a backup has it.
func withoutHolders(m *throngv1.CheckpointManifest) *throngv1.CheckpointManifest {
	return &throngv1.CheckpointManifest{Id: m.Id, Tick: m.Tick, Stamp: m.Stamp, Bytes: m.Bytes, ScenarioRevision: m.ScenarioRevision}
}
