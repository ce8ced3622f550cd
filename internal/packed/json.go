package packed

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
)

// AppendJSON appends a packed value as JSON. Entities and 64-bit integers become strings, which
// JavaScript reads without loss, and so do "NaN", "Infinity" and "-Infinity".
// It panics if packed is shorter than PackedSize.
func (t *Type) AppendJSON(dst, packed []byte) []byte {
	switch t.Kind {
	case Bool:
		return strconv.AppendBool(dst, packed[0] != 0)
	case Float32, Float64:
		return appendFloat(dst, t.float(packed), 8*t.PackedSize)
	case Int8, Int16, Int32:
		return strconv.AppendInt(dst, signedBits(packed, t.PackedSize), 10)
	case Uint8, Uint16, Uint32:
		return strconv.AppendUint(dst, bits(packed, t.PackedSize), 10)
	case Int64:
		return append(strconv.AppendInt(append(dst, '"'), signedBits(packed, 8), 10), '"')
	case Uint64, Entity:
		return append(strconv.AppendUint(append(dst, '"'), bits(packed, 8), 10), '"')
	case Text:
		return appendString(dst, string(t.text(packed)))
	case Struct:
		dst = append(dst, '{')
		for i := range t.Fields {
			if i > 0 {
				dst = append(dst, ',')
			}
			f := &t.Fields[i]
			dst = f.Type.AppendJSON(append(appendString(dst, f.Name), ':'), f.Of(packed))
		}
		return append(dst, '}')
	default:
		dst = append(dst, '[')
		for i := range t.Used(packed) {
			if i > 0 {
				dst = append(dst, ',')
			}
			dst = t.Elem.AppendJSON(dst, t.Index(packed, i))
		}
		return append(dst, ']')
	}
}

func appendFloat(dst []byte, f float64, size int) []byte {
	switch abs := math.Abs(f); {
	case math.IsNaN(f):
		return append(dst, `"NaN"`...)
	case math.IsInf(f, 1):
		return append(dst, `"Infinity"`...)
	case math.IsInf(f, -1):
		return append(dst, `"-Infinity"`...)
	case abs != 0 && (abs < 1e-6 || abs >= 1e21):
		return strconv.AppendFloat(dst, f, 'e', -1, size)
	}
	return strconv.AppendFloat(dst, f, 'f', -1, size)
}

func appendString(dst []byte, s string) []byte {
	needsEscape := func(r rune) bool { return r < ' ' || r > '~' || strings.ContainsRune(`"\<>&`, r) }
	if !strings.ContainsFunc(s, needsEscape) {
		return append(append(append(dst, '"'), s...), '"')
	}
	quoted, _ := json.Marshal(s) // a string always marshals
	return append(dst, quoted...)
}

// FromJSON returns the packed form of a JSON value. Missing fields take their default or zero, and
// empty data stands for all defaults. An unknown field, a number out of range, or a text or list
// over its capacity is an error that names the field. 64-bit integers may be strings.
func (t *Type) FromJSON(data []byte) ([]byte, error) {
	packed := t.Defaults()
	if len(bytes.TrimSpace(data)) == 0 {
		return packed, nil
	}
	if err := t.parse(packed, data); err != nil {
		return nil, err
	}
	return packed, nil
}

// Defaults returns the packed value whose fields are at their defaults, or else zero.
func (t *Type) Defaults() []byte {
	packed := make([]byte, t.PackedSize)
	t.setDefaults(packed)
	return packed
}

func (t *Type) setDefaults(packed []byte) {
	for i := range t.Fields {
		_ = t.Fields[i].setDefault(t.Fields[i].Of(packed)) // Of has refused bad defaults
	}
	if t.Kind == Array && t.Elem.Kind.Width() == 0 {
		for i := range t.Len {
			t.Elem.setDefaults(t.Index(packed, i))
		}
	}
}

