package flatmap

import (
	"maps"
	"math/rand/v2"
	"testing"
)

func TestAgreesWithAGoMap(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var m Map[int32]
	for _, size := range []uint64{10, 5000, 3, 3, 300} {
		model := map[uint64]int32{}
		for range 3 * size {
			key, value := (1+random.Uint64N(size))<<(13*random.UintN(4)), random.Int32()
			want, had := model[key]
			if found := m.Find(key); (found != nil) != had || had && *found != want {
				t.Fatalf("Find(%d) is wrong: want %d, %t", key, want, had)
			}
			if random.IntN(4) == 0 {
				m.Remove(key)
				delete(model, key)
				continue
			}
			if old, existed := m.Put(key, value); old != want || existed != had {
				t.Fatalf("Put(%d) = %d, %t; want %d, %t", key, old, existed, want, had)
			}
			model[key] = value
		}
		if m.Find(0) != nil {
			t.Fatal("it holds key zero")
		}
		clone := m.Clone()
		m.Clear()
		if m.Len() != 0 || clone.Len() != len(model) || !maps.Equal(maps.Collect(clone.All), model) {
			t.Fatalf("%d keys are left after Clear, and a clone has %d of %d", m.Len(), clone.Len(), len(model))
		}
	}
}
