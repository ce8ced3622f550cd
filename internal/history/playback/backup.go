package playback

import (
	"context"
	"errors"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/throng-sim/throng/internal/checkpoint"
	"github.com/throng-sim/throng/internal/cluster/ticklog"
	"github.com/throng-sim/throng/internal/contract"
	"github.com/throng-sim/throng/internal/scenario"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

// Backup returns the header and the files of a backup of the present tick, with no log after it.
// Players with the same shards give the same backup, so each node of a cluster can make its own.
func (p *Player) Backup(ctx context.Context) (*throngv1.BackupHeader, [][]byte, error) {
	states, err := p.world.Save()
	if err != nil {
		return nil, nil, err
	}
	stamp := xxhash.New()
	for _, state := range states {
		_, _ = stamp.Write(state) // A hash never fails.
	}
	log := p.segment.log
	h := &throngv1.BackupHeader{
		ClusterId: log.ClusterId, Simulation: log.Simulation, History: log.History, Shards: uint32(len(states)),
		Scenario: p.segment.scenario(p.revision), Lineage: p.lineage(ctx),
		Checkpoint: &throngv1.CheckpointManifest{Id: 1, Tick: p.tick, Stamp: stamp.Sum64()},
		Sealed:     p.tick, Ended: log.Ended && p.tick == log.Sealed,
		Switches: slices.DeleteFunc(slices.Clone(log.Switches), func(sw *throngv1.ProcessorSwitch) bool { return sw.Tick > p.tick }),
	}
	if h.Lineage != nil {
		h.Checkpoint.ScenarioRevision = p.revision
	}
	failures := make([]error, len(states))
	p.world.Visit(func(v contract.View) {
		id := v.Shard()
		summary, err := v.(contract.Shard).Summarize(false)
		if err == nil {
			states[id], err = checkpoint.Encode(h.Checkpoint, id, summary.Entities, states[id])
		}
		failures[id] = err
	})
	return h, states, errors.Join(failures...)
}

// lineage also knows the scenarios that came later, since the user may well start a node with one of those.
func (p *Player) lineage(ctx context.Context) *throngv1.RevisionLineage {
	last, err := p.source.Header(ctx, len(p.source.Segments)-1)
	if err != nil {
		last = p.segment.log // Damage after this tick is no reason to fail.
	}
	if last.Lineage == nil {
		return nil
	}
	lineage := &throngv1.RevisionLineage{Number: p.revision, Digests: last.Lineage.Digests}
	if s, err := scenario.Unmarshal(last.Scenario); err == nil {
		lineage.Digests = ticklog.WithDigest(lineage.Digests, s.Digest())
	}
	return lineage
}
