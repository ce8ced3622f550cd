package release

import (
	"testing"

	"github.com/throng-sim/throng/internal/testing/harness"
)

func TestAReleasedClusterIsUpgradedNodeByNode(t *testing.T) {
	eachRelease(t, func(t *testing.T, commit string) {
		released := build(t, commit, "./integration/release/testdata/node")
		c := harness.New(t, released, 3, "--scenario", "testdata/scenarios/fair.yaml", "--workers", "1")
		c.Start()
		c.AwaitHealth()
		for _, n := range c.Nodes {
			harness.Terminate(n)
			n.Command = []string{self}
			n.Start()
			c.AwaitHealth()
			// Each build runs ticks with the other, and fetches its files.
			for _, via := range c.Nodes {
				via.AwaitTicks(2)
				via.Do("checkpoint")
				via.Do("snapshot", "save", t.TempDir()+"/backup")
			}
		}
		if status := c.AwaitHealth(); status.Epoch != 1 || status.CheckpointError != "" {
			t.Errorf("the status is %v", status)
		}
	})
}
