package packed

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"reflect"
	"strconv"
	"strings"
	"sync"
	"unicode"
)

// TextLen marks a bounded text: a struct of a TextLen and a byte array.
type TextLen uint16

// ListLen marks a bounded list: a struct of a ListLen and an array.
type ListLen uint16

// ecsPath is where entity handles are declared. They are found by name because ecs imports layout.
const ecsPath = "github.com/throng-sim/throng/ecs"

var cache sync.Map // reflect.Type -> *Type

// Of returns the layout of a Go type. It fails, naming the field, if the type holds a pointer,
// string, slice, map, interface, channel or function.
//
// Unexported fields are included, blank ones are not, and the fields of an embedded struct are
// listed in its place unless a tag names it.
func Of(rt reflect.Type) (*Type, error) {
	if t, ok := cache.Load(rt); ok {
		return t.(*Type), nil
	}
	if binary.NativeEndian.Uint16([]byte{1, 0}) != 1 {
		return nil, errors.New("big-endian processors are not supported")
	}
	t, err := describe(rt, rt.String())
	if err != nil {
		return nil, err
	}
	cache.Store(rt, t)
	return t, nil
}

func describe(rt reflect.Type, path string) (*Type, error) {
	t := &Type{Kind: scalarKind(rt), Size: int(rt.Size())}
	var err error
	switch {
	case t.Kind != "":
	case rt.Kind() == reflect.Array:
		t.Kind, t.Len = Array, rt.Len()
		t.Elem, err = describe(rt.Elem(), path+"[]")
	case rt.Kind() != reflect.Struct:
		return nil, notPlain(rt, path)
	case isBounded(rt):
		err = t.describeBounded(rt, path)
	default:
		t.Kind = Struct
		err = t.describeFields(rt, path)
	}
	if err != nil {
		return nil, err
	}
	if t.PackedSize, err = t.measure(); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	t.planRuns(rt)
	return t, nil
}

func notPlain(rt reflect.Type, path string) error {
	remedy := "use numbers, bools, entities, arrays and structs of them"
	switch rt.Kind() {
	case reflect.String:
		remedy = "use ecs.Text"
	case reflect.Slice, reflect.Map:
		remedy = "use an array or ecs.List"
	default:
	}
	return fmt.Errorf("%s has type %s, which is not plain data: %s", path, rt, remedy)
}

func scalarKind(rt reflect.Type) Kind {
	if rt.PkgPath() == ecsPath && (rt.Name() == "Entity" || strings.HasPrefix(rt.Name(), "Handle[")) {
		return Entity
	}
	switch k := rt.Kind(); {
	case k == reflect.Bool:
		return Bool
	case k >= reflect.Int && k <= reflect.Int64:
		return Kind("int" + strconv.Itoa(rt.Bits()))
	case k >= reflect.Uint && k <= reflect.Uint64:
		return Kind("uint" + strconv.Itoa(rt.Bits()))
	case k == reflect.Float32 || k == reflect.Float64:
		return Kind("float" + strconv.Itoa(rt.Bits()))
	}
	return ""
}

func isBounded(rt reflect.Type) bool {
	if rt.NumField() != 2 {
		return false
	}
	first := rt.Field(0).Type
	return first == reflect.TypeFor[TextLen]() || first == reflect.TypeFor[ListLen]()
}

func (t *Type) describeBounded(rt reflect.Type, path string) (err error) {
	store := rt.Field(1).Type
	if store.Kind() != reflect.Array {
		return fmt.Errorf("%s is stored in %s, which is not an array", path, store)
	}
	t.Len = store.Len()
	if rt.Field(0).Type == reflect.TypeFor[TextLen]() {
		t.Kind = Text
		if store.Elem().Kind() != reflect.Uint8 {
			return fmt.Errorf("%s is stored in %s, which is not a byte array", path, store)
		}
		return nil
	}
	t.Kind = List
	t.Elem, err = describe(store.Elem(), path+"[]")
	return err
}

func (t *Type) describeFields(rt reflect.Type, path string) error {
	packed := 0
	add := func(f Field) {
		f.PackedOffset = packed
		packed += f.Type.PackedSize
		t.Fields = append(t.Fields, f)
	}
	for i := range rt.NumField() {
		sf := rt.Field(i)
		ft, err := describe(sf.Type, path+"."+sf.Name)
		if err != nil {
			return err
		}
		if sf.Name == "_" {
			continue
		}
		f := Field{Type: ft, Offset: int(sf.Offset)}
		if err := f.parseTag(sf.Tag.Get("throng")); err != nil {
			return fmt.Errorf("%s.%s: %w", path, sf.Name, err)
		}
		if sf.Anonymous && ft.Kind == Struct && f.Name == "" {
			for _, inner := range ft.Fields {
				inner.Offset += f.Offset
				if inner.Precision == 0 {
					inner.Precision = f.Precision
				}
				add(inner)
			}
			continue
		}
		if f.Name == "" {
			f.Name = SnakeCase(sf.Name)
		}
		add(f)
	}
	return nil
}

func (f *Field) parseTag(tag string) error {
	for i, part := range strings.Split(tag, ",") {
		key, value, isOption := strings.Cut(part, "=")
		switch {
		case i == 0 && key == "-":
			return errors.New("a field cannot be left out, because all of a value is state")
		case i == 0 && !isOption:
			f.Name = key
		case key == "was":
			f.Was = value
		case key == "default":
			f.Default = value
			if err := f.setDefault(make([]byte, f.Type.PackedSize)); err != nil {
				return fmt.Errorf("bad default: %w", err)
			}
		case key == "precision":
			p, err := strconv.ParseFloat(value, 64)
			if err != nil || !(p > 0) || math.IsInf(p, 0) {
				return fmt.Errorf("precision %q is not a positive number", value)
			}
			f.Precision = p
		default:
			return fmt.Errorf("unknown tag option %q: there are precision, was and default", part)
		}
	}
	return nil
}

// SnakeCase turns a Go name into the name that clients see: MaxHP becomes max_hp.
func SnakeCase(name string) string {
	var out strings.Builder
	r := []rune(name)
	for i, c := range r {
		if i > 0 && unicode.IsUpper(c) && r[i-1] != '_' {
			// The last capital of an acronym starts the next word, unless a plural s follows: IDs.
			plural := i+1 < len(r) && r[i+1] == 's' && (i+2 == len(r) || !unicode.IsLower(r[i+2]))
			if !unicode.IsUpper(r[i-1]) || (i+1 < len(r) && unicode.IsLower(r[i+1]) && !plural) {
				out.WriteByte('_')
			}
		}
		out.WriteRune(unicode.ToLower(c))
	}
	return out.String()
}
