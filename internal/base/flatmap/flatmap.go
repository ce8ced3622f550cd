// Package flatmap is the engine's hash table, for look-ups that happen once for each entity or signal.
//
// It is one array of (key, value) entries, probed linearly and at most half full. A look-up usually
// touches one cache line, which can be prefetched, where a Go map touches several. Key 0 marks an
// empty entry, so it cannot be stored. The table holds no pointers unless its values do.
package flatmap

import (
	"math/bits"
	"slices"
	"unsafe"

	"github.com/throng-sim/throng/internal/base/prefetch"
)

// Map maps non-zero keys to values. The zero Map is empty and ready.
type Map[V any] struct {
	entries []entry[V] // a power of two
	count   int
	shift   uint8
}

type entry[V any] struct {
	key   uint64
	value V
}

// home returns where the search for a key starts. The factor is 2^64 divided by the golden ratio.
func (m *Map[V]) home(key uint64) int { return int(key * 0x9e3779b97f4a7c15 >> (m.shift & 63)) }

// Len returns the number of keys.
func (m *Map[V]) Len() int { return m.count }

// Find returns the value of a key, or nil. The pointer holds until the next Put or Remove.
func (m *Map[V]) Find(key uint64) *V {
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

// Prefetch asks for the two entries that Find reads first.
func (m *Map[V]) Prefetch(key uint64) {
	if m.count > 0 {
		first := &m.entries[m.home(key)]
		prefetch.Ends(uintptr(unsafe.Pointer(first)), 2*unsafe.Sizeof(*first))
	}
}

// Put sets the value of a key, and returns the one that it had.
func (m *Map[V]) Put(key uint64, value V) (old V, existed bool) {
	if 2*m.count >= len(m.entries) {
		m.grow()
	}
	i := m.home(key)
	for m.entries[i].key != 0 && m.entries[i].key != key {
		i = (i + 1) & (len(m.entries) - 1)
	}
	e := &m.entries[i]
	old, existed = e.value, e.key != 0
	if !existed {
		m.count++
	}
	*e = entry[V]{key, value}
	return old, existed
}

func (m *Map[V]) grow() {
	old := m.entries
	size := max(8, 2*len(old))
	m.entries, m.count = make([]entry[V], size), 0
	m.shift = uint8(64 - bits.TrailingZeros(uint(size)))
	for _, e := range old {
		if e.key != 0 {
			m.Put(e.key, e.value)
		}
	}
}

// Remove takes out a key, if it is there.
func (m *Map[V]) Remove(key uint64) {
	if m.count == 0 || key == 0 {
		return
	}
	mask := len(m.entries) - 1
	hole := m.home(key)
	for m.entries[hole].key != key {
		if m.entries[hole].key == 0 {
			return
		}
		hole = (hole + 1) & mask
	}
	// Shift back the entries that probed past the hole, so that no tombstones pile up.
	for i := (hole + 1) & mask; m.entries[i].key != 0; i = (i + 1) & mask {
		if (i-m.home(m.entries[i].key))&mask >= (i-hole)&mask {
			m.entries[hole], hole = m.entries[i], i
		}
	}
	m.entries[hole] = entry[V]{}
	m.count--
}

// Clear removes all keys. It keeps the memory unless little of it was in use.
func (m *Map[V]) Clear() {
	if m.count == 0 {
		return
	}
	if len(m.entries) > 1024 && m.count < len(m.entries)/32 {
		m.entries = nil
	}
	clear(m.entries)
	m.count = 0
}

// Clone returns a copy that shares no entries with m.
func (m *Map[V]) Clone() Map[V] { return Map[V]{slices.Clone(m.entries), m.count, m.shift} }

// All yields the keys and values. Their order depends on the map's history, so no state may depend on it.
func (m *Map[V]) All(yield func(uint64, V) bool) {
	for _, e := range m.entries {
		if e.key != 0 && !yield(e.key, e.value) {
			return
		}
	}
}
