package signalqueue

// keyTable maps keys to entities by linear probing. Every signal to a key goes through it, and a
// look-up touches one cache line where a Go map touches three.
type keyTable struct {
	slots []keySlot
	count int
}

// keySlot is empty if entity is 0.
type keySlot struct {
	key    Key
	entity uint64
}

// first returns where the search for a key starts. The high bits of its hash have picked the shard.
func (t *keyTable) first(key Key) int { return int(key.Hash()) & (len(t.slots) - 1) }

// find returns the slot that holds a key, or the empty one where it belongs.
func (t *keyTable) find(key Key) int {
	i := t.first(key)
	for t.slots[i].key != key && t.slots[i].entity != 0 {
		i = (i + 1) & (len(t.slots) - 1)
	}
	return i
}

func (t *keyTable) get(key Key) uint64 {
	if t.count == 0 {
		return 0
	}
	return t.slots[t.find(key)].entity
}

func (t *keyTable) add(key Key, entity uint64) {
	t.count++
	if 2*t.count > len(t.slots) {
		old := t.slots
		t.slots = make([]keySlot, max(16, 2*len(old)))
		for _, s := range old {
			if s.entity != 0 {
				t.slots[t.find(s.key)] = s
			}
		}
	}
	t.slots[t.find(key)] = keySlot{key, entity}
}

// remove takes out a key that is there, and closes the gap so that no search stops early.
func (t *keyTable) remove(key Key) {
	mask, gap := len(t.slots)-1, t.find(key)
	for i := (gap + 1) & mask; t.slots[i].entity != 0; i = (i + 1) & mask {
		if (i-t.first(t.slots[i].key))&mask >= (i-gap)&mask {
			t.slots[gap], gap = t.slots[i], i
		}
	}
	t.slots[gap] = keySlot{}
	t.count--
}
