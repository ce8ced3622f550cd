package verify

import (
	"context"
	"slices"

	"github.com/throng-sim/throng/internal/history/diverge"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

const (
	// overrun is how far a search goes past a mismatch. A cache shows only in a run that starts after it was filled.
	overrun = 8
	// sampleTicks are run again in other ways, even if the replay agrees with the record.
	sampleTicks = 64
	// maxSearched bounds the ticks of a search, whose inputs are held in memory.
	maxSearched = 4096
)

// explain looks for the cause of a mismatch.
func (v *verifier) explain(ctx context.Context, m mismatch) error {
	if v.options.Searching != nil {
		v.options.Searching()
	}
	from := max(m.after, m.tick-min(m.tick, maxSearched))
	err := v.eachRange(ctx, from, min(m.tick+overrun, v.Last), func(r *diverge.Range) (err error) {
		if v.Finding, err = r.Search(ctx); err != nil || v.Finding != nil {
			return err
		}
		v.Finding, err = r.SearchFMA(ctx, &throngv1.ShardDigest{Tick: m.tick, Shard: uint32(m.shard), Hash: m.hash})
		return err
	})
	if err != nil {
		v.problem(err) // The mismatch is worth telling anyway.
	}
	if v.Finding == nil {
		return v.blameTheRecord(ctx, m)
	}
	v.Finding.Detail += " " + m.String()
	return nil
}

// sample runs the last ticks in other ways. A record that no recovery has touched agrees with a replay
// that goes straight through, whatever the process keeps on the side.
func (v *verifier) sample(ctx context.Context) error {
	from := max(v.First, v.Last-min(v.Last, sampleTicks))
	if len(v.Problems) > 0 || v.otherSchema(v.Last) {
		return nil
	}
	return v.eachRange(ctx, from, v.Last, func(r *diverge.Range) error {
		_, agree, err := r.Check(ctx)
		if err == nil && !agree {
			v.Finding, err = r.Search(ctx)
		}
		return err
	})
}

// eachRange cuts some ticks into ranges at revisions, and calls fn with each until there is a finding.
func (v *verifier) eachRange(ctx context.Context, from, to uint64, fn func(*diverge.Range) error) error {
	if err := v.player.Seek(ctx, from); err != nil {
		return err
	}
	for more := true; more && v.player.Tick() < to && v.Finding == nil; {
		world := v.player.World()
		states, err := world.Save()
		if err != nil {
			return err
		}
		r := &diverge.Range{Program: world.World, From: world.Tick, States: states, Fresh: v.options.Fresh}
		if more, err = v.fill(ctx, r, to); err != nil {
			return err
		}
		if err := fn(r); err != nil {
			return err
		}
		if r.Unchecked != nil {
			note := "state in package-level variables was not checked: " + r.Unchecked.Error()
			v.Notes = slices.Compact(append(v.Notes, note))
		}
	}
	return nil
}

// fill adds ticks to a range until the revision changes. It reports whether the history goes on after them.
func (v *verifier) fill(ctx context.Context, r *diverge.Range, to uint64) (more bool, _ error) {
	for revision := v.player.Revision(); v.player.Tick() < to && v.player.Revision() == revision; {
		world, tick := v.player.World(), v.player.Tick()+1
		if _, err := v.player.Step(ctx); err != nil {
			return false, nil // The replay has named what is wrong with the history.
		}
		var inputs []*throngv1.Input
		err := v.player.Inputs(ctx, tick, tick, func(_ uint64, _ int, in *throngv1.Input) bool {
			inputs = append(inputs, in)
			return true
		})
		if err == nil {
			err = r.Add(inputs, world.Disabled)
		}
		if err != nil {
			return false, err
		}
	}
	return true, nil
}
