package ticklog

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

// A revision of the scenario goes through three stages. A draft comes in parts, so that ticks are sealed
// between them. A pending revision is an operation, in which the peers migrate copies of their shards.
// It has changed nothing yet, so a new epoch drops it like any other. The verdict makes it a fact of
// the world's history, which every replay repeats.

const (
	// MaxDraftBytes bounds a revision's scenario as it is stored, with its files and its schema.
	MaxDraftBytes = 24 << 20
	// MaxDrafts is how many drafts the state holds. One more pushes out the oldest.
	MaxDrafts = 4

	// These bound the revisions that wait for a checkpoint to make them needless.
	maxEarlier      = 32
	maxEarlierBytes = 128 << 20

	maxDigests  = 1024
	maxVerdicts = 16
)

// ErrNoDraft means that a draft has left the state.
var ErrNoDraft = errors.New("the revision was dropped, because of a recovery or of other revisions at the same time; try again")

// NumberOf returns the number of the revision that a lineage, which may be nil, leads to.
func NumberOf(l *throngv1.RevisionLineage) uint64 { return max(l.GetNumber(), 1) }

// LatestRevision is the number of the revision whose scenario and schema the state has.
func (s *State) LatestRevision() uint64 { return NumberOf(s.Lineage) }

// RevisionAfter is the revision under which the tick after this one runs, as far as that is decided.
func (s *State) RevisionAfter(tick uint64) uint64 {
	if e := find(s.Earlier, func(e *throngv1.EarlierRevision) bool { return e.Until > tick }); e != nil {
		return e.Number
	}
	return s.LatestRevision()
}

// EarlierRevision returns a revision that another has replaced, or nil if it is the latest or is forgotten.
func (s *State) EarlierRevision(number uint64) *throngv1.EarlierRevision {
	return find(s.Earlier, func(e *throngv1.EarlierRevision) bool { return e.Number == number })
}

// ScenarioOf returns the scenario of a revision, or nil if the state does not have it.
func (s *State) ScenarioOf(number uint64) []byte {
	if number == s.LatestRevision() {
		return s.Scenario
	}
	return s.EarlierRevision(number).GetScenario()
}

// Crowded reports whether the earlier revisions take half of the room that they may have.
func (s *State) Crowded() bool { return s.earlierFill(2) }

func (s *State) earlierFill(share int) bool {
	size := len(s.Scenario)
	for _, e := range s.Earlier {
		size += len(e.Scenario)
	}
	return len(s.Earlier) >= maxEarlier/share || size > maxEarlierBytes/share
}

// Draft returns a draft, or nil.
func (s *State) Draft(id uint64) *throngv1.RevisionDraft {
	return find(s.Drafts, func(d *throngv1.RevisionDraft) bool { return d.Id == id })
}

// ReadDraft joins the parts of a draft. A draft never changes, so this may be called off the core's thread.
func ReadDraft(d *throngv1.RevisionDraft) (*throngv1.RevisionText, error) {
	if d == nil {
		return nil, ErrNoDraft
	}
	text := &throngv1.RevisionText{}
	if err := proto.Unmarshal(bytes.Join(d.Parts, nil), text); err != nil || len(text.Scenario) == 0 {
		return nil, errors.New("the revision arrived damaged")
	}
	return text, nil
}

// Verdict returns the verdict on the revision of an operation, or nil if there is none or it is long ago.
func (s *State) Verdict(operation uint64) *throngv1.RevisionVerdict {
	return find(s.Verdicts, func(v *throngv1.RevisionVerdict) bool { return v.Result.GetOperation() == operation })
}

// CheckBase says why a revision that was made on a base cannot take hold now.
func (s *State) CheckBase(base uint64) error {
	switch latest := s.LatestRevision(); {
	case base != latest:
		return fmt.Errorf("the change was made on revision %d, and the world has revision %d; look at what has changed, and apply it again", base, latest)
	case s.PendingRevision != nil:
		return fmt.Errorf("another change of revision %d is taking hold; look at what it changes, and apply this one again", base)
	case HasIdle(s.Layout):
		idle := slices.DeleteFunc(slices.Clone(s.Layout.Peers), func(p *throngv1.ClusterPeer) bool { return !p.Idle })
		return fmt.Errorf("the build on %s has another schema than the world; finish or undo that rollout first", strings.Join(Names(idle), ", "))
	case s.Ended:
		return errors.New("the simulation has ended the run")
	case s.RevisionAfter(s.Head()) != latest:
		return fmt.Errorf("the world has halted in tick %d, before revision %d takes hold; it must get past that first", s.Head()+1, latest)
	case s.earlierFill(1):
		return fmt.Errorf("the log has its limit of %d earlier revisions or %d MiB of them; the next must wait for two checkpoints", maxEarlier, maxEarlierBytes>>20)
	}
	return nil
}

