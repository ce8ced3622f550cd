package export

import (
	"bytes"
	"errors"
	"strconv"

	"github.com/throng-sim/throng/internal/base/tickcsv"
)

type csvTable struct {
	columns []column
	out     *tickcsv.Writer
	fields  []string
	scratch []byte
}

func beginCSV(w *Writer, tick uint64) (table, error) {
	header := w.layout.names()
	var keep int64
	if w.continues(tick) {
		keep = tickcsv.RowsBefore(w.file, header, tick)
		if keep == 0 {
			return nil, errors.New("the world goes on from an earlier run, and the file has other columns: give another name")
		}
	}
	out, err := tickcsv.Begin(w.file, header, keep)
	if err != nil {
		return nil, err
	}
	return &csvTable{columns: w.layout.columns, out: out}, nil
}

func (t *csvTable) row(tick, entity uint64, cells [][]byte) error {
	t.fields = append(t.fields[:0], strconv.FormatUint(tick, 10), strconv.FormatUint(entity, 10))
	for i, cell := range cells {
		t.fields = append(t.fields, t.field(&t.columns[i], cell))
	}
	return t.out.Write(t.fields)
}

func (t *csvTable) field(c *column, cell []byte) string {
	if cell == nil {
		return ""
	}
	if c.typ.Kind.Width() == 0 {
		return tickcsv.Text(c.text(cell))
	}
	t.scratch = c.typ.AppendJSON(t.scratch[:0], cell)
	number := bytes.Trim(t.scratch, `"`)
	// Readers guess a column's type from its first rows, so a float must never look like an integer.
	if c.typ.Kind.Float() && !bytes.ContainsAny(number, ".eNI") {
		number = append(number, ".0"...)
	}
	return string(number)
}

func (t *csvTable) endTick() error { return t.out.EndTick() }
func (t *csvTable) close() error   { return nil }
