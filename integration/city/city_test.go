package city

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"testing"

	"github.com/throng-sim/throng"
	"github.com/throng-sim/throng/internal/testing/harness"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
	"github.com/throng-sim/throng/sims/city"
)

// asNode makes the test binary a node.
const asNode = "CITY_AS_NODE"

func TestMain(m *testing.M) {
	if os.Getenv(asNode) != "" {
		throng.Main(city.New())
		return
	}
	harness.Main(m)
}

// town is a small city in a hurry. Every pedestrian keeps getting a modifier that lasts for
// 60 ticks, so deadlines are under way during each move and the kill.
var town = []string{
	"world.size=[100, 100]", "world.shards=[3, 2]", "params.entities=300", "lod.high.within=15", "lod.medium.within=30",
	"attributes.person.recovery=-20", "state_trees.pedestrian.states.rest.tasks.0.modify.override=60",
	"state_trees.pedestrian.states.stroll.tasks=[{walk: {within: 4}}, {modify: {attribute: pace, multiply: 1.5, for: 2s}}]",
}

func TestSameHashOnOneNodeAndOnThreeThroughMovesAndAKill(t *testing.T) {
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	args := []string{"--workers", "1", "--checkpoint-every", "1s"}
	for _, set := range town {
		args = append(args, "--set", set)
	}
	cluster := harness.New(t, self, 3, args...)
	for _, n := range cluster.Nodes {
		n.Env = []string{asNode + "=1", "GORACE=atexit_sleep_ms=0"}
	}
	cluster.Start()
	cluster.AwaitHealth()
	leader, followers := cluster.Leader()
	for range 3 {
		shards := leader.AwaitTicks(20).Shards
		shard := slices.IndexFunc(shards, func(s *throngv1.ShardStatus) bool { return s.Node != followers[0].Name })
		leader.Do("move", fmt.Sprint(shard), followers[0].Name)
	}
	before := leader.AwaitTicks(20).Recoveries
	followers[0].Kill()
	leader.Await("a recovery", func(s *throngv1.Status) bool { return s.Recoveries > before })
	leader.AwaitTicks(90)
	leader.Do("pause")

	var got throng.Report
	if err := json.Unmarshal([]byte(leader.Do("report")), &got); err != nil {
		t.Fatal(err)
	}
	want, err := throng.Run(t.Context(), city.New(), throng.RunOptions{Set: town, Ticks: got.Tick})
	if err != nil {
		t.Fatal(err)
	}
	if got.Hash != want.Hash {
		t.Errorf("the cluster reports %v, and one process %v", got, want)
	}
	if want.Stats["attributes.expired"] == uint64(0) || want.Stats["attributes.modifiers"] == uint64(0) {
		t.Errorf("modifiers should have been coming and going: %v", want.Stats)
	}
}
