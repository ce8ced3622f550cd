package shard_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/throng-sim/throng/internal/contract"
	"github.com/throng-sim/throng/internal/host"
	"github.com/throng-sim/throng/internal/scenario"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
	"github.com/throng-sim/throng/shard"
)

func TestInputsOfAnotherSchemaAreConvertedOrRejected(t *testing.T) {
	build := func(sim *shard.Simulation) contract.Program {
		s, err := scenario.Parse("s.yaml", nil, scenario.Options{Defaults: map[string]string{"repack": ""}})
		if err != nil {
			t.Fatal(err)
		}
		program, err := contract.Unwrap(sim).Build(s)
		if err != nil {
			t.Fatal(err)
		}
		return program
	}
	old, next := shard.NewSimulation("repack"), shard.NewSimulation("repack")
	for _, name := range []string{"heal", "rename", "gone"} {
		shard.Input(old, name, func(*shard.Call[oldValue]) error { return nil })
	}
	shard.Fragment[oldValue](old, "hp")
	shard.Signal[oldValue](old, "hit")
	var healed []newValue
	shard.Input(next, "heal", func(call *shard.Call[newValue]) error {
		healed = append(healed, call.Value)
		return nil
	})
	shard.Input(next, "rename", func(*shard.Call[textValue]) error { return nil })
	shard.Fragment[newValue](next, "health", shard.Was("hp"))
	shard.Metric(next, "health", shard.Sum, func(v *newValue) int64 { return int64(v.Current) })
	shard.Signal[newValue](next, "hit", shard.Migrate(func([]byte) (newValue, error) { return newValue{}, errors.New("too hard") }))

	seven := []byte{7, 0, 1}
	call := func(name string) *throngv1.Input {
		return &throngv1.Input{Kind: &throngv1.Input_World{World: &throngv1.WorldInput{Name: name, Payload: seven}}}
	}
	inputs := []*throngv1.Input{
		call("heal"),
		{Kind: &throngv1.Input_Spawn{Spawn: &throngv1.SpawnInput{Fragments: []*throngv1.FragmentValue{{Name: "hp", Payload: seven}}}}},
		call("rename"), call("gone"), call("never"),
		{Kind: &throngv1.Input_Signal{Signal: &throngv1.SignalInput{Name: "hit", Key: "k", Payload: seven}}},
	}
	layouts := build(old).Schema().Packing().Layouts
	for _, in := range inputs {
		in.Layouts = [][]byte{layouts[contract.PackedValues(in)[0].Key()]}
	}
	world, err := host.NewLocal(build(next), 1, host.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer world.Close()
	outcome, err := world.Step(inputs...)
	if err != nil {
		t.Fatal(err)
	}
	reasons := make([]string, len(inputs))
	for _, result := range outcome.Results {
		reasons[result.Index] = result.Error
	}
	for i, want := range []string{"", "", "hp", "no such type", "does not know that schema", "too hard"} {
		if !strings.Contains(reasons[i], want) || want == "" != (reasons[i] == "") {
			t.Errorf("input %d gave %q, want %q", i, reasons[i], want)
		}
	}
	report, err := world.Report(false)
	if err != nil || len(healed) != 1 || healed[0] != (newValue{2.5, 7}) || report.Stats["health"] != int64(7) {
		t.Errorf("the handler got %v, and the stats are %v (%v)", healed, report.Stats, err)
	}
	if inputs[1].GetSpawn().Fragments[0].Name != "hp" {
		t.Error("the log's input was changed")
	}
}
