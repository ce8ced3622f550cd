package ticklog

import (
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

// In a world with an archive, each checkpoint cuts the log since the one before into a segment. The
// state keeps that until an entry says that the archive has it. So any node can write the archive,
// and every node would write the same.

const (
	// These bound the segments that wait. One that does not fit is a gap. Those before it are
	// kept rather than those after, because only they follow a checkpoint that the archive has.
	maxWaiting      = 4096
	maxWaitingBytes = 128 << 20

	maxGaps = 16
)

// ArchiveLacks reports whether the world has an archive that lacks a segment, or a checkpoint that is meant for it.
func (s *State) ArchiveLacks() bool {
	lacks := func(m *throngv1.CheckpointManifest) bool {
		return !m.Interim && s.Archive.Written.GetCheckpoint() < m.Id
	}
	return s.Archive != nil && (len(s.Archive.Waiting) > 0 || slices.ContainsFunc(s.Checkpoints, lacks))
}

// WaitingBytes is the size of the segments that wait for the archive.
func (s *State) WaitingBytes() uint64 { return s.waitingBytes }

func (s *State) noteArchive(e *throngv1.LogTrim) {
	switch {
	case e.Archiving == nil:
	case !*e.Archiving:
		s.Archive = nil
	case s.Archive == nil:
		// It begins with the latest checkpoint, since no segment leads on from the one before.
		s.Archive = &throngv1.LogArchive{Written: &throngv1.ArchiveProgress{Checkpoint: max(s.Checkpoint().GetId(), 1) - 1}}
	}
	if a := s.Archive; a != nil && e.Archived != nil {
		a.Written = Furthest(a.Written, e.Archived)
		for len(a.Waiting) > 0 && a.Waiting[0].Until.Id <= a.Written.Segment {
			if len(a.Waiting) > 1 && a.Waiting[1].Scenario == nil {
				a.Waiting[1] = WithScenario(a.Waiting[1], a.Waiting[0].Scenario)
			}
			a.Waiting[0], a.Waiting = nil, a.Waiting[1:]
		}
	}
	s.countWaiting()
}

// Furthest joins two reports on an archive, either of which may be nil, into a new one without an error.
func Furthest(a, b *throngv1.ArchiveProgress) *throngv1.ArchiveProgress {
	if a.GetCheckpoint() < b.GetCheckpoint() {
		a, b = b, a
	}
	return &throngv1.ArchiveProgress{Segment: max(a.GetSegment(), b.GetSegment()), Checkpoint: a.GetCheckpoint(), Tick: a.GetTick()}
}

// WithScenario returns a copy of a waiting segment that has a scenario, since snapshots share the segment. The copy shares the bulk.
func WithScenario(h *throngv1.BackupHeader, scenario []byte) *throngv1.BackupHeader {
	return &throngv1.BackupHeader{
		Id: h.Id, ClusterId: h.ClusterId, Simulation: h.Simulation, Build: h.Build, Builds: h.Builds, Schema: h.Schema, History: h.History,
		Scenario: scenario, Lineage: h.Lineage, Earlier: h.Earlier, Shards: h.Shards, Checkpoint: h.Checkpoint, Until: h.Until,
		Sealed: h.Sealed, Runs: h.Runs, Packings: h.Packings, Switches: h.Switches, Digests: h.Digests, Ended: h.Ended,
	}
}

// addSegment queues the log between two checkpoints. The first may be nil.
func (s *State) addSegment(from, until *throngv1.CheckpointManifest) {
	a := s.Archive
	if a == nil || from == nil || from.Tick > until.Tick {
		return
	}
	h := s.headerUntil(from, until)
	h.Until = withoutHolders(until)
	n := len(a.Waiting)
	if n > 0 && NumberOf(a.Waiting[n-1].Lineage) == NumberOf(h.Lineage) {
		h.Scenario = nil // A snapshot would repeat it for each segment.
	}
	if n == 0 || n < maxWaiting && s.waitingBytes+segmentBytes(h) <= maxWaitingBytes {
		a.Waiting, s.waitingBytes = append(a.Waiting, h), s.waitingBytes+segmentBytes(h)
		return
	}
	a.LostTicks += until.Tick - from.Tick
	gap := &throngv1.TickRange{First: min(from.Tick+1, until.Tick), Last: until.Tick}
	if n := len(a.Gaps); n > 0 && a.Gaps[n-1].Last == from.Tick {
		gap.First, a.Gaps = a.Gaps[n-1].First, a.Gaps[:n-1]
	}
	a.Gaps = pushBounded(a.Gaps, gap, maxGaps)
}

// CheckpointHeader describes a backup of a checkpoint alone. If no tick has followed, it has the inputs that wait, and the halt.
func (s *State) CheckpointHeader(m *throngv1.CheckpointManifest, now time.Time) *throngv1.BackupHeader {
	h := s.BackupHeader(m, m.Stamp, now)
	if m.Tick < s.Head() {
		h = s.headerUntil(m, m)
		h.CreatedUnix = now.Unix()
	}
	return h
}

// headerUntil is like BackupHeader, but ends at the tick and the revision of a checkpoint.
func (s *State) headerUntil(from, until *throngv1.CheckpointManifest) *throngv1.BackupHeader {
	h := s.describe(from, until.Stamp)
	h.Sealed, h.Ended = until.Tick, s.Ended && until.Tick == s.Sealed
	h.Runs = slices.DeleteFunc(h.Runs, func(run *throngv1.InputRun) bool { return run.Tick > until.Tick })
	h.Switches = slices.DeleteFunc(h.Switches, func(sw *throngv1.ProcessorSwitch) bool { return sw.Tick > until.Tick })
	h.Digests = digestsThrough(h.Digests, until.Tick)
	if revision := max(until.ScenarioRevision, 1); revision < s.LatestRevision() {
		h.Scenario, h.Lineage = s.ScenarioOf(revision), &throngv1.RevisionLineage{Number: revision, Digests: s.Lineage.Digests}
		h.Earlier = slices.DeleteFunc(h.Earlier, func(e *throngv1.EarlierRevision) bool { return e.Number >= revision })
	}
	s.addPackings(h)
	return h
}

func (s *State) countWaiting() {
	s.waitingBytes = 0
	for _, h := range s.Archive.GetWaiting() {
		s.waitingBytes += segmentBytes(h)
	}
}

func segmentBytes(h *throngv1.BackupHeader) uint64 {
	const digestBytes = 96 // in memory
	size := uint64(len(h.Scenario) + digestBytes*len(h.Digests) + proto.Size(h.Lineage))
	for _, e := range h.Earlier {
		size += uint64(len(e.Scenario))
	}
	for _, run := range h.Runs {
		size += run.Bytes
	}
	return size
}

// snapshotArchive copies the lists, and shares what is in them.
func snapshotArchive(a *throngv1.LogArchive) *throngv1.LogArchive {
	if a == nil {
		return nil
	}
	return &throngv1.LogArchive{Written: a.Written, Waiting: slices.Clone(a.Waiting), Gaps: slices.Clone(a.Gaps), LostTicks: a.LostTicks}
}
