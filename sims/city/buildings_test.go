package city_test

import (
	"testing"

	"github.com/throng-sim/throng/shard/space"
	"github.com/throng-sim/throng/sims/city"
	"github.com/throng-sim/throng/throngtest"
)

func TestBuildingsStopPlayersAndTheTiredSitDown(t *testing.T) {
	w := town(t, "attributes.person.stamina.base=65")
	ann := w.Join("ann", nil)
	w.Set(ann.Entity, space.Position{X: 42, Y: 31})
	ann.Send("walk", city.Walk{Y: 1})
	w.StepUntil(600, func() bool { return w.Stats()["states.pedestrian.seated"].(uint64) > 0 })
	w.Step(300)
	if at := throngtest.Get[space.Position](w, ann.Entity); at.Y < 35.7 || at.Y > 35.8 {
		t.Errorf("the player is at %v, and should be at the wall", at)
	}
	if stats := w.Stats(); stats["arrivals"].(uint64) == 0 || stats["overlaps"].(uint64) == 0 {
		t.Errorf("the stats are %v", stats)
	}
	w.AssertDeterministic()
}

func TestAWrappingCityHasNoBuildings(t *testing.T) {
	w := town(t, "world.wrap=true")
	ann := w.Join("ann", nil)
	w.Set(ann.Entity, space.Position{X: 42, Y: 31})
	ann.Send("walk", city.Walk{Y: 1})
	w.StepUntil(50, func() bool { return throngtest.Get[space.Position](w, ann.Entity).Y > 40 })
}
