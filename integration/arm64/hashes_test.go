package arm64

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/throng-sim/throng/internal/testing/harness"
)

// overrides make a built-in simulation small enough for an emulator. The sandbox is empty without them.
var overrides = map[string][]string{
	"city":    {"params.entities=600", "world.size=[200, 200]"},
	"drift":   {"params.entities=1000"},
	"flock":   {"params.entities=400", "world.size=[200, 200]"},
	"phold":   {"params.entities=500"},
	"sandbox": {"world.size=[40, 40]", "world.shards=[2, 2]", "templates={cart: {traits: {motion: {velocity: [1.1, 0.7]}}}}", "spawn=[{template: cart, count: 100}]"},
}

func scenario(name string, more ...string) []string {
	args := []string{"--scenario", name}
	for _, set := range overrides[name] {
		args = append(args, "--set", set)
	}
	return append(args, more...)
}

// The worlds are the built-in simulations and the example of each package of the gameplay kit.
func TestEveryWorldHasTheSameReport(t *testing.T) {
	native, emulated := nodes(t)
	worlds := must(filepath.Glob("../../gameplay/*/example.yaml"))
	for _, entry := range must(os.ReadDir("../../sims")) {
		if entry.IsDir() {
			worlds = append(worlds, entry.Name())
		}
	}
	for _, world := range worlds {
		t.Run(strings.TrimPrefix(world, "../../"), func(t *testing.T) {
			t.Parallel()
			args := scenario(world, "--ticks", "200", "--fast")
			want := run(t, native, args...)
			if got := run(t, emulated, args...); got != want {
				t.Errorf("arm64 reports\n%sand amd64\n%s", got, want)
			}
			if got := run(t, append([]string{"env", "GODEBUG=cpu.fma=off"}, native...), args...); got != want {
				t.Errorf("without FMA the report is\n%sand with it\n%s", got, want)
			}
		})
	}
}

func TestAMixedClusterHasTheSameReportAndWarns(t *testing.T) {
	native, emulated := nodes(t)
	args := scenario("city", "--ticks", "100", "--fast")
	want := run(t, native, args...)
	c := harness.New(t, native[0], 2, args...)
	c.Nodes[1].Command = emulated
	c.Start()
	for _, n := range c.Nodes {
		if got := output(t, n); got != want {
			t.Errorf("%s reports\n%sand a lone node\n%s", n.Name, got, want)
		}
		if !strings.Contains(n.Log(), "on n1; arm64-fused-") {
			t.Errorf("%s does not tell the nodes apart", n.Name)
		}
	}
}

func TestAnAmd64ArchiveVerifiesOnArm64(t *testing.T) {
	native, emulated := nodes(t)
	archive := t.TempDir()
	n := harness.Lone(t, native[0], scenario("city", "--paused", "--fast", "--archive", archive)...)
	n.DataDir = t.TempDir()
	n.Start()
	n.AwaitState("paused")
	n.Do("step", "60")
	n.Do("checkpoint")
	n.Do("scenario", "apply", "--set", "params.without=[pavement-x-0-1]")
	n.Do("step", "60")
	harness.Terminate(n)

	var got struct {
		OK                   bool
		LastTick             uint64 `json:"last_tick"`
		Digests, Checkpoints int
	}
	output := run(t, emulated, "--verify", archive, "--json")
	if err := json.Unmarshal([]byte(output), &got); err != nil || !got.OK || got.LastTick != 120 || got.Digests == 0 || got.Checkpoints < 2 {
		t.Errorf("got %s: %v", output, err)
	}
}
