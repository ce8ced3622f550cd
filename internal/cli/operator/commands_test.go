package operator_test

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/throng-sim/throng/internal/testing/harness"
	"github.com/throng-sim/throng/internal/testing/nodetest"
	"github.com/throng-sim/throng/internal/testing/oracle"
	"github.com/throng-sim/throng/internal/testing/testgame"
	"github.com/throng-sim/throng/sims/phold"
)

func startPhold(t *testing.T, args ...string) *nodetest.Node {
	return nodetest.Start(t, phold.New(), append(args, "--paused", "--name=n1", "--set=params.entities=300")...).Await("paused")
}

type entity struct {
	ID, Template string
	Shard        int
	Fragments    struct {
		Position struct{ X, Y float64 }
		Tally    *struct{ Number string }
	}
}

func TestStatusHasItsZeroValues(t *testing.T) {
	n := startPhold(t)
	status := n.Do("--json", "status")
	for _, pattern := range []string{`^{"state":"paused","tick":0,"epoch":\d+,"leader":"n1",`, `"nodes":\[{"name":"n1","alive":true`, `"shards":\[{"id":0,"node":"n1","entities":\d+`, `"degraded":false`, `"waiting_for":\[\]`} {
		status.Prints(t, pattern)
	}
	n.Do("status").Prints(t, `(?s)State +paused\n.*n1 +alive +leader +16 +300 `)
}

func TestInputsAndSignalsMatchTheOracle(t *testing.T) {
	n := startPhold(t)
	const token = 1<<64 - 3
	n.Do("step", "4").Prints(t, "^Paused at tick 4.\n$")
	for range 2 {
		n.Do("input", "inject", fmt.Sprintf(`{"token": %d}`, uint64(token)), "--idempotency-key=once").Prints(t, `^{"tick":5}\n$`)
	}
	n.Do("resume").Prints(t, "Running")
	var receipt, paused struct{ Tick uint64 }
	n.Do("input", "inject", "@"+nodetest.File(t, "p.json", "\ufeff// c\r\n{\"token\": \"7\"}")).Decode(t, &receipt)
	n.Do("--json", "pause").Decode(t, &paused)
	n.Do("step", "3e1").Prints(t, "Paused")

	world := oracle.DefaultPhold
	world.Entities = 300
	received, checksum := world.Run(paused.Tick+30, oracle.Injection{Tick: 5, Token: token}, oracle.Injection{Tick: receipt.Tick, Token: 7})
	n.Do("--json", "report").Prints(t, fmt.Sprintf(`^{"tick":%d,"entities":300,"hash":"\w+","stats":{"checksum":%d,"received":%d}}`, paused.Tick+30, checksum, received))
	n.Do("report").Prints(t, fmt.Sprintf(`stats.checksum +%d\n`, checksum))
}

func TestSignalArrivesAfterItsDelay(t *testing.T) {
	n := startPhold(t, "--set=params.events=0")
	var listed struct{ Entities []entity }
	n.Do("--json", "query", "--limit=1").Decode(t, &listed)
	id := listed.Entities[0].ID
	n.Do("signal", "hop", "--to", id, "--delay=5", "--payload", `{"token": 1}`).Prints(t, "arrive in tick 6")
	n.Do("step", "5").Prints(t, "5")
	n.Do("--json", "entity", id).Prints(t, `"received":"0"`)
	n.Do("step").Prints(t, "6")
	n.Do("--json", "entity", id).Prints(t, `"received":"1"`)
}

