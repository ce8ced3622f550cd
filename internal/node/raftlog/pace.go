package raftlog

import (
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/raft"
)

const (
	// heartbeatTimeout is how long a follower misses its leader before it stands, and the least that an election may take.
	heartbeatTimeout = 400 * time.Millisecond
	// A candidate writes three times, and so does a voter before it answers, perhaps behind a write of entries.
	electionWrites = 7
	// maxWrite bounds the write that is allowed for, since a disk that hangs has no figure.
	maxWrite = 5 * time.Second
)

type stores interface {
	raft.LogStore
	raft.StableStore
}

// timedStore measures the writes that Raft waits for.
type timedStore struct {
	stores

	mu sync.Mutex
	// recent is a ring of the latest writes' times, and count how many there have been.
	recent [5]time.Duration
	count  int
	// began is when the oldest of the open writes did, or when the one before it ended.
	began time.Time
	open  int
}

func (s *timedStore) timed(write func() error) error {
	began := time.Now()
	s.mu.Lock()
	if s.open == 0 {
		s.began = began
	}
	s.open++
	s.mu.Unlock()
	defer func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.recent[s.count%len(s.recent)] = time.Since(began)
		s.began, s.open, s.count = time.Now(), s.open-1, s.count+1
	}()
	return write()
}

func (s *timedStore) StoreLog(log *raft.Log) error { return s.StoreLogs([]*raft.Log{log}) }

func (s *timedStore) StoreLogs(logs []*raft.Log) error {
	return s.timed(func() error { return s.stores.StoreLogs(logs) })
}

func (s *timedStore) Set(key, value []byte) error {
	return s.timed(func() error { return s.stores.Set(key, value) })
}

func (s *timedStore) SetUint64(key []byte, value uint64) error {
	return s.timed(func() error { return s.stores.SetUint64(key, value) })
}

// writeTime is the median of the latest writes, so that one hiccup does not count. A write that hangs does.
func (s *timedStore) writeTime() time.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
	times := s.recent
	slices.Sort(times[:])
	median := times[len(times)/2]
	if s.open > 0 && time.Since(s.began) > time.Second {
		return max(median, time.Since(s.began))
	}
	return median
}

// Disk implements [cluster.Log].
func (l *Log) Disk() (write time.Duration, stored uint64) {
	if r := l.raft.Load(); r != nil {
		return l.timed.writeTime(), r.LastIndex()
	}
	return 0, 0
}

// AllowFor implements [cluster.Log]. A follower still misses its leader as soon, since heartbeats touch no disk.
func (l *Log) AllowFor(write time.Duration) {
	r := l.raft.Load()
	if r == nil || l.network == nil {
		return
	}
	wait := electionWrites * min(write, maxWrite)
	l.network.allowance.Store(int64(wait))
	if r.State() == raft.Leader {
		wait = 0 // Here the timeout bounds a transfer, during which the world stands still.
	}
	config := r.ReloadableConfig()
	if timeout := max(heartbeatTimeout, wait.Round(100*time.Millisecond)); timeout != config.ElectionTimeout {
		config.ElectionTimeout = timeout
		_ = r.ReloadConfig(config) // It refuses only a timeout below heartbeatTimeout.
	}
}
