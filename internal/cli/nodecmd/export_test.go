package nodecmd_test

import (
	"encoding/csv"
	"encoding/json"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/throng-sim/throng"
	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/internal/testing/nodetest"
	"github.com/throng-sim/throng/internal/testing/testenv"
	"github.com/throng-sim/throng/shard"
	"github.com/throng-sim/throng/shard/space"
)

type (
	numbers struct {
		Small int8
		Word  uint32
		Big   uint64
		Low   int64
		Ratio float32
		Odd   float64
		Flag  bool
		Pair  [2]struct{ N int16 }
	}
	label struct {
		Text  ecs.Text[[32]byte]
		Items ecs.List[int8, [4]int8]
	}
	rare  struct{ Level uint8 }
	shiny struct{}
	late  struct{ N int32 }
)

var (
	oddTexts   = []string{"=1+1", "-2", "@x", "'quoted", "a,\"b\"\nc", "é\xff"}
	oddNumbers = []float64{math.NaN(), math.Inf(1), math.Inf(-1), 1e-300, -3, 0.1}
)

// cabinet has six entities with awkward values, which cross a border.
func cabinet() *shard.Simulation {
	sim := shard.NewSimulation("cabinet")
	sim.Defaults("{world: {size: [100, 100], shards: [2, 1], wrap: true}, params: {templates: [thing]}}")
	shard.Fragment[numbers](sim, "numbers", shard.Replicated())
	shard.Fragment[label](sim, "label", shard.Replicated())
	shard.Fragment[rare](sim, "rare", shard.Replicated(), shard.Stored(ecs.KindSparse))
	shard.Tag[shiny](sim, "shiny", shard.Replicated())
	shard.Resource[late](sim, "late")
	sim.Processor("move", func(p *ecs.Processor) {
		q := p.Query()
		positions := ecs.Write[space.Position](q)
		p.Run(func(ctx *ecs.Context) {
			for c := range q.Chunks(ctx) {
				for i := range positions.Of(c) {
					positions.Of(c)[i].X += 7.25
				}
			}
		})
	})
	sim.Configure(func(c *shard.Config) error {
		var params struct{ Templates []string }
		err := c.Section("params").Decode(&params)
		var thing *ecs.Bundle
		for _, name := range params.Templates {
			thing = c.Template(name, ecs.NewBundle(c.Registry, space.Position{}))
		}
		c.Setup(func(s *shard.Setup) error {
			for i, text := range oddTexts {
				l := label{Text: ecs.NewText[[32]byte](text)}
				l.Items.Append(int8(-i))
				n := numbers{-128, math.MaxUint32, math.MaxUint64 - uint64(i), math.MinInt64, 0.1, oddNumbers[i], i%2 == 0, [2]struct{ N int16 }{{-1}, {2}}}
				e := s.World.Create(thing.With(space.Position{X: float64(10 * i)}, l, n))
				if i%3 == 0 {
					ecs.Set(s.World, e, rare{uint8(i)})
					ecs.Add(s.World, e, shiny{})
				}
			}
			s.World.Create(thing)
			return nil
		})
		return err
	})
	return sim
}

func readCSV(t *testing.T, path string) [][]string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	rows, err := csv.NewReader(strings.NewReader(string(text))).ReadAll()
	if err != nil {
		t.Fatal(err)
	}
	return rows
}

// rowsByTick describes a CSV file as "tick:rows ...".
func rowsByTick(t *testing.T, path string) (text string) {
	t.Helper()
	rows := readCSV(t, path)[1:]
	for len(rows) > 0 {
		n := slices.IndexFunc(append(rows, []string{""}), func(row []string) bool { return row[0] != rows[0][0] })
		text, rows = text+fmt.Sprintf("%s:%d ", rows[0][0], n), rows[n:]
	}
	return text
}

// flatten names the values of a JSON object as an export names its columns.
func flatten(path string, value any, into map[string]string) {
	switch v := value.(type) {
	case map[string]any:
		into[path] = "true" // as for a tag
		for name, field := range v {
			flatten(strings.TrimPrefix(path+"."+name, "."), field, into)
		}
	case []any:
		list, _ := json.Marshal(v)
		into[path] = string(list)
		for i, item := range v {
			flatten(fmt.Sprintf("%s[%d]", path, i), item, into)
		}
	default:
		into[path] = fmt.Sprint(v)
	}
}

func sameValue(a, b string) bool {
	x, errX := strconv.ParseFloat(a, 64)
	y, errY := strconv.ParseFloat(b, 64)
	isInteger := strings.Trim(a+b, "-0123456789") == "" && !strings.Contains(a+b, ".")
	return a == b || errX == nil && errY == nil && !isInteger && (x == y || math.IsNaN(x) && math.IsNaN(y))
}

