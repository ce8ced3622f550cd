package raftlog

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/hashicorp/raft"
	"github.com/rs/zerolog"

	"github.com/throng-sim/throng/internal/cluster"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

// counter is a Machine that counts entries, in the field Sealed.
type counter struct {
	t *testing.T
	sync.Mutex
	index, entries uint64
	restored       bool
}

func (c *counter) Do(fn func()) {
	c.Lock()
	defer c.Unlock()
	fn()
}

func (c *counter) Apply(index uint64, _ *throngv1.LogEntry) {
	c.Do(func() { c.index, c.entries = index, c.entries+1 })
}

func (c *counter) Restore(s *throngv1.LogState) {
	c.Do(func() { c.index, c.entries, c.restored = s.Index, s.Sealed, true })
}

func (c *counter) Snapshot() (s *throngv1.LogState, _ error) {
	c.Do(func() { s = &throngv1.LogState{Index: c.index, Sealed: c.entries} })
	return s, nil
}

func (*counter) Changed()         {}
func (c *counter) Fail(err error) { c.t.Error(err) }

func (c *counter) await(entries uint64) {
	await(c.t, func() (ok bool) {
		c.Do(func() { ok = c.entries == entries && c.restored })
		return ok
	})
}

func await(t *testing.T, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("waited in vain")
		}
	}
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func listen(id string, addresses *sync.Map) *Network {
	n := must(Listen("127.0.0.1:0", id, nil, func(id string) (string, bool) {
		address, ok := addresses.Load(id)
		text, _ := address.(string)
		return text, ok
	}))
	addresses.Store(id, n.listener.Addr().String())
	return n
}

func start(t *testing.T, dir, id string, network *Network) (*Log, *counter) {
	l, c := must(Open(dir, zerolog.Nop())), &counter{t: t}
	if err := l.Start(id, network, c); err != nil {
		t.Fatal(err)
	}
	return l, c
}

func TestATrimmedLogReachesANewcomerAndARestartAsASnapshot(t *testing.T) {
	var addresses sync.Map
	dir := t.TempDir()
	a, _ := start(t, dir, "a", listen("a", &addresses))
	a.Bootstrap()
	await(t, func() bool { return a.Status().Term != 0 })
	results := make(chan error, 21)
	done := func(err error) { results <- err }
	for range 20 {
		a.Propose(&throngv1.LogEntry{}, done)
	}
	for range 20 {
		must(0, <-results)
	}
	r := a.raft.Load()
	config := r.ReloadableConfig()
	config.TrailingLogs = 0
	must(0, r.ReloadConfig(config))
	must(0, r.Snapshot().Error())

	b, follower := start(t, t.TempDir(), "b", listen("b", &addresses))
	defer b.Close()
	a.Assign("b", cluster.Follower, done)
	must(0, <-results)
	follower.await(20)

	must(0, a.Close())
	a, again := start(t, dir, "a", listen("a", &addresses))
	defer a.Close()
	again.await(20)
}

func TestAServerIgnoresACallerThatWantsAnother(t *testing.T) {
	var addresses sync.Map
	caller, callee := listen("a", &addresses), listen("b", &addresses)
	defer caller.Close()
	defer callee.Close()
	addresses.Store("c", callee.listener.Addr().String())
	for id, welcome := range map[raft.ServerAddress]bool{"b": true, "c": false} {
		must(must(caller.Dial(id, time.Minute)).Write([]byte("x")))
		if _, err := must(callee.Accept()).Read(make([]byte, 1)); (err == nil) != welcome {
			t.Errorf("a call for %s gave %v", id, err)
		}
	}
}

func TestADamagedLogIsAnError(t *testing.T) {
	dir := t.TempDir()
	must(0, must(Open(dir, zerolog.Nop())).Close())
	path := filepath.Join(dir, storeFile)
	sound := must(os.ReadFile(path))
	for _, data := range [][]byte{[]byte(strings.Repeat("junk", 9000)), sound[:2*os.Getpagesize()+100]} {
		dir := t.TempDir()
		must(0, os.WriteFile(filepath.Join(dir, storeFile), data, 0o600))
		if _, err := Open(dir, zerolog.Nop()); err == nil || !strings.Contains(err.Error(), dir) {
			t.Errorf("it gave %v", err)
		}
	}
}

func TestEntriesAreOfferedUntilTheFollowerIsBackOrUnwanted(t *testing.T) {
	var addresses sync.Map
	transport := func(id string) *raft.NetworkTransport {
		linked := raft.NewNetworkTransport(listen(id, &addresses), 1, time.Minute, io.Discard)
		t.Cleanup(func() { linked.Close() })
		return linked
	}
	failures := 0
	p := retryingTransport{transport("a"), func(id raft.ServerID, _ uint64) bool {
		failures++
		if failures == 2 {
			b := transport("b")
			go func() {
				call := <-b.Consumer()
				call.Respond(&raft.AppendEntriesResponse{Success: true}, nil)
			}()
		}
		return id == "b"
	}}
	var response raft.AppendEntriesResponse
	if err := p.AppendEntries("b", "b", &raft.AppendEntriesRequest{PrevLogEntry: 1}, &response); err != nil || !response.Success {
		t.Errorf("after %d failures: %v", failures, err)
	}
	if err := p.AppendEntries("c", "c", &raft.AppendEntriesRequest{PrevLogEntry: 1}, &response); err == nil {
		t.Error("a server that is gone has answered")
	}
}
