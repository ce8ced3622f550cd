package ecs

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"unsafe"

	"github.com/throng-sim/throng/internal/packed"
	"github.com/throng-sim/throng/internal/step/ecsaccess/hook"
)

// storedType is a type as a snapshot has it.
type storedType struct {
	name     string
	kind     Kind
	encoding encoding
	layout   *packed.Type     // if packed
	present  *elementType     // nil if it is dropped
	convert  packed.Converter // nil if it has not changed
}

func (l *loader) loadTypes() {
	var taken bitset
	for range l.count(4) {
		t := &storedType{name: string(l.block())}
		t.kind, t.encoding = Kind(l.below(int(KindResource)+1, "kind")), encoding(l.below(int(notStored)+1, "storage"))
		schema := l.block()
		if l.err != nil {
			return
		}
		if err := l.match(t, schema); err != nil {
			l.fail("%s %q: %w", t.kind, t.name, err)
			return
		}
		if t.present != nil {
			if taken.has(int(t.present.ID)) {
				l.fail("two stored types become %s", t.present)
			}
			taken.add(int(t.present.ID))
			l.w.store.state(t.present)
		}
		l.stored = append(l.stored, t)
	}
}

// match finds the registered type for a stored one, and the way from one to the other.
func (l *loader) match(t *storedType, schema []byte) (err error) {
	name := t.name
	if l.migration != nil && l.migration.Renamed[name] != "" {
		name = l.migration.Renamed[name]
	}
	now := l.w.registry.named(name)
	t.present = now
	switch {
	case now == nil && (l.migration == nil || name != t.name):
		return fmt.Errorf("no type is registered as %q", name)
	case now != nil && (now.Kind != t.kind || now.encoding() != t.encoding):
		return fmt.Errorf("it was %s, and cannot become a %s that is %s", t.encoding, now.Kind, now.encoding())
	case t.encoding != storedPacked:
		return nil
	case now != nil && bytes.Equal(schema, now.schema):
		t.layout = now.layout
	default:
		t.layout = &packed.Type{}
		if err := json.Unmarshal(schema, t.layout); err != nil {
			return err
		}
	}
	if now == nil || t.kind.tag() {
		return nil
	}
	if l.migration != nil && l.migration.Convert != nil {
		if t.convert, err = l.migration.Convert(name, t.layout, now.layout); err != nil || t.convert != nil {
			return err
		}
	}
	switch {
	case t.layout.Equal(now.layout):
	case l.migration == nil:
		err = fmt.Errorf("it was %s and is now %s", t.layout, now.layout)
	default:
		t.convert, err = packed.Convert(t.layout, now.layout)
	}
	return err
}

func (h host) ConvertBundle(data, snapshot []byte, migration *hook.Migration) (*Bundle, error) {
	l := loader{reader: reader{data: snapshot}, w: h.w, migration: migration}
	l.bytes(len(snapshotMagic))
	for range headNumbers {
		l.number()
	}
	l.loadTypes()
	if l.err != nil {
		return nil, l.err
	}
	l.data = data
	l.version(bundleFormat)
	var values []value
	for n := l.count(4); n > 0 && l.err == nil; n-- {
		code := l.uint32()
		switch i := slices.IndexFunc(l.stored, func(t *storedType) bool { return codeOf(t.name) == code }); {
		case i < 0:
			l.fail("it has a type that no entity of the shard has, so the earlier layout is unknown")
		case l.stored[i].present == nil:
			l.skip(l.stored[i], 1)
		default:
			t := l.stored[i]
			p := t.present.allocate(1)
			l.values(t, p, 1)
			values = append(values, newValue(t.present, p))
		}
	}
	if l.err != nil {
		return nil, l.err
	}
	return h.w.registry.empty.with(values...), nil
}

// leastSize returns the fewest bytes that one stored value takes.
func (t *storedType) leastSize() int {
	switch t.encoding {
	case storedPacked:
		return t.layout.PackedSize
	case storedByCodec:
		return 4
	default:
		return 0
	}
}

// skip reads past n values.
func (l *loader) skip(t *storedType, n int) {
	if t.encoding != storedByCodec {
		l.bytes(n * t.leastSize())
		return
	}
	for range n {
		l.bytes(int(l.uint32()))
	}
}

// values reads n values of a type that is not dropped, converting them if need be.
func (l *loader) values(t *storedType, p unsafe.Pointer, n int) {
	now := t.present
	if t.convert == nil {
		now.decode(&l.reader, p, n)
		return
	}
	data := make([]byte, now.layout.PackedSize)
	for i := range n {
		old := l.bytes(t.layout.PackedSize)
		if !l.check(now, t.layout.CheckBounds(old)) {
			return
		}
		clear(data)
		t.convert(data, old)
		if !l.check(now, now.layout.CheckBounds(data)) {
			return
		}
		now.layout.Unpack(now.at(p, i), data)
	}
}
