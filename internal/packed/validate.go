package packed

import (
	"bytes"
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode/utf8"
)

// fieldError is a fault at a path inside a value. The path is built on the way out of the
// recursion, so sound values cost no allocation.
type fieldError struct{ path, cause string }

func (e *fieldError) Error() string {
	if e.path == "" {
		return e.cause
	}
	return fmt.Sprintf("field %q: %s", strings.TrimPrefix(e.path, "."), e.cause)
}

func fault(format string, args ...any) *fieldError {
	return &fieldError{cause: fmt.Sprintf(format, args...)}
}

func (e *fieldError) in(field string) *fieldError {
	e.path = "." + field + e.path
	return e
}

func (e *fieldError) at(index int) *fieldError {
	e.path = "[" + strconv.Itoa(index) + "]" + e.path
	return e
}

// orNil avoids a non-nil error that holds a nil pointer.
func (e *fieldError) orNil() error {
	if e == nil {
		return nil
	}
	return e
}

// Validate checks a packed value from outside: its size, lengths, zeroed spare capacity, bools
// and UTF-8, and that no float is NaN or infinite.
func (t *Type) Validate(packed []byte) error {
	if len(packed) != t.PackedSize {
		return fault("the value has %d bytes, not %d", len(packed), t.PackedSize)
	}
	return t.validate(packed, true).orNil()
}

// CheckBounds checks that a run of packed values is safe to unpack: lengths fit and bools are 0
// or 1. Unlike Validate it accepts all that a simulation can produce, such as NaN.
func (t *Type) CheckBounds(packed []byte) error {
	if !t.checked || t.PackedSize == 0 {
		return nil
	}
	if len(packed)%t.PackedSize != 0 {
		return fault("%d bytes is not a multiple of %d", len(packed), t.PackedSize)
	}
	if len(packed) == 0 || t.inBounds(packed, len(packed)/t.PackedSize, t.PackedSize) {
		return nil
	}
	for ; len(packed) > 0; packed = packed[t.PackedSize:] {
		if err := t.validate(packed, false); err != nil {
			return err
		}
	}
	return nil
}

// inBounds is CheckBounds without the reason, for n values that lie stride bytes apart.
// It takes one field of all values at a time, so it walks the type only once.
func (t *Type) inBounds(packed []byte, n, stride int) bool {
	ok := true
	switch {
	case !t.checked:
	case t.Kind == Bool:
		var all byte
		for i := range n {
			all |= packed[i*stride]
		}
		ok = all <= 1
	case t.Kind == Struct:
		for i := 0; i < len(t.Fields) && ok; i++ {
			ok = t.Fields[i].Type.inBounds(packed[t.Fields[i].PackedOffset:], n, stride)
		}
	case t.Kind == Array && t.Len < n:
		for i := 0; i < t.Len && ok; i++ {
			ok = t.Elem.inBounds(packed[i*t.Elem.PackedSize:], n, stride)
		}
	case t.Kind == Array:
		for i := 0; i < n && ok; i++ {
			ok = t.Elem.inBounds(packed[i*stride:], t.Len, t.Elem.PackedSize)
		}
	default:
		for i := 0; i < n && ok; i++ {
			ok = t.validateSequence(packed[i*stride:], false) == nil
		}
	}
	return ok
}

func (t *Type) validate(packed []byte, strict bool) *fieldError {
	if !strict && !t.checked {
		return nil
	}
	switch t.Kind {
	case Bool:
		if packed[0] > 1 {
			return fault("%d is not a bool", packed[0])
		}
	case Float32, Float64:
		if f := t.float(packed); math.IsNaN(f) || math.IsInf(f, 0) {
			return fault("%v is not a finite number", f)
		}
	case Struct:
		for i := range t.Fields {
			f := &t.Fields[i]
			if err := f.Type.validate(f.Of(packed), strict); err != nil {
				return err.in(f.Name)
			}
		}
	case Text, List, Array:
		return t.validateSequence(packed, strict)
	default:
	}
	return nil
}

func (t *Type) validateSequence(packed []byte, strict bool) *fieldError {
	if t.Kind != Array {
		if n := int(bits(packed, LenSize)); n > t.Len {
			return fault("length %d is over the capacity of %d", n, t.Len)
		}
		if unused := t.unused(packed); bytes.Count(unused, []byte{0}) != len(unused) {
			return fault("the unused capacity is not zero")
		}
	}
	if t.Kind == Text {
		if strict && !utf8.Valid(t.text(packed)) {
			return fault("the text is not UTF-8")
		}
		return nil
	}
	if !strict && !t.Elem.checked {
		return nil
	}
	for i := range t.Used(packed) {
		if err := t.Elem.validate(t.Index(packed, i), strict); err != nil {
			return err.at(i)
		}
	}
	return nil
}

func (t *Type) text(packed []byte) []byte { return packed[LenSize : LenSize+t.Used(packed)] }

func (t *Type) float(packed []byte) float64 {
	if t.Kind == Float32 {
		return float64(math.Float32frombits(uint32(bits(packed, 4))))
	}
	return math.Float64frombits(bits(packed, 8))
}

func (t *Type) putFloat(packed []byte, f float64) {
	if t.Kind == Float32 {
		putBits(packed, 4, uint64(math.Float32bits(float32(f))))
		return
	}
	putBits(packed, 8, math.Float64bits(f))
}
