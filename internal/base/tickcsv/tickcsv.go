// Package tickcsv writes CSV files whose first column is the tick, and that a later run can continue.
package tickcsv

import (
	"encoding/csv"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
)

// Text returns a text as a field. One that a spreadsheet would run as a formula gets a leading apostrophe.
// So does one that has it already, so that taking one off always gives the text back.
func Text(s string) string {
	if strings.IndexAny(s, "=+-@\t\r\n'") == 0 {
		return "'" + s
	}
	return s
}

func fields(header []string) []string {
	row := make([]string, len(header))
	for i, name := range header {
		row[i] = Text(name)
	}
	return row
}

func isRegular(file *os.File) bool {
	info, err := file.Stat()
	return err == nil && info.Mode().IsRegular()
}

// RowsBefore returns the length of the header and the whole rows before a tick, or 0 if the file has another header.
func RowsBefore(file *os.File, header []string, tick uint64) (length int64) {
	if !isRegular(file) {
		return 0
	}
	in := csv.NewReader(file)
	in.ReuseRecord = true
	if row, err := in.Read(); err != nil || !slices.Equal(row, fields(header)) {
		return 0
	}
	var before int64
	for {
		before, length = length, in.InputOffset()
		row, err := in.Read()
		if err != nil {
			break
		}
		if written, err := strconv.ParseUint(row[0], 10, 64); err != nil || written >= tick {
			break
		}
	}
	var last [1]byte
	if _, err := file.ReadAt(last[:], length-1); err != nil || last[0] != '\n' {
		return before // The last row is torn.
	}
	return length
}

// Writer adds rows to a file. If a write fails, it cuts the file back to its last whole tick.
type Writer struct {
	file  *os.File
	out   *csv.Writer
	whole int64
}

// Begin keeps so many bytes of a file, and writes the header if that is none.
func Begin(file *os.File, header []string, keep int64) (*Writer, error) {
	if isRegular(file) {
		if err := file.Truncate(keep); err != nil {
			return nil, err
		}
		if _, err := file.Seek(keep, io.SeekStart); err != nil {
			return nil, err
		}
	}
	w := &Writer{file: file, out: csv.NewWriter(file), whole: keep}
	if keep > 0 {
		return w, nil
	}
	return w, w.Write(fields(header))
}

// Write adds a row.
func (w *Writer) Write(row []string) error { return w.check(w.out.Write(row)) }

// EndTick hands the rows to the system, so that they outlive the process.
func (w *Writer) EndTick() error {
	w.out.Flush()
	if err := w.check(w.out.Error()); err != nil {
		return err
	}
	w.whole, _ = w.file.Seek(0, io.SeekCurrent) // A pipe has no position, and is never cut.
	return nil
}

func (w *Writer) check(err error) error {
	if err != nil {
		_ = w.file.Truncate(w.whole) // The first error is the one to tell.
	}
	return err
}
