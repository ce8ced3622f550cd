package integration

import (
	"strings"
	"testing"

	"golang.org/x/sys/cpu"

	"github.com/throng-sim/throng/internal/base/arithmetic"
	"github.com/throng-sim/throng/internal/testing/harness"
)

func TestANodeWithoutFMAIsNoticedWhenItJoins(t *testing.T) {
	if !cpu.X86.HasFMA || !strings.HasPrefix(arithmetic.Fingerprint(), "amd64-unfused-") {
		t.Skip("only an amd64 build that does not rely on FMA can switch it off")
	}
	t.Parallel()
	c := harness.New(t, self, 3, "--scenario", "fragile")
	c.Nodes[2].Env = []string{"GODEBUG=cpu.fma=off"}
	c.Start()
	c.AwaitHealth()
	want := arithmetic.Fingerprint() + " on n1, n2"
	for _, n := range c.Nodes {
		harness.Await(t, "the warning in the log of "+n.Name, func() bool { return strings.Contains(n.Log(), want) })
		if n.Metric("throng_mixed_arithmetic") != 1 {
			t.Errorf("the metric of %s is not set", n.Name)
		}
	}
	if status := c.Nodes[0].Do("status"); !strings.Contains(status, want) || !strings.Contains(status, " on n3") {
		t.Errorf("the status does not name the nodes:\n%s", status)
	}
}
