package verify

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/throng-sim/throng/internal/checkpoint"
	"github.com/throng-sim/throng/internal/contract"
	"github.com/throng-sim/throng/internal/history/diverge"
	"github.com/throng-sim/throng/internal/history/probe"
	"github.com/throng-sim/throng/internal/host"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

var (
	errIncomparable  = errors.New("the segment has no checkpoint of this revision and schema")
	errLaterRevision = errors.New("the checkpoint follows a revision that the replay has yet to take")
)

// differingShards compares a segment's checkpoint with a world at the same tick. It returns the stored digests that differ.
// Each, if set, gets those shards.
func (v *verifier) differingShards(ctx context.Context, segment int, world *host.Local, each func(id int, stored probe.Shard)) (shards []*throngv1.ShardDigest, _ error) {
	if !v.source.Segments[segment].HasCheckpoint {
		return nil, errIncomparable
	}
	// The segment's own header may be of a build that has taken over after the checkpoint.
	var header *throngv1.BackupHeader
	err := v.source.ReadCheckpoint(ctx, segment, func(b *checkpoint.BackupReader) error {
		header = b.Header
		return nil
	})
	if err != nil {
		return nil, err
	}
	switch revision := max(header.Checkpoint.ScenarioRevision, 1); {
	case revision > v.player.Revision():
		return nil, errLaterRevision
	case revision < v.player.Revision(), header.Schema != 0 && header.Schema != world.World.Schema().Fingerprint():
		return nil, errIncomparable
	}
	own, err := world.Summarize(true)
	if err != nil {
		return nil, err
	}
	err = v.source.States(ctx, segment, func(id int, state []byte) error {
		if id >= len(own) {
			return fmt.Errorf("the checkpoint of tick %d has more shards than its scenario", world.Tick)
		}
		stored, err := world.World.NewShard(id, state, contract.Environment{})
		if err != nil {
			return fmt.Errorf("shard %d of the checkpoint of tick %d: %w", id, world.Tick, err)
		}
		defer stored.Close()
		summary, err := stored.Summarize(true)
		if err != nil || bytes.Equal(summary.Hash, own[id].Hash) {
			return err
		}
		shards = append(shards, &throngv1.ShardDigest{Tick: world.Tick, Shard: uint32(id), Hash: summary.Hash})
		if each != nil {
			each(id, stored.(probe.Shard))
		}
		return nil
	})
	return shards, err
}

// compareWithNext runs on to the first stored checkpoint from the mismatch on, and returns the fields in which one entity differs there.
// It prefers the shard of the mismatch, since the others may only have followed.
func (v *verifier) compareWithNext(ctx context.Context, m mismatch) (found []probe.Difference, tick uint64, err error) {
	segment := -1
	for i, s := range slices.Backward(v.source.Segments) {
		if s.HasCheckpoint && s.From >= m.tick {
			segment, tick = i, s.From
		}
	}
	if segment < 0 {
		return nil, 0, nil
	}
	compare := func(world *host.Local) {
		if world.Tick != tick || found != nil {
			return
		}
		own := probe.CaptureShards(world, 0)
		// What cannot be read is among the problems already.
		_, _ = v.differingShards(ctx, segment, world, func(id int, stored probe.Shard) {
			if found != nil && id != m.shard {
				return
			}
			var fields []probe.Difference
			for d := range probe.Differences(probe.Capture(stored, 0), own[id]) {
				if len(fields) > 0 && (d.Entity == 0 || d.Entity != fields[0].Entity) {
					break
				}
				fields = append(fields, d)
			}
			if fields != nil {
				found = fields
			}
		})
	}
	if err := v.player.Seek(ctx, m.after); err != nil {
		return nil, 0, err
	}
	v.player.AfterTick = compare
	defer func() { v.player.AfterTick = nil }()
	if v.runTo(ctx, tick) {
		compare(v.player.World())
	}
	return found, tick, nil
}

// runTo takes no checkpoint as a short cut. It reports whether the history leads to the tick.
func (v *verifier) runTo(ctx context.Context, tick uint64) bool {
	for v.player.Tick() < tick {
		if _, err := v.player.Step(ctx); err != nil {
			return false
		}
	}
	return true
}

// writers lists who changes those fields of an entity in the replay, in the ticks of a mismatch.
func (v *verifier) writers(ctx context.Context, m mismatch, entity uint64, fields []string) (names []string, _ error) {
	if err := v.player.Seek(ctx, m.after); err != nil {
		return nil, err
	}
	probe.Trace(v.player.World(), entity, func(stage probe.Stage, differences []probe.Difference) {
		name := stage.Author(entity)
		if slices.ContainsFunc(differences, func(d probe.Difference) bool { return slices.Contains(fields, d.Field) }) && !slices.Contains(names, name) {
			names = append(names, name)
		}
	})
	v.runTo(ctx, m.tick)
	v.player.Close() // That ends the watch.
	return names, nil
}

// maxNamedFields is how many a finding's detail lists.
const maxNamedFields = 16

// blameTheRecord explains a mismatch that every run here has alike. By the next checkpoint a wrong value has
// often spread, and nothing tells cause from effect. So it names a processor only if no other comes into question.
func (v *verifier) blameTheRecord(ctx context.Context, m mismatch) error {
	f := &diverge.Finding{Tick: m.tick, Shard: m.shard}
	f.Detail = m.String() + " All runs here agree with each other. So the cluster had another build, CPU or file, or the cause is rare."
	v.Finding, v.onlyTheRecord = f, true
	differences, tick, err := v.compareWithNext(ctx, m)
	if differences == nil {
		f.Detail += " No later checkpoint shows the field."
		return err
	}
	f.Parting = &probe.Parting{Difference: differences[0]}
	f.Detail += fmt.Sprintf(" The values are those of the checkpoint of tick %d and of the replay, and may only follow from the cause.", tick)
	if f.Entity == 0 {
		return nil
	}
	var fields []string
	for _, d := range differences {
		fields = append(fields, d.Field)
	}
	names, err := v.writers(ctx, m, f.Entity, fields)
	if err != nil {
		return err
	}
	if len(names) == 1 {
		f.Author = names[0]
	}
	f.Detail += fmt.Sprintf(" The entity differs there in %s. Up to tick %d, that is changed by: %s.",
		strings.Join(fields[:min(len(fields), maxNamedFields)], ", "), m.tick, cmp.Or(strings.Join(names, ", "), "nothing in the replay"))
	return nil
}