func (f *Field) setDefault(packed []byte) error {
	f.Type.setDefaults(packed)
	switch {
	case f.Default == "":
		return nil
	case f.Type.Kind == Text:
		return f.Type.set(packed, f.Default).orNil()
	}
	return f.Type.parse(packed, []byte(f.Default)).orNil()
}

func (t *Type) parse(packed, data []byte) *fieldError {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	var value any
	if err := decoder.Decode(&value); err != nil {
		return fault("bad JSON: %v", err)
	}
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		return fault("bad JSON: there is more after the value")
	}
	return t.set(packed, value)
}

func (t *Type) set(packed []byte, value any) *fieldError {
	switch v := value.(type) {
	case bool:
		if t.Kind == Bool {
			packed[0] = 0
			if v {
				packed[0] = 1
			}
			return nil
		}
	case json.Number:
		if t.Kind != Bool && t.Kind.Width() > 0 {
			return t.setNumber(packed, string(v))
		}
	case string:
		if t.Kind == Text {
			return t.setText(packed, v)
		}
		if t.Kind.Width() == 8 && !t.Kind.Float() {
			return t.setNumber(packed, v)
		}
	case []any:
		if t.Elem != nil {
			return t.setElements(packed, v)
		}
	case map[string]any:
		if t.Kind == Struct {
			return t.setFields(packed, v)
		}
	}
	return fault("want %s, got %s", t, jsonKind(value))
}

func jsonKind(value any) string {
	switch value.(type) {
	case bool:
		return "a bool"
	case json.Number:
		return "a number"
	case string:
		return "a string"
	case []any:
		return "an array"
	case map[string]any:
		return "an object"
	}
	return "null"
}

func (t *Type) setNumber(packed []byte, s string) *fieldError {
	size := 8 * t.PackedSize
	if t.Kind.Float() {
		f, err := strconv.ParseFloat(s, size)
		if err != nil {
			return fault("%.40q does not fit %s", s, t.Kind)
		}
		t.putFloat(packed, f)
		return nil
	}
	digits := s
	if strings.ContainsAny(s, ".eE") { // some encoders write whole numbers as 1e6 or 3.0
		if f, err := strconv.ParseFloat(s, 64); err == nil && math.Abs(f) < 1<<53 {
			digits = strconv.FormatFloat(f, 'f', -1, 64)
		}
	}
	n, err := strconv.ParseUint(digits, 10, size)
	if t.Kind.Signed() {
		var signed int64
		signed, err = strconv.ParseInt(digits, 10, size)
		n = uint64(signed)
	}
	if err != nil {
		return fault("%.40q does not fit %s", s, t.Kind)
	}
	putBits(packed, t.PackedSize, n)
	return nil
}

func (t *Type) setText(packed []byte, s string) *fieldError {
	if len(s) > t.Len {
		return fault("%d bytes of text is over the capacity of %d", len(s), t.Len)
	}
	clear(packed)
	putBits(packed, LenSize, uint64(len(s)))
	copy(packed[LenSize:], s)
	return nil
}

func (t *Type) setElements(packed []byte, values []any) *fieldError {
	switch {
	case t.Kind == Array && len(values) != t.Len:
		return fault("want %d elements, got %d", t.Len, len(values))
	case len(values) > t.Len:
		return fault("%d elements is over the capacity of %d", len(values), t.Len)
	}
	clear(packed)
	if t.Kind == List {
		putBits(packed, LenSize, uint64(len(values)))
	}
	for i, v := range values {
		t.Elem.setDefaults(t.Index(packed, i))
		if err := t.Elem.set(t.Index(packed, i), v); err != nil {
			return err.at(i)
		}
	}
	return nil
}

func (t *Type) setFields(packed []byte, values map[string]any) *fieldError {
	for _, name := range slices.Sorted(maps.Keys(values)) { // the same error every time
		f := t.Field(name)
		if f == nil {
			return fault("unknown field %.40q in %s", name, t)
		}
		if err := f.Type.set(f.Of(packed), values[name]); err != nil {
			return err.in(name)
		}
	}
	return nil
}
