package ecs

import (
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"
	"time"
)

// Graph describes a pipeline: the processors that run in this world, in order, then the observers.
type Graph []ProcessorInfo

// ProcessorInfo describes one processor.
type ProcessorInfo struct {
	Name      string
	Phase     Phase
	Group     string
	Wave      int      // processors with the same number run side by side; -1 for an observer
	After     []string // the processors that it was told to follow
	Reads     []string // type names
	Writes    []string
	Exclusive bool
	Observer  bool
	Enabled   bool
	Runs      uint64        // since Pipeline.Measure
	Time      time.Duration // in those runs
}

// Graph compiles the pipeline and describes it.
func (pl *Pipeline) Graph() (Graph, error) {
	if err := pl.Compile(); err != nil {
		return nil, err
	}
	var g Graph
	for i, wave := range pl.waves {
		for _, p := range wave {
			g = append(g, p.info(i))
		}
	}
	for _, p := range pl.processors {
		if p.observer && p.flags&pl.world.config.Mode != 0 {
			g = append(g, p.info(-1))
		}
	}
	return g, nil
}

func (p *Processor) info(wave int) ProcessorInfo {
	info := ProcessorInfo{
		Name: p.name, Phase: p.phase, Group: p.group, Wave: wave,
		Exclusive: p.exclusive, Observer: p.observer, Enabled: !p.off, Runs: p.runs, Time: p.elapsed,
	}
	for _, earlier := range p.follows {
		info.After = append(info.After, earlier.name)
	}
	for id, s := range p.world.store.types {
		if p.writes.has(id) {
			info.Writes = append(info.Writes, s.Name)
		} else if p.touches.has(id) {
			info.Reads = append(info.Reads, s.Name)
		}
	}
	slices.Sort(info.Reads)
	slices.Sort(info.Writes)
	return info
}

// String returns the graph as a table.
func (g Graph) String() string {
	var out strings.Builder
	table := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
	row := func(cells ...string) { _, _ = fmt.Fprintln(table, strings.Join(cells, "\t")) }
	list := func(names ...string) string {
		if s := strings.Join(names, ","); s != "" {
			return s
		}
		return "-"
	}
	row("PHASE", "WAVE", "PROCESSOR", "GROUP", "AFTER", "READS", "WRITES")
	for _, p := range g {
		phase, wave, name := p.Phase.String(), fmt.Sprint(p.Wave), p.Name
		if p.Observer {
			phase, wave = "observer", "-"
		}
		if p.Exclusive {
			name += " (exclusive)"
		}
		if !p.Enabled {
			name += " (off)"
		}
		row(phase, wave, name, list(p.Group), list(p.After...), list(p.Reads...), list(p.Writes...))
	}
	_ = table.Flush() // a strings.Builder never fails
	return out.String()
}
