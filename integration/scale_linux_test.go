package integration

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/throng-sim/throng/internal/testing/harness"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

var measureFor = flag.Duration("measure", 20*time.Second, "how long BenchmarkManyProcesses measures")

// cpuOf returns the processor time that a node's process has used.
func cpuOf(b *testing.B, n *harness.Node) time.Duration {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", n.PID()))
	if err != nil {
		b.Fatal(err)
	}
	var user, system int64
	fields := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')'):]))
	if _, err := fmt.Sscan(fields[12]+" "+fields[13], &user, &system); err != nil {
		b.Fatal(err)
	}
	return time.Duration(user+system) * 10 * time.Millisecond
}

// BenchmarkManyProcesses runs a small world on many nodes, so that nearly all of their time is overhead.
// It then kills one, and checks the hash against that of a lone node.
func BenchmarkManyProcesses(b *testing.B) {
	args := []string{"--scenario", "flock", "--set", "params.entities=2000", "--set", "world.shards=[8, 6]", "--set", "tick_rate=10", "--workers", "1"}
	for _, nodes := range []int{6, 12, 24, 48} {
		b.Run(fmt.Sprint(nodes), func(b *testing.B) {
			for b.Loop() {
				c, began := harness.New(b, self, nodes, args...), time.Now()
				c.Start()
				via := c.Nodes[0]
				via.Await("the world", func(s *throngv1.Status) bool { return s.State == "running" && s.Tick > 0 })
				b.ReportMetric(time.Since(began).Seconds(), "forming-s")
				c.AwaitHealth()
				via.AwaitTicks(120)
				leader, followers := c.Leader()

				before := map[*harness.Node]time.Duration{}
				for _, n := range c.Nodes {
					before[n] = cpuOf(b, n)
				}
				began, first := time.Now(), via.Status()
				time.Sleep(*measureFor)
				last, took := via.Status(), time.Since(began)
				var total time.Duration
				for _, n := range c.Nodes {
					total += cpuOf(b, n) - before[n]
				}
				ticks := float64(last.Tick - first.Tick)
				b.ReportMetric(total.Seconds()/took.Seconds(), "cores")
				b.ReportMetric(total.Seconds()*1e3/ticks, "cpu-ms/tick")
				b.ReportMetric((cpuOf(b, leader)-before[leader]).Seconds()*1e3/ticks, "leader-ms/tick")
				b.ReportMetric(ticks/took.Seconds(), "ticks/s")

				followers[len(followers)/2].Kill()
				leader.Await("the recovery", func(s *throngv1.Status) bool { return s.Recoveries > 0 })
				if status := leader.AwaitTicks(10); status.Recoveries > 1 {
					b.Fatalf("one kill has cost %d recoveries:\n%s", status.Recoveries, leader.Log())
				}
				got := fetchReport(b, leader)
				for _, n := range c.Running() {
					n.Freeze() // So none sees another die.
				}
				for _, n := range c.Nodes {
					n.Kill()
				}
				lone := harness.Lone(b, self, append(args, "--fast", "--json", "--ticks", fmt.Sprint(got.Tick))...)
				lone.Start()
				if want := finalReport(b, lone); got.Hash != want.Hash {
					b.Fatalf("the hash of tick %d is %s, and that of a lone node %s", got.Tick, got.Hash, want.Hash)
				}
			}
			b.ReportMetric(0, "ns/op")
		})
	}
}
