package scenario

import (
	"encoding"
	"errors"
	"fmt"
	"maps"
	"math"
	"math/big"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/throng-sim/throng/internal/packed"
)

// Unmarshaler is a type that decodes itself.
type Unmarshaler interface {
	UnmarshalScenario(Node) error
}

// Decode stores what is written here in the value that target points to. What is not
// written stays as it is, and a key that matches no field is an error.
//
// A field goes by its name in snake_case, or by the name in its `throng:"name"` tag. A
// struct of X, Y and perhaps Z may be written as a list. A field of type Node keeps its
// place for later.
func (n Node) Decode(target any) error {
	pointer := reflect.ValueOf(target)
	if pointer.Kind() != reflect.Pointer || pointer.IsNil() {
		return n.Errorf("can only be decoded through a pointer, not into a %T", target)
	}
	return n.decode(pointer.Elem())
}

func (n Node) decode(dst reflect.Value) error {
	if target, ok := dst.Addr().Interface().(*Node); ok {
		*target = n
		return nil
	}
	if !n.Present() {
		n.placeNodes(dst)
		return nil
	}
	switch target := dst.Addr().Interface().(type) {
	case Unmarshaler:
		return target.UnmarshalScenario(n)
	case *time.Duration:
		duration, err := time.ParseDuration(n.Scalar())
		if err != nil {
			return n.mustBe("a duration with a unit, such as 250ms or 1.5s")
		}
		*target = duration
		return nil
	case encoding.TextUnmarshaler:
		if n.Kind() == Scalar {
			if err := target.UnmarshalText([]byte(n.value.Text)); err != nil {
				return n.Errorf("%w", err)
			}
			return nil
		}
	}
	switch dst.Kind() {
	case reflect.Pointer:
		// A copy, so that decoding never writes through a pointer that a default shares.
		fresh := reflect.New(dst.Type().Elem())
		if !dst.IsNil() {
			fresh.Elem().Set(dst.Elem())
		}
		dst.Set(fresh)
		return n.decode(fresh.Elem())
	case reflect.Struct:
		return n.decodeStruct(dst)
	case reflect.Map:
		return n.decodeMap(dst)
	case reflect.Slice, reflect.Array:
		return n.decodeList(dst)
	case reflect.Interface:
		if dst.NumMethod() == 0 {
			dst.Set(reflect.ValueOf(n.value.toAny()))
			return nil
		}
	}
	return n.decodeScalar(dst)
}

// placeNodes gives the absent Node fields of a struct their place, so that errors about them can name it.
func (n Node) placeNodes(dst reflect.Value) {
	if dst.Kind() != reflect.Struct {
		return
	}
	for name, f := range fieldsOf(dst) {
		if node, ok := f.Addr().Interface().(*Node); ok && !node.Present() {
			*node = n.Get(name)
		}
	}
}

func (n Node) mustBe(what string) error { return n.Errorf("must be %s, not %s", what, n.describe()) }

func (n Node) decodeScalar(dst reflect.Value) error {
	switch {
	case dst.Kind() == reflect.String:
		if n.Kind() != Scalar {
			return n.mustBe("a text")
		}
		dst.SetString(n.value.Text)
	case dst.Kind() == reflect.Bool:
		truth, ok := parseBool(n.Scalar())
		if !ok {
			return n.mustBe("true or false")
		}
		dst.SetBool(truth)
	case dst.CanInt(), dst.CanUint():
		return n.decodeWhole(dst)
	case dst.CanFloat():
		number, err := n.number("a number")
		if err != nil {
			return err
		}
		f, _ := number.Float64()
		if math.IsInf(f, 0) || dst.OverflowFloat(f) {
			return n.Errorf("%s is too large", n.value.Text)
		}
		dst.SetFloat(f)
	default:
		return n.Errorf("a %s cannot be set from a scenario", dst.Type())
	}
	return nil
}

func (n Node) number(what string) (*big.Rat, error) {
	number, err := parseNumber(n.Scalar())
	if errors.Is(err, errNotNumber) {
		return nil, n.mustBe(what)
	}
	if err != nil {
		return nil, n.Errorf("%w", err)
	}
	return number, nil
}

func (n Node) decodeWhole(dst reflect.Value) error {
	number, err := n.number("a whole number")
	if err != nil {
		return err
	}
	if !number.IsInt() {
		return n.mustBe("a whole number")
	}
	whole, spare := number.Num(), 64-dst.Type().Bits()
	if dst.CanInt() {
		if !whole.IsInt64() || dst.OverflowInt(whole.Int64()) {
			return n.mustBe(fmt.Sprintf("from %d to %d", int64(math.MinInt64)>>spare, int64(math.MaxInt64)>>spare))
		}
		dst.SetInt(whole.Int64())
		return nil
	}
	if !whole.IsUint64() || dst.OverflowUint(whole.Uint64()) {
		return n.mustBe(fmt.Sprintf("from 0 to %d", uint64(math.MaxUint64)>>spare))
	}
	dst.SetUint(whole.Uint64())
	return nil
}

func (n Node) decodeList(dst reflect.Value) error {
	items := n.Items()
	if dst.Kind() == reflect.Array {
		if n.Kind() != List || len(items) != dst.Len() {
			return n.mustBe(fmt.Sprintf("a list of %d", dst.Len()))
		}
	} else if n.Kind() != List {
		return n.mustBe("a list")
	} else {
		dst.Set(reflect.MakeSlice(dst.Type(), len(items), len(items)))
	}
	return decodeItems(items, dst.Index)
}

func decodeItems(items []Node, place func(int) reflect.Value) error {
	for i, item := range items {
		if !item.Present() {
			return item.Errorf("is empty")
		}
		if err := item.decode(place(i)); err != nil {
			return err
		}
	}
	return nil
}

