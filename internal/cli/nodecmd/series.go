package nodecmd

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strconv"

	"github.com/throng-sim/throng/internal/base/tickcsv"
	"github.com/throng-sim/throng/internal/contract"
)

// series writes reports as CSV: tick, entities, then a column for each metric.
type series struct {
	file    *os.File
	metrics []string
	// out is nil until the first row. The file keeps its content until then, so a start that fails loses nothing.
	out *tickcsv.Writer
}

func openSeries(path string) (*series, error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o666)
	if err != nil {
		return nil, fmt.Errorf("--series: %w", err)
	}
	return &series{file: file}, nil
}

func (s *series) write(report contract.Report) error {
	if s.out == nil {
		if err := s.begin(report.Tick); err != nil {
			return fmt.Errorf("--series: %w", err)
		}
	}
	row := []string{strconv.FormatUint(report.Tick, 10), strconv.FormatUint(report.Entities, 10)}
	for _, name := range s.metrics {
		cell := ""
		if value := report.Stats[name]; value != nil {
			cell = fmt.Sprint(value)
		}
		row = append(row, cell)
	}
	if err := cmp.Or(s.out.Write(row), s.out.EndTick()); err != nil {
		return fmt.Errorf("--series: %w", err)
	}
	return nil
}

// begin starts the file afresh or, for a world that resumes, after its rows before tick.
func (s *series) begin(tick uint64) (err error) {
	header := append([]string{"tick", "entities"}, s.metrics...)
	s.out, err = tickcsv.Begin(s.file, header, tickcsv.RowsBefore(s.file, header, tick))
	return err
}

func (s *series) close() error {
	if err := s.file.Close(); err != nil && !errors.Is(err, os.ErrClosed) {
		return fmt.Errorf("--series: %w", err)
	}
	return nil
}
