package ticklog

import (
	"slices"

	"google.golang.org/protobuf/proto"

	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

// A migration hands a running world to the nodes of another schema, in three decisions:
//
//  1. It begins. No more ticks are sealed, and the leader takes a checkpoint of the last.
//  2. An epoch gives every shard to the new nodes, which load that checkpoint.
//  3. It finishes. Only then is the new schema in force, and sealing goes on.
//
// Any other epoch before the third calls it off. No tick has run under the new schema by then, so nothing is lost.

func (s *State) beginMigration(e *throngv1.LogMigration) {
	s.Migration = &throngv1.LogMigration{Schema: e.Schema, Boots: e.Boots}
}

func (s *State) finishMigration(done bool) {
	if done {
		s.migrate(s.Migration.Schema, s.Start.Base.GetTick())
	}
	s.Migration = nil
}

// migrate puts another build's schema in force after a tick.
func (s *State) migrate(schema []byte, tick uint64) {
	old := s.ParsedSchema().Fingerprint()
	s.setSchema(schema)
	now := s.ParsedSchema().Fingerprint()
	s.FormerSchemas = slices.DeleteFunc(pushBounded(s.FormerSchemas, old, maxFormer), func(former uint64) bool { return former == now })
	s.MigratedAt = tick
}

// migrateInEpoch does what a new epoch means for the schema. It comes before the epoch's placement is set.
func (s *State) migrateInEpoch(e *throngv1.LogEpoch) {
	if e.LoadsMigration {
		s.Migration = &throngv1.LogMigration{Schema: s.Migration.Schema, Boots: s.Migration.Boots, Loading: true}
		for _, p := range s.Layout.Peers {
			if p.Idle {
				s.Migration.Idle = append(s.Migration.Idle, p.Boot)
			}
		}
		return
	}
	s.Migration = nil
	if text := e.Revision; text != nil {
		// Nobody can build the old scenario, so nothing from before the base can be replayed.
		s.Lineage = &throngv1.RevisionLineage{Number: s.LatestRevision() + 1, Digests: WithDigest(s.Lineage.GetDigests(), text.BaseDigest)}
		s.Scenario, s.Earlier, s.Checkpoints = text.Scenario, nil, []*throngv1.CheckpointManifest{e.Base}
		s.dropInputs(e.Base.Tick)
	}
	if e.Migrates {
		s.migrate(e.Schema, s.Head())
	} else if len(e.Schema) > 0 {
		s.Schema = e.Schema
	}
}

// Saved reports whether a checkpoint, which may be nil, leaves neither a tick nor a revision to replay.
func (s *State) Saved(m *throngv1.CheckpointManifest) bool {
	return m != nil && m.Tick == s.Head() && max(m.ScenarioRevision, 1) == s.LatestRevision()
}

// HasIdle reports whether some peer of a placement cannot hold shards.
func HasIdle(l *throngv1.ClusterLayout) bool {
	return slices.ContainsFunc(l.GetPeers(), (*throngv1.ClusterPeer).GetIdle)
}

// WithIdle returns a peer with its flag set or cleared. It leaves the peer alone, since entries share it.
func WithIdle(p *throngv1.ClusterPeer, idle bool) *throngv1.ClusterPeer {
	if p.Idle == idle {
		return p
	}
	p = proto.CloneOf(p)
	p.Idle = idle
	return p
}

// usesMigration reports whether a build that knows no migrations would misread an entry.
func usesMigration(e *throngv1.LogEntry) bool {
	return e.GetBeginMigration() != nil || e.GetEpoch().GetMigrates() || HasIdle(e.GetEpoch().GetLayout()) || HasIdle(e.GetPlace().GetLayout()) ||
		len(e.GetFound().GetBackup().GetPackings()) > 1
}
