package release

import (
	"strings"
	"testing"

	"github.com/throng-sim/throng/internal/testing/harness"
)

func TestAReleasedClusterRefusesThisBuildAndIsUpgradedByAStopAndStart(t *testing.T) {
	eachRelease(t, func(t *testing.T, commit string) {
		released := build(t, commit, "./integration/release/testdata/node")
		c := harness.New(t, released, 3, "--scenario", "testdata/scenarios/fair.yaml", "--workers", "1")
		c.Start()
		c.AwaitHealth()
		says := func(n *harness.Node, words string) {
			t.Helper()
			harness.Await(t, n.Name+" to say "+words, func() bool { return strings.Contains(n.Log(), words) })
		}
		last := c.Nodes[2]
		harness.Terminate(last)
		last.Command = []string{self}
		last.Start()
		if code, _ := last.Wait(); code == 0 {
			t.Error("this build exits as if all were well")
		}
		says(last, "stop all nodes and then start them on one release")
		last.Command = []string{released}
		last.Start()
		before := c.AwaitHealth()

		harness.Terminate(c.Nodes...)
		for _, n := range c.Nodes[:2] {
			n.Command = []string{self}
			n.Start()
		}
		c.AwaitHealth()
		last.Start()
		says(last, "until all nodes are stopped and started on its release")
		says(c.Nodes[0], "node n3 speaks version 1")
		last.Kill()
		last.Command = []string{self}
		last.Start()
		c.AwaitHealth()
		c.Nodes[0].Do("scenario", "apply", "--set", "attributes.animal.appetite=-3")
		if status := c.Nodes[0].AwaitTicks(2); status.History != 1 || status.Revision != 2 || status.Tick < before.Tick || status.CheckpointError != "" {
			t.Errorf("the status is %v", status)
		}
	})
}
