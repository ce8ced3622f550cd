package node_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/throng-sim/throng/internal/checkpoint"
	"github.com/throng-sim/throng/internal/contract"
	"github.com/throng-sim/throng/internal/host"
	"github.com/throng-sim/throng/internal/node"
	"github.com/throng-sim/throng/internal/scenario"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
	"github.com/throng-sim/throng/sims/drift"
	"github.com/throng-sim/throng/sims/phold"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func config(sim contract.Simulation, set ...string) node.Config {
	return node.Config{
		Scenario: must(scenario.Load(sim.Name(), scenario.Options{Defaults: map[string]string{sim.Name(): sim.Defaults()}, Set: set})),
		Build:    func(s *scenario.Scenario, _ bool) (contract.Program, error) { return sim.Build(s) },
		Workers:  1, Fast: true,
	}
}

func small() node.Config {
	cfg := config(contract.Unwrap(phold.New()), "params.entities=20")
	cfg.Paused = true
	return cfg
}

func start(t testing.TB, cfg node.Config, prepare ...func(*node.Node)) *node.Node {
	n := must(node.New(t.Context(), cfg))
	for _, fn := range prepare {
		fn(n)
	}
	must(0, n.Start())
	t.Cleanup(func() { must(0, n.Shutdown(context.Background())) })
	return n
}

func input(name string) *throngv1.Input {
	return &throngv1.Input{Kind: &throngv1.Input_World{World: &throngv1.WorldInput{Name: name, Payload: []byte{7}}}}
}

func apply(n *node.Node, s contract.Submission) contract.Receipt {
	done := make(chan contract.Receipt, 1)
	must(0, n.Submit(s, func(r contract.Receipt, err error) { done <- must(r, err) }))
	return <-done
}

func TestReceipts(t *testing.T) {
	n := start(t, small())
	keyed := contract.Submission{Input: input("no-such-input"), Key: "k"}
	if r := apply(n, keyed); r.Tick != 1 || !r.Pending {
		t.Errorf("while paused: %+v", r)
	}
	must(n.Resume(t.Context(), nil, nil))
	if r := apply(n, keyed); r.Tick != 1 || r.Pending || r.Result.GetError() == "" {
		t.Errorf("the repeat of an input that was rejected: %+v", r)
	}
	if r := apply(n, contract.Submission{Input: input("inject")}); r.Tick <= 1 || r.Pending || r.Result.GetError() != "" {
		t.Errorf("while running: %+v", r)
	}
}

func TestInputsThatCannotGoInTheLogAreRefused(t *testing.T) {
	n := start(t, small())
	huge := input("inject")
	huge.GetWorld().Payload = make([]byte, 2<<20)
	for i, s := range []contract.Submission{{}, {Input: huge}, {Input: input("\xff")}, {Input: input("inject"), Key: strings.Repeat("k", 600)}} {
		if err := n.Submit(s, nil); !errors.Is(err, node.ErrRefused) {
			t.Errorf("case %d gave %v", i, err)
		}
	}
	if err := n.Drain(t.Context(), "\xff"); !errors.Is(err, node.ErrRefused) {
		t.Errorf("a bad name gave %v", err)
	}
	apply(n, contract.Submission{Input: input("inject")})
}

func TestTheQueueOfInputsIsBoundedAndEveryOneIsAnswered(t *testing.T) {
	n := start(t, small())
	large := input("inject")
	large.GetWorld().Payload = make([]byte, 900<<10)
	answers := make(chan error, 1000)
	accepted, err := 0, error(nil)
	for ; err == nil && accepted < cap(answers); accepted++ {
		err = n.Submit(contract.Submission{Input: large}, func(_ contract.Receipt, err error) { answers <- err })
	}
	must(0, n.Shutdown(t.Context()))
	if !errors.Is(err, node.ErrBusy) || len(answers) != accepted-1 {
		t.Errorf("input %d gave %v, and %d were answered", accepted, err, len(answers))
	}
}

func TestObserversAndHandlers(t *testing.T) {
	ticks := make(chan uint64, 100)
	n := start(t, small(), func(n *node.Node) {
		n.Observe(func(b contract.Boundary) { ticks <- b.Tick })
		n.Handle("echo", func(b contract.Boundary, q []byte) []byte { return fmt.Appendf(q, "@%d", b.Tick) })
		n.Handle("panic", func(contract.Boundary, []byte) []byte { panic("oh") })
	})
	must(n.Step(t.Context(), 2))
	n.Wake()
	if got := []uint64{<-ticks, <-ticks, <-ticks, <-ticks}; !slices.Equal(got, []uint64{0, 1, 2, 2}) {
		t.Errorf("the boundaries are %v", got)
	}
	for _, topic := range []string{"panic", "unknown"} {
		if _, _, err := n.Ask(t.Context(), topic, nil); err == nil || !strings.Contains(err.Error(), topic) {
			t.Errorf("%s gave %v", topic, err)
		}
	}
	if tick, answers, err := n.Ask(t.Context(), "echo", []byte("q")); err != nil || tick != 2 || len(answers) != 1 || string(answers[0]) != "q@2" {
		t.Errorf("tick %d, %q, %v", tick, answers, err)
	}
}

