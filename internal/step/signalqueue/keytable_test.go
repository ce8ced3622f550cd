package signalqueue

import (
	"math/rand/v2"
	"testing"
)

func TestKeysThatFoldAlikeStayApart(t *testing.T) {
	var keys []Key
	for high := uint64(1); high <= 4; high++ {
		for fold := range uint64(8) {
			keys = append(keys, Key{high, fold ^ Key{High: high}.fold()})
		}
	}
	var table keyTable
	model, random := map[Key]uint64{}, rand.New(rand.NewPCG(1, 2))
	for entity := uint64(1); entity < 2000; entity++ {
		if key := keys[random.IntN(len(keys))]; model[key] == 0 {
			table.add(key, entity)
			model[key] = entity
		} else {
			table.remove(key)
			delete(model, key)
		}
		for _, key := range keys {
			if got := table.get(key); got != model[key] {
				t.Fatalf("key %v has entity %d, not %d", key, got, model[key])
			}
		}
	}
}
