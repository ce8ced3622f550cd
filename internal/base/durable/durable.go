// Package durable makes files and folders that survive a power cut. A new name is safe only once
// the folder that holds it has been synced too.
package durable

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
)

// syncFile is a variable so that tests can see what is synced when.
var syncFile = (*os.File).Sync

// SyncDir makes the names in a folder safe.
func SyncDir(path string) error {
	if runtime.GOOS == "windows" {
		return nil // It cannot open a folder for writing, and its file systems journal names.
	}
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(syncFile(f), f.Close())
}

// MakeDir creates a folder and any missing parents, for the user alone.
func MakeDir(path string) error {
	parent := filepath.Dir(filepath.Clean(path))
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) || parent == path {
		return err
	}
	if err := MakeDir(parent); err != nil {
		return err
	}
	if err := os.MkdirAll(path, 0o700); err != nil {
		return err
	}
	return SyncDir(parent)
}

// Replace has write fill a new file, and then gives that the name. An earlier file stays until then.
func Replace(path string, write func(*os.File) error) error {
	if old, err := os.Stat(path); err == nil && !old.Mode().IsRegular() {
		return fmt.Errorf("%s is not a regular file", path)
	}
	f, err := os.CreateTemp(filepath.Dir(path), filepath.Base(path)+".partial-*")
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		return fmt.Errorf("cannot write %s: %w", path, failure.Err)
	} else if err != nil {
		return err
	}
	defer os.Remove(f.Name())
	if err = write(f); err == nil {
		err = syncFile(f)
	}
	if closing := f.Close(); err == nil {
		err = closing
	}
	if err == nil {
		err = os.Rename(f.Name(), path)
	}
	if err != nil {
		return err
	}
	return SyncDir(filepath.Dir(path))
}

// WriteFile is [Replace] for bytes that are at hand.
func WriteFile(path string, data []byte) error {
	return Replace(path, func(f *os.File) error {
		_, err := f.Write(data)
		return err
	})
}
