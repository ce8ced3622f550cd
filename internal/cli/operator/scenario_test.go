package operator_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/internal/testing/nodetest"
	"github.com/throng-sim/throng/internal/testing/testgame"
	"github.com/throng-sim/throng/shard"
	"github.com/throng-sim/throng/shard/space"
)

type wolf struct{ Age uint32 }

// den has three wolves, which age by a parameter, the length of a text file and the length of an asset in each tick.
func den(defaults string) *shard.Simulation {
	sim := shard.NewSimulation("den")
	sim.Defaults(defaults)
	shard.Fragment[wolf](sim, "wolf")
	shard.Metric(sim, "age", shard.Sum, func(w *wolf) uint64 { return uint64(w.Age) })
	sim.Configure(func(c *shard.Config) (err error) {
		var p struct {
			Step, Health uint32
			Asset, Fail  string
		}
		if err := c.Section("params").Decode(&p); err != nil {
			return err
		}
		var text, asset []byte
		if tale := c.Section("tale"); tale.Present() {
			if text, err = c.ReadFile(tale.Scalar()); err != nil {
				return err
			}
		}
		if p.Asset != "" {
			if asset, err = c.ReadAsset(p.Asset); err != nil {
				return err
			}
		}
		if p.Fail == "configure" {
			panic("no such den")
		}
		c.Remember("fail", p.Fail)
		c.OnMigrate(func(*shard.Migration) error {
			if p.Fail == "migrate" {
				return errors.New("the wolves will not move")
			}
			return nil
		})
		c.Setup(func(s *shard.Setup) error {
			for range 3 {
				s.World.Create(ecs.NewBundle(c.Registry, space.Position{}, wolf{}))
			}
			return nil
		})
		c.Processor("age", func(proc *ecs.Processor) {
			q := proc.Query()
			wolves := ecs.Write[wolf](q)
			proc.Run(func(ctx *ecs.Context) {
				for chunk := range q.Chunks(ctx) {
					for i := range wolves.Of(chunk) {
						wolves.Of(chunk)[i].Age += p.Step + uint32(len(text)+len(asset))
					}
				}
			})
		})
		return nil
	})
	return sim
}

const denDefaults = "params: {step: 1, health: 60}"

func startDen(t *testing.T, defaults string, args ...string) *nodetest.Node {
	return nodetest.Start(t, den(defaults), append(args, "--paused")...).Await("paused")
}

// agesBy steps the world, and checks how much a wolf has aged.
func agesBy(t *testing.T, n *nodetest.Node, want uint64) {
	t.Helper()
	var before, after struct {
		Entities int
		Stats    struct{ Age uint64 }
	}
	n.Do("--json", "report").Decode(t, &before)
	n.Do("step").Prints(t, "Paused")
	n.Do("--json", "report").Decode(t, &after)
	if after.Entities != 3 || after.Stats.Age-before.Stats.Age != 3*want {
		t.Fatalf("the wolves went from %+v to %+v, want each %d older", before, after, want)
	}
}

