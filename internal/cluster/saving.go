package cluster

import (
	"fmt"
	"time"

	"github.com/throng-sim/throng/internal/checkpoint"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

// saving is this node's part in the pending checkpoint: its own shards, then the second copies of others'.
type saving struct {
	manifest *throngv1.CheckpointManifest
	progress *throngv1.CheckpointProgress
	// wanted lists, by peer, the shards to copy once that peer has written them.
	wanted [][]int
	// left counts the writes still to finish.
	left int
}

// checkpoint holds the world up only to copy the shards. The rest happens on the disk's lane.
func (r *runner) checkpoint(m *throngv1.CheckpointManifest) {
	if r.state.PendingCheckpoint.GetId() != m.Id {
		r.operation = m.Id // Another peer has already failed it.
		r.advance()
		return
	}
	began, shards := r.env.Now(), r.shards()
	var states [][]byte
	entities := make([]uint64, len(r.owners))
	r.compute(func() (err error) {
		states, err = r.save(shards)
		for _, load := range r.host.Loads() {
			entities[load.Shard] = uint64(load.Entities)
		}
		return err
	}, func() {
		r.operation = m.Id
		r.figures.CheckpointPause += r.env.Now().Sub(began)
		r.figures.unsaved = 0
		r.write(m, began, shards, entities, states)
	})
}

func (c *Core) write(m *throngv1.CheckpointManifest, began time.Time, shards []int, entities []uint64, states [][]byte) {
	s := &saving{manifest: m, progress: &throngv1.CheckpointProgress{Id: m.Id}, wanted: make([][]int, len(m.Layout.Peers)), left: 1}
	for shard, second := range m.Seconds {
		if owner := m.Layout.Owners[shard]; second != owner && m.Layout.Peers[second].Boot == c.boot {
			if s.wanted[owner] == nil {
				s.left++
			}
			s.wanted[owner] = append(s.wanted[owner], shard)
		}
	}
	c.saving = s
	var (
		size uint64
		err  error
	)
	c.background(func() {
		for i := 0; i < len(shards) && err == nil; i++ {
			states[i], err = checkpoint.Encode(m, shards[i], entities[shards[i]], states[i])
			size += uint64(len(states[i]))
		}
		if err == nil && len(shards) > 0 {
			err = c.cfg.Store.Write(m.Id, shards, states)
		}
	}, func() {
		c.figures.checkpointCost = c.env.Now().Sub(began)
		s.progress.Written, s.progress.Bytes = err == nil, size
		c.wrote(s, err)
	})
}

func (c *Core) wrote(s *saving, err error) {
	c.seen.pruned = false
	if err != nil {
		c.figures.CheckpointErrors++
		s.progress.Error = clip(fmt.Sprintf("node %s cannot write the checkpoint: %v", c.cfg.Self.Name, err), 1024)
		c.cfg.Logger.Error().Err(err).Uint64("tick", s.manifest.Tick).Msg("cannot write the checkpoint; the earlier ones are kept")
	} else if s.left--; s.left == 0 {
		c.figures.Checkpoints++
		s.progress.Stored = true
	}
	c.heartbeat()
}

func (c *Core) advanceSaving() {
	s := c.saving
	if s == nil {
		return
	}
	m := s.manifest
	if c.state.PendingCheckpoint.GetId() != m.Id {
		c.saving = nil
		return
	}
	for i, shards := range s.wanted {
		owner := c.byBoot[m.Layout.Peers[i].Boot]
		if shards == nil || owner == nil || owner.Checkpoint.GetId() != m.Id || !owner.Checkpoint.Written {
			continue
		}
		s.wanted[i] = nil
		source := func(int) []uint64 { return []uint64{owner.boot()} }
		c.fetch(m, shards, source, func() bool { return c.saving == s }, func(files [][]byte) {
			var err error
			for i, file := range files {
				if file == nil {
					c.wrote(s, fmt.Errorf("no sound copy of shard %d came from %s", shards[i], owner.Peer.Name))
					return
				}
			}
			c.background(func() { err = c.cfg.Store.Write(m.Id, shards, files) }, func() { c.wrote(s, err) })
		})
	}
}

// prune deletes the files that the log no longer names. That is safe however far behind this
// node's state is, since a checkpoint that has left the state never comes back.
func (c *Core) prune() {
	s := c.state
	if c.seen.pruned || s.Epoch == 0 || s.ClusterId != c.clusterID {
		return
	}
	c.seen.pruned = true
	obsolete := s.Obsolete()
	var err error
	c.background(func() { err = c.cfg.Store.Prune(obsolete) }, func() {
		if err != nil {
			c.cfg.Logger.Warn().Err(err).Msg("cannot delete an old checkpoint")
		}
	})
}
