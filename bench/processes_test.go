package bench

import (
	"fmt"
	"path/filepath"
	"testing"
	"time"

	"github.com/throng-sim/throng/integration/harness"
	"github.com/throng-sim/throng/sims/drift"
)

// paused starts a paused, unpaced world on some processes with data folders, and returns the first.
func paused(b *testing.B, processes, workers int, args ...string) *harness.Node {
	binary := harness.Build(b, "./cmd/node")
	args = append(args, "--paused", "--fast", "--workers", fmt.Sprint(workers))
	var first *harness.Node
	if processes == 1 {
		first = harness.Lone(b, binary, args...)
		first.DataDir = filepath.Join(b.TempDir(), "data")
		first.Start()
	} else {
		cluster := harness.New(b, binary, processes, args...)
		cluster.Start()
		cluster.AwaitHealth()
		first = cluster.Nodes[0]
	}
	first.AwaitState("paused")
	return first
}

// stepping returns a function that has a node run some ticks, and gives the milliseconds of one.
func stepping(n *harness.Node, ticks int) func() float64 {
	return func() float64 {
		start := time.Now()
		n.Do("step", fmt.Sprint(ticks))
		return time.Since(start).Seconds() * 1000 / float64(ticks)
	}
}

func BenchmarkFlock100k_TwoProcessesVsOne(b *testing.B) {
	args := []string{"--scenario", "flock", "--set", birds}
	two, one := paused(b, 2, 1, args...), paused(b, 1, 2, args...)
	race(b, 7, stepping(two, 60), stepping(one, 60))
	if got, want := two.Do("report"), one.Do("report"); got != want {
		b.Fatalf("two processes report %s, and one %s", got, want)
	}
}

// The baseline is the 33 ms that a tick has at 30 Hz.
func BenchmarkHandoffsBetweenTwoProcesses_Vs30Hz(b *testing.B) {
	set := []string{"params.entities=100000", "params.turn=0", "params.speed=4800", "world.shards=[2, 1]", "world.wrap=true"}
	counted := newWorld(b, drift.New(), 1, set...)
	timed(100, counted.step)()
	var handoffs uint64
	for _, load := range counted.Hosts[0].Loads() {
		handoffs += load.Handoffs
	}
	args := []string{"--scenario", "drift"}
	for _, s := range set {
		args = append(args, "--set", s)
	}
	race(b, 7, stepping(paused(b, 2, 1, args...), 150), func() float64 { return 1000 * delta })
	b.ReportMetric(float64(handoffs)/100, "handoffs/tick")
}