func write(t *testing.T, dir, name, content string) string {
	path := filepath.Join(dir, name)
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestShowEditDiffAndApply(t *testing.T) {
	t.Parallel()
	n := startDen(t, denDefaults)
	agesBy(t, n, 1)
	shown := n.Do("scenario", "show")
	shown.Prints(t, `^# Revision 1\.\n`)
	n.Do("scenario", "apply", nodetest.File(t, "same.yaml", shown.Stdout)).Prints(t, "Nothing differs from revision 1")

	edited := nodetest.File(t, "world.yaml", "\ufeff"+strings.NewReplacer("step: 1", "step: 5", "\n", "\r\n").Replace(shown.Stdout))
	n.Do("scenario", "diff", edited).Prints(t, `(?s)params.step +1 +5\n.*Nothing was changed`)
	agesBy(t, n, 1)
	n.Do("--json", "scenario", "apply", edited).Prints(t, `"revision":2,"tick":2}`)
	agesBy(t, n, 5)
	n.Do("scenario", "apply", edited).Prints(t, "Nothing differs from revision 2")
	n.Do("scenario", "apply", "--unset=params.step").Prints(t, "Revision 3 holds after tick 3")
	agesBy(t, n, 0)
	n.Do("status").Prints(t, "Revision +3")
}

func TestFilesAndAssetsAreRevised(t *testing.T) {
	t.Parallel()
	dir, data := t.TempDir(), t.TempDir()
	write(t, dir, "tale.txt", "ab")
	write(t, dir, "walls.bin", "0123456789")
	file := write(t, dir, "world.yaml", "tale: tale.txt\nparams: {asset: walls.bin}")
	n := startDen(t, denDefaults, "--scenario", file, "--data-dir", data)
	agesBy(t, n, 13)

	dir = t.TempDir() // The node does not know this folder.
	file = write(t, dir, "world.yaml", "tale: tale.txt\nparams: {asset: walls.bin}")
	write(t, dir, "tale.txt", "abcd")
	write(t, dir, "walls.bin", "01234567890123456789")
	n.Do("scenario", "apply", file).Prints(t, `(?s)tale.txt.*walls.bin|walls.bin.*tale.txt`)
	agesBy(t, n, 25)
	n.Do("scenario", "apply", "--set=params.step=2").Prints(t, "Revision 3")
	n.Stop()

	if err := os.Remove(filepath.Join(dir, "tale.txt")); err != nil {
		t.Fatal(err)
	}
	agesBy(t, startDen(t, denDefaults, "--data-dir", data), 26)
}

func TestABadRevisionLeavesTheWorldAsItWas(t *testing.T) {
	t.Parallel()
	n := startDen(t, denDefaults)
	for want, args := range map[string][]string{
		`unknown key "params.stp"; did you mean "step"`: {"--set=params.stp=2"},
		"broken.yaml:":          {nodetest.File(t, "broken.yaml", "params:\n\tstep: 2")},
		"seed":                  {"--set=seed=2"},
		"tick_rate":             {"--set=tick_rate=10"},
		"world.wrap":            {"--set=world.wrap=true"},
		"no such den":           {"--set=params.fail=configure"},
		"the wolves will not":   {"--set=params.fail=migrate"},
		"absent.bin":            {"--set=params.asset=absent.bin"},
		"absent.txt":            {"--set=tale=absent.txt"},
		"params.nothing":        {"--unset=params.nothing"},
		"made for revision 7":   {"--set=params.step=2", "--if-revision=7"},
		"blank.yaml is empty":   {nodetest.File(t, "blank.yaml", "\ufeff\r\n")},
		"name a change":         {},
		"give one or the other": {nodetest.File(t, "empty.yaml", "{}"), "--defaults"},
	} {
		for _, verb := range []string{"diff", "apply"} {
			n.Do(slices.Concat([]string{"scenario", verb}, args)...).Fails(t, want)
		}
	}
	n.Do("scenario", "show").Prints(t, `^# Revision 1\.`)
	agesBy(t, n, 1)
}

func TestOperatorsDoNotOverwriteEachOther(t *testing.T) {
	t.Parallel()
	n := nodetest.Start(t, testgame.New()).Await("running")
	nodetest.Until(t, "a tick", func() bool { return strings.Contains(n.Do("--json", "status").Stdout, `"entities":200`) })
	n.Do("scenario", "apply", "--set=limits.entities=150").Fails(t, "150")
	var operators sync.WaitGroup
	results := make([]nodetest.Result, 3)
	for i := range results {
		operators.Go(func() {
			results[i] = n.Do("scenario", "apply", "--if-revision=1", fmt.Sprint("--set=params.grace=", 10+i, "s"))
		})
	}
	operators.Wait()
	winner := slices.IndexFunc(results, func(r nodetest.Result) bool { return r.Code == 0 })
	for i, r := range results {
		if i != winner {
			r.Fails(t, "revision")
		}
	}
	n.Do("scenario", "show").Prints(t, fmt.Sprintf(`(?s)^# Revision 2\..*grace: %ds`, 10+winner))
}

func TestANewBuildsDefaultsAreListedAndCanBeTaken(t *testing.T) {
	t.Parallel()
	data := t.TempDir()
	n := startDen(t, denDefaults, "--data-dir", data, "--set=params.health=70")
	agesBy(t, n, 1)
	n.Stop()

	n = startDen(t, "params: {step: 4, health: 90}", "--data-dir", data, "--set=params.health=70")
	agesBy(t, n, 1)
	n.Do("scenario", "show").Prints(t, "defaults differ in 1 place")
	n.Do("--json", "scenario", "apply", "--defaults").Prints(t, `"changes":\[{"path":"params.step","from":"1","to":"4"}\]`)
	agesBy(t, n, 4)
	n.Do("scenario", "show").Prints(t, `(?s)^# Revision 2\.\n[^#]*health: 70`)
	if log := n.Stop().Stderr; !strings.Contains(log, "params.step: 1 -> 4") {
		t.Errorf("the log does not list the difference:\n%s", log)
	}
}

func TestAWatchedFileIsAppliedWhenItIsSaved(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	write(t, dir, "tale.txt", "a")
	file := write(t, dir, "world.yaml", "tale: tale.txt")
	n := startDen(t, denDefaults, "--scenario", file, "--watch")
	await := func(revision int) {
		nodetest.Until(t, "the revision", func() bool {
			return strings.HasPrefix(n.Do("scenario", "show").Stdout, fmt.Sprintf("# Revision %d.", revision))
		})
	}
	write(t, dir, "world.yaml", "tale: tale.txt\nparams: {step: 10}")
	await(2)
	agesBy(t, n, 11)
	write(t, dir, "tale.txt", "abc")
	await(3)
	agesBy(t, n, 13)

	write(t, dir, "world.yaml", "params: {step: many}")
	nodetest.Until(t, "the error", func() bool { return strings.Contains(n.Log(), "world.yaml:1") })
	agesBy(t, n, 13)
	write(t, dir, "world.yaml", "params: {step: 2}")
	await(4)
	agesBy(t, n, 2)

	// A file that names another for the first time is built once, and so is its error logged once.
	write(t, dir, "other.txt", "ab")
	write(t, dir, "world.yaml", "tale: other.txt\nparams: {step: 2}\nunknown_section: 1")
	nodetest.Until(t, "the error", func() bool { return strings.Contains(n.Log(), "unknown_section") })
	write(t, dir, "world.yaml", "tale: other.txt\nparams: {step: 2}")
	await(5)
	if count := strings.Count(n.Log(), "was not applied"); count != 2 {
		t.Errorf("two mistakes were logged %d times:\n%s", count, n.Log())
	}
}
