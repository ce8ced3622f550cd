package integration

import (
	"bufio"
	"context"
	"encoding/json"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/throng-sim/throng/internal/cli/operator"
	"github.com/throng-sim/throng/internal/testing/harness"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

type frame struct {
	Tick  json.Number
	Enter []struct{ ID json.RawMessage }
	Leave []json.RawMessage
}

// watch calls fn with each frame that a subscriber of a node gets, until the function that it returns is called.
func watch(t testing.TB, n *harness.Node, fn func(frame), args ...string) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	r, w := io.Pipe()
	var running sync.WaitGroup
	running.Go(func() {
		var log strings.Builder
		operator.Run(ctx, append([]string{"--addr", n.Address, "--json", "watch"}, args...), w, &log)
		w.Close()
		if ctx.Err() == nil {
			t.Errorf("the subscription ended: %s", log.String())
		}
	})
	running.Go(func() {
		lines := bufio.NewScanner(r)
		for lines.Buffer(nil, 64<<20); lines.Scan(); {
			var f frame
			if err := json.Unmarshal(lines.Bytes(), &f); err != nil {
				t.Error(err)
			}
			fn(f)
		}
	})
	stop = func() {
		cancel()
		running.Wait()
	}
	t.Cleanup(stop)
	return stop
}

// watchWhole checks that a subscriber sees ticks rise, and all entities in every frame.
func watchWhole(t *testing.T, n *harness.Node) (awaitTick func(uint64), stop func()) {
	var (
		mu   sync.Mutex
		last int64 = -1
		seen       = map[string]bool{}
	)
	stop = watch(t, n, func(f frame) {
		mu.Lock()
		defer mu.Unlock()
		for _, e := range f.Enter {
			seen[string(e.ID)] = true
		}
		tick, _ := f.Tick.Int64()
		if tick <= last || len(f.Leave) > 0 || len(seen) != pholdEntities {
			t.Errorf("after tick %d came tick %d, with %d entities of which %d left", last, tick, len(seen), len(f.Leave))
		}
		last = tick
	})
	return func(tick uint64) {
		harness.Await(t, "a frame", func() bool {
			mu.Lock()
			defer mu.Unlock()
			return last >= int64(tick)
		})
	}, stop
}

func TestKillingTheLeaderAndThenAFollowerOnlyPausesASubscriber(t *testing.T) {
	w := startWorld(t)
	leader, followers := w.Leader()
	watcher := followers[0]
	awaitTick, stop := watchWhole(t, watcher)
	awaitTick(1)

	leader.Kill()
	watcher.Await("the wait for the leader", func(s *throngv1.Status) bool {
		return slices.Equal(s.WaitingFor, []string{leader.Name}) || s.Recoveries > 0
	})
	w.goesOn()
	// It comes back at another address.
	leader.Gossip = harness.FreeAddress(t)
	leader.Start()
	w.AwaitHealth()

	_, followers = w.Leader()
	slices.DeleteFunc(followers, func(n *harness.Node) bool { return n == watcher })[0].Kill()
	w.goesOn()
	status := w.verify()
	awaitTick(status.Tick)
	stop()
	if len(status.Nodes) != 3 || status.History != 1 {
		t.Errorf("the status is %v", status)
	}
}

func TestARunWithoutInputsEndsWithTheUndisturbedHash(t *testing.T) {
	w := newWorld(t)
	w.Start()
	w.AwaitHealth()
	leader, followers := w.Leader()
	leader.Kill()
	followers[0].Await("a recovery", func(s *throngv1.Status) bool { return s.Recoveries > 0 })
	followers[0].AwaitTicks(5)
	w.verify()
}