func TestQueryPagesAndFilters(t *testing.T) {
	n := startPhold(t)
	n.Do("step", "3").Prints(t, "3")
	type page struct {
		Total    int
		Entities []entity
	}
	numbers, inBox := map[string]bool{}, 0
	for after := "0"; ; {
		var p page
		n.Do("--json", "query", "--limit=7", "--after", after, "--fragments=tally", "--template=hopper").Decode(t, &p)
		if len(p.Entities) == 0 || p.Total != 300 {
			break
		}
		for _, e := range p.Entities {
			numbers[e.Fragments.Tally.Number], after = true, e.ID
			if at := e.Fragments.Position; at.X >= 100 && at.X <= 600 && at.Y <= 300 {
				inBox++
			}
		}
	}
	var boxed page
	n.Do("--json", "query", "--box=100,0,600,300", "--limit=0").Decode(t, &boxed)
	if len(numbers) != 300 || boxed.Total != inBox || inBox == 0 || len(boxed.Entities) > 0 {
		t.Errorf("paged through %d entities, %d of them in the box, where the query counts %d", len(numbers), inBox, boxed.Total)
	}
	n.Do("query", "--limit=2", "--fragments=step").Prints(t, `(?s)^ENTITY +SHARD +TEMPLATE +X +Y +STEP\n.*2 of 300 matches at tick 3`)
}

func TestSpawnAndDestroy(t *testing.T) {
	n := nodetest.Start(t, testgame.New(), "--set=params.entities=5").Await("running")
	var spawned struct{ Entity string }
	n.Do("--json", "spawn", "avatar", "--at=390,10.5", "--key=é", "--values", `{"name": {"text": "\u009b2J<b>"}}`).Decode(t, &spawned)
	var found entity
	n.Do("--json", "entity", "--key=é").Decode(t, &found)
	if found.ID != spawned.Entity || found.Shard != 3 || found.Template != "avatar" || found.Fragments.Position.Y != 10.5 {
		t.Errorf("spawned %v, found %+v", spawned, found)
	}
	n.Do("entity", found.ID).Prints(t, `name +{"text":"\\u009b2J(<b>|\\u003cb\\u003e)"}`)
	n.Do("--json", "query", "--fragments=wallet").Prints(t, `"total":1\b`)
	n.Do("spawn", "avatar", "--key=é").Fails(t, "rejected")
	n.Do("destroy", "--key=é").Prints(t, "Destroyed "+found.ID)
	nodetest.Until(t, "it is gone", func() bool { return strings.Contains(n.Do("entity", found.ID).Stderr, "there is no entity") })
	n.Do("destroy", found.ID).Fails(t, "rejected")
}

func TestSchemaAndPipeline(t *testing.T) {
	n := startPhold(t)
	n.Do("step", "20").Prints(t, "20")
	n.Do("schema").Prints(t, `input +inject +{token uint64}`)
	n.Do("--json", "schema").Prints(t, `^{"simulation":"phold"`)
	var pipeline struct {
		Processors []struct {
			Name    string
			TotalMs float64 `json:"total_ms"`
		}
	}
	n.Do("--json", "pipeline").Decode(t, &pipeline)
	if p := pipeline.Processors; len(p) != 2 || p[0].Name != "move" || p[0].TotalMs <= 0 {
		t.Errorf("got %+v", p)
	}
	n.Do("pipeline").Prints(t, `(?s)move .*%.*receive `)
	n.Do("pipeline", "--graph").Prints(t, `(?s)^digraph.*"move" -> "receive";`)
}

func TestBackupRestoresTheWorld(t *testing.T) {
	n := startPhold(t, "--data-dir", t.TempDir())
	n.Do("step", "5").Prints(t, "5")
	n.Do("--json", "checkpoint").Prints(t, `^{"tick":5}`)
	n.Do("input", "inject", `{"token": 7}`).Prints(t, "6")
	n.Do("step", "30").Prints(t, "35")
	file := filepath.Join(t.TempDir(), "a é.backup")
	n.Do("snapshot", "save", file).Prints(t, "Saved")
	nodetest.Coordinator(t, "--json", "snapshot", "inspect", file).Prints(t, `"simulation":"phold".*"last_tick":35`)
	if restored, live := nodetest.Run(t, phold.New(), "--restore", file, "--ticks=35"), n.Do("--json", "report"); restored.Stdout != live.Stdout {
		t.Errorf("restored %+v, live %+v", restored, live)
	}

	whole, _ := os.ReadFile(file)
	n.Stop()
	n.Do("snapshot", "save", file).Fails(t, "cannot reach")
	left, _ := os.ReadDir(filepath.Dir(file))
	if kept, _ := os.ReadFile(file); !slices.Equal(kept, whole) || len(left) != 1 {
		t.Errorf("a save that failed changed the folder: %v", left)
	}
	nodetest.Coordinator(t, "snapshot", "inspect", nodetest.File(t, "cut", string(whole[:len(whole)-9]))).Fails(t, "cut: ")
}

