package integration

import (
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"connectrpc.com/connect"

	"github.com/throng-sim/throng/internal/testing/harness"
	"github.com/throng-sim/throng/internal/testing/testenv"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

// checkpointOnSlowLinks runs drift on three nodes with links of some Mbit/s, until it has taken three checkpoints.
// It returns all that the nodes sent meanwhile, as the kernel counts it, over the size of those.
func checkpointOnSlowLinks(t testing.TB, entities, megabits int) (ratio float64, c *harness.Cluster) {
	if _, err := exec.LookPath("tc"); err != nil {
		testenv.Missing(t, "needs tc, from iproute2")
	}
	c = harness.New(t, self, 3, "--scenario", "drift", "--set", fmt.Sprint("params.entities=", entities), "--workers", "1")
	ns := c.Separate()
	for _, n := range c.Nodes {
		ns.Run(fmt.Sprintf("tc -n @%s qdisc add dev eth0 root tbf rate %dmbit burst 64kb latency 400ms", n.Name, megabits))
	}
	c.Start()
	first, ctx := c.Nodes[0], harness.Context(t)
	first.AwaitState("running")
	for i := range 3 {
		first.AwaitTicks(1)
		var err error
		if i == 2 {
			_, err = first.Operator.Pause(ctx, connect.NewRequest(&throngv1.PauseRequest{}))
		}
		if err == nil {
			_, err = first.Operator.TakeCheckpoint(ctx, connect.NewRequest(&throngv1.TakeCheckpointRequest{}))
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	size := float64(first.Status().GetCheckpoint().GetBytes())
	var sent, committed float64
	for _, n := range c.Nodes {
		sent += sentBytes(t, ns, n)
		committed += n.Metric("throng_checkpoints_total") * size / float64(len(c.Nodes))
		if s := n.Status(); s.GetEpoch() != 1 || n.Metric("throng_checkpoint_errors_total") > 0 {
			t.Fatalf("the status of %s is %v", n.Name, s)
		}
	}
	t.Logf("%.0f bytes were sent for checkpoints of %.0f", sent, committed)
	if ratio = sent / committed; ratio > 1.3 {
		t.Errorf("that is %.2f times as much", ratio)
	}
	return ratio, c
}

func sentBytes(t testing.TB, ns harness.Namespaces, n *harness.Node) (bytes float64) {
	if _, err := fmt.Sscan(ns.Run("ip netns exec @"+n.Name+" cat /sys/class/net/eth0/statistics/tx_bytes"), &bytes); err != nil {
		t.Fatal(err)
	}
	return bytes
}

func TestSlowLinksCarryCheckpointsOnceAndShow(t *testing.T) {
	t.Parallel()
	_, c := checkpointOnSlowLinks(t, 150_000, 20)
	n := c.Nodes[0]
	n.Await("the slow link", func(s *throngv1.Status) bool {
		return slices.ContainsFunc(s.Slow, func(part *throngv1.SlowPart) bool {
			return part.Kind == "link" && part.Node == n.Name && strings.Contains(part.Detail, "Mbit/s to n2")
		})
	})
	if n.Metric("throng_link_bytes_per_second") == 0 || n.Metric(`throng_slow{kind="link"}`) != 1 {
		t.Error("the metrics do not show it")
	}
}

func BenchmarkCheckpointsOfAMillionOn100Mbit(b *testing.B) {
	for b.Loop() {
		ratio, c := checkpointOnSlowLinks(b, 1_000_000, 100)
		b.ReportMetric(ratio, "sent/size")
		b.ReportMetric(float64(c.Nodes[0].Status().GetCheckpoint().GetBytes())/(1<<20), "MiB/checkpoint")
		b.Log(c.Nodes[0].Status().GetSlow())
		for _, n := range c.Nodes {
			n.Kill()
		}
	}
}

func BenchmarkACheckpointOf4096Shards(b *testing.B) {
	c := harness.New(b, self, 3, "--scenario", "drift", "--set", "params.entities=2000", "--set", "world.shards=[64,64]", "--paused")
	c.Start()
	c.AwaitHealth()
	for b.Loop() {
		b.StopTimer()
		c.Nodes[0].Do("step", "1")
		b.StartTimer()
		c.Nodes[0].Do("checkpoint")
	}
}
