package leader

import (
	"github.com/throng-sim/throng/internal/cluster/membership"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

// trimmer keeps the state small. It waits until there is enough to be worth an entry.
type trimmer struct {
	view
	durable bool
	runner  Runner
	propose proposer

	trimming bool
}

// trim drops the operations that all peers have done and, in a world without checkpoints, the inputs too.
func (t *trimmer) trim() {
	s := t.state
	e := &throngv1.LogTrim{Epoch: s.Epoch, Operation: s.LastOperation}
	if !t.durable && len(s.Runs) > 0 && s.Runs[0].Tick < t.runner.Next() {
		e.Tick = t.runner.Tick()
	}
	if t.trimming || len(s.Operations) < 16 && (e.Tick == 0 || len(s.Runs) < 256 && s.InputBytes() < maxEntryBytes) {
		return
	}
	known := t.roster.EveryPeer(func(n *membership.Contact) bool {
		e.Operation = min(e.Operation, n.Operation)
		return true
	})
	if known && (e.Tick > 0 || e.Operation >= s.Operations[0].Id) {
		t.trimming = true
		t.propose(&throngv1.LogEntry{Kind: &throngv1.LogEntry_Trim{Trim: e}}, func() { t.trimming = false })
	}
}
