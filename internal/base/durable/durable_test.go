package durable

import (
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"testing"
)

// onSync calls see in place of each sync, until the test ends.
func onSync(t *testing.T, see func(path string) error) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows does not sync folders")
	}
	before := syncFile
	t.Cleanup(func() { syncFile = before })
	syncFile = func(f *os.File) error { return see(f.Name()) }
}

func content(path string) string {
	data, _ := os.ReadFile(path) // A missing file is as good as an empty one.
	return string(data)
}

func TestEachNewFolderIsSyncedInItsParent(t *testing.T) {
	root := t.TempDir()
	var synced []string
	onSync(t, func(path string) error {
		if names, _ := os.ReadDir(path); len(names) != 1 {
			t.Errorf("%s is synced while it holds %v", path, names)
		}
		synced = append(synced, path)
		return nil
	})
	for range 2 {
		if err := MakeDir(filepath.Join(root, "data", "log")); err != nil {
			t.Fatal(err)
		}
	}
	if want := []string{root, filepath.Join(root, "data")}; !slices.Equal(synced, want) {
		t.Errorf("synced %v, want %v", synced, want)
	}
}

func TestAFileIsSyncedBeforeItGetsItsNameAndTheFolderAfter(t *testing.T) {
	root := t.TempDir()
	path := filepath.Join(root, "backup")
	var steps []string
	onSync(t, func(synced string) error {
		what := "the folder"
		if synced != root {
			what = "a file with " + content(synced)
		}
		steps = append(steps, what+", under the name: "+content(path))
		return nil
	})
	if err := errors.Join(os.WriteFile(path, []byte("old"), 0o600), WriteFile(path, []byte("new"))); err != nil {
		t.Fatal(err)
	}
	if want := []string{"a file with new, under the name: old", "the folder, under the name: new"}; !slices.Equal(steps, want) {
		t.Errorf("synced %q, want %q", steps, want)
	}
}

func TestAFailedSyncIsReportedAndLeavesTheEarlierFile(t *testing.T) {
	root, broken := t.TempDir(), errors.New("the disk is broken")
	path := filepath.Join(root, "backup")
	if err := WriteFile(path, []byte("old")); err != nil {
		t.Fatal(err)
	}
	onSync(t, func(string) error { return broken })
	err := WriteFile(path, []byte("new"))
	if names, _ := os.ReadDir(root); !errors.Is(err, broken) || content(path) != "old" || len(names) != 1 {
		t.Errorf("got %v, with %q among %v", err, content(path), names)
	}
	if err := MakeDir(filepath.Join(root, "log")); !errors.Is(err, broken) {
		t.Errorf("a new folder gives %v", err)
	}
}
