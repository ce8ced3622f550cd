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
	return FindInArchive(archive, fmt.Sprintf("*-%012d-*%s", tick, kind))
}

// FindInArchive returns the paths of the checkpoints, gaps and segments whose names match a pattern.
func FindInArchive(archive, pattern string) []string {
	top, _ := filepath.Glob(filepath.Join(archive, "*", pattern)) // The patterns are sound.
	segments, _ := filepath.Glob(filepath.Join(archive, "*", "*", pattern))
	return append(top, segments...)
}

// RemoveFiles deletes an archive's files of one kind that end at the ticks from first to last.
// A busy machine makes checkpoints come early, so a test cannot know how many there are.
func RemoveFiles(t testing.TB, archive string, first, last uint64, kind string) {
	t.Helper()
	files := FindInArchive(archive, "*"+kind)
	for _, file := range files {
		var from, to uint64
		_, err := fmt.Sscanf(filepath.Base(file), "%d-%d-", &from, &to)
		if err == nil && first <= to && to <= last {
			err = os.Remove(file)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
}

// MakeGap deletes all that an archive has between the checkpoints of two ticks.
func MakeGap(t testing.TB, archive string, after, before uint64) {
	t.Helper()
	RemoveFiles(t, archive, after+1, before, ".log")
	RemoveFiles(t, archive, after+1, before-1, ".backup")
}
