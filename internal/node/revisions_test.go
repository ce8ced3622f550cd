package node_test

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/throng-sim/throng"
	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/internal/checkpoint"
	"github.com/throng-sim/throng/internal/contract"
	"github.com/throng-sim/throng/internal/host"
	"github.com/throng-sim/throng/internal/node"
	"github.com/throng-sim/throng/shard/space"
)

type odometer struct{ Total uint64 }

// tuned has one entity on each of two shards. In a tick each adds params.step, and the sizes of an asset and a text.
func tuned() contract.Simulation {
	sim := throng.NewSimulation("tuned")
	sim.Defaults(`{world: {size: [100, 100], shards: [2, 1]}, params: {step: 1, asset: "", text: "", panics: false, loads: 1000}}`)
	throng.Fragment[odometer](sim, "odometer")
	throng.Metric(sim, "total", throng.Sum, func(o *odometer) uint64 { return o.Total })
	sim.Configure(func(c *throng.Config) error {
		var params struct {
			Step, Loads uint64
			Asset, Text string
			Panics      bool
		}
		if err := c.Section("params").Decode(&params); err != nil {
			return err
		}
		if params.Panics {
			panic("the hook broke")
		}
		for path, read := range map[*string]func(string) ([]byte, error){&params.Asset: c.ReadAsset, &params.Text: c.ReadFile} {
			if *path != "" {
				data, err := read(*path)
				if err != nil {
					return err
				}
				params.Step += uint64(len(data))
			}
		}
		var loads atomic.Uint64
		c.Processor("count", func(p *ecs.Processor) {
			if loads.Add(1) > params.Loads {
				panic("one load too many")
			}
			q := p.Query()
			odometers := ecs.Write[odometer](q)
			p.Run(func(ctx *ecs.Context) {
				for chunk := range q.Chunks(ctx) {
					odometers.Of(chunk)[0].Total += params.Step
				}
			})
		})
		bundle := ecs.NewBundle(c.Registry, odometer{})
		c.SetupShards(func(s *throng.Setup) error {
			s.World.CreateBatch(bundle, 1, func(ecs.Chunk, int) {})
			return nil
		})
		return nil
	})
	return contract.Unwrap(sim)
}

func tunedConfig(dir string, set ...string) node.Config {
	cfg := config(tuned(), set...)
	cfg.Paused, cfg.DataDir = true, dir
	return cfg
}

// revise gives a node the scenario with these overrides.
func revise(t *testing.T, n *node.Node, set ...string) (number, tick uint64, err error) {
	must(n.World(t.Context()))
	base, _ := n.Revision()
	program, err := n.Build(tunedConfig("", set...).Scenario)
	if err == nil {
		number, tick, _, err = n.Revise(t.Context(), base, program)
	}
	return number, tick, err
}

func mustRevise(t *testing.T, n *node.Node, set ...string) {
	t.Helper()
	if _, _, err := revise(t, n, set...); err != nil {
		t.Fatal(err)
	}
}

func expectTotal(t *testing.T, n *node.Node, want uint64) contract.Report {
	t.Helper()
	report := must(n.Report(t.Context()))
	if report.Stats["total"] != want {
		t.Fatalf("the report is %v, and the total should be %d", report, want)
	}
	return report
}

func awaitCheckpoint(t *testing.T, n *node.Node, tick uint64) {
	for n.Status().GetCheckpoint().GetTick() != tick {
		must(n.Report(t.Context()))
	}
}

func TestALoneNodeIsRevisedAsALocalWorldIs(t *testing.T) {
	t.Parallel()
	var last atomic.Pointer[contract.Boundary]
	n := start(t, tunedConfig(""), func(n *node.Node) { n.Observe(func(b contract.Boundary) { last.Store(&b) }) })
	local := must(host.NewLocal(must(n.World(t.Context())), 2, host.Options{}))
	defer local.Close()
	// Without checkpoints, more revisions than the log can hold.
	for i := range uint64(40) {
		must(n.Step(t.Context(), 1))
		must(local.Step())
		number, tick, err := revise(t, n, "params.step="+strings.Repeat("1", 1+int(i%2)))
		own, program := n.Revision()
		if b := last.Load(); err != nil || number != i+2 || tick != i+1 || own != number || b.Revision != number || b.Program != program || b.Reloaded {
			t.Fatalf("revision %d after tick %d, %v; the node has %d, and the boundary is %+v", number, tick, err, own, b)
		}
		must(local.Revise(program))
	}
	if got, want := expectTotal(t, n, 2*(21+19*11)), must(local.Report(true)); got.Hash != want.Hash || n.Status().Revision != 41 {
		t.Errorf("the node gives %v, and a local world %v", got, want)
	}
}

