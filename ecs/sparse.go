package ecs

import (
	"math/bits"
	"slices"
	"unsafe"

	"github.com/throng-sim/throng/internal/base/flatmap"
)

// A sparse element is stored twice over. Its value is in a pool of pages that never move. That a
// row has it is a bit in the row's chunk, so queries filter 64 rows at a time, and a chunk without
// sparse elements pays nothing.

const pageValues = 64

type pool struct {
	places flatmap.Map[int32] // by entity
	pages  []unsafe.Pointer
	free   []int32
}

// rowMask has a bit for each row of a chunk.
type rowMask [chunkRows / 64]uint64

func (m *rowMask) has(row int) bool { return m[row>>6]>>(row&63)&1 != 0 }

// next returns the first row in [from, end) whose bit is as wanted, or end.
func (m *rowMask) next(from, end int, want bool) int {
	for from < end {
		word := m[from>>6]
		if !want {
			word = ^word
		}
		word >>= from & 63
		if word != 0 {
			return min(end, from+bits.TrailingZeros64(word))
		}
		from = from&^63 + 64
	}
	return end
}

// rowSet is the rows of a chunk that have one sparse type. It is never empty.
type rowSet struct {
	typ   *elementType
	count int
	rows  rowMask
}

func (c *chunk) rowsWith(t *elementType) *rowSet {
	for _, set := range c.sparse {
		if set.typ == t {
			return set
		}
	}
	return nil
}

// has reports whether a row has an element of any kind.
func (c *chunk) has(t *elementType, row int) bool {
	if !t.Kind.sparse() {
		return c.arch.has(t)
	}
	set := c.rowsWith(t)
	return set != nil && set.rows.has(row)
}

func (st *storage) setRow(c *chunk, row int, t *elementType) {
	s, set := st.state(t), c.rowsWith(t)
	if set == nil {
		set = pop(&st.spareSets)
		if set == nil {
			set = &rowSet{}
		}
		set.typ = t
		i, _ := slices.BinarySearchFunc(c.sparse, set, func(a, b *rowSet) int { return byName(a.typ, b.typ) })
		c.sparse = slices.Insert(c.sparse, i, set)
		s.cells = extend(s.cells, c.id+1)
	}
	set.rows[row>>6] |= 1 << (row & 63)
	set.count++
	s.cells[c.id].version = st.version
}

// clearRow takes a row out of c.sparse[i], and drops that set if it is the last.
func (st *storage) clearRow(c *chunk, row, i int) {
	set := c.sparse[i]
	set.rows[row>>6] &^= 1 << (row & 63)
	st.types[set.typ.ID].cells[c.id].version = st.version
	set.count--
	if set.count == 0 {
		c.sparse = slices.Delete(c.sparse, i, i+1)
		st.spareSets = append(st.spareSets, set)
	}
}

func (st *storage) moveSparse(dst *chunk, to int, src *chunk, from int) {
	for i := len(src.sparse) - 1; i >= 0; i-- {
		if set := src.sparse[i]; set.rows.has(from) {
			st.setRow(dst, to, set.typ)
			st.clearRow(src, from, i)
		}
	}
}

// addSparse gives a row a sparse element, unless it has it, and returns the value to be set.
func (st *storage) addSparse(c *chunk, row int, t *elementType) unsafe.Pointer {
	s, e := st.state(t), c.entities[row]
	if !c.has(t, row) {
		st.setRow(c, row, t)
		if t.Kind == KindSparse {
			s.pool.add(st.need, t, e)
		}
	}
	s.cells[c.id].version = st.version
	return s.sparseValue(e)
}

func (p *pool) add(need memoryCheck, t *elementType, e Entity) {
	place := int32(p.places.Len())
	if n := len(p.free) - 1; n >= 0 {
		place, p.free = p.free[n], p.free[:n]
	} else if int(place) == len(p.pages)*pageValues {
		need.ask(pageValues * int(t.size))
		p.pages = append(p.pages, t.allocate(pageValues))
	}
	p.places.Put(uint64(e), place)
}

// sparseValue returns the value of an entity that is known to have one.
func (s *typeState) sparseValue(e Entity) unsafe.Pointer {
	if s.Kind == KindSparseTag {
		return unsafe.Pointer(&nothing)
	}
	place := int(*s.pool.places.Find(uint64(e)))
	return s.at(s.pool.pages[place/pageValues], place%pageValues)
}

// removeSparse takes the element of c.sparse[i] from a row that has it.
func (st *storage) removeSparse(c *chunk, row, i int) {
	s, e := st.types[c.sparse[i].typ.ID], c.entities[row]
	if s.Kind == KindSparse {
		s.dropPointers(s.sparseValue(e), 1)
		s.pool.free = append(s.pool.free, *s.pool.places.Find(uint64(e)))
		s.pool.places.Remove(uint64(e))
	}
	st.clearRow(c, row, i)
}

// removeAllSparse takes every sparse element from some rows.
func (st *storage) removeAllSparse(s span) {
	c := s.chunk
	for row := s.lo; row < s.hi && len(c.sparse) > 0; row++ {
		for i := len(c.sparse) - 1; i >= 0; i-- {
			if c.sparse[i].rows.has(row) {
				st.removeSparse(c, row, i)
			}
		}
	}
}
