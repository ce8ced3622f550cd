package integration

import (
	"flag"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/throng-sim/throng/internal/testing/harness"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

var soak = flag.Duration("soak", 10*time.Minute, "how long BenchmarkSoak runs")

func startDrift(b *testing.B) *harness.Cluster {
	c := harness.New(b, self, 3, "--scenario", "drift", "--set", "params.entities=100000", "--set", "tick_rate=30", "--workers", "1")
	c.Start()
	c.AwaitHealth()
	return c
}

// BenchmarkPauses reports how much longer than a tick a subscriber waits for a frame, at worst,
// around each kind of event: as the median and the maximum over the events.
func BenchmarkPauses(b *testing.B) {
	const period = time.Second / 30
	c := startDrift(b)
	var (
		mu      sync.Mutex
		last    time.Time
		longest time.Duration
	)
	subscribe := func(n *harness.Node) (stop func()) {
		last = time.Time{}
		return watch(b, n, func(frame) {
			mu.Lock()
			defer mu.Unlock()
			if !last.IsZero() {
				longest = max(longest, time.Since(last))
			}
			last = time.Now()
		}, "--box", "0,0,20,20")
	}
	measure := func(watcher *harness.Node, event func()) time.Duration {
		watcher.AwaitTicks(5)
		mu.Lock()
		longest = 0
		mu.Unlock()
		event()
		watcher.AwaitTicks(5)
		mu.Lock()
		defer mu.Unlock()
		return max(0, longest-period)
	}
	pauses := map[string][]time.Duration{}
	for b.Loop() {
		n := c.Nodes[0]
		stop := subscribe(n)
		for i := range 9 {
			to := c.Nodes[slices.IndexFunc(c.Nodes, func(other *harness.Node) bool { return other.Name != n.Status().Shards[i].Node })]
			pauses["idle"] = append(pauses["idle"], measure(n, func() {}))
			pauses["checkpoint"] = append(pauses["checkpoint"], measure(n, func() { n.Do("checkpoint") }))
			pauses["move"] = append(pauses["move"], measure(n, func() { n.Do("move", fmt.Sprint(i), to.Name) }))
		}
		stop()
		n.Do("rebalance")
		for _, kind := range []string{"kill-leader", "kill-follower"} {
			victim, followers := c.Leader()
			if kind == "kill-follower" {
				victim = followers[1]
			}
			watcher := followers[0]
			stop := subscribe(watcher)
			// The kill comes when there is the most to replay.
			status := watcher.Await("an old checkpoint", func(s *throngv1.Status) bool { return s.Checkpoint.GetAgeSeconds() > 4 })
			watcher.Await("the next to be due", func(s *throngv1.Status) bool {
				return s.Checkpoint.AgeSeconds > 9 || s.Checkpoint.Tick != status.Checkpoint.Tick && s.Checkpoint.AgeSeconds > 4
			})
			pauses[kind] = append(pauses[kind], measure(watcher, func() {
				victim.Kill()
				watcher.Await("the recovery", func(s *throngv1.Status) bool { return s.Recoveries > status.Recoveries })
			}))
			stop()
			c.Start()
			c.AwaitHealth()
		}
	}
	for kind, times := range pauses {
		slices.Sort(times)
		unit, scale := "ticks", period
		if strings.HasPrefix(kind, "kill") {
			unit, scale = "s", time.Second
		} else {
			b.ReportMetric(float64(times[len(times)/2])/float64(scale), kind+"-median-"+unit)
		}
		b.ReportMetric(float64(times[len(times)-1])/float64(scale), kind+"-max-"+unit)
	}
	b.ReportMetric(0, "ns/op")
}

var busy = flag.Int("busy", runtime.NumCPU(), "how many threads BenchmarkSoak keeps spinning")

// BenchmarkSoak runs the world while other work takes the cores, and reports evictions, memory and disk.
func BenchmarkSoak(b *testing.B) {
	c := startDrift(b)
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
