package node

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/throng-sim/throng/internal/base/durable"
	"github.com/throng-sim/throng/internal/checkpoint"
	"github.com/throng-sim/throng/internal/cluster/ticklog"
	"github.com/throng-sim/throng/internal/node/raftlog"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

// FolderBackup describes a backup that was made of a stopped node's data folder. It marshals to JSON.
type FolderBackup struct {
	// Tick is that of the checkpoint, and LastTick the last one in the folder's log.
	Tick     uint64 `json:"tick"`
	LastTick uint64 `json:"last_tick"`
	// Caveat says what the backup may lack. It is empty for the folder of a lone node.
	Caveat string `json:"caveat"`
}

// BackUpFolder writes a backup without a running cluster. The log is that of the first data
// folder, and each shard's file comes from the first folder that has a sound one.
func BackUpFolder(path string, dirs []string) (FolderBackup, error) {
	var (
		folders []*checkpoint.Folder
		copies  stores
	)
	for _, dir := range dirs {
		if err := checkpoint.CheckFolder(dir); err != nil {
			return FolderBackup{}, err
		}
		folder, err := checkpoint.OpenFolder(dir)
		if err != nil {
			return FolderBackup{}, err
		}
		defer folder.Close()
		if _, err := folder.Identity(); err != nil {
			return FolderBackup{}, err
		}
		folders, copies = append(folders, folder), append(copies, folder.Store())
	}
	state, err := readState(folders[0].LogDir())
	if err != nil {
		return FolderBackup{}, err
	}
	if state.ClusterId == "" {
		return FolderBackup{}, fmt.Errorf("the data folder %s has no log, which only the nodes with a vote store; put one of theirs first, and this one after --shards-from", dirs[0])
	}
	m, err := copies.latestWhole(state)
	if err != nil {
		return FolderBackup{}, err
	}
	h := state.BackupHeader(m, random(), time.Now())
	result := FolderBackup{Tick: m.Tick, LastTick: h.Sealed}
	if len(state.Members) > 1 {
		result.Caveat = fmt.Sprintf("The backup lacks whatever the cluster did after tick %d, acknowledged inputs included: another node's log may go further. "+
			"Its last inputs may never have been acknowledged.", h.Sealed)
	}
	return result, durable.Replace(path, func(f *os.File) error {
		w := bufio.NewWriter(f)
		if err := checkpoint.WriteBackup(w, h, func(shard int) ([]byte, error) { return copies.read(m, shard) }); err != nil {
			return err
		}
		return w.Flush()
	})
}

// readState applies all entries of a log, since a stopped node cannot tell which were committed.
func readState(dir string) (*ticklog.State, error) {
	state := ticklog.New()
	err := raftlog.Read(dir, func(snapshot *throngv1.LogState) (err error) {
		state, err = ticklog.Restore(snapshot)
		return err
	}, func(index uint64, e *throngv1.LogEntry) error {
		_, err := state.Apply(index, e, 0)
		return err
	})
	return state, err
}

// stores are the checkpoints of several data folders.
type stores []checkpoint.Store

func (all stores) read(m *throngv1.CheckpointManifest, shard int) (file []byte, err error) {
	for _, store := range all {
		if file, err = store.Read(m.Id, shard); err == nil {
			_, err = checkpoint.Verify(m, shard, file)
		}
		if err == nil {
			break
		}
	}
	return file, err
}

// latestWhole returns the latest checkpoint of which the stores have every shard.
func (all stores) latestWhole(state *ticklog.State) (*throngv1.CheckpointManifest, error) {
	if state.Checkpoint() == nil || state.Layout == nil {
		return nil, errors.New("the data folder's log has no checkpoint")
	}
	var lack error
	for _, m := range slices.Backward(state.Checkpoints) {
		missing := 0
		var holders []string
		for shard := range state.Layout.Owners {
			if _, err := all.read(m, shard); err == nil {
				continue
			}
			missing++
			if l := m.Layout; l != nil {
				holders = append(holders, l.Peers[l.Owners[shard]].Name, l.Peers[m.Seconds[shard]].Name)
			}
		}
		if missing == 0 {
			return m, nil
		}
		if lack == nil {
			slices.Sort(holders)
			lack = fmt.Errorf("there is no sound copy here of %d of the %d shards of tick %d; the nodes %v had them, and --shards-from DIR adds a node's folder",
				missing, len(state.Layout.Owners), m.Tick, slices.Compact(holders))
		}
	}
	return nil, lack
}
