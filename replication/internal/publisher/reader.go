package publisher

import (
	"encoding/binary"
	"hash/maphash"
	"slices"
	"unsafe"

	"github.com/throng-sim/throng/internal/contract"
	"github.com/throng-sim/throng/internal/packed"
	"github.com/throng-sim/throng/replication/internal/feed"
)

// reader reads the wanted elements of one chunk, row by row. What it returns is valid until its next call.
type reader struct {
	catalog *feed.Catalog
	view    contract.View
	chunk   *contract.Chunk

	// elements lists the wanted ones that the chunk's entities have or, if sparse, may have. List is its encoding.
	elements []int
	list     []byte
	// columns are those of them that have data, in the same order.
	columns []column
	sparse  []int
	// varies is set if rows can differ in more than their values. Width counts the columns, and one more if so.
	varies bool
	width  int

	described       feed.Record
	present         []int
	scratch, hashed []byte
}

// column is a wanted element of the current chunk.
type column struct {
	element      int
	data         []byte
	stride, size int
	// sparse is set for an element that must be read entity by entity.
	sparse bool
	// padded is the type, if the memory is not already the packed form.
	padded  *packed.Type
	changed bool
}

// open turns to a chunk. Columns count as changed if they are newer than a version.
func (r *reader) open(v contract.View, g *gateway, c *contract.Chunk, since uint64) {
	r.view, r.chunk, r.sparse, r.elements, r.columns = v, c, g.sparse, r.elements[:0], r.columns[:0]
	if c.Positions != nil {
		r.add(columnOf(feed.Position, c.Positions))
	}
	room := r.catalog.Room
	if c.Rooms != nil && room >= 0 && g.elements[room] {
		r.add(columnOf(room, c.Rooms))
	}
	for _, col := range c.Columns {
		if g.elements[col.Element] && col.Element != room {
			r.add(column{element: col.Element, data: col.Data, stride: col.Stride, changed: col.Version > since})
		}
	}
	for _, element := range g.sparse {
		r.add(column{element: element, sparse: true, changed: true})
	}
	slices.Sort(r.elements)
	slices.SortFunc(r.columns, func(a, b column) int { return a.element - b.element })
	r.list = feed.AppendElements(r.list[:0], r.elements)
	r.varies, r.width = c.Templates != nil || c.Access != nil || len(g.sparse) > 0, len(r.columns)
	if r.varies {
		r.width++
	}
}

func columnOf[T any](element int, values []T) column {
	stride := int(unsafe.Sizeof(values[0]))
	// SAFETY: the bytes are those of the slice itself, and are only read.
	data := unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(values))), stride*len(values))
	return column{element: element, data: data, stride: stride, changed: true}
}

func (r *reader) add(col column) {
	r.elements = append(r.elements, col.element)
	col.size = r.catalog.Sizes[col.element]
	if col.size == 0 {
		return
	}
	if t := r.catalog.World.Elements[col.element].Type; !t.Dense() {
		col.padded = t
	}
	r.columns = append(r.columns, col)
}

// value returns the packed form of a row, and whether the entity has that element.
func (r *reader) value(col *column, row int) (value []byte, has bool) {
	switch {
	case col.sparse:
		r.scratch, has = r.view.Read(r.scratch[:0], r.chunk.Entities[row], col.element)
		return r.scratch, has
	case col.padded != nil:
		// SAFETY: a column holds values of its element's type, stride bytes apart.
		r.scratch = col.padded.Pack(r.scratch[:0], unsafe.Pointer(&col.data[row*col.stride]))
		return r.scratch, true
	}
	return col.data[row*col.stride:][:col.size], true
}

func (r *reader) has(row, element int) bool {
	has := true
	if slices.Contains(r.sparse, element) {
		r.scratch, has = r.view.Read(r.scratch[:0], r.chunk.Entities[row], element)
	}
	return has
}

// traits returns a digest of all that only a Describe record can change.
func (r *reader) traits(row int) uint64 {
	c, data := r.chunk, r.hashed[:0]
	if c.Templates != nil {
		data = binary.LittleEndian.AppendUint16(data, c.Templates[row])
	}
	if c.Access != nil {
		data = feed.AppendAccess(data, c.Access[row])
	}
	for _, element := range r.sparse {
		if r.has(row, element) {
			data = binary.AppendUvarint(data, uint64(element))
		}
	}
	r.hashed = data
	return maphash.Bytes(digestSeed, data)
}

// record returns the Describe record of a row, without its handle.
func (r *reader) record(row int) *feed.Record {
	c, out := r.chunk, &r.described
	*out = feed.Record{Entity: c.Entities[row], Elements: out.Elements[:0], Data: out.Data[:0]}
	if c.Templates != nil {
		out.Template = c.Templates[row]
	}
	if c.Access != nil {
		out.Access = c.Access[row]
	}
	r.present = r.present[:0]
	for _, element := range r.elements {
		if r.has(row, element) {
			r.present = append(r.present, element)
		}
	}
	out.Elements = feed.AppendElements(out.Elements, r.present)
	for i := range r.columns {
		if value, has := r.value(&r.columns[i], row); has {
			out.Data = append(out.Data, value...)
		}
	}
	return out
}
