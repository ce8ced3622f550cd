package gateway

import (
	"math/bits"

	"github.com/throng-sim/throng/replication/internal/codec"
)

const (
	// nobody owns a slot between one shard's letting go and another's taking hold.
	nobody = -1
	// noSlot ends a chain, and stands for a handle that is not in use.
	noSlot = -1
	// slotBytes is what a slot takes without its values: a header, a link, an owner, and its share of the buckets and handles.
	slotBytes = 16 + 8 + 2 + 2 + 4
)

// slots is the storage of a replica. It has no pointers, and a slot takes 32 bytes and its values.
//
// A slot is a place in three arrays. Its values lie in one array of bytes for all slots, where freed
// ranges wait in lists by their size. To find an entity, its handle picks a bucket, which starts a
// chain through the slots. A table with its own copy of the handles would double the size of a slot.
// The free slots form another chain.
type slots struct {
	headers []header
	links   []link
	owners  []int16
	buckets []int32
	// count is the number of slots in use. If it is not all of them, free starts the chain of the others.
	count int
	free  int32

	values     []byte
	freeValues map[int][]uint32
}

// header is all that a frame needs of a slot whose values have not changed, or whose update is shared.
// Views read slots in no order, so it pays to keep this small enough to stay in the processor's cache.
type header struct {
	entity uint64 // zero in a free slot
	// changed is the low half of the stamp of its last change, and is only compared for equality.
	changed uint32
	// form is a place in replica.forms.
	form uint32
}

type link struct {
	// values is where they start.
	values uint32
	next   int32
}

func (s *slots) bytes() int {
	return 16*cap(s.headers) + 8*cap(s.links) + 2*cap(s.owners) + 4*cap(s.buckets) + cap(s.values)
}

func (s *slots) bucket(entity uint64) *int32 {
	i, _ := bits.Mul64((entity^entity>>29)*0x9E3779B97F4A7C15, uint64(len(s.buckets)))
	return &s.buckets[i]
}

// slotOf returns the slot of an entity.
func (s *slots) slotOf(entity uint64) (int32, bool) {
	if s.count == 0 {
		return noSlot, false
	}
	at := *s.bucket(entity)
	for at != noSlot && s.headers[at].entity != entity {
		at = s.links[at].next
	}
	return at, at != noSlot
}

// reserve makes room for so many more slots and bytes of values.
func (s *slots) reserve(count, values int) {
	more := max(s.count+count-len(s.headers), 0)
	s.headers, s.links, s.owners = codec.Grow(s.headers, more), codec.Grow(s.links, more), codec.Grow(s.owners, more)
	s.values = codec.Grow(s.values, values)
	if s.count+count <= 2*len(s.buckets) {
		return
	}
	s.buckets = make([]int32, cap(s.headers)/2+1)
	for i := range s.buckets {
		s.buckets[i] = noSlot
	}
	for at := range s.headers {
		if entity := s.headers[at].entity; entity != 0 {
			first := s.bucket(entity)
			s.links[at].next, *first = *first, int32(at)
		}
	}
}

// add gives an entity a slot, without form or values.
func (s *slots) add(entity uint64) int32 {
	s.reserve(1, 0)
	at := s.free
	if s.count == len(s.headers) {
		at = int32(s.count)
		s.headers, s.links, s.owners = append(s.headers, header{}), append(s.links, link{}), append(s.owners, nobody)
	} else {
		s.free = s.links[at].next
	}
	first := s.bucket(entity)
	s.headers[at], s.links[at], *first = header{entity: entity}, link{next: *first}, at
	s.count++
	return at
}

// remove frees a slot, whose values have this size.
func (s *slots) remove(at int32, size int) {
	from := s.bucket(s.headers[at].entity)
	for *from != at {
		from = &s.links[*from].next
	}
	*from = s.links[at].next
	s.resize(at, size, 0)
	s.headers[at], s.links[at].next, s.free = header{}, s.free, at
	s.count--
}

// resize gives a slot room for other values.
func (s *slots) resize(at int32, from, to int) {
	if from == to {
		return
	}
	l := &s.links[at]
	if from > 0 {
		if s.freeValues == nil {
			s.freeValues = map[int][]uint32{}
		}
		s.freeValues[from] = append(s.freeValues[from], l.values)
	}
	if list := s.freeValues[to]; len(list) > 0 {
		l.values, s.freeValues[to] = list[len(list)-1], list[:len(list)-1]
		return
	}
	l.values = uint32(len(s.values))
	s.values = codec.Grow(s.values, to)[:len(s.values)+to]
}
