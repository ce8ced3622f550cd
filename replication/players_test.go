package replication_test

import (
	"errors"
	"fmt"
	"runtime"
	"slices"
	"testing"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/throng-sim/throng/internal/auth"
	"github.com/throng-sim/throng/internal/testing/testgame"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
	"github.com/throng-sim/throng/replication/client"
)

// walk sends moves as fast as the client takes them, and checks that each frame's state holds
// the effect of just the inputs that it names.
func (v viewer) walk(moves uint64, step testgame.Move, each func(*client.Frame)) {
	v.game.t.Helper()
	var sent uint64
	v.until(func(f *client.Frame) bool {
		if got, want := v.value(v.Entity(), "walk"), fmt.Sprintf(`{"steps":%d}`, f.Applied); got != want || len(f.Refused) > 0 {
			v.game.t.Fatalf("tick %d: the state is %s, want %s; refused: %v", f.Tick, got, want, f.Refused)
		}
		for sent < moves {
			if _, err := v.Send("move", step); errors.Is(err, client.ErrBacklog) {
				break
			} else if err != nil {
				v.game.t.Fatal(err)
			}
			sent++
		}
		each(f)
		return f.Applied == moves
	})
}

func TestPollGivesFramesAndThenTheEnd(t *testing.T) {
	ann := startGame(t).join("ann", testgame.JoinData{X: 10, Y: 10})
	poll := func() (*client.Frame, error) {
		for ann.game.ctx.Err() == nil {
			if frame, err := ann.Poll(); frame != nil || err != nil {
				return frame, err
			}
			runtime.Gosched()
		}
		t.Fatal("nothing came")
		return nil, nil
	}
	frame, err := poll()
	if err != nil || !frame.Full || ann.Mirror().Entity(ann.Entity()) == nil {
		t.Fatalf("the first frame is %+v, with the error %v", frame, err)
	}
	for ann.Close(); err == nil; {
		_, err = poll()
	}
	if !errors.Is(err, client.ErrClosed) {
		t.Errorf("after Close, Poll gives %v", err)
	}
}

func TestPlayerWalksAcrossShardsAndEachInputCountsOnce(t *testing.T) {
	g := startGame(t)
	address, cut := g.proxy()
	ann := g.dial(client.Options{Addresses: []string{address}, Token: g.admit("ann", testgame.JoinData{X: 10, Y: 10}).GetToken()})
	var last uint64
	fullFrames, cuts := 0, []uint64{20, 70}
	ann.walk(120, testgame.Move{DX: 3 + 1.0/1024, DY: 1}, func(f *client.Frame) {
		if f.Tick < last || slices.ContainsFunc(f.Left, func(e *client.Entity) bool { return e.ID() == ann.Entity() }) {
			t.Fatalf("tick %d, after %d, shows a seam", f.Tick, last)
		}
		last = f.Tick
		if f.Full {
			fullFrames++
		}
		if len(cuts) > 0 && f.Applied >= cuts[0] && fullFrames == 3-len(cuts) {
			cuts = cuts[1:]
			cut()
		}
	})
	// Its own position is not rounded.
	if got, _ := ann.Mirror().Entity(ann.Entity()).Position(); got != [3]float64{370 + 120.0/1024, 130} || fullFrames < 2 {
		t.Errorf("it ends at %v after %d connections", got, fullFrames)
	}
}

func TestClientStartsAfreshWhenAnotherWorldTakesTheAddress(t *testing.T) {
	old := startGame(t)
	old.until("the first world is well on", func() bool { return old.node.Status().GetTick() > 20 })
	fresh := newGame(t, "params.entities=7")
	must(fresh.node.Pause(fresh.ctx))
	v := old.dial(client.Options{Addresses: []string{old.address, fresh.address}, Token: old.token(auth.Backend)})
	v.until(func(f *client.Frame) bool { return f.Tick > fresh.node.Status().GetTick() })
	old.server.Close()
	if f := v.until(func(f *client.Frame) bool { return f.Full }); len(f.Left) != 200 || len(f.Entered) != 7 || v.Mirror().Len() != 7 {
		t.Errorf("%d left and %d entered", len(f.Left), len(f.Entered))
	}
}

func TestRejectedInputDoesNotHoldUpTheNext(t *testing.T) {
	ann := startGame(t).join("ann", testgame.JoinData{})
	for range 30 {
		must(ann.Send("score", testgame.Score{Points: 0}))
	}
	ann.untilApplied(must(ann.Send("score", testgame.Score{Points: 5})))
	if got := ann.value(ann.Entity(), "wallet"); got != `{"coins":5}` {
		t.Errorf("the wallet is %s", got)
	}
}