func (n Node) decodeMap(dst reflect.Value) error {
	if n.Kind() != Mapping {
		return n.mustBe("a mapping")
	}
	out := reflect.MakeMap(dst.Type())
	for key, element := range dst.Seq2() {
		out.SetMapIndex(key, element)
	}
	for _, f := range n.value.Fields {
		key, element := reflect.New(dst.Type().Key()).Elem(), reflect.New(dst.Type().Elem()).Elem()
		keyText := &value{Kind: Scalar, Text: f.Key, Source: f.Value.Source, Line: f.Line}
		if err := n.entry(f.Key, keyText).decode(key); err != nil {
			return err
		}
		if old := out.MapIndex(key); old.IsValid() {
			element.Set(old)
		}
		if err := n.entry(f.Key, f.Value).decode(element); err != nil {
			return err
		}
		out.SetMapIndex(key, element)
	}
	dst.Set(out)
	return nil
}

func (n Node) decodeStruct(dst reflect.Value) error {
	if t := dst.Type(); t.NumField() == 2 && t.Field(1).Type.Kind() == reflect.Array {
		if marker := t.Field(0).Type; marker == reflect.TypeFor[packed.ListLen]() || marker == reflect.TypeFor[packed.TextLen]() {
			return n.decodeBounded(dst)
		}
	}
	fields := fieldsOf(dst)
	if axes := axesOf(fields); axes != nil && n.Kind() != Mapping {
		items := n.Items()
		if len(items) < 2 || len(items) > len(axes) {
			return n.mustBe([]string{2: "[x, y]", 3: "[x, y] or [x, y, z]"}[len(axes)])
		}
		axes[len(axes)-1].SetZero()
		return decodeItems(items, func(i int) reflect.Value { return axes[i] })
	}
	if n.Kind() != Mapping {
		return n.mustBe("a mapping")
	}
	for _, f := range n.value.Fields {
		target, ok := fields[f.Key]
		if !ok {
			return n.unknownKey(f, slices.Collect(maps.Keys(fields)))
		}
		if err := n.entry(f.Key, f.Value).decode(target); err != nil {
			return err
		}
	}
	n.placeNodes(dst)
	return nil
}

// decodeBounded fills a bounded text or list: a length and an array.
func (n Node) decodeBounded(dst reflect.Value) error {
	dst.SetZero()
	writable := func(i int) reflect.Value {
		// SAFETY: the pointer is that of the field, with the field's own type. This only lifts
		// the ban on setting unexported fields.
		return reflect.NewAt(dst.Field(i).Type(), dst.Field(i).Addr().UnsafePointer()).Elem()
	}
	length, array := writable(0), writable(1)
	if length.Type() == reflect.TypeFor[packed.TextLen]() {
		if n.Kind() != Scalar || len(n.value.Text) > array.Len() {
			return n.mustBe(fmt.Sprintf("a text of at most %d bytes", array.Len()))
		}
		length.SetUint(uint64(copy(array.Bytes(), n.value.Text)))
		return nil
	}
	if n.Kind() != List || len(n.value.Items) > array.Len() {
		return n.mustBe(fmt.Sprintf("a list of at most %d", array.Len()))
	}
	length.SetUint(uint64(len(n.value.Items)))
	return decodeItems(n.Items(), array.Index)
}

// fieldsOf returns the settable fields of a struct by key, with those of embedded structs.
func fieldsOf(v reflect.Value) map[string]reflect.Value {
	fields, promoted := map[string]reflect.Value{}, map[string]reflect.Value{}
	for i := range v.NumField() {
		f := v.Type().Field(i)
		name, _, _ := strings.Cut(f.Tag.Get("throng"), ",")
		switch {
		case f.Anonymous && name == "" && f.Type.Kind() == reflect.Struct:
			maps.Copy(promoted, fieldsOf(v.Field(i)))
		case !f.IsExported() || name == "-":
		case name == "":
			fields[packed.SnakeCase(f.Name)] = v.Field(i)
		default:
			fields[name] = v.Field(i)
		}
	}
	maps.Copy(promoted, fields)
	return promoted
}

// axesOf returns the fields x, y and perhaps z, or nil if there are others.
func axesOf(fields map[string]reflect.Value) []reflect.Value {
	if len(fields) != 2 && len(fields) != 3 {
		return nil
	}
	var axes []reflect.Value
	for _, name := range []string{"x", "y", "z"}[:len(fields)] {
		axis, ok := fields[name]
		if !ok {
			return nil
		}
		axes = append(axes, axis)
	}
	return axes
}

// toAny returns the value as nil, bool, int64, uint64, float64, string, []any or map[string]any.
func (v *value) toAny() any {
	switch v.Kind {
	case Absent:
		return nil
	case List:
		items := make([]any, len(v.Items))
		for i, item := range v.Items {
			items[i] = item.toAny()
		}
		return items
	case Mapping:
		fields := make(map[string]any, len(v.Fields))
		for _, f := range v.Fields {
			fields[f.Key] = f.Value.toAny()
		}
		return fields
	}
	if v.Quoted {
		return v.Text
	}
	if v.Text == "true" || v.Text == "false" {
		return v.Text == "true"
	}
	number, err := parseNumber(v.Text)
	switch {
	case err != nil:
		return v.Text
	case number.IsInt() && number.Num().IsInt64():
		return number.Num().Int64()
	case number.IsInt() && number.Num().IsUint64():
		return number.Num().Uint64()
	}
	if f, _ := number.Float64(); !math.IsInf(f, 0) {
		return f
	}
	return v.Text
}
