package nodecmd

import (
	"context"
	"errors"
	"os"
	"strings"

	"github.com/throng-sim/throng/internal/cli"
	"github.com/throng-sim/throng/internal/contract"
	"github.com/throng-sim/throng/internal/history/export"
	"github.com/throng-sim/throng/internal/node/replay"
)

// findLastTick makes a replay that writes a file run to the end of its history, unless --ticks says where to stop.
func (f *flags) findLastTick(ctx context.Context) error {
	if f.replay == "" || f.hasTicks || f.series == "" && f.export == "" {
		return nil
	}
	source, err := replay.Open(ctx, f.replay)
	if err != nil {
		return err
	}
	f.ticks, f.hasTicks = cli.Count(source.Last()), true
	return nil
}

// isArchive tells an archive from a backup, and from a name that is neither.
func isArchive(place string) bool {
	info, err := os.Stat(place)
	return strings.HasPrefix(place, "s3://") || err == nil && info.IsDir()
}

// openFiles opens those of --series and --export.
func (p *process) openFiles() (err error) {
	f := p.flags
	if f.series != "" {
		if p.series, err = openSeries(f.series); err != nil {
			return err
		}
	}
	if f.export == "" {
		return nil
	}
	options := export.Options{Path: f.export, Resume: f.dir != "" && f.restore == ""}
	for _, name := range f.exportFragments {
		options.Fragments = append(options.Fragments, strings.TrimSpace(name))
	}
	p.export, err = export.Open(options)
	return err
}

// writeTick gets every Nth tick once, in order.
func (p *process) writeTick(b contract.Boundary, report contract.Report) error {
	p.written = true
	if p.series != nil {
		if err := p.series.write(report); err != nil {
			return err
		}
	}
	if p.export == nil {
		return nil
	}
	return p.export.Write(b.Tick, b.Program, b.Visit)
}

// closeFiles may be called again.
func (p *process) closeFiles() (err error) {
	if p.series != nil {
		err = p.series.close()
	}
	if p.export != nil {
		err = errors.Join(err, p.export.Close())
	}
	p.series, p.export = nil, nil
	return err
}