func TestEventsAndGlobalsReachThoseWhoSee(t *testing.T) {
	g := startGame(t)
	ann, near, far := g.join("ann", testgame.JoinData{X: 95, Y: 95}), g.join("near", testgame.JoinData{X: 105, Y: 105}), g.join("far", testgame.JoinData{X: 300, Y: 300})
	must(ann.Send("score", testgame.Score{Points: 7}))
	event := near.until(func(f *client.Frame) bool { return len(f.Events) > 0 }).Events[0]
	var scored testgame.Scored
	if err := event.Payload.Decode(&scored); err != nil || event.Entity != ann.Entity() || scored.Points != 7 || scored.Player.String() != "ann" {
		t.Errorf("got %+v, %+v, %v", event, scored, err)
	}
	far.until(func(f *client.Frame) bool {
		if len(f.Events) > 0 {
			t.Errorf("a far player got %+v", f.Events)
		}
		total, _ := far.Mirror().Global("total")
		return f.Tick > event.Tick && string(must(total.MarshalJSON())) == `{"points":"7"}`
	})
}

func TestSessionsEndForTheirStatedReasons(t *testing.T) {
	g := startGame(t)
	for reason, end := range map[string]func(key, token string, v viewer){
		"left": func(_, _ string, v viewer) { v.Leave() },
		"kicked": func(key, _ string, _ viewer) {
			must(g.backend.Kick(g.ctx, connect.NewRequest(&throngv1.KickRequest{Key: key})))
		},
		"replaced": func(key, _ string, _ viewer) { g.admit(key, testgame.JoinData{}) },
		"reconnected": func(_, token string, first viewer) {
			first.untilApplied(must(first.Send("move", nil)))
			second := g.dial(client.Options{Token: token})
			if sequence := must(second.Send("move", nil)); sequence != 2 || second.Entity() != first.Entity() {
				t.Errorf("the second connection has entity %d and goes on from input %d", second.Entity(), sequence)
			}
		},
	} {
		token := g.admit(reason, testgame.JoinData{}).GetToken()
		v := g.dial(client.Options{Token: token})
		end(reason, token, v)
		if got := v.end(); got.Reason != reason {
			t.Errorf("got %+v, want the reason %q", got, reason)
		}
		if reason != "reconnected" {
			if _, err := client.Dial(g.ctx, client.Options{Addresses: []string{g.address}, Token: token}); refusal(t, err).Code != "aborted" {
				t.Errorf("after %q, the old token gives %v", reason, err)
			}
		}
	}
}

func TestOnlyAnAbsentPlayerRunsOutOfGrace(t *testing.T) {
	g := startGame(t, "params.grace=2s")
	present := g.join("present", testgame.JoinData{})
	absent := g.join("absent", testgame.JoinData{})
	present.until(func(*client.Frame) bool { return present.Mirror().Entity(absent.Entity()) != nil })
	absent.Close()
	gone := present.until(func(*client.Frame) bool { return present.Mirror().Entity(absent.Entity()) == nil }).Tick
	present.until(func(f *client.Frame) bool { return f.Tick > gone+30 })
}

func TestAdmitAndSubmitAreIdempotent(t *testing.T) {
	g := startGame(t)
	admit := func() *throngv1.AdmitResponse {
		return must(g.backend.Admit(g.ctx, connect.NewRequest(&throngv1.AdmitRequest{Key: "ann", IdempotencyKey: "once"}))).Msg
	}
	if a, b := admit(), admit(); a.GetSession() != b.GetSession() || a.GetEntity() != b.GetEntity() || a.GetEntity() == 0 {
		t.Errorf("got {%v}, then {%v}", a, b)
	}
	if a, b := g.award(1, "once"), g.award(1, "once"); a != b || len(g.readOutbox(nil, 0)) != 1 {
		t.Errorf("it was applied in ticks %d and %d", a, b)
	}
	_, err := g.backend.Admit(g.ctx, connect.NewRequest(&throngv1.AdmitRequest{Key: "bert", Data: []byte("not JSON")}))
	if connect.CodeOf(err) != connect.CodeFailedPrecondition {
		t.Errorf("a join that the hook rejects gives %v", err)
	}
}

func (g *game) award(points int, key string) (tick uint64) {
	payload := &throngv1.SubmitRequest_Value{Value: must(structpb.NewValue(map[string]any{"points": points}))}
	return must(g.backend.Submit(g.ctx, connect.NewRequest(&throngv1.SubmitRequest{Name: "award", Payload: payload, IdempotencyKey: key}))).Msg.GetTick()
}

func (g *game) readOutbox(after *throngv1.OutboxCursor, limit uint32) []*throngv1.OutboxRecord {
	return must(g.backend.ReadOutbox(g.ctx, connect.NewRequest(&throngv1.ReadOutboxRequest{After: after, Limit: limit}))).Msg.GetRecords()
}

