package nodecmd_test

import (
	"encoding/json"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/throng-sim/throng/internal/testing/nodetest"
	"github.com/throng-sim/throng/internal/testing/oracle"
	"github.com/throng-sim/throng/internal/testing/testgame"
	"github.com/throng-sim/throng/shard"
	"github.com/throng-sim/throng/sims/phold"
)

func small() oracle.Phold {
	world := oracle.DefaultPhold
	world.Entities = 100
	return world
}

type report struct {
	Tick, Entities uint64
	Hash           string
	Stats          struct{ Received, Checksum uint64 }
}

func TestFlagsAndEnvironmentGiveTheReport(t *testing.T) {
	t.Setenv("THRONG_SET", "params.entities=100; seed=9")
	t.Setenv("THRONG_FAST", "true")
	t.Setenv("THRONG_TICKS", "7")
	result := nodetest.Run(t, phold.New(), "--ticks=4e1")
	var got report
	result.Decode(t, &got)
	world := small()
	world.Seed = 9
	if received, checksum := world.Run(40); got.Tick != 40 || got.Entities != 100 || got.Hash == "" || got.Stats.Received != received || got.Stats.Checksum != checksum {
		t.Errorf("got %+v, want received %d, checksum %d", got, received, checksum)
	}
	for line := range strings.Lines(result.Stderr) {
		if !json.Valid([]byte(line)) {
			t.Errorf("a log line is not JSON: %s", line)
		}
	}
	t.Setenv("THRONG_WORKERS", "many")
	nodetest.Run(t, phold.New()).Fails(t, "THRONG_WORKERS")
}

func TestTickZeroIsTheStateAfterSetUp(t *testing.T) {
	nodetest.Run(t, phold.New(), "--set=params.entities=100", "--ticks=0").Prints(t, `^{"tick":0,"entities":100,.*"received":0`)
}

func TestSeriesContinuesWithItsWorld(t *testing.T) {
	file := nodetest.File(t, "é s.csv", "an older run\n")
	common := []string{"--set=params.entities=100", "--fast", "--every=10", "--series", file, "--data-dir", t.TempDir()}
	nodetest.Run(t, phold.New(), append(common, "--set=seed=x")...).Fails(t, "seed")
	if kept, _ := os.ReadFile(file); string(kept) != "an older run\n" {
		t.Errorf("a start that failed left %q", kept)
	}
	nodetest.Run(t, phold.New(), append(common, "--ticks=25")...).Prints(t, `"tick":25`)
	nodetest.Run(t, phold.New(), append(common, "--ticks=50")...).Prints(t, `"tick":50`)
	want := "tick,entities,received,checksum\n"
	for tick := uint64(0); tick <= 50; tick += 10 {
		received, checksum := small().Run(tick)
		want += fmt.Sprintf("%d,100,%d,%d\n", tick, received, checksum)
	}
	if got, _ := os.ReadFile(file); string(got) != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
}

func TestDataFolderKeepsItsScenario(t *testing.T) {
	dir := t.TempDir()
	nodetest.Run(t, phold.New(), "--data-dir", dir, "--set=params.entities=100", "--ticks=3").Prints(t, `"entities":100`)
	nodetest.Run(t, phold.New(), "--data-dir", dir, "--ticks=6").Prints(t, `"tick":6,"entities":100,`)
	for want, sim := range map[string]*shard.Simulation{"params.entities is 101, not 100": phold.New(), "phold": testgame.New()} {
		if got := nodetest.Run(t, sim, "--data-dir", dir, "--set=params.entities=101", "--ticks=9"); got.Code == 0 || !strings.Contains(got.Stderr, want) {
			t.Errorf("want a failure with %q, got %+v", want, got)
		}
	}
}

func TestEachMistakeGivesOneMessage(t *testing.T) {
	busy, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer busy.Close()
	missing := filepath.Join(t.TempDir(), "no", "file")
	for want, args := range map[string][]string{
		"cannot listen on " + busy.Addr().String(): {"--listen", busy.Addr().String()},
		"--listen needs HOST:PORT":                 {"--listen=7470"},
		"--listen :0 is not a loopback address":    {"--listen=:0"},
		"--cluster-listen 0.0.0.0:1 is not a loop": {"--cluster-listen=0.0.0.0:1", "--data-dir", missing},
		`s.yaml:2: unknown key "params.entites"`:   {"--scenario", nodetest.File(t, "s.yaml", "params:\n  entites: 5")},
		`did you mean "phold"?`:                    {"--scenario=fold"},
		`did you mean "--ticks"?`:                  {"--tick=5"},
		"goes after --scenario":                    {"phold"},
		"must be a whole number":                   {"--ticks=1.5"},
		"--every needs --series":                   {"--every=5"},
		"--series: ":                               {"--series", missing},
		"need --cluster-listen":                    {"--join=127.0.0.1:1"},
		"needs --data-dir":                         {"--cluster-listen=127.0.0.1:1"},
		"needs at least 16":                        {"--secret-file", nodetest.File(t, "secret", "short")},
		"go together":                              {"--tls-cert", missing},
		"is not an origin":                         {"--allow-origin=game.example"},
		"--log-level must be":                      {"--log-level=loud"},
		filepath.Join("no", "file"):                {"--restore", missing},
	} {
		nodetest.Run(t, phold.New(), args...).Fails(t, want)
	}
}

func TestPanicEndsALoneNodeWithItsPlace(t *testing.T) {
	got := nodetest.Run(t, testgame.New(), "--fast", "--ticks=9", "--set=params.panic_at=5")
	if got.Code != 1 || got.Stdout != "" || !strings.Contains(got.Stderr, "halted at tick 5, shard 15, processor bomb: ") || !strings.Contains(got.Stderr, "testgame.go") {
		t.Errorf("got %+v", got)
	}
}

func TestSignalStopsTheNode(t *testing.T) {
	n := nodetest.Start(t, testgame.New()).Await("running")
	n.Stop().Prints(t, "^The inspector is at http://"+n.Addr+"/\n$")
	nodetest.Start(t, testgame.New(), "--json").Await("running").Stop().Prints(t, "^$")
	if got := nodetest.Start(t, testgame.New(), "--ticks=1e9").Await("running").Stop(); got.Code == 0 || !strings.Contains(got.Stderr, "no report") {
		t.Errorf("an interrupted run: got %+v", got)
	}
}

func TestManualListsEveryFlag(t *testing.T) {
	manual, err := os.ReadFile("../../../docs/cli.md")
	if err != nil {
		t.Fatal(err)
	}
	flags := regexp.MustCompile(`--[a-z-]+`).FindAllString(nodetest.Run(t, phold.New(), "--help").Stdout, -1)
	for _, flag := range append(flags, "--version") {
		if !strings.Contains(string(manual), "`"+flag) {
			t.Errorf("docs/cli.md lacks %s", flag)
		}
	}
	nodetest.Run(t, phold.New(), "--version").Prints(t, `version \S+ \(go`)
}
