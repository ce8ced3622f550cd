package checkpoint

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/throng-sim/throng/internal/scenario"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

const backupMagic = "THRONGBK"

// WriteBackup writes a header and the files of its checkpoint, in shard order. It holds one file at a time.
func WriteBackup(w io.Writer, header *throngv1.BackupHeader, read func(shard int) ([]byte, error)) error {
	frame, err := appendMessage(appendPreamble(nil, backupMagic, versionOf(header)), header)
	if err == nil {
		_, err = w.Write(frame)
	}
	for shard := 0; shard < int(header.Shards) && err == nil; shard++ {
		var file []byte
		if file, err = read(shard); err == nil {
			err = writeFrame(w, file)
		}
	}
	return err
}

func versionOf(h *throngv1.BackupHeader) uint32 {
	described := slices.ContainsFunc(h.Runs, func(run *throngv1.InputRun) bool {
		return slices.ContainsFunc(run.Inputs, func(in *throngv1.Input) bool { return len(in.GetLayouts()) > 0 })
	})
	if h.Lineage == nil && len(h.Packings) < 2 && !described {
		return 1
	}
	return BackupVersion
}

// BackupReader reads a backup, and checks each piece before it hands it out.
type BackupReader struct {
	Header *throngv1.BackupHeader
	r      io.Reader
}

// OpenBackup reads the header.
func OpenBackup(r io.Reader) (*BackupReader, error) {
	preamble, err := io.ReadAll(io.LimitReader(r, preambleBytes))
	if err != nil {
		return nil, unreadable(err)
	}
	if err := checkPreamble(preamble, backupMagic, "backup", BackupVersion); err != nil {
		return nil, err
	}
	frame, err := readFrame(r)
	if err != nil {
		return nil, err
	}
	b := &BackupReader{Header: &throngv1.BackupHeader{}, r: r}
	if _, err := cutMessage(frame, b.Header); err != nil {
		return nil, err
	}
	if !consistent(b.Header) {
		return nil, errContradiction
	}
	return b, nil
}

var errContradiction = fmt.Errorf("%w: its header contradicts itself", ErrDamaged)

// consistent checks what the log's state machine takes for granted.
func consistent(h *throngv1.BackupHeader) bool {
	if h.Id == "" || h.Checkpoint.GetId() == 0 || h.Sealed < h.Checkpoint.Tick || h.Shards == 0 || h.Shards > scenario.MaxShards {
		return false
	}
	tick := h.Checkpoint.Tick + 1
	for _, run := range h.Runs {
		if run.Tick < tick || run.Tick > h.Sealed+1 || len(run.Numbers) != len(run.Inputs) {
			return false
		}
		tick = run.Tick
	}
	for i, d := range h.Digests {
		if d.Shard >= h.Shards && len(h.Earlier) == 0 || i > 0 && d.Tick < h.Digests[i-1].Tick {
			return false
		}
	}
	// The revisions lead from the checkpoint's to the latest, without a gap.
	tick, revision := h.Checkpoint.Tick, max(h.Checkpoint.ScenarioRevision, 1)
	for _, e := range h.Earlier {
		if e.Number != revision || e.Until < tick || len(e.Scenario) == 0 || e.Shards > scenario.MaxShards {
			return false
		}
		tick, revision = e.Until, revision+1
	}
	return revision == max(h.Lineage.GetNumber(), 1)
}

// Files calls fn with the file of each shard, in order, and checks that nothing follows them.
func (b *BackupReader) Files(fn func(header *throngv1.CheckpointHeader, file []byte) error) error {
	for shard := range int(b.Header.Shards) {
		frame, err := readFrame(b.r)
		if err != nil {
			return err
		}
		file, _, err := cutFrame(frame)
		if err != nil {
			return err
		}
		header, err := Verify(b.Header.Checkpoint, shard, file)
		if err != nil {
			return err
		}
		if err := fn(header, file); err != nil {
			return err
		}
	}
	switch _, err := io.ReadFull(b.r, make([]byte, 1)); {
	case err == nil:
		return errTrailing
	case !errors.Is(err, io.EOF):
		return unreadable(err)
	}
	return nil
}
