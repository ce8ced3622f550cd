package packed

import (
	"math"
	"reflect"
	"testing"
	"unsafe"
)

func reverts[Later any, Earlier comparable](t *testing.T, value Later, want Earlier) {
	t.Helper()
	later, _ := Of(reflect.TypeFor[Later]())
	earlier, _ := Of(reflect.TypeFor[Earlier]())
	data := make([]byte, earlier.PackedSize)
	Revert(later, earlier)(data, later.Pack(nil, unsafe.Pointer(&value)))
	var got Earlier
	earlier.Unpack(unsafe.Pointer(&got), data)
	if got != want {
		t.Errorf("the %T %v becomes %v, want %v", value, value, got, want)
	}
}

func TestRevertClampsCutsAndFillsIn(t *testing.T) {
	reverts(t, int32(-5), int8(-5))
	reverts(t, int64(math.MinInt64), int16(math.MinInt16))
	reverts(t, int64(-1), uint32(0))
	reverts(t, uint64(math.MaxUint64), int64(math.MaxInt64))
	reverts(t, 1e300, uint8(255))
	reverts(t, -1e300, float32(-math.MaxFloat32))
	reverts(t, -2.9, int16(-2))
	reverts(t, math.NaN(), int32(0))
	reverts(t, [3]int32{1, 1000, 3}, [2]int8{1, 127})

	type long struct {
		N     TextLen
		Store [4]byte
	}
	type short struct {
		N     TextLen
		Store [2]byte
	}
	reverts(t, long{3, [4]byte{'a', 0xc3, 0xa9}}, short{1, [2]byte{'a'}})

	type later struct {
		Added, Changed uint8
		Life           uint16 `throng:"life,was=health"`
	}
	type earlier struct {
		Health  uint8
		Gone    uint8 `throng:"gone,default=7"`
		Changed bool
	}
	reverts(t, later{1, 1, 3}, earlier{Health: 3, Gone: 7})
}
