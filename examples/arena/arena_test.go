package main

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/throng-sim/throng/internal/testing/doctest"
	"github.com/throng-sim/throng/shard/space"
	"github.com/throng-sim/throng/throngtest"
)

func TestTheTutorialQuotesThisGame(t *testing.T) {
	doctest.Quotes(t, "../../docs/tutorial.md", "*.go", "../first/main.go")
}

func emptyField(t *testing.T) *throngtest.World {
	return throngtest.New(t, newArena(addCombat, addLoot, addScore), throngtest.Options{Set: []string{"params.loot=0"}})
}

// enter puts a new player on a line that crosses the border at X = 200.
func enter(w *throngtest.World, name, team string, x float64) *throngtest.Player {
	p := w.Join(name, []byte(team))
	w.Set(p.Entity, space.Position{X: x, Y: 50})
	return p
}

func TestAShotCrossesTheBorder(t *testing.T) {
	w := emptyField(t)
	ann, bob := enter(w, "ann", "red", 180), enter(w, "bob", "blue", 201)

	ann.Send("shoot", Shoot{X: 201, Y: 50})
	ann.Send("shoot", Shoot{X: 201, Y: 50})
	w.Step(20)

	if health := throngtest.Get[Health](w, bob.Entity); health.Points != fullHealth-damage {
		t.Errorf("bob has %v", health)
	}
	if rejected := ann.Rejected(); len(rejected) != 1 {
		t.Errorf("the second shot should find the gun empty: %v", rejected)
	}
	w.AssertDeterministic()
}

func TestAKillReachesTheFeedTheOutboxAndTheScoreboard(t *testing.T) {
	w := emptyField(t)
	ann, friend := enter(w, "ann", "red", 180), enter(w, "amy", "red", 190)
	bob := enter(w, "bob", "blue", 220)
	w.Set(bob.Entity, Health{damage})
	ann.Send("shoot", Shoot{X: 201, Y: 50})
	w.Step(20)

	if got := fmt.Sprint(throngtest.Records[Kill](w, "kill")); got != "[{{ann 1} {bob 2}}]" {
		t.Errorf("the outbox has %s", got)
	}
	if got := fmt.Sprint(throngtest.Global[Scoreboard](w, "scoreboard").Top); got != "[{{ann 1} 1}]" {
		t.Errorf("the scoreboard is %s", got)
	}
	if events := friend.Events(); len(events) != 2 || events[1].Name != "kill" || throngtest.Get[Health](w, friend.Entity).Points != fullHealth {
		t.Errorf("amy should be unhurt, and hear of a shot and a kill: %v", friend.Events())
	}
	w.AssertDeterministic()
}

func TestLootThatTwoGrabAtOnceGoesToOne(t *testing.T) {
	w := emptyField(t)
	ann, bob := enter(w, "ann", "red", 197), enter(w, "bob", "blue", 203)
	loot := w.Spawn("loot", space.Position{X: 200, Y: 50}, Loot{Item{7}})
	ann.Send("grab", Grab{})
	bob.Send("grab", Grab{})
	w.Step(5)

	var items []Item
	for _, bag := range throngtest.All[Bag](w) {
		items = append(items, bag.Items.Items()...)
	}
	if !slices.Equal(items, []Item{{7}}) || w.Alive(loot) {
		t.Errorf("the bags hold %v; the loot is still there: %t", items, w.Alive(loot))
	}
	w.AssertDeterministic()
}

func TestLootComesBackFromAPlayerWhoLeaves(t *testing.T) {
	w := emptyField(t)
	ann := enter(w, "ann", "red", 197)
	loot := w.Spawn("loot", space.Position{X: 200, Y: 50}, Loot{Item{7}})
	ann.Send("grab", Grab{})
	w.Step(1)
	ann.Leave()
	w.Step(5)
	if held := throngtest.Get[Loot](w, loot); held.Item.ID != 7 {
		t.Errorf("the loot holds %v", held)
	}
}

