package integration

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	history "github.com/throng-sim/throng/internal/history/archive"
	"github.com/throng-sim/throng/internal/testing/flawed"
	"github.com/throng-sim/throng/internal/testing/harness"
	"github.com/throng-sim/throng/internal/testing/nodetest"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
	"github.com/throng-sim/throng/throngtest"
)

// verdict is the JSON of --verify.
type verdict struct {
	OK                       bool
	Tick                     uint64
	Shard                    int
	Entity                   uint64 `json:",string"`
	Processor, Field, Detail string
	LastTick                 uint64 `json:"last_tick"`
	Digests, Checkpoints     int
	Problems, Notes          []string
}

func verifyWith(t *testing.T, source string, env ...string) verdict {
	t.Helper()
	n := harness.Lone(t, self, "--verify", source, "--json")
	n.Env = env
	n.Start()
	var v verdict
	code, stdout := n.Wait()
	if err := json.Unmarshal([]byte(stdout), &v); err != nil || v.OK != (code == 0) || code > 1 {
		t.Fatalf("exit code %d and %q: %v", code, stdout, err)
	}
	return v
}

func (v verdict) expectMistake(t *testing.T, from, to uint64) {
	t.Helper()
	if v.OK || v.Tick < from || v.Tick > to || v.Processor != flawed.Processor || v.Entity != flawed.Entity || v.Field != flawed.Field {
		t.Errorf("want the mistake in the ticks %d to %d, got %+v", from, to, v)
	}
}

// expectSuspects is for a mistake that only a later checkpoint shows. A sound processor has spread it by then.
func (v verdict) expectSuspects(t *testing.T, from, to uint64) {
	t.Helper()
	if v.Processor != "" || !strings.Contains(v.Detail, "purse.luck, purse.spent") || !strings.Contains(v.Detail, "changed by: gamble, spend.") {
		t.Errorf("want two suspects, got %+v", v)
	}
	v.Processor = flawed.Processor
	v.expectMistake(t, from, to)
}

// flawedArgs run a world that only moves by steps. It keeps its pace, which leaves time for digests.
func flawedArgs(archive string, more ...string) []string {
	return append([]string{"--scenario", "flawed", "--set", "tick_rate=200", "--paused", "--workers", "1", "--checkpoint-every", "1h", "--archive", archive}, more...)
}

// stepUntilDigest goes on until the log has a digest of the flawed shard since the last checkpoint. It returns the tick.
func stepUntilDigest(t *testing.T, n *harness.Node) uint64 {
	for {
		n.Do("step", "30")
		backup := filepath.Join(t.TempDir(), "backup")
		n.Do("snapshot", "save", backup)
		source, err := history.Open(t.Context(), backup)
		if err != nil {
			t.Fatal(err)
		}
		h, err := source.Header(t.Context(), 0)
		if err != nil {
			t.Fatal(err)
		}
		if slices.ContainsFunc(h.Digests, func(d *throngv1.ShardDigest) bool { return d.Shard == flawed.Shard && d.Tick > source.First() }) {
			return source.Last()
		}
		if source.Last() > 2000 {
			t.Fatalf("the log has only these digests: %v", h.Digests)
		}
	}
}

func TestPlantedMistakesAreNoticedInARecoveryAndLocated(t *testing.T) {
	t.Parallel()
	for _, mistake := range []string{"rand", "clock", "map", "cache", "none"} {
		t.Run(mistake, func(t *testing.T) {
			t.Parallel()
			archive := t.TempDir()
			c := harness.New(t, self, 3, flawedArgs(archive, "--set", "params.from=5", "--set", "params.mistake="+mistake)...)
			c.Start()
			before := c.AwaitHealth()
			// Only the node that dies has seen the mistake, so it is the log's digests that tell.
			i := slices.IndexFunc(c.Nodes, func(n *harness.Node) bool { return n.Name == before.Shards[flawed.Shard].Node })
			victim, via := c.Nodes[i], c.Nodes[(i+1)%3]
			via.Do("step", "20")
			via.Do("checkpoint")
			last := stepUntilDigest(t, via)
			victim.Kill()
			after := via.Await("the recovery", func(s *throngv1.Status) bool {
				return s.Epoch > before.Epoch && s.State == "paused" && s.Tick == last && (s.Diverged != nil || mistake == "none")
			})
			via.Do("step", "1")
			via.Do("checkpoint")
			harness.Terminate(c.Running()...)

			got := verifyWith(t, archive)
			if mistake == "none" {
				if after.Diverged != nil || after.History != before.History || !got.OK || got.LastTick != last+1 || got.Digests == 0 || len(got.Notes) > 0 {
					t.Errorf("a sound world has the status %v, and %+v", after, got)
				}
				return
			}
			if d := after.Diverged; after.History <= before.History || d.Tick <= 20 || !slices.Equal(d.Shards, []uint32{flawed.Shard}) || got.Shard != flawed.Shard {
				t.Errorf("the history went from %d to %d, with %v and %+v", before.History, after.History, d, got)
			}
			// A cache does no harm until another process takes over, from the checkpoint.
			first := uint64(5)
			if mistake == "cache" {
				first = 21
			}
			got.expectMistake(t, first, first)
		})
	}
}

