package throngtest_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/internal/testing/testgame"
	"github.com/throng-sim/throng/shard"
	"github.com/throng-sim/throng/shard/space"
	"github.com/throng-sim/throng/throngtest"
)

func TestPlayersSeeWhatTheServerAllows(t *testing.T) {
	w := throngtest.New(t, testgame.New(), throngtest.Options{Set: []string{"params.entities=0"}})
	ann := w.Join("ann", []byte(`{"X": 95, "Y": 50, "Team": 1}`))
	bob := w.Join("bob", []byte(`{"X": 105, "Y": 50, "Team": 1}`))
	eve := w.Join("eve", []byte(`{"X": 110, "Y": 50, "Team": 2}`))
	far := w.Join("far", []byte(`{"X": 300, "Y": 300}`))
	ann.Send("score", testgame.Score{Points: 7})
	w.Step(1)

	for viewer, want := range map[*throngtest.Player]string{
		ann: "name orders position walk wallet", bob: "name orders position walk", eve: "name position walk",
	} {
		seen := slices.Sorted(slices.Values(viewer.Sees().Entity(uint64(ann.Entity)).Fragments()))
		if got := strings.Join(seen, " "); got != want || len(viewer.Events()) != 1 {
			t.Errorf("%s sees %q of ann and %d events, want %q and 1", viewer.Entity, got, len(viewer.Events()), want)
		}
	}
	if far.Sees().Len() != 1 || len(far.Events()) != 0 {
		t.Errorf("a far player sees %d entities and %d events", far.Sees().Len(), len(far.Events()))
	}
	records, events := throngtest.Records[testgame.Scored](w, "scored"), throngtest.Events[testgame.Scored](w, "scored")
	if len(records) != 1 || !slices.Equal(records, events) || throngtest.Global[testgame.Total](w, "total").Points != 7 {
		t.Errorf("records %v, events %v", records, events)
	}
	if w.Find("ann") != ann.Entity || w.ShardOf(ann.Entity) == w.ShardOf(bob.Entity) {
		t.Errorf("ann is %s on shard %d", w.Find("ann"), w.ShardOf(ann.Entity))
	}
	if err := w.Restart(testgame.New()); err != nil {
		t.Fatal(err)
	}
	ann.Send("move", testgame.Move{DX: 200})
	w.Step(2)
	if at := throngtest.Get[space.Position](w, ann.Entity); at.X != 295 || bob.Sees().Entity(uint64(ann.Entity)) != nil {
		t.Errorf("after a restart and a jump ann is at %v, and bob sees %d entities", at, bob.Sees().Len())
	}
	w.AssertDeterministic()
}

// recorder notes errors in place of failing.
type recorder struct {
	testing.TB
	errors []string
}

func (r *recorder) Errorf(format string, args ...any) {
	r.errors = append(r.errors, fmt.Sprintf(format, args...))
}

func TestAssertDeterministicCatchesCapturedState(t *testing.T) {
	type Count struct{ N int64 }
	sim := shard.NewSimulation("leaky")
	shard.Resource[Count](sim, "count")
	sim.Processor("count", func(p *ecs.Processor) {
		count, captured := ecs.WriteResource[Count](p), int64(0)
		p.Run(func(ctx *ecs.Context) {
			captured++
			count.Get(ctx).N = captured
		})
	})
	r := &recorder{TB: t}
	w := throngtest.New(r, sim, throngtest.Options{})
	w.Step(5)
	w.AssertDeterministic()
	if throngtest.Resources[Count](w)[0].N != 5 || len(r.errors) != 1 || !strings.Contains(r.errors[0], "not deterministic") {
		t.Fatalf("count %v, errors %q", throngtest.Resources[Count](w), r.errors)
	}
}

func TestAnInputMayBeJSON(t *testing.T) {
	w := throngtest.New(t, testgame.New(), throngtest.Options{Set: []string{"params.entities=0"}})
	w.Join("ann", []byte(`{}`)).Send("score", json.RawMessage(`{"points": 3}`))
	w.Step(1)
	if total := throngtest.Global[testgame.Total](w, "total"); total.Points != 3 {
		t.Errorf("the total is %v", total)
	}
}
