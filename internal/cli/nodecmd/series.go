package nodecmd

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/throng-sim/throng/internal/contract"
)

// series writes reports as CSV: tick, entities, then a column for each metric.
type series struct {
	file    *os.File
	metrics []string
	// out is nil until the first row. The file keeps its content until then, so a start that fails loses nothing.
	out *csv.Writer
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
	if err := s.out.WriteAll([][]string{row}); err != nil {
		return fmt.Errorf("--series: %w", err)
	}
	return nil
}

// begin starts the file afresh or, for a world that resumes, after its rows before tick.
func (s *series) begin(tick uint64) error {
	header := []string{"tick", "entities"}
	for _, name := range s.metrics {
		if strings.IndexAny(name, "=+-@\t\r") == 0 {
			name = "'" + name // or a spreadsheet would run it as a formula
		}
		header = append(header, name)
	}
	var keep int64
	if info, err := s.file.Stat(); err == nil && info.Mode().IsRegular() {
		keep = s.rowsBefore(header, tick)
		if err := s.file.Truncate(keep); err != nil {
			return err
		}
		if _, err := s.file.Seek(keep, io.SeekStart); err != nil {
			return err
		}
	}
	s.out = csv.NewWriter(s.file)
	if keep > 0 {
		return nil
	}
	return s.out.Write(header)
}

// rowsBefore returns the length of the header and the whole rows before a tick, or 0 if the file has another header.
func (s *series) rowsBefore(header []string, tick uint64) (length int64) {
	in := csv.NewReader(s.file)
	if row, err := in.Read(); err != nil || !slices.Equal(row, header) {
		return 0
	}
	for {
		var last [1]byte
		if _, err := s.file.ReadAt(last[:], in.InputOffset()-1); err != nil || last[0] != '\n' {
			return length
		}
		length = in.InputOffset()
		row, err := in.Read()
		if err != nil {
			return length
		}
		if written, err := strconv.ParseUint(row[0], 10, 64); err != nil || written >= tick {
			return length
		}
	}
}

func (s *series) close() error {
	if err := s.file.Close(); err != nil && !errors.Is(err, os.ErrClosed) {
		return fmt.Errorf("--series: %w", err)
	}
	return nil
}