// record runs a lone node for 60 ticks, with an input and a checkpoint after every 20. Before tick 21 it applies the override.
func record(t *testing.T, prepare func(*harness.Node), override string) (archive, backup string) {
	archive, backup = t.TempDir(), filepath.Join(t.TempDir(), "backup")
	n := harness.Lone(t, self, flawedArgs(archive)...)
	n.DataDir = t.TempDir()
	prepare(n)
	n.Start()
	n.AwaitState("paused")
	for tick := uint64(20); tick <= 60; tick += 20 {
		n.Do("input", "gift", fmt.Sprintf(`{"gold": %d}`, tick))
		n.Do("step", "20")
		if tick == 60 {
			n.Do("snapshot", "save", backup)
		}
		if tick == 20 {
			n.Do("scenario", "apply", "--set", override)
		}
		n.Do("checkpoint")
		harness.Await(t, "the checkpoint in the archive", func() bool { return len(archived(archive, tick, ".backup")) > 0 })
	}
	harness.Terminate(n)
	return archive, backup
}

// archived lists the files of a kind that end at a tick.
func archived(archive string, tick uint64, kind string) []string {
	return nodetest.FindInArchive(archive, fmt.Sprintf("%s-%012d-*%s", strings.Repeat("?", 12), tick, kind))
}

func inRooms(n *harness.Node) {
	n.Args = append(n.Args, "--set", "world.partition=keyed", "--set", "world.shards=3", "--set", "params.rooms=true")
}

func TestVerifyFindsWhatARevisionHasBroughtIntoRooms(t *testing.T) {
	t.Parallel()
	archive, backup := record(t, inRooms, "params.mistake=rand")
	verifyWith(t, archive).expectMistake(t, 21, 21)
	verifyWith(t, backup).expectMistake(t, 41, 41)
	verifyWith(t, archive, "THRONG_FROM=45").expectMistake(t, 41, 41)
	if got := verifyWith(t, archive, "THRONG_TICKS=20"); !got.OK || got.LastTick != 20 {
		t.Errorf("before the revision: %+v", got)
	}
}

func TestVerifyFindsACacheThatNoRecoveryHasMet(t *testing.T) {
	t.Parallel()
	archive, _ := record(t, func(*harness.Node) {}, "params.mistake=cache")
	verifyWith(t, archive).expectMistake(t, 21, 21)
}

func TestVerifyFindsAClockOfWholeSeconds(t *testing.T) {
	t.Parallel()
	archive, _ := record(t, func(*harness.Node) {}, "params.mistake=seconds")
	recorded := time.Now().Unix()
	harness.Await(t, "another second than the record's", func() bool { return time.Now().Unix() > recorded })
	if got := verifyWith(t, archive); got.OK || got.Processor != flawed.Processor || got.Field != flawed.Field {
		t.Errorf("got %+v", got)
	}
}

func TestVerifyAsksTheNextCheckpointIfAllRunsAgree(t *testing.T) {
	t.Parallel()
	archive, _ := record(t, func(n *harness.Node) {
		upgrade(t, "other", n)
		n.Env = []string{flawed.Variable + "=there"}
	}, "params.mistake=outside")
	got := verifyWith(t, archive)
	got.expectSuspects(t, 21, 40)
	if !strings.Contains(got.Detail, "checkpoint of tick 40") || len(got.Notes) != 1 || !strings.Contains(got.Notes[0], "ticks 1 to 60 were run by build") {
		t.Errorf("got %+v", got)
	}
	if got := verifyWith(t, archive, flawed.Variable+"=there"); !got.OK || len(got.Notes) != 1 {
		t.Errorf("with the same surroundings: %+v", got)
	}
}

func TestAnOlderBuildDoesNotHideAMistakeOfThisOne(t *testing.T) {
	t.Parallel()
	archive := t.TempDir()
	n := harness.Lone(t, self, flawedArgs(archive, "--set", "params.mistake=outside")...)
	n.DataDir = t.TempDir()
	upgrade(t, "older", n)
	n.Env = []string{flawed.Variable + "=there"}
	for range 2 {
		n.Start()
		n.AwaitState("paused")
		n.Do("step", "20")
		harness.Terminate(n)
		n.Command, n.Env = []string{self}, nil
	}
	verifyWith(t, archive).expectSuspects(t, 1, 20)
	if got := verifyWith(t, archive, "THRONG_FROM=20"); !got.OK || got.LastTick != 40 || len(got.Notes) > 0 {
		t.Errorf("this build's ticks: %+v", got)
	}
	n.Start()
	n.AwaitState("paused")
	n.Do("scenario", "apply", "--set", "params.mistake=rand")
	n.Do("step", "20")
	harness.Terminate(n)
	got := verifyWith(t, archive)
	got.expectMistake(t, 41, 41)
	if len(got.Problems) != 1 || !strings.Contains(got.Problems[0], "another build") {
		t.Errorf("got %+v", got)
	}
}

