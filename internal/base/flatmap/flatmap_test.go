package flatmap

import (
	"math/rand/v2"
	"testing"
)

func TestAgreesWithAGoMap(t *testing.T) {
	r := rand.New(rand.NewPCG(4, 4))
	var m Map
	for _, size := range []uint64{5, 5000, 3, 100} {
		want := map[uint64]int32{}
		for i := range int32(3 * size) {
			key := (1 + r.Uint64N(size)) << 24
			before, existed := want[key]
			if got, ok := m.Get(key); got != before || ok != existed {
				t.Fatalf("Get(%d) = %d, %t; want %d, %t", key, got, ok, before, existed)
			}
			if got, ok := m.Swap(key, i); got != before || ok != existed {
				t.Fatalf("Swap(%d) = %d, %t; want %d, %t", key, got, ok, before, existed)
			}
			want[key] = i
		}
		if _, ok := m.Get(0); ok || m.Len() != len(want) {
			t.Fatalf("holds zero: %t; Len is %d, want %d", ok, m.Len(), len(want))
		}
		m.Clear()
	}
}
