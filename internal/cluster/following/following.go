// Package following brings committed entries to every node, and the log itself to those that have no vote.
//
// Raft tells a voter of a commit only with its next message, which is a tick later, and it does not know the other
// nodes at all. So the leader spreads each entry as it applies it. A node without a vote that misses some asks the leader for them.
package following

import (
	"fmt"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/throng-sim/throng/internal/cluster/env"
	"github.com/throng-sim/throng/internal/cluster/membership"
	"github.com/throng-sim/throng/internal/cluster/parcel"
	"github.com/throng-sim/throng/internal/cluster/ticklog"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

const (
	// These bound the entries that are kept for nodes which have missed them, and those that wait for an earlier one.
	maxEntries = 1024
	maxBytes   = 16 << 20
	// rest is the time before a node asks again when it got nothing.
	rest = 100 * time.Millisecond
)

// Config is all that a Follower can reach.
type Config struct {
	Env     env.Env
	State   *ticklog.State
	Roster  *membership.Roster
	Mailbox *parcel.Mailbox

	// Apply and Restore are the core's.
	Apply   func(index uint64, e *throngv1.LogEntry)
	Restore func(*throngv1.LogState)
	Fail    func(error)
}

// Follower is a node's part in that.
type Follower struct {
	Config

	recent, early run
	// source is the node that has been asked, under key, and zero if none has.
	source  uint64
	key     parcel.Key
	retryAt time.Time
	// applying is set while entries are applied from here, since each gives every part a turn.
	applying bool
	// serving has the requests whose answers are being encoded, and snapshot is the last that was.
	serving  map[request]bool
	snapshot *encoded
}

type request struct {
	from uint64
	key  parcel.Key
}

// encoded is a snapshot for all the nodes that ask at about the same time. Its data is nil until it is ready.
type encoded struct {
	index   uint64
	made    time.Time
	data    []byte
	waiting []request
}

// run is a bounded list of entries, by index.
type run struct {
	entries []*throngv1.CommittedEntry
	sizes   []int
	bytes   int
}

// after returns where the entry that follows an index is, or would be.
func (r *run) after(index uint64) (int, bool) {
	return slices.BinarySearchFunc(r.entries, index, func(e *throngv1.CommittedEntry, index uint64) int { return int(e.Previous - index) })
}

// add drops the oldest entries to make room.
func (r *run) add(e *throngv1.CommittedEntry) {
	at, known := r.after(e.Previous)
	if known {
		return
	}
	size := proto.Size(e)
	r.entries, r.sizes, r.bytes = slices.Insert(r.entries, at, e), slices.Insert(r.sizes, at, size), r.bytes+size
	for len(r.entries) > maxEntries || r.bytes > maxBytes {
		r.pop()
	}
}

func (r *run) pop() *throngv1.CommittedEntry {
	e := r.entries[0]
	r.entries[0], r.entries, r.sizes, r.bytes = nil, r.entries[1:], r.sizes[1:], r.bytes-r.sizes[0]
	return e
}

// Applied follows each entry. The leader spreads it, and those who may lead next keep it.
func (f *Follower) Applied(e *throngv1.CommittedEntry, leading bool) {
	if len(f.Roster.All()) == 1 || !leading && f.Roster.Log().Role(f.Roster.Self().Id) != env.Voter {
		f.recent = run{}
		return
	}
	f.recent.add(e)
	if !leading || e.Entry.GetFound() != nil {
		return
	}
	var to []uint64
	for _, node := range f.Roster.All() {
		if node != f.Roster.Own() && f.Roster.Ours(node) && f.Roster.Live(node) {
			to = append(to, node.Boot())
		}
	}
	f.Roster.Spread(to, &throngv1.ClusterMessage{Kind: &throngv1.ClusterMessage_Committed{Committed: e}})
}

// Receive takes an entry that the leader has spread.
func (f *Follower) Receive(e *throngv1.CommittedEntry) {
	if e.Entry != nil && e.Previous >= f.State.Index {
		f.early.add(e)
	}
}

// Advance applies the entries that come next, and asks for those that are missing.
func (f *Follower) Advance() {
	if f.applying {
		return
	}
	f.applying = true
	defer func() { f.applying = false }()
	f.catchUp()
	for len(f.early.entries) > 0 && f.early.entries[0].Previous <= f.State.Index {
		if e := f.early.pop(); e.Previous == f.State.Index {
			f.Apply(e.Index, e.Entry)
		}
	}
}

// Poll starts to catch up, if the node is behind and Raft will not see to that.
func (f *Follower) Poll(now time.Time) {
	if f.snapshot != nil && f.snapshot.data != nil && now.Sub(f.snapshot.made) > membership.LiveFor {
		f.snapshot = nil
	}
	leader := f.Roster.Leader()
	if leader == nil || leader == f.Roster.Own() || !f.Roster.Ours(leader) || f.Roster.Log().Role(f.Roster.Self().Id) == env.Voter {
		f.source = 0
		return
	}
	behind := len(f.early.entries) > 0 || leader.LogIndex > f.State.Index
	if behind && f.source != leader.Boot() && !now.Before(f.retryAt) {
		// The random epoch keeps the answer to an earlier request from passing for this one's.
		f.source, f.key = leader.Boot(), parcel.Key{Kind: parcel.Log, Epoch: f.Env.Random(), Step: f.State.Index}
	}
}

// Gapped reports whether an entry waits for one that this node has not asked for.
func (f *Follower) Gapped() bool { return len(f.early.entries) > 0 && f.source == 0 }

func (f *Follower) catchUp() {
	if f.source == 0 {
		return
	}
	data, ok := f.Mailbox.Take(f.source, f.key)
	if !ok {
		return
	}
	var got throngv1.LogCatchUp
	if err := proto.Unmarshal(data, &got); err != nil {
		f.Fail(fmt.Errorf("the leader's log arrived damaged: %w", err))
		return
	}
	f.source = 0
	if len(data) == 0 {
		f.retryAt = f.Env.Now().Add(rest)
	}
	if got.Snapshot != nil {
		f.Restore(got.Snapshot)
	}
	for _, e := range got.Entries {
		if e.Previous == f.State.Index && e.Entry != nil {
			f.Apply(e.Index, e.Entry)
		}
	}
}

// Serve answers a node's first request for the log after an index.
func (f *Follower) Serve(from uint64, key parcel.Key) {
	asked := request{from, key}
	if f.serving[asked] {
		return
	}
	if key.Step >= f.State.Index {
		f.Mailbox.Put(from, key, nil)
		return
	}
	if f.serving == nil {
		f.serving = map[request]bool{}
	}
	f.serving[asked] = true
	if at, kept := f.recent.after(key.Step); kept {
		f.encode(&encoded{waiting: []request{asked}}, &throngv1.LogCatchUp{Entries: slices.Clone(f.recent.entries[at:])})
	} else if s := f.snapshot; s == nil || s.index <= key.Step {
		f.snapshot = &encoded{index: f.State.Index, waiting: []request{asked}}
		f.encode(f.snapshot, &throngv1.LogCatchUp{Snapshot: f.State.Snapshot()})
	} else if s.waiting = append(s.waiting, asked); s.data != nil {
		f.answer(s)
	}
}

func (f *Follower) encode(into *encoded, answer *throngv1.LogCatchUp) {
	var (
		data []byte
		err  error
	)
	f.Env.Background(func() { data, err = proto.Marshal(answer) }, func() {
		if err != nil {
			f.Fail(fmt.Errorf("cannot encode the log for another node: %w", err))
			return
		}
		into.data, into.made = data, f.Env.Now()
		f.answer(into)
	})
}

func (f *Follower) answer(e *encoded) {
	for _, asked := range e.waiting {
		delete(f.serving, asked)
		f.Mailbox.Put(asked.from, asked.key, e.data)
	}
	e.waiting = nil
}
