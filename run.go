package throng

import (
	"cmp"
	"context"
	"runtime"

	"github.com/throng-sim/throng/internal/contract"
	"github.com/throng-sim/throng/internal/history/export"
	"github.com/throng-sim/throng/internal/host"
	"github.com/throng-sim/throng/internal/scenario"
)

// RunOptions say what [Run] runs.
type RunOptions struct {
	// File is the path of a scenario file. Without one, the simulation's defaults apply.
	File string
	// Set holds overrides such as "params.entities=1000".
	Set []string
	// Ticks is the last tick to run. The run ends sooner if a global's Until says so.
	Ticks uint64
	// Workers is the number of threads. The default is all cores.
	Workers int
	// Series, if set, gets the report of tick 0 and of every Every ticks, without the hash.
	Series func(Report)
	Every  uint64
	// Export, if set, names a .csv or .parquet file that gets a row for each entity in those same ticks.
	// ExportFragments names its fragments and tags. The default is all that are replicated.
	Export          string
	ExportFragments []string
}

// Report is the state of a world in brief.
type Report struct {
	Tick     uint64 `json:"tick"`
	Entities uint64 `json:"entities"`
	// Hash covers the whole state.
	Hash string `json:"hash"`
	// Stats holds the metrics: an int64, uint64 or float64 each, or nil for one without a finite value.
	Stats map[string]any `json:"stats"`
}

// Run runs a world in this process as fast as it can, and returns its last report, which is the
// one that a node or a cluster would print. Any number of runs can go on at once.
func Run(ctx context.Context, sim *Simulation, o RunOptions) (_ Report, err error) {
	program := contract.Unwrap(sim)
	if o.File == "" {
		o.File = program.Name()
	}
	if o.Workers == 0 {
		o.Workers = runtime.GOMAXPROCS(0)
	}
	s, err := scenario.Load(o.File, scenario.Options{Defaults: map[string]string{program.Name(): program.Defaults()}, Set: o.Set})
	if err != nil {
		return Report{}, err
	}
	world, err := program.Build(s)
	if err != nil {
		return Report{}, err
	}
	local, err := host.NewLocal(world, 1, host.Options{Workers: o.Workers})
	if err != nil {
		return Report{}, err
	}
	defer local.Close()
	var file *export.Writer
	if o.Export != "" {
		if file, err = export.Open(export.Options{Path: o.Export, Fragments: o.ExportFragments}); err != nil {
			return Report{}, err
		}
		defer func() { err = cmp.Or(err, file.Close()) }()
	}
	for {
		if err := o.write(local, file); err != nil {
			return Report{}, err
		}
		if local.Tick == o.Ticks || local.Ended {
			report, err := local.Report(true)
			return Report(report), err
		}
		if err := ctx.Err(); err != nil {
			return Report{}, err
		}
		if _, err := local.Step(); err != nil {
			return Report{}, err
		}
	}
}

// write gives the series and the export their ticks.
func (o *RunOptions) write(local *host.Local, file *export.Writer) error {
	if local.Tick%max(o.Every, 1) != 0 {
		return nil
	}
	if o.Series != nil {
		report, err := local.Report(false)
		if err != nil {
			return err
		}
		o.Series(Report(report))
	}
	if file == nil {
		return nil
	}
	return file.Write(local.Tick, local.World, local.Visit)
}
