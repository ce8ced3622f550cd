package ecs

import (
	"cmp"
	"slices"
)

// span is a range of rows in one chunk.
type span struct {
	chunk  *chunk
	lo, hi int
}

func (s span) len() int           { return s.hi - s.lo }
func (s span) entities() []Entity { return s.chunk.entities[s.lo:s.hi:s.hi] }

func (c *chunk) all() span { return span{c, 0, len(c.entities)} }

// compareSpans is the order of iteration.
func compareSpans(a, b span) int {
	switch x, y := a.chunk, b.chunk; {
	case x == y:
		return a.lo - b.lo
	case x.table == y.table:
		return x.index - y.index
	case x.arch == y.arch:
		return x.table.index - y.table.index
	default:
		return cmp.Compare(x.arch.key, y.arch.key)
	}
}

// group turns loose handles into ranges of rows, in the order of iteration and without
// duplicates. It reuses buf, and also returns how many handles were not stored here.
func (st *storage) group(buf []span, entities []Entity) (spans []span, missing int) {
	spans = buf[:0]
	for i := 0; i < len(entities); {
		c, row := st.locate(entities[i])
		if c == nil {
			missing++
			i++
			continue
		}
		n := commonPrefix(entities[i:], c.entities[row:])
		i += n
		if last := len(spans) - 1; last >= 0 && spans[last].chunk == c && spans[last].lo == row+n {
			spans[last].lo = row // handles in reverse order, as the free list gives them
			continue
		}
		spans = append(spans, span{c, row, row + n})
	}
	slices.SortFunc(spans, compareSpans)
	merged := spans[:0]
	for _, s := range spans {
		if last := len(merged) - 1; last >= 0 && merged[last].chunk == s.chunk && s.lo <= merged[last].hi {
			merged[last].hi = max(merged[last].hi, s.hi)
			continue
		}
		merged = append(merged, s)
	}
	return merged, missing
}

func commonPrefix(a, b []Entity) int {
	n := min(len(a), len(b))
	a, b = a[:n], b[:n]
	for i := range a {
		if a[i] != b[i] {
			return i
		}
	}
	return n
}

// rowsInTable counts the rows of the leading spans that are in one table.
func rowsInTable(spans []span) (rows int) {
	for i := 0; i < len(spans) && spans[i].chunk.table == spans[0].chunk.table; i++ {
		rows += spans[i].len()
	}
	return rows
}
