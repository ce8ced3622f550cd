package integration

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/throng-sim/throng/internal/contract"
	"github.com/throng-sim/throng/internal/history/archive"
	"github.com/throng-sim/throng/internal/history/playback"
	"github.com/throng-sim/throng/internal/testing/harness"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
	"github.com/throng-sim/throng/sims/phold"
)

// hashes are those that a living world has reported, by tick.
type hashes map[uint64]string

// take notes some of the next ticks, and returns the last.
func (h hashes) take(t *testing.T, n *harness.Node) (tick uint64) {
	t.Helper()
	for goal := len(h) + 5; len(h) < goal; {
		got := fetchReport(t, n)
		h[got.Tick], tick = got.Hash, got.Tick
	}
	return tick
}

func (h hashes) expect(t *testing.T, got report) {
	t.Helper()
	if got.Hash != h[got.Tick] {
		t.Errorf("the hash of tick %d is %s, and the world had %s", got.Tick, got.Hash, h[got.Tick])
	}
}

// expectIn plays an archive from its first tick to its last.
func (h hashes) expectIn(t *testing.T, place string) {
	t.Helper()
	source, err := archive.Open(t.Context(), place)
	if err != nil {
		t.Fatal(err)
	}
	if last := slices.Max(slices.Collect(maps.Keys(h))); source.First() != 0 || source.Last() < last || len(source.Holes) > 0 {
		t.Fatalf("the archive has ticks %d to %d of %d, without %v", source.First(), source.Last(), last, source.Holes)
	}
	player := playback.New(source, playback.Options{Build: contract.Unwrap(holdable(phold.New())).Build})
	defer player.Close()
	for err = player.Seek(t.Context(), 0); err == nil && player.Diverged() == nil; _, err = player.Step(t.Context()) {
		if h[player.Tick()] != "" {
			got, err := player.World().Report(true)
			if err != nil {
				t.Fatal(err)
			}
			h.expect(t, report{Tick: got.Tick, Hash: got.Hash})
		}
	}
	if player.Tick() != source.Last() || player.Diverged() != nil || player.Compared() == 0 {
		t.Errorf("the replay got to tick %d, past %d digests: %v, %v", player.Tick(), player.Compared(), player.Diverged(), err)
	}
}

func restored(t *testing.T, place string, tick uint64, env ...string) report {
	t.Helper()
	n := harness.Lone(t, self, "--restore", place, "--ticks", fmt.Sprint(tick), "--fast")
	n.Env = env
	n.Start()
	return finalReport(t, n)
}

func TestAnArchiveHasEveryTickThroughKillsMovesAndARevision(t *testing.T) {
	w, place, had := newWorld(t), t.TempDir(), hashes{}
	for _, n := range w.Nodes {
		n.Args = append(n.Args, "--archive", place)
	}
	w.Start()
	w.AwaitHealth()
	w.feed()
	writer, other := w.Nodes[0], w.Nodes[1]
	early := had.take(t, other)
	other.Do("move", "3", writer.Name)
	other.Do("move", "3", other.Name)
	had.take(t, other)
	writer.Kill()
	w.goesOn()
	had.take(t, other)
	other.Do("scenario", "apply", "--set", "params.speed=9")
	other.AwaitTicks(2)
	revised := had.take(t, other)
	w.Start()
	w.AwaitHealth()
	leader, followers := w.Leader()
	leader.Kill()
	w.goesOn()
	had.take(t, followers[0])
	w.stop()
	w.feeding.Wait()
	followers[0].Do("pause")
	last := fetchReport(t, followers[0])
	had[last.Tick] = last.Hash
	if status := followers[0].Status(); status.Diverged != nil || status.History != 1 || !strings.Contains(followers[0].Do("status"), `"diverged":null`) {
		t.Errorf("the status is %v", status)
	}
	harness.Terminate(followers...)
	had.expectIn(t, place)
	had.expect(t, restored(t, place, revised))
	had.expect(t, restored(t, place, last.Tick))

	// Each node restores by itself, as pods do, and has the scenario that the world ended with.
	fork := t.TempDir()
	args := append(slices.Clone(pholdArgs), "--set", "params.speed=9", "--restore", place, "--restore-to", fmt.Sprint(early), "--archive", fork, "--paused")
	c := harness.New(t, self, 3, args...)
	c.Start()
	if status := c.AwaitHealth(); status.Tick != early || status.Revision != 1 || status.History != 2 {
		t.Errorf("the restored world is %v", status)
	}
	had.expect(t, fetchReport(t, c.Nodes[2]))
	c.Nodes[0].Do("step", "7")
	stepped := fetchReport(t, c.Nodes[0])
	harness.Terminate(c.Nodes...)
	hashes{stepped.Tick: stepped.Hash}.expect(t, restored(t, fork, early+7))
	if err := os.RemoveAll(place); err != nil {
		t.Fatal(err)
	}
	c.Start()
	c.AwaitHealth()
	hashes{stepped.Tick: stepped.Hash}.expect(t, fetchReport(t, c.Nodes[1]))
}

