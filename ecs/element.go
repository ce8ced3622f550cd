package ecs

import (
	"encoding/binary"
	"fmt"
	"reflect"
	"unsafe"

	"github.com/throng-sim/throng/internal/packed"
)

// Option changes how a type is registered.
type Option struct {
	goType reflect.Type
	apply  func(*elementType)
}

// Codec saves and sends a type that is not plain data.
type Codec[T any] struct {
	// Append appends v to dst. Equal values must give equal bytes, so sort a map's keys.
	Append func(dst []byte, v *T) []byte
	// Decode fills in the zero value at v. It must copy what it keeps of data.
	Decode func(v *T, data []byte) error
}

// WithCodec lets T hold pointers, strings, slices and maps. Such a type cannot be replicated.
func WithCodec[T any](c Codec[T]) Option {
	return Option{reflect.TypeFor[T](), func(t *elementType) {
		t.codec, t.memory = &codec{}, typedMemory[T]{}
		if c.Append != nil && c.Decode != nil {
			t.codec.append = func(dst []byte, v unsafe.Pointer) []byte { return c.Append(dst, (*T)(v)) }
			t.codec.decode = func(v unsafe.Pointer, data []byte) error { return c.Decode((*T)(v), data) }
		}
	}}
}

// LocalHooks rebuild and release a local value. Either may be nil.
type LocalHooks[T any] struct {
	// Arrive runs on the zero value after a handoff or a restore.
	Arrive func(LocalValue[T])
	// Depart runs before the value is removed, or leaves with its entity or its world.
	// It does not run for a value that is overwritten.
	Depart func(LocalValue[T])
}

// LocalValue is what a local type's hooks are given.
type LocalValue[T any] struct {
	View  View // reads the entity's other elements; empty for a resource
	Value *T
}

// Local lets T hold anything, on the condition that the simulation's state needs nothing in it from an
// earlier tick: its values are neither saved nor sent, though the fact that an entity has one is.
func Local[T any](hooks LocalHooks[T]) Option {
	wrap := func(hook func(LocalValue[T])) func(View, unsafe.Pointer) {
		if hook == nil {
			return nil
		}
		return func(v View, p unsafe.Pointer) { hook(LocalValue[T]{v, (*T)(p)}) }
	}
	return Option{reflect.TypeFor[T](), func(t *elementType) {
		t.local, t.memory = true, typedMemory[T]{}
		t.arrive, t.depart = wrap(hooks.Arrive), wrap(hooks.Depart)
	}}
}

// Concurrent declares that parallel tasks may write a shared fragment or a resource at the same
// time. The type must synchronize itself, and its result must not depend on their order.
func Concurrent() Option {
	return Option{apply: func(t *elementType) { t.concurrent = true }}
}

// elementType is a registered type, with the means to handle its values without generics.
type elementType struct {
	TypeInfo
	code   uint32
	size   uintptr
	layout *packed.Type // nil unless plain
	schema []byte       // layout as JSON
	only   *Bundle      // the zero value alone

	memory         memory // nil if plain
	codec          *codec
	arrive, depart func(View, unsafe.Pointer)
	local          bool
	concurrent     bool
}

type codec struct {
	append func(dst []byte, v unsafe.Pointer) []byte
	decode func(v unsafe.Pointer, data []byte) error
}

// memory moves values that may hold pointers, with the barriers that the garbage collector needs.
type memory interface {
	allocate(n int) unsafe.Pointer
	copy(dst, src unsafe.Pointer, n int)
	clear(p unsafe.Pointer, n int)
}

// typedMemory implements memory. SAFETY: callers pass only pointers to n values of T.
type typedMemory[T any] struct{}

func (typedMemory[T]) allocate(n int) unsafe.Pointer { return unsafe.Pointer(&make([]T, n)[0]) }
func (typedMemory[T]) clear(p unsafe.Pointer, n int) { clear(unsafe.Slice((*T)(p), n)) }
func (typedMemory[T]) copy(dst, src unsafe.Pointer, n int) {
	copy(unsafe.Slice((*T)(dst), n), unsafe.Slice((*T)(src), n))
}

// nothing is the address of every value that has no size.
var nothing uint64

func (t *elementType) String() string { return fmt.Sprintf("%s %q", t.Kind, t.Name) }

func (t *elementType) plain() bool { return t.memory == nil }

// allocate returns n zero values. Plain ones live in memory that the collector does not scan.
func (t *elementType) allocate(n int) unsafe.Pointer {
	switch {
	case t.size == 0:
		return unsafe.Pointer(&nothing)
	case !t.plain():
		return t.memory.allocate(n)
	}
	return unsafe.Pointer(&make([]uint64, (uintptr(n)*t.size+7)/8)[0])
}

// at returns value i of an array. SAFETY: i must be inside the array.
func (t *elementType) at(base unsafe.Pointer, i int) unsafe.Pointer {
	return unsafe.Add(base, uintptr(i)*t.size)
}

func (t *elementType) bytes(p unsafe.Pointer, n int) []byte {
	return unsafe.Slice((*byte)(p), uintptr(n)*t.size)
}

func (t *elementType) copy(dst, src unsafe.Pointer, n int) {
	if t.plain() {
		copy(t.bytes(dst, n), t.bytes(src, n))
		return
	}
	t.memory.copy(dst, src, n)
}

func (t *elementType) clear(p unsafe.Pointer, n int) {
	if t.plain() {
		clear(t.bytes(p, n))
		return
	}
	t.memory.clear(p, n)
}

// dropPointers lets the collector have whatever n unused values point to.
func (t *elementType) dropPointers(p unsafe.Pointer, n int) {
	if !t.plain() {
		t.memory.clear(p, n)
	}
}

// encode appends n values: packed if plain, each with its length if they have a codec, and not at
// all if local.
func (t *elementType) encode(dst []byte, p unsafe.Pointer, n int) []byte {
	if t.plain() {
		return t.layout.PackColumn(dst, p, n)
	}
	for i := 0; i < n && t.codec != nil; i++ {
		start := len(dst)
		dst = t.codec.append(append(dst, 0, 0, 0, 0), t.at(p, i))
		binary.LittleEndian.PutUint32(dst[start:], uint32(len(dst)-start-4))
	}
	return dst
}

// decode is the inverse of encode. A failure is left in r.
func (t *elementType) decode(r *reader, p unsafe.Pointer, n int) {
	if t.plain() {
		raw := r.bytes(n * t.layout.PackedSize)
		if r.check(t, t.layout.CheckBounds(raw)) {
			t.layout.UnpackColumn(p, raw, n)
		}
		return
	}
	t.clear(p, n)
	for i := 0; i < n && t.codec != nil; i++ {
		if data := r.bytes(int(r.uint32())); r.err != nil || !r.check(t, t.codec.decode(t.at(p, i), data)) {
			return
		}
	}
}

// decodeTrusted decodes a value that this process encoded or has checked.
func (t *elementType) decodeTrusted(p unsafe.Pointer, encoded []byte) {
	r := reader{data: encoded}
	t.decode(&r, p, 1)
	if r.err != nil {
		panic(misuse("a codec cannot decode its own output: %w", r.err))
	}
}