func TestARevisionThatFailsChangesNothing(t *testing.T) {
	t.Parallel()
	n := start(t, tunedConfig(""))
	must(n.Step(t.Context(), 3))
	want := expectTotal(t, n, 6)
	for set, words := range map[string]string{
		"params.panics=true": "the hook broke",
		"params.loads=2":     "one load too many",
		"params.loads=4":     "passed its trial",
	} {
		if _, _, err := revise(t, n, "params.step=5", set); err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("%s gave %v", set, err)
		}
	}
	if got := expectTotal(t, n, 6); got.Hash != want.Hash || n.Status().Revision != 1 {
		t.Errorf("the world has changed to %v", got)
	}
	must(n.Step(t.Context(), 1))
	expectTotal(t, n, 8)
}

func TestALocalWorldThatFailsOnOneHostStaysWhole(t *testing.T) {
	t.Parallel()
	build := func(set ...string) contract.Program { return must(tuned().Build(tunedConfig("", set...).Scenario)) }
	local := must(host.NewLocal(build(), 2, host.Options{}))
	defer local.Close()
	if _, err := local.Revise(build("params.step=5", "params.loads=2")); err == nil {
		t.Fatal("the second host should have failed")
	}
	must(local.Step())
	if got := must(local.Report(false)); got.Stats["total"] != uint64(2) {
		t.Errorf("the report is %v", got)
	}
}

func TestTheLargestFilesFitARevisionAndWhatDoesNotIsNamed(t *testing.T) {
	t.Parallel()
	n, path := start(t, tunedConfig("")), filepath.Join(t.TempDir(), "text")
	must(0, os.WriteFile(path, bytes.Repeat([]byte("x"), 16<<20), 0o600))
	mustRevise(t, n, "params.step=0", "params.text="+path)
	must(n.Step(t.Context(), 1))
	expectTotal(t, n, 32<<20)
	must(0, os.WriteFile(path, bytes.Repeat([]byte("<"), 5<<20), 0o600)) // Each is stored as six bytes.
	if _, _, err := revise(t, n, "params.text="+path); !errors.Is(err, node.ErrRefused) || !strings.Contains(err.Error(), "24 MiB") {
		t.Error(err)
	}
}

func TestAFolderStartsWithAnyScenarioThatItsWorldHasHad(t *testing.T) {
	t.Parallel()
	dir, asset := t.TempDir(), filepath.Join(t.TempDir(), "asset")
	must(0, os.WriteFile(asset, []byte("a"), 0o600))
	n := start(t, tunedConfig(dir, "params.asset="+asset))
	must(n.Step(t.Context(), 1))
	identity := must(os.ReadFile(filepath.Join(dir, "identity")))
	must(0, os.WriteFile(asset, []byte("abc"), 0o600))
	mustRevise(t, n, "params.asset="+asset, "params.step=2")
	must(0, n.Shutdown(t.Context()))

	for i, set := range [][]string{nil, {"params.step=2"}, {}, nil} {
		var log bytes.Buffer
		cfg := tunedConfig(dir, append(set, "params.asset="+asset)...)
		cfg.Log = zerolog.New(zerolog.SyncWriter(&log))
		if set == nil {
			cfg.Scenario = nil
		}
		if i > 0 { // As if the node had died before it could note the revision.
			must(0, os.WriteFile(filepath.Join(dir, "identity"), identity, 0o600))
		}
		n = start(t, cfg)
		must(n.Step(t.Context(), 1))
		expectTotal(t, n, uint64(4+10*(i+1)))
		must(0, n.Shutdown(t.Context()))
		if said := strings.Contains(log.String(), "earlier revision"); said != (i == 2) {
			t.Errorf("start %d logged %s", i, &log)
		}
	}
	if _, err := node.New(t.Context(), tunedConfig(dir, "params.step=7")); err == nil || !strings.Contains(err.Error(), "scenario differs") {
		t.Errorf("a scenario that it never had gave %v", err)
	}
}

func TestAReplayFindsAnOverwrittenAssetWhereItsErrorSays(t *testing.T) {
	t.Parallel()
	dir, copied, asset := t.TempDir(), t.TempDir(), filepath.Join(t.TempDir(), "asset")
	must(0, os.WriteFile(asset, []byte("a"), 0o600))
	n := start(t, tunedConfig(dir, "params.asset="+asset))
	must(n.Checkpoint(t.Context()))
	must(n.Step(t.Context(), 1))
	must(0, os.WriteFile(asset, []byte("abc"), 0o600))
	mustRevise(t, n, "params.asset="+asset)
	awaitCheckpoint(t, n, 1)
	must(n.Step(t.Context(), 1))
	copyWithoutLatestCheckpoint(copied, dir)

	cfg := tunedConfig(copied)
	cfg.Scenario = nil
	_, err := start(t, cfg).Wait()
	_, spare, found := strings.Cut(err.Error(), "put the world's at ")
	if !found {
		t.Fatal(err)
	}
	must(0, os.WriteFile(spare, []byte("a"), 0o600))
	expectTotal(t, start(t, cfg), 2*(2+4))
}

