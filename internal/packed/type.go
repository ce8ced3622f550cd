// Package packed describes plain-data Go types, so that their values can be stored, sent, shown
// and migrated without the Go type at hand.
//
// The packed form of a value has a fixed size, is little-endian and has no padding. A text or a
// list is a uint16 length followed by its full capacity, with the unused part zeroed. Equal values
// therefore have equal bytes, which hashes and change detection rely on.
package packed

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strings"
)

// Kind says what a [Type] is.
type Kind string

// The kinds. Go's int and uint take the kind of their size.
const (
	Bool    Kind = "bool"
	Int8    Kind = "int8"
	Int16   Kind = "int16"
	Int32   Kind = "int32"
	Int64   Kind = "int64"
	Uint8   Kind = "uint8"
	Uint16  Kind = "uint16"
	Uint32  Kind = "uint32"
	Uint64  Kind = "uint64"
	Float32 Kind = "float32"
	Float64 Kind = "float64"
	Entity  Kind = "entity"
	Struct  Kind = "struct"
	Array   Kind = "array"
	Text    Kind = "text"
	List    Kind = "list"
)

const (
	// MaxSize is the limit on the packed size of one value, in bytes.
	MaxSize = 1 << 24
	// LenSize is the size of the length that starts a packed text or list.
	LenSize = 2
)

// Width returns the size in bytes of a scalar kind, and 0 for any other.
func (k Kind) Width() int {
	switch k {
	case Bool, Int8, Uint8:
		return 1
	case Int16, Uint16:
		return 2
	case Int32, Uint32, Float32:
		return 4
	case Int64, Uint64, Float64, Entity:
		return 8
	default:
		return 0
	}
}

// Signed reports whether k is a signed integer.
func (k Kind) Signed() bool { return k == Int8 || k == Int16 || k == Int32 || k == Int64 }

// Unsigned reports whether k is an unsigned integer.
func (k Kind) Unsigned() bool { return k == Uint8 || k == Uint16 || k == Uint32 || k == Uint64 }

// Float reports whether k is a floating-point number.
func (k Kind) Float() bool { return k == Float32 || k == Float64 }

// Type is the layout of one plain-data type. It is immutable and may be shared.
//
// A Type survives a round trip through JSON, which also checks that it is consistent. Only the
// methods that touch Go memory (Pack, Unpack and their column forms) need one made by [Of].
type Type struct {
	Kind       Kind    `json:"kind"`
	Fields     []Field `json:"fields,omitempty"` // of a struct
	Elem       *Type   `json:"elem,omitempty"`   // of an array or a list
	Len        int     `json:"len,omitempty"`    // length of an array; capacity of a text or a list
	Size       int     `json:"size"`             // in Go memory
	PackedSize int     `json:"packed_size"`

	runs    []run // how to copy between memory and the packed form
	bounded bool  // holds a text or a list
	checked bool  // holds a text, a list or a bool: not every bit pattern is a value
}

// Field is one field of a struct. Its options come from a tag such as
// `throng:"name,precision=0.01,was=old_name,default=5"`.
type Field struct {
	Name         string  `json:"name"` // snake_case unless the tag names it
	Type         *Type   `json:"type"`
	Offset       int     `json:"offset"` // in Go memory
	PackedOffset int     `json:"packed_offset"`
	Precision    float64 `json:"precision,omitempty"` // step for lossy encodings; 0 is exact
	Was          string  `json:"was,omitempty"`       // the name in an earlier schema
	Default      string  `json:"default,omitempty"`   // JSON, or the bare string for a text
}

// Of returns the part of a packed struct that holds the field.
func (f *Field) Of(packed []byte) []byte {
	return packed[f.PackedOffset : f.PackedOffset+f.Type.PackedSize]
}

// Field returns the named field of a struct, or nil.
func (t *Type) Field(name string) *Field {
	for i := range t.Fields {
		if t.Fields[i].Name == name {
			return &t.Fields[i]
		}
	}
	return nil
}

// Equal reports whether both types have the same packed form and field names. Options and
// offsets in memory do not count.
func (t *Type) Equal(other *Type) bool {
	if t == nil || other == nil {
		return t == other
	}
	if t.Kind != other.Kind || t.Len != other.Len || len(t.Fields) != len(other.Fields) {
		return false
	}
	for i, f := range t.Fields {
		if f.Name != other.Fields[i].Name || !f.Type.Equal(other.Fields[i].Type) {
			return false
		}
	}
	return t.Elem.Equal(other.Elem)
}

// String returns the type on one line, such as "{x float32, name text[16]}".
func (t *Type) String() string {
	switch t.Kind {
	case Struct:
		parts := make([]string, len(t.Fields))
		for i, f := range t.Fields {
			parts[i] = f.Name + " " + f.Type.String()
		}
		return "{" + strings.Join(parts, ", ") + "}"
	case Array:
		return fmt.Sprintf("[%d]%s", t.Len, t.Elem)
	case Text:
		return fmt.Sprintf("text[%d]", t.Len)
	case List:
		return fmt.Sprintf("list[%d]%s", t.Len, t.Elem)
	default:
		return string(t.Kind)
	}
}

// UnmarshalJSON reads a type and refuses one whose sizes and offsets do not add up, so that a
// damaged schema cannot make later calls read out of bounds.
func (t *Type) UnmarshalJSON(data []byte) error {
	type plain Type
	*t = Type{}
	if err := json.Unmarshal(data, (*plain)(t)); err != nil {
		return err
	}
	size, err := t.measure()
	if err != nil {
		return fmt.Errorf("layout of %q: %w", t.Kind, err)
	}
	if size != t.PackedSize {
		return fmt.Errorf("layout of %q: packed size is %d, not %d", t.Kind, size, t.PackedSize)
	}
	return nil
}

// measure checks one node whose children are sound, sets its flags and returns its packed size.
func (t *Type) measure() (int, error) {
	if (t.Elem != nil) != (t.Kind == Array || t.Kind == List) || (len(t.Fields) > 0 && t.Kind != Struct) {
		return 0, errors.New("its parts do not fit its kind")
	}
	t.bounded = t.Kind == Text || t.Kind == List
	t.checked = t.bounded || t.Kind == Bool
	if t.Len < 0 || t.Len > MaxSize || (t.bounded && t.Len > math.MaxUint16) {
		return 0, fmt.Errorf("a length of %d is out of range", t.Len)
	}
	size := int64(t.Kind.Width())
	switch t.Kind {
	case Struct:
		for i, f := range t.Fields {
			if f.Type == nil || int64(f.PackedOffset) != size {
				return 0, fmt.Errorf("field %q has no type or a wrong offset", f.Name)
			}
			if t.Field(f.Name) != &t.Fields[i] {
				return 0, fmt.Errorf("two fields are named %q", f.Name)
			}
			size += int64(f.Type.PackedSize)
			t.inherit(f.Type)
		}
	case Array, List:
		if t.Elem.PackedSize == 0 && t.Len > 0 {
			return 0, errors.New("its elements hold no data")
		}
		size = int64(t.Len) * int64(t.Elem.PackedSize)
		t.inherit(t.Elem)
	case Text:
		size = int64(t.Len)
	default:
		if size == 0 {
			return 0, errors.New("unknown kind")
		}
	}
	if t.Kind == Text || t.Kind == List {
		size += LenSize
	}
	if size > MaxSize {
		return 0, fmt.Errorf("%d bytes is over the limit of %d", size, MaxSize)
	}
	return int(size), nil
}

func (t *Type) inherit(part *Type) {
	t.bounded = t.bounded || part.bounded
	t.checked = t.checked || part.checked
}