// addPart replaces the draft, since snapshots and builds may be reading the old one.
func (s *State) addPart(origin uint64, part *throngv1.DraftPart) error {
	old := s.Draft(part.Draft)
	if int(part.Index) != len(old.GetParts()) {
		return ErrNoDraft
	}
	draft := &throngv1.RevisionDraft{Id: part.Draft, Origin: origin, Parts: append(slices.Clip(old.GetParts()), part.Data)}
	s.discardDraft(part.Draft)
	s.Drafts = pushBounded(s.Drafts, draft, MaxDrafts)
	return nil
}

func (s *State) discardDraft(id uint64) {
	s.Drafts = slices.DeleteFunc(s.Drafts, func(d *throngv1.RevisionDraft) bool { return d.Id == id })
}

func (s *State) revise(r *throngv1.LogRevise) error {
	if err := s.CheckBase(r.Base); err != nil {
		return err
	}
	text, err := ReadDraft(s.Draft(r.Draft))
	if err != nil {
		return err
	}
	s.schedule(&throngv1.LogOperation{Kind: &throngv1.LogOperation_Revise{Revise: true}})
	s.PendingRevision = &throngv1.PendingRevision{Draft: r.Draft, Operation: s.LastOperation, Tick: s.Head(), Text: text}
	return nil
}

func (s *State) judgeRevision(e *throngv1.RevisionVerdict) {
	pending := s.PendingRevision
	verdict := &throngv1.RevisionVerdict{Result: e.Result, Draft: pending.Draft}
	s.PendingRevision, s.Verdicts = nil, pushBounded(s.Verdicts, verdict, maxVerdicts)
	if e.Result.Error != "" {
		return
	}
	s.Earlier = append(s.Earlier, &throngv1.EarlierRevision{Number: s.LatestRevision(), Until: pending.Tick, Scenario: s.Scenario})
	if e.Forget {
		s.Earlier = nil
	}
	verdict.Number = s.LatestRevision() + 1
	s.Lineage = &throngv1.RevisionLineage{Number: verdict.Number, Digests: WithDigest(s.Lineage.GetDigests(), pending.Text.BaseDigest)}
	s.Scenario, s.CheckpointDue = pending.Text.Scenario, true
	s.setSchema(pending.Text.Schema)
	s.grow(int(pending.Text.Shards))
}

// WithDigest returns a new list of digests that ends in one.
func WithDigest(digests []string, digest string) []string {
	others := slices.DeleteFunc(slices.Clone(digests), func(d string) bool { return d == digest })
	return pushBounded(others, digest, maxDigests)
}

// earlierSince returns a new list of the revisions that a replay from a checkpoint passes through.
func (s *State) earlierSince(m *throngv1.CheckpointManifest) []*throngv1.EarlierRevision {
	return slices.DeleteFunc(slices.Clone(s.Earlier), func(e *throngv1.EarlierRevision) bool { return e.Number < m.ScenarioRevision })
}

// revisionAtHead is what a manifest or a move records. It is zero in a world that was never revised, whose entries an earlier release may apply too.
func (s *State) revisionAtHead() uint64 {
	if s.Lineage == nil {
		return 0
	}
	return s.RevisionAfter(s.Head())
}

// aboutRevisions reports whether a command is one that version 1 does not have.
func aboutRevisions(c *throngv1.LogCommand) bool {
	switch c.GetKind().(type) {
	case *throngv1.LogCommand_DraftPart, *throngv1.LogCommand_DiscardDraft, *throngv1.LogCommand_Revise:
		return true
	}
	return false
}

// VersionOf returns the lowest version that has all that an entry uses.
func VersionOf(e *throngv1.LogEntry) uint32 {
	if aboutRevisions(e.GetCommand()) || e.GetVerdict() != nil || e.GetFound().GetBackup().GetLineage() != nil || usesMigration(e) {
		return 2
	}
	return 1
}
