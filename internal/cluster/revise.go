package cluster

import (
	"encoding/binary"
	"encoding/json"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/throng-sim/throng/internal/cluster/revising"
	"github.com/throng-sim/throng/internal/cluster/runner"
	"github.com/throng-sim/throng/internal/cluster/ticklog"
	"github.com/throng-sim/throng/internal/contract"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

const (
	// draftPartBytes is small enough for a seal not to wait long behind a part, also on a slow link.
	draftPartBytes = 128 << 10
	// maxSwitches is how often a revision is put to the peers if recoveries keep dropping it. It may be their cause.
	maxSwitches = 3
)

// Try has every peer build a program's scenario and migrate a copy of its shards. It sets Migrated, and changes nothing.
func (r *Request) Try(base uint64, program contract.Program) {
	r.draft(base, program, func(id uint64) { r.try(id, r.succeed) })
}

// Revise tries a program's scenario, and then makes it the revision after base. It is done when that holds
// on every peer, and sets Revision, Migrated, and Tick to the last that ran under the old one.
func (r *Request) Revise(base uint64, program contract.Program) {
	r.draft(base, program, func(id uint64) { r.revise(id, base, 1) })
}

// draft puts a scenario into the log, where it stays until the request is over.
func (r *Request) draft(base uint64, program contract.Program, then func(id uint64)) {
	q := r.queue
	// After a barrier, this node knows every revision that its caller can have heard of.
	r.barrier(func() {
		if err := q.state.CheckBase(base); err != nil {
			r.finish(refuse("%v", err))
			return
		}
		r.withRevision(base, func(current contract.Program) {
			var (
				text []byte
				err  error
			)
			q.env.Parallel(func() { text, err = draftText(current, program) }, func() {
				if err != nil || r.over {
					r.finish(err)
					return
				}
				id := q.env.Random()
				r.cleanUp = func() { q.discardDraft(id) }
				r.sendParts(id, 0, text, func() { then(id) })
			})
		})
	})
}

func draftText(current, next contract.Program) ([]byte, error) {
	if next.Shards() < current.Shards() {
		return nil, refuse("the revision has %d shards, and the world %d", next.Shards(), current.Shards())
	}
	schema, err := json.Marshal(next.Schema())
	if err != nil {
		return nil, err
	}
	text, err := proto.Marshal(&throngv1.RevisionText{Scenario: next.Scenario().Marshal(), Schema: schema, BaseDigest: current.Scenario().Digest(), Shards: uint32(next.Shards())})
	if len(text) > ticklog.MaxDraftBytes {
		return nil, refuse("the revision has %d bytes as it is stored, and the limit is %d MiB; read large data as an asset", len(text), ticklog.MaxDraftBytes>>20)
	}
	return text, err
}

// withRevision goes on with the program of a revision.
func (r *Request) withRevision(number uint64, then func(contract.Program)) {
	var (
		program contract.Program
		err     error
	)
	r.await(func() bool {
		program, err = r.queue.programs.Revision(max(number, 1))
		return program != nil || err != nil
	}, func() {
		if err != nil {
			r.finish(err)
		} else {
			then(program)
		}
	})
}

func (r *Request) sendParts(id uint64, index uint32, rest []byte, then func()) {
	if len(rest) == 0 {
		then()
		return
	}
	part := &throngv1.DraftPart{Draft: id, Index: index, Data: slices.Clip(rest[:min(len(rest), draftPartBytes)])}
	r.command(&throngv1.LogCommand{Kind: &throngv1.LogCommand_DraftPart{DraftPart: part}}, func(*throngv1.LogOrigin) {
		r.sendParts(id, index+1, rest[len(part.Data):], then)
	})
}

// discardDraft lets every node free a draft and its program. If that fails, later drafts push it out.
func (q *requestQueue) discardDraft(id uint64) {
	r := q.add(func(*Request, error) {})
	r.command(&throngv1.LogCommand{Kind: &throngv1.LogCommand_DiscardDraft{DiscardDraft: id}}, func(*throngv1.LogOrigin) { r.succeed() })
}

func (r *Request) try(id uint64, then func()) {
	r.gatherAnswers(runner.TopicTrial, binary.LittleEndian.AppendUint64(nil, id), func() {
		err := r.openAnswers()
		r.Migrated = nil
		for i := 0; i < len(r.Answers) && err == nil; i++ {
			var result throngv1.MigrationResult
			err = proto.Unmarshal(r.Answers[i], &result)
			r.Migrated = revising.Add(r.Migrated, &result)
		}
		r.Answers = nil
		if err != nil {
			r.finish(refuse("%v", err))
		} else {
			then()
		}
	})
}

// revise starts over with the trial after a recovery, so that the world does not wait while a new peer builds.
func (r *Request) revise(id, base uint64, attempt int) {
	q := r.queue
	r.try(id, func() {
		r.command(&throngv1.LogCommand{Kind: &throngv1.LogCommand_Revise{Revise: &throngv1.LogRevise{Draft: id, Base: base}}}, func(result *throngv1.LogOrigin) {
			operation, tick := result.Operation, result.Tick
			r.await(func() bool { return q.state.PendingRevision.GetOperation() != operation }, func() {
				switch verdict := q.state.Verdict(operation); {
				case verdict == nil && attempt < maxSwitches:
					r.revise(id, base, attempt+1)
				case verdict == nil:
					r.finish(refuse("the world had to recover %d times while it migrated, and keeps revision %d; the nodes' logs may say why", attempt, base))
				case verdict.Number == 0:
					r.finish(refuse("the revision passed its trial, but failed after tick %d, and the world keeps revision %d: %s", tick, base, verdict.Result.Error))
				default:
					r.barrier(func() {
						r.Revision, r.Tick, r.Migrated = verdict.Number, tick, revising.Add(nil, verdict.Result)
						r.withRevision(q.state.LatestRevision(), func(contract.Program) { r.succeed() })
					})
				}
			})
		})
	})
}

// Revision returns the latest revision that this node has built, or a nil program before it has joined.
func (c *Core) Revision() (uint64, contract.Program) { return c.joiner.Revision(), c.World() }
