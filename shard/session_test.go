package shard_test

import (
	"fmt"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/internal/testing/testgame"
	"github.com/throng-sim/throng/shard"
	"github.com/throng-sim/throng/shard/space"
	"github.com/throng-sim/throng/throngtest"
)

func game(t *testing.T, set ...string) *throngtest.World {
	return throngtest.New(t, testgame.New(), throngtest.Options{Set: append(set, "params.entities=0")})
}

func TestBufferedInputsFollowThePlayerAndAreAppliedOnce(t *testing.T) {
	w := game(t)
	ann := w.Join("ann", []byte(`{"X": 1, "Y": 1}`))
	for range 25 { // Two are applied at once and sixteen wait; the rest are dropped.
		ann.Send("move", testgame.Move{DX: 70})
	}
	for tick := 1; tick <= 11; tick++ {
		w.Step(1)
		if tick == 3 {
			restart(t, w, testgame.New())
		}
		if got, want := throngtest.Get[testgame.Walk](w, ann.Entity).Steps, min(2*tick, 18); int(got) != want {
			t.Fatalf("%d steps after %d ticks, want %d", got, tick, want)
		}
	}
	if at := throngtest.Get[space.Position](w, ann.Entity); at.X != (1+18*70)%400 {
		t.Errorf("ann is at %v", at)
	}
	w.AssertDeterministic()
}

func TestARejectedInputLeavesNoTrace(t *testing.T) {
	w := game(t)
	ann := w.Join("ann", nil)
	ann.Send("score", testgame.Score{Points: 0})
	ann.Send("score", testgame.Score{Points: 13})
	ann.Send("move", testgame.Move{DX: math.NaN()})
	ann.Send("score", testgame.Score{Points: 2})
	w.Step(2)
	got := fmt.Sprint(throngtest.Get[testgame.Wallet](w, ann.Entity), w.Stats(), len(ann.Events()), len(throngtest.Records[testgame.Scored](w, "scored")))
	if want := "{2} map[points:2 steps:0] 1 1"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestJoinsThatAreRefused(t *testing.T) {
	w := game(t)
	w.SpawnUnder("statue", "wanderer")
	for key, c := range map[string][2]string{
		"statue": {"", "is taken"}, "": {"", "from 1 to 256"}, "bad": {"{", "JSON"}, "odd": {`{"Policy": "god"}`, `"god"`},
	} {
		_, err := w.TryJoin(key, []byte(c[0]))
		wantError(t, err, c[1])
	}
	if w.Len() != 1 || w.Find("bad") != 0 {
		t.Errorf("refused players have left %d entities", w.Len()-1)
	}
	_, err := throngtest.New(t, shard.NewSimulation("empty"), throngtest.Options{}).TryJoin("ann", nil)
	wantError(t, err, "no players")
}

func TestASecondLoginTakesOverTheEntity(t *testing.T) {
	w := game(t)
	first := w.Join("ann", []byte(`{"X": 390, "Y": 390}`))
	second := w.Join("ann", nil)
	first.Send("move", testgame.Move{DX: 1})
	first.Leave()
	second.Send("move", testgame.Move{DY: 1})
	w.Step(1)
	if at := throngtest.Get[space.Position](w, first.Entity); second.Entity != first.Entity || at != (space.Position{X: 390, Y: 391}) {
		t.Errorf("%s and %s, at %v", first.Entity, second.Entity, at)
	}
	second.Leave()
	w.Step(1)
	if w.Len() != 0 || w.Join("ann", nil).Entity == first.Entity {
		t.Error("without a leave hook, the entity must go with the session and free its key")
	}
}

func TestGraceAndTheLeaveHook(t *testing.T) {
	var log []string
	sim := shard.NewSimulation("lobby")
	sim.Sessions(shard.Sessions{
		Grace: time.Second,
		Join:  func(j *shard.Join) error { log = append(log, fmt.Sprint(j.Key, " resumed=", j.Resumed)); return nil },
		Leave: func(l *shard.Leave) { log = append(log, fmt.Sprint(l.Key, " ", l.Reason, " ", l.Context.Tick)) },
	})
	w := throngtest.New(t, sim, throngtest.Options{Scenario: fourColumns})
	ann := w.Join("ann", nil)
	w.Step(99)
	ann.Disconnect()
	w.Step(40)
	if _, playing := throngtest.TryGet[shard.Player](w, ann.Entity); playing || !w.Alive(ann.Entity) {
		t.Error("the entity must stay, without its Player fragment")
	}
	again := w.Join("ann", nil)
	again.Leave()
	w.Step(1)
	if want := []string{"ann resumed=false", "ann timeout 131", "ann resumed=true", "ann left 142"}; !slices.Equal(log, want) || again.Entity != ann.Entity {
		t.Errorf("got %q, want %q", log, want)
	}
}

func TestAFullOutboxDropsItsOldest(t *testing.T) {
	w := game(t, "limits.outbox_records=2")
	for points := range uint32(4) {
		if err := w.Send("award", testgame.Scored{Player: ecs.NewText[[64]byte]("ann"), Points: points}); err != nil {
			t.Fatal(err)
		}
	}
	restart(t, w, testgame.New())
	if got := throngtest.Records[testgame.Scored](w, "scored"); len(got) != 2 || got[0].Points != 2 || got[1].Points != 3 {
		t.Errorf("the outbox holds %v", got)
	}
}
