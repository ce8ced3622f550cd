package export

import (
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/throng-sim/throng/internal/base/suggest"
	"github.com/throng-sim/throng/internal/contract"
	"github.com/throng-sim/throng/internal/packed"
)

const (
	maxColumns = 2048
	// maxSpread is the length up to which an array has columns for each of its elements.
	maxSpread = 64
	// templateName is the built-in fragment whose number a revision may change. It is written as a name.
	templateName = "throng.template"
)

var (
	le       = binary.LittleEndian
	tagType  = &packed.Type{Kind: packed.Bool, PackedSize: 1}
	textType = &packed.Type{Kind: packed.Text}
)

// layout turns fragments into columns. A row in memory is the entity, and then for each fragment
// a byte that says whether the entity has it, and its packed value or zeros.
type layout struct {
	fragments []fragment
	columns   []column
	width     int

	// schema is the one that the fragments' elements refer to, and templates its names as packed texts.
	schema    *contract.Schema
	templates [][]byte
}

type fragment struct {
	name string
	typ  *packed.Type
	// element is -1 while the world has no such fragment.
	element int
}

// column is a number, a bool or a text, or else a list or a long array, which is written as JSON.
type column struct {
	name string
	typ  *packed.Type
	// has is where a row says whether it has a value, and at is where that is. For a tag they are the same.
	has, at int
}

func newLayout(schema *contract.Schema, names []string) (*layout, error) {
	var known, replicated []string
	for _, e := range schema.Elements {
		if e.Kind != "resource" && e.Type != nil {
			known = append(known, e.Name)
			if e.Replicated {
				replicated = append(replicated, e.Name)
			}
		}
	}
	if len(names) == 0 {
		names = replicated
	}
	l := &layout{width: 8}
	for _, name := range names {
		switch i := find(schema, name); {
		case i < 0:
			return nil, fmt.Errorf("there is no fragment or tag %q; %s", name, suggest.Hint(name, known))
		case !slices.Contains(known, name):
			return nil, fmt.Errorf("%q is a resource or is not plain data, so it has no columns", name)
		default:
			l.add(name, schema.Elements[i].Type)
		}
	}
	return l, l.checkColumns()
}

func find(schema *contract.Schema, name string) int {
	return slices.IndexFunc(schema.Elements, func(e contract.Element) bool { return e.Name == name })
}

func (l *layout) add(name string, t *packed.Type) {
	l.fragments = append(l.fragments, fragment{name: name, typ: t})
	switch has := l.width; {
	case t.PackedSize == 0:
		l.columns = append(l.columns, column{name, tagType, has, has})
	case name == templateName:
		l.columns = append(l.columns, column{name, textType, has, has + 1})
	default:
		l.spread(column{name, t, has, has + 1})
	}
	l.width += 1 + t.PackedSize
}

func (l *layout) spread(c column) {
	switch t := c.typ; {
	case len(l.columns) > maxColumns:
	case t.Kind == packed.Struct:
		for _, f := range t.Fields {
			l.spread(column{c.name + "." + f.Name, f.Type, c.has, c.at + f.PackedOffset})
		}
	case t.Kind == packed.Array && t.Len <= maxSpread:
		for i := range t.Len {
			l.spread(column{fmt.Sprintf("%s[%d]", c.name, i), t.Elem, c.has, c.at + i*t.Elem.PackedSize})
		}
	default:
		l.columns = append(l.columns, c)
	}
}

func (l *layout) names() []string {
	names := []string{"tick", "entity"}
	for _, c := range l.columns {
		names = append(names, c.name)
	}
	return names
}

func (l *layout) checkColumns() error {
	names := l.names()
	if len(names) > maxColumns {
		return fmt.Errorf("it would have more than %d columns: name fewer fragments", maxColumns)
	}
	for i, name := range names {
		if slices.Contains(names[:i], name) {
			return fmt.Errorf("two columns would be named %q: name the fragments to export, without one of those", name)
		}
	}
	return nil
}

// bind finds the fragments by name in the schema of a revision.
func (l *layout) bind(schema *contract.Schema) error {
	if l.schema == schema {
		return nil
	}
	for i, f := range l.fragments {
		element := find(schema, f.name)
		if element >= 0 && !f.typ.Equal(schema.Elements[element].Type) {
			return fmt.Errorf("a revision has changed the fields of %q, and a file has one set of columns", f.name)
		}
		l.fragments[i].element = element
	}
	l.schema, l.templates = schema, [][]byte{nil}
	for _, t := range schema.Templates {
		l.templates = append(l.templates, append(make([]byte, packed.LenSize), t.Name...))
	}
	return nil
}

// read appends a row for each entity of a shard.
func (l *layout) read(rows []byte, v contract.View) []byte {
	v.Chunks(func(c *contract.Chunk) {
		for _, entity := range c.Entities {
			rows = le.AppendUint64(rows, entity)
			for _, f := range l.fragments {
				rows = f.read(rows, v, entity)
			}
		}
	})
	return rows
}

func (f *fragment) read(row []byte, v contract.View, entity uint64) []byte {
	if f.element >= 0 {
		if longer, ok := v.Read(append(row, 1), entity, f.element); ok {
			return longer
		}
	}
	return append(row, make([]byte, 1+f.typ.PackedSize)...)
}

// split cuts the first of some rows into cells, and returns its entity.
func (l *layout) split(row []byte, cells [][]byte) uint64 {
	for i, c := range l.columns {
		switch {
		case row[c.has] == 0 && c.typ != tagType:
			cells[i] = nil
		case c.typ == textType:
			cells[i] = l.templates[le.Uint16(row[c.at:])]
		default:
			cells[i] = row[c.at : c.at+c.typ.PackedSize]
		}
	}
	return le.Uint64(row)
}

// text returns the cell of a column that is no number or bool, as valid UTF-8.
func (c *column) text(cell []byte) string {
	switch {
	case c.typ == textType:
		return string(cell[packed.LenSize:])
	case c.typ.Kind == packed.Text:
		return string([]rune(string(cell[packed.LenSize:][:c.typ.Used(cell)])))
	}
	return string(c.typ.AppendJSON(nil, cell))
}
