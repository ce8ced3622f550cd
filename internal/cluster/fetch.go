package cluster

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/throng-sim/throng/internal/checkpoint"
	"github.com/throng-sim/throng/internal/cluster/parcel"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

// fetchWindow is how many files one fetch has under way.
const fetchWindow = 4

// fetch gets files of a checkpoint, each from the first of its sources that has a sound copy.
type fetch struct {
	manifest *throngv1.CheckpointManifest
	shards   []int
	sources  func(shard int) []uint64
	wanted   func() bool
	done     func(files [][]byte)

	files   [][]byte
	started int
	active  []*transfer
	// blamed lists the sources that have been reported for a bad file.
	blamed []uint64
}

// transfer is the search for one file.
type transfer struct {
	index   int
	sources []uint64
	key     parcel.Key
	// checking is set while the disk's lane has it.
	checking, over bool
}

type fileRequest struct {
	from uint64
	key  parcel.Key
}

// fetch calls done with nil for each file that it did not find. It is dropped as soon as wanted returns false.
func (c *Core) fetch(m *throngv1.CheckpointManifest, shards []int, sources func(int) []uint64, wanted func() bool, done func([][]byte)) {
	c.fetches = append(c.fetches, &fetch{manifest: m, shards: shards, sources: sources, wanted: wanted, done: done, files: make([][]byte, len(shards))})
	c.env.WakeAt(c.env.Now())
}

func (c *Core) advanceFetches() {
	for i := 0; i < len(c.fetches); {
		f := c.fetches[i]
		wanted := f.wanted()
		if wanted && !c.advanceFetch(f) {
			i++
			continue
		}
		c.fetches = slices.Delete(c.fetches, i, i+1)
		if wanted {
			f.done(f.files)
		}
	}
}

func (c *Core) advanceFetch(f *fetch) (complete bool) {
	f.active = slices.DeleteFunc(f.active, func(t *transfer) bool { return t.over || len(t.sources) == 0 })
	for ; len(f.active) < fetchWindow && f.started < len(f.shards); f.started++ {
		// The random epoch keeps an earlier try's "no such file" from answering this one.
		key := parcel.Key{Kind: parcel.File, Epoch: c.env.Random(), Tick: f.manifest.Id, Step: uint64(f.shards[f.started])}
		f.active = append(f.active, &transfer{index: f.started, sources: f.sources(f.shards[f.started]), key: key})
	}
	for _, t := range f.active {
		if t.checking {
			continue
		}
		if source := t.sources[0]; source == c.boot {
			c.check(f, t, nil)
		} else if file, ok := c.mailbox.Take(source, t.key); ok {
			c.check(f, t, file)
		} else if c.silence(source) > Grace || c.mailbox.Stalled(source, t.key) > 10*Grace {
			t.sources = t.sources[1:]
		}
	}
	return len(f.active) == 0
}

// check verifies what a source has sent, or reads and verifies this node's own copy.
func (c *Core) check(f *fetch, t *transfer, file []byte) {
	shard, source := f.shards[t.index], t.sources[0]
	var err error
	t.checking = true
	c.background(func() {
		if source == c.boot {
			file, err = c.cfg.Store.Read(f.manifest.Id, shard)
		} else if len(file) == 0 {
			err = fs.ErrNotExist
		}
		if err == nil {
			_, err = checkpoint.Verify(f.manifest, shard, file)
		}
	}, func() {
		t.checking, t.sources = false, t.sources[1:]
		switch {
		case err == nil:
			f.files[t.index], t.over = file, true
		case errors.Is(err, checkpoint.ErrNewerFormat):
			c.Fail(fmt.Errorf("shard %d of the checkpoint of tick %d was %w", shard, f.manifest.Tick, err))
		case !errors.Is(err, fs.ErrNotExist) && len(c.own.MissingShards) == 0 && !slices.Contains(f.blamed, source):
			f.blamed = append(f.blamed, source)
			c.cfg.Logger.Warn().Err(err).Int("shard", shard).Uint64("tick", f.manifest.Tick).Str("holder", c.nameOf(source)).
				Msg("a checkpoint file is unusable; looking for another copy")
		}
	})
}

// serveFile answers a peer's first request for a file. An empty one says that there is none.
func (c *Core) serveFile(from uint64, key parcel.Key) {
	request := fileRequest{from, key}
	if c.serving[request] {
		return
	}
	c.serving[request] = true
	var file []byte
	c.background(func() {
		if data, err := c.cfg.Store.Read(key.Tick, int(key.Step)); err == nil {
			file = data
		}
	}, func() {
		delete(c.serving, request)
		c.mailbox.Put(from, key, file)
	})
}

func (c *Core) nameOf(boot uint64) string {
	if node := c.byBoot[boot]; node != nil {
		return node.Peer.Name
	}
	for _, p := range c.state.Layout.GetPeers() {
		if p.Boot == boot {
			return p.Name
		}
	}
	return fmt.Sprintf("%016x", boot)
}
