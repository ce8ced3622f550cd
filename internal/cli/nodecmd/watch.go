package nodecmd

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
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
	// Both have a stamp for each watched file: as of the last look, and of the last time that the scenario was read.
	var seen map[string]string
	applied := map[string]string{p.flags.scenario: unread}
	for ticker := time.NewTicker(watchPeriod); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		began, now := time.Now(), map[string]string{}
		for path := range applied {
			now[path], _ = stamp(path)
		}
		if maps.Equal(now, seen) && !maps.Equal(now, applied) {
			named, err := p.applyScenario(ctx)
			if err != nil && ctx.Err() == nil {
				p.log.Error().Err(err).Msg("the scenario was not applied, and the world runs on as it was")
			}
			if err != nil { // It may not have got as far as naming them all.
				named = slices.AppendSeq(named, maps.Keys(now))
			}
			applied = stampsAsRead(append(named, p.flags.scenario), now, began)
		}
		seen = now
	}
}

// unread is a stamp that no file has.
const unread = "unread"

// stamp returns a text that changes when a file does, and the time of the last change. Both are zero without a file.
func stamp(path string) (string, time.Time) {
	info, err := os.Stat(path)
	if err != nil {
		return "", time.Time{}
	}
	return fmt.Sprint(info.Size(), info.ModTime().UnixNano()), info.ModTime()
}

// stampsAsRead returns the stamps that files had in a reading that began at some time, with some stamps taken before.
func stampsAsRead(paths []string, before map[string]string, began time.Time) map[string]string {
	stamps := map[string]string{}
	for _, path := range paths {
		text, known := before[path]
		if !known {
			var changed time.Time
			text, changed = stamp(path)
			if changed.After(began.Add(-watchPeriod / 2)) { // The clock of files is coarse.
				text = unread
			}
		}
		stamps[path] = text
	}
	return stamps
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
