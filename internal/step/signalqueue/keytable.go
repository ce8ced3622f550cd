package signalqueue

import "github.com/throng-sim/throng/internal/base/flatmap"

// keyTable maps keys to entities. Every signal to a key goes through it.
//
// A key has 128 bits, and a flatmap's has 64. So a key is filed under its two halves folded into one,
// with its high half beside the entity: those two determine the key. The rare key that folds to zero,
// or to the same number as another, goes into a Go map.
type keyTable struct {
	byFold   flatmap.Map[keyedEntity]
	overflow map[Key]uint64
}

type keyedEntity struct{ high, entity uint64 }

// get returns the entity under a key, or 0.
func (t *keyTable) get(key Key) uint64 {
	if found := t.byFold.Find(key.fold()); found != nil && found.high == key.High {
		return found.entity
	}
	return t.overflow[key]
}

// add files a key that is not there.
func (t *keyTable) add(key Key, entity uint64) {
	if key.fold() != 0 && t.byFold.Find(key.fold()) == nil {
		t.byFold.Put(key.fold(), keyedEntity{key.High, entity})
		return
	}
	if t.overflow == nil {
		t.overflow = map[Key]uint64{}
	}
	t.overflow[key] = entity
}

// remove takes out a key that is there.
func (t *keyTable) remove(key Key) {
	if _, ok := t.overflow[key]; ok {
		delete(t.overflow, key)
	} else {
		t.byFold.Remove(key.fold())
	}
}
