package city_test

import (
	"math"
	"testing"

	"github.com/throng-sim/throng/gameplay/attributes"
	"github.com/throng-sim/throng/gameplay/crowd"
	"github.com/throng-sim/throng/gameplay/traits"
	"github.com/throng-sim/throng/shard/space"
	"github.com/throng-sim/throng/sims/city"
	"github.com/throng-sim/throng/throngtest"
)

func town(t *testing.T, set ...string) *throngtest.World {
	set = append([]string{"world.size=[100, 100]", "world.shards=[2, 2]", "params.entities=200", "tick_rate=10"}, set...)
	return throngtest.New(t, city.New(), throngtest.Options{Set: set, Unchecked: true})
}

func TestPedestriansWalkQueueTireAndRest(t *testing.T) {
	w := town(t, "attributes.person.stamina.base=45", "attributes.person.recovery=-1")
	seen := map[string]bool{}
	w.StepUntil(1500, func() bool {
		stats := w.Stats()
		for _, name := range []string{"crowd.in_slots", "states.pedestrian.stroll", "states.pedestrian.rest"} {
			if stats[name].(uint64) > 10 {
				seen[name] = true
			}
		}
		// A modifier that was applied and is gone belonged to a rest that has ended.
		return len(seen) == 3 && stats["attributes.applied"].(uint64) > stats["attributes.modifiers"].(uint64)+10
	})
}

func TestTheShardGridChangesNobodysPath(t *testing.T) {
	places := func(shards string) map[traits.Serial]space.Position {
		w := town(t, "world.shards="+shards, "lod.high.within=10", "lod.medium.within=30")
		w.Step(400)
		all := map[traits.Serial]space.Position{}
		for e := range throngtest.All[crowd.Walker](w) {
			all[throngtest.Get[traits.Serial](w, e)] = throngtest.Get[space.Position](w, e)
		}
		return all
	}
	whole, cut := places("[1, 1]"), places("[4, 3]")
	if len(whole) != 200 {
		t.Fatalf("%d pedestrians, want 200", len(whole))
	}
	for serial, at := range whole {
		if cut[serial] != at {
			t.Fatalf("pedestrian %x is at %v on one shard and at %v on twelve", serial.Number, at, cut[serial])
		}
	}
}

func TestAShoveCrossesABorderAndWearsOff(t *testing.T) {
	const pace = 2 // the slot of person.pace
	w := throngtest.New(t, city.New(), throngtest.Options{Set: []string{"world.size=[100, 100]", "world.shards=[2, 2]", "params.entities=0"}})
	ann := w.Join("ann", nil)
	w.StepUntil(600, func() bool {
		off := 49.5 - throngtest.Get[space.Position](w, ann.Entity).X
		ann.Send("walk", city.Walk{X: max(-1, min(1, off/2))})
		return math.Abs(off) < 0.05
	})
	at := throngtest.Get[space.Position](w, ann.Entity)
	victim := w.Spawn("person", space.Position{X: 50.5, Y: at.Y})
	if w.ShardOf(victim) == w.ShardOf(ann.Entity) {
		t.Fatal("the victim should be on another shard")
	}
	ann.Send("shove", city.Shove{})
	ann.Send("shove", city.Shove{})
	dazed := func() bool { return throngtest.Get[attributes.Values](w, victim).Slots[pace] == 0.5 }
	w.StepUntil(5, dazed)
	from := w.Tick()
	w.StepUntil(100, func() bool { return !dazed() })
	if lasted := w.Tick() - from; lasted != 90 {
		t.Errorf("the daze lasted %d ticks, want 90", lasted)
	}
	if x := throngtest.Get[space.Position](w, victim).X; x < 51 {
		t.Errorf("the victim is at x = %v, and should have been pushed away", x)
	}
	if events := throngtest.Events[city.Shoved](w, "shoved"); len(events) != 1 || events[0] != (city.Shoved{By: ann.Entity, Victim: victim}) {
		t.Errorf("events are %v, want one shove", events)
	}
	w.AssertDeterministic()
}

func TestSameHashOnThreeHostsWithMoves(t *testing.T) {
	w := town(t)
	ann := w.Join("ann", nil)
	for range 20 {
		ann.Send("walk", city.Walk{X: -1})
		ann.Send("shove", city.Shove{})
		w.Step(10)
	}
	w.AssertDeterministic()
}
