package nodecmd

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/throng-sim/throng/internal/base/textfile"
	"github.com/throng-sim/throng/internal/scenario"
)

// watchPeriod is how often --watch looks at the files. They must rest for that long, since an editor may save in several steps.
const watchPeriod = 200 * time.Millisecond

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}

// watchScenario applies the scenario file at the start, and whenever it or a file that it names has been saved.
func (p *process) watchScenario(ctx context.Context) {
	var named []string
	var seen, applied string
	for ticker := time.NewTicker(watchPeriod); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		now := stamps(append(named, p.flags.scenario))
		if now == seen && now != applied {
			var err error
			if named, err = p.applyScenario(ctx); err != nil && ctx.Err() == nil {
				p.log.Error().Err(err).Msg("the scenario was not applied, and the world runs on as it was")
			}
			applied = now
		}
		seen = now
	}
}

// stamps changes when one of the files does.
func stamps(paths []string) (text string) {
	for _, path := range paths {
		if info, err := os.Stat(path); err == nil {
			text += fmt.Sprintln(path, info.Size(), info.ModTime().UnixNano())
		}
	}
	return text
}

// applyScenario revises the world, and returns the files that the scenario was found to name.
func (p *process) applyScenario(ctx context.Context) (named []string, _ error) {
	name := p.flags.scenario
	file, err := textfile.ReadRaw(name, scenario.MaxBytes)
	if err != nil {
		return nil, err
	}
	dir, err := filepath.Abs(filepath.Dir(name))
	if err != nil {
		return nil, err
	}
	proposal, err := p.node.Propose(ctx, scenario.Edit{Name: name, File: file, Dir: dir, Set: p.flags.set, Open: func(path string, _ []byte) ([]byte, error) {
		place := scenario.Place(dir, path, p.flags.set)
		named = append(named, place)
		return textfile.Read(place, scenario.MaxFileBytes)
	}})
	if err != nil {
		return named, err
	}
	named = append(named, proposal.Program.Scenario().Assets()...)
	if len(proposal.Changes) == 0 {
		return named, nil
	}
	revision, tick, effects, err := p.node.Revise(ctx, proposal.Base, proposal.Program)
	if err != nil {
		return named, err
	}
	var changed, done []string
	for _, c := range proposal.Changes[:min(len(proposal.Changes), 20)] {
		changed = append(changed, c.Path)
	}
	for _, effect := range effects {
		done = append(done, fmt.Sprint(effect.Entities, " ", effect.What))
	}
	p.log.Info().Uint64("revision", revision).Uint64("tick", tick).Strs("changes", changed).Strs("entities", done).Msg("applied the scenario")
	return named, nil
}
