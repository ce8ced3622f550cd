package saving

import (
	"fmt"

	"google.golang.org/protobuf/proto"

	"github.com/throng-sim/throng/internal/checkpoint"
	"github.com/throng-sim/throng/internal/cluster/parcel"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

// Small files travel in bundles, or thousands of shards would take thousands of round trips. A bundle is
// only a shortcut: whatever it does not bring is fetched singly, from any source. A build that knows
// no bundles takes the request for that of a shard which it lacks.
const (
	// A bundle is planned to have bundleBytes, and is cut short at four times that.
	bundleBytes = 256 << 10
	maxBundle   = 256
	// countShift puts the number of files above the first shard, in a key's step.
	countShift = 32
)

// nextTransfer takes one file or, once the files are known to be small, a run of them with the same first source.
func (f *fetch) nextTransfer(epoch uint64) *transfer {
	t := &transfer{index: f.started, count: 1}
	retry := len(f.singly) > 0
	if retry {
		t.index, f.singly = f.singly[0], f.singly[1:]
	}
	first := f.shards[t.index]
	t.sources, t.key = f.sources(first), parcel.Key{Kind: parcel.File, Epoch: epoch, Tick: f.manifest.Id, Step: uint64(first)}
	if retry {
		return t
	}
	if f.largest > 0 {
		most := min(bundleBytes/f.largest, maxBundle, len(f.shards)-t.index)
		for t.count < most && f.shards[t.index+t.count] == first+t.count && f.sources(first + t.count)[0] == t.sources[0] {
			t.count++
		}
	}
	f.started += t.count
	if t.count > 1 {
		t.sources = t.sources[:1]
		t.key.Step |= uint64(t.count) << countShift
	}
	return t
}

// retrySingly queues the files of a bundle after those that were kept.
func (f *fetch) retrySingly(t *transfer, kept int) {
	for i := kept; i < t.count; i++ {
		f.singly = append(f.singly, t.index+i)
	}
}

// readBundle returns the files of consecutive shards, up to the first that this node lacks.
func (ft *Fetcher) readBundle(id uint64, first, count int) (files [][]byte) {
	for size := 0; len(files) < min(count, maxBundle) && size < 4*bundleBytes; {
		file, err := ft.Store.Read(id, first+len(files))
		if err != nil {
			break
		}
		files, size = append(files, file), size+len(file)
	}
	return files
}

// checkBundle keeps a bundle's files up to the first that is not sound.
func (ft *Fetcher) checkBundle(f *fetch, t *transfer, data []byte) {
	first, local := f.shards[t.index], t.sources[0] == ft.Roster.Boot()
	var (
		kept, largest int
		unwritten     error
	)
	t.checking = true
	ft.Env.Background(func() {
		var bundle throngv1.ShardStates
		if local {
			bundle.States = ft.readBundle(f.manifest.Id, first, t.count)
		} else if proto.Unmarshal(data, &bundle) != nil {
			return
		}
		for ; kept < min(len(bundle.States), t.count); kept++ {
			if _, err := checkpoint.Verify(f.manifest, first+kept, bundle.States[kept]); err != nil {
				break
			}
			largest = max(largest, len(bundle.States[kept]))
		}
		if kept > 0 {
			unwritten = f.keep(t.index, bundle.States[:kept])
		}
	}, func() {
		t.over, f.largest = true, max(f.largest, largest)
		f.retrySingly(t, kept)
		if unwritten != nil {
			f.err = fmt.Errorf("%w: %w", ErrUnwritten, unwritten)
		}
	})
}
