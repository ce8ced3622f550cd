// Package ticklog is the state machine of the tick log: what every node knows once it has
// applied the same entries. It does no I/O and reads no clock.
//
// The state holds all that a replay needs, because Raft trims its own log as it pleases:
// the scenario, the placement, the last two checkpoint manifests, every input, revision and digest since
// the older one, and the table that tells repeats.
//
// Entries are of three kinds. A seal (inputs.go) adds inputs and lets ticks run, and a command
// (commands.go) is an operator's. Both are numbered by their origin, so a repeat does nothing.
// A decision (decisions.go) is the leader's. It names the count of decisions on which it was made,
// and does nothing if the state has moved on, so an old leader's decision is harmless.
//
// The messages call the placement Layout, the holders of second copies Seconds, and that count Revision.
// The revisions of the scenario (revisions.go) are another thing.
package ticklog

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

// Version is the highest of entries and snapshots that this build reads. An entry gets the lowest that
// will do, by [VersionOf], and a snapshot that of its highest entry. So builds can be mixed until one is needed.
const Version = 2

// ErrNewerFormat means that a later release wrote the log.
var ErrNewerFormat = errors.New("the log has a newer format than this build reads")

// State is the sum of the entries so far. Only Apply may change it.
//
// Messages that came with an entry, such as placements, manifests and inputs, are shared
// with whoever holds the entry, and never change.
type State struct {
	*throngv1.LogState

	repeats    map[repeatKey]*throngv1.LogRepeat
	inputBytes uint64
	// waitingBytes is the size of the archive's segments.
	waitingBytes uint64
	known        *schemaFacts
}

// New returns the state before the first entry.
func New() *State {
	return &State{LogState: &throngv1.LogState{Version: 1}, repeats: map[repeatKey]*throngv1.LogRepeat{}}
}

// Restore makes a state of a snapshot, which it takes over.
func Restore(snapshot *throngv1.LogState) (*State, error) {
	if snapshot.Version > Version {
		return nil, fmt.Errorf("%w (%d, not %d)", ErrNewerFormat, snapshot.Version, Version)
	}
	s := New()
	s.LogState = snapshot
	for _, r := range s.Repeats {
		s.repeats[keyOf(r.Client, r.Sequence, r.Key)] = r
	}
	for _, run := range s.Runs {
		s.inputBytes += run.Bytes
	}
	s.countWaiting()
	return s, nil
}

// Snapshot returns a copy that later entries leave alone. It shares the bulk, which never changes, so it is quick.
func (s *State) Snapshot() *throngv1.LogState {
	runs, repeats, forgotten, scenario := s.Runs, s.Repeats, s.Forgotten, s.Scenario
	earlier, drafts, pending, digests, archive := s.Earlier, s.Drafts, s.PendingRevision, s.Digests, s.Archive
	s.Runs, s.Repeats, s.Forgotten, s.Scenario = nil, nil, nil, nil
	s.Earlier, s.Drafts, s.PendingRevision, s.Digests, s.Archive = nil, nil, nil, nil, nil
	c := proto.CloneOf(s.LogState)
	s.Runs, s.Repeats, s.Forgotten, s.Scenario = runs, repeats, forgotten, scenario
	s.Earlier, s.Drafts, s.PendingRevision, s.Digests, s.Archive = earlier, drafts, pending, digests, archive
	c.Digests, c.Archive = slices.Clone(digests), snapshotArchive(archive)
	c.Earlier, c.Drafts, c.PendingRevision = slices.Clone(earlier), slices.Clone(drafts), pending
	c.Runs, c.Repeats, c.Forgotten, c.Scenario = slices.Clone(runs), slices.Clone(repeats), maps.Clone(forgotten), scenario
	return c
}

// Apply takes the entry at an index, unless it has been applied before. It returns
// the fate of each input in it that came from the boot watch.
func (s *State) Apply(index uint64, e *throngv1.LogEntry, watch uint64) ([]Fate, error) {
	if e.Version > Version {
		return nil, fmt.Errorf("%w (%d, not %d)", ErrNewerFormat, e.Version, Version)
	}
	if index <= s.Index {
		return nil, nil
	}
	s.Index, s.Version = index, max(s.Version, e.Version)
	switch kind := e.Kind.(type) {
	case *throngv1.LogEntry_Seal:
		return s.seal(kind.Seal, watch), nil
	case *throngv1.LogEntry_Command:
		c := kind.Command
		if e.Version < 2 && aboutRevisions(c) {
			// A leader of an earlier release has passed on a command that it does not know. All must refuse it as that one does.
			c = &throngv1.LogCommand{Origin: c.Origin, Number: c.Number}
		}
		s.command(c)
	case *throngv1.LogEntry_Trim:
		s.noteArchive(kind.Trim)
		s.trim(kind.Trim)
	default:
		if e.Revision == s.Revision {
			s.Revision++
			s.decide(e)
		}
	}
	return nil, nil
}

// Head is the last tick that may run.
func (s *State) Head() uint64 {
	if s.Halt != nil {
		return s.Halt.Tick - 1
	}
	return s.Sealed
}

