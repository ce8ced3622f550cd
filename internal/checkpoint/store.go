package checkpoint

import (
	"io/fs"
	"maps"
	"sync"
)

// Store holds the files of checkpoints. Its methods block.
type Store interface {
	// Write adds the files of some shards to a checkpoint. They can be read at once.
	Write(id uint64, shards []int, files [][]byte) error
	// Sync returns when all that was written of a checkpoint would survive a power cut.
	Sync(id uint64) error
	// Read returns fs.ErrNotExist if there is no such file.
	Read(id uint64, shard int) ([]byte, error)
	// Prune deletes whole checkpoints.
	Prune(obsolete func(id uint64) bool) error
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

// Sync implements [Store].
func (m *Memory) Sync(uint64) error { return nil }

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
