// The race detector's pointer checks end the process when Bolt reads a damaged page.

//go:build !race

package raftlog

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestAFlippedBitIsNoticedOrChangesNothing(t *testing.T) {
	dir := writeSample(t, false)
	want, noticed := must(contents(dir)), 0
	must(0, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		sound, f := must(os.ReadFile(path)), must(os.OpenFile(path, os.O_WRONLY, 0))
		defer f.Close()
		for at, b := range sound {
			// Most of Bolt's file is unused zeros. Those in its structures lie close to other bytes.
			if strings.Trim(string(sound[max(0, at-8):at+1]), "\x00") == "" {
				continue
			}
			must(f.WriteAt([]byte{b ^ 1<<((at+at/8)%8)}, int64(at)))
			if got, err := contents(dir); errors.Is(err, ErrDamaged) {
				noticed++
			} else if got != want {
				t.Errorf("a flip in byte %d of %s gave %q, %v", at, entry.Name(), got, err)
			}
			must(f.WriteAt([]byte{b}, int64(at)))
		}
		return nil
	}))
	if noticed == 0 {
		t.Error("no flip was noticed")
	}
}
