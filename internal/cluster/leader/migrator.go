package leader

import (
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/throng-sim/throng/internal/cluster/membership"
	"github.com/throng-sim/throng/internal/cluster/ticklog"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

const (
	// migrationRetry spaces out the migrations that are called off, since each holds the world up.
	migrationRetry = 5 * time.Second
	// strandedWait is how long nodes of another schema wait for a member that may have the world's.
	strandedWait = time.Minute
)

// migrator hands the world to the nodes of another schema. Package ticklog has the steps.
type migrator struct {
	view
	checkpoints *checkpointer
	// epoch completes the entry for an epoch on these peers, and own is [membership.Joiner.Proposal].
	epoch func(*throngv1.LogEpoch, []*throngv1.ClusterPeer) *throngv1.LogEntry
	own   func() *throngv1.RevisionText

	// schema is the last that was sent, by the boot from.
	schema           *throngv1.RevisionText
	from             uint64
	askedAt, retryAt time.Time
	// strandedAt is when no node with the world's schema was left, and zero while one is.
	strandedAt time.Time
}

// TakeSchema takes a node's answer to the question which schema its build has.
func (l *Leader) TakeSchema(from uint64, schema *throngv1.RevisionText) {
	l.migrator.from, l.migrator.schema = from, schema
	l.DecideSoon()
}

// schemaOf returns the schema that some peers have. If it is not here, it asks for it and returns nil.
func (m *migrator) schemaOf(group []*throngv1.ClusterPeer) *throngv1.RevisionText {
	has := func(boot uint64) bool {
		return slices.ContainsFunc(group, func(p *throngv1.ClusterPeer) bool { return p.Boot == boot })
	}
	switch now := m.env.Now(); {
	case has(m.roster.Boot()):
		return m.own()
	case has(m.from):
		return m.schema
	case now.Sub(m.askedAt) > membership.ResendAfter:
		m.askedAt = now
		m.env.Send(group[0].Boot, &throngv1.ClusterMessage{Kind: &throngv1.ClusterMessage_WantSchema{WantSchema: true}})
	}
	return nil
}

// advance takes the next step of a migration, or begins one.
func (m *migrator) advance() *throngv1.LogEntry {
	s := m.state
	finish := func(done bool) *throngv1.LogEntry {
		return &throngv1.LogEntry{Kind: &throngv1.LogEntry_FinishMigration{FinishMigration: done}}
	}
	if s.Migration.GetLoading() {
		if m.roster.EveryPeer(func(n *membership.Contact) bool { return n.Loaded }) {
			return finish(true)
		}
		return nil
	}
	successors := m.roster.Successors()
	able := successors != nil && m.tried(successors) && s.FailedCheckpoint == nil && !m.roster.RunOver()
	boots := ticklog.Boots(&throngv1.ClusterLayout{Peers: successors})
	switch {
	case s.Migration != nil && (!able || !slices.Equal(boots, s.Migration.Boots)):
		m.logger.Warn().Msg("calling off the migration, since its nodes have changed or its checkpoint has failed")
		return finish(false)
	case !able || s.PendingCheckpoint != nil || !m.roster.Settled():
	case s.Migration == nil && !m.env.Now().Before(m.retryAt):
		if text := m.schemaOf(successors); text != nil {
			m.retryAt = m.env.Now().Add(migrationRetry)
			m.logger.Info().Strs("nodes", ticklog.Names(successors)).Msg("holding the world, to hand it to the nodes of another schema")
			return &throngv1.LogEntry{Kind: &throngv1.LogEntry_BeginMigration{BeginMigration: &throngv1.LogMigration{Schema: text.Schema, Boots: boots}}}
		}
	case s.Migration != nil && m.checkpoints.isFinal():
		peers := markIdle(s.Layout.Peers, func(p *throngv1.ClusterPeer) bool { return !slices.Contains(boots, p.Boot) })
		return m.epoch(&throngv1.LogEpoch{Base: s.Checkpoint(), LoadsMigration: true, Orderly: true}, peers)
	}
	return nil
}

// tried reports whether all of some peers have passed their trial.
func (m *migrator) tried(peers []*throngv1.ClusterPeer) bool {
	return !slices.ContainsFunc(peers, func(p *throngv1.ClusterPeer) bool { return !m.stagingOf(p).Tried })
}

func (m *migrator) stagingOf(p *throngv1.ClusterPeer) *throngv1.NodeStaging {
	return m.roster.Staging(m.roster.ByBoot(p.Boot))
}

// failed reports whether a node cannot load the shards that a migration has given it.
func (m *migrator) failed() bool {
	g := m.state.Migration
	return g.GetLoading() && slices.ContainsFunc(g.Boots, func(boot uint64) bool {
		node := m.roster.ByBoot(boot)
		return node != nil && node.Epoch == m.state.Epoch && (node.Staging.GetError() != "" || len(node.MissingShards) > 0)
	})
}

// staff says which of the peers of a recovery are idle. The world keeps its schema if any of them has it, and
// otherwise takes theirs, which staff puts in the entry. It returns nil if the world must wait.
func (m *migrator) staff(e *throngv1.LogEpoch, peers []*throngv1.ClusterPeer) []*throngv1.ClusterPeer {
	s := m.state
	isPeer := func(p *throngv1.ClusterPeer) bool { return ticklog.PeerIndex(s.Layout, p.Boot) >= 0 }
	if g := s.Migration; g.GetLoading() {
		peers = markIdle(peers, func(p *throngv1.ClusterPeer) bool { return slices.Contains(g.Idle, p.Boot) || p.Idle && !isPeer(p) })
	}
	// An idle peer may have come to fit since it was placed.
	peers = markIdle(peers, func(p *throngv1.ClusterPeer) bool { return p.Idle && !m.fitsNow(p) })
	if !slices.ContainsFunc(peers, func(p *throngv1.ClusterPeer) bool { return !p.Idle }) {
		heirs := m.heirs(peers, e.Base)
		if heirs == nil {
			return nil
		}
		text := m.schemaOf(heirs)
		if text == nil {
			return nil
		}
		e.Migrates, e.Schema = true, text.Schema
		if len(text.Scenario) > 0 {
			e.Revision, e.Base = &throngv1.RevisionText{Scenario: text.Scenario, BaseDigest: text.BaseDigest}, proto.CloneOf(e.Base)
			e.Base.ScenarioRevision = s.LatestRevision() + 1
			m.logger.Warn().Uint64("revision", e.Base.ScenarioRevision).Msg("the world's scenario cannot be built any more, so --scenario becomes its next revision")
		}
		peers = markIdle(peers, func(p *throngv1.ClusterPeer) bool { return !slices.Contains(heirs, p) })
		if e.Base == nil || e.Base.Tick < s.Head() {
			m.logger.Warn().Uint64("from", e.Base.GetTick()).Uint64("to", s.Head()).
				Msg("no node has the world's schema, so these ticks are replayed under another and the history number rises")
		}
	}
	m.strandedAt = time.Time{}
	return slices.DeleteFunc(peers, func(p *throngv1.ClusterPeer) bool { return p.Idle && !isPeer(p) && !m.stagingOf(p).GetStays() })
}

// heirs chooses among peers that all have other schemas: the largest group that has not failed its trial. In a
// rollout they wait for the members that are down, one of which could replay the ticks as they were run.
func (m *migrator) heirs(peers []*throngv1.ClusterPeer, base *throngv1.CheckpointManifest) (heirs []*throngv1.ClusterPeer) {
	now := m.env.Now()
	if m.strandedAt.IsZero() {
		m.strandedAt = now
	}
	for _, p := range peers {
		group := m.roster.Alike(m.stagingOf(p).GetFingerprint(), peers)
		if len(group) > len(heirs) && !slices.ContainsFunc(group, func(p *throngv1.ClusterPeer) bool { return m.stagingOf(p).Error != "" }) {
			heirs = group
		}
	}
	switch {
	case heirs == nil:
	case m.stagingOf(heirs[0]).Revises:
		// A revision has no way back if the shards do not load under it, so it needs its trial.
		if m.state.Saved(base) && m.tried(heirs) {
			return heirs
		}
	case !m.stagingOf(heirs[0]).Stays, len(peers) >= m.roster.Members(), now.Sub(m.strandedAt) > strandedWait, m.roster.Enough(heirs) && m.state.Saved(base):
		return heirs
	}
	return nil
}

// stranded reports whether the world waits for a node that has its schema.
func (m *migrator) stranded() bool { return !m.strandedAt.IsZero() }

// fitsNow reports whether a peer says that its build has the schema in force.
func (v *view) fitsNow(p *throngv1.ClusterPeer) bool {
	node := v.roster.ByBoot(p.Boot)
	return node != nil && node.Staging == nil && node.Schema == v.state.SchemaHash()
}

func markIdle(peers []*throngv1.ClusterPeer, idle func(*throngv1.ClusterPeer) bool) []*throngv1.ClusterPeer {
	marked := make([]*throngv1.ClusterPeer, len(peers))
	for i, p := range peers {
		marked[i] = ticklog.WithIdle(p, idle(p))
	}
	return marked
}