// copyWithoutLatestCheckpoint copies the folder of an idle node.
func copyWithoutLatestCheckpoint(to, from string) {
	must(0, os.CopyFS(to, os.DirFS(from)))
	packs := must(filepath.Glob(filepath.Join(to, "checkpoints", "*")))
	must(0, os.Remove(packs[len(packs)-1]))
}

func TestABackupCrossesARevision(t *testing.T) {
	t.Parallel()
	dir, copied, path := t.TempDir(), t.TempDir(), filepath.Join(t.TempDir(), "backup")
	n := start(t, tunedConfig(dir, "params.step=1"))
	hashes := map[uint64]string{}
	run := func(ticks int) {
		for range ticks {
			tick := must(n.Step(t.Context(), 1))
			hashes[tick] = must(n.Report(t.Context())).Hash
		}
	}
	run(1)
	must(n.Checkpoint(t.Context()))
	run(2)
	mustRevise(t, n, "params.step=10")
	hashes[3] = must(n.Report(t.Context())).Hash
	awaitCheckpoint(t, n, 3)
	run(2)
	copyWithoutLatestCheckpoint(copied, dir)
	must(node.BackUpFolder(path, []string{copied}))
	if info := must(checkpoint.InspectBackup(bytes.NewReader(must(os.ReadFile(path))))); info.Tick != 1 || info.Revision != 2 || info.Format != 2 {
		t.Fatalf("the backup is %+v", info)
	}

	for tick, revision := range map[uint64]uint64{1: 1, 2: 1, 3: 2, 4: 2, 5: 2} {
		cfg := tunedConfig(t.TempDir(), []string{"params.step=1", "params.step=10"}[tick%2])
		cfg.Restore, cfg.StopAfter, cfg.Paused = path, &tick, false
		for range 2 { // The second start resumes the folder.
			restored := start(t, cfg)
			got := must(restored.Wait())
			if number, _ := restored.Revision(); got.Hash != hashes[tick] || number != revision {
				t.Errorf("tick %d gives %v under revision %d, not the hash %s", tick, got, number, hashes[tick])
			}
		}
	}
}

func TestABackupOfARevisedWorldGoesOnWithItsRevision(t *testing.T) {
	t.Parallel()
	for _, dir := range []string{"", t.TempDir()} {
		n := start(t, tunedConfig(dir))
		var backup bytes.Buffer
		must(0, n.Backup(t.Context(), &backup))
		if info := must(checkpoint.InspectBackup(&backup)); info.Format != 1 {
			t.Errorf("an earlier release could not read %+v", info)
		}
		must(n.Step(t.Context(), 2))
		mustRevise(t, n, "params.step=10")
		must(0, n.Backup(t.Context(), &backup))
		cfg := tunedConfig("")
		cfg.Restore = filepath.Join(t.TempDir(), "backup")
		must(0, os.WriteFile(cfg.Restore, backup.Bytes(), 0o600))
		restored := start(t, cfg)
		must(restored.Step(t.Context(), 1))
		expectTotal(t, restored, 24)
		if number, _, err := revise(t, restored, "params.step=3"); number != 3 || err != nil {
			t.Errorf("the next revision is %d, %v", number, err)
		}
	}
}

func TestTickTimesCountTheObservers(t *testing.T) {
	const publishing = 20 * time.Millisecond
	n := start(t, small(), func(n *node.Node) { n.Observe(func(contract.Boundary) { time.Sleep(publishing) }) })
	must(n.Step(t.Context(), 2))
	if times, sum := n.Status().TickTimes, n.Counters().TickTime; times.P50Ms < 20 || sum < 3*publishing {
		t.Errorf("the times are %v, and their sum %v", times, sum)
	}
}

func TestAStoppedWorldTakesTheMarginThatANewBuildNeeds(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	looking := func(radius float64, margin string) node.Config {
		sim := throng.NewSimulation("looking")
		sim.Defaults(`world: {size: [100, 100], shards: [2, 1]}`)
		sim.Processor("look", func(p *ecs.Processor) {
			space.NewNeighbourhood(p, radius)
			p.Run(func(*ecs.Context) {})
		})
		cfg := config(contract.Unwrap(sim), "world.margin="+margin)
		cfg.Paused, cfg.DataDir = true, dir
		return cfg
	}
	n := start(t, looking(5, "5"))
	must(n.Step(t.Context(), 3))
	must(0, n.Shutdown(t.Context()))

	wider := looking(8, "8")
	if _, err := node.New(t.Context(), wider); err == nil || !strings.Contains(err.Error(), "world.margin") || !strings.Contains(err.Error(), "--migrate") {
		t.Fatalf("without the flag, it gave %v", err)
	}
	wider.Migrate = true
	n = start(t, wider)
	must(n.Step(t.Context(), 1))
	if status := n.Status(); status.Revision != 2 || status.Tick != 4 || status.History != 1 {
		t.Errorf("the status is %v", status)
	}
}
