package raftlog

import (
	"errors"
	"fmt"
	"io"

	"github.com/hashicorp/raft"
	"google.golang.org/protobuf/proto"

	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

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
	state, err := readSnapshot(r)
	if err == nil {
		f.machine.Restore(state)
	}
	return err
}

func readSnapshot(r io.Reader) (*throngv1.LogState, error) {
	state := &throngv1.LogState{}
	data, err := io.ReadAll(r)
	if err == nil {
		err = proto.Unmarshal(data, state)
	}
	return state, err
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
