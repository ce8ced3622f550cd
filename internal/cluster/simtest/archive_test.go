package simtest

import (
	"bytes"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/throng-sim/throng/internal/checkpoint"
	"github.com/throng-sim/throng/internal/cluster"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

// vault is the archive of a simulated cluster. It holds all that it is given to the truth.
type vault struct {
	s *sim
	// down makes every call fail.
	down bool
	// segments are by the ID of the checkpoint at which they end.
	segments    map[uint64]*throngv1.BackupHeader
	checkpoints map[uint64]uint64
	gaps        []*throngv1.TickRange
	digests     int
}

var errVaultDown = errors.New("connection refused")

// archived gives an archive to every process that starts from now on.
func (s *sim) archived() *sim {
	s.vault = &vault{s: s, segments: map[uint64]*throngv1.BackupHeader{}, checkpoints: map[uint64]uint64{}}
	return s
}

func (v *vault) AddCheckpoint(h *throngv1.BackupHeader, read func(int) ([]byte, error)) error {
	if v.down {
		return errVaultDown
	}
	m := h.Checkpoint
	for shard := range int(h.Shards) {
		file, err := read(shard)
		if err == nil {
			_, err = checkpoint.Verify(m, shard, file)
		}
		if err != nil {
			v.s.fail("the archive got no sound file of shard %d at tick %d: %v", shard, m.Tick, err)
		}
	}
	v.checkpoints[m.Id] = m.Tick
	return nil
}

func (v *vault) AddSegment(h *throngv1.BackupHeader) error {
	if v.down {
		return errVaultDown
	}
	s := v.s
	if old := v.segments[h.Until.Id]; old != nil && !proto.Equal(old, h) {
		s.fail("two writers disagree about the segment that ends at tick %d", h.Sealed)
	}
	inputs := map[uint64][]*throngv1.Input{}
	for _, run := range h.Runs {
		inputs[run.Tick] = append(inputs[run.Tick], run.Inputs...)
	}
	for tick := h.Checkpoint.Tick + 1; tick <= h.Sealed; tick++ {
		if !slices.EqualFunc(inputs[tick], s.inputs[tick], func(a, b *throngv1.Input) bool { return s.model.token(a) == s.model.token(b) }) {
			s.fail("the archive has other inputs for tick %d", tick)
		}
	}
	for _, d := range h.Digests {
		if !bytes.Equal(d.Hash, s.truth(d.Tick)[d.Shard].Hash) {
			s.fail("the archive has a wrong digest of shard %d at tick %d", d.Shard, d.Tick)
		}
	}
	from, until := max(h.Checkpoint.ScenarioRevision, 1), max(h.Until.ScenarioRevision, 1)
	if len(h.Scenario) == 0 || max(h.Lineage.GetNumber(), 1) != until || uint64(len(h.Earlier)) != until-from {
		s.fail("the segment that ends at tick %d does not lead from revision %d to %d", h.Sealed, from, until)
	}
	v.segments[h.Until.Id], v.digests = h, v.digests+len(h.Digests)
	return nil
}

func (v *vault) AddGap(_ string, gap *throngv1.TickRange) error {
	if v.down {
		return errVaultDown
	}
	v.gaps = append(v.gaps, gap)
	return nil
}

// conclude waits for the latest checkpoint, and returns the tick from which the log leads to that without a gap.
func (v *vault) conclude() (first uint64) {
	s := v.s
	s.t.Helper()
	s.until("a whole archive", func() bool { return s.log.state.Archive != nil && !s.log.state.ArchiveLacks() })
	id, first := s.log.state.Checkpoint().Id, s.log.state.Checkpoint().Tick
	if _, ok := v.checkpoints[id]; !ok {
		s.fail("the archive lacks the checkpoint of tick %d", first)
	}
	for h := v.segments[id]; h != nil; h = v.segments[h.Checkpoint.Id] {
		first = h.Checkpoint.Tick
	}
	for _, h := range v.segments {
		if h.Sealed < first && len(v.gaps) == 0 {
			s.fail("the archive has ticks up to %d, and then only those after %d", h.Sealed, first)
		}
	}
	return first
}

func archiving(t *testing.T, nodes int) *sim {
	s := newSim(t, 1, nodes, &toy{shards: 6}).archived()
	s.startAll()
	s.awaitHealth()
	return s
}

func TestAnotherNodeTakesTheArchiveOverWithoutAGap(t *testing.T) {
	s := archiving(t, 3)
	stop := s.feed()
	for _, m := range s.machines {
		s.run(3 * time.Second)
		s.kill(m)
		s.run(6 * time.Second)
		s.start(m)
		s.awaitHealth()
	}
	stop()
	s.conclude()
	if first := s.vault.conclude(); first != 0 || s.vault.digests == 0 {
		s.fail("the archive starts at tick %d, with %d digests", first, s.vault.digests)
	}
}

func TestAnArchiveThatIsDownOrSlowHoldsNoTickUp(t *testing.T) {
	for _, slow := range []bool{false, true} {
		s := archiving(t, 3)
		stop, m := s.feed(), s.machines[1]
		s.run(time.Second)
		if s.vault.down = !slow; slow {
			s.slowestBuild = 2 * time.Minute
		}
		before := m.status().Tick
		s.run(30 * time.Second)
		status := m.status()
		if status.Tick < before+295 || status.Archive.WaitingSegments < 3 || !slow && !strings.Contains(status.Detail, errVaultDown.Error()) {
			s.fail("in 30 s the world went from tick %d to %d, and its archive is %v", before, status.Tick, status.Archive)
		}
		s.vault.down, s.slowestBuild = false, 100*time.Millisecond
		stop()
		s.conclude()
		if first := s.vault.conclude(); first != 0 {
			s.fail("the archive starts at tick %d", first)
		}
		s.until("the error to go", func() bool { return m.status().Archive.Error == "" })
	}
}

func TestPastItsLimitTheLogLeavesAGapAndSaysSo(t *testing.T) {
	s := newSim(t, 1, 1, &toy{shards: 2}).archived()
	s.configure = func(_ *machine, cfg *cluster.Config) { cfg.CheckpointEvery = 100 * time.Millisecond }
	s.startAll()
	s.awaitHealth()
	m := s.machines[0]
	s.vault.down = true
	if !s.within(time.Hour, func() bool { return s.log.state.Archive.LostTicks > 20 }) {
		s.fail("the log keeps %d segments", len(s.log.state.Archive.Waiting))
	}
	s.vault.down = false
	s.until("room in the log", func() bool { return len(s.log.state.Archive.Waiting) < 2 })
	s.conclude()
	first, status := s.vault.conclude(), m.status().Archive
	if len(status.Gaps) != 1 || status.Gaps[0].Last != first || status.LostTicks != first+1-status.Gaps[0].First ||
		!proto.Equal(s.vault.gaps[len(s.vault.gaps)-1], status.Gaps[0]) {
		s.fail("the archive goes on from tick %d, with the gaps %v, and the status says %v", first, s.vault.gaps, status)
	}
}

func TestACleanStopLeavesTheLastTickInTheArchive(t *testing.T) {
	s := archiving(t, 3)
	s.slowestBuild = 2 * time.Second
	s.run(5 * time.Second)
	s.terminate(s.machines...)
	state := s.log.state
	if tick, ok := s.vault.checkpoints[state.Checkpoint().Id]; !ok || tick != state.Sealed || s.vault.segments[state.Checkpoint().Id] == nil {
		s.fail("the world stopped at tick %d, and the archive has the checkpoints %v", state.Sealed, s.vault.checkpoints)
	}
}

func TestNodesStopThoughTheArchiveIsDownAndCatchUpLater(t *testing.T) {
	s := archiving(t, 3)
	s.run(time.Second)
	s.vault.down = true
	s.run(5 * time.Second)
	s.terminate(s.machines...)
	s.vault.down = false
	s.startAll()
	s.conclude()
	if first := s.vault.conclude(); first != 0 {
		s.fail("the archive starts at tick %d", first)
	}
}
