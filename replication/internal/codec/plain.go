package codec

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"google.golang.org/protobuf/types/known/structpb"

	"github.com/throng-sim/throng/internal/packed"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

// plainPartBits is about the size of one part of a plain frame.
const plainPartBits = 8 * 64 << 10

// Plain decodes a compact frame and sends it in the plain encoding, whole or in parts. This is how plain
// subscribers are served: on their own goroutines, at no cost to the gateway's other subscribers.
func (d *Decoder) Plain(f *throngv1.CompactFrame, parts bool, send func(*throngv1.Frame) error) error {
	changes, err := d.Apply(f)
	if err != nil {
		return err
	}
	if f.GetFull() {
		changes = &Changes{Entered: d.list}
	}
	out, err := d.plainHead(f, changes)
	if err != nil {
		return err
	}
	size := 0
	for i := range len(changes.Entered) + len(changes.Updated) {
		if parts && size >= plainPartBits {
			out.More = true
			if err := send(out); err != nil {
				return err
			}
			out, size = &throngv1.Frame{Tick: f.GetTick()}, 0
		}
		var e *Entity
		if i < len(changes.Entered) {
			e = changes.Entered[i]
			change := d.plainEntity(e, e.Fragments())
			change.Template = d.schema.TemplateName(e.Template)
			out.Enter = append(out.Enter, change)
		} else {
			e = changes.Updated[i-len(changes.Entered)]
			change := d.plainEntity(e, e.Changed())
			for _, fragment := range e.Removed() {
				change.Removed = append(change.Removed, d.schema.Fragments[fragment].Name)
			}
			out.Update = append(out.Update, change)
		}
		size += e.track.shape.plainBits()
	}
	return send(out)
}

// plainHead returns all of a plain frame but the entities that entered or changed.
func (d *Decoder) plainHead(f *throngv1.CompactFrame, changes *Changes) (*throngv1.Frame, error) {
	out := &throngv1.Frame{
		Tick: f.GetTick(), Full: f.GetFull(), History: f.GetHistory(), EventsMissed: f.GetEventsMissed(),
		Truncated: f.GetTruncated(), Revision: f.GetRevision(), Applied: f.GetApplied(),
	}
	for _, e := range changes.Left {
		out.Leave = append(out.Leave, e.ID)
		if e.Destroyed {
			out.Destroyed = append(out.Destroyed, e.ID)
		}
	}
	for _, e := range f.GetEvents() {
		m, data, err := Payload(d.schema.Events, e.GetType(), e.GetPayload())
		if err != nil {
			return nil, err
		}
		out.Events = append(out.Events, &throngv1.FrameEvent{
			Name: m.Name, Tick: e.GetTick(), Entity: e.GetEntity(), Position: e.GetPosition(), Payload: Value(m.Type, data),
		})
	}
	out.Globals = map[string]*structpb.Value{}
	for _, g := range f.GetGlobals() {
		m, data, err := Payload(d.schema.Globals, g.GetIndex(), g.GetPayload())
		if err != nil {
			return nil, err
		}
		out.Globals[m.Name] = Value(m.Type, data)
	}
	return out, nil
}

func (d *Decoder) plainEntity(e *Entity, fragments []int) *throngv1.EntityChange {
	change := &throngv1.EntityChange{Id: e.ID, Fragments: make(map[string]*structpb.Value, len(fragments))}
	for _, fragment := range fragments {
		data, _ := e.Value(fragment)
		f := &d.schema.Fragments[fragment]
		change.Fragments[f.Name] = Value(f.Type, data)
	}
	return change
}

// Payload returns the type and the whole packed form of an event or a global.
func Payload(types []Message, index uint32, trimmed []byte) (Message, []byte, error) {
	if uint64(index) >= uint64(len(types)) {
		return Message{}, nil, fmt.Errorf("%w: the schema has no event or global %d", errMalformed, index)
	}
	data, err := Pad(types[index].Type, trimmed)
	return types[index], data, err
}

// Value returns a packed value as protobuf's JSON-like value. As in JSON, entities, 64-bit
// integers, NaN and the infinities are strings.
func Value(t *packed.Type, data []byte) *structpb.Value {
	switch t.Kind {
	case packed.Struct:
		fields := make(map[string]*structpb.Value, len(t.Fields))
		for i := range t.Fields {
			f := &t.Fields[i]
			fields[f.Name] = Value(f.Type, f.Of(data))
		}
		return structpb.NewStructValue(&structpb.Struct{Fields: fields})
	case packed.Array, packed.List:
		items := make([]*structpb.Value, t.Used(data))
		for i := range items {
			items[i] = Value(t.Elem, t.Index(data, i))
		}
		return structpb.NewListValue(&structpb.ListValue{Values: items})
	case packed.Text:
		return structpb.NewStringValue(strings.ToValidUTF8(string(data[packed.LenSize:][:t.Used(data)]), "\uFFFD"))
	case packed.Bool:
		return structpb.NewBoolValue(data[0] != 0)
	case packed.Float32, packed.Float64:
		return floatValue(Float(data[:t.PackedSize]))
	case packed.Int64:
		return structpb.NewStringValue(strconv.FormatInt(int64(loadUint(data[:8])), 10))
	case packed.Uint64, packed.Entity:
		return structpb.NewStringValue(strconv.FormatUint(loadUint(data[:8]), 10))
	}
	v := int64(loadUint(data[:t.PackedSize]))
	if shift := 64 - 8*t.PackedSize; t.Kind.Signed() {
		v = v << shift >> shift
	}
	return structpb.NewNumberValue(float64(v))
}

func floatValue(v float64) *structpb.Value {
	switch {
	case math.IsNaN(v):
		return structpb.NewStringValue("NaN")
	case math.IsInf(v, 1):
		return structpb.NewStringValue("Infinity")
	case math.IsInf(v, -1):
		return structpb.NewStringValue("-Infinity")
	}
	return structpb.NewNumberValue(v)
}

// PlainSize estimates a fragment's bytes in a plain frame, with its texts and lists half full.
func PlainSize(f *Fragment) int { return 6 + len(f.Name) + plainValueSize(f.Type) }

func plainValueSize(t *packed.Type) int {
	switch t.Kind {
	case packed.Struct:
		size := 2
		for _, f := range t.Fields {
			size += 6 + len(f.Name) + plainValueSize(f.Type)
		}
		return size
	case packed.Array:
		return 2 + t.Len*(2+plainValueSize(t.Elem))
	case packed.List:
		return 2 + t.Len*(2+plainValueSize(t.Elem))/2
	case packed.Text:
		return 2 + t.Len/2
	}
	return 9
}
