package ecs

import (
	"hash/maphash"
	"slices"
	"unsafe"
)

// checksum is the hash of data that a processor must not change without taking write access.
type checksum struct {
	state *typeState
	rows  span // no chunk for a resource
	sum   uint64
}

var checksumSeed = maphash.MakeSeed()

func (p *Processor) takeChecksums() {
	p.checksum = p.checksum[:0]
	take := func(s *typeState, rows span) {
		c := checksum{state: s, rows: rows}
		c.sum = c.compute()
		p.checksum = append(p.checksum, c)
	}
	for _, q := range p.queries {
		for _, t := range q.terms {
			// A sparse or shared value has a fixed address, so a pointer to one can be kept.
			if t.access == noAccess || t.concurrent || (t.access == writeAccess && t.Kind != KindFragment) {
				continue
			}
			q.spans(func(rows span) bool {
				if t.in(rows.chunk) {
					take(t.typeState, rows)
				}
				return true
			})
		}
	}
	for id, s := range p.world.store.types {
		if p.touches.has(id) && s.Kind == KindResource && !s.concurrent {
			take(s, span{})
		}
	}
}

// verifyChecksums panics if the run that began at a version has written without leaving a mark.
func (p *Processor) verifyChecksums(began uint64) {
	for _, c := range p.checksum {
		s := c.state
		marked := s.resource.version
		if c.rows.chunk != nil {
			marked = *s.mark(c.rows.chunk)
		}
		// The processor may have had write access too, through another query or a view.
		if marked >= began || c.compute() == c.sum {
			continue
		}
		if s.Kind == KindFragment && !p.hasReadTerm(s) {
			panic(s.keptTooLong())
		}
		panic(misuse("%s was written through read-only access: declare it with %s", s, declaration("Write", s.elementType)))
	}
	if slices.ContainsFunc(p.queries, func(q *Query) bool { return q.watching }) {
		p.world.verifyNotes()
	}
}

// hasReadTerm reports whether any of the processor's queries has read-only access to a type.
func (p *Processor) hasReadTerm(s *typeState) bool {
	return slices.ContainsFunc(p.queries, func(q *Query) bool {
		return slices.ContainsFunc(q.terms, func(t term) bool { return t.typeState == s && t.access == readAccess })
	})
}

func (s *typeState) keptTooLong() error {
	return misuse("%s was written through a slice or pointer that was kept past its chunk: write inside the loop body, or keep the Entity and use Find", s)
}

func (c checksum) compute() (sum uint64) {
	s := c.state
	add := func(p unsafe.Pointer, n int) {
		switch {
		case p == nil || s.local: // a local value may change at any time
		case s.plain():
			sum = combine(sum, maphash.Bytes(checksumSeed, s.bytes(p, n)))
		default:
			sum = combine(sum, maphash.Bytes(checksumSeed, s.encode(nil, p, n)))
		}
	}
	switch s.Kind {
	case KindResource:
		add(s.resource.ptr, 1)
	case KindFragment:
		add(s.pointer(c.rows.chunk, c.rows.lo), c.rows.len())
	case KindSparse:
		for row := c.rows.lo; row < c.rows.hi; row++ {
			add(s.pointer(c.rows.chunk, row), 1)
		}
	default:
		add(s.pointer(c.rows.chunk, 0), 1)
	}
	return sum
}
