package raftlog

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
	"go.etcd.io/bbolt"
	"google.golang.org/protobuf/proto"

	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

const storeFile = "raft.db"

// store stops the node when a write fails. Raft would carry on, and the node would
// seem healthy while it could neither vote nor follow.
type store struct {
	*raftboltdb.BoltStore
	dir  string
	fail func(error)
	// started is set once Raft calls from its own goroutines only.
	started atomic.Bool
}

func openStore(dir string, fail func(error)) (s *store, err error) {
	// Bolt maps its file, so one that was cut short shows as a fault.
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("it is damaged: %v", p)
		}
	}()
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	bolt, err := raftboltdb.New(raftboltdb.Options{
		Path:        filepath.Join(dir, storeFile),
		BoltOptions: &bbolt.Options{Timeout: time.Second, FreelistType: bbolt.FreelistMapType},
	})
	return &store{BoltStore: bolt, dir: dir, fail: fail}, err
}

func (s *store) check(err error) error {
	if err != nil {
		s.fail(fmt.Errorf("cannot write the log in %s: %w", s.dir, err))
	}
	return err
}

func (s *store) StoreLog(log *raft.Log) error     { return s.check(s.BoltStore.StoreLog(log)) }
func (s *store) StoreLogs(logs []*raft.Log) error { return s.check(s.BoltStore.StoreLogs(logs)) }
func (s *store) Set(key, value []byte) error      { return s.check(s.BoltStore.Set(key, value)) }

// SetUint64 stores a term. Raft would panic at an error, and must not act in a term
// that is not stored, so after a failure its goroutine ends here.
func (s *store) SetUint64(key []byte, value uint64) error {
	err := s.check(s.BoltStore.SetUint64(key, value))
	if err != nil && s.started.Load() {
		runtime.Goexit()
	}
	return err
}

// fsm is a Machine as Raft wants it.
type fsm struct{ machine Machine }

func (f fsm) Apply(log *raft.Log) any {
	e := &throngv1.LogEntry{}
	if err := proto.Unmarshal(log.Data, e); err != nil {
		f.machine.Fail(fmt.Errorf("entry %d of the log is damaged: %w", log.Index, err))
	} else {
		f.machine.Apply(log.Index, e)
	}
	return nil
}

func (f fsm) Snapshot() (raft.FSMSnapshot, error) {
	state, err := f.machine.Snapshot()
	return snapshot{state}, err
}

func (f fsm) Restore(r io.ReadCloser) error {
	state := &throngv1.LogState{}
	data, err := io.ReadAll(r)
	if err == nil {
		err = proto.Unmarshal(data, state)
	}
	if err == nil {
		f.machine.Restore(state)
	}
	return err
}

type snapshot struct{ state *throngv1.LogState }

func (s snapshot) Persist(sink raft.SnapshotSink) error {
	data, err := proto.Marshal(s.state)
	if err == nil {
		_, err = sink.Write(data)
	}
	if err != nil {
		return errors.Join(err, sink.Cancel())
	}
	return sink.Close()
}

func (snapshot) Release() {}
