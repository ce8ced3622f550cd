package release

import (
	"fmt"
	"reflect"
	"testing"

	"connectrpc.com/connect"

	"github.com/throng-sim/throng/internal/testing/harness"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
	"github.com/throng-sim/throng/replication/client"
)

type report struct {
	Tick, Entities uint64
	Hash           string
	Stats          map[string]any
}

// state is all that a node tells of a world that stands still.
type state struct {
	Report   report
	Entities []entity
	// Keys holds the entity under each of the story's keys that is taken.
	Keys   map[string]string
	Outbox []outboxRecord
	// Halt is the tick, processor and message. Disabled are the processors that are off.
	Halt     string
	Disabled []string
}

type entity struct {
	ID, Template string
	Shard        int
	Fragments    map[string]any
}

// outboxRecord leaves out the history number, which rises when another build replays.
type outboxRecord struct {
	Tick            uint64
	Shard, Sequence uint32
	Name, Payload   string
}

func observe(t *testing.T, n *harness.Node) state {
	ctx := harness.Context(t)
	s := state{Report: decode[report](n.Do("report")), Keys: map[string]string{}}
	s.Entities = decode[struct{ Entities []entity }](n.Do("query", "--limit", "1000")).Entities
	for _, key := range []string{"boss", "guest", "late", "ann", "bob", "cy", "dee"} {
		request := &throngv1.GetEntityRequest{Target: &throngv1.EntityTarget{By: &throngv1.EntityTarget_Key{Key: key}}, AllowMissing: true}
		if e := must(n.Operator.GetEntity(ctx, connect.NewRequest(request))).Msg.Entity; e != nil {
			s.Keys[key] = fmt.Sprint(e.Id)
		}
	}
	for _, r := range readOutbox(t, n) {
		s.Outbox = append(s.Outbox, outboxRecord{r.Cursor.Tick, r.Cursor.Shard, r.Cursor.Sequence, r.Name, fmt.Sprint(r.Payload.AsInterface())})
	}
	if h := n.Await("a status", func(*throngv1.Status) bool { return true }).Halt; h != nil {
		s.Halt = fmt.Sprintf("%d %s: %s", h.Tick, h.Processor, h.Message)
	}
	for _, p := range must(n.Operator.GetPipeline(ctx, connect.NewRequest(new(throngv1.GetPipelineRequest)))).Msg.Processors {
		if p.Disabled {
			s.Disabled = append(s.Disabled, p.Name)
		}
	}
	return s
}

// expect reports how a state differs from the release's.
func (s state) expect(t *testing.T, when string, want state) {
	t.Helper()
	same := func(what string, got, want any) bool {
		t.Helper()
		equal := reflect.DeepEqual(got, want)
		if !equal {
			t.Errorf("%s, in tick %d, %s:\n got %+v\nwant %+v", when, s.Report.Tick, what, got, want)
		}
		return equal
	}
	same("the report", s.Report, want.Report)
	same("the keys", s.Keys, want.Keys)
	same("the outbox", s.Outbox, want.Outbox)
	same("the halt", s.Halt, want.Halt)
	same("the processors that are off", s.Disabled, want.Disabled)
	same("the number of entities", len(s.Entities), len(want.Entities))
	for i := range min(len(s.Entities), len(want.Entities)) {
		if !same("the first entity that differs", s.Entities[i], want.Entities[i]) {
			break
		}
	}
}

func readOutbox(t *testing.T, n *harness.Node) []*throngv1.OutboxRecord {
	return must(client.NewBackend(n.Address, "", nil).ReadOutbox(harness.Context(t), connect.NewRequest(new(throngv1.ReadOutboxRequest)))).Msg.Records
}

// snooze cancels the boss's timer, and returns the tick of the receipt.
func snooze(n *harness.Node, idempotencyKey string) uint64 {
	return decode[report](n.Do("input", "snooze", `{"key": "boss"}`, "--idempotency-key", idempotencyKey)).Tick
}

func resumeToNextHalt(n *harness.Node, disable string) {
	_, _ = n.Try("resume", "--disable", disable) // It reports a halt that comes soon.
	n.Await("the next halt", func(s *throngv1.Status) bool { return s.State == "halted" && s.Halt.GetProcessor() != disable })
}

// earn sends a player's input, and returns the coins in the wallet once it is applied.
func earn(t *testing.T, player *client.Client, coins uint32) uint32 {
	type purse struct{ Coins uint32 }
	ctx := harness.Context(t)
	must(player.Next(ctx))
	sequence := must(player.Send("earn", purse{coins}))
	for applied := uint64(0); applied < sequence; {
		applied = must(player.Next(ctx)).Applied
	}
	wallet, _ := must(client.FragmentOf[purse](player.Mirror(), "wallet")).Get(player.Mirror().Entity(player.Entity()))
	return wallet.Coins
}
