package throngtest

import (
	"encoding/json"
	"reflect"

	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/internal/contract"
	"github.com/throng-sim/throng/internal/packed"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

// Spawn runs one tick, at whose end an entity is created from a template, which may be "", and some fragments and tags.
func (w *World) Spawn(template string, values ...any) ecs.Entity {
	w.t.Helper()
	return w.SpawnUnder("", template, values...)
}

// SpawnUnder is like Spawn, for an entity under a key.
func (w *World) SpawnUnder(key, template string, values ...any) ecs.Entity {
	w.t.Helper()
	spawn := &throngv1.SpawnInput{Key: key, Template: template, Fragments: w.fragments(values)}
	return ecs.Entity(w.must(&throngv1.Input{Kind: &throngv1.Input_Spawn{Spawn: spawn}}).GetEntity())
}

// Set runs one tick, at whose end an entity gets some fragments and tags, in place of those that it has.
// So a test can put a player where it needs one.
func (w *World) Set(e ecs.Entity, values ...any) {
	w.t.Helper()
	set := &throngv1.SetInput{Entity: uint64(e), Fragments: w.fragments(values)}
	if w.must(&throngv1.Input{Kind: &throngv1.Input_Set{Set: set}}) == nil {
		w.t.Fatalf("at tick %d, entity %s is not alive", w.Tick(), e)
	}
}

func (w *World) fragments(values []any) (fragments []*throngv1.FragmentValue) {
	w.t.Helper()
	for _, v := range values {
		name := reflect.TypeOf(v).String()
		for _, t := range w.shards[0].Registry().Types() {
			if t.GoType == reflect.TypeOf(v) {
				name = t.Name
			}
		}
		_, payload := w.pack(v)
		fragments = append(fragments, &throngv1.FragmentValue{Name: name, Payload: payload})
	}
	return fragments
}

// Destroy runs one tick, at whose end an entity is destroyed.
func (w *World) Destroy(e ecs.Entity) {
	w.t.Helper()
	w.must(&throngv1.Input{Kind: &throngv1.Input_Destroy{Destroy: &throngv1.DestroyInput{Entity: uint64(e)}}})
}

// Signal runs one tick, in which a signal is sent to an entity. It arrives in the next.
func (w *World) Signal(name string, to ecs.Entity, payload any) {
	w.t.Helper()
	signal := &throngv1.SignalInput{Name: name, Entity: uint64(to), Payload: w.payload(w.program.Schema().Signals, "signal", name, payload)}
	w.must(&throngv1.Input{Kind: &throngv1.Input_Signal{Signal: signal}})
}

// Send runs one tick with a backend's input, and returns the reason if its handler has rejected it.
// Here, as in [World.Signal] and [Player.Send], the value is of the registered type, or a json.RawMessage.
func (w *World) Send(name string, value any) error {
	w.t.Helper()
	input := &throngv1.WorldInput{Name: name, Payload: w.payload(w.program.Schema().Inputs, "input", name, value)}
	_, err := w.apply(&throngv1.Input{Kind: &throngv1.Input_World{World: input}})
	return err
}

func (w *World) must(input *throngv1.Input) *throngv1.InputResult {
	w.t.Helper()
	result, err := w.apply(input)
	if err != nil {
		w.t.Fatal(err)
	}
	return result
}

// payload packs a value for the message of a name.
func (w *World) payload(known []contract.Message, noun, name string, value any) []byte {
	w.t.Helper()
	if text, ok := value.(json.RawMessage); ok {
		_, data, err := contract.CheckInput(noun, known, name, contract.Payload{JSON: text, IsJSON: true})
		if err != nil {
			w.t.Fatal(err)
		}
		return data
	}
	layout, data := w.pack(value)
	for _, m := range known {
		if m.Name == name && m.Type.Equal(layout) {
			return data
		}
	}
	w.t.Fatalf("no %s %q with a payload of type %T is registered", noun, name, value)
	return nil
}

func (w *World) pack(value any) (*packed.Type, []byte) {
	w.t.Helper()
	if value == nil {
		value = struct{}{}
	}
	layout, err := packed.Of(reflect.TypeOf(value))
	if err != nil {
		w.t.Fatal(err)
	}
	copied := reflect.New(reflect.TypeOf(value))
	copied.Elem().Set(reflect.ValueOf(value))
	return layout, layout.Pack(nil, copied.UnsafePointer())
}
