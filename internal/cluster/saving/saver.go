// Package saving gets checkpoints onto disks and back. A [Saver] writes this node's part of each
// checkpoint and deletes old ones. A [Fetcher] finds sound copies of files, here or on other nodes.
//
// Neither sees the world. They handle only bytes, on the disk's lane, while ticks go on.
package saving

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/rs/zerolog"
	"google.golang.org/protobuf/proto"

	"github.com/throng-sim/throng/internal/checkpoint"
	"github.com/throng-sim/throng/internal/cluster/env"
	"github.com/throng-sim/throng/internal/cluster/membership"
	"github.com/throng-sim/throng/internal/cluster/parcel"
	"github.com/throng-sim/throng/internal/cluster/ticklog"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

// Config is all that a Saver or a Fetcher can reach.
type Config struct {
	// Fast is set if the world is not paced.
	Fast bool

	Env     env.Env
	State   *ticklog.State
	Roster  *membership.Roster
	Mailbox *parcel.Mailbox
	Store   checkpoint.Store
	Logger  zerolog.Logger

	Heartbeat func()
	Fail      func(error)
}

// Saver does this node's part in each checkpoint. It writes the node's own shards, and fetches
// and writes the second copies of other nodes' shards that the manifest gives it. Its heartbeats
// say how far it is: Written lets the others fetch, and Stored lets the leader commit.
type Saver struct {
	Config
	// Stored and Failed count checkpoints.
	Stored, Failed uint64

	fetcher *Fetcher
	pending *job
	// pruned is cleared whenever the log or a write may have left files that nothing names.
	pruned bool
	cost   time.Duration
	// latest is the ID of the latest committed checkpoint.
	latest      uint64
	committedAt time.Time
}

// NewSaver returns a saver that gets second copies through a fetcher.
func NewSaver(cfg Config, f *Fetcher) *Saver { return &Saver{Config: cfg, fetcher: f} }

// Copy is this node's shards at a checkpoint's boundary.
type Copy struct {
	Shards []int
	States [][]byte
	// Entities is indexed by shard.
	Entities []uint64
	// Took is how long the world waited for the copy.
	Took time.Duration
}

