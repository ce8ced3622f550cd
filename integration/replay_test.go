package integration

import (
	"fmt"
	"regexp"
	"testing"

	"github.com/throng-sim/throng/internal/testing/harness"
)

func TestAReplayNamesTheRangesThatOtherBuildsRan(t *testing.T) {
	t.Parallel()
	place := t.TempDir()
	n := harness.Lone(t, self, "--scenario", "fragile", "--archive", place, "--paused", "--fast", "--workers", "1")
	n.DataDir = t.TempDir()
	var builds []string
	had := hashes{}
	for _, build := range []string{"", "fixed", "wider"} {
		if build != "" {
			upgrade(t, build, n)
		}
		n.Start()
		builds = append(builds, n.AwaitState("paused").Nodes[0].Build)
		for range 2 {
			n.Do("step", "5")
			got := fetchReport(t, n)
			had[got.Tick] = got.Hash
		}
		harness.Terminate(n)
	}

	n.Args, n.DataDir = []string{"--replay", place}, ""
	expect := func(tick uint64, pattern string) {
		t.Helper()
		if got := n.Do("seek", fmt.Sprint(tick)); !regexp.MustCompile(pattern).MatchString(got) {
			t.Errorf("a seek to tick %d says %s; want %s", tick, got, pattern)
		}
	}
	n.Start()
	n.AwaitState("paused")
	expect(25, `"caveats":\[\]`)
	had.expect(t, fetchReport(t, n))
	expect(5, `ticks 1 to 10 were run by build `+builds[0]+`, which has another schema`)
	if got := fetchReport(t, n).Stats["ticks"]; got != "300" {
		t.Errorf("the converted world has counted %s ticks", got)
	}
	n.Do("step", "25")
	had.expect(t, fetchReport(t, n))
	harness.Terminate(n)

	n.Command, n.Env = []string{self}, nil
	n.Start()
	n.AwaitState("paused")
	expect(5, `"caveats":\[\]`)
	had.expect(t, fetchReport(t, n))
	expect(15, `ticks 11 to 20 were run by build `+builds[1]+`, and this is build `+builds[0])
	had.expect(t, fetchReport(t, n))
}
