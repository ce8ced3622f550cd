package node_test

import (
	"bytes"
	"errors"
	"io"
	"path/filepath"
	"strings"
	"testing"

	"github.com/throng-sim/throng/internal/base/memlimit"
	"github.com/throng-sim/throng/internal/checkpoint"
	"github.com/throng-sim/throng/internal/node"
)

func TestSlowReadersOfBackupsAreFewAndHoldUpNoCheckpoint(t *testing.T) {
	cfg := small()
	cfg.DataDir = t.TempDir()
	n := start(t, cfg)
	must(n.Step(t.Context(), 5))
	var backups []io.Reader
	for range 2 {
		r, w := io.Pipe()
		go func() { w.CloseWithError(n.Backup(t.Context(), w)) }()
		first := make([]byte, 1)
		must(r.Read(first))
		backups = append(backups, io.MultiReader(bytes.NewReader(first), r))
	}
	if err := n.Backup(t.Context(), io.Discard); !errors.Is(err, node.ErrBusy) || !strings.Contains(err.Error(), "2 backups") {
		t.Errorf("a third backup gave %v", err)
	}
	// These replace the checkpoint that the backups are of.
	for range 3 {
		must(n.Step(t.Context(), 1))
		must(n.Checkpoint(t.Context()))
	}
	for _, r := range backups {
		if info := must(checkpoint.InspectBackup(r)); info.LastTick != 5 || info.Entities != 20 {
			t.Errorf("it is described as %+v", info)
		}
	}
	must(0, n.Backup(t.Context(), io.Discard))
	if left := must(filepath.Glob(filepath.Join(cfg.DataDir, "spool", "*", "*"))); len(left) > 0 {
		t.Errorf("%v are left", left)
	}
}

func TestABackupCountsAsMemoryForReaders(t *testing.T) {
	n, before := start(t, small()), memlimit.Readers.Used()
	must(0, n.Backup(t.Context(), io.Discard))
	if used := memlimit.Readers.Used(); used != before {
		t.Errorf("%d bytes are counted afterwards, not %d", used, before)
	}
	all := int(memlimit.Readers.Max())
	memlimit.Readers.Add(all)
	defer memlimit.Readers.Add(-all)
	if err := n.Backup(t.Context(), io.Discard); !errors.Is(err, node.ErrBusy) || !strings.Contains(err.Error(), "memory") {
		t.Errorf("with no memory to spare it gave %v", err)
	}
}
