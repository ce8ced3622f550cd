// Package memlimit stops a world that is about to use up the process's memory.
//
// The limits of a scenario count entities and signals, and know neither their size nor the machine's.
// So whatever can grow without end also asks here before it allocates. What those who read the
// world take is counted apart, in [Readers], and never stops it.
package memlimit

import (
	"fmt"
	"math"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync"
	"sync/atomic"
	"time"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

// The shares of the budget up to which a tick may fill the heap. A replay may go further, so that
// it gets through the ticks that have run once, and so may the short-lived copy of a shard.
const (
	Tick   = 0.75
	Replay = 0.95
	Copy   = 1
)

// checkInterval is how much may be asked for between two looks at the heap.
const checkInterval = 4 << 20

// slack is the share of the budget by which the heap, garbage included, may pass its share before
// a collection is forced. Without it, a world just under its share would do nothing but collect.
const slack = 0.03

var (
	asked   atomic.Int64
	looking sync.Mutex
	// The last refusal. The other shards of that tick are refused without a collection each.
	refusedUsed  int64
	refusedShare float64
	refusedAt    time.Time
)

// Error says that the budget is spent. It depends on the machine, so it must halt a world and never change its state.
type Error struct{ Used, Wanted, Budget int64 }

func (e *Error) Error() string {
	return fmt.Sprintf("the node is running out of memory, with %d MiB in use, %d more wanted and a budget of %d: "+
		"is something spawning or signalling without end? If not, use fewer shards or a smaller margin, add memory or nodes, or raise GOMEMLIMIT",
		e.Used>>20, (e.Wanted+1<<20-1)>>20, e.Budget>>20)
}

// Need is [Check] for the middle of a tick, and panics.
func Need(bytes int, share float64) {
	if err := Check(bytes, share); err != nil {
		panic(err)
	}
}

// Check returns an *Error if so many more bytes would take the live heap past a share of the budget.
func Check(bytes int, share float64) error {
	if asked.Add(int64(bytes)) < checkInterval {
		return nil
	}
	looking.Lock()
	defer looking.Unlock()
	asked.Store(0)
	limit := budget()
	readers := Readers.Used()
	room := int64(float64(limit)*share) - int64(bytes) + readers
	if heap() <= room+int64(float64(limit)*slack) {
		return nil
	}
	if refusedUsed <= room || refusedShare != share || time.Since(refusedAt) > time.Second {
		runtime.GC() // Garbage does not count.
		used := heap()
		if used <= room {
			return nil
		}
		refusedUsed, refusedShare, refusedAt = used, share, time.Now()
	}
	asked.Store(checkInterval) // Other tasks that run away must stop too.
	return &Error{Used: max(refusedUsed-readers, 0), Wanted: int64(bytes), Budget: limit}
}

// Clear collects garbage if so many more bytes would not fit beside it. It is for loading a shard, which
// cannot be refused, and follows the dropping of others faster than the collector notices.
func Clear(bytes int) { _ = Check(bytes, Tick) }

// Enforce makes the garbage collector keep to the budget. It is for a program that owns its process.
func Enforce() { debug.SetMemoryLimit(budget()) }

// budget is Go's memory limit, or else four fifths of what the system allows.
func budget() int64 {
	if limit := debug.SetMemoryLimit(-1); limit != math.MaxInt64 {
		return limit
	}
	return systemBudget()
}

var systemBudget = sync.OnceValue(func() int64 {
	least := uint64(math.MaxInt64)
	for _, source := range []memlimit.Provider{memlimit.FromCgroup, memlimit.FromSystem, fromProcessLimits} {
		if limit, err := source(); err == nil {
			least = min(least, limit)
		}
	}
	return int64(least / 5 * 4)
})

func heap() int64 {
	sample := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
	metrics.Read(sample)
	return int64(sample[0].Value.Uint64())
}
