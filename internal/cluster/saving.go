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
	// left counts the nodes, this one included, whose shards are not yet on this disk.
	left int

	// shards and states are those of this node that have yet to be written, from resume on.
	// Resume is zero while the disk's lane has some.
	shards   []int
	states   [][]byte
	entities []uint64 // by shard
	resume   time.Time
	cost     time.Duration
}

// pieceBytes is how much state is compressed and written in one go, unless a shard has more.
const pieceBytes = 256 << 10

// checkpoint holds the world up only to copy the shards. The rest happens on the disk's lane.
func (r *runner) checkpoint(m *throngv1.CheckpointManifest) {
	if r.state.PendingCheckpoint.GetId() != m.Id {
		r.operation = m.Id // Another peer has already failed it.
		r.advance()
		return
	}
	began, shards := r.env.Now(), r.shards()
	var (
		states [][]byte
		err    error // It fails the checkpoint and not the node: there may only be no memory for the copy.
	)
	entities := make([]uint64, len(r.owners))
	r.compute(func() error {
		states, err = r.save(shards)
		for _, load := range r.host.Loads() {
			entities[load.Shard] = uint64(load.Entities)
		}
		return nil
	}, func() {
		r.operation = m.Id
		r.figures.CheckpointPause += r.env.Now().Sub(began)
		r.figures.unsaved = 0
		r.saving = r.newSaving(m)
		if err != nil {
			r.saving.resume = time.Time{}
			r.wrote(r.saving, err)
			return
		}
		r.saving.shards, r.saving.states, r.saving.entities, r.saving.cost = shards, states, entities, r.env.Now().Sub(began)
	})
}

func (c *Core) newSaving(m *throngv1.CheckpointManifest) *saving {
	s := &saving{manifest: m, progress: &throngv1.CheckpointProgress{Id: m.Id}, wanted: make([][]int, len(m.Layout.Peers)), left: 1, resume: c.env.Now()}
	for shard, second := range m.Seconds {
		if owner := m.Layout.Owners[shard]; second != owner && m.Layout.Peers[second].Boot == c.boot {
			if s.wanted[owner] == nil {
				s.left++
			}
			s.wanted[owner] = append(s.wanted[owner], shard)
		}
	}
	return s
}

// writePiece writes the next few shards. All nodes checkpoint at the same moment, so in a
// paced world it then rests for twice as long as it took, and leaves cores and disk to the ticks.
func (c *Core) writePiece(s *saving) {
	n := 0
	for size := 0; n < len(s.shards) && size < pieceBytes; n++ {
		size += len(s.states[n])
	}
	shards, files, began := s.shards[:n], s.states[:n], c.env.Now()
	s.shards, s.states, s.resume = s.shards[n:], s.states[n:], time.Time{}
	var (
		size uint64
		err  error
	)
	c.background(func() {
		for i := 0; i < n && err == nil; i++ {
			files[i], err = checkpoint.Encode(s.manifest, shards[i], s.entities[shards[i]], files[i])
			size += uint64(len(files[i]))
		}
		if err == nil && n > 0 {
			err = c.cfg.Store.Write(s.manifest.Id, shards, files)
		}
		clear(files)
	}, func() {
		now := c.env.Now()
		s.cost += now.Sub(began)
		s.progress.Bytes += size
		c.seen.pruned = c.seen.pruned && c.saving == s
		if err != nil || len(s.shards) == 0 {
			c.figures.checkpointCost, s.progress.Written = s.cost, err == nil
			c.wrote(s, err)
			return
		}
		s.resume = now
		if !c.cfg.Fast && !c.stalled(c.state.Sealed+1) && !c.exit.leaving() {
			s.resume = now.Add(min(2*now.Sub(began), liveFor/4))
		}
	})
}

func (c *Core) wrote(s *saving, err error) {
	c.seen.pruned = false
	if err != nil {
		c.figures.CheckpointErrors++
		s.progress.Error = clip(fmt.Sprintf("node %s cannot write the checkpoint: %v", c.cfg.Self.Name, err), 1024)
		c.cfg.Logger.Error().Err(err).Uint64("tick", s.manifest.Tick).Msg("cannot write the checkpoint; the earlier ones are kept")
	} else {
		s.left--
		if s.left == 0 {
			c.figures.Checkpoints++
			s.progress.Stored = true
		}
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
	if s.resume.After(c.env.Now()) {
		c.env.WakeAt(s.resume)
	} else if !s.resume.IsZero() {
		c.writePiece(s)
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