func TestHealthIsForTheTeamAndTheBagForItsOwner(t *testing.T) {
	w := emptyField(t)
	ann, amy, bob := enter(w, "ann", "red", 195), enter(w, "amy", "red", 205), enter(w, "bob", "blue", 190)
	for viewer, want := range map[*throngtest.Player]string{
		ann: "bag health legs position profile score", amy: "health position profile score", bob: "position profile score",
	} {
		seen := slices.Sorted(slices.Values(viewer.Sees().Entity(uint64(ann.Entity)).Fragments()))
		if got := strings.Join(seen, " "); got != want {
			t.Errorf("%s sees %q of ann, want %q", viewer.Entity, got, want)
		}
	}
}

func TestHealingSpendsAnItemOrSaysWhyNot(t *testing.T) {
	w := emptyField(t)
	ann := enter(w, "ann", "red", 197)
	w.Spawn("loot", space.Position{X: 200, Y: 50}, Loot{Item{7}})
	ann.Send("heal", Heal{})
	ann.Send("grab", Grab{})
	w.Step(5)
	ann.Send("heal", Heal{})
	w.Set(ann.Entity, Health{1})
	ann.Send("heal", Heal{})
	w.Step(1)

	if got := fmt.Sprint(ann.Rejected()); got != "[heal: You have no gem heal: You are not hurt]" {
		t.Errorf("ann was told %s", got)
	}
	var lying []Loot
	for _, loot := range throngtest.All[Loot](w) {
		lying = append(lying, loot)
	}
	bag, health := throngtest.Get[Bag](w, ann.Entity), throngtest.Get[Health](w, ann.Entity)
	if bag.Items.Len() > 0 || health.Points != fullHealth || !slices.Equal(lying, []Loot{{Item{7}}}) {
		t.Errorf("ann has %v and %v, and on the field lies %v", bag, health, lying)
	}
}

func TestAPlayerWhoHurriesGainsOnlyTheLateSteps(t *testing.T) {
	w := emptyField(t)
	ann := enter(w, "ann", "red", 100)
	for range 100 {
		ann.Send("walk", Walk{X: 1})
		ann.Send("walk", Walk{X: 1})
		w.Step(1)
	}
	if at := throngtest.Get[space.Position](w, ann.Entity); at.X > 200+lateSteps || len(ann.Rejected()) == 0 {
		t.Errorf("after 100 ticks ann is at %v, with %d refusals", at, len(ann.Rejected()))
	}
}

func TestAShotFromJustBeyondTheShardHasItsWholeRange(t *testing.T) {
	w := emptyField(t)
	ann, bob := enter(w, "ann", "red", 199.9), enter(w, "bob", "blue", 200.9+gunRange)
	ann.Send("walk", Walk{X: 1})
	ann.Send("shoot", Shoot{X: 1e300, Y: 50})
	w.Step(2)
	if health := throngtest.Get[Health](w, bob.Entity); health.Points != fullHealth-damage {
		t.Errorf("bob has %v", health)
	}
}

func TestABotHitsAPlayerWhoStandsStill(t *testing.T) {
	w := throngtest.New(t, newArena(addCombat, addBots), throngtest.Options{Set: []string{"params.bots=0"}})
	ann := enter(w, "ann", "red", 195)
	w.Spawn("bot", space.Position{X: 225, Y: 50}, Bot{Goal: space.Position{X: 0, Y: 50}})
	w.StepUntil(200, func() bool { return throngtest.Get[Health](w, ann.Entity).Points == fullHealth-botDamage })
	w.AssertDeterministic()
}

func TestALateShotDoesNotHurtTheNextLife(t *testing.T) {
	w := emptyField(t)
	ann, amy, bob := enter(w, "ann", "red", 180), enter(w, "amy", "red", 190), enter(w, "bob", "blue", 220)
	w.Set(bob.Entity, Health{1})
	seen := float64(w.Tick())
	ann.Send("shoot", Shoot{X: 220, Y: 50})
	w.Step(3)
	amy.SendSeen("shoot", Shoot{X: 220, Y: 50}, seen)
	w.Step(3)
	shots, health := throngtest.Events[Shot](w, "shot"), throngtest.Get[Health](w, bob.Entity)
	if len(shots) != 2 || shots[1].Victim != bob.Entity || health.Points != fullHealth {
		t.Errorf("after the shots %v, bob has %v", shots, health)
	}
}
