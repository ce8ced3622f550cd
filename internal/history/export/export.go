// Package export writes the entities of a world to a Parquet or CSV file, a row for each entity and tick.
package export

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/throng-sim/throng/internal/contract"
)

// Options say what to write.
type Options struct {
	// Path ends in .csv or .parquet.
	Path string
	// Fragments names the fragments and tags. The default is all that are replicated.
	Fragments []string
	// Resume is set for a world that may go on from an earlier run, whose rows must then be kept.
	Resume bool
}

// table is a file format.
type table interface {
	// row adds a row. It has the packed value of each of the layout's columns, or nil for none.
	row(tick, entity uint64, cells [][]byte) error
	endTick() error
	close() error
}

// Writer writes one file. It leaves what the file held until the first tick, so a start that fails loses nothing.
type Writer struct {
	options Options
	file    *os.File
	begin   func(w *Writer, tick uint64) (table, error)

	layout *layout
	table  table
	// shards holds a tick's rows, as layout.read has them.
	shards [][]byte
}

// Open checks that the file can be written.
func Open(o Options) (*Writer, error) {
	w := &Writer{options: o}
	switch strings.ToLower(filepath.Ext(o.Path)) {
	case ".csv":
		w.begin = beginCSV
	case ".parquet":
		w.begin = beginParquet
	default:
		return nil, fmt.Errorf("cannot export to %s: the name must end in .csv or .parquet", o.Path)
	}
	var err error
	if w.file, err = os.OpenFile(o.Path, os.O_RDWR|os.O_CREATE, 0o666); err != nil {
		return nil, fmt.Errorf("cannot export: %w", err)
	}
	return w, nil
}

// Write adds the rows of a tick. The first call fixes the columns. Visit is that of the world's one host.
func (w *Writer) Write(tick uint64, program contract.Program, visit func(func(contract.View))) error {
	if err := w.write(tick, program, visit); err != nil {
		return fmt.Errorf("cannot export tick %d to %s: %w", tick, w.options.Path, err)
	}
	return nil
}

func (w *Writer) write(tick uint64, program contract.Program, visit func(func(contract.View))) (err error) {
	if w.table == nil {
		if w.layout, err = newLayout(program.Schema(), w.options.Fragments); err != nil {
			return err
		}
		if w.table, err = w.begin(w, tick); err != nil {
			return err
		}
	}
	if len(w.shards) != program.Shards() {
		w.shards = make([][]byte, program.Shards())
	}
	if err := w.layout.bind(program.Schema()); err != nil {
		return err
	}
	visit(func(v contract.View) { w.shards[v.Shard()] = w.layout.read(w.shards[v.Shard()][:0], v) })
	cells := make([][]byte, len(w.layout.columns))
	for _, rows := range w.shards {
		for ; len(rows) > 0; rows = rows[w.layout.width:] {
			if err := w.table.row(tick, w.layout.split(rows, cells), cells); err != nil {
				return err
			}
		}
	}
	return w.table.endTick()
}

// Close ends the file. Until then, a Parquet file cannot be read.
func (w *Writer) Close() (err error) {
	if w.table != nil {
		err = w.table.close()
	}
	if err := errors.Join(err, w.file.Close()); err != nil {
		return fmt.Errorf("cannot finish the export %s: %w", w.options.Path, err)
	}
	return nil
}

// continues reports whether the file has rows of an earlier run that this one goes on from.
func (w *Writer) continues(tick uint64) bool {
	info, err := w.file.Stat()
	return w.options.Resume && tick > 0 && err == nil && info.Size() > 0
}
