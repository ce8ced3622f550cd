package integration

import (
	"strings"
	"testing"

	"github.com/throng-sim/throng/internal/testing/harness"
)

// The race detector would not fit in the address space, so the nodes are a plain build.
func TestWatchingAMillionUnderAnAddressLimitKillsNoNode(t *testing.T) {
	node := harness.Build(t, "./cmd/node")
	c := harness.New(t, node, 3, "--scenario", "drift", "--set", "params.entities=1000000", "--set", "tick_rate=5", "--workers", "1")
	for _, n := range c.Nodes {
		n.Command = []string{"sh", "-c", `ulimit -v 3145728; exec "$0" "$@"`, node} // 3 GiB
	}
	c.Start()
	c.AwaitHealth()
	if _, err := c.Nodes[0].Try("watch", "--frames", "2"); err != nil && !strings.Contains(err.Error(), "memory for subscribers") {
		t.Errorf("the watch was neither served nor refused by name: %v", err)
	}
	for _, n := range c.Nodes {
		if status := n.AwaitTicks(2); status.GetHalt() != nil || status.GetRecoveries() > 0 {
			t.Errorf("%s says %v", n.Name, status)
		}
	}
}
