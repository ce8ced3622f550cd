package signalqueue

import "errors"

// Keys records which entity stands under each key that is at home on one shard.
type Keys struct {
	// entries gives Save an order without sorting.
	entries  []KeyEntry
	byKey    keyTable
	byEntity map[uint64]int
}

// KeyEntry is a key with its entity.
type KeyEntry struct {
	Key    Key
	Entity uint64
	Player bool
}

const keyEntrySize = 25

// Resolve returns the entity under a key, or 0.
func (k *Keys) Resolve(key Key) uint64 { return k.byKey.get(key) }

// Address gives a target to each letter of a batch that has only a key. It first asks for all their entries.
func (k *Keys) Address(batch []byte) {
	for l := range Letters(batch) {
		if l.Target() == 0 {
			k.byKey.byFold.Prefetch(l.Address().fold())
		}
	}
	for l := range Letters(batch) {
		if l.Target() == 0 {
			l.SetTarget(k.byKey.get(l.Address()))
		}
	}
}

// IsPlayer reports whether a player holds a key.
func (k *Keys) IsPlayer(key Key) bool {
	entity := k.Resolve(key)
	return entity != 0 && k.entries[k.byEntity[entity]].Player
}

// Bind puts an entity under a key. It returns false if either has a partner already.
func (k *Keys) Bind(e KeyEntry) bool {
	if _, named := k.byEntity[e.Entity]; named || k.Resolve(e.Key) != 0 {
		return false
	}
	if k.byEntity == nil {
		k.byEntity = map[uint64]int{}
	}
	k.byKey.add(e.Key, e.Entity)
	k.byEntity[e.Entity] = len(k.entries)
	k.entries = append(k.entries, e)
	return true
}

// Release frees the key of an entity, if it has one.
func (k *Keys) Release(entity uint64) {
	i, ok := k.byEntity[entity]
	if !ok {
		return
	}
	last := k.entries[len(k.entries)-1]
	k.byKey.remove(k.entries[i].Key)
	k.entries[i], k.byEntity[last.Entity] = last, i
	k.entries = k.entries[:len(k.entries)-1]
	delete(k.byEntity, entity)
}

// Save returns the table as bytes.
func (k *Keys) Save() []byte {
	out := make([]byte, 0, keyEntrySize*len(k.entries))
	for _, e := range k.entries {
		out = le.AppendUint64(le.AppendUint64(le.AppendUint64(out, e.Key.High), e.Key.Low), e.Entity)
		out = append(out, 0)
		if e.Player {
			out[len(out)-1] = 1
		}
	}
	return out
}

// Load fills an empty table from what Save returned.
func (k *Keys) Load(data []byte) error {
	for ; len(data) >= keyEntrySize; data = data[keyEntrySize:] {
		e := KeyEntry{Key{le.Uint64(data), le.Uint64(data[8:])}, le.Uint64(data[16:]), data[24] == 1}
		if e.Entity == 0 || !k.Bind(e) {
			return errors.New("the stored keys hold one twice")
		}
	}
	if len(data) > 0 {
		return errors.New("the stored keys are cut short")
	}
	return nil
}
