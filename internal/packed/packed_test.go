package packed

import (
	"bytes"
	"encoding/json"
	"math"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"
	"unsafe"
)

type name struct {
	n TextLen
	b [5]byte
}

type item struct {
	Kind  uint8
	Count int32 `throng:"default=1"`
}

type bag struct {
	n     ListLen
	items [2]item
}

type point struct{ X, Y float32 }

type hero struct {
	point `throng:"precision=0.01"`
	Alive bool
	MaxHP int64 `throng:"default=5"`
	Name  name  `throng:"title,default=bob"`
	Bag   bag
}

func of[T any](t testing.TB) *Type {
	t.Helper()
	typ, err := Of(reflect.TypeFor[T]())
	if err != nil {
		t.Fatal(err)
	}
	return typ
}

func wantError(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Errorf("got error %v, want one with %q", err, part)
	}
}

func TestRoundTrip(t *testing.T) {
	typ := of[hero](t)
	heroes := []hero{{point{1.5, -2}, true, -7, name{2, [5]byte{'a', '"', 'x'}}, bag{1, [2]item{{3, 4}, {9, 9}}}}, {}}
	packed := typ.PackColumn(nil, unsafe.Pointer(&heroes[0]), 2)
	if len(packed) != 2*(8+1+8+7+12) || typ.Field("x").Precision != 0.01 {
		t.Fatalf("%d bytes for %s", len(packed), typ)
	}
	first := packed[:typ.PackedSize]
	if err := typ.Validate(first); err != nil {
		t.Fatal(err)
	}

	schema, _ := json.Marshal(typ)
	var remote Type
	if err := json.Unmarshal(schema, &remote); err != nil || !remote.Equal(typ) {
		t.Fatalf("schema came back as %s, %v", &remote, err)
	}
	text := remote.AppendJSON(nil, first)
	const want = `{"x":1.5,"y":-2,"alive":true,"max_hp":"-7","title":"a\"","bag":[{"kind":3,"count":4}]}`
	if string(text) != want {
		t.Errorf("got %s", text)
	}
	if again, err := remote.FromJSON(text); err != nil || !bytes.Equal(again, first) {
		t.Errorf("JSON came back as %v, %v", again, err)
	}

	back := make([]hero, 2)
	typ.UnpackColumn(unsafe.Pointer(&back[0]), packed, 2)
	heroes[0].Name.b[2], heroes[0].Bag.items[1] = 0, item{}
	if !reflect.DeepEqual(back, heroes) {
		t.Errorf("unpacked %v", back)
	}
}

func testColumns[T any](t *testing.T) {
	typ, random := of[T](t), rand.NewChaCha8([32]byte{})
	for n := range 24 {
		// The value after the column shows a write past its end.
		values, back := make([]T, n+1), make([]T, n+1)
		memory := func(values []T) []byte {
			return unsafe.Slice((*byte)(unsafe.Pointer(&values[0])), len(values)*typ.Size)
		}
		_, _ = random.Read(memory(values))
		for i := range memory(values) {
			memory(values)[i] &= 1
		}
		var want []byte
		for i := range n {
			want = typ.Pack(want, unsafe.Pointer(&values[i]))
		}
		if got := typ.PackColumn(nil, unsafe.Pointer(&values[0]), n); !bytes.Equal(got, want) {
			t.Fatalf("%d values of %s are packed as %x, and one by one as %x", n, typ, got, want)
		}
		clear(memory(values)[:n*typ.Size])
		copy(memory(back), memory(values))
		for i := range n {
			typ.Unpack(unsafe.Pointer(&values[i]), want[i*typ.PackedSize:])
		}
		typ.UnpackColumn(unsafe.Pointer(&back[0]), want, n)
		if !bytes.Equal(memory(back), memory(values)) {
			t.Fatalf("%d values of %s are unpacked as %x, and one by one as %x", n, typ, memory(back), memory(values))
		}
	}
	for _, n := range []int{2, 9} {
		column := make([]byte, n*typ.PackedSize)
		for i := range column {
			column[i] = 9
			start := i - i%typ.PackedSize
			if got, want := typ.CheckBounds(column), typ.validate(column[start:], false).orNil(); (got == nil) != (want == nil) {
				t.Errorf("byte %d of a column of %s gives %v, and of its value %v", i, typ, got, want)
			}
			column[i] = 0
		}
	}
}

