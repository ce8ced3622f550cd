package checkpoint

import (
	"bufio"
	"fmt"
	"io"
	"time"

	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

// BackupInfo describes a backup. It marshals to JSON.
type BackupInfo struct {
	Format     int       `json:"format"`
	ClusterID  string    `json:"cluster_id"`
	Simulation string    `json:"simulation"`
	Build      string    `json:"build"`
	Created    time.Time `json:"created"`
	History    uint64    `json:"history"`
	// Revision is the number of the scenario at LastTick.
	Revision uint64 `json:"revision"`
	// Tick is that of the checkpoint, and LastTick the last one in the log.
	Tick     uint64 `json:"tick"`
	LastTick uint64 `json:"last_tick"`
	Shards   int    `json:"shards"`
	Entities uint64 `json:"entities"`
	Inputs   int    `json:"inputs"`
	Bytes    int64  `json:"bytes"`
	// Halt says why the world had halted, if it had.
	Halt string `json:"halt"`
}

// InspectBackup reads a whole backup, checks it, and describes it.
func InspectBackup(r io.Reader) (BackupInfo, error) {
	counted := &io.LimitedReader{R: r, N: 1 << 62}
	backup, err := OpenBackup(bufio.NewReader(counted))
	if err != nil {
		return BackupInfo{}, fmt.Errorf("the backup is %w", err)
	}
	h := backup.Header
	info := BackupInfo{
		Format: int(versionOf(h)), ClusterID: h.ClusterId, Simulation: h.Simulation, Build: h.Build, Created: time.Unix(h.CreatedUnix, 0).UTC(),
		Revision: max(h.Lineage.GetNumber(), 1), History: h.History, Tick: h.Checkpoint.Tick, LastTick: h.Sealed, Shards: int(h.Shards),
	}
	for _, run := range h.Runs {
		info.Inputs += len(run.Inputs)
	}
	if halt := h.Halt; halt.GetShard() < 0 {
		info.Halt = fmt.Sprintf("tick %d: %s", halt.Tick, halt.Message)
	} else if halt != nil {
		info.Halt = fmt.Sprintf("tick %d, shard %d, processor %s: %s", halt.Tick, halt.Shard, halt.Processor, halt.Message)
	}
	if err := backup.Files(func(header *throngv1.CheckpointHeader, _ []byte) error {
		info.Entities += header.Entities
		return nil
	}); err != nil {
		return BackupInfo{}, fmt.Errorf("the backup is %w", err)
	}
	info.Bytes = 1<<62 - counted.N
	return info, nil
}
