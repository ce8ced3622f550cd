package ticklog

import (
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

// revising gives a command as a leader of this build does, and returns its error.
func (s *script) revising(c *throngv1.LogCommand) string {
	c.Origin, c.Number = 1, s.Origin(1).GetCommand()+1
	e := &throngv1.LogEntry{Kind: &throngv1.LogEntry_Command{Command: c}}
	e.Version = VersionOf(e)
	s.apply(e)
	return s.Origin(1).Error
}

func partOf(draft uint64, index uint32, data []byte) *throngv1.LogCommand {
	return &throngv1.LogCommand{Kind: &throngv1.LogCommand_DraftPart{DraftPart: &throngv1.DraftPart{Draft: draft, Index: index, Data: data}}}
}

func TestARevisionSurvivesASnapshotAtEveryStage(t *testing.T) {
	s := started(t)
	text, _ := proto.Marshal(&throngv1.RevisionText{Scenario: []byte("second"), BaseDigest: "first"})
	s.seal(5, 1)
	for _, c := range []*throngv1.LogCommand{
		partOf(9, 0, text[:3]), partOf(9, 1, text[3:]), {Kind: &throngv1.LogCommand_Revise{Revise: &throngv1.LogRevise{Draft: 9, Base: 1}}},
	} {
		if err := s.revising(c); err != "" {
			t.Fatal(err)
		}
		s.reload()
	}
	s.seal(8, 1)
	result := &throngv1.MigrationResult{Operation: s.PendingRevision.Operation}
	s.apply(&throngv1.LogEntry{Kind: &throngv1.LogEntry_Verdict{Verdict: &throngv1.RevisionVerdict{Result: result}}})
	s.reload()
	if s.RevisionAfter(4) != 1 || s.RevisionAfter(5) != 2 || string(s.ScenarioOf(1)) != "s" || string(s.ScenarioOf(2)) != "second" || !s.CheckpointDue {
		t.Fatalf("the state is %v", s.LogState)
	}
	for _, kept := range []bool{true, false} {
		s.checkpoint()
		if _, canFallBack := s.Fallback(); (s.ScenarioOf(1) != nil) != kept || !canFallBack {
			t.Errorf("with %d checkpoints the state is %v", len(s.Checkpoints), s.LogState)
		}
	}
}

func TestADraftThatWasPushedOutIsNotContinued(t *testing.T) {
	s := started(t)
	for id := range uint64(MaxDrafts + 1) {
		s.revising(partOf(id+1, 0, []byte{1}))
	}
	if err := s.revising(partOf(1, 1, []byte{1})); !strings.Contains(err, "try again") || len(s.Drafts) != MaxDrafts {
		t.Errorf("it gave %q, with %d drafts", err, len(s.Drafts))
	}
}

func TestADraftThatAnEarlierReleaseProposesIsRefusedAsItWouldBeThere(t *testing.T) {
	s := started(t)
	before := s.Revision
	s.command(1, partOf(1, 0, []byte{1}))
	if s.Origin(1).Error != "unknown command" || s.Revision != before+1 || len(s.Drafts) > 0 || s.Version != 1 {
		t.Errorf("the state is %v", s.LogState)
	}
}