func TestDuckDBReadsAnExportAndAgreesWithQuery(t *testing.T) {
	duckdb := testenv.Tool(t, "duckdb")
	// CSV has no types, and DuckDB takes an integer past 63 bits for a float.
	for name, reader := range map[string]string{"w.parquet": "read_parquet('%s')", "w.csv": "read_csv('%s', types={'numbers.big': 'UBIGINT'})"} {
		path := filepath.Join(t.TempDir(), name)
		n := nodetest.Start(t, cabinet(), "--paused", "--export", path).Await("paused")
		n.Do("step", "4").Prints(t, "4")
		var answer struct {
			Entities []struct {
				ID        string
				Fragments map[string]any
			}
		}
		decoder := json.NewDecoder(strings.NewReader(n.Do("--json", "query").Stdout))
		decoder.UseNumber()
		if err := decoder.Decode(&answer); err != nil || n.Stop().Code != 0 {
			t.Fatal(err, n.Log())
		}
		from := fmt.Sprintf(reader, path)
		out, err := exec.Command(duckdb, "-json", "-c", "select columns(*)::varchar, (select count(*) from "+from+")::varchar as rows from "+from+" where tick = 4 order by entity").CombinedOutput()
		var rows []map[string]*string
		if err != nil || json.Unmarshal(out, &rows) != nil || len(rows) != 7 || len(answer.Entities) != 7 || len(rows[0]) != 19 {
			t.Fatalf("%s: %v: %s\n%+v", name, err, out, answer)
		}
		for i, e := range answer.Entities {
			want := map[string]string{"tick": "4", "entity": e.ID, "rows": "35", "shiny": "false"}
			flatten("", e.Fragments, want)
			for column, cell := range rows[i] {
				value, has := want[column]
				if cell != nil && column == "label.text" && name == "w.csv" {
					*cell = strings.TrimPrefix(*cell, "'")
				}
				if has != (cell != nil) || has && !sameValue(value, *cell) {
					t.Fatalf("%s: %s of entity %s is %q, and DuckDB has %s", name, column, e.ID, value, out)
				}
			}
		}
	}
}