func TestACommandEndsWithItsContextOrItsNode(t *testing.T) {
	n := start(t, small())
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	if _, err := n.Step(ctx, 1<<39); !errors.Is(err, context.DeadlineExceeded) {
		t.Error(err)
	}
	if _, err := n.Checkpoint(t.Context()); !errors.Is(err, node.ErrRefused) {
		t.Error(err)
	}
	must(0, n.Shutdown(t.Context()))
	if _, err := n.Report(t.Context()); !errors.Is(err, node.ErrStopped) || n.Live() == nil {
		t.Error(err)
	}
}

func TestABackupHoldsTheWorldAndTheInputsThatWait(t *testing.T) {
	for _, dir := range []string{"", t.TempDir()} {
		cfg := small()
		cfg.DataDir = dir
		n := start(t, cfg)
		must(n.Step(t.Context(), 10))
		apply(n, contract.Submission{Input: input("inject")})
		var backup bytes.Buffer
		must(0, n.Backup(t.Context(), &backup))
		path := filepath.Join(t.TempDir(), "backup")
		must(0, os.WriteFile(path, backup.Bytes(), 0o600))
		size := int64(backup.Len())
		if info := must(checkpoint.InspectBackup(&backup)); info.LastTick != 10 || info.Inputs != 1 || info.Entities != 20 || info.Bytes != size {
			t.Errorf("it is described as %+v", info)
		}
		must(n.Step(t.Context(), 30))
		want := must(n.Report(t.Context()))

		restored := start(t, node.Config{Build: cfg.Build, Restore: path, StopAfter: &want.Tick, Fast: true})
		if got := must(restored.Wait()); got.Hash != want.Hash {
			t.Errorf("the restored world gives %v, not %v", got, want)
		}
	}
}

func TestAFolderResumesAsItWas(t *testing.T) {
	cfg := small()
	cfg.DataDir, cfg.Name = t.TempDir(), "first"
	n := start(t, cfg)
	must(n.Step(t.Context(), 10))
	want := must(n.Report(t.Context()))
	must(0, n.Shutdown(t.Context()))

	n = start(t, node.Config{Build: cfg.Build, DataDir: cfg.DataDir})
	if got := must(n.Report(t.Context())); got.Hash != want.Hash || n.Name() != "first" || n.Status().State != "paused" || n.Counters().Ticks > 0 {
		t.Errorf("it gives %v, not %v, with the status %v", got, want, n.Status())
	}
	must(0, n.Shutdown(t.Context()))

	must(0, os.RemoveAll(filepath.Join(cfg.DataDir, "log")))
	if _, err := node.New(t.Context(), cfg); err == nil || !strings.Contains(err.Error(), "lost its log") {
		t.Errorf("without a log it gave %v", err)
	}
}

func TestARunOfNoTicksReportsTheSetUp(t *testing.T) {
	cfg := small()
	cfg.StopAfter = new(uint64)
	if got := must(start(t, cfg).Wait()); got.Tick != 0 || got.Entities != 20 {
		t.Error(got)
	}
}

func TestAFailureOfTheSeriesStopsTheNode(t *testing.T) {
	cfg, full := small(), errors.New("full")
	cfg.Series = func(contract.Boundary, contract.Report) error { return full }
	if _, err := start(t, cfg).Wait(); !errors.Is(err, full) {
		t.Error(err)
	}
}

func TestWrongSettingsAreNamed(t *testing.T) {
	for want, change := range map[string]func(*node.Config){
		"will not do":      func(c *node.Config) { c.Name = "a b" },
		"--cluster-listen": func(c *node.Config) { c.Expect = 3 },
		"--data-dir":       func(c *node.Config) { c.ClusterListen = "127.0.0.1:7946" },
		"two after it":     func(c *node.Config) { c.ClusterListen, c.DataDir = "127.0.0.1:65535", t.TempDir() },
		"--join": func(c *node.Config) {
			c.ClusterListen, c.DataDir, c.Join = "127.0.0.1:7946", t.TempDir(), []string{"a:b"}
		},
		"cannot restore": func(c *node.Config) { c.Restore = t.TempDir() },
	} {
		cfg := small()
		change(&cfg)
		if _, err := node.New(t.Context(), cfg); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}

// BenchmarkTick runs a world of one entity, to show what a node adds to each tick of its host.
func BenchmarkTick(b *testing.B) {
	cfg := config(contract.Unwrap(drift.New()), "params.entities=1", "world.shards=[1,1]")
	cfg.Paused = true
	b.Run("host", func(b *testing.B) {
		n := start(b, cfg)
		local := must(host.NewLocal(must(n.World(b.Context())), 1, host.Options{Workers: 1, System: n.System()}))
		defer local.Close()
		for b.Loop() {
			must(local.Step())
		}
	})
	for _, name := range []string{"node", "node-with-folder"} {
		b.Run(name, func(b *testing.B) {
			if name != "node" {
				cfg.DataDir = b.TempDir()
			}
			n := start(b, cfg)
			must(n.Step(b.Context(), 20_000))
			b.ResetTimer()
			must(n.Step(b.Context(), uint64(b.N)))
		})
	}
}
