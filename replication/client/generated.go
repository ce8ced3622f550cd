package client

import (
	"fmt"
	"reflect"

	"github.com/throng-sim/throng/internal/packed"
)

// Input is a player's input that "coordinator generate" has written. If the world's type has changed
// since, Client.Send converts it as a migration would. For any other value, an unknown field is an error.
type Input interface{ InputName() string }

// Read is for generated code. It returns a value as a type that may be older than the world's. Fields are
// matched by name, and those that are gone take their defaults. What has outgrown T is clamped or cut.
func Read[T any](v Value) (value T, ok bool) {
	ok = v.decode(&value, revert) == nil
	return value, ok
}

// ReadFragment is Read for a fragment of an entity, which may be nil. It does not allocate.
func ReadFragment[T any](e *Entity, name string) (value T, ok bool) {
	if e == nil {
		return value, false
	}
	m, key := e.mirror, readerKey{name, reflect.TypeFor[T]()}
	f, known := m.readers[key].(*Fragment[T])
	if !known {
		if m.readers == nil {
			m.readers = map[readerKey]any{}
		}
		f = &Fragment[T]{name: name, conversion: revert}
		m.readers[key] = f
	}
	return f.Get(e)
}

type readerKey struct {
	fragment string
	as       reflect.Type
}

func revert(later, earlier *packed.Type) (packed.Converter, error) {
	if c := packed.Revert(later, earlier); c != nil {
		return c, nil
	}
	return nil, fmt.Errorf("%s cannot be read as %s", later, earlier)
}
