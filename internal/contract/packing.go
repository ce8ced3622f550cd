package contract

import (
	"encoding/json"
	"fmt"

	"github.com/cespare/xxhash/v2"

	"github.com/throng-sim/throng/internal/packed"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

// The sorts of type that an input can carry a value of.
const (
	SortInput       = "input"
	SortPlayerInput = "player input"
	SortSignal      = "signal"
	SortFragment    = "fragment"
)

// PackedValue points at one payload of an input, and at the name of its type.
type PackedValue struct {
	Sort string
	Name *string
	Data *[]byte
}

// Key is that of the value's type in a [throngv1.InputPacking].
func (v PackedValue) Key() string { return packingKey(v.Sort, *v.Name) }

func packingKey(sort, name string) string { return sort + " " + name }

// PackedValues lists the payloads of an input.
func PackedValues(in *throngv1.Input) (values []PackedValue) {
	var fragments []*throngv1.FragmentValue
	switch kind := in.GetKind().(type) {
	case *throngv1.Input_World:
		return []PackedValue{{SortInput, &kind.World.Name, &kind.World.Payload}}
	case *throngv1.Input_Player:
		return []PackedValue{{SortPlayerInput, &kind.Player.Name, &kind.Player.Payload}}
	case *throngv1.Input_Signal:
		return []PackedValue{{SortSignal, &kind.Signal.Name, &kind.Signal.Payload}}
	case *throngv1.Input_Spawn:
		fragments = kind.Spawn.GetFragments()
	case *throngv1.Input_Set:
		fragments = kind.Set.GetFragments()
	}
	for _, f := range fragments {
		values = append(values, PackedValue{SortFragment, &f.Name, &f.Payload})
	}
	return values
}

// Packing returns the types of all that an input can carry. Logs and backups store its ID, so the way it is made must not change.
func (s *Schema) Packing() *throngv1.InputPacking {
	p, digest := &throngv1.InputPacking{Layouts: map[string][]byte{}}, xxhash.New()
	add := func(sort string, list ...Message) {
		for _, m := range list {
			layout := m.Type
			if layout == nil {
				layout = &packed.Type{Kind: packed.Struct}
			}
			key := packingKey(sort, m.Name)
			p.Layouts[key], _ = json.Marshal(layout) // A type has nothing that JSON cannot hold.
			fmt.Fprintln(digest, key, layout)
		}
	}
	add(SortInput, s.Inputs...)
	add(SortPlayerInput, s.PlayerInputs...)
	add(SortSignal, s.Signals...)
	for _, e := range s.Elements {
		add(SortFragment, Message{e.Name, e.Type})
	}
	p.Id = digest.Sum64()
	return p
}
