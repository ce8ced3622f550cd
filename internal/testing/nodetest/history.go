package nodetest

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
)

// ArchiveCheckpoint takes a checkpoint of a paused world, and waits until its archive has that and the log up to it.
func (n *Node) ArchiveCheckpoint(archive string) {
	n.t.Helper()
	var taken struct{ Tick uint64 }
	n.Do("--json", "checkpoint").Decode(n.t, &taken)
	Until(n.t, "the archive has the checkpoint", func() bool {
		return len(archiveFiles(archive, taken.Tick, ".backup")) > 0 && len(archiveFiles(archive, taken.Tick, ".log")) > 0
	})
}

// ArchiveFile returns the path of the checkpoint (".backup") or the first segment (".log") that ends at a tick.
func ArchiveFile(t testing.TB, archive string, tick uint64, kind string) string {
	t.Helper()
	files := archiveFiles(archive, tick, kind)
	if len(files) == 0 {
		t.Fatalf("no %s file of the archive ends at tick %d", kind, tick)
	}
	return files[0]
}

func archiveFiles(archive string, tick uint64, kind string) []string {
	files, _ := filepath.Glob(filepath.Join(archive, "*", fmt.Sprintf("*-%012d-*%s", tick, kind))) // The pattern is sound.
	return files
}

// RemoveSegment deletes the segment of an archive that ends at a tick.
func RemoveSegment(t testing.TB, archive string, tick uint64) {
	t.Helper()
	if err := os.Remove(ArchiveFile(t, archive, tick, ".log")); err != nil {
		t.Fatal(err)
	}
}