func TestAFrozenLeaderIsEvictedAndComesBack(t *testing.T) {
	w := startWorld(t)
	leader, followers := w.Leader()
	leader.Freeze()
	followers[0].Await("the eviction", func(s *throngv1.Status) bool { return s.Recoveries > 0 })
	followers[0].AwaitTicks(5)
	leader.Thaw()
	w.goesOn()
	if status := w.verify(); slices.ContainsFunc(status.Nodes, func(n *throngv1.NodeStatus) bool { return n.Shards == 0 }) {
		t.Errorf("the nodes are %v", status.Nodes)
	}
}

func TestARestartOfAllNodesAndThenAnEmptiedFolder(t *testing.T) {
	w := startWorld(t)
	w.goesOn()
	for _, n := range w.Nodes {
		n.Kill()
		n.Args = nil // The folder knows the scenario.
	}
	w.Start()
	w.goesOn()
	w.AwaitHealth()

	leader, _ := w.Leader()
	leader.Kill()
	if err := os.RemoveAll(leader.DataDir); err != nil {
		t.Fatal(err)
	}
	leader.Start()
	w.goesOn()
	w.AwaitHealth()

	harness.Terminate(w.Nodes...)
	w.Start()
	w.goesOn()
	if status := w.verify(); len(status.Nodes) != 3 || status.History != 1 {
		t.Errorf("the status is %v", status)
	}
}

func TestGrowingToFiveAndShrinkingToThreeSurvivesAnotherKill(t *testing.T) {
	w := startWorld(t)
	w.Add()
	w.Add()
	w.Start()
	w.AwaitHealth()
	// A ready node knows of its own vote. The others may hear of it a moment later.
	for _, node := range w.Nodes {
		if n := nodeIn(node.Status(), node); !n.GetVoter() || n.Shards == 0 {
			t.Errorf("%v lacks its share", n)
		}
	}
	// One is removed while it runs, and one after it has stopped.
	w.Nodes[1].Do("remove", "n1")
	harness.Terminate(w.Nodes[0], w.Nodes[4])
	w.Nodes[1].Do("remove", "n5")
	if status := w.AwaitHealth(); len(status.Nodes) != 3 {
		t.Errorf("the nodes are %v", status.Nodes)
	}
	leader, _ := w.Leader()
	leader.Kill()
	w.goesOn()
	w.verify()
}

func TestRollingToASecondBuildNeedsNoRecovery(t *testing.T) {
	w := startWorld(t)
	before := w.AwaitHealth()
	upgrade(t, "second", w.Nodes...)
	for _, n := range w.Nodes {
		harness.Terminate(n)
		n.Start()
		harness.Await(t, "readiness", n.Ready)
	}
	w.goesOn()
	status := w.verify()
	if status.Recoveries != before.Recoveries || status.History != 1 || status.Nodes[0].Build == before.Nodes[0].Build {
		t.Errorf("the status is %v", status)
	}
}

func TestPlacementCommandsReturnWhenDone(t *testing.T) {
	w := startWorld(t)
	n := w.Nodes[0]
	awaitTick, stop := watchWhole(t, w.Nodes[2])
	awaitTick(1)
	n.Do("move", "0", "n2")
	if n.Status().Shards[0].Node != "n2" {
		t.Error("shard 0 has not moved")
	}
	n.Do("drain", "n3")
	if n.Status().Nodes[2].Shards > 0 {
		t.Error("n3 still has shards")
	}
	n.Do("move", "1", "n3")
	// How many shards a node gets depends on their measured cost, but none is left without.
	n.Do("move", "1", "n1")
	n.Do("rebalance")
	for _, node := range n.Status().Nodes {
		if node.Shards == 0 {
			t.Errorf("%v lacks its share", node)
		}
	}
	for _, wrong := range [][]string{{"move", "16", "n1"}, {"move", "0", "n9"}, {"drain", "n9"}, {"remove", "n9"}} {
		if _, err := n.Try(wrong...); err == nil || !strings.Contains(err.Error(), "there is no") {
			t.Errorf("%v gave %v", wrong, err)
		}
	}
	awaitTick(w.verify().Tick)
	stop()
}
