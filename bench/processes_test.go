package bench

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/throng-sim/throng/internal/testing/harness"
)

// paused starts a paused, unpaced world on some processes with data folders.
func paused(b *testing.B, processes, workers int, args ...string) []*harness.Node {
	return pausedOf(b, harness.Build(b, "./cmd/node"), processes, workers, args...)
}

func pausedOf(b *testing.B, binary string, processes, workers int, args ...string) []*harness.Node {
	args = append(args, "--paused", "--fast", "--workers", fmt.Sprint(workers))
	var nodes []*harness.Node
	if processes == 1 {
		nodes = append(nodes, harness.Lone(b, binary, args...))
		nodes[0].DataDir = filepath.Join(b.TempDir(), "data")
		nodes[0].Start()
	} else {
		cluster := harness.New(b, binary, processes, args...)
		cluster.Start()
		cluster.AwaitHealth()
		nodes = cluster.Nodes
	}
	nodes[0].AwaitState("paused")
	return nodes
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
	two, one := paused(b, 2, 1, args...)[0], paused(b, 1, 2, args...)[0]
	race(b, 7, stepping(two, 60), stepping(one, 60))
	if got, want := two.Do("report"), one.Do("report"); got != want {
		b.Fatalf("two processes report %s, and one %s", got, want)
	}
}

// The baseline is the world's own median tick. The figures are the median of three windows of 256 ticks.
func BenchmarkPacedCityWith200Bots_P99VsMedian(b *testing.B) {
	n := harness.Lone(b, harness.Build(b, "./cmd/node"), "--scenario", "city", "--checkpoint-every", "5s")
	n.DataDir = filepath.Join(b.TempDir(), "data")
	n.Start()
	n.AwaitState("running")
	// Real players are on other machines, so the bots get only the time that the node leaves.
	play := []string{harness.Build(b, "./cmd/coordinator"), "--addr", n.Address, "bots", "200", "--duration", "35s"}
	if nice, err := exec.LookPath("nice"); err == nil {
		play = append([]string{nice, "-n", "19"}, play...)
	}
	bots := exec.CommandContext(b.Context(), play[0], play[1:]...)
	if err := bots.Start(); err != nil {
		b.Fatal(err)
	}
	n.AwaitTicks(150)
	var p50 float64
	race(b, 3, func() float64 {
		times := n.AwaitTicks(256).GetTickTimes()
		p50 = times.GetP50Ms()
		return times.GetP99Ms()
	}, func() float64 { return p50 })
	if err := bots.Wait(); err != nil {
		b.Fatal(err)
	}
}
