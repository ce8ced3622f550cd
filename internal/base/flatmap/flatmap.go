// Package flatmap is a hash table from entities to small numbers, for tables that are
// refilled in every tick. A look-up costs a fraction of that in a Go map.
package flatmap

import "math/bits"

// Map maps non-zero keys to values. The zero Map is empty and ready.
type Map struct {
	slots []slot
	shift uint8
	count int
}

type slot struct {
	key   uint64
	value int32
}

// Len returns the number of keys.
func (m *Map) Len() int { return m.count }

// Get returns the value of a key.
func (m *Map) Get(key uint64) (int32, bool) {
	if m.count == 0 {
		return 0, false
	}
	s := m.find(key)
	return s.value, s.key != 0
}

// Swap sets the value of a key, and returns the one that it had.
func (m *Map) Swap(key uint64, value int32) (old int32, existed bool) {
	if 2*m.count >= len(m.slots) {
		m.grow()
	}
	s := m.find(key)
	old, existed = s.value, s.key != 0
	if !existed {
		m.count++
	}
	*s = slot{key, value}
	return old, existed
}

// Clear removes all keys. It keeps the memory unless little of it was in use.
func (m *Map) Clear() {
	if m.count == 0 {
		return
	}
	if len(m.slots) > 1024 && m.count < len(m.slots)/32 {
		m.slots = nil
	}
	clear(m.slots)
	m.count = 0
}

// find returns the slot that holds a key, or the empty one where it belongs.
func (m *Map) find(key uint64) *slot {
	mask := uint64(len(m.slots) - 1)
	for i := (key ^ key>>29) * 0x9E3779B97F4A7C15 >> (m.shift & 63); ; i = (i + 1) & mask {
		if s := &m.slots[i]; s.key == key || s.key == 0 {
			return s
		}
	}
}

func (m *Map) grow() {
	old := m.slots
	m.slots = make([]slot, max(16, 2*len(old)))
	m.shift = uint8(64 - bits.TrailingZeros(uint(len(m.slots))))
	for _, s := range old {
		if s.key != 0 {
			*m.find(s.key) = s
		}
	}
}
