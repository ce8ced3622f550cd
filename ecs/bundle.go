package ecs

import (
	"encoding/binary"
	"fmt"
	"reflect"
	"slices"
	"unsafe"
)

// Bundle is a composition with values, of any kind of element but resources. Entities are created
// from one, and [World.Change] adds and removes one.
//
// A bundle is immutable: its methods return a new one. So it can be shared by all worlds of its
// registry, and by any goroutine. Making one allocates; make it once, outside the tick.
// Wherever a bundle is asked for, nil stands for the empty one.
type Bundle struct {
	registry *Registry
	shape    *shape
	values   []value // sorted by name, as are the lists below
	columns  []value // in step with shape.columns
	shared   []value
	sparse   []value
	chunked  []value
}

// value is one element of a bundle.
type value struct {
	typ     *elementType
	ptr     unsafe.Pointer
	encoded []byte
}

func newValue(t *elementType, p unsafe.Pointer) value { return value{t, p, t.encode(nil, p, 1)} }

// fill sets n values at dst. Those with a codec are decoded one by one, so that no two entities
// share a slice or a map.
func (v *value) fill(dst unsafe.Pointer, n int) {
	t := v.typ
	if t.codec != nil && v.encoded != nil {
		for i := range n {
			t.decodeTrusted(t.at(dst, i), v.encoded)
		}
		return
	}
	t.copy(dst, v.ptr, 1)
	for done := 1; done < n; done *= 2 {
		t.copy(t.at(dst, done), dst, min(done, n-done))
	}
}

// NewBundle returns a bundle of the given values, as in
//
//	ecs.NewBundle(registry, Position{X: 1}, Velocity{}, Hostile{})
func NewBundle(r *Registry, values ...any) *Bundle { return r.empty.With(values...) }

// With returns b with more values, which replace those of the same type.
func (b *Bundle) With(values ...any) *Bundle {
	added := make([]value, len(values))
	for i, v := range values {
		if v == nil {
			panic(misuse("a bundle cannot hold nil: pass a value of an element type"))
		}
		t := b.registry.element(reflect.TypeOf(v))
		p := t.allocate(1)
		reflect.NewAt(t.GoType, p).Elem().Set(reflect.ValueOf(v))
		added[i] = newValue(t, p)
	}
	return b.with(added...)
}

// WithJSON returns b with a value of the named type. Fields that the JSON leaves out take their
// defaults, and so do all if it is empty.
func (b *Bundle) WithJSON(name string, data []byte) (*Bundle, error) {
	t := b.registry.named(name)
	switch {
	case t == nil || t.Kind == KindResource:
		return nil, fmt.Errorf("no fragment or tag is named %q", name)
	case t.isIdentity():
		return nil, t.fixedAtBirth()
	case !t.plain() && len(data) > 0:
		return nil, fmt.Errorf("%s is not plain data, so it cannot be set from JSON", t)
	}
	p := t.allocate(1)
	if t.plain() {
		packed, err := t.layout.FromJSON(data)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", t, err)
		}
		t.layout.Unpack(p, packed)
	}
	return b.with(newValue(t, p)), nil
}

// Merge returns b with all the values of other, which win.
func (b *Bundle) Merge(other *Bundle) *Bundle { return b.with(b.registry.own(other).values...) }

// Without returns b without the given types.
func (b *Bundle) Without(ids ...TypeID) *Bundle {
	unwanted := func(v value) bool { return slices.Contains(ids, v.typ.ID) }
	return b.registry.empty.with(slices.DeleteFunc(slices.Clone(b.values), unwanted)...)
}

// Types returns the types in b, sorted by name.
func (b *Bundle) Types() []TypeInfo { return infos(typesOf(b.values)) }

// String lists the names of b's types.
func (b *Bundle) String() string { return listNames(typesOf(b.values)) }

// Has reports whether b holds a type.
func (b *Bundle) Has(id TypeID) bool { return b.find(id) != nil }

// Value returns a copy of b's value of a type, or nil.
func (b *Bundle) Value(id TypeID) any {
	v := b.find(id)
	if v == nil {
		return nil
	}
	copied := reflect.New(v.typ.GoType)
	v.fill(copied.UnsafePointer(), 1)
	return copied.Elem().Interface()
}

// ValueIn returns a copy of b's value of type T, and whether there is one.
func ValueIn[T any](b *Bundle) (v T, ok bool) {
	if info, known := TypeOf[T](b.registry); known {
		v, ok = b.Value(info.ID).(T)
	}
	return v, ok
}

func (b *Bundle) find(id TypeID) *value {
	for i := range b.values {
		if b.values[i].typ.ID == id {
			return &b.values[i]
		}
	}
	return nil
}

func (b *Bundle) with(added ...value) *Bundle {
	values := slices.Clone(b.values)
	for _, v := range added {
		if v.typ.isIdentity() { // A copy of an entity is another entity.
			continue
		}
		i, found := slices.BinarySearchFunc(values, v, func(a, b value) int { return byName(a.typ, b.typ) })
		if found {
			values[i] = v
		} else {
			values = slices.Insert(values, i, v)
		}
	}
	b.registry.mu.Lock()
	defer b.registry.mu.Unlock()
	return b.registry.bundleLocked(values)
}

func (r *Registry) bundleLocked(values []value) *Bundle {
	b := &Bundle{registry: r, values: values, shape: r.shapeLocked(typesOf(values), false)}
	for _, v := range values {
		switch kind := v.typ.Kind; {
		case kind == KindFragment:
			b.columns = append(b.columns, v)
		case kind == KindChunk:
			b.chunked = append(b.chunked, v)
		case kind.shared():
			b.shared = append(b.shared, v)
		case kind.sparse():
			b.sparse = append(b.sparse, v)
		}
	}
	return b
}

func typesOf(values []value) []*elementType {
	types := make([]*elementType, len(values))
	for i, v := range values {
		types[i] = v.typ
	}
	return types
}

// own returns b, or the empty bundle for nil, and panics if b is of another registry.
func (r *Registry) own(b *Bundle) *Bundle {
	if b == nil {
		return r.empty
	}
	if b.registry != r {
		panic("ecs: this bundle was made with another registry: make it with the world's")
	}
	return b
}

const bundleFormat = 1

func (b *Bundle) encode(dst []byte) []byte {
	dst = appendNumber(append(dst, bundleFormat), len(b.values))
	for _, v := range b.values {
		dst = append(binary.LittleEndian.AppendUint32(dst, v.typ.code), v.encoded...)
	}
	return dst
}

func (r *Registry) decodeBundle(in *reader) *Bundle {
	in.version(bundleFormat)
	var values []value
	for range in.count(4) {
		t := r.readType(in)
		if t == nil {
			return nil
		}
		p := t.allocate(1)
		t.decode(in, p, 1)
		if in.err != nil {
			return nil
		}
		values = append(values, newValue(t, p))
	}
	return r.empty.with(values...)
}

// readType reads the code of a type that entities can have. It returns nil if it fails.
func (r *Registry) readType(in *reader) *elementType {
	code := in.uint32()
	t := r.coded(code)
	if t == nil || t.Kind == KindResource {
		in.fail("this build has no element type with code %#x", code)
		return nil
	}
	return t
}
