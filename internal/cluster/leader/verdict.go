package leader

import (
	"fmt"

	"github.com/throng-sim/throng/internal/cluster/revising"
	"github.com/throng-sim/throng/internal/contract"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

// verdict decides the pending revision: for it once every peer has migrated its shards, and against it
// as soon as one has failed. The peers stay the same meanwhile, since placements wait for it.
func (l *Leader) verdict() *throngv1.LogEntry {
	s := l.state
	pending := s.PendingRevision
	if pending == nil {
		return nil
	}
	var (
		migrated []contract.Migrated
		err      error
	)
	complete := true
	for _, p := range s.Layout.Peers {
		switch node := l.roster.Current(p); {
		case node == nil || node.Migration.GetOperation() != pending.Operation:
			complete = false
		case node.Migration.Error == "":
			migrated = revising.Add(migrated, node.Migration)
		case err == nil:
			err = fmt.Errorf("%s: %s", p.Name, node.Migration.Error)
		}
	}
	if err != nil {
		l.logger.Warn().Err(err).Uint64("revision", s.LatestRevision()).Msg("a revision has failed, and the world keeps the one that it has")
	} else if !complete {
		return nil
	}
	l.checkpointer.restUntil = l.env.Now().Add(revisionRest)
	verdict := &throngv1.RevisionVerdict{Result: revising.Result(pending.Operation, migrated, err), Forget: !l.cfg.Durable && s.Crowded()}
	return &throngv1.LogEntry{Kind: &throngv1.LogEntry_Verdict{Verdict: verdict}}
}