func TestAnArchiveThatCannotBeWrittenIsNeverSilent(t *testing.T) {
	t.Parallel()
	// A file stands where the archive's folder should be.
	obstacle := filepath.Join(t.TempDir(), "volume")
	if err := os.WriteFile(obstacle, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	place, had := filepath.Join(obstacle, "archive"), hashes{}
	args := append(slices.Clone(pholdArgs), "--archive", place)
	n := harness.Lone(t, self, args...)
	n.DataDir = t.TempDir()
	n.Start()
	expectFailure(t, harness.Lone(t, self, append(args, "--ticks", "3")...), "the archive does not reach tick 3", "not a directory")

	n.Await("a backlog", func(s *throngv1.Status) bool {
		return s.Archive.GetWaitingSegments() > 1 && strings.Contains(s.Detail, place)
	})
	had.take(t, n)
	if n.Metric("throng_archive_failing") != 1 || !strings.Contains(n.Log(), "cannot write the archive") {
		t.Error("no metric or line in the log tells of it")
	}
	if err := os.Remove(obstacle); err != nil {
		t.Fatal(err)
	}
	n.Await("no backlog", func(s *throngv1.Status) bool { return s.Archive.WaitingSegments == 0 && s.Archive.Error == "" })
	harness.Terminate(n)
	had.expectIn(t, place)

	expectFailure(t, harness.Lone(t, self, args...), "holds another world")
	expectFailure(t, harness.Lone(t, self, "--restore", place, "--archive", place+"/"), "another folder")
	expectFailure(t, harness.Lone(t, self, "--restore", place, "--restore-to", "999999"), "ends at tick")
	n.Args = []string{"--restore", place}
	expectFailure(t, n, "already has a world")
}

func TestAnArchiveInS3(t *testing.T) {
	t.Parallel()
	const place = "s3://worlds/some/prefix"
	server, had := harness.StartS3(t, "worlds"), hashes{}
	n := harness.Lone(t, self, append(slices.Clone(pholdArgs), "--archive", place)...)
	n.Env = server.Env
	n.Start()
	n.Await("an archive", func(s *throngv1.Status) bool { return s.Archive.GetTick() > 0 })
	var during uint64
	server.Frozen(func() {
		if _, err := inject(harness.Context(t), n, 7); err != nil {
			t.Log(err) // It only gives the archive an input.
		}
		during = had.take(t, n)
		n.Await("a backlog", func(s *throngv1.Status) bool { return s.Archive.WaitingSegments > 1 })
	})
	last := had.take(t, n)
	harness.Terminate(n)
	had.expect(t, restored(t, place, during, server.Env...))
	had.expect(t, restored(t, place, last, server.Env...))

	n.Args = []string{"--restore", "s3://no-such-bucket/world"}
	expectFailure(t, n, "cannot list s3://no-such-bucket/world")
	n.Args, n.Env = []string{"--restore", place}, append(n.Env, "AWS_SECRET_ACCESS_KEY=wrong")
	expectFailure(t, n, "signature")
}
