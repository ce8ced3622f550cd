package integration

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/throng-sim/throng/internal/testing/harness"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

func rewrite(t *testing.T, pattern string, change func([]byte) []byte) {
	t.Helper()
	paths, _ := filepath.Glob(pattern)
	if len(paths) == 0 {
		t.Fatalf("there is no %s", pattern)
	}
	for _, path := range paths {
		data, err := os.ReadFile(path)
		if err == nil {
			err = os.WriteFile(path, change(data), 0o600)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
}

// truncate cuts a pack short in its first file.
func truncate(pack []byte) []byte { return pack[:60] }

func flipBitInEachFile(pack []byte) []byte {
	for _, file := range bytes.Split(pack, []byte("THRONGCK"))[1:] {
		flipBit(file)
	}
	return pack
}

func flipBit(data []byte) []byte {
	data[len(data)/2] ^= 4
	return data
}

func setVersion(version uint32) func([]byte) []byte {
	return func(data []byte) []byte {
		binary.LittleEndian.PutUint32(data[8:], version)
		binary.LittleEndian.PutUint32(data[12:], crc32.Checksum(data[:12], crc32.MakeTable(crc32.Castagnoli)))
		return data
	}
}

func TestDamagedCheckpointsGiveWayToTheOtherCopyAndThenTheOlderOne(t *testing.T) {
	w := startWorld(t)
	for _, count := range []int{1, 3} {
		w.goesOn()
		w.AwaitHealth()
		w.Nodes[0].Do("checkpoint")
		harness.Terminate(w.Nodes...)
		// On a slow machine, one node may have handed its shards over before the others were told to stop.
		damaged := slices.SortedFunc(slices.Values(w.Nodes), func(a, b *harness.Node) int {
			return strings.Compare(filepath.Base(latestCheckpoint(b)), filepath.Base(latestCheckpoint(a)))
		})
		latest := filepath.Base(latestCheckpoint(damaged[0]))
		damaged = slices.DeleteFunc(damaged[:count], func(n *harness.Node) bool { return filepath.Base(latestCheckpoint(n)) != latest })
		for i, n := range damaged {
			rewrite(t, latestCheckpoint(n), []func([]byte) []byte{flipBitInEachFile, truncate}[i%2])
		}
		w.Start()
		w.goesOn()
		log := w.Nodes[0].Log() + w.Nodes[1].Log() + w.Nodes[2].Log()
		if fellBack := strings.Contains(log, "going back to the one before"); fellBack != (count == 3) || fellBack && !strings.Contains(log, "unusable") {
			t.Errorf("with %d folders damaged, the logs do not tell what happened", len(damaged))
		}
	}
	w.verify()
}

func TestAFolderThatCannotBeUsedIsNamedAndKept(t *testing.T) {
	t.Parallel()
	n := harness.Lone(t, self, pholdArgs...)
	n.DataDir = t.TempDir()
	n.Start()
	n.AwaitTicks(5)
	n.Do("pause")
	want := fetchReport(t, n)

	other := harness.Lone(t, self)
	other.DataDir = n.DataDir
	expectFailure(t, other, "locked", n.DataDir)
	harness.Terminate(n)

	other.Args = []string{"--scenario", "drift"}
	expectFailure(t, other, "scenario differs", n.DataDir, "drift")
	other.Args = []string{"--ticks", "1"}
	expectFailure(t, other, "already at tick")
	other.Args = nil
	for files, version := range map[string]uint32{filepath.Join(n.DataDir, "identity"): 2, filepath.Join(n.DataDir, "checkpoints", "*"): 1} {
		rewrite(t, files, setVersion(version+1))
		expectFailure(t, other, "newer format")
		rewrite(t, files, setVersion(version))
	}

	n.Start()
	n.AwaitState("paused")
	if fetchReport(t, n).Hash != want.Hash {
		t.Error("the world has changed")
	}
}

// A limit on the size of files makes writes fail as a full disk does, and needs no root.
func TestADiskThatTakesNoMoreDestroysNothing(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("it has no limit on the size of files")
	}
	t.Parallel()
	args := []string{"--scenario", "drift", "--set", "params.entities=40000", "--set", "world.shards=[1,1]", "--paused"}
	n := harness.Lone(t, self, args...)
	n.DataDir = t.TempDir()
	limit := func(blocks int) {
		n.Command = []string{"sh", "-c", fmt.Sprintf(`ulimit -f %d; exec "$0" "$@"`, blocks), self}
	}
	n.Start()
	n.AwaitState("paused")
	n.Do("step", "2")
	harness.Terminate(n)

	limit(512)
	n.Start()
	n.Await("the error", func(s *throngv1.Status) bool { return strings.Contains(s.CheckpointError, "file too large") })
	n.Do("step", "2")
	want := fetchReport(t, n)
	n.Kill()

	limit(1)
	expectFailure(t, n, "log in", "file too large")

	n.Command = []string{self}
	n.Start()
	n.AwaitState("paused")
	if fetchReport(t, n).Hash != want.Hash {
		t.Error("the world has changed")
	}
}

func TestAWorldWithNoMemoryForACheckpointRunsOn(t *testing.T) {
	t.Parallel()
	n := harness.Lone(t, harness.Build(t, "./cmd/node"), "--scenario", "drift", "--set", "params.entities=2e6", "--set", "world.shards=[1,1]", "--paused")
	n.DataDir, n.Env = t.TempDir(), []string{"GOMEMLIMIT=200MiB"}
	n.Start()
	n.Await("the error", func(s *throngv1.Status) bool { return strings.Contains(s.CheckpointError, "running out of memory") })
	n.Do("step", "2")
	if n.Status().GetTick() != 2 {
		t.Errorf("the status is %v", n.Status())
	}
	n.Kill()
}

func TestABackupRestoresToAnyOfItsTicksAndToANewCluster(t *testing.T) {
	w := startWorld(t)
	w.goesOn()
	w.stop()
	w.feeding.Wait()
	n, backup := w.Nodes[1], filepath.Join(t.TempDir(), "world.throng")
	n.Do("pause")
	n.Do("checkpoint")
	n.Do("step", "2")
	want, old := fetchReport(t, n), n.Status()
	n.Do("step", "1")
	n.Do("snapshot", "save", backup)
	for _, n := range w.Nodes {
		n.Kill()
	}

	lone := harness.Lone(t, self, "--restore", backup, "--ticks", fmt.Sprint(want.Tick))
	if info := n.Do("snapshot", "inspect", backup); !strings.Contains(info, fmt.Sprintf(`"tick":%d,`, want.Tick+1)) {
		// No later checkpoint has slipped in, so the log leads through that tick.
		lone.Start()
		if got := finalReport(t, lone); got.Hash != want.Hash {
			t.Errorf("the replay gives %v, not %v", got, want)
		}
	}
	n.Args = []string{"--restore", backup}
	expectFailure(t, n, "already has a world")

	w.Cluster = harness.New(t, self, 3)
	w.Nodes[2].Args = []string{"--restore", backup}
	w.Start()
	w.Nodes[0].AwaitTicks(5)
	if status := w.verify(); status.History != old.History+1 || status.ClusterId == old.ClusterId {
		t.Errorf("the status is %v", status)
	}

	rewrite(t, backup, flipBit)
	expectFailure(t, lone, "cannot restore", "damaged")
}
