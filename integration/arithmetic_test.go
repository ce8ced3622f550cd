package integration

import (
	"strings"
	"testing"

	"golang.org/x/sys/cpu"

	"github.com/throng-sim/throng/internal/base/arithmetic"
	"github.com/throng-sim/throng/internal/testing/harness"
)

func needOptionalFMA(t *testing.T) {
	if !cpu.X86.HasFMA || !strings.HasPrefix(arithmetic.Fingerprint(), "amd64-unfused-") {
		t.Skip("only an amd64 build that does not rely on FMA can switch it off")
	}
}

func TestVerifyFindsMathsThatDependsOnFMA(t *testing.T) {
	needOptionalFMA(t)
	t.Parallel()
	const off = "GODEBUG=cpu.fma=off"
	archive, _ := record(t, func(n *harness.Node) { n.Env = []string{off} }, "params.mistake=exp")
	got := verifyWith(t, archive)
	got.expectMistake(t, 21, 21)
	if !strings.Contains(got.Detail, "CPU with FMA") {
		t.Errorf("got %+v", got)
	}
	if got := verifyWith(t, archive, off); !got.OK {
		t.Errorf("on the same kind of CPU: %+v", got)
	}
}

func TestANodeWithoutFMAIsNoticedWhenItJoins(t *testing.T) {
	needOptionalFMA(t)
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
