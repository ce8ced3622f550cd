// Package harness runs nodes as real processes on loopback, for tests.
//
// A test makes a [Cluster], starts its nodes, and does to them what life would. Every
// process is killed when the test ends, and the logs are shown if it failed.
package harness

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/throng-sim/throng/internal/testing/testenv"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

// Patience is how long the harness waits for anything. It is long, since the machine may be busy.
const Patience = 90 * time.Second

// Cluster is some nodes that join each other.
type Cluster struct {
	// Nodes are named n1, n2 and so on.
	Nodes []*Node

	t      testing.TB
	binary string
	args   []string
	expect int
}

// New prepares a cluster of processes of a binary, each with these arguments besides its own. It starts none.
func New(t testing.TB, binary string, nodes int, args ...string) *Cluster {
	c := &Cluster{t: t, binary: binary, args: args, expect: nodes}
	for range nodes {
		c.Add()
	}
	return c
}

// Add prepares one more node.
func (c *Cluster) Add() *Node {
	n := Lone(c.t, c.binary, c.args...)
	n.Name, n.DataDir, n.cluster = fmt.Sprintf("n%d", len(c.Nodes)+1), filepath.Join(c.t.TempDir(), "data"), c
	n.Gossip = FreeAddress(c.t)
	c.Nodes = append(c.Nodes, n)
	return n
}

// AddGateway prepares a gateway node, which is not among the Nodes.
func (c *Cluster) AddGateway(name string) *Node {
	n := Lone(c.t, c.binary, "--role", "gateway")
	n.Name, n.Gossip, n.cluster = name, FreeAddress(c.t), c
	return n
}

// Start starts every node that is not running.
func (c *Cluster) Start() {
	for _, n := range c.Nodes {
		if !n.Running() {
			n.Start()
		}
	}
}

// Running lists the nodes that have a process.
func (c *Cluster) Running() []*Node {
	return slices.DeleteFunc(slices.Clone(c.Nodes), func(n *Node) bool { return !n.Running() })
}

// AwaitHealth waits until the running nodes are all ready and agree, and the world could lose any one of them.
func (c *Cluster) AwaitHealth() (status *throngv1.Status) {
	c.t.Helper()
	Await(c.t, "a healthy cluster", func() bool {
		running := c.Running()
		var epoch uint64
		for _, n := range running {
			status = n.Status()
			alive := 0
			for _, node := range status.GetNodes() {
				if node.Alive && node.Role != "gateway" {
					alive++
				}
			}
			settled := slices.Contains([]string{"running", "paused", "halted"}, status.GetState())
			if !settled || status.Moving || status.Leader == "" || len(status.WaitingFor) > 0 || alive != len(running) || !n.Ready() ||
				int(status.Checkpoint.GetCopies()) < min(2, len(running)) || epoch != 0 && status.Epoch != epoch {
				return false
			}
			epoch = status.Epoch
		}
		return true
	})
	return status
}

// Leader waits for a running node to lead, and returns it with the other running nodes.
func (c *Cluster) Leader() (leader *Node, followers []*Node) {
	c.t.Helper()
	Await(c.t, "a leader", func() bool {
		followers = c.Running()
		i := slices.IndexFunc(followers, func(n *Node) bool { return n.Status().GetLeader() == n.Name })
		if i >= 0 {
			leader = followers[i]
			followers = slices.Delete(followers, i, i+1)
		}
		return i >= 0
	})
	return leader, followers
}

// Await polls until something holds, and fails the test if it never does.
func Await(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(Patience); !holds(); time.Sleep(25 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("waited in vain for %s", what)
		}
	}
}

// Context returns one that ends with the test, or with the harness's patience.
func Context(t testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), Patience)
	t.Cleanup(cancel)
	return ctx
}

var binaries struct {
	sync.Mutex
	dir   string
	paths map[string]string
}

// Build compiles a main package of this module, such as "./cmd/node", once for all tests. They must run under [Main].
func Build(t testing.TB, pkg string) string {
	t.Helper()
	return BuildFor(t, runtime.GOARCH, pkg)
}

// BuildFor is Build for an architecture.
func BuildFor(t testing.TB, arch, pkg string) string {
	t.Helper()
	key := arch + " " + pkg
	binaries.Lock()
	defer binaries.Unlock()
	if binaries.dir == "" {
		t.Fatal("harness.Build needs harness.Main in TestMain")
	}
	if binaries.paths[key] == "" {
		path := filepath.Join(binaries.dir, fmt.Sprintf("%d-%s.exe", len(binaries.paths), filepath.Base(pkg)))
		build := exec.Command("go", "build", "-o", path, pkg)
		build.Dir, build.Env = testenv.Root(t), append(os.Environ(), "GOARCH="+arch)
		if output, err := build.CombinedOutput(); err != nil {
			t.Fatalf("go build %s: %v\n%s", pkg, err, output)
		}
		binaries.paths[key] = path
	}
	return binaries.paths[key]
}

// Main runs a package's tests, and deletes what Build has made.
func Main(m *testing.M) {
	dir, err := os.MkdirTemp("", "throng-test")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)
	binaries.dir, binaries.paths = dir, map[string]string{}
	testenv.Overlap()
	m.Run()
}