// job is the work for one checkpoint.
type job struct {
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

// Begin starts to write a copy, or reports the error that prevented it.
func (sv *Saver) Begin(m *throngv1.CheckpointManifest, c Copy, err error) {
	s := sv.newJob(m)
	sv.pending = s
	if err != nil {
		sv.wrote(s, err)
		return
	}
	s.shards, s.states, s.entities, s.cost, s.resume = c.Shards, c.States, c.Entities, c.Took, sv.Env.Now()
}

func (sv *Saver) newJob(m *throngv1.CheckpointManifest) *job {
	s := &job{manifest: m, progress: &throngv1.CheckpointProgress{Id: m.Id}, wanted: make([][]int, len(m.Layout.Peers)), left: 1}
	for shard, second := range m.Seconds {
		if owner := m.Layout.Owners[shard]; second != owner && m.Layout.Peers[second].Boot == sv.Roster.Boot() {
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
func (sv *Saver) writePiece(s *job) {
	n := 0
	for size := 0; n < len(s.shards) && size < pieceBytes; n++ {
		size += len(s.states[n])
	}
	shards, files, began := s.shards[:n], s.states[:n], sv.Env.Now()
	s.shards, s.states, s.resume = s.shards[n:], s.states[n:], time.Time{}
	var (
		size uint64
		err  error
	)
	sv.Env.Background(func() {
		for i := 0; i < n && err == nil; i++ {
			files[i], err = checkpoint.Encode(s.manifest, shards[i], s.entities[shards[i]], files[i])
			size += uint64(len(files[i]))
		}
		if err == nil {
			err = sv.Store.Write(s.manifest.Id, shards, files)
		}
		clear(files)
	}, func() {
		now := sv.Env.Now()
		s.cost += now.Sub(began)
		s.progress.Bytes += size
		// If the checkpoint was dropped meanwhile, this write may have come after its files were deleted.
		sv.pruned = sv.pruned && sv.pending == s
		if err != nil || len(s.shards) == 0 {
			sv.cost, s.progress.Written = s.cost, err == nil
			sv.wrote(s, err)
			return
		}
		s.resume = now
		if !sv.Fast && !sv.State.Stalled(sv.State.Sealed+1) && sv.State.Migration == nil && !sv.Roster.Own().Leaving {
			s.resume = now.Add(min(2*now.Sub(began), membership.LiveFor/4))
		}
	})
}

// wrote notes that one node's shards are in this node's store, or cannot be. After the last it syncs them all.
func (sv *Saver) wrote(s *job, err error) {
	if err != nil {
		sv.fail(s, fmt.Errorf("%w: %w", ErrUnwritten, err))
		return
	}
	s.left--
	sv.Heartbeat()
	sv.tellSeconds(s.manifest)
	if s.left > 0 || sv.pending != s {
		return
	}
	began := sv.Env.Now()
	sv.Env.Background(func() { err = sv.Store.Sync(s.manifest.Id) }, func() {
		if err != nil {
			sv.wrote(s, err)
			return
		}
		sv.cost += sv.Env.Now().Sub(began)
		sv.Stored++
		s.progress.Stored = true
		sv.Heartbeat()
	})
}

// tellSeconds sends the latest heartbeat to the nodes that wait to fetch from this one.
func (sv *Saver) tellSeconds(m *throngv1.CheckpointManifest) {
	var told []uint32
	for shard, second := range m.Seconds {
		if m.Layout.Peers[m.Layout.Owners[shard]].Boot == sv.Roster.Boot() && !slices.Contains(told, second) {
			told = append(told, second)
			sv.Roster.Tell(m.Layout.Peers[second].Boot)
		}
	}
}

// fail tells the leader that this node cannot do its part.
func (sv *Saver) fail(s *job, err error) {
	sv.Failed++
	s.progress.Error = ticklog.Clip(fmt.Sprintf("node %s %v", sv.Roster.Self().Name, err), 1024)
	sv.Logger.Error().Err(err).Uint64("tick", s.manifest.Tick).Msg("the checkpoint has failed; the earlier ones are kept")
	sv.Heartbeat()
}

// Advance writes the next piece when it is due, and fetches from each owner that has written its shards.
func (sv *Saver) Advance() {
	s := sv.pending
	if s == nil {
		return
	}
	m := s.manifest
	if sv.State.PendingCheckpoint.GetId() != m.Id {
		// The disk's lane may still have copies to write, and a prune comes after those.
		sv.pending, sv.pruned = nil, false
		return
	}
	if s.resume.After(sv.Env.Now()) {
		sv.Env.WakeAt(s.resume)
	} else if !s.resume.IsZero() {
		sv.writePiece(s)
	}
	for i, shards := range s.wanted {
		owner := sv.Roster.ByBoot(m.Layout.Peers[i].Boot)
		if shards == nil || owner == nil || owner.Checkpoint.GetId() != m.Id || !owner.Checkpoint.Written {
			continue
		}
		s.wanted[i] = nil
		source := func(int) []uint64 { return []uint64{owner.Boot()} }
		sv.fetcher.copyFrom(m, shards, source, sv.Store, func() bool { return sv.pending == s }, func(err error) {
			switch {
			case err == nil:
				sv.wrote(s, nil)
			case errors.Is(err, ErrUnwritten):
				sv.fail(s, err)
			default:
				sv.fail(s, fmt.Errorf("did not get its second copies: %w", err))
			}
		})
	}
}

// StateChanged must follow each new revision of the state.
func (sv *Saver) StateChanged() {
	sv.pruned = false
	if id := sv.State.Checkpoint().GetId(); id != sv.latest {
		sv.latest, sv.committedAt = id, sv.Env.Now()
	}
}

// CommittedAt is when this node learned of the latest checkpoint.
func (sv *Saver) CommittedAt() time.Time { return sv.committedAt }

// Cost is how long this node last took to copy and write its shards, without the rests.
func (sv *Saver) Cost() time.Duration { return sv.cost }

// Describe fills in the saver's part of a heartbeat.
func (sv *Saver) Describe(h *throngv1.NodeHeartbeat) {
	if sv.pending != nil {
		h.Checkpoint = proto.CloneOf(sv.pending.progress)
	}
}

// Prune deletes the files that the log no longer names. That is safe however far behind this
// node's state is, since a checkpoint that has left the state never comes back.
func (sv *Saver) Prune() {
	s := sv.State
	if sv.pruned || s.Epoch == 0 || s.ClusterId != sv.Roster.ClusterID() {
		return
	}
	sv.pruned = true
	obsolete := s.Obsolete()
	var err error
	sv.Env.Background(func() { err = sv.Store.Prune(obsolete) }, func() {
		if err != nil {
			sv.Logger.Warn().Err(err).Msg("cannot delete an old checkpoint")
		}
	})
}
