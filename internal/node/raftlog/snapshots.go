package raftlog

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"github.com/throng-sim/throng/internal/base/durable"
)

// Raft chooses the first two names.
const (
	snapshotsDir = "snapshots"
	metaName     = "meta.json"
	metaSumName  = "meta.crc"
)

// snapshotStore adds a checksum to each snapshot's description, which holds its index and the voters.
// Raft has one for the state alone.
type snapshotStore struct {
	*raft.FileSnapshotStore
	dir string
}

// openSnapshots keeps one snapshot. An older one would be of no use, as the entries that follow it are trimmed.
func openSnapshots(dir string, logger hclog.Logger) (snapshotStore, error) {
	files, err := raft.NewFileSnapshotStoreWithLogger(dir, 1, logger)
	return snapshotStore{files, filepath.Join(dir, snapshotsDir)}, err
}

func (s snapshotStore) Create(version raft.SnapshotVersion, index, term uint64, voters raft.Configuration, votersIndex uint64, t raft.Transport) (raft.SnapshotSink, error) {
	sink, err := s.FileSnapshotStore.Create(version, index, term, voters, votersIndex, t)
	if err != nil {
		return nil, err
	}
	return summingSink{sink, filepath.Join(s.dir, sink.ID())}, nil
}

type summingSink struct {
	raft.SnapshotSink
	dir string
}

func (s summingSink) Close() error {
	if err := s.SnapshotSink.Close(); err != nil {
		return err
	}
	meta, err := os.ReadFile(filepath.Join(s.dir, metaName))
	if errors.Is(err, fs.ErrNotExist) {
		return nil // A later snapshot has replaced it already.
	} else if err != nil {
		return err
	}
	return durable.WriteFile(filepath.Join(s.dir, metaSumName), checksum(meta))
}

// latest checks the descriptions that have a checksum, and returns the newest, or nil.
func (s snapshotStore) latest() (*raft.SnapshotMeta, error) {
	entries, err := os.ReadDir(s.dir)
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		sum, err := os.ReadFile(filepath.Join(s.dir, entry.Name(), metaSumName))
		if err != nil {
			continue
		}
		// A crash while an old snapshot was deleted may leave its checksum alone.
		if meta, err := os.ReadFile(filepath.Join(s.dir, entry.Name(), metaName)); err == nil && !bytes.Equal(sum, checksum(meta)) {
			return nil, fmt.Errorf("%w: snapshot %s does not match its checksum", ErrDamaged, entry.Name())
		}
	}
	list, err := s.List()
	if len(list) == 0 {
		return nil, err
	}
	return list[0], nil
}
