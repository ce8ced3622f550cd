package client

import (
	"errors"
	"fmt"
	"reflect"
	"unsafe"

	"github.com/throng-sim/throng/internal/packed"
	"github.com/throng-sim/throng/replication/internal/codec"
)

// reader turns packed values of the world's type into a Go type.
type reader struct {
	to      *packed.Type
	convert packed.Converter // nil if both are alike
	scratch []byte
}

// conversion is packed.Convert, or revert.
type conversion func(from, to *packed.Type) (packed.Converter, error)

func newReader(from *packed.Type, to reflect.Type, conversion conversion) (*reader, error) {
	t, err := packed.Of(to)
	if err != nil {
		return nil, err
	}
	r := &reader{to: t}
	if !from.Equal(t) {
		r.scratch = make([]byte, t.PackedSize)
		r.convert, err = conversion(from, t)
	}
	return r, err
}

// converted returns a value in the packed form of the Go type. It is valid until the next call.
func (r *reader) converted(data []byte) []byte {
	if r.convert == nil {
		return data
	}
	r.convert(r.scratch, data)
	return r.scratch
}

// read needs dst to point to the reader's Go type.
func (r *reader) read(dst unsafe.Pointer, data []byte) { r.to.Unpack(dst, r.converted(data)) }

// Decode stores the value in the plain-data type that target points to. Fields are matched by
// name: those that the type lacks are skipped, and those that the value lacks take their defaults.
func (v Value) Decode(target any) error { return v.decode(target, packed.Convert) }

func (v Value) decode(target any, conversion conversion) error {
	p := reflect.ValueOf(target)
	if v.layout == nil || p.Kind() != reflect.Pointer || p.IsNil() {
		return errors.New("decoding needs a value, and a pointer to store it through")
	}
	r, err := newReader(v.layout, p.Type().Elem(), conversion)
	if err != nil {
		return err
	}
	// SAFETY: the reader was made for the type that p points to.
	r.read(p.UnsafePointer(), v.data)
	return nil
}

// Fragment reads one fragment of a mirror's entities as a Go type, without allocating.
type Fragment[T any] struct {
	name       string
	conversion conversion
	schema     *codec.Schema
	index      int
	reader     *reader
	value      T
}

// FragmentOf returns the reader of a fragment. Fields are matched as in Value.Decode, so T need
// not be the simulation's own type, and a client goes on working when the world gains fields.
func FragmentOf[T any](m *Mirror, name string) (*Fragment[T], error) {
	f := &Fragment[T]{name: name, conversion: packed.Convert}
	if err := f.bind(m.schema); err != nil {
		return nil, err
	}
	return f, nil
}

func (f *Fragment[T]) bind(schema *codec.Schema) (err error) {
	f.schema, f.index = schema, schema.Fragment(f.name)
	if f.index < 0 {
		return fmt.Errorf("the world replicates no fragment named %q", f.name)
	}
	if f.reader, err = newReader(schema.Fragments[f.index].Type, reflect.TypeFor[T](), f.conversion); err != nil {
		f.index = -1
		return fmt.Errorf("fragment %q: %w", f.name, err)
	}
	return nil
}

// Get returns an entity's fragment. It returns false if the subscriber does not see one, or if
// the world has restarted with a type that T cannot hold.
func (f *Fragment[T]) Get(e *Entity) (value T, ok bool) {
	if e == nil || e.schema != f.schema && f.bind(e.schema) != nil {
		return value, false
	}
	data, ok := e.state.Value(f.index)
	if !ok {
		return value, false
	}
	// SAFETY: the reader was made for T.
	f.reader.read(unsafe.Pointer(&f.value), data)
	return f.value, true
}
