package integration

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/throng-sim/throng/internal/testing/harness"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

func TestEightNodesGoThroughTheTreeAKillAndARestartOfAll(t *testing.T) {
	t.Parallel()
	w := &world{Cluster: harness.New(t, self, 8, pholdArgs...), t: t}
	w.Start()
	status := w.AwaitHealth()
	i := slices.IndexFunc(status.Nodes, func(n *throngv1.NodeStatus) bool { return !n.Voter })
	if i < 0 {
		t.Fatalf("all nodes vote: %v", status.Nodes)
	}
	outsider := w.Nodes[i]
	awaitTick, stop := watchWhole(t, outsider)
	w.feed()
	leader, _ := w.Leader()
	leader.Kill()
	w.goesOn()
	awaitTick(outsider.AwaitTicks(5).Tick)
	stop()

	for _, n := range w.Nodes {
		n.Kill()
	}
	salvage := harness.Lone(t, self, "--data-dir", outsider.DataDir, "--backup-to", filepath.Join(t.TempDir(), "backup"))
	expectFailure(t, salvage, "only the nodes with a vote")
	w.Start()
	w.goesOn()
	w.verify()
}

func TestAGatewayServesTheWorldAndItsLossCostsNoRecovery(t *testing.T) {
	w := startWorld(t)
	g, other := w.AddGateway("g1"), w.AddGateway("g2")
	g.Start()
	other.Start()
	harness.Await(t, "the gateways", func() bool { return g.Ready() && other.Ready() })
	awaitTick, stop := watchWhole(t, g)
	if table, _ := g.Try("status"); !strings.Contains(table, `"gateway"`) {
		t.Errorf("the status is %s", table)
	}
	harness.Await(t, "the world's rate on a gateway", func() bool { return g.Status().TickTimes.GetRate() > 0 })
	g.Do("scenario", "apply", "--set", "limits.entities=5000")
	g.Do("snapshot", "save", filepath.Join(t.TempDir(), "backup"))
	other.Kill()
	awaitTick(g.AwaitTicks(40).Tick)
	if status := g.Status(); status.Recoveries > 0 || len(status.Nodes) != 4 {
		t.Errorf("after the loss of a gateway, the status is %v", status)
	}

	leader, _ := w.Leader()
	leader.Kill()
	w.goesOn()
	awaitTick(g.AwaitTicks(5).Tick)
	stop()
	w.Start()
	w.verifyStats()
	if _, err := inject(harness.Context(t), g, 12345); err != nil {
		t.Error(err)
	}
	harness.Terminate(g)
}

func TestAGatewayRefusesWhatItCannotUse(t *testing.T) {
	t.Parallel()
	c := harness.New(t, self, 1)
	for flags, words := range map[string]string{"--data-dir=x": "takes no --data-dir", "--expect=3": "takes no --expect", "--role=edge": "world or gateway"} {
		g := c.AddGateway("g")
		g.Args = append(g.Args, flags)
		expectFailure(t, g, words)
	}
	expectFailure(t, harness.Lone(t, self, "--role", "gateway"), "--cluster-listen", "--join")
}
