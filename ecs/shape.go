package ecs

import (
	"encoding/binary"
	"slices"
	"strings"
)

// A shape is a composition: the element types that decide an entity's archetype. The registry
// interns shapes, so all worlds share them and each keeps only its own storage.
type shape struct {
	id  int    // depends on timing: good for look-ups, never for order
	key string // the dying flag and the types' codes: the same in every process, and orders archetypes

	types   []*elementType // sorted by name, as are the lists below
	columns []*elementType // the fragments
	shared  []*elementType
	chunked []*elementType
	locals  []*elementType
	set     bitset

	dying bool
	keyed bool // its archetypes have a table for each combination of shared values and time of death
	basic bool // only plain fragments and tags
}

func (s *shape) has(t *elementType) bool { return s.set.has(int(t.ID)) }

func (s *shape) String() string { return listNames(s.types) }

func listNames(types []*elementType) string {
	names := make([]string, len(types))
	for i, t := range types {
		names[i] = t.Name
	}
	return "{" + strings.Join(names, ", ") + "}"
}

// shapeOf returns the shape of some types, leaving out the sparse ones.
func (r *Registry) shapeOf(types []*elementType, dying bool) *shape {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.shapeLocked(types, dying)
}

func (r *Registry) shapeLocked(types []*elementType, dying bool) *shape {
	types = slices.DeleteFunc(slices.Clone(types), func(t *elementType) bool { return t.Kind.sparse() })
	slices.SortFunc(types, byName)
	types = slices.Compact(types)
	key := appendFlag(nil, dying)
	for _, t := range types {
		key = binary.LittleEndian.AppendUint32(key, t.code)
	}
	if s := r.shapes[string(key)]; s != nil {
		return s
	}
	s := &shape{id: len(r.shapes), key: string(key), types: types, dying: dying, basic: !dying}
	for _, t := range types {
		s.set.add(int(t.ID))
		switch {
		case t.Kind == KindFragment:
			s.columns = append(s.columns, t)
		case t.Kind == KindChunk:
			s.chunked = append(s.chunked, t)
		case t.Kind.shared():
			s.shared = append(s.shared, t)
		}
		if t.local {
			s.locals = append(s.locals, t)
		}
		s.basic = s.basic && t.plain() && t.Kind <= KindTag
	}
	s.keyed = dying || len(s.shared) > 0
	r.shapes[s.key] = s
	return s
}

// bitset is a set of small numbers that grows as needed.
type bitset []uint64

func (b bitset) has(i int) bool { return uint(i)>>6 < uint(len(b)) && b[uint(i)>>6]>>(i&63)&1 != 0 }

func (b *bitset) add(i int) {
	*b = extend(*b, i>>6+1)
	(*b)[i>>6] |= 1 << (i & 63)
}

func (b bitset) overlaps(other bitset) bool {
	for i := range min(len(b), len(other)) {
		if b[i]&other[i] != 0 {
			return true
		}
	}
	return false
}

// extend returns s with at least n elements, of which the new ones are zero.
func extend[S ~[]E, E any](s S, n int) S {
	var zero E
	for len(s) < n {
		s = append(s, zero)
	}
	return s
}

// pop takes the last element of a list of spares, or returns nil.
func pop[E any](spares *[]*E) *E {
	n := len(*spares) - 1
	if n < 0 {
		return nil
	}
	e := (*spares)[n]
	(*spares)[n] = nil
	*spares = (*spares)[:n]
	return e
}
