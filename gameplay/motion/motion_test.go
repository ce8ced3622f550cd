package motion_test

import (
	"math"
	"testing"

	"github.com/throng-sim/throng/gameplay/internal/gametest"
	"github.com/throng-sim/throng/gameplay/lod"
	"github.com/throng-sim/throng/gameplay/motion"
	"github.com/throng-sim/throng/shard/space"
	"github.com/throng-sim/throng/throngtest"
)

const templates = "templates: {ball: {traits: {motion: {max_speed: 3, max_acceleration: 2}}}}\n"

func TestSeekingKeepsTheLimitsAndStopsAtTheTarget(t *testing.T) {
	w := gametest.World(t, templates, motion.Install)
	e := w.Spawn("ball", space.Position{X: 44, Y: 10}, motion.Target{Mode: motion.Seek, X: 56, Y: 15})
	var last motion.Velocity
	w.StepUntil(100, func() bool {
		v := throngtest.Get[motion.Velocity](w, e)
		if math.Hypot(v.X, v.Y) > 3+1e-9 || math.Hypot(v.X-last.X, v.Y-last.Y) > 0.2+1e-9 {
			t.Fatalf("the velocity goes from %v to %v", last, v)
		}
		last = v
		return throngtest.Get[motion.Target](w, e).Mode == motion.Head
	})
	w.Step(10)
	if at := throngtest.Get[space.Position](w, e); math.Hypot(at.X-56, at.Y-15) > 0.05 || throngtest.Get[motion.Velocity](w, e) != (motion.Velocity{}) {
		t.Errorf("the ball is at %v", at)
	}
	w.AssertDeterministic()
}

func TestAForceActsOnce(t *testing.T) {
	w := gametest.World(t, templates, motion.Install)
	e := w.Spawn("ball", space.Position{X: 10, Y: 10}, motion.Force{Y: 20})
	w.Step(10)
	if at, facing := throngtest.Get[space.Position](w, e), throngtest.Get[motion.Orientation](w, e); math.Abs(at.Y-12) > 1e-9 || facing != (motion.Orientation{Y: 1}) {
		t.Errorf("the ball is at %v and faces %v", at, facing)
	}
}

func TestEdgesStopOrWrap(t *testing.T) {
	for wrap, want := range map[string]float64{"false": 100, "true": 2} {
		w := gametest.World(t, templates+"world: {wrap: "+wrap+"}", motion.Install)
		e := w.Spawn("ball", space.Position{X: 99}, motion.Velocity{X: 3})
		w.Step(10)
		if math.Abs(throngtest.Get[space.Position](w, e).X-want) > 1e-9 {
			t.Errorf("with wrap %s the ball is at %v", wrap, throngtest.Get[space.Position](w, e))
		}
	}
}

func TestSeekingEndsAtTheLowestLevelToo(t *testing.T) {
	w := gametest.World(t, "templates: {ball: {traits: {motion: {}, lod: {}}}}", motion.Install, lod.Install)
	e := w.Spawn("ball", space.Position{X: 30}, motion.Target{Mode: motion.Seek, X: 60, Y: -5})
	w.StepUntil(400, func() bool { return throngtest.Get[motion.Target](w, e).Mode == motion.Head })
	if at := throngtest.Get[space.Position](w, e); math.Hypot(at.X-60, at.Y) > 0.05 {
		t.Errorf("the ball is at %v", at)
	}
}
