package nodecmd

import (
	"errors"
	"strings"

	"github.com/throng-sim/throng/internal/contract"
	"github.com/throng-sim/throng/internal/history/export"
)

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