func TestHaltIsShownAndLeft(t *testing.T) {
	n := nodetest.Start(t, testgame.New(), "--data-dir", t.TempDir(), "--set=params.panic_at=3").Await("halted")
	n.Do("status").Prints(t, `(?s)Halt +tick 3, shard 15, processor bomb: .*testgame.go`)
	n.Do("resume", "--disable=bom").Fails(t, `did you mean "bomb"?`)
	n.Do("resume", "--disable=bomb").Prints(t, "Running")
	n.Do("step", "5").Prints(t, "Paused")
	n.Do("pipeline").Prints(t, `bomb \(off\)`)
}

func TestEachMistakeGivesOneMessage(t *testing.T) {
	n := startPhold(t)
	for args, want := range map[string]string{
		"stats":                         `did you mean "status"?`,
		"snapshot load x":               `there is no command "load"`,
		"move 1":                        "usage: coordinator move SHARD NODE",
		"move 99 n1":                    "99",
		"move 1 n9":                     "n9",
		"drain n1":                      "n1",
		"step 0":                        "from 1 to",
		"step ten":                      "whole number",
		"input injet {}":                `did you mean "inject"?`,
		`input inject {"tokn":1}`:       "tokn",
		`input inject {"token":-1}`:     "token",
		"input inject {token}":          "not valid JSON",
		"signal hop":                    "--to ENTITY or with --key",
		"signal hop --to=1 --delay=3e9": "delay",
		"spawn":                         "needs a template or a fragment",
		"spawn hopper --at=1,NaN":       "--at needs X,Y",
		"entity 12345":                  "no entity 12345",
		"entity --key=nobody":           `no entity has the key "nobody"`,
		"query --box=5,5,1,1":           "X0 <= X1",
		"query --fragments=taly":        `did you mean "tally"?`,
		"query --limit=1e6":             "at most 10000",
		"token --role=operator":         "--secret-file",
		"--addr=ftp://x status":         "--addr needs",
	} {
		t.Run(args, func(t *testing.T) { n.Do(strings.Fields(args)...).Fails(t, want) })
	}
}

func TestUnreachableNodes(t *testing.T) {
	mute, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer mute.Close()
	n, gone := startPhold(t), harness.FreeAddress(t)
	nodetest.Coordinator(t, "--addr", gone, "status").Fails(t, "cannot reach a node at "+gone)
	nodetest.Coordinator(t, "--addr", gone+","+n.Addr, "step").Prints(t, "tick 1")
	nodetest.Coordinator(t, "--addr", mute.Addr().String(), "--timeout=200ms", "input", "inject").Fails(t, "pass --idempotency-key")
}

func TestCompletionAsksTheNode(t *testing.T) {
	t.Setenv("THRONG_ADDR", startPhold(t).Addr)
	nodetest.Coordinator(t, "__complete", "input", "").Prints(t, "^inject\n")
	nodetest.Coordinator(t, "__complete", "move", "1", "").Prints(t, "^n1\n")
	nodetest.Coordinator(t, "__complete", "query", "--fragments", "step,").Prints(t, "step,tally\n")
	nodetest.Coordinator(t, "completion", "bash").Prints(t, "bash completion")
}

func TestEveryCommandHasAnExampleAndAPlaceInTheManual(t *testing.T) {
	manual, err := os.ReadFile("../../../docs/cli.md")
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(nodetest.Coordinator(t, "__complete", "").Stdout) {
		if name, _, ok := strings.Cut(line, "\t"); ok && name != "help" && name != "completion" {
			nodetest.Coordinator(t, name, "--help").Prints(t, "Examples:")
			if !strings.Contains(string(manual), "`"+name) {
				t.Errorf("docs/cli.md lacks %s", name)
			}
		}
	}
}
