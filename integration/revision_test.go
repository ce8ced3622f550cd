package integration

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/throng-sim/throng/internal/testing/harness"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

func TestRevisionsGiveOneHashOnOneNodeAndThreeThroughKillsAndARestore(t *testing.T) {
	t.Parallel()
	args := []string{"--scenario", "phold", "--set", pholdSet[0], "--workers", "1", "--paused", "--fast", "--checkpoint-every", "1h"}
	apply := func(speed int) []string {
		return []string{"scenario", "apply", "--set", fmt.Sprint("params.speed=", speed)}
	}

	// The revisions follow ticks 5, 10 and 15.
	lone, want := harness.Lone(t, self, args...), map[uint64]string{}
	lone.DataDir = t.TempDir()
	lone.Start()
	lone.AwaitState("paused")
	for tick := uint64(1); tick < 20; tick++ {
		lone.Do("step", "1")
		if tick == 13 {
			lone.Do("checkpoint")
		} else if tick%5 == 0 {
			lone.Do(apply(int(tick))...)
			lone.Await("its checkpoint", func(s *throngv1.Status) bool { return s.GetCheckpoint().GetTick() == tick })
		}
		want[tick] = fetchReport(t, lone).Hash
	}
	lone.Kill()
	expect := func(got report) {
		t.Helper()
		if got.Hash != want[got.Tick] {
			t.Fatalf("the hash of tick %d is %s, not %s", got.Tick, got.Hash, want[got.Tick])
		}
	}

	c := harness.New(t, self, 3, args...)
	for _, n := range c.Nodes {
		n.Env = []string{holdFile + "=" + holdPath(n)}
	}
	c.Start()
	c.AwaitHealth()
	via, victim := c.Nodes[0], c.Nodes[2]
	via.Do("step", "5")
	victim.Kill() // Before. It comes back with the scenario of revision 1.
	via.Do(apply(5)...)
	c.Start()
	c.AwaitHealth()
	via.Do("step", "5")

	var applying sync.WaitGroup
	hold(t, victim, func() {
		applying.Go(func() {
			if _, err := via.Try(apply(10)...); err != nil {
				t.Error(err)
			}
		})
	})
	victim.Kill() // During. It comes back with an empty folder.
	applying.Wait()
	via.Await("two copies", func(s *throngv1.Status) bool { return !s.Degraded })
	victim.DataDir = t.TempDir()
	c.Start()
	c.AwaitHealth()
	if !strings.Contains(victim.Log(), "earlier revision") {
		t.Errorf("%s did not say that its scenario is out of date", victim.Name)
	}
	via.Do("step", "5")

	via.Do(apply(15)...)
	for _, n := range c.Nodes {
		n.Kill() // After.
	}
	c.Start()
	c.AwaitHealth()
	via.Do("step", "4")
	expect(fetchReport(t, via))
	if status := via.Status(); status.Tick != 19 || status.Revision != 4 || status.History != 1 {
		t.Errorf("the status is %v", status)
	}
	for _, n := range c.Nodes {
		n.Kill()
	}

	// Without its latest checkpoint, the lone node's folder gives a backup that crosses the last revision.
	backup := filepath.Join(t.TempDir(), "world.throng")
	if err := os.Remove(latestCheckpoint(lone)); err != nil {
		t.Fatal(err)
	}
	lone.Args = []string{"--backup-to", backup}
	lone.Start()
	if code, _ := lone.Wait(); code != 0 {
		t.Fatal(lone.Log())
	}
	if info := via.Do("snapshot", "inspect", backup); !strings.Contains(info, `"tick":13,`) || !strings.Contains(info, `"revision":4`) {
		t.Fatalf("the backup is %s", info)
	}
	c = harness.New(t, self, 3, "--ticks", "19", "--fast")
	c.Nodes[1].Args = append(c.Nodes[1].Args, "--restore", backup)
	c.Start()
	for _, n := range c.Nodes {
		expect(finalReport(t, n))
	}
}
