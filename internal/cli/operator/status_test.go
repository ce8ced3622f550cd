package operator

import (
	"strings"
	"testing"

	pb "github.com/throng-sim/throng/proto/throng/v1"
)

func TestTheSummaryListsEachSlowPartOnce(t *testing.T) {
	rows := &table{}
	summaryRows(rows, &pb.Status{State: "running", Detail: "first", Slow: []*pb.SlowPart{{Kind: "disk", Detail: "first"}, {Kind: "node", Detail: "second"}}})
	const want = "State\trunning (slow)\nSlow disk\tfirst\nSlow node\tsecond\nTick\t0 (epoch 0, history 0, 0 recoveries)\n"
	if got := rows.buffer.String(); got != want {
		t.Errorf("got %q", got)
	}
}

func TestADrainedNodeMayBeNeededForItsVote(t *testing.T) {
	status := &pb.Status{Nodes: []*pb.NodeStatus{{Name: "n1", Voter: true, Alive: true}, {Name: "n2", Voter: true, Alive: true}, {Name: "n3", Voter: true}}}
	if !neededForQuorum(status, "n2") || neededForQuorum(status, "n3") {
		t.Error("with n3 dead, only n3 can be spared")
	}
	status.Nodes[2].Alive, status.Nodes[2].Draining = true, true
	if !neededForQuorum(status, "n2") || neededForQuorum(status, "n3") {
		t.Error("with n3 drained, only n3 can be spared")
	}
}

func TestAFinishedDrainIsShownAsSuch(t *testing.T) {
	rows := &table{}
	nodeRows(rows, &pb.Status{Nodes: []*pb.NodeStatus{{Name: "n1", Alive: true, Draining: true}, {Name: "n2", Alive: true, Draining: true, Drained: true}}})
	if got := rows.buffer.String(); !strings.Contains(got, "n1\tdraining\t") || !strings.Contains(got, "n2\tdrained\t") {
		t.Errorf("got %q", got)
	}
}

func TestAShardThatCannotSplitIsListedHoweverLittleItCosts(t *testing.T) {
	status := &pb.Status{}
	for id := range uint32(20) {
		status.Shards = append(status.Shards, &pb.ShardStatus{Id: id, Node: "n1", CostMs: float64(id), Box: []float64{0, 0, 100.0 / 3, 1e6}})
	}
	status.Shards[0].CannotSplit = "no room"
	status.Shards = append(status.Shards, &pb.ShardStatus{Id: 20}, &pb.ShardStatus{Id: 21, Node: "n1", Entities: 9, CostMs: 50, Rooms: 2})
	rows := &table{}
	shardRows(rows, status, false)
	for _, want := range []string{
		"\n0\tn1\t0\t0.000 ms\t0,0 to 33.33,1000000\tcannot split: no room\n21\tn1\t9\t50.00 ms\t-\t2 rooms\n", "\nand 5 that cost less;", "\nand 1 spare,",
	} {
		if got := rows.buffer.String(); !strings.Contains(got, want) {
			t.Errorf("%q lacks %q", got, want)
		}
	}
}
