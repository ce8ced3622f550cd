package shard

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/throng-sim/throng/internal/contract"
	"github.com/throng-sim/throng/internal/packed"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

// repack converts the inputs that were packed under another schema, by the rules for stored values.
// One that cannot be converted is marked as unreadable. The list and its inputs are left alone.
func (p *program) repack(inputs []*throngv1.Input) []*throngv1.Input {
	stale := func(in *throngv1.Input) bool { return len(in.GetLayouts()) > 0 }
	if !slices.ContainsFunc(inputs, stale) {
		return inputs
	}
	inputs = slices.Clone(inputs)
	r := repacker{program: p, types: map[string]storedType{}}
	for i, in := range inputs {
		if !stale(in) {
			continue
		}
		in = proto.CloneOf(in)
		for j, value := range contract.PackedValues(in) {
			if err := r.convert(value, in.Layouts[min(j, len(in.Layouts)-1)]); err != nil {
				in.Unreadable = fmt.Sprintf("%s %q was sent under another schema: %v", value.Sort, *value.Name, err)
				*value.Name = "" // No handler has that name.
				break
			}
		}
		inputs[i] = in
	}
	return inputs
}

// repacker remembers what has become of each old type, since a tick may have many inputs of one.
type repacker struct {
	program *program
	types   map[string]storedType
}

func (r *repacker) convert(value contract.PackedValue, layout []byte) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("its Migrate function panicked: %v", cause)
		}
	}()
	now, opts := r.program.typesOfSort(value.Sort)
	key := value.Key() + string(layout)
	old, known := r.types[key]
	if !known {
		from := &packed.Type{}
		if err := json.Unmarshal(layout, from); err != nil {
			return errors.New("the world does not know that schema")
		}
		old = matchStored(contract.Message{Name: *value.Name, Type: from}, now, opts)
		r.types[key] = old
	}
	if old.index < 0 {
		return errors.New("this build has no such type")
	}
	data, err := contract.CheckPayload(old.Type, contract.Payload{Packed: *value.Data})
	if err == nil {
		data, err = old.convert(data)
	}
	if err == nil {
		*value.Name, *value.Data = now[old.index].Name, packed.Trim(data)
	}
	return err
}

// typesOfSort lists the types that inputs can carry, each with its options.
func (p *program) typesOfSort(sort string) (types []contract.Message, opts []options) {
	switch sort {
	case contract.SortInput:
		return p.schema.Inputs, p.inputs.options
	case contract.SortPlayerInput:
		return p.schema.PlayerInputs, p.playerInputs.options
	case contract.SortSignal:
		return p.schema.Signals, p.signals.options[builtinSignals:]
	}
	for id, e := range p.schema.Elements {
		if e.Type != nil {
			types, opts = append(types, contract.Message{Name: e.Name, Type: e.Type}), append(opts, p.elements[id])
		}
	}
	return types, opts
}
