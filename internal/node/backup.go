package node

import (
	"context"
	"fmt"
	"io"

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
	var spool checkpoint.Store = &checkpoint.Memory{}
	if n.folder != nil {
		spool = n.folder.Spool(slot)
	}
	defer n.releaseSpool(slot, spool)

	r, err := n.request(ctx, func(r *cluster.Request) { r.MakeBackup(spool) })
	if err != nil {
		return err
	}
	return checkpoint.WriteBackup(w, r.Backup, func(shard int) ([]byte, error) { return spool.Read(r.Backup.Checkpoint.Id, shard) })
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
