package integration

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/throng-sim/throng"
	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/internal/testing/harness"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

const (
	// holdFile names a file. While that exists, a node that loads a shard prints heldLine and never finishes.
	holdFile = "INTEGRATION_HOLD_FILE"
	heldLine = "held while loading a shard"
)

// holdable lets a test keep a node inside a move or a recovery, however slow the test is to kill it.
func holdable(sim *throng.Simulation) *throng.Simulation {
	sim.Shard(func(*ecs.World) {
		if _, err := os.Stat(os.Getenv(holdFile)); err == nil {
			fmt.Fprintln(os.Stderr, heldLine)
			time.Sleep(time.Hour)
		}
	})
	return sim
}

func holdPath(n *harness.Node) string { return n.DataDir + ".hold" }

// hold does something that makes a node load a shard, and waits until the node is stuck in that.
func hold(t *testing.T, n *harness.Node, cause func()) {
	if err := os.WriteFile(holdPath(n), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	cause()
	harness.Await(t, n.Name+" to load a shard", func() bool { return strings.Contains(n.Log(), heldLine) })
	if err := os.Remove(holdPath(n)); err != nil {
		t.Fatal(err)
	}
}

func latestCheckpoint(n *harness.Node) (pack string) {
	packs, _ := filepath.Glob(filepath.Join(n.DataDir, "checkpoints", "*"))
	if len(packs) == 0 {
		return ""
	}
	return slices.Max(packs)
}

func countFiles(pack string) int {
	data, _ := os.ReadFile(pack)
	return bytes.Count(data, []byte("THRONGCK"))
}

// A checkpoint is not committed before each node has its own shards' files and its second copies.
// So a pack with no more files than the node has shards is that of a checkpoint under way.
func killDuringACheckpoint(t *testing.T, victim *harness.Node) {
	nodes := victim.AwaitState("running").Nodes
	own := int(nodes[slices.IndexFunc(nodes, func(n *throngv1.NodeStatus) bool { return n.Name == victim.Name })].Shards)
	seen := latestCheckpoint(victim)
	for deadline := time.Now().Add(harness.Patience); ; time.Sleep(200 * time.Microsecond) {
		if time.Now().After(deadline) {
			t.Fatal("caught no checkpoint under way")
		}
		if folder := latestCheckpoint(victim); folder > seen {
			seen = folder
			victim.Freeze()
			if latestCheckpoint(victim) == seen && countFiles(seen) <= own {
				break
			}
			victim.Thaw() // Too late for this one. The next comes in a second.
		}
	}
	victim.Kill()
	if folder, files := latestCheckpoint(victim), countFiles(seen); folder != seen || files > own {
		t.Fatalf("the kill missed the checkpoint: %s has %d files, and the node had %d shards", folder, files, own)
	}
}

func killDuringAMove(t *testing.T, victim, other *harness.Node) {
	shard := slices.IndexFunc(other.AwaitState("running").Shards, func(s *throngv1.ShardStatus) bool { return s.Node != victim.Name })
	returned := make(chan error, 1)
	hold(t, victim, func() {
		go func() {
			_, err := other.Try("move", fmt.Sprint(shard), victim.Name)
			returned <- err
		}()
		other.Await("the move to be committed", func(s *throngv1.Status) bool { return s.Shards[shard].Node == victim.Name })
	})
	victim.Kill()
	if len(returned) > 0 {
		t.Fatalf("the kill missed the move, which had ended with %v", <-returned)
	}
	<-returned // It may fail, but must return.
}

func killDuringARecovery(t *testing.T, victim, other *harness.Node) {
	from := len(victim.Log())
	hold(t, victim, func() {
		other.Kill()
		other.Start()
	})
	victim.Kill()
	if before, _, _ := strings.Cut(victim.Log()[from:], heldLine); !strings.Contains(before, "replaying") {
		t.Fatal("the kill missed the recovery: the node was loading a shard for another reason")
	}
}

func TestKillsDuringACheckpointAMoveAndARecovery(t *testing.T) {
	w := newWorld(t)
	for _, n := range w.Nodes {
		n.Env = []string{holdFile + "=" + holdPath(n)}
	}
	w.Start()
	w.AwaitHealth()
	w.feed()
	for _, killLeader := range []bool{true, false} {
		pick := func() (victim *harness.Node, others []*harness.Node) {
			w.Start()
			w.AwaitHealth()
			leader, followers := w.Leader()
			if killLeader {
				return leader, followers
			}
			return followers[0], []*harness.Node{leader, followers[1]}
		}
		victim, _ := pick()
		killDuringACheckpoint(t, victim)
		victim, others := pick()
		killDuringAMove(t, victim, others[0])
		victim, others = pick()
		killDuringARecovery(t, victim, others[1])
	}
	w.Start()
	w.goesOn()
	w.verify()
}
