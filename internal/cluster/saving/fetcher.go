package saving

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/throng-sim/throng/internal/checkpoint"
	"github.com/throng-sim/throng/internal/cluster/membership"
	"github.com/throng-sim/throng/internal/cluster/parcel"
	"github.com/throng-sim/throng/internal/cluster/ticklog"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

// fetchWindow is how many transfers one fetch has under way.
const fetchWindow = 4

// Fetcher gets checkpoint files for a recovery, a second copy or a backup, and serves this node's
// files to others. It verifies every file, also one from its own disk, before anyone uses it.
type Fetcher struct {
	Config

	fetches []*fetch
	// serving has the files that are being read, so that a repeated request does not read them again.
	serving map[fileRequest]bool
}

// NewFetcher returns a fetcher with nothing to do.
func NewFetcher(cfg Config) *Fetcher { return &Fetcher{Config: cfg, serving: map[fileRequest]bool{}} }

// fetch gets files of a checkpoint, each from the first of its sources that has a sound copy.
type fetch struct {
	manifest *throngv1.CheckpointManifest
	shards   []int
	sources  func(shard int) []uint64
	wanted   func() bool
	// keep takes sound files, from an index of shards on. It is called on the disk's lane.
	keep func(index int, files [][]byte) error
	// done gets the first reason for which a file was not kept.
	done func(error)
	// whole is set if the fetch is of no use without all its files.
	whole bool

	err     error
	started int
	// largest is the size of the largest file so far.
	largest int
	// singly lists the indexes of files that a bundle did not bring.
	singly []int
	active []*transfer
	// blamed lists the sources that have been reported for a bad file.
	blamed []uint64
}

// transfer is the search for one file, or one try for a bundle of those of consecutive shards.
type transfer struct {
	index, count int
	sources      []uint64
	key          parcel.Key
	// checking is set while the disk's lane has it.
	checking, over bool
	// failure is why the last source gave nothing.
	failure error
}

type fileRequest struct {
	from uint64
	key  parcel.Key
}

// Fetch calls done with the file of each shard, or nil where no node has a sound one. It is dropped
// as soon as wanted returns false.
func (ft *Fetcher) Fetch(m *throngv1.CheckpointManifest, shards []int, wanted func() bool, done func([][]byte)) {
	files := make([][]byte, len(shards))
	keep := func(i int, found [][]byte) error {
		copy(files[i:], found)
		return nil
	}
	ft.start(&fetch{manifest: m, shards: shards, sources: ft.holders(m), wanted: wanted, keep: keep, done: func(error) { done(files) }})
}

// ErrUnwritten marks the failure of the store that a copy goes to, as against that of a source or a link.
var ErrUnwritten = errors.New("cannot write the checkpoint")

// Copy is like Fetch, but writes each file to a store as it comes, and ends at the first that fails.
func (ft *Fetcher) Copy(m *throngv1.CheckpointManifest, shards []int, to checkpoint.Store, wanted func() bool, done func(error)) {
	ft.copyFrom(m, shards, ft.holders(m), to, wanted, done)
}

// copyFrom is like Copy, but tries only some sources.
func (ft *Fetcher) copyFrom(m *throngv1.CheckpointManifest, shards []int, sources func(int) []uint64, to checkpoint.Store, wanted func() bool, done func(error)) {
	keep := func(i int, files [][]byte) error { return to.Write(m.Id, shards[i:i+len(files)], files) }
	ft.start(&fetch{manifest: m, shards: shards, sources: sources, wanted: wanted, keep: keep, done: done, whole: true})
}

func (ft *Fetcher) start(f *fetch) {
	ft.fetches = append(ft.fetches, f)
	ft.Env.WakeAt(ft.Env.Now())
}

// holders returns where to look for a shard's file: here, on the nodes that the manifest names, then anywhere.
// Peers come first, since a node that has just been evicted may seem to live for a moment longer.
func (ft *Fetcher) holders(m *throngv1.CheckpointManifest) func(shard int) []uint64 {
	return func(shard int) []uint64 {
		boots := []uint64{ft.Roster.Boot()}
		add := func(node *membership.Contact) {
			if node != nil && ft.Roster.Live(node) && ft.Roster.Ours(node) && !node.Gateway && !slices.Contains(boots[:min(len(boots), 3)], node.Boot()) {
				boots = append(boots, node.Boot())
			}
		}
		if l := m.Layout; l != nil {
			first, second := ft.Roster.LiveByID(l.Peers[l.Owners[shard]].Id), ft.Roster.LiveByID(l.Peers[m.Seconds[shard]].Id)
			if first != nil && ticklog.PeerIndex(ft.State.Layout, first.Boot()) < 0 {
				first, second = second, first
			}
			add(first)
			add(second)
		}
		for _, node := range ft.Roster.All() {
			add(node)
		}
		return boots
	}
}

