package raftlog

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
)

// writeSample writes a vote, a snapshot at entry 3, and entries 2 to 6. The first three have no checksum if old is set.
func writeSample(t *testing.T, old bool) string {
	dir := t.TempDir()
	s := must(openStore(dir, func(err error) { t.Error(err) }))
	defer s.Close()
	var stable raft.StableStore = s
	if old {
		stable = s.BoltStore
	}
	must(0, errors.Join(stable.SetUint64([]byte(termKey), 7), stable.SetUint64([]byte(voteTermKey), 7), stable.Set([]byte(candidateKey), []byte("0123456789abcdef"))))
	for index := uint64(2); index <= 6; index++ {
		var logs raft.LogStore = s
		if old && index <= 4 {
			logs = s.BoltStore
		}
		must(0, logs.StoreLog(&raft.Log{Index: index, Term: 7, Data: fmt.Appendf(nil, "input %d", index)}))
	}
	_, transport := raft.NewInmemTransport("a")
	voters := raft.Configuration{Servers: []raft.Server{{ID: "a", Address: "a"}}}
	sink := must(must(openSnapshots(dir, hclog.NewNullLogger())).Create(1, 3, 7, voters, 1, transport))
	must(sink.Write([]byte("the state")))
	must(0, sink.Close())
	return dir
}

// contents is all that Raft would act on.
func contents(dir string) (string, error) {
	var text strings.Builder
	err := scan(dir, func(r io.Reader) error {
		_, err := io.Copy(&text, r)
		return err
	}, func(log *raft.Log) error {
		fmt.Fprintln(&text, log.Index, log.Term, log.Type, string(log.Data), len(log.Extensions))
		return nil
	})
	if err != nil {
		return "", err
	}
	db := must(openBolt(dir, true))
	defer db.Close()
	meta := must(must(openSnapshots(dir, hclog.NewNullLogger())).latest())
	fmt.Fprintln(&text, meta.Index, meta.Term, meta.Configuration, meta.ConfigurationIndex)
	fmt.Fprintln(&text, must(db.GetUint64([]byte(termKey))), must(db.GetUint64([]byte(voteTermKey))), string(must(db.Get([]byte(candidateKey)))))
	return text.String(), nil
}

func TestALogWithoutChecksumsIsRead(t *testing.T) {
	old, want := must(contents(writeSample(t, true))), must(contents(writeSample(t, false)))
	if old != want || !strings.Contains(want, "input 4") {
		t.Errorf("it reads as %q, not %q", old, want)
	}
}

func TestALogWhoseEndWasTakenBackIsSound(t *testing.T) {
	dir := writeSample(t, false)
	s := must(openStore(dir, func(err error) { t.Error(err) }))
	must(0, errors.Join(s.DeleteRange(5, 6), s.Close(), Verify(dir)))
}

func TestALargeCallOutlastsItsDeadlineAndAnIdleConnectionDoesNot(t *testing.T) {
	near, far := net.Pipe()
	c := &scaledConn{Conn: near}
	defer c.Close()
	must(0, c.SetDeadline(time.Now()))
	if _, err := c.Read(make([]byte, 1)); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("with nothing sent, a read gave %v", err)
	}
	must(0, c.SetDeadline(time.Time{}))
	go func() {
		// The deadline passes halfway through the request, and again before the answer.
		for range 2 {
			must(io.CopyN(io.Discard, far, 1<<20))
			must(0, c.SetDeadline(time.Now()))
		}
		must(far.Write([]byte{1}))
	}()
	must(c.Write(make([]byte, 2<<20)))
	must(c.Read(make([]byte, 1)))
}

// Raft would fall back on an earlier snapshot, though the log may no longer reach back to it.
func TestOnlyTheLatestSnapshotIsKept(t *testing.T) {
	dir := writeSample(t, false)
	snapshots := must(openSnapshots(dir, hclog.NewNullLogger()))
	_, transport := raft.NewInmemTransport("a")
	must(0, must(snapshots.Create(1, 5, 7, must(snapshots.latest()).Configuration, 1, transport)).Close())
	if kept := must(os.ReadDir(snapshots.dir)); len(kept) != 1 || must(snapshots.latest()).Index != 5 {
		t.Errorf("the snapshots are %v", kept)
	}
}
