package integration

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/throng-sim/throng/internal/testing/harness"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

func territories(s *throngv1.Status) (n int) {
	for _, shard := range s.GetShards() {
		n += len(shard.Box) / 4
	}
	return n
}

func TestSplitsAndNewShapesGiveOneHashThroughMovesKillsARestoreAndAReplay(t *testing.T) {
	t.Parallel()
	args := []string{
		"--scenario", "phold", "--set", "params.entities=200", "--set", "world.shards=[1, 1]", "--set", "world.split={above: 12, below: 9, every: 2, max_shards: 20}",
		"--workers", "1", "--paused", "--fast", "--checkpoint-every", "1h",
	}
	// Each stretch ends at a tick whose hash is compared. A replay shows a tick with the revision that follows it, so none does.
	stretches := [][][]string{
		{{"step", "60"}},
		{{"merge", "0"}, {"step", "30"}},
		{{"step", "5"}, {"scenario", "apply", "--set", "world.shards=[5, 5]", "--set", "world.split.max_shards=32"}, {"step", "25"}},
		{{"step", "5"}, {"scenario", "apply", "--set", "world.shards=[2, 1]", "--set", "world.rooms=true"}, {"scenario", "apply", "--set", "world.split.max_shards=36"}, {"step", "25"}},
	}
	lone, want := harness.Lone(t, self, args...), hashes{}
	lone.Start()
	lone.AwaitState("paused")
	for _, commands := range stretches {
		for _, command := range commands {
			lone.Do(command...)
		}
		got := fetchReport(t, lone)
		want[got.Tick] = got.Hash
	}
	lone.Kill()

	place, backup := t.TempDir(), filepath.Join(t.TempDir(), "backup")
	c := harness.New(t, self, 3, append(args, "--archive", place)...)
	c.Start()
	c.AwaitHealth()
	via := c.Nodes[0]
	for i, commands := range stretches {
		for _, command := range commands {
			via.Do(command...)
			via.Do("move", fmt.Sprint(i), c.Nodes[i%3].Name)
		}
		if i%2 == 0 {
			c.Nodes[1+i/2].Kill()
		}
		want.expect(t, fetchReport(t, via))
		c.Start()
		c.AwaitHealth()
	}
	status := via.Await("the territories", func(s *throngv1.Status) bool { return territories(s) > 12 })
	if len(status.Shards) != 36 || status.History != 1 {
		t.Errorf("the status is %v", status)
	}
	via.Do("snapshot", "save", backup)
	harness.Terminate(c.Nodes...)

	want.expectIn(t, place)
	want.expect(t, restored(t, backup, 150))
	want.expect(t, restored(t, place, 120))
	if v := verifyWith(t, place); !v.OK {
		t.Errorf("the archive does not verify: %+v", v)
	}
}

func TestASubscriberSeesNothingOfSplitsOrANewGrid(t *testing.T) {
	w := newWorld(t)
	for _, n := range w.Nodes {
		n.Args = append(n.Args, "--set", fmt.Sprintf("world.split={above: %d, below: %d, every: 2, max_shards: 40}", pholdEntities/16, pholdEntities/22))
	}
	w.Start()
	w.AwaitHealth()
	w.feed()
	n := w.Nodes[0]
	awaitTick, stop := watchWhole(t, n)
	for _, set := range []string{"world.shards=[2, 2]", "world.split.max_shards=50", "world.shards=[7, 7]"} {
		awaitTick(n.AwaitTicks(15).Tick)
		n.Do("scenario", "apply", "--set", set)
	}
	awaitTick(n.AwaitTicks(5).Tick)
	stop()
	w.verifyStats()
}
