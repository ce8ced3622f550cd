package node

import (
	"fmt"
	"time"

	"github.com/throng-sim/throng/internal/checkpoint"
	"github.com/throng-sim/throng/internal/cluster"
	"github.com/throng-sim/throng/internal/history/archive"
)

// archiveCheck is how long a start waits to see whose the archive is.
const archiveCheck = 2 * time.Second

// openArchive comes after the data folder is opened. A node without one then keeps checkpoints in memory, for the archive's sake.
func (n *Node) openArchive(core *cluster.Config) (err error) {
	if n.cfg.Archive == "" {
		return nil
	}
	if n.archive, err = archive.NewWriter(n.cfg.Archive, n.cfg.ArchiveKeep, n.cfg.Log); err != nil {
		return fmt.Errorf("--archive: %w", err)
	}
	core.Archive, core.ArchiveSpool, core.Durable = n.archive, &checkpoint.Memory{}, true
	if n.folder != nil {
		core.ArchiveSpool = n.folder.Spool(maxBackups)
	}
	// A node that may yet join a cluster cannot tell its world's archive from another's. A world that runs already goes on, and shows the error.
	if n.network == nil && n.program.identity.ClusterId == "" {
		return n.archive.CheckFree("", archiveCheck)
	}
	return nil
}

// checkArchive is for a node that has stopped. It fails only if what the archive lacks is lost.
func (n *Node) checkArchive() error {
	status := n.loop.core.Status()
	a := status.GetArchive()
	if a == nil || n.network != nil && a.Error == "" || a.Tick >= status.Tick && a.Error == "" {
		return nil
	}
	err := fmt.Errorf("the archive does not reach tick %d", status.Tick)
	if a.Error != "" {
		err = fmt.Errorf("%w: %s", err, a.Error)
	}
	if n.folder == nil {
		return err
	}
	n.cfg.Log.Warn().Err(err).Msg("the log keeps what the archive lacks, for another node or the next start")
	return nil
}
