package feed

import (
	"encoding/binary"
	"errors"
	"math"

	"github.com/throng-sim/throng/internal/contract"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

// Op says what a record does. Each record starts with the varint handle<<2 | op, where a
// handle is the small number by which one feed names an entity. New handles count up from 0.
type Op uint8

// The operations.
const (
	// Describe binds a handle to an entity with all its values: entity, template, access,
	// the number of elements, their indexes, and their packed forms in a row.
	Describe Op = iota
	// Set replaces one value: the element's index, then its packed form.
	Set
	// Remove and Destroy release a handle. The entity lives on elsewhere, or does not.
	Remove
	Destroy
)

// AccessSize is that of an encoded contract.Access, and describeSize the fixed part of a Describe record.
const (
	AccessSize   = 8 + 4 + 1
	describeSize = 8 + 2 + AccessSize
)

// AppendAccess encodes an Access.
func AppendAccess(dst []byte, a contract.Access) []byte {
	dst = binary.LittleEndian.AppendUint64(dst, a.Controller)
	dst = binary.LittleEndian.AppendUint32(dst, a.Group)
	return append(dst, byte(a.Audience))
}

// ParseAccess undoes AppendAccess.
func ParseAccess(in []byte) contract.Access {
	return contract.Access{Controller: binary.LittleEndian.Uint64(in), Group: binary.LittleEndian.Uint32(in[8:]), Audience: contract.Audience(in[12])}
}

// Record is one decoded record. Its slices are valid until the next.
type Record struct {
	Op       Op
	Handle   int32
	Entity   uint64
	Template uint16
	Access   contract.Access
	// Elements is the encoded list that ParseElements reads, so equal lists have equal bytes.
	Elements []byte
	Element  int
	Data     []byte
}

// AppendHead starts a record. It is all of a Remove or Destroy.
func AppendHead(dst []byte, op Op, handle int32) []byte {
	return binary.AppendUvarint(dst, uint64(handle)<<2|uint64(op))
}

// AppendDescribe appends a Describe record.
func AppendDescribe(dst []byte, r *Record) []byte {
	dst = AppendHead(dst, Describe, r.Handle)
	dst = binary.LittleEndian.AppendUint64(dst, r.Entity)
	dst = binary.LittleEndian.AppendUint16(dst, r.Template)
	dst = AppendAccess(dst, r.Access)
	return append(append(dst, r.Elements...), r.Data...)
}

// AppendSet appends a Set record.
func AppendSet(dst []byte, handle int32, element int, packed []byte) []byte {
	return append(binary.AppendUvarint(AppendHead(dst, Set, handle), uint64(element)), packed...)
}

// AppendElements encodes a rising list of elements.
func AppendElements(dst []byte, elements []int) []byte {
	dst = binary.AppendUvarint(dst, uint64(len(elements)))
	for _, e := range elements {
		dst = binary.AppendUvarint(dst, uint64(e))
	}
	return dst
}

// ParseElements undoes AppendElements, for a list that Catalog.Next has accepted.
func ParseElements(encoded []byte) []int {
	count, n := binary.Uvarint(encoded)
	elements := make([]int, count)
	for i := range elements {
		e, width := binary.Uvarint(encoded[n:])
		elements[i], n = int(e), n+width
	}
	return elements
}

// ErrMalformed is returned for bytes that no publisher of this world wrote.
var ErrMalformed = errors.New("malformed feed record")

// Next decodes the record at the start of in, and returns the rest.
func (c *Catalog) Next(r *Record, in []byte) ([]byte, error) {
	head, n := binary.Uvarint(in)
	if n <= 0 || head>>2 > math.MaxInt32 {
		return nil, ErrMalformed
	}
	r.Op, r.Handle, in = Op(head&3), int32(head>>2), in[n:]
	size := 0
	switch r.Op {
	case Set:
		r.Element, in = c.element(in)
		if r.Element < 0 {
			return nil, ErrMalformed
		}
		size = c.Sizes[r.Element]
	case Describe:
		size, in = c.description(r, in)
		if size < 0 {
			return nil, ErrMalformed
		}
	}
	if len(in) < size {
		return nil, ErrMalformed
	}
	r.Data = in[:size]
	return in[size:], nil
}

// element reads the index of an element that may be in a feed, or returns -1.
func (c *Catalog) element(in []byte) (int, []byte) {
	e, n := binary.Uvarint(in)
	if n <= 0 || e >= uint64(len(c.Sizes)) || c.Sizes[e] < 0 {
		return -1, nil
	}
	return int(e), in[n:]
}

// description reads a Describe record up to its data, and returns the size of that, or -1.
func (c *Catalog) description(r *Record, in []byte) (size int, rest []byte) {
	if len(in) < describeSize {
		return -1, nil
	}
	r.Entity = binary.LittleEndian.Uint64(in)
	r.Template = binary.LittleEndian.Uint16(in[8:])
	r.Access = ParseAccess(in[10:])
	in = in[describeSize:]
	count, n := binary.Uvarint(in)
	if n <= 0 || r.Entity == 0 || int(r.Template) > len(c.World.Templates) {
		return -1, nil
	}
	rest = in[n:]
	for last := -1; count > 0; count-- {
		var e int
		e, rest = c.element(rest)
		if e <= last {
			return -1, nil
		}
		size, last = size+c.Sizes[e], e
	}
	r.Elements = in[:len(in)-len(rest)]
	return size, rest
}

// Weight estimates the bytes of an update.
func Weight(u *throngv1.FeedUpdate) int {
	size := 64 + len(u.GetRecords()) + 64*(len(u.GetPlayers())+len(u.GetKeys()))
	for _, r := range u.GetRefusals() {
		size += 64 + len(r.GetReason())
	}
	for _, e := range u.GetEvents() {
		size += EventWeight(e.GetEvent())
	}
	return size
}

// EventWeight estimates the bytes of an event.
func EventWeight(e *throngv1.CompactEvent) int { return 64 + len(e.GetPayload()) }
