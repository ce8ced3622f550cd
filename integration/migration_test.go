package integration

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/throng-sim/throng"
	"github.com/throng-sim/throng/internal/testing/harness"
	"github.com/throng-sim/throng/internal/testing/pholdgame"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

// soleSimulations are the variants in which the node has only one simulation.
var soleSimulations = map[string]func() *throng.Simulation{"game": pholdgame.First, "next game": pholdgame.Next, "walled": walled}

// walled is "fragile" with an asset.
func walled() *throng.Simulation {
	sim := fragile("")
	sim.Configure(func(c *throng.Config) error {
		_, err := c.ReadAsset("walls.bin")
		return err
	})
	return sim
}

// replace restarts a node under another build, and waits until it is ready.
func replace(t testing.TB, n *harness.Node, build string) {
	t.Helper()
	harness.Terminate(n)
	upgrade(t, build, n)
	n.Start()
	harness.Await(t, n.Name+" to be ready", n.Ready)
}

func nodeIn(status *throngv1.Status, n *harness.Node) *throngv1.NodeStatus {
	if i := slices.IndexFunc(status.GetNodes(), func(node *throngv1.NodeStatus) bool { return node.Name == n.Name }); i >= 0 {
		return status.Nodes[i]
	}
	return nil
}

func TestASchemaRollsOutUnderPlayers(t *testing.T) {
	w := newWorld(t)
	n1, n2, n3 := w.Nodes[0], w.Nodes[1], w.Nodes[2]
	upgrade(t, "game", w.Nodes...)
	for _, n := range w.Nodes {
		n.Args = append(n.Args, "--migrate")
	}
	w.Start()
	w.AwaitHealth()
	w.feed()
	var coins uint64
	stop, played := make(chan struct{}), make(chan error, 1)
	go func() {
		var err error
		coins, err = pholdgame.Play(t.Context(), []string{n1.Address, n2.Address, n3.Address}, "", stop)
		played <- err
	}()
	harness.Await(t, "the players to earn", func() bool { return fetchReport(t, n1).Stats["coins"] != "0" })

	// The nodes' own scenario is stale from here on. Only set-up reads this parameter, so the oracle still holds.
	n1.Do("scenario", "apply", "--set", "params.events=3")

	// A rollout is undone after its first node.
	replace(t, n3, "next game")
	if node := nodeIn(n1.Status(), n3); !node.GetStaged() || node.Shards > 0 || !node.Voter {
		t.Fatalf("the new node is %v", node)
	}
	if stats := fetchReport(t, n3).Stats; len(stats) != 3 {
		t.Errorf("the staged node reports %v", stats)
	}
	if _, err := n3.Try("input", "gift", `{"level": 1}`); err == nil {
		t.Error("the staged node took an input that the world does not have")
	}
	replace(t, n3, "game")
	w.goesOn()

	// The next goes through, though an old node is killed in the middle.
	replace(t, n3, "next game")
	n1.Kill()
	n1.Start()
	w.AwaitHealth()
	before := n1.Status()
	replace(t, n2, "next game")
	status := w.AwaitHealth()
	if old := nodeIn(status, n1); !old.Outdated || old.Shards > 0 || status.Recoveries != before.Recoveries {
		t.Fatalf("after the switch the status is %v", status)
	}
	n1.Do("input", "gift", `{"level": 7}`)
	w.goesOn()
	replace(t, n1, "next game")

	close(stop)
	if err := <-played; err != nil {
		t.Fatal(err)
	}
	status, got := w.verifyStats()
	if got.Stats["coins"].String() != fmt.Sprint(coins) || got.Stats["novelty"] != "7" || status.History != 1 {
		t.Errorf("the players have earned %d coins; the stats are %v in history %d", coins, got.Stats, status.History)
	}
}

func TestABackupRestoresBeforeDuringAndAfterAMigration(t *testing.T) {
	t.Parallel()
	c := harness.New(t, self, 3, "--scenario", "fragile", "--migrate", "--workers", "1")
	c.Start()
	c.AwaitHealth()
	backUp := func(through *harness.Node, builds ...string) {
		t.Helper()
		file := filepath.Join(t.TempDir(), "world.backup")
		through.Do("snapshot", "save", file)
		for _, build := range builds {
			n := harness.Lone(t, self, "--restore", file)
			n.Env = []string{variant + "=" + build}
			n.Start()
			n.AwaitState("running")
			expectCounts(t, n)
			n.Kill()
		}
	}
	replace(t, c.Nodes[2], "wider")
	backUp(c.Nodes[2], "", "wider")
	c.Nodes[0].Do("pause")
	replace(t, c.Nodes[1], "wider")
	backUp(c.Nodes[0], "wider")
	c.Nodes[0].Do("resume")
	c.Nodes[0].AwaitTicks(3)
	expectCounts(t, c.Nodes[0])
}

func TestAStoppedWorldTakesAnAssetThatWasChangedInPlace(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	write := func(name, text string) string {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		return filepath.Join(dir, name)
	}
	write("walls.bin", "first")
	file := write("world.yaml", "simulation: fragile")
	c := harness.New(t, self, 3, "--scenario", file, "--workers", "1")
	n := harness.Lone(t, self, "--scenario", file)
	n.DataDir = t.TempDir()
	all := append([]*harness.Node{n}, c.Nodes...)
	for _, n := range all {
		n.Env = []string{variant + "=walled"}
		n.Start()
	}
	c.AwaitHealth()
	n.AwaitTicks(3)
	harness.Terminate(all...)

	write("walls.bin", "second")
	expectFailure(t, n, "walls.bin", "cannot be built any more", "--migrate")
	for _, n := range all {
		n.Args = append(n.Args, "--migrate")
		n.Start()
	}
	for _, status := range []*throngv1.Status{c.AwaitHealth(), n.AwaitState("running")} {
		if status.Revision != 2 || status.History != 1 {
			t.Errorf("the status is %v", status)
		}
	}
	expectCounts(t, c.Nodes[0])

	n.AwaitTicks(10)
	n.Kill()
	write("walls.bin", "third")
	expectFailure(t, n, "left to replay", "old build and assets")
	write("walls.bin", "second")
	n.Start()
	n.AwaitState("running")
	expectCounts(t, n)
}

// BenchmarkMigration reports how much longer than a tick the world stands still, at worst, from the start
// of the second new node until it has 100,000 entities under the new schema.
func BenchmarkMigration(b *testing.B) {
	var longest time.Duration
	for b.Loop() {
		c := harness.New(b, self, 3, "--scenario", "phold", "--set", "params.entities=100000", "--set", "params.events=0", "--set", "params.speed=2", "--migrate")
		upgrade(b, "game", c.Nodes...)
		c.Start()
		c.AwaitHealth()
		second, watcher := c.Nodes[1], c.Nodes[2]
		replace(b, watcher, "next game")
		harness.Terminate(second)
		upgrade(b, "next game", second)
		second.Start()
		pause, err := pholdgame.TimeSwitch(harness.Context(b), func() (*throngv1.Status, error) { return watcher.Status(), nil })
		if err != nil {
			b.Fatal(err)
		}
		longest = max(longest, pause)
		for _, n := range c.Nodes {
			n.Kill()
		}
	}
	b.ReportMetric(longest.Seconds()*1000, "pause-ms")
	b.ReportMetric(0, "ns/op")
}
