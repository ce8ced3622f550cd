package raftlog

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime/debug"
	"syscall"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
	bolterrors "go.etcd.io/bbolt/errors"
	"google.golang.org/protobuf/proto"

	"github.com/throng-sim/throng/internal/base/durable"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

// Verify reads all of the log in a folder, if there is one. It returns [ErrDamaged] if anything has changed or is missing.
func Verify(dir string) error {
	if !Exists(dir) {
		return nil
	}
	return scan(dir, func(io.Reader) error { return nil }, func(*raft.Log) error { return nil })
}

// Read is like [Verify], and hands over the snapshot, if any, and each entry after it, committed or not.
func Read(dir string, restore func(*throngv1.LogState) error, apply func(index uint64, e *throngv1.LogEntry) error) error {
	return scan(dir, func(r io.Reader) error {
		state, err := readSnapshot(r)
		if err != nil {
			return err
		}
		return restore(state)
	}, func(log *raft.Log) error {
		if log.Type != raft.LogCommand {
			return nil
		}
		e := &throngv1.LogEntry{}
		if err := proto.Unmarshal(log.Data, e); err != nil {
			return fmt.Errorf("%w: entry %d cannot be read: %w", ErrDamaged, log.Index, err)
		}
		return apply(log.Index, e)
	})
}

// SetAside moves a log out of the way, in place of any that was set aside before, and says where it is.
func SetAside(dir string) (string, error) {
	kept := dir + ".damaged"
	if err := os.RemoveAll(kept); err != nil {
		return "", err
	}
	if err := os.Rename(dir, kept); err != nil {
		return "", err
	}
	return kept, durable.SyncDir(filepath.Dir(dir))
}

// guarded turns Bolt's panics into errors. Bolt maps its file, so one that was cut short shows as a fault.
func guarded(run func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("%w: %v", ErrDamaged, p)
		}
	}()
	return run()
}

// damageUnlessSystem takes a library's failure to read a file for damage, unless the system is the cause.
func damageUnlessSystem(err error) error {
	if _, system := errors.AsType[syscall.Errno](err); system || errors.Is(err, bolterrors.ErrTimeout) {
		return err
	}
	return fmt.Errorf("%w: %w", ErrDamaged, err)
}

func scan(dir string, snapshot func(io.Reader) error, entry func(*raft.Log) error) error {
	err := guarded(func() error {
		if info, err := os.Stat(filepath.Join(dir, storeFile)); err == nil && info.Size() == 0 {
			return fmt.Errorf("%w: %s is empty", ErrDamaged, storeFile)
		}
		db, err := openBolt(dir, true)
		if err != nil {
			return damageUnlessSystem(err)
		}
		defer db.Close()
		covered, err := scanSnapshot(dir, snapshot)
		if err != nil {
			return err
		}
		known := readExtent(dir)
		if err := db.scanVote(known); err != nil {
			return err
		}
		return db.scanEntries(covered, known, entry)
	})
	if errors.Is(err, ErrDamaged) {
		return fmt.Errorf("the log in %s is %w", dir, err)
	} else if err != nil {
		return fmt.Errorf("cannot read the log in %s: %w", dir, err)
	}
	return nil
}

// scanSnapshot returns the index of the last entry that the snapshot stands for.
func scanSnapshot(dir string, use func(io.Reader) error) (uint64, error) {
	snapshots, err := openSnapshots(dir, hclog.NewNullLogger())
	if err != nil {
		return 0, err
	}
	meta, err := snapshots.latest()
	if meta == nil {
		return 0, err
	}
	_, state, err := snapshots.Open(meta.ID)
	if errors.Is(err, fs.ErrNotExist) {
		return 0, fmt.Errorf("%w: snapshot %s is missing", ErrDamaged, meta.ID)
	} else if err != nil {
		return 0, damageUnlessSystem(fmt.Errorf("snapshot %s: %w", meta.ID, err))
	}
	defer state.Close()
	return meta.Index, use(state)
}

func (c checked) scanVote(known extent) error {
	term, termErr := c.GetUint64([]byte(termKey))
	voteTerm, voteErr := c.GetUint64([]byte(voteTermKey))
	_, candidateErr := c.Get([]byte(candidateKey))
	for _, err := range []error{termErr, voteErr, candidateErr} {
		if err != nil && !errors.Is(err, raftboltdb.ErrKeyNotFound) {
			return err
		}
	}
	// A vote that the extent knows of was written with a checksum, so one without has been cut short.
	stored, _ := c.BoltStore.Get([]byte(candidateKey))
	cut := known.VoteTerm > 0 && voteTerm == known.VoteTerm && !bytes.HasSuffix(stored, []byte(valueMark))
	if term < known.Term || voteTerm < known.VoteTerm || cut {
		return fmt.Errorf("%w: it has lost its term or its vote", ErrDamaged)
	}
	return nil
}

func (c checked) scanEntries(covered uint64, known extent, use func(*raft.Log) error) error {
	first, firstErr := c.FirstIndex()
	last, lastErr := c.LastIndex()
	if err := errors.Join(firstErr, lastErr); err != nil {
		return err
	}
	if max(last, covered) < known.Index {
		return fmt.Errorf("%w: it ends at entry %d, and reached entry %d", ErrDamaged, max(last, covered), known.Index)
	}
	var log raft.Log
	// Entries from before the snapshot are kept for followers. They have a gap if the snapshot came from a leader.
	for _, walk := range [][2]int64{{int64(first), 1}, {int64(min(last, covered)), -1}} {
		for index := walk[0]; index > 0 && uint64(index) <= covered; index += walk[1] {
			if err := c.GetLog(uint64(index), &log); errors.Is(err, raft.ErrLogNotFound) {
				break
			} else if err != nil {
				return err
			}
		}
	}
	for index := covered + 1; index <= last; index++ {
		err := c.GetLog(index, &log)
		if errors.Is(err, raft.ErrLogNotFound) {
			return fmt.Errorf("%w: entry %d is missing", ErrDamaged, index)
		}
		if err == nil {
			err = use(&log)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
