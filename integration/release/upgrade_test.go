package release

import (
	"strings"
	"testing"

	"github.com/throng-sim/throng/internal/testing/harness"
)

func TestAReleasedClusterIsUpgradedNodeByNode(t *testing.T) {
	eachRelease(t, func(t *testing.T, commit string) {
		released := build(t, commit, "./integration/release/testdata/node")
		c := harness.New(t, released, 3, "--scenario", "testdata/scenarios/fair.yaml", "--workers", "1")
		c.Start()
		c.AwaitHealth()
		revise := []string{"scenario", "apply", "--set", "attributes.animal.appetite=-3"}
		for i, n := range c.Nodes {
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
			// The first release would misread a revision.
			if commit == "3b2c528" && i < len(c.Nodes)-1 {
				if _, err := n.Try(revise...); err == nil || !strings.Contains(err.Error(), "n3 is too old") {
					t.Errorf("a revision with nodes of the release: %v", err)
				}
			}
		}
		c.Nodes[0].Do(revise...)
		if status := c.AwaitHealth(); status.Epoch != 1 || status.Revision != 2 || status.CheckpointError != "" {
			t.Errorf("the status is %v", status)
		}
	})
}
