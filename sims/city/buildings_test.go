package city_test

import (
	"testing"

	"github.com/throng-sim/throng/shard/space"
	"github.com/throng-sim/throng/sims/city"
	"github.com/throng-sim/throng/throngtest"
)

func TestBuildingsStopPlayersAndTheTiredSitDown(t *testing.T) {
	w := throngtest.New(t, city.New(), throngtest.Options{File: "buildings.yaml", Unchecked: true, Set: []string{
		"world.size=[100, 100]", "world.shards=[2, 2]", "params.entities=200", "tick_rate=10", "attributes.person.stamina.base=65",
	}})
	ann := w.Join("ann", nil)
	w.Set(ann.Entity, space.Position{X: 42, Y: 31})
	ann.Send("walk", city.Walk{Y: 1})
	w.StepUntil(600, func() bool { return w.Stats()["states.pedestrian.seated"].(uint64) > 0 })
	w.Step(300)
	if at := throngtest.Get[space.Position](w, ann.Entity); at.Y < 35.7 || at.Y > 35.8 {
		t.Errorf("the player is at %v, and should be at the wall", at)
	}
	if count := throngtest.Global[city.Census](w, "census"); count.Arrivals == 0 || count.Overlaps == 0 {
		t.Errorf("the census is %+v", count)
	}
	w.AssertDeterministic()
}
