package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/throng-sim/throng/internal/checkpoint"
	"github.com/throng-sim/throng/internal/cluster"
	"github.com/throng-sim/throng/internal/node/raftlog"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

// openStorage finds out who the node is and which world it has. It changes nothing in a
// data folder until it knows that the folder, the scenario and the backup agree.
func (n *Node) openStorage(ctx context.Context, core *cluster.Config) (err error) {
	cfg, p := &n.cfg, n.program
	if cfg.Scenario != nil {
		if p.own, err = cfg.Build(cfg.Scenario, false); err != nil {
			return err
		}
	}
	p.identity, core.Store = &throngv1.NodeIdentity{}, &checkpoint.Memory{}
	if cfg.DataDir != "" {
		if n.folder, err = checkpoint.OpenFolder(cfg.DataDir); err != nil {
			return err
		}
		if p.identity, err = n.folder.Identity(); err != nil {
			return err
		}
		core.Store, core.Durable = n.folder.Store(), true
		if err := n.checkFolder(core); err != nil {
			return err
		}
		if err := n.checkLog(); err != nil {
			return err
		}
		if cfg.Paused && p.identity.ClusterId != "" {
			cfg.Log.Warn().Msg("--paused does not apply, since the data folder already has a world; it resumes as it was, and coordinator pause stops it")
		}
	}
	if err := n.openArchive(core); err != nil {
		return err
	}
	id := p.identity
	before := id.String()
	if cfg.Restore != "" {
		if core.Backup, err = n.restore(ctx, core.Store); err != nil {
			return fmt.Errorf("cannot restore %s: %w", cfg.Restore, err)
		}
	} else if id.ClusterId == "" {
		id.BackupId = ""
	}
	if id.Id == "" || n.folder != nil && !raftlog.Exists(n.folder.LogDir()) {
		// Under its old ID, a node that has lost its log could vote committed entries away.
		id.Id = fmt.Sprintf("%016x%016x", random(), random())
	}
	id.Name = cmp.Or(cfg.Name, id.Name, defaultName(cfg.ClusterListen != "", id.Id))
	core.ClusterID = id.ClusterId
	if n.folder == nil {
		return nil
	}
	if id.String() != before {
		if err := n.folder.SetIdentity(id); err != nil {
			return err
		}
	}
	if epoch, tick := n.folder.Marked(); epoch > 0 {
		core.Death = &throngv1.LogDeath{Epoch: epoch, Tick: tick, Node: id.Name}
	}
	n.log, err = raftlog.Open(n.folder.LogDir(), cfg.Log)
	return err
}

func (n *Node) checkFolder(core *cluster.Config) error {
	id, dir, hasLog := n.program.identity, n.cfg.DataDir, raftlog.Exists(n.folder.LogDir())
	switch {
	case id.Id == "" && hasLog:
		return fmt.Errorf("the data folder %s has a log but has lost its identity file; empty the folder to join again, or restore a backup", dir)
	case id.ClusterId == "":
		return nil
	case !hasLog && n.network == nil:
		return fmt.Errorf("the data folder %s has lost its log; restore a backup into an empty folder", dir)
	}
	return n.findScenario(core)
}

// checkLog reads the whole log. A node of a cluster sets a damaged one aside, and so takes a new ID and
// gets the log as a newcomer does. So does a node that has no world to lose.
func (n *Node) checkLog() error {
	dir := n.folder.LogDir()
	err := raftlog.Verify(dir)
	if !errors.Is(err, raftlog.ErrDamaged) {
		return err
	}
	if n.network == nil && n.program.identity.ClusterId != "" {
		return fmt.Errorf("%w; restore a backup into an empty folder", err)
	}
	kept, failure := raftlog.SetAside(dir)
	if failure != nil {
		return errors.Join(err, failure)
	}
	n.cfg.Log.Error().Err(err).Str("kept", kept).
		Msg("the log is damaged; this node gets it again if the other nodes have a majority, and otherwise you must restore a backup")
	return nil
}

// defaultName ends in part of the ID for a node of a cluster, since several may share a machine.
func defaultName(clustered bool, id string) string {
	name, _ := os.Hostname()
	name, _, _ = strings.Cut(name, ".")
	if len(name) > 50 || !validName.MatchString(name) {
		name = "node"
	}
	if clustered {
		return name + "-" + id[:6]
	}
	return name
}
