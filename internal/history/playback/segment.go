package playback

import (
	"slices"
	"sort"

	"github.com/throng-sim/throng/internal/cluster/ticklog"
	"github.com/throng-sim/throng/internal/history/archive"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

// segment is one of a source, with its log. It never changes.
type segment struct {
	archive.Segment
	index int
	log   *throngv1.BackupHeader
	// otherSchema is set if the build that ran it had another schema than this one.
	otherSchema bool
}

// revision is the one at which the segment starts.
func (s *segment) revision() uint64 { return max(s.log.Checkpoint.ScenarioRevision, 1) }

// earlier returns a revision that another replaces within the segment, or nil.
func (s *segment) earlier(number uint64) *throngv1.EarlierRevision {
	for _, e := range s.log.Earlier {
		if e.Number == number {
			return e
		}
	}
	return nil
}

// endsBy reports whether another revision has taken the place of one at the boundary after a tick.
func (s *segment) endsBy(number, tick uint64) bool {
	e := s.earlier(number)
	return e != nil && e.Until <= tick
}

// revisionIn is the revision under which a tick ran.
func (s *segment) revisionIn(tick uint64) uint64 {
	number := s.revision()
	for s.endsBy(number, tick-1) {
		number++
	}
	return number
}

func (s *segment) scenario(number uint64) []byte {
	if e := s.earlier(number); e != nil {
		return e.Scenario
	}
	return s.log.Scenario
}

// builds names those that ran the segment. A backup of the first release names only the one that wrote it.
func (s *segment) builds() []string {
	if len(s.log.Builds) == 0 && s.log.Build != "" {
		return []string{s.log.Build}
	}
	return s.log.Builds
}

// follows reports whether the same code went on from the segment before, with nothing rewritten.
func (s *segment) follows(before *segment) bool {
	return s.Continues && s.log.History == before.log.History && s.log.Schema == before.log.Schema && slices.Equal(s.builds(), before.builds())
}

func (s *segment) disabled(tick uint64) []string {
	log := ticklog.State{LogState: &throngv1.LogState{Switches: s.log.Switches}}
	return log.Disabled(tick)
}

// runsFrom returns the inputs of a tick and of all after it.
func (s *segment) runsFrom(tick uint64) []*throngv1.InputRun {
	runs := s.log.Runs
	return runs[sort.Search(len(runs), func(i int) bool { return runs[i].Tick >= tick }):]
}

// inputs returns those of a tick, for a program with a packing. Any that were packed in another way come with their layouts.
func (s *segment) inputs(tick, packing uint64) (inputs []*throngv1.Input) {
	for _, run := range s.runsFrom(tick) {
		if run.Tick != tick {
			break
		}
		id, layouts := s.packingOf(run)
		if id == 0 || id == packing {
			inputs = append(inputs, run.Inputs...)
			continue
		}
		for _, in := range run.Inputs {
			inputs = append(inputs, ticklog.WithLayouts(in, layouts))
		}
	}
	return inputs
}

// packingOf returns how a run is packed. The ID is zero if the log does not say, and the layouts are nil if it has lost them.
func (s *segment) packingOf(run *throngv1.InputRun) (id uint64, layouts *throngv1.InputPacking) {
	for _, p := range slices.Backward(s.log.Packings) {
		if run.Packing == 0 || run.Packing == p.Id {
			return p.Id, p
		}
	}
	return run.Packing, nil
}
