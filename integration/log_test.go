package integration

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/throng-sim/throng/internal/testing/harness"
)

const markedToken = 0x1122334455667788

// flipInput changes one bit of the input with markedToken, in a stopped node's log.
func flipInput(t *testing.T, n *harness.Node) {
	rewrite(t, filepath.Join(n.DataDir, "log", "raft.db"), func(data []byte) []byte {
		return bytes.ReplaceAll(data, binary.LittleEndian.AppendUint64(nil, markedToken), binary.LittleEndian.AppendUint64(nil, markedToken^1))
	})
}

func injectMarked(t *testing.T, n *harness.Node) {
	harness.Await(t, "an input", func() bool {
		_, err := inject(t.Context(), n, markedToken)
		return err == nil
	})
}

func TestALoneNodeStopsAtADamagedLog(t *testing.T) {
	t.Parallel()
	n := harness.Lone(t, self, pholdArgs...)
	n.DataDir = t.TempDir()
	n.Start()
	injectMarked(t, n)
	n.Kill()
	flipInput(t, n)
	expectFailure(t, n, n.DataDir, "damaged", "checksum", "restore a backup")
}

func TestANodeOfAClusterGetsADamagedLogAgain(t *testing.T) {
	w := newWorld(t)
	w.Start()
	w.AwaitHealth()
	n := w.Nodes[1]
	injectMarked(t, n)
	n.Do("step", "3")
	want := fetchReport(t, n)
	n.Kill()
	flipInput(t, n)
	n.Start()
	w.AwaitHealth()
	// The world can go on without another node only if this one has its vote again.
	w.Nodes[0].Kill()
	w.AwaitHealth()
	if got := fetchReport(t, n); got.Hash != want.Hash || !strings.Contains(n.Log(), "the log is damaged") {
		t.Errorf("it gives %v, not %v", got, want)
	}
}

func TestStoppedFoldersMakeABackupThatSaysWhatItMayLack(t *testing.T) {
	w := newWorld(t)
	w.Start()
	w.AwaitHealth()
	n, others := w.Leader()
	injectMarked(t, n)
	n.Do("step", "3")
	want, backup := fetchReport(t, n), filepath.Join(t.TempDir(), "backup")
	tool := harness.Lone(t, self, "--backup-to", backup)
	tool.DataDir = n.DataDir
	expectFailure(t, tool, "locked")
	for _, n := range w.Nodes {
		n.Kill()
	}
	expectFailure(t, tool, "no sound copy", "--shards-from")
	tool.Args = append(tool.Args, "--shards-from", others[0].DataDir)
	tool.Start()
	if code, said := tool.Wait(); code != 0 || !strings.Contains(said, fmt.Sprintf("lacks whatever the cluster did after tick %d", want.Tick)) {
		t.Fatalf("it said %q, with code %d", said, code)
	}

	for _, past := range []uint64{0, 2} {
		lone := harness.Lone(t, self, "--restore", backup, "--ticks", fmt.Sprint(want.Tick+past), "--fast")
		lone.Start()
		got := finalReport(t, lone)
		if warned := strings.Contains(lone.Log(), fmt.Sprintf("log ends at tick %d,", want.Tick)); warned != (past > 0) || past == 0 && got.Hash != want.Hash {
			t.Errorf("%d ticks past the log it gives %v, after %v, and logs %s", past, got, want, lone.Log())
		}
	}
}

func TestPausedSaysThatItDoesNotApplyToAnExistingWorld(t *testing.T) {
	t.Parallel()
	const words = "--paused does not apply"
	n := harness.Lone(t, self, append([]string{"--paused"}, pholdArgs...)...)
	n.DataDir = t.TempDir()
	for _, existing := range []bool{false, true} {
		n.Start()
		if !existing {
			n.AwaitState("paused")
			n.Do("resume")
		}
		n.AwaitTicks(2)
		if strings.Contains(n.Log(), words) != existing {
			t.Error(n.Log())
		}
		n.Kill()
	}
}
