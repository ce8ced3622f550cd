package integration

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"runtime"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/throng-sim/throng/internal/testing/harness"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

var soak = flag.Duration("soak", 10*time.Minute, "how long BenchmarkSoak runs")

func newDrift(b *testing.B) *harness.Cluster {
	return harness.New(b, self, 3, "--scenario", "drift", "--set", "params.entities=100000", "--set", "tick_rate=30", "--workers", "1")
}

// longestWait returns the longest that a subscriber waits for a frame around an event.
func longestWait(b *testing.B, watcher *harness.Node, event func()) time.Duration {
	var (
		mu      sync.Mutex
		last    time.Time
		longest time.Duration
	)
	stop := watch(b, watcher, func(frame) {
		mu.Lock()
		defer mu.Unlock()
		longest, last = max(longest, time.Since(last)), time.Now()
	}, "--box", "0,0,20,20")
	watcher.AwaitTicks(10)
	mu.Lock()
	longest = 0
	mu.Unlock()
	event()
	watcher.AwaitTicks(10)
	stop()
	return longest
}

func reportWaits(b *testing.B, name string, waits []time.Duration) {
	slices.Sort(waits)
	b.ReportMetric(waits[len(waits)/2].Seconds(), name+"-median-s")
	b.ReportMetric(waits[len(waits)-1].Seconds(), name+"-max-s")
	b.ReportMetric(0, "ns/op")
}

// BenchmarkPauses reports the longest wait for a frame around a move and a checkpoint, and around nothing.
func BenchmarkPauses(b *testing.B) {
	c := newDrift(b)
	c.Start()
	c.AwaitHealth()
	n, waits := c.Nodes[0], map[string][]time.Duration{}
	for b.Loop() {
		for i := range 9 {
			to := c.Nodes[slices.IndexFunc(c.Nodes, func(other *harness.Node) bool { return other.Name != n.Status().Shards[i].Node })]
			waits["idle"] = append(waits["idle"], longestWait(b, n, func() {}))
			waits["checkpoint"] = append(waits["checkpoint"], longestWait(b, n, func() { n.Do("checkpoint") }))
			waits["move"] = append(waits["move"], longestWait(b, n, func() { n.Do("move", fmt.Sprint(i), to.Name) }))
		}
	}
	for kind, times := range waits {
		reportWaits(b, kind, times)
	}
}

var birds = flag.Int("birds", 85000, "how many birds take half of a tick in BenchmarkCrashes")

// BenchmarkCrashes reports the longest wait for a frame around each of ten failures, which come at random times.
func BenchmarkCrashes(b *testing.B) {
	for _, name := range []string{"follower", "leader", "silent", "loaded"} {
		b.Run(name, func(b *testing.B) {
			c := newDrift(b)
			if name == "loaded" {
				c = harness.New(b, self, 3, "--scenario", "flock", "--set", fmt.Sprint("params.entities=", *birds), "--set", "tick_rate=30", "--workers", "1")
			}
			r := rand.New(rand.NewPCG(1, 2))
			var waits, ticks []time.Duration
			for b.Loop() {
				for i := range 10 {
					c.Start()
					c.AwaitHealth()
					victim, followers := c.Leader()
					if name == "follower" || name != "leader" && i%2 == 0 {
						victim = followers[1]
					}
					watcher := followers[0]
					status := watcher.AwaitTicks(uint64(30 + r.IntN(120)))
					ticks = append(ticks, time.Duration(status.TickTimes.P50Ms*float64(time.Millisecond)))
					waits = append(waits, longestWait(b, watcher, func() {
						if name == "silent" {
							victim.Freeze()
						} else {
							victim.Kill()
						}
						watcher.Await("the recovery", func(s *throngv1.Status) bool { return s.Recoveries > status.Recoveries })
					}))
					victim.Kill()
				}
			}
			reportWaits(b, "wait", waits)
			slices.Sort(ticks)
			b.ReportMetric(ticks[len(ticks)/2].Seconds()*1e3, "tick-ms")
		})
	}
}

var busy = flag.Int("busy", runtime.NumCPU(), "how many threads BenchmarkSoak keeps spinning")

// BenchmarkSoak runs the world while other work takes the cores, on links with loss and jitter. It reports evictions and memory.
func BenchmarkSoak(b *testing.B) {
	c := newDrift(b)
	ns := c.Separate()
	for _, n := range c.Nodes {
		ns.Impair(n, 2*time.Millisecond, 2*time.Millisecond, 1)
	}
	c.Start()
	c.AwaitHealth()
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(*busy + 1))
	for range *busy {
		go func() {
			for b.Context().Err() == nil {
				continue
			}
		}()
	}
	var resident []float64
	began, first := time.Now(), c.Nodes[0].Status().GetTick()
	for b.Loop() {
		for range 120 {
			time.Sleep(*soak / 120)
			var total float64
			for _, n := range c.Nodes {
				var size, pages float64
				statm, _ := os.ReadFile(fmt.Sprintf("/proc/%d/statm", n.PID()))
				if _, err := fmt.Sscan(string(statm), &size, &pages); err != nil {
					b.Fatalf("%s has gone", n.Name)
				}
				total += pages * float64(os.Getpagesize()) / (1 << 20)
			}
			resident = append(resident, total/float64(len(c.Nodes)))
		}
	}
	status := c.AwaitHealth()
	b.ReportMetric(float64(status.Recoveries), "recoveries")
	b.ReportMetric(float64(status.Tick-first)/time.Since(began).Seconds(), "ticks/s")
	for i, part := range slices.Collect(slices.Chunk(resident, len(resident)/4)) {
		b.ReportMetric(slices.Max(part), fmt.Sprintf("MiB/node-in-quarter-%d", i+1))
	}
	b.ReportMetric(0, "ns/op")
}
