package node_test

import (
	"flag"
	"os"
	"path/filepath"
	"testing"

	"github.com/throng-sim/throng/internal/contract"
	"github.com/throng-sim/throng/internal/node"
	"github.com/throng-sim/throng/internal/testing/oracle"
	"github.com/throng-sim/throng/sims/phold"
)

// Once a format is released, its files in testdata must never be written again.
var record = flag.String("record", "", "write a data folder and a backup of this build's format to this `folder`")

// TestRecordFormats leaves a world as a crash would: paused at tick 15, with a checkpoint of
// tick 10, and inputs in the log for ticks 11 and 16.
func TestRecordFormats(t *testing.T) {
	if *record == "" {
		t.Skip("it runs only with -record")
	}
	cfg := small()
	cfg.Scenario = config(contract.Unwrap(phold.New()), "params.entities=20", "world.shards=[2,1]").Scenario
	cfg.DataDir, cfg.Name, cfg.BuildID = t.TempDir(), "n1", "recorded"
	n := start(t, cfg)
	must(n.Step(t.Context(), 10))
	must(n.Checkpoint(t.Context()))
	apply(n, contract.Submission{Input: input("inject"), Key: "first"})
	must(n.Step(t.Context(), 5))
	apply(n, contract.Submission{Input: input("inject")})

	must(0, os.CopyFS(filepath.Join(*record, "folder"), os.DirFS(cfg.DataDir)))
	backup := must(os.Create(filepath.Join(*record, "backup")))
	must(0, n.Backup(t.Context(), backup))
	must(0, backup.Close())
}

func TestEveryReleasedFormatStillOpens(t *testing.T) {
	model := oracle.DefaultPhold
	model.Entities = 20
	received, checksum := model.Run(60, oracle.Injection{Tick: 11, Token: 7}, oracle.Injection{Tick: 16, Token: 7})

	versions := must(filepath.Glob(filepath.Join("testdata", "v*")))
	if len(versions) == 0 {
		t.Fatal("testdata has no versions")
	}
	for _, version := range versions {
		dir := t.TempDir()
		must(0, os.CopyFS(dir, os.DirFS(filepath.Join(version, "folder"))))
		for _, cfg := range []node.Config{{DataDir: dir}, {Restore: filepath.Join(version, "backup")}} {
			cfg.Build, cfg.Fast, cfg.Paused = small().Build, true, true
			n := start(t, cfg)
			if cfg.DataDir != "" {
				if r := apply(n, contract.Submission{Input: input("inject"), Key: "first"}); r.Tick != 11 {
					t.Errorf("%s: a repeat has the receipt %+v", version, r)
				}
			}
			tick := must(n.Step(t.Context(), 45))
			if stats := must(n.Report(t.Context())).Stats; tick != 60 || stats["received"] != received || stats["checksum"] != checksum {
				t.Errorf("%s, backup %q: tick %d has the stats %v, not %d and %d", version, cfg.Restore, tick, stats, received, checksum)
			}
		}
	}
}
