package replication_test

import (
	"testing"

	"connectrpc.com/connect"

	"github.com/throng-sim/throng/internal/auth"
	"github.com/throng-sim/throng/internal/testing/testgame"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
	"github.com/throng-sim/throng/replication/client"
)

func TestSubscribersGoOnThroughChangesOfShape(t *testing.T) {
	g := startGame(t, "world.shards=[2,1]")
	operate := func(args ...string) {
		t.Helper()
		if _, stderr, code := g.coordinator(append([]string{"--token", g.token(auth.Operator)}, args...)...); code != 0 {
			t.Fatal(stderr)
		}
	}
	ann := g.join("ann", testgame.JoinData{X: 390, Y: 390})
	all := g.dial(client.Options{Token: g.token(auth.Backend)})
	all.next()
	entity := ann.Entity()

	// score has her score, and checks that the outbox has just that record after the last.
	var cursor *throngv1.OutboxCursor
	score := func() {
		t.Helper()
		ann.untilApplied(must(ann.Send("score", testgame.Score{Points: 1})))
		records := must(g.backend.ReadOutbox(g.ctx, connect.NewRequest(&throngv1.ReadOutboxRequest{After: cursor}))).Msg.GetRecords()
		if len(records) != 1 {
			t.Fatalf("after {%v} the outbox has %v", cursor, records)
		}
		cursor = records[0].GetCursor()
	}
	score()
	for _, change := range []struct {
		set string
		// shard is one that gets a territory by it.
		shard int
	}{{"world.shards=[5,3]", 14}, {"world.split={above: 8, every: 2}", 15}, {"world.shards=[1,2]", 2}} {
		operate("scenario", "apply", "--set", change.set)
		score()
		g.until("the territories have changed", func() bool {
			shards := g.node.Status().GetShards()
			return change.shard < len(shards) && len(shards[change.shard].GetBox()) > 0
		})
		last := g.node.Status().GetTick() + 2
		all.until(func(f *client.Frame) bool {
			if f.Full || len(f.Entered)+len(f.Left) > 0 {
				t.Fatalf("after %s, %d entities enter and %d leave; full is %v", change.set, len(f.Entered), len(f.Left), f.Full)
			}
			return f.Tick >= last
		})
	}
	if restarts := g.server.Stats().FeedRestarts; restarts > 0 {
		t.Errorf("%d feeds have started again", restarts)
	}

	for _, set := range []string{"world.size=[800,500]", "world.rooms=true"} {
		operate("scenario", "apply", "--set", set)
		all.until(func(f *client.Frame) bool { return f.Full })
		score()
	}
	if ann.Entity() != entity || all.Mirror().Len() != 201 {
		t.Errorf("her entity %d is now %d, and the backend sees %d", entity, ann.Entity(), all.Mirror().Len())
	}
}
