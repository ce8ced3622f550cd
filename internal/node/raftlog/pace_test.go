package raftlog

import (
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hashicorp/raft"
	"github.com/rs/zerolog"

	"github.com/throng-sim/throng/internal/cluster"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

// slowDisk delays every write.
type slowDisk struct {
	stores
	delay atomic.Int64
}

func (d *slowDisk) wait() stores {
	time.Sleep(time.Duration(d.delay.Load()))
	return d.stores
}

func (d *slowDisk) StoreLogs(logs []*raft.Log) error         { return d.wait().StoreLogs(logs) }
func (d *slowDisk) Set(key, value []byte) error              { return d.wait().Set(key, value) }
func (d *slowDisk) SetUint64(key []byte, value uint64) error { return d.wait().SetUint64(key, value) }

type voter struct {
	*Log
	disk *slowDisk
	kill func() error
}

func outcome(start func(done func(error))) error {
	result := make(chan error, 1)
	start(func(err error) { result <- err })
	return <-result
}

func (v voter) commit() error {
	return outcome(func(done func(error)) { v.Propose(&throngv1.LogEntry{}, done) })
}

// leaderOf returns a voter that has just committed an entry, and the others.
func leaderOf(t *testing.T, all []voter) (leader voter, rest []voter) {
	await(t, func() bool {
		rest = nil
		for _, v := range all {
			if leader.Log == nil && v.Status().Term != 0 && v.commit() == nil {
				leader = v
			} else {
				rest = append(rest, v)
			}
		}
		return leader.Log != nil
	})
	return leader, rest
}

func threeVoters(t *testing.T) (leader voter, rest []voter) {
	var (
		addresses sync.Map
		all       []voter
	)
	for _, id := range []string{"a", "b", "c"} {
		l := must(Open(t.TempDir(), zerolog.Nop()))
		v := voter{l, &slowDisk{stores: l.timed.stores}, sync.OnceValue(l.Close)}
		l.timed.stores = v.disk
		must(0, l.Start(id, listen(id, &addresses), &counter{t: t}))
		t.Cleanup(func() { _ = v.kill() })
		if len(all) == 0 {
			l.Bootstrap()
		} else {
			await(t, func() bool {
				leader, _ := leaderOf(t, all)
				return outcome(func(done func(error)) { leader.Assign(id, cluster.Voter, done) }) == nil
			})
		}
		all = append(all, v)
	}
	return leaderOf(t, all)
}

func TestASlowDiskIsMeasuredAndItsVoteElectsALeader(t *testing.T) {
	t.Parallel()
	const write = 400 * time.Millisecond
	leader, rest := threeVoters(t)
	rest[0].disk.delay.Store(int64(write))
	var measured time.Duration
	await(t, func() bool {
		_ = leader.commit() // Only the writes matter.
		measured, _ = rest[0].Disk()
		return measured >= write
	})
	for _, v := range rest {
		v.AllowFor(measured)
	}
	must(0, leader.kill())
	leaderOf(t, rest)
}

func TestTransfersToADeadVoterFailAndTheLogGoesOn(t *testing.T) {
	t.Parallel()
	leader, rest := threeVoters(t)
	must(0, rest[0].kill())
	results := make(chan error, 3)
	for range cap(results) {
		leader.Propose(&throngv1.LogEntry{}, func(error) {})
		leader.Transfer(string(rest[0].id), func(err error) { results <- err })
	}
	await(t, func() bool { return len(results) == cap(results) })
	if err := <-results; err == nil {
		t.Error("a dead voter took the lead")
	}
	leader, rest = leaderOf(t, []voter{leader, rest[1]})
	await(t, func() bool {
		leader.Transfer(string(rest[0].id), func(error) {})
		_ = leader.commit() // It waits for the transfer.
		return rest[0].Status().Term != 0
	})
}
