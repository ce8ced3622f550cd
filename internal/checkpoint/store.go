package checkpoint

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"sync"
)

// Store holds the files of checkpoints. Its methods block.
type Store interface {
	// Write returns when the files of these shards would survive a power cut.
	Write(id uint64, shards []int, files [][]byte) error
	// Read returns fs.ErrNotExist if there is no such file.
	Read(id uint64, shard int) ([]byte, error)
	// Prune deletes whole checkpoints.
	Prune(obsolete func(id uint64) bool) error
}

// Dir is a Store with a folder for each checkpoint.
type Dir string

func (d Dir) folder(id uint64) string { return filepath.Join(string(d), fmt.Sprintf("%012d", id)) }

func (d Dir) path(id uint64, shard int) string {
	return filepath.Join(d.folder(id), fmt.Sprintf("%05d.shard", shard))
}

// Write implements [Store]. No file needs to appear at once, since none counts before its manifest is committed.
func (d Dir) Write(id uint64, shards []int, files [][]byte) error {
	if err := os.MkdirAll(d.folder(id), 0o700); err != nil {
		return err
	}
	for i, shard := range shards {
		if err := writeSynced(d.path(id, shard), files[i]); err != nil {
			return err
		}
	}
	return errors.Join(syncDir(d.folder(id)), syncDir(string(d)))
}

// Read implements [Store].
func (d Dir) Read(id uint64, shard int) ([]byte, error) { return os.ReadFile(d.path(id, shard)) }

// Prune implements [Store].
func (d Dir) Prune(obsolete func(id uint64) bool) error {
	entries, err := os.ReadDir(string(d))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, entry := range entries {
		if id, notOurs := strconv.ParseUint(entry.Name(), 10, 64); notOurs == nil && obsolete(id) {
			err = errors.Join(err, os.RemoveAll(d.folder(id)))
		}
	}
	return err
}

func writeSynced(path string, data []byte) error {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	if _, err = f.Write(data); err == nil {
		err = f.Sync()
	}
	return errors.Join(err, f.Close())
}

func syncDir(path string) error {
	if runtime.GOOS == "windows" {
		return nil // It cannot open a folder for writing, and its file systems journal names.
	}
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}

// Memory is a Store that keeps nothing past the process. Its zero value is empty.
type Memory struct {
	mu    sync.Mutex
	files map[uint64]map[int][]byte
}

// Write implements [Store].
func (m *Memory) Write(id uint64, shards []int, files [][]byte) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.files == nil {
		m.files = map[uint64]map[int][]byte{}
	}
	if m.files[id] == nil {
		m.files[id] = map[int][]byte{}
	}
	for i, shard := range shards {
		m.files[id][shard] = files[i]
	}
	return nil
}

// Read implements [Store].
func (m *Memory) Read(id uint64, shard int) ([]byte, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if file, ok := m.files[id][shard]; ok {
		return file, nil
	}
	return nil, fs.ErrNotExist
}

// Prune implements [Store].
func (m *Memory) Prune(obsolete func(id uint64) bool) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	maps.DeleteFunc(m.files, func(id uint64, _ map[int][]byte) bool { return obsolete(id) })
	return nil
}
