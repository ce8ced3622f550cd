package server

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"connectrpc.com/connect"

	"github.com/throng-sim/throng/internal/contract"
	"github.com/throng-sim/throng/internal/packed"
	pb "github.com/throng-sim/throng/proto/throng/v1"
)

const maxKeyBytes = 128

func (o *operator) Apply(ctx context.Context, r *connect.Request[pb.ApplyRequest]) (*connect.Response[pb.ApplyResponse], error) {
	w, err := o.world()
	if err != nil {
		return nil, err
	}
	if len(r.Msg.IdempotencyKey) > maxKeyBytes {
		return nil, invalid("an idempotency key has at most %d bytes", maxKeyBytes)
	}
	input, err := toInput(w, r.Msg)
	if err != nil {
		return nil, err
	}
	if cut := input.GetCut(); cut != nil {
		command := "split"
		if cut.Merge {
			command = "merge"
		}
		o.audit(ctx, r.Peer(), command).Uint32("shard", cut.Shard).Msg(audited)
	}
	receipt, err := o.submit(ctx, contract.Submission{Input: input, Key: r.Msg.IdempotencyKey, Schema: w.Schema()})
	if err != nil {
		return nil, err
	}
	if reason := receipt.Result.GetError(); reason != "" {
		return nil, connect.NewError(connect.CodeFailedPrecondition, fmt.Errorf("rejected in tick %d: %s", receipt.Tick, reason))
	}
	return respond(&pb.ApplyResponse{Tick: receipt.Tick, Pending: receipt.Pending, Entity: receipt.Result.GetEntity()}, nil)
}

func (o *operator) submit(ctx context.Context, s contract.Submission) (contract.Receipt, error) {
	var receipt contract.Receipt
	done := make(chan error, 1)
	err := o.node.Submit(s, func(r contract.Receipt, err error) {
		receipt = r
		done <- err
	})
	if err != nil {
		return contract.Receipt{}, err
	}
	select {
	case err := <-done:
		return receipt, err
	case <-ctx.Done():
		return contract.Receipt{}, ctx.Err()
	}
}

// toInput checks a request against the program, so that nothing malformed reaches the log.
func toInput(w contract.Program, r *pb.ApplyRequest) (*pb.Input, error) {
	schema := w.Schema()
	switch kind := r.Kind.(type) {
	case *pb.ApplyRequest_Input:
		payload, err := packMessage("input", kind.Input.GetName(), kind.Input.GetPayload(), schema.Inputs)
		return &pb.Input{Kind: &pb.Input_World{World: &pb.WorldInput{Name: kind.Input.GetName(), Payload: payload}}}, err
	case *pb.ApplyRequest_Signal:
		s := kind.Signal
		signal := &pb.SignalInput{Name: s.GetName(), Entity: s.GetTarget().GetId(), Key: s.GetTarget().GetKey(), Delay: s.GetDelay()}
		err := contract.CheckSignal(signal)
		if err != nil {
			return nil, invalid("%w", err)
		}
		signal.Payload, err = packMessage("signal", s.Name, s.Payload, schema.Signals)
		return &pb.Input{Kind: &pb.Input_Signal{Signal: signal}}, err
	case *pb.ApplyRequest_Spawn:
		spawn, err := toSpawn(schema, kind.Spawn)
		return &pb.Input{Kind: &pb.Input_Spawn{Spawn: spawn}}, err
	case *pb.ApplyRequest_Destroy:
		if kind.Destroy == 0 {
			return nil, invalid("0 is not an entity")
		}
		return &pb.Input{Kind: &pb.Input_Destroy{Destroy: &pb.DestroyInput{Entity: kind.Destroy}}}, nil
	case *pb.ApplyRequest_Split:
		return toCut(w, &pb.CutInput{Shard: kind.Split})
	case *pb.ApplyRequest_Merge:
		return toCut(w, &pb.CutInput{Shard: kind.Merge, Merge: true})
	}
	return nil, invalid("the request needs one of input, signal, spawn, destroy, split and merge")
}

// toCut leaves the map to the shards, which know it as of the input's tick. What the scenario rules out is
// refused here, because a paused world gives no verdict, and a node of the first release knows no such input.
func toCut(w contract.Program, cut *pb.CutInput) (*pb.Input, error) {
	shape := w.Scenario().World
	switch {
	case shape.Keyed:
		return nil, invalid("a keyed world has no territories to split or merge")
	case int64(cut.Shard) >= int64(w.Shards()):
		return nil, invalid("there is no shard %d; the world has 0 to %d", cut.Shard, w.Shards()-1)
	case w.Shards() == shape.Cells():
		return nil, connect.NewError(connect.CodeFailedPrecondition, errors.New(
			"the world has no spare shard; add some with: coordinator scenario apply --set world.split.max_shards=N"))
	}
	return &pb.Input{Kind: &pb.Input_Cut{Cut: cut}}, nil
}

func checkTarget(target *pb.EntityTarget) error {
	if target.GetId() == 0 && target.GetKey() == "" {
		return invalid("name an entity, by an ID other than 0 or by its key")
	}
	return nil
}

func packMessage(noun, name, payload string, known []contract.Message) ([]byte, error) {
	_, data, err := contract.CheckInput(noun, known, name, contract.Payload{JSON: []byte(payload), IsJSON: true})
	if err != nil {
		return nil, invalid("%w", err)
	}
	return packed.Trim(data), nil
}

func toSpawn(schema *contract.Schema, r *pb.ApplySpawn) (*pb.SpawnInput, error) {
	spawn := &pb.SpawnInput{Template: r.GetTemplate(), Key: r.GetKey()}
	if spawn.Template != "" {
		if _, err := findTemplate(schema, spawn.Template); err != nil {
			return nil, err
		}
	}
	var values map[string]json.RawMessage
	if text := r.GetFragments(); text != "" {
		if err := json.Unmarshal([]byte(text), &values); err != nil {
			return nil, invalid(`the fragments must be a JSON object such as {"position": {"x": 1, "y": 2}}: %w`, err)
		}
	}
	if spawn.Template == "" && len(values) == 0 {
		return nil, invalid("a new entity needs a template or a fragment")
	}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		i, err := findFragment(schema, name)
		if err != nil {
			return nil, err
		}
		payload, err := contract.CheckPayload(schema.Elements[i].Type, contract.Payload{JSON: values[name], IsJSON: true})
		if err != nil {
			return nil, invalid("fragment %s: %w", name, err)
		}
		spawn.Fragments = append(spawn.Fragments, &pb.FragmentValue{Name: name, Payload: packed.Trim(payload)})
	}
	return spawn, nil
}

func findTemplate(schema *contract.Schema, name string) (int, error) {
	return find("template", name, schema.Templates, func(t contract.Template) string { return t.Name })
}

func findFragment(schema *contract.Schema, name string) (int, error) {
	i, err := find("fragment", name, schema.Elements, func(e contract.Element) string { return e.Name })
	if err == nil && !readable(schema.Elements[i]) {
		return 0, invalid("%q is a resource or is not plain data, so it cannot be used here", name)
	}
	return i, err
}

// readable reports whether an entity can have the element, in a form that can be shown.
func readable(e contract.Element) bool {
	return e.Kind == "tag" || e.Kind == "sparse_tag" || e.Kind != "resource" && e.Type != nil
}
