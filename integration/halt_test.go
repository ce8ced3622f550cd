package integration

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/throng-sim/throng/internal/testing/harness"
)

// expectCounts checks that each entity of "fragile" has counted every tick once.
func expectCounts(t *testing.T, n *harness.Node) {
	t.Helper()
	if r := fetchReport(t, n); r.Stats["ticks"].String() != fmt.Sprint(60*r.Tick) {
		t.Errorf("the report is %v", r)
	}
}

func TestAHaltedWorldIsBackedUpAndResumesUnderAFixedBuild(t *testing.T) {
	t.Parallel()
	c := harness.New(t, self, 3, "--scenario", "fragile", "--set", "params.panic_at=20")
	c.Start()
	n := c.Nodes[0]
	status := n.AwaitState("halted")
	if h := status.Halt; status.Tick != 19 || h.Tick != 20 || h.Shard != 4 || h.Processor != "risky" || !strings.Contains(h.Stack, "main_test.go") {
		t.Errorf("the status is %v", status)
	}
	expectCounts(t, n)

	backup := filepath.Join(t.TempDir(), "halted.throng")
	n.Do("snapshot", "save", backup)
	if info := n.Do("snapshot", "inspect", backup); !strings.Contains(info, "the fragile part broke") {
		t.Errorf("the backup is described as %s", info)
	}
	lone := harness.Lone(t, self, "--restore", backup, "--ticks", "25")
	lone.Start()
	if code, _ := lone.Wait(); code == 0 || !strings.Contains(lone.Log(), "tick 20, shard 4, processor risky") || !strings.Contains(lone.Log(), "main_test.go") {
		t.Errorf("the restored world exited with code %d", code)
	}

	if _, err := n.Try("resume"); err == nil || !strings.Contains(err.Error(), "halted in tick 20") {
		t.Errorf("resume under the same build gave %v", err)
	}
	c.AwaitHealth()
	upgrade(t, "fixed", c.Nodes...)
	for _, n := range c.Nodes {
		harness.Terminate(n)
		n.Start()
		harness.Await(t, "readiness", n.Ready)
	}
	n.Do("resume")
	n.AwaitTicks(5)
	expectCounts(t, n)
}

func TestThreeDeathsInOneTickHaltUntilTheProcessorIsOff(t *testing.T) {
	t.Parallel()
	n := harness.Lone(t, self, "--scenario", "fragile", "--set", "params.die_at=10")
	n.DataDir = t.TempDir()
	for range 3 {
		n.Start()
		if code, _ := n.Wait(); code != 3 {
			t.Fatalf("it exited with code %d", code)
		}
	}
	n.Start()
	if status := n.AwaitState("halted"); status.Tick != 9 || status.Halt.Tick != 10 {
		t.Errorf("the status is %v", status)
	}
	n.Do("resume", "--disable", "risky")
	n.AwaitTicks(5)
	expectCounts(t, n)
}

func TestAChangedSchemaIsRefusedAndThenMigrated(t *testing.T) {
	t.Parallel()
	c := harness.New(t, self, 3, "--scenario", "fragile")
	c.Start()
	c.AwaitHealth()
	n := c.Nodes[2]
	harness.Terminate(n)
	upgrade(t, "wider", c.Nodes...)
	expectFailure(t, n, "schema", "counter", "stop all nodes")
	c.Nodes[0].AwaitTicks(5)

	harness.Terminate(c.Nodes[:2]...)
	c.Start()
	if status := c.AwaitHealth(); status.History != 1 {
		t.Errorf("the history is %d", status.History)
	}
	n.AwaitTicks(5)
	expectCounts(t, n)
}

func TestWhatCannotBeMigratedStopsTheStartAndLosesNothing(t *testing.T) {
	t.Parallel()
	n := harness.Lone(t, self, "--scenario", "fragile")
	n.DataDir = t.TempDir()
	n.Start()
	tick := n.AwaitTicks(5).Tick
	harness.Terminate(n)
	upgrade(t, "unconvertible", n)
	expectFailure(t, n, "no way to convert")
	n.Command, n.Env = []string{self}, nil
	n.Start()
	if status := n.AwaitTicks(1); status.Tick < tick || status.History != 1 {
		t.Errorf("the status is %v", status)
	}
	expectCounts(t, n)
}
