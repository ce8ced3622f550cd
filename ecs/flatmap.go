package ecs

import "math/bits"

// flatMap is a hash table with linear probing, for keys other than zero. It is several times
// faster than a Go map here, and holds no pointers unless V does. Its order is not part of the
// state, so nothing may depend on it.
type flatMap[V any] struct {
	entries []flatEntry[V] // a power of two, at most half full
	count   int
	shift   uint8
}

type flatEntry[V any] struct {
	key   uint64
	value V
}

func (m *flatMap[V]) home(key uint64) int { return int(key * golden >> (m.shift & 63)) }

// find returns the value of key, or nil. The pointer holds until the next put or remove.
func (m *flatMap[V]) find(key uint64) *V {
	if m.count == 0 {
		return nil
	}
	for i := m.home(key); m.entries[i].key != 0; i = (i + 1) & (len(m.entries) - 1) {
		if m.entries[i].key == key {
			return &m.entries[i].value
		}
	}
	return nil
}

func (m *flatMap[V]) put(key uint64, value V) {
	if 2*m.count >= len(m.entries) {
		m.grow()
	}
	i := m.home(key)
	for m.entries[i].key != 0 && m.entries[i].key != key {
		i = (i + 1) & (len(m.entries) - 1)
	}
	if m.entries[i].key == 0 {
		m.count++
	}
	m.entries[i] = flatEntry[V]{key, value}
}

func (m *flatMap[V]) grow() {
	old := m.entries
	size := max(8, 2*len(old))
	m.entries, m.count = make([]flatEntry[V], size), 0
	m.shift = uint8(64 - bits.TrailingZeros(uint(size)))
	for _, e := range old {
		if e.key != 0 {
			m.put(e.key, e.value)
		}
	}
}

func (m *flatMap[V]) remove(key uint64) {
	if m.find(key) == nil {
		return
	}
	mask := len(m.entries) - 1
	hole := m.home(key)
	for m.entries[hole].key != key {
		hole = (hole + 1) & mask
	}
	// Shift back the entries that probed past the hole, so that no tombstones pile up.
	for i := (hole + 1) & mask; m.entries[i].key != 0; i = (i + 1) & mask {
		if (i-m.home(m.entries[i].key))&mask >= (i-hole)&mask {
			m.entries[hole], hole = m.entries[i], i
		}
	}
	m.entries[hole] = flatEntry[V]{}
	m.count--
}
