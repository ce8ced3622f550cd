package ticklog

import (
	"encoding/json"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/throng-sim/throng/internal/contract"
	"github.com/throng-sim/throng/internal/packed"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

func schemaWith[T any](t *testing.T) (text []byte, packing uint64) {
	layout, err := packed.Of(reflect.TypeFor[struct{ Coins T }]())
	if err != nil {
		t.Fatal(err)
	}
	schema := &contract.Schema{Inputs: []contract.Message{{Name: "earn", Type: layout}}}
	if text, err = json.Marshal(schema); err != nil {
		t.Fatal(err)
	}
	return text, schema.Packing().Id
}

func (s *script) epoch(e *throngv1.LogEpoch) {
	e.Layout = onePeer
	s.apply(&throngv1.LogEntry{Kind: &throngv1.LogEntry_Epoch{Epoch: e}})
}

// earn adds an input for each packing to the first unsealed tick.
func (s *script) earn(packings ...uint64) {
	batch := &throngv1.SubmissionBatch{Origin: 1, First: s.Origin(1).GetInputs() + 1}
	for _, packing := range packings {
		input := &throngv1.Input{Kind: &throngv1.Input_World{World: &throngv1.WorldInput{Name: "earn"}}}
		batch.Submissions = append(batch.Submissions, &throngv1.LogSubmission{Input: input, Packing: packing})
	}
	s.apply(&throngv1.LogEntry{Kind: &throngv1.LogEntry_Seal{Seal: &throngv1.LogSeal{Batches: []*throngv1.SubmissionBatch{batch}}}})
}

// expectLayouts checks by which type each input of tick 1 says that it was packed.
func (s *script) expectLayouts(want ...string) {
	s.t.Helper()
	var got []string
	for _, in := range s.Inputs(1) {
		var layout packed.Type
		switch {
		case len(in.Layouts) == 0:
			got = append(got, "present")
		case json.Unmarshal(in.Layouts[0], &layout) != nil:
			got = append(got, "unknown")
		default:
			got = append(got, layout.Fields[0].Type.String())
		}
	}
	if !slices.Equal(got, want) {
		s.t.Errorf("got %v, want %v", got, want)
	}
}

func TestInputsOfAnotherSchemaComeWithTheirLayouts(t *testing.T) {
	narrow, narrowID := schemaWith[uint8](t)
	wide, wideID := schemaWith[uint32](t)
	s := started(t)
	s.epoch(&throngv1.LogEpoch{Schema: narrow})
	s.checkpoint()
	s.earn(0, narrowID)
	s.expectLayouts("present", "present")
	restore := func(schema []byte) *script {
		restored := &script{New(), t}
		header := s.BackupHeader(s.Checkpoint(), 1, time.Time{})
		restored.apply(&throngv1.LogEntry{Kind: &throngv1.LogEntry_Found{Found: &throngv1.LogFound{ClusterId: "d", Backup: header}}})
		restored.epoch(&throngv1.LogEpoch{Schema: schema})
		return restored
	}
	restore(narrow).expectLayouts("present", "present")
	restore(wide).expectLayouts("uint8", "uint8")

	s.epoch(&throngv1.LogEpoch{Schema: wide, Migrates: true, Base: s.Checkpoint()})
	s.earn(narrowID, wideID, 0, narrowID, 12345)
	s.reload()
	for _, s := range []*script{s, restore(wide)} {
		s.expectLayouts("uint8", "uint8", "uint8", "present", "present", "uint8", "unknown")
	}
	s.epoch(&throngv1.LogEpoch{Schema: narrow, Migrates: true, Base: s.Checkpoint()})
	s.expectLayouts("present", "present", "present", "uint32", "uint32", "present", "unknown")
}

func TestThePackingsIDIsThatOfStoredLogs(t *testing.T) {
	if _, id := schemaWith[uint8](t); id != 0x1aa40cdb9a674d5d {
		t.Errorf("it is %#x", id)
	}
}
