package inquiry

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/throng-sim/throng/internal/base/suggest"
	"github.com/throng-sim/throng/internal/contract"
	"github.com/throng-sim/throng/internal/history/playback"
	"github.com/throng-sim/throng/internal/packed"
	pb "github.com/throng-sim/throng/proto/throng/v1"
)

// inputKind has a field for each kind of input.
var inputKind = new(pb.Input).ProtoReflect().Descriptor().Oneofs().ByName("kind")

func listInputs(ctx context.Context, history *playback.Reader, r *pb.ListInputsRequest) (*pb.ListInputsResponse, error) {
	ticks, err := rangeOf(history, r.From, r.To)
	if err != nil {
		return nil, err
	}
	room, err := newQuota(r.Limit)
	if err != nil {
		return nil, err
	}
	response, logged := &pb.ListInputsResponse{Range: ticks}, map[string]bool{}
	err = history.Inputs(ctx, ticks.From, ticks.To, func(tick uint64, index int, in *pb.Input) bool {
		listed := nameInput(in)
		logged[listed.Name] = true
		if tick == r.GetFrom() && index < int(r.FromIndex) || !matches(r, in, listed) {
			return true
		}
		if room.full() {
			ticks.To, ticks.More = response.Inputs[len(response.Inputs)-1].Tick, true
			return false
		}
		listed.Tick, listed.Index, listed.Value = tick, uint32(index), valueOf(in)
		response.Inputs = append(response.Inputs, listed)
		room.take(listed)
		return true
	})
	if err == nil && r.Name != "" && len(response.Inputs) == 0 && !logged[r.Name] {
		err = checkName(ctx, history, r.Name, ticks.To, slices.Collect(maps.Keys(logged)))
	}
	// The log is the same whichever build reads it.
	gaps := slices.DeleteFunc(history.Caveats(ticks.From, ticks.To), func(c *pb.HistoryCaveat) bool { return c.Kind != playback.Gap })
	ticks.Caveats = append(gapBefore(history, ticks.From), gaps...)
	return response, err
}

// checkName refuses a name that is no kind of input, and that neither the schema of a tick nor the list of known ones has.
func checkName(ctx context.Context, history *playback.Reader, name string, tick uint64, known []string) error {
	schema, err := history.Schema(ctx, tick)
	if err != nil {
		return err
	}
	for _, m := range slices.Concat(schema.Inputs, schema.PlayerInputs, schema.Signals) {
		known = append(known, m.Name)
	}
	for _, t := range schema.Templates {
		known = append(known, t.Name)
	}
	known = append(known, "split", "merge")
	kinds := inputKind.Fields()
	for i := range kinds.Len() {
		known = append(known, string(kinds.Get(i).Name()))
	}
	if slices.Contains(known, name) {
		return nil
	}
	known = slices.DeleteFunc(known, func(name string) bool { return name == "" })
	return fmt.Errorf("no input has the name or kind %.64q; %s", name, suggest.Hint(name, known))
}

func matches(r *pb.ListInputsRequest, in *pb.Input, named *pb.RecordedInput) bool {
	if r.Name != "" && r.Name != named.Name && r.Name != named.Kind {
		return false
	}
	present := func(p *pb.PlayerConnection) bool { return p.Key == r.Player }
	return r.Player == "" || r.Player == named.Key || slices.ContainsFunc(in.GetPresence().GetPlayers(), present)
}

// nameInput says what an input is and whom it concerns, and leaves its place and its value out.
func nameInput(in *pb.Input) *pb.RecordedInput {
	named := &pb.RecordedInput{Kind: "unknown"}
	if field := in.ProtoReflect().WhichOneof(inputKind); field != nil {
		named.Kind = string(field.Name())
	}
	if cut := in.GetCut(); cut != nil {
		named.Name = "split"
		if cut.Merge {
			named.Name = "merge"
		}
		return named
	}
	// An input has one kind, so all but one of each sum are zero.
	named.Name = in.GetWorld().GetName() + in.GetPlayer().GetName() + in.GetSignal().GetName() + in.GetSpawn().GetTemplate()
	named.Key = in.GetPlayer().GetKey() + in.GetSignal().GetKey() + in.GetSpawn().GetKey() +
		in.GetJoin().GetKey() + in.GetAttach().GetPlayer().GetKey() + in.GetLeave().GetKey()
	named.Entity = in.GetSignal().GetEntity() + in.GetSet().GetEntity() + in.GetDestroy().GetEntity()
	return named
}

// valueOf gives what an input carries, as JSON, by the layouts that come with it.
func valueOf(in *pb.Input) string {
	payloads := map[string]json.RawMessage{}
	for i, value := range contract.PackedValues(in) {
		payload := decode(in.Layouts[min(i, len(in.Layouts)-1)], *value.Data)
		if value.Sort != contract.SortFragment {
			return string(payload)
		}
		payloads[*value.Name] = payload
	}
	var value any = payloads
	switch kind := in.Kind.(type) {
	case *pb.Input_Join:
		value = map[string]any{"data": string(kind.Join.Data), "resume_only": kind.Join.ResumeOnly}
	case *pb.Input_Leave:
		value = map[string]any{"kick": kind.Leave.Kick}
	case *pb.Input_Presence:
		value = map[string]any{"players": len(kind.Presence.Players)}
	case *pb.Input_Cut:
		value = map[string]any{"shard": kind.Cut.Shard}
	case *pb.Input_OutboxAck:
		value = map[string]any{"tick": kind.OutboxAck.Tick, "shard": kind.OutboxAck.Shard, "sequence": kind.OutboxAck.Sequence}
	}
	text, _ := json.Marshal(value) // All of these marshal.
	return string(text)
}

// decode shows a payload that does not fit its layout as a text of its bytes.
func decode(layout, payload []byte) []byte {
	t := &packed.Type{}
	if json.Unmarshal(layout, t) == nil {
		if whole, err := contract.CheckPayload(t, contract.Payload{Packed: payload}); err == nil {
			return t.AppendJSON(nil, whole)
		}
	}
	return fmt.Appendf(nil, `"unreadable: %x"`, payload)
}
