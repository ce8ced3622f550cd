package raftlog

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"path/filepath"
	"runtime"
	"slices"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/throng-sim/throng/internal/base/durable"
)

const storeFile = "raft.db"

// ErrDamaged means that a log does not hold what was written to it.
var ErrDamaged = errors.New("damaged")

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func checksum(parts ...[]byte) []byte {
	var sum uint32
	for _, part := range parts {
		sum = crc32.Update(sum, castagnoli, part)
	}
	return binary.LittleEndian.AppendUint32(nil, sum)
}

func entryChecksum(log *raft.Log) []byte {
	head := binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(make([]byte, 0, 17), log.Index), log.Term)
	return checksum(append(head, byte(log.Type)), log.Data)
}

// valueMark ends a term or a vote that has a checksum.
const valueMark = "\xffck1"

// checked is Bolt with a checksum on each entry, term and vote. It also reads those that have none.
// The checksums never leave the node.
type checked struct{ *raftboltdb.BoltStore }

func openBolt(dir string, readOnly bool) (checked, error) {
	bolt, err := raftboltdb.New(raftboltdb.Options{
		Path:        filepath.Join(dir, storeFile),
		BoltOptions: &bbolt.Options{Timeout: time.Second, FreelistType: bbolt.FreelistMapType, ReadOnly: readOnly, PreLoadFreelist: true},
	})
	return checked{bolt}, err
}

func (c checked) StoreLogs(logs []*raft.Log) error {
	copies := make([]*raft.Log, len(logs))
	for i, log := range logs {
		copies[i] = new(*log) // Raft is sending the original to the followers.
		copies[i].Extensions = entryChecksum(log)
	}
	return c.BoltStore.StoreLogs(copies)
}

func (c checked) GetLog(index uint64, log *raft.Log) error {
	*log = raft.Log{}
	err := c.BoltStore.GetLog(index, log)
	switch {
	case errors.Is(err, raft.ErrLogNotFound) || errors.Is(err, bolterrors.ErrDatabaseNotOpen):
		return err
	case err != nil:
		return fmt.Errorf("%w: entry %d cannot be read: %w", ErrDamaged, index, err)
	case log.Index != index || len(log.Extensions) > 0 && !bytes.Equal(log.Extensions, entryChecksum(log)):
		return fmt.Errorf("%w: entry %d does not match its checksum", ErrDamaged, index)
	}
	log.Extensions = nil
	return nil
}

func (c checked) Set(key, value []byte) error {
	return c.BoltStore.Set(key, slices.Concat(value, checksum(key, value), []byte(valueMark)))
}

// Get takes a value for one without a checksum only if it has neither the mark nor the checksum.
func (c checked) Get(key []byte) ([]byte, error) {
	stored, err := c.BoltStore.Get(key)
	end := len(stored) - 4 - len(valueMark)
	if err != nil || end <= 0 {
		return stored, err
	}
	marked, matches := string(stored[end+4:]) == valueMark, bytes.Equal(stored[end:end+4], checksum(key, stored[:end]))
	switch {
	case marked && matches:
		return stored[:end], nil
	case bytes.Contains(stored, []byte(valueMark[:1])) || matches: // A node's ID is text, so it never has that byte.
		return nil, fmt.Errorf("%w: %s does not match its checksum", ErrDamaged, key)
	}
	return stored, nil
}

func (c checked) GetUint64(key []byte) (uint64, error) {
	value, err := c.Get(key)
	if err != nil {
		return 0, err
	}
	if len(value) != 8 {
		return 0, fmt.Errorf("%w: %s is not a number", ErrDamaged, key)
	}
	return binary.BigEndian.Uint64(value), nil
}

// store stops the node when a write fails or a read finds damage. Raft would carry on, and
// the node would seem healthy while it could neither vote nor follow.
type store struct {
	checked
	extent *extentFile
	dir    string
	fail   func(error)
	// started is set once Raft calls from its own goroutines only.
	started atomic.Bool
}

func openStore(dir string, fail func(error)) (*store, error) {
	s := &store{dir: dir, fail: fail}
	existed := Exists(dir)
	err := guarded(func() (err error) {
		if err = durable.MakeDir(filepath.Join(dir, snapshotsDir)); err != nil {
			return err
		}
		if s.extent, err = openExtent(dir, existed); err != nil {
			return err
		}
		if s.checked, err = openBolt(dir, false); err != nil {
			return errors.Join(err, s.extent.file.Close())
		}
		return durable.SyncDir(dir)
	})
	return s, err
}

func (s *store) Close() error { return errors.Join(s.checked.Close(), s.extent.file.Close()) }

func (s *store) check(err error) error {
	if err != nil {
		s.fail(fmt.Errorf("cannot write the log in %s: %w", s.dir, err))
	}
	return err
}

func (s *store) GetLog(index uint64, log *raft.Log) error {
	err := s.checked.GetLog(index, log)
	if errors.Is(err, ErrDamaged) {
		s.fail(fmt.Errorf("the log in %s is %w", s.dir, err))
	}
	return err
}

func (s *store) StoreLog(log *raft.Log) error { return s.StoreLogs([]*raft.Log{log}) }

func (s *store) StoreLogs(logs []*raft.Log) error {
	err := s.checked.StoreLogs(logs)
	if err == nil && len(logs) > 0 {
		err = s.extent.update(func(e *extent) { e.Index = logs[len(logs)-1].Index })
	}
	return s.check(err)
}

// DeleteRange first takes back what the extent says of the log's end, if that is to go.
func (s *store) DeleteRange(from, to uint64) error {
	last, err := s.LastIndex()
	if err == nil && to >= last {
		err = errors.Join(s.extent.update(func(e *extent) { e.Index = 0 }), s.extent.file.Sync())
	}
	if err == nil {
		err = s.checked.DeleteRange(from, to)
	}
	return s.check(err)
}

func (s *store) Set(key, value []byte) error {
	err := s.checked.Set(key, value)
	if err == nil && string(key) == candidateKey {
		// Raft writes a vote's term first, so the vote is whole here.
		term, _ := s.GetUint64([]byte(voteTermKey))
		err = s.extent.update(func(e *extent) { e.VoteTerm = term })
	}
	return s.check(err)
}

// SetUint64 stores a term. Raft would panic at an error, and must not act in a term
// that is not stored, so after a failure its goroutine ends here.
func (s *store) SetUint64(key []byte, value uint64) error {
	err := s.checked.Set(key, binary.BigEndian.AppendUint64(nil, value))
	if err == nil && string(key) == termKey {
		err = s.extent.update(func(e *extent) { e.Term = value })
	}
	if s.check(err) != nil && s.started.Load() {
		runtime.Goexit()
	}
	return err
}