func TestAnExportKeepsTextsTextAndIsTheSameFromRun(t *testing.T) {
	dir := t.TempDir()
	byNode, byRun := filepath.Join(dir, "node.csv"), filepath.Join(dir, "run.CSV")
	nodetest.Run(t, cabinet(), "--ticks=5", "--fast", "--every=2", "--export", byNode, "--export-fragments", "label, rare,position").Prints(t, `"tick":5`)
	options := throng.RunOptions{Ticks: 5, Every: 2, Export: byRun, ExportFragments: []string{"label", "rare", "position"}}
	if _, err := throng.Run(t.Context(), cabinet(), options); err != nil {
		t.Fatal(err)
	}
	rows := readCSV(t, byNode)
	if !slices.EqualFunc(rows, readCSV(t, byRun), slices.Equal) || rowsByTick(t, byNode) != "0:7 2:7 4:7 " {
		t.Errorf("the node has written %q, and Run %q", rows, readCSV(t, byRun))
	}
	var got []string
	for _, row := range rows[:8] {
		got = append(got, strings.Join(row[2:6], "|"))
	}
	slices.Sort(got[1:])
	want := []string{
		"label.text|label.items|rare.level|position.x", "''quoted|[-3]|3|30.0", "'-2|[-1]||10.0", "'=1+1|[0]|0|0.0", "'@x|[-2]||20.0",
		"a,\"b\"\nc|[-4]||40.0", "|||0.0", "é\ufffd|[-5]||50.0",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestAnExportGoesOnThroughARevisionAndARestart(t *testing.T) {
	path, dir := filepath.Join(t.TempDir(), "w.csv"), t.TempDir()
	args := []string{"--data-dir", dir, "--paused", "--export", path, "--export-fragments", "throng.template"}
	n := nodetest.Start(t, cabinet(), args...).Await("paused")
	n.Do("step", "1").Prints(t, "1")
	n.Do("scenario", "apply", "--set", "params.templates=[other, thing]").Prints(t, "2")
	n.Do("step", "1").Prints(t, "2")
	n.Stop()
	// A crash may leave rows of ticks that will run again, and half a row.
	earlier, _ := os.ReadFile(path)
	if err := os.WriteFile(path, append(earlier, "3,1,thing\n4,1,th"...), 0o600); err != nil {
		t.Fatal(err)
	}
	n = nodetest.Start(t, cabinet(), args...).Await("paused")
	n.Do("step", "2").Prints(t, "4")
	n.Stop()
	rows := readCSV(t, path)
	if got := rowsByTick(t, path); got != "0:7 1:7 2:7 3:7 4:7 " || slices.ContainsFunc(rows[1:], func(row []string) bool { return row[2] != "thing" }) {
		t.Errorf("got %q", rows)
	}
}

func TestAWorldThatResumesKeepsAFileThatItCannotContinue(t *testing.T) {
	args := []string{"--data-dir", t.TempDir(), "--fast"}
	nodetest.Run(t, cabinet(), append(args, "--ticks=2")...).Prints(t, `"tick":2`)
	for name, refusal := range map[string]string{"old.parquet": "cannot be continued", "old.csv": "other columns"} {
		old := nodetest.File(t, name, "earlier rows")
		got := nodetest.Run(t, cabinet(), append(args, "--ticks=4", "--export", old)...)
		if kept, _ := os.ReadFile(old); got.Code != 1 || !strings.Contains(got.Stderr, refusal) || string(kept) != "earlier rows" {
			t.Errorf("%s holds %q after %+v", name, kept, got)
		}
	}
}

func TestAnExportThatCannotBeRightIsRefused(t *testing.T) {
	kept := nodetest.File(t, "kept.csv", "kept")
	cases := map[string][]string{
		"must end in .csv or .parquet": {"--export=w.xlsx"},
		"no such file":                 {"--export", filepath.Join(t.TempDir(), "none", "w.csv")},
		"needs --export":               {"--export-fragments=label"},
		"--replay DIR --export":        {"--export", kept, "--cluster-listen=127.0.0.1:0"},
		`did you mean "label"`:         {"--export", kept, "--export-fragments=lable"},
		"is a resource":                {"--export", kept, "--export-fragments=late"},
		"use --replay":                 {"--export", kept, "--restore", t.TempDir()},
		"two columns":                  {"--export", kept, "--export-fragments=label,label"},
	}
	if _, err := os.Stat("/dev/full"); err == nil {
		for _, name := range []string{"full.csv", "full.parquet"} {
			link := filepath.Join(t.TempDir(), name)
			if err := os.Symlink("/dev/full", link); err != nil {
				t.Fatal(err)
			}
			cases[name+": no space left"] = []string{"--export", link}
		}
	}
	for message, args := range cases {
		got := nodetest.Run(t, cabinet(), append(args, "--ticks=2", "--fast")...)
		if got.Code != 1 || got.Stdout != "" || !strings.Contains(got.Stderr, message) {
			t.Errorf("want %q, got %+v", message, got)
		}
	}
	if text, _ := os.ReadFile(kept); string(text) != "kept" {
		t.Errorf("a refused export has left %q", text)
	}
}

func TestAReplayExportsWhatTheRunDid(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	archive, live, again := filepath.Join(dir, "archive"), filepath.Join(dir, "live.csv"), filepath.Join(dir, "again.csv")
	const fragments = "--export-fragments=position,label,throng.template"
	args := []string{"--data-dir", t.TempDir(), "--archive", archive, "--paused", "--fast", "--export", live, fragments}
	n := nodetest.Start(t, cabinet(), args...).Await("paused")
	n.Do("step", "2").Prints(t, "2")
	n.Do("scenario", "apply", "--set", "params.templates=[other, thing]").Prints(t, "2")
	n.Do("spawn", "other", "--at", "1,1").Prints(t, "")
	n.Do("step", "1").Prints(t, "3")
	n.Stop()
	n = nodetest.Start(t, cabinet(), args...).Await("paused")
	n.Do("step", "2").Prints(t, "5")
	n.Stop()

	nodetest.Run(t, cabinet(), "--replay", archive, "--export", again, fragments).Prints(t, `^{"tick":5,`)
	if !slices.EqualFunc(readCSV(t, live), readCSV(t, again), slices.Equal) || rowsByTick(t, again) != "0:7 1:7 2:7 3:8 4:8 5:8 " {
		t.Errorf("the run has written %q, and the replay %q", readCSV(t, live), readCSV(t, again))
	}
	nodetest.Run(t, cabinet(), "--replay", archive, "--export", again, "--every=2", "--ticks=3").Prints(t, `^{"tick":3,`)
	if got := rowsByTick(t, again); got != "0:7 2:7 " {
		t.Errorf("got %q", got)
	}
	if got := nodetest.Run(t, cabinet(), "--restore", archive, "--restore-to=3", "--ticks=5", "--export", again, "--every=6"); !strings.Contains(got.Stderr, "is as it was") {
		t.Errorf("an export without a tick: %+v", got)
	}
}