func TestAColumnIsLikeItsValuesOneByOne(t *testing.T) {
	type step struct {
		Due   uint64
		Fails bool
	}
	testColumns[hero](t)
	testColumns[item](t)
	testColumns[struct {
		_    [20]byte
		Path [6]step
		Long [5]uint64
		Last bool
	}](t)
}

func TestFromJSON(t *testing.T) {
	typ := of[hero](t)
	packed, err := typ.FromJSON([]byte(`{"bag":[{"kind":2e0}]}`))
	const want = `{"x":0,"y":0,"alive":false,"max_hp":"5","title":"bob","bag":[{"kind":2,"count":1}]}`
	if err != nil || string(typ.AppendJSON(nil, packed)) != want {
		t.Errorf("defaults gave %v, %v", packed, err)
	}
	for input, part := range map[string]string{
		`{"z":1}`:                `unknown field "z"`,
		`{"x":1e39}`:             `"x"`,
		`{"x":"NaN"}`:            `want float32`,
		`{"max_hp":1.5}`:         `"max_hp"`,
		`{"title":"toolong"}`:    `capacity of 5`,
		`{"bag":[{},{},{}]}`:     `capacity of 2`,
		`{"bag":[{"kind":256}]}`: `"bag[0].kind"`,
		`{} {}`:                  `more after`,
		`null`:                   `got null`,
	} {
		_, err := typ.FromJSON([]byte(input))
		wantError(t, err, part)
	}
}

func TestValidate(t *testing.T) {
	typ := of[hero](t)
	nan := typ.Pack(nil, unsafe.Pointer(&hero{point: point{Y: float32(math.NaN())}}))
	wantError(t, typ.Validate(nan), `"y"`)
	wantError(t, typ.Validate(nan[1:]), "bytes")
	if err := typ.CheckBounds(nan); err != nil {
		t.Errorf("NaN is legal state: %v", err)
	}
	for field, bad := range map[string][]byte{"alive": {2}, "title": {1, 0, 0xff}, "bag": {3}} {
		packed := make([]byte, typ.PackedSize)
		copy(typ.Field(field).Of(packed), bad)
		wantError(t, typ.Validate(packed), field)
	}
}

func TestRefusals(t *testing.T) {
	type nested struct{ Slots [2]struct{ Label string } }
	type typo struct {
		X int `throng:"precison=1"`
	}
	_, err := Of(reflect.TypeFor[nested]())
	wantError(t, err, "nested.Slots[].Label has type string")
	_, err = Of(reflect.TypeFor[typo]())
	wantError(t, err, "precison")
	wantError(t, json.Unmarshal([]byte(`{"kind":"int32","packed_size":2}`), new(Type)), "packed size")
	wantError(t, json.Unmarshal([]byte(`{"kind":"list","len":2}`), new(Type)), "parts")
}

func TestConvert(t *testing.T) {
	type before struct {
		HP    int16
		Gone  bool
		Speed float32
		Slots [1]uint8
	}
	type after struct {
		Slots  [2]int32
		Health int64 `throng:"was=hp"`
		Speed  float64
		Armor  uint8 `throng:"default=3"`
	}
	from, to := of[before](t), of[after](t)
	c, err := Convert(from, to)
	if err != nil {
		t.Fatal(err)
	}
	packed := bytes.Repeat([]byte{0xff}, to.PackedSize)
	c(packed, from.Pack(nil, unsafe.Pointer(&before{-4, true, 1.5, [1]uint8{200}})))
	var got after
	to.Unpack(unsafe.Pointer(&got), packed)
	if got != (after{[2]int32{200}, -4, 1.5, 3}) {
		t.Errorf("got %+v", got)
	}
	_, err = Convert(of[struct{ Speed float64 }](t), from)
	wantError(t, err, `"speed": float64 cannot become float32`)
}

func TestSnakeCase(t *testing.T) {
	for in, want := range map[string]string{"X": "x", "MaxHP": "max_hp", "HTTPPort": "http_port", "IDs": "ids", "Vec3": "vec3"} {
		if got := SnakeCase(in); got != want {
			t.Errorf("%s became %s, want %s", in, got, want)
		}
	}
}