func TestEachSchemaVerifiesItsOwnTicks(t *testing.T) {
	t.Parallel()
	archive := t.TempDir()
	n := harness.Lone(t, self, "--scenario", "fragile", "--set", "tick_rate=200", "--paused", "--archive", archive)
	n.DataDir = t.TempDir()
	variants := []string{variant + "=", variant + "=wider"}
	for i := range variants {
		n.Env = variants[i : i+1]
		n.Start()
		n.AwaitState("paused")
		n.Do("step", "20")
		harness.Terminate(n)
	}
	for i, other := range []string{"ticks 21 to 40", "ticks 1 to 20"} {
		if got := verifyWith(t, archive, variants[i]); !got.OK || got.Checkpoints == 0 || len(got.Notes) != 1 || !strings.Contains(got.Notes[0], other) {
			t.Errorf("with %s: %+v", variants[i], got)
		}
	}
}

func TestVerifyCrossesAHaltAndASwitchedOffProcessor(t *testing.T) {
	t.Parallel()
	archive, backup := t.TempDir(), filepath.Join(t.TempDir(), "backup")
	n := harness.Lone(t, self, "--scenario", "fragile", "--set", "params.panic_at=9", "--set", "tick_rate=200", "--archive", archive)
	n.DataDir = t.TempDir()
	n.Start()
	n.AwaitState("halted")
	harness.Terminate(n)
	if got := verifyWith(t, archive); !got.OK || got.LastTick > 8 {
		t.Errorf("at the halt: %+v", got)
	}
	n.Start()
	n.AwaitState("halted")
	n.Do("resume", "--disable", "risky,count")
	n.Await("ticks past the halt", func(s *throngv1.Status) bool { return s.Tick > 15 })
	n.Do("pause")
	n.Do("resume", "--enable", "count")
	n.AwaitTicks(10)
	n.Do("snapshot", "save", backup)
	harness.Terminate(n)
	if got := verifyWith(t, archive); !got.OK || got.LastTick < 25 || got.Digests == 0 || len(got.Notes) > 0 {
		t.Errorf("the archive: %+v", got)
	}
	if got := verifyWith(t, backup); !got.OK || len(got.Notes) > 0 {
		t.Errorf("the backup: %+v", got)
	}
}

func TestVerifyNamesWhatAnArchiveLacksAndGoesOn(t *testing.T) {
	t.Parallel()
	whole, backup := record(t, inRooms, "params.from=2")
	if got := verifyWith(t, whole); !got.OK || got.Checkpoints < 3 || got.Digests == 0 || len(got.Notes) > 0 {
		t.Fatalf("the archive: %+v", got)
	}
	if got := verifyWith(t, backup); !got.OK || got.LastTick != 60 {
		t.Errorf("the backup: %+v", got)
	}
	cut := func(path string) error { return os.Truncate(path, 40) }
	flip := func(path string) error {
		data, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		data[len(data)-12] ^= 1
		return os.WriteFile(path, data, 0o600)
	}
	for _, c := range []struct {
		kind, want string
		harm       func(string) error
		// compared counts checkpoints. That of tick 60 lies past the harm, and that of tick 20 is read with the segment after it.
		compared int
	}{
		{".log", "lacks ticks 21 to 39", os.Remove, 2},
		{".log", "segment of ticks 21 to 40", cut, 1},
		{".log", "segment of ticks 21 to 40", flip, 1},
		{".backup", "checkpoint of tick 40", flip, 2},
	} {
		harmed := t.TempDir()
		if err := os.CopyFS(harmed, os.DirFS(whole)); err != nil {
			t.Fatal(err)
		}
		if err := c.harm(archived(harmed, 40, c.kind)[0]); err != nil {
			t.Fatal(err)
		}
		if got := verifyWith(t, harmed); got.OK || len(got.Problems) != 1 || !strings.Contains(got.Problems[0], c.want) || got.Checkpoints < c.compared || got.Field != "" {
			t.Errorf("want %q, got %+v", c.want, got)
		}
	}
	if got := verifyWith(t, t.TempDir()); len(got.Problems) != 1 || !strings.Contains(got.Problems[0], "no archive") {
		t.Errorf("an empty folder: %+v", got)
	}
}

type logged struct {
	testing.TB
	log strings.Builder
}

func (l *logged) Output() io.Writer { return &l.log }

func TestAssertDeterministicDoesNotRunTestMainAgain(t *testing.T) {
	l := &logged{TB: t}
	w := throngtest.New(l, flawed.New(), throngtest.Options{})
	w.Step(5)
	w.AssertDeterministic()
	if !strings.Contains(l.log.String(), "would run TestMain again") {
		t.Errorf("the log is %q", l.log.String())
	}
}