func TestOutboxIsReadInPagesAndKeptUntilAcknowledged(t *testing.T) {
	g := startGame(t)
	players := []viewer{g.join("ann", testgame.JoinData{X: 350, Y: 350}), g.join("bert", testgame.JoinData{X: 50, Y: 50})}
	for points := range uint32(10) {
		must(players[points%2].Send("score", testgame.Score{Points: points + 1}))
	}
	for _, p := range players {
		p.untilApplied(5)
	}
	var all []*throngv1.OutboxRecord
	var points []float64
	for page := g.readOutbox(nil, 3); len(page) > 0; page = g.readOutbox(page[len(page)-1].GetCursor(), 3) {
		for _, r := range page {
			all, points = append(all, r), append(points, r.GetPayload().GetStructValue().GetFields()["points"].GetNumberValue())
		}
	}
	slices.Sort(points)
	if !slices.Equal(points, []float64{1, 2, 3, 4, 5, 6, 7, 8, 9, 10}) {
		t.Fatalf("the records hold %v", points)
	}
	must(g.backend.AckOutbox(g.ctx, connect.NewRequest(&throngv1.AckOutboxRequest{Through: all[5].GetCursor()})))
	foreign := &throngv1.OutboxCursor{History: all[0].GetCursor().GetHistory() + 1, Tick: 1 << 40}
	if _, err := g.backend.AckOutbox(g.ctx, connect.NewRequest(&throngv1.AckOutboxRequest{Through: foreign})); connect.CodeOf(err) != connect.CodeFailedPrecondition {
		t.Errorf("a cursor of another history gives %v", err)
	}
	if left := g.readOutbox(nil, 0); len(left) != 4 || left[0].String() != all[6].String() {
		t.Errorf("after acknowledging 6 of 10, the outbox holds %v", left)
	}
}

func TestPausedWorldServesNewSubscribersAndSelections(t *testing.T) {
	g := startGame(t)
	tick := must(g.node.Pause(g.ctx))
	v := g.dial(client.Options{Token: g.token(auth.Operator), Selection: client.Selection{Area: client.Box{MaxX: 100, MaxY: 100}}})
	first := v.next()
	density := must(g.backend.Density(g.ctx, connect.NewRequest(&throngv1.DensityRequest{Columns: 4, Rows: 4}))).Msg
	if first.Tick != tick || len(first.Entered) != int(density.GetCounts()[0]) || density.GetTotal() != 200 {
		t.Fatalf("tick %d of %d has %d entities; the density is {%v}", first.Tick, tick, len(first.Entered), density)
	}
	v.Select(client.Selection{Fragments: []string{"velocity"}})
	v.Select(client.Selection{})
	f := v.next()
	if f.Tick != tick || v.Mirror().Len() != 200 || !f.Current {
		t.Errorf("tick %d has %d entities", f.Tick, v.Mirror().Len())
	}
	if len(f.Refused) != 1 || f.Refused[0].Code != "invalid_argument" {
		t.Errorf("selecting a fragment that is not replicated gives %v", f.Refused)
	}
	for want := tick + 1; want <= tick+3; want++ {
		must(g.node.Step(g.ctx, 1)) // A gateway that is behind would merge several.
		if f := v.next(); f.Tick != want || len(f.Updated) == 0 {
			t.Fatalf("got tick %d with %d updates, want tick %d", f.Tick, len(f.Updated), want)
		}
	}
}

func TestSubscriberThatStopsReadingCostsNothing(t *testing.T) {
	g := newGame(t, "params.entities=2000") // It takes many large frames to fill the buffers, so it runs alone.
	stalled := g.dial(client.Options{Token: g.token(auth.Backend), Exact: true, HTTPClient: narrowClient()})
	first := stalled.next().Tick
	g.until("the gateway lets go of it", func() bool { s := g.server.Stats(); return s.Stalls == 1 && s.Entities == 0 })

	before, tick := g.server.Stats(), g.node.Status().GetTick()
	g.until("the world has run on", func() bool { return g.node.Status().GetTick() > tick+10 })
	ticks := g.node.Status().GetTick() - tick + 2
	if after := g.server.Stats(); after.Frames != before.Frames || after.FeedBytes-before.FeedBytes > 2000*ticks {
		t.Errorf("it still costs: %+v, then %+v", before, after)
	}
	if f := stalled.until(func(f *client.Frame) bool { return f.Full }); !f.EventsMissed || f.Tick <= first || stalled.Mirror().Len() != 2000 {
		t.Errorf("it resumes at tick %d with %d entities; missed is %v", f.Tick, stalled.Mirror().Len(), f.EventsMissed)
	}
}
