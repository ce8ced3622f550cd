package city

import (
	"fmt"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/throng-sim/throng/internal/testing/harness"
	"github.com/throng-sim/throng/internal/testing/nodetest"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

// BenchmarkSeek archives ten minutes of the default city, and seeks to the ticks that are furthest from a checkpoint.
// The world runs unpaced, with a checkpoint wherever the default of 10 s would put one. Those that the cost
// of the ticks has brought forward are deleted, since a cluster of fast machines would not take them.
func BenchmarkSeek(b *testing.B) {
	const between, checkpoints = uint64(10 * time.Second / tickTime), 60
	self, err := os.Executable()
	if err != nil {
		b.Fatal(err)
	}
	archive := b.TempDir()
	n := harness.Lone(b, self, "--archive", archive, "--paused", "--fast", "--checkpoint-every", "1h")
	n.Env = []string{asNode + "=1"}
	n.Start()
	n.AwaitState("paused")
	reports := map[uint64]string{}
	for i := range uint64(checkpoints) {
		end := (i + 1) * between
		n.Do("step", fmt.Sprint(between-1))
		reports[end-1] = n.Do("report")
		n.Do("step")
		n.Do("checkpoint")
		n.Await("the archive", func(s *throngv1.Status) bool { return s.Archive.GetTick() == end })
	}
	harness.Terminate(n)
	for i := range uint64(checkpoints) {
		nodetest.RemoveFiles(b, archive, i*between+1, (i+1)*between-1, ".backup")
	}

	n.Args = []string{"--replay", archive}
	n.Start()
	n.AwaitState("paused")
	seek := func(tick uint64) float64 {
		began := time.Now()
		n.Do("seek", fmt.Sprint(tick))
		return time.Since(began).Seconds()
	}
	var far, work, back []float64
	for b.Loop() {
		for _, checkpoint := range []uint64{60, 1, 50, 10, 40, 20, 30} {
			tick := checkpoint*between - 1
			before := n.Metric("process_cpu_seconds_total")
			far = append(far, seek(tick))
			work = append(work, n.Metric("process_cpu_seconds_total")-before)
			if got := n.Do("report"); got != reports[tick] {
				b.Fatalf("the replay reports %s, and the world had %s", got, reports[tick])
			}
			seek(tick - 1)
			back = append(back, seek(tick-2))
		}
	}
	slices.Sort(far)
	slices.Sort(back)
	b.ReportMetric(far[len(far)/2], "s/median-seek")
	b.ReportMetric(far[len(far)-1], "s/longest-seek")
	b.ReportMetric(slices.Max(work), "cpu-s/longest-seek")
	b.ReportMetric(back[len(back)/2], "s/step-back")
}
