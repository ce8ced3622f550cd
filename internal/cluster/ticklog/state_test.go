package ticklog

import (
	"errors"
	"slices"
	"testing"

	"google.golang.org/protobuf/proto"

	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

// script applies entries to a started world with one peer, whose boot is 1.
type script struct {
	*State
	t *testing.T
}

var onePeer = &throngv1.ClusterLayout{Peers: []*throngv1.ClusterPeer{{Name: "n1", Id: "a", Boot: 1}}, Owners: []uint32{0}}

func started(t *testing.T) *script {
	s := &script{New(), t}
	s.apply(&throngv1.LogEntry{Kind: &throngv1.LogEntry_Found{Found: &throngv1.LogFound{ClusterId: "c", Scenario: []byte("s")}}})
	s.apply(&throngv1.LogEntry{Kind: &throngv1.LogEntry_Epoch{Epoch: &throngv1.LogEpoch{Layout: onePeer}}})
	return s
}

func (s *script) apply(e *throngv1.LogEntry) []Fate {
	e.Revision = s.Revision
	fates, err := s.Apply(s.Index+1, e, 1)
	if err != nil {
		s.t.Fatal(err)
	}
	return fates
}

func (s *script) seal(through, first uint64, subs ...*throngv1.LogSubmission) []Fate {
	for _, sub := range subs {
		sub.Input = &throngv1.Input{}
	}
	batch := &throngv1.SubmissionBatch{Origin: 1, First: first, Submissions: subs}
	return s.apply(&throngv1.LogEntry{Kind: &throngv1.LogEntry_Seal{Seal: &throngv1.LogSeal{Through: through, Batches: []*throngv1.SubmissionBatch{batch}}}})
}

func (s *script) command(number uint64, c *throngv1.LogCommand) {
	c.Origin, c.Number = 1, number
	s.apply(&throngv1.LogEntry{Kind: &throngv1.LogEntry_Command{Command: c}})
}

func (s *script) checkpoint() {
	s.apply(&throngv1.LogEntry{Kind: &throngv1.LogEntry_BeginCheckpoint{BeginCheckpoint: &throngv1.CheckpointManifest{}}})
	s.apply(&throngv1.LogEntry{Kind: &throngv1.LogEntry_FinishCheckpoint{FinishCheckpoint: &throngv1.LogCheckpointResult{}}})
}

// reload is what happens to a node whose Raft has trimmed every entry.
func (s *script) reload() {
	data, _ := proto.Marshal(s.Snapshot())
	var snapshot throngv1.LogState
	err := proto.Unmarshal(data, &snapshot)
	if err == nil {
		s.State, err = Restore(&snapshot)
	}
	if err != nil {
		s.t.Fatal(err)
	}
}

type sub = throngv1.LogSubmission

func TestAnOriginsInputsGoInOnceAndInOrder(t *testing.T) {
	s := started(t)
	s.seal(1, 1, &sub{}, &sub{})
	resent, gapped := s.seal(2, 2, &sub{}, &sub{}), s.seal(3, 5, &sub{})
	if !slices.Equal(resent, []Fate{{Number: 3, Tick: 2}}) || len(gapped) > 0 || len(s.Inputs(1)) != 2 || len(s.Inputs(2)) != 1 {
		t.Errorf("the fates are %v and %v", resent, gapped)
	}
}

func TestARepeatNamesTheFirstEvenAfterASnapshot(t *testing.T) {
	s := started(t)
	s.seal(1, 1, &sub{Key: "k"}, &sub{Client: "c", Sequence: 6})
	s.reload()
	got := s.seal(2, 3, &sub{Client: "c", Sequence: 6}, &sub{Key: "k"}, &sub{Client: "c", Sequence: 5})
	if want := []Fate{{Number: 3, Tick: 1, Index: 1}, {Number: 4, Tick: 1}, {Number: 5, Tick: 2}}; !slices.Equal(got, want) {
		t.Errorf("the fates are %v", got)
	}
	if fate, ok := s.Locate(1, 5, &sub{}); !ok || fate != got[2] {
		t.Errorf("input 5 is located at %v", fate)
	}
}

func TestASequenceThatIsTooOldIsNeverAppliedAgain(t *testing.T) {
	s := started(t)
	subs := make([]*sub, RepeatWindow+1)
	for i := range subs {
		subs[i] = &sub{Client: "c", Sequence: uint64(i)}
	}
	s.seal(1, 1, subs...)
	if got := s.seal(2, RepeatWindow+2, &sub{Client: "c"}); !got[0].Forgotten || len(s.Inputs(2)) > 0 || len(s.Repeats) != RepeatWindow {
		t.Errorf("the fate is %v", got)
	}
}

func TestTheStateKeepsTwoManifestsAndTheInputsSinceTheOlder(t *testing.T) {
	s := started(t)
	for tick := uint64(1); tick <= 4; tick++ {
		s.seal(tick, tick, &sub{})
		if tick < 4 {
			s.checkpoint()
		}
	}
	s.reload()
	base, ok := s.Fallback()
	if !ok || base.Tick != 2 || s.Checkpoint().Tick != 3 || len(s.Inputs(2)) != 0 || len(s.Inputs(3)) != 1 || len(s.Inputs(4)) != 1 {
		t.Errorf("the state is %v", s.LogState)
	}
	if obsolete := s.Obsolete(); !obsolete(1) || obsolete(base.Id) || obsolete(s.LastOperation+1) || string(s.Scenario) != "s" {
		t.Errorf("the state is %v", s.LogState)
	}
}

func TestASnapshotIsLeftAloneByLaterEntries(t *testing.T) {
	s := started(t)
	s.seal(1, 1, &sub{Key: "k"})
	snapshot := s.Snapshot()
	want := proto.Clone(snapshot)
	for tick := uint64(2); tick < 5; tick++ {
		s.seal(tick, tick, &sub{})
		s.checkpoint()
	}
	if !proto.Equal(snapshot, want) {
		t.Error("it has changed")
	}
}

func TestASealNeverPassesAStepAndACommandCountsOnce(t *testing.T) {
	s := started(t)
	for range 2 {
		s.command(1, &throngv1.LogCommand{Kind: &throngv1.LogCommand_Step{Step: 3}})
	}
	s.seal(10, 1)
	if fates := s.seal(11, 1, &sub{}); s.Sealed != 3 || fates[0].Tick != 4 {
		t.Errorf("tick %d is sealed, and the fates are %v", s.Sealed, fates)
	}
}

func TestADecisionOnAnOlderStateIsVoid(t *testing.T) {
	s := started(t)
	stale := &throngv1.LogEntry{Revision: s.Revision - 1, Kind: &throngv1.LogEntry_Epoch{Epoch: &throngv1.LogEpoch{Layout: onePeer}}}
	if _, err := s.Apply(s.Index+1, stale, 1); err != nil || s.Epoch != 1 {
		t.Errorf("the epoch is %d (%v)", s.Epoch, err)
	}
}

func TestTheEndTakesBackLaterTicksAndTheirOperations(t *testing.T) {
	s := started(t)
	s.seal(5, 1)
	s.seal(9, 1, &sub{})
	s.command(1, &throngv1.LogCommand{Kind: &throngv1.LogCommand_Ask{Ask: &throngv1.LogQuestion{}}})
	s.apply(&throngv1.LogEntry{Kind: &throngv1.LogEntry_End{End: 4}})
	if s.Head() != 4 || len(s.Operations) > 0 || len(s.Runs) > 0 || s.Epoch != 2 || s.History != 1 {
		t.Errorf("the state is %v", s.LogState)
	}
}

func TestANewerFormatIsRefused(t *testing.T) {
	_, entry := New().Apply(1, &throngv1.LogEntry{Version: Version + 1}, 0)
	_, snapshot := Restore(&throngv1.LogState{Version: Version + 1})
	if !errors.Is(entry, ErrNewerFormat) || !errors.Is(snapshot, ErrNewerFormat) {
		t.Error(entry, snapshot)
	}
}