// Sealable returns how far toward a tick the log may be sealed now.
func (s *State) Sealable(tick uint64) uint64 {
	switch {
	case s.Epoch == 0 || s.Halt != nil || s.Ended || s.Migration != nil:
		return s.Sealed
	case s.Paused:
		tick = min(tick, s.StepTo)
	}
	return max(tick, s.Sealed)
}

// Stalled reports whether a tick will not run until an operator acts, if ever.
func (s *State) Stalled(tick uint64) bool {
	return tick > s.Head() && (s.Halt != nil || s.Ended || s.Paused && tick > s.StepTo)
}

// Owner names the node that has a shard.
func (s *State) Owner(shard int) string { return s.Layout.Peers[s.Layout.Owners[shard]].Name }

// OwnerNames names the owner of each shard.
func (s *State) OwnerNames() []string {
	owners := make([]string, len(s.Layout.GetOwners()))
	for shard := range owners {
		owners[shard] = s.Owner(shard)
	}
	return owners
}

// Checkpoint returns the manifest of the latest checkpoint, or nil.
func (s *State) Checkpoint() *throngv1.CheckpointManifest {
	if len(s.Checkpoints) == 0 {
		return nil
	}
	return s.Checkpoints[len(s.Checkpoints)-1]
}

// Fallback returns what to start from if the latest checkpoint is lost: the one before, or nil for set-up.
func (s *State) Fallback() (base *throngv1.CheckpointManifest, ok bool) {
	if len(s.Checkpoints) == 2 {
		return s.Checkpoints[0], true
	}
	return nil, len(s.Checkpoints) == 1 && s.TrimmedTick == 0 && s.BackupId == "" && (s.Lineage == nil || s.ScenarioOf(1) != nil)
}

// Obsolete returns a test for the checkpoints whose files will never be needed. Later entries do not change it.
func (s *State) Obsolete() func(id uint64) bool {
	last, kept := s.LastOperation, []uint64{s.PendingCheckpoint.GetId()}
	for _, m := range s.Checkpoints {
		kept = append(kept, m.Id)
	}
	return func(id uint64) bool { return id <= last && !slices.Contains(kept, id) }
}

// Member returns the member with a name, or nil.
func (s *State) Member(name string) *throngv1.LogMember {
	return find(s.Members, func(m *throngv1.LogMember) bool { return m.Name == name })
}

// MemberByID returns the member with an ID, or nil.
func (s *State) MemberByID(id string) *throngv1.LogMember {
	return find(s.Members, func(m *throngv1.LogMember) bool { return m.Id == id })
}

// Peer returns the peer with a name, or nil.
func (s *State) Peer(name string) *throngv1.ClusterPeer {
	return find(s.Layout.GetPeers(), func(p *throngv1.ClusterPeer) bool { return p.Name == name })
}

// Draining reports whether an operator wants a peer to hold nothing.
func (s *State) Draining(p *throngv1.ClusterPeer) bool {
	m := s.MemberByID(p.Id)
	return m == nil || m.Removing || m.Drained == p.Boot
}

// Disabled names the processors that are off in a tick.
func (s *State) Disabled(tick uint64) []string {
	for _, sw := range slices.Backward(s.Switches) {
		if sw.Tick <= tick {
			return sw.Disabled
		}
	}
	return nil
}

// OperationAfter returns the first operation of this epoch with a higher ID, or nil.
func (s *State) OperationAfter(id uint64) *throngv1.LogOperation {
	return find(s.Operations, func(op *throngv1.LogOperation) bool { return op.Id > id })
}

// PeerIndex returns the place of a boot among the peers of a placement, or -1.
func PeerIndex(l *throngv1.ClusterLayout, boot uint64) int {
	return slices.IndexFunc(l.GetPeers(), func(p *throngv1.ClusterPeer) bool { return p.Boot == boot })
}

// Boots lists the peers of a placement.
func Boots(l *throngv1.ClusterLayout) []uint64 {
	boots := make([]uint64, len(l.GetPeers()))
	for i, p := range l.GetPeers() {
		boots[i] = p.Boot
	}
	return boots
}

// Names lists the names of peers.
func Names(peers []*throngv1.ClusterPeer) []string {
	list := make([]string, len(peers))
	for i, p := range peers {
		list[i] = p.Name
	}
	return list
}

// Clip makes text fit for an entry: short, and valid UTF-8.
func Clip(text string, limit int) string {
	if len(text) > limit {
		text = text[:limit] + "..."
	}
	return strings.ToValidUTF8(text, "\uFFFD")
}

func find[T any](items []*T, match func(*T) bool) *T {
	if i := slices.IndexFunc(items, match); i >= 0 {
		return items[i]
	}
	return nil
}

// pushBounded appends to a list and drops its oldest item if it is then too long.
func pushBounded[T any](items []T, item T, limit int) []T {
	if len(items) >= limit {
		items = slices.Delete(items, 0, 1)
	}
	return append(items, item)
}