// Advance moves every fetch on, and completes those that have tried all their files.
func (ft *Fetcher) Advance() {
	for i := 0; i < len(ft.fetches); {
		f := ft.fetches[i]
		wanted := f.wanted()
		if wanted && !ft.advanceFetch(f) {
			i++
			continue
		}
		ft.fetches = slices.Delete(ft.fetches, i, i+1)
		if wanted {
			f.done(f.err)
		}
	}
}

func (ft *Fetcher) advanceFetch(f *fetch) (complete bool) {
	f.active = slices.DeleteFunc(f.active, func(t *transfer) bool {
		switch {
		case t.over || len(t.sources) > 0:
		case t.count > 1:
			f.retrySingly(t, 0)
		case f.err == nil:
			f.err = t.failure
		}
		return t.over || len(t.sources) == 0
	})
	if f.whole && f.err != nil {
		return true
	}
	for len(f.active) < fetchWindow && (f.started < len(f.shards) || len(f.singly) > 0) {
		// The random epoch keeps an earlier try's "no such file" from answering this one.
		f.active = append(f.active, f.nextTransfer(ft.Env.Random()))
	}
	for _, t := range f.active {
		if t.checking {
			continue
		}
		if source := t.sources[0]; source == ft.Roster.Boot() {
			ft.check(f, t, nil)
		} else if file, ok := ft.Mailbox.Take(source, t.key); ok {
			ft.check(f, t, file)
		} else if ft.Roster.Silence(source) > membership.Grace || ft.Mailbox.Stalled(source, t.key) > 10*membership.Grace {
			t.sources = t.sources[1:]
			t.failure = fmt.Errorf("shard %d did not arrive from %s: that node or the link to it is down or too slow", f.shards[t.index], ft.Roster.NameOf(source))
		}
	}
	return len(f.active) == 0
}

// check verifies what a source has sent, or reads and verifies this node's own copy.
func (ft *Fetcher) check(f *fetch, t *transfer, file []byte) {
	if t.count > 1 {
		ft.checkBundle(f, t, file)
		return
	}
	shard, source := f.shards[t.index], t.sources[0]
	var err, unwritten error
	own := source == ft.Roster.Boot()
	t.checking = true
	ft.Env.Background(func() {
		if own {
			file, err = ft.Store.Read(f.manifest.Id, shard)
		} else if len(file) == 0 {
			err = fs.ErrNotExist
		}
		if err == nil {
			_, err = checkpoint.Verify(f.manifest, shard, file)
		}
		if err == nil {
			unwritten = f.keep(t.index, [][]byte{file})
		}
	}, func() {
		t.checking, t.sources = false, t.sources[1:]
		if err != nil {
			t.failure = fmt.Errorf("%s has no sound copy of shard %d", ft.Roster.NameOf(source), shard)
		}
		switch {
		case unwritten != nil:
			f.err, t.over = fmt.Errorf("%w: %w", ErrUnwritten, unwritten), true
		case err == nil:
			f.largest, t.over = max(f.largest, len(file)), true
		case errors.Is(err, checkpoint.ErrNewerFormat):
			ft.Fail(fmt.Errorf("shard %d of the checkpoint of tick %d was %w", shard, f.manifest.Tick, err))
			// A node that lacks shards tries again every second, and would fill the log.
		case !errors.Is(err, fs.ErrNotExist) && len(ft.Roster.Own().MissingShards) == 0 && !slices.Contains(f.blamed, source):
			f.blamed = append(f.blamed, source)
			ft.Logger.Warn().Err(err).Int("shard", shard).Uint64("tick", f.manifest.Tick).Str("holder", ft.Roster.NameOf(source)).
				Msg("a checkpoint file is unusable; looking for another copy")
		}
	})
}

// Serve answers a peer's first request for a file. An empty one says that there is none.
func (ft *Fetcher) Serve(from uint64, key parcel.Key) {
	request := fileRequest{from, key}
	if ft.serving[request] {
		return
	}
	ft.serving[request] = true
	var file []byte
	ft.Env.Background(func() {
		if count := int(key.Step >> countShift); count > 0 {
			file, _ = proto.Marshal(&throngv1.ShardStates{States: ft.readBundle(key.Tick, int(uint32(key.Step)), count)})
		} else if data, err := ft.Store.Read(key.Tick, int(key.Step)); err == nil {
			file = data
		}
	}, func() {
		delete(ft.serving, request)
		ft.Mailbox.Put(from, key, file)
	})
}
