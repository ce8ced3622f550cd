package memlimit

import (
	"fmt"
	"math"
	"runtime/metrics"
	"sync"
	"sync/atomic"
	"time"
)

// Readers counts the memory that this process spends on subscribers, queries and backups.
// They may have two thirds of the budget, and less when the world needs more than a sixth.
var Readers = &Account{Limit: new(leftover).limit}

// Account counts bytes against a limit. Its methods are safe for concurrent use.
type Account struct {
	// Limit may give another answer each time. It gets the bytes in use.
	Limit func(used int64) int64
	used  atomic.Int64
}

// Unlimited returns an account that only counts.
func Unlimited() *Account { return &Account{Limit: func(int64) int64 { return math.MaxInt64 }} }

// Used returns the bytes that are counted.
func (a *Account) Used() int64 { return a.used.Load() }

// Max returns the present limit.
func (a *Account) Max() int64 { return a.Limit(a.Used()) }

// Add counts more bytes, or fewer, whatever the limit.
func (a *Account) Add(bytes int) { a.used.Add(int64(bytes)) }

// Set changes a holder's share, whatever the limit.
func (a *Account) Set(share *int, bytes int) {
	a.Add(bytes - *share)
	*share = bytes
}

// Check returns an *Exceeded unless so many more bytes fit.
func (a *Account) Check(bytes int) error {
	if used, limit := a.Used(), a.Max(); used+int64(bytes) > limit {
		return &Exceeded{used, int64(bytes), limit}
	}
	return nil
}

// Exceeded says that a reader does not fit.
type Exceeded struct{ Used, Wanted, Limit int64 }

func (e *Exceeded) Error() string {
	return fmt.Sprintf("this node's memory for subscribers, queries and backups does not suffice, with %d MiB in use, %d more wanted and a limit of %d",
		e.Used>>20, (e.Wanted+1<<20-1)>>20, e.Limit>>20)
}

// leftover works out what the world leaves for readers.
type leftover struct {
	mu     sync.Mutex
	at     time.Time
	cycles uint64
	// most is the readers' highest use since the last collection, and world what else was live in that one.
	most, world int64
	last        int64
}

func (l *leftover) limit(used int64) int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.most = max(l.most, used)
	if time.Since(l.at) < 100*time.Millisecond {
		return l.last
	}
	samples := []metrics.Sample{{Name: "/gc/cycles/total:gc-cycles"}, {Name: "/gc/heap/live:bytes"}}
	metrics.Read(samples)
	if cycles := samples[0].Value.Uint64(); cycles != l.cycles {
		// A reader that has gone since then must not count as world, or each cut would cause the next.
		l.cycles, l.world, l.most = cycles, int64(samples[1].Value.Uint64())-l.most, used
	}
	all := budget()
	// The sixteenth keeps players on a node whose world is near its own limit.
	l.at, l.last = time.Now(), max(min(all/3*2, all/6*5-l.world), all/16)
	return l.last
}
