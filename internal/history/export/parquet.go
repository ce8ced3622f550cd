package export

import (
	"errors"
	"math"
	"slices"

	"github.com/parquet-go/parquet-go"

	"github.com/throng-sim/throng/internal/packed"
)

// groupBytes is about how much of the rows in memory one row group takes.
const groupBytes = 64 << 20

type parquetTable struct {
	columns []column
	out     *parquet.GenericWriter[any]
	// batch holds rows that the writer has yet to get, and values backs them.
	batch  []parquet.Row
	values []parquet.Value
	failed bool
}

// ordered is a group whose fields are in a given order, and not in that of the alphabet.
type ordered struct {
	parquet.Group
	fields []parquet.Field
}

func (o ordered) Fields() []parquet.Field { return o.fields }

func beginParquet(w *Writer, tick uint64) (table, error) {
	if w.continues(tick) {
		return nil, errors.New("the world goes on from an earlier run, and a Parquet file cannot be continued: give another name")
	}
	if info, err := w.file.Stat(); err == nil && info.Mode().IsRegular() {
		if err := w.file.Truncate(0); err != nil {
			return nil, err
		}
	}
	group := parquet.Group{"tick": parquet.Int(64), "entity": parquet.Uint(64)}
	for _, c := range w.layout.columns {
		group[c.name] = parquet.Optional(nodeOf(c.typ.Kind))
	}
	names, fields := w.layout.names(), group.Fields()
	slices.SortFunc(fields, func(a, b parquet.Field) int { return slices.Index(names, a.Name()) - slices.Index(names, b.Name()) })
	out := parquet.NewGenericWriter[any](w.file, parquet.NewSchema("entities", ordered{group, fields}),
		parquet.Compression(&parquet.Zstd), parquet.MaxRowsPerRowGroup(int64(max(groupBytes/w.layout.width, 1))))
	return &parquetTable{columns: w.layout.columns, out: out}, nil
}

func nodeOf(kind packed.Kind) parquet.Node {
	switch {
	case kind == packed.Bool:
		return parquet.Leaf(parquet.BooleanType)
	case kind == packed.Float32:
		return parquet.Leaf(parquet.FloatType)
	case kind == packed.Float64:
		return parquet.Leaf(parquet.DoubleType)
	case kind.Signed():
		return parquet.Int(8 * kind.Width())
	case kind.Width() > 0:
		return parquet.Uint(8 * kind.Width())
	}
	return parquet.String()
}

func valueOf(c *column, cell []byte) parquet.Value {
	switch c.typ.Kind {
	case packed.Bool:
		return parquet.BooleanValue(cell[0] != 0)
	case packed.Int8:
		return parquet.Int32Value(int32(int8(cell[0])))
	case packed.Uint8:
		return parquet.Int32Value(int32(cell[0]))
	case packed.Int16:
		return parquet.Int32Value(int32(int16(le.Uint16(cell))))
	case packed.Uint16:
		return parquet.Int32Value(int32(le.Uint16(cell)))
	case packed.Int32, packed.Uint32:
		return parquet.Int32Value(int32(le.Uint32(cell)))
	case packed.Int64, packed.Uint64, packed.Entity:
		return parquet.Int64Value(int64(le.Uint64(cell)))
	case packed.Float32:
		return parquet.FloatValue(math.Float32frombits(le.Uint32(cell)))
	case packed.Float64:
		return parquet.DoubleValue(math.Float64frombits(le.Uint64(cell)))
	}
	return parquet.ByteArrayValue([]byte(c.text(cell)))
}

func (t *parquetTable) row(tick, entity uint64, cells [][]byte) error {
	start := len(t.values)
	t.values = append(t.values, parquet.Int64Value(int64(tick)).Level(0, 0, 0), parquet.Int64Value(int64(entity)).Level(0, 0, 1))
	for i, cell := range cells {
		if cell == nil {
			t.values = append(t.values, parquet.NullValue().Level(0, 0, i+2))
		} else {
			t.values = append(t.values, valueOf(&t.columns[i], cell).Level(0, 1, i+2))
		}
	}
	t.batch = append(t.batch, t.values[start:])
	if len(t.batch) < 64 {
		return nil
	}
	return t.endTick()
}

func (t *parquetTable) endTick() error {
	_, err := t.out.WriteRows(t.batch)
	t.batch, t.values, t.failed = t.batch[:0], t.values[:0], err != nil
	return err
}

func (t *parquetTable) close() error {
	if t.failed {
		return errors.New("it is cut short, and cannot be read")
	}
	return t.out.Close()
}
