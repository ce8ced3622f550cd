package checkpoint

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"

	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

func TestADamagedPackGivesNoWrongFileAndCanBeWrittenAgain(t *testing.T) {
	dir, files := t.TempDir(), [][]byte{sampleFile(t, 0), sampleFile(t, 1)}
	if err := NewDir(dir).Write(3, []int{0, 1}, files); err != nil {
		t.Fatal(err)
	}
	path := filepath.Join(dir, "000000000003.pack")
	sound, _ := os.ReadFile(path)
	for at := range sound {
		flipped := slices.Clone(sound)
		flipped[at] ^= 1 << (at % 8)
		for _, data := range [][]byte{flipped, sound[:at]} {
			if err := os.WriteFile(path, data, 0o600); err != nil {
				t.Fatal(err)
			}
			d, whole := NewDir(dir), 0
			for shard := range files {
				if file, err := d.Read(3, shard); err == nil {
					if _, err = Verify(manifest, shard, file); err == nil {
						whole++
					}
				}
			}
			err := d.Write(3, []int{0, 1}, files)
			if again, _ := NewDir(dir).Read(3, 1); whole == 2 || err != nil || !bytes.Equal(again, files[1]) {
				t.Fatalf("with damage at byte %d, %d files passed, and writing gave %v", at, whole, err)
			}
		}
	}
}

func TestAFolderKeepsItsVersionUntilItsFirstPack(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "identity")
	old, _ := appendMessage(appendPreamble(nil, identityMagic, 1), &throngv1.NodeIdentity{Id: "a"})
	if err := os.WriteFile(path, old, 0o600); err != nil {
		t.Fatal(err)
	}
	f, err := OpenFolder(dir)
	if err != nil {
		t.Fatal(err)
	}
	defer f.Close()
	_, err = f.Identity()
	before, _ := os.ReadFile(path)
	err = errors.Join(err, f.Store().Write(1, []int{0}, [][]byte{{1}}))
	after, _ := os.ReadFile(path)
	if err != nil || !bytes.Equal(before, old) || after[8] != FolderVersion || !bytes.Equal(after[preambleBytes:], old[preambleBytes:]) {
		t.Errorf("the identity went from %q to %q: %v", before, after, err)
	}
}
