package ecs

import (
	"hash/maphash"
	"unsafe"
)

// checksum is the hash of data that a processor is not supposed to change.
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
			if t.access != readAccess || t.concurrent {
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

func (p *Processor) verifyChecksums() {
	for _, c := range p.checksum {
		s := c.state
		marked := s.resource.version
		if c.rows.chunk != nil {
			marked = *s.mark(c.rows.chunk)
		}
		// The processor may have had write access too, through another query or a view.
		if marked != p.world.store.version && c.compute() != c.sum {
			panic(misuse("%s was written through read-only access: declare it with %s", s, declaration("Write", s.elementType)))
		}
	}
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
