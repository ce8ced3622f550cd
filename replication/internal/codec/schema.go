// Package codec writes and reads frames. docs/wire.md defines the format.
//
// In the compact encoding a fragment is a list of lanes, each a number or a run of bytes.
// Both ends keep the same list of entities and the same memory of each lane, so a frame
// need only say how far each number is from where both expect it to be.
package codec

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/throng-sim/throng/internal/packed"
)

// Format is the version of the schema and of the compact encoding.
const Format = 1

// Schema is what clients know about a world. It marshals to the documented JSON.
type Schema struct {
	Format     int        `json:"format"`
	Simulation string     `json:"simulation"`
	TickRate   float64    `json:"tick_rate"`
	Size       [2]float64 `json:"size"`
	Wrap       bool       `json:"wrap"`
	// Fragments are the replicated fragments and tags.
	Fragments []Fragment `json:"fragments"`
	Events    []Message  `json:"events"`
	Globals   []Message  `json:"globals"`
	// Inputs are those that players send.
	Inputs    []Message  `json:"inputs"`
	Templates []Template `json:"templates"`
}

// Message is a named type.
type Message struct {
	Name string       `json:"name"`
	Type *packed.Type `json:"type"`
}

// Fragment is a replicated fragment or tag.
type Fragment struct {
	Message
	Lanes []Lane `json:"lanes"`
}

// Template is a kind of entity, and how to draw it, nearest first.
type Template struct {
	Name           string           `json:"name"`
	Representation []Representation `json:"representation"`
}

// Representation is how to draw an entity up to some distance from the viewer.
type Representation struct {
	Distance float64 `json:"distance"`
	Mode     string  `json:"mode"`
	Rate     float64 `json:"rate"`
}

// Lane is a part of a fragment's packed form that is encoded by itself.
type Lane struct {
	Kind   LaneKind `json:"kind"`
	Offset int      `json:"offset"`
	Size   int      `json:"size"`
	Step   float64  `json:"step,omitempty"`
}

// LaneKind says how a lane is encoded.
type LaneKind string

// The kinds of lane.
const (
	// Stepped is a float, rounded to a multiple of its step and predicted from its speed.
	Stepped LaneKind = "stepped"
	// Signed and Unsigned are integers of up to four bytes, sent as differences.
	Signed   LaneKind = "signed"
	Unsigned LaneKind = "unsigned"
	// Bytes are sent whole whenever they change.
	Bytes LaneKind = "bytes"
)

// maxArrayLanes bounds the memory that a subscriber needs for one array. A longer one is a single run of bytes.
const maxArrayLanes = 32

// NewFragment divides a type into lanes. Precision is the step of the floats whose field sets none.
func NewFragment(name string, t *packed.Type, precision float64) Fragment {
	return Fragment{Message{name, t}, appendLanes([]Lane{}, t, 0, precision)}
}

func appendLanes(lanes []Lane, t *packed.Type, offset int, step float64) []Lane {
	lane := Lane{Kind: Bytes, Offset: offset, Size: t.PackedSize}
	switch {
	case t.PackedSize == 0:
		return lanes
	case t.Kind == packed.Struct:
		for _, f := range t.Fields {
			fieldStep := step
			if f.Precision > 0 {
				fieldStep = f.Precision
			}
			lanes = appendLanes(lanes, f.Type, offset+f.PackedOffset, fieldStep)
		}
		return lanes
	case t.Kind == packed.Array && t.Len*len(appendLanes(nil, t.Elem, 0, step)) <= maxArrayLanes:
		for i := range t.Len {
			lanes = appendLanes(lanes, t.Elem, offset+i*t.Elem.PackedSize, step)
		}
		return lanes
	case t.Kind.Float() && step > 0:
		lane.Kind, lane.Step = Stepped, step
	case t.Kind.Signed() && lane.Size <= 4:
		lane.Kind = Signed
	case (t.Kind.Unsigned() || t.Kind == packed.Bool) && lane.Size <= 4:
		lane.Kind = Unsigned
	}
	return append(lanes, lane)
}

// ParseSchema reads a schema and checks that frames can be decoded with it safely.
func ParseSchema(text string) (*Schema, error) {
	s := new(Schema)
	if err := json.Unmarshal([]byte(text), s); err != nil {
		return nil, fmt.Errorf("schema: %w", err)
	}
	if s.Format != Format {
		return nil, fmt.Errorf("the node sends frames of format %d, and this client reads format %d", s.Format, Format)
	}
	for _, m := range slices.Concat(s.Events, s.Globals, s.Inputs) {
		if m.Type == nil {
			return nil, fmt.Errorf("schema: %q has no type", m.Name)
		}
	}
	for _, f := range s.Fragments {
		if err := f.check(); err != nil {
			return nil, fmt.Errorf("schema: fragment %q: %w", f.Name, err)
		}
	}
	return s, nil
}

func (f *Fragment) check() error {
	if f.Type == nil {
		return errors.New("it has no type")
	}
	for _, l := range f.Lanes {
		valid := l.Offset >= 0 && l.Size > 0 && l.Size <= f.Type.PackedSize && l.Offset <= f.Type.PackedSize-l.Size
		switch l.Kind {
		case Stepped:
			valid = valid && (l.Size == 4 || l.Size == 8) && l.Step > 0 && !math.IsInf(l.Step, 0)
		case Signed, Unsigned:
			valid = valid && l.Size <= 4
		case Bytes:
		default:
			valid = false
		}
		if !valid {
			return fmt.Errorf("bad lane %+v", l)
		}
	}
	return nil
}

// JSON returns the schema as clients get it.
func (s *Schema) JSON() (string, error) {
	text, err := json.Marshal(s)
	return string(text), err
}

// Fragment returns the index of a fragment, or -1.
func (s *Schema) Fragment(name string) int {
	return slices.IndexFunc(s.Fragments, func(f Fragment) bool { return f.Name == name })
}

// TemplateName returns the name of a template that counts from 1, or "" for 0.
func (s *Schema) TemplateName(template int) string {
	if template == 0 {
		return ""
	}
	return s.Templates[template-1].Name
}

// Pad undoes packed.Trim, into new memory, and checks that the value is safe to unpack.
func Pad(t *packed.Type, trimmed []byte) ([]byte, error) {
	if len(trimmed) > t.PackedSize {
		return nil, fmt.Errorf("a payload of %d bytes is too long for a type of %d", len(trimmed), t.PackedSize)
	}
	data := make([]byte, t.PackedSize)
	copy(data, trimmed)
	return data, t.CheckBounds(data)
}
