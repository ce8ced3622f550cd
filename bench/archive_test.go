package bench

import (
	"io/fs"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/throng-sim/throng/internal/testing/harness"
)

const ticksAnHour = 3600 / delta

// archiveBytes returns the size of an archive's files, and their number, by the ending of their names.
func archiveBytes(b *testing.B, place string) (bytes, files map[string]float64) {
	bytes, files = map[string]float64{}, map[string]float64{}
	err := filepath.WalkDir(place, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		info, err := entry.Info()
		if err == nil {
			bytes[filepath.Ext(path)] += float64(info.Size())
			files[filepath.Ext(path)]++
		}
		return err
	})
	if err != nil {
		b.Fatal(err)
	}
	return bytes, files
}

// cpuOfStepping is like stepping, but gives the process's CPU time, which includes the work beside the ticks.
func cpuOfStepping(n *harness.Node, ticks int) func() float64 {
	step := stepping(n, ticks)
	return func() float64 {
		before := n.Metric("process_cpu_seconds_total")
		step()
		return (n.Metric("process_cpu_seconds_total") - before) * 1000 / float64(ticks)
	}
}

// The baseline is a node without an archive, less the time of its digests, which cannot be switched off.
func BenchmarkCityWithDigestsAndArchive_VsNeither(b *testing.B) {
	const ticks = 600
	with, without := paused(b, 1, 1, "--scenario", "city", "--archive", b.TempDir())[0], paused(b, 1, 1, "--scenario", "city")[0]
	baseline := cpuOfStepping(without, ticks)
	race(b, 15, cpuOfStepping(with, ticks), func() float64 {
		before := without.Metric("throng_digest_seconds_total")
		return baseline() - (without.Metric("throng_digest_seconds_total")-before)*1000/ticks
	})
	b.ReportMetric(100*with.Metric("throng_digest_seconds_total")/with.Metric("throng_tick_duration_seconds_sum"), "%-digests")
}

func BenchmarkArchiveOfCityWith100Bots_Size(b *testing.B) {
	place := b.TempDir()
	n := harness.Lone(b, harness.Build(b, "./cmd/node"), "--scenario", "city", "--archive", place)
	n.DataDir = filepath.Join(b.TempDir(), "data")
	n.Start()
	n.AwaitState("running")
	bots := exec.CommandContext(b.Context(), harness.Build(b, "./cmd/coordinator"), "--addr", n.Address, "bots", "100", "--duration", "40s")
	if out, err := bots.CombinedOutput(); err != nil {
		b.Fatalf("%v: %s", err, out)
	}
	hours, inputs := float64(n.Status().Tick)/ticksAnHour, n.Metric("throng_inputs_total")
	harness.Terminate(n)
	bytes, files := archiveBytes(b, place)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(bytes[".log"]/hours/1e6, "log-MB/hour")
	b.ReportMetric(bytes[".log"]/inputs, "log-B/input")
	b.ReportMetric(bytes[".backup"]/files[".backup"]/1e6, "MB/checkpoint")
	b.ReportMetric(files[".backup"]/hours, "checkpoints/hour")
}
