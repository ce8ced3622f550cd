package node

import (
	"context"
	"fmt"
	"io"

	"github.com/throng-sim/throng/internal/base/memlimit"
	"github.com/throng-sim/throng/internal/checkpoint"
	"github.com/throng-sim/throng/internal/cluster"
)

// maxBackups is how many backups a node makes and sends at a time.
const maxBackups = 2

func newBackupSlots() chan int {
	slots := make(chan int, maxBackups)
	for slot := range maxBackups {
		slots <- slot
	}
	return slots
}

// Backup writes the last checkpoint and the log since. It first gathers the files in a spool of its
// own, in the data folder if there is one, so a slow writer holds up neither the world nor its checkpoints.
func (n *Node) Backup(ctx context.Context, w io.Writer) error {
	var slot int
	select {
	case slot = <-n.backupSlots:
	default:
		return fmt.Errorf("%w: this node is already sending %d backups; try again later, or ask another node", ErrBusy, maxBackups)
	}
	var spool checkpoint.Store = &memorySpool{}
	if n.folder != nil {
		spool = n.folder.Spool(slot)
	}
	defer n.releaseSpool(slot, spool)

	share := n.backupShare()
	if err := reserve(share); err != nil {
		return err
	}
	defer memlimit.Readers.Add(-share)

	r, err := n.request(ctx, func(r *cluster.Request) { r.MakeBackup(spool) })
	if err != nil {
		return err
	}
	return checkpoint.WriteBackup(w, r.Backup, func(shard int) ([]byte, error) { return spool.Read(r.Backup.Checkpoint.Id, shard) })
}

// backupShare estimates a backup's memory: four files under way, each in its parts and joined, and some buffers.
func (n *Node) backupShare() int {
	status := n.Status()
	return 2<<20 + 8*int(status.GetCheckpoint().GetBytes())/max(1, len(status.GetShards()))
}

// reserve counts memory as spent on readers, if it fits.
func reserve(bytes int) error {
	if err := memlimit.Readers.Check(bytes); err != nil {
		return fmt.Errorf("%w: %w", ErrBusy, err)
	}
	memlimit.Readers.Add(bytes)
	return nil
}

// memorySpool is the spool of a node without a data folder. Its files count as memory for readers, and it is pruned whole.
type memorySpool struct {
	checkpoint.Memory
	bytes int
}

func (s *memorySpool) Write(id uint64, shards []int, files [][]byte) error {
	for _, file := range files {
		if err := reserve(cap(file)); err != nil {
			return err
		}
		s.bytes += cap(file)
	}
	return s.Memory.Write(id, shards, files)
}

func (s *memorySpool) Prune(obsolete func(uint64) bool) error {
	memlimit.Readers.Set(&s.bytes, 0)
	return s.Memory.Prune(obsolete)
}

// releaseSpool empties a spool on the disk's lane, behind any write that a failed backup has left there.
func (n *Node) releaseSpool(slot int, spool checkpoint.Store) {
	emptied := make(chan struct{})
	n.loop.Do(func() {
		n.loop.Background(func() {
			if err := spool.Prune(func(uint64) bool { return true }); err != nil {
				n.cfg.Log.Warn().Err(err).Msg("cannot delete the files that were gathered for a backup")
			}
			close(emptied)
		}, nil)
	})
	select {
	case <-emptied:
	case <-n.loop.stopped:
	}
	n.backupSlots <- slot
}
