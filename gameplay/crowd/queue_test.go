package crowd_test

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/gameplay/crowd"
	"github.com/throng-sim/throng/gameplay/internal/gametest"
	"github.com/throng-sim/throng/gameplay/kit"
	"github.com/throng-sim/throng/shard/space"
	"github.com/throng-sim/throng/signals"
	"github.com/throng-sim/throng/throngtest"
)

// densePoints returns those of a curve for x from 30 to 52, some distance apart. It ends at [52, 50].
func densePoints(apart, swing float64) string {
	var points []string
	for i := int(22 / apart); i >= 0; i-- {
		points = append(points, fmt.Sprintf("[%v, %v]", 52-float64(i)*apart, 50+swing*math.Sin(float64(i)*apart/3)))
	}
	return "[" + strings.Join(points, ", ") + "]"
}

func beforeAGate(approach string) string {
	return streams + `
lanes:
  lines: [{name: zebra, points: [[52, 50], [56, 50]], gate: {shut: true}}, {points: [[56, 50], [70, 50]]}, ` + approach + `]
spawn: [{template: east, count: 12, rate: 2, in: {box: {min: [31, 49.5], max: [33, 50.5]}}}]
`
}

func TestAQueueReachesBackOverShortPieces(t *testing.T) {
	for name, approach := range map[string]string{
		"a kerb":     "{points: [[30, 50], [50, 50], [52, 50]]}",
		"many":       "{points: " + densePoints(0.5, 0) + "}",
		"a curve":    "{points: " + densePoints(0.4, 2) + "}",
		"a junction": "{points: [[30, 50], [51, 50], [52, 50]]}, {points: [[51, 40], [51, 50], [51, 60]]}",
	} {
		for level, set := range map[string][]string{"high": nil, "off": {"templates.east.traits.lod={}", "lod.off.period=11"}} {
			t.Run(name+"/"+level, func(t *testing.T) {
				w := fast(t, beforeAGate(approach), set...)
				w.Step(400)
				slots := map[crowd.Slot]space.Position{}
				for e, walker := range throngtest.All[crowd.Walker](w) {
					at := throngtest.Get[space.Position](w, e)
					for _, other := range slots {
						if math.Hypot(at.X-other.X, at.Y-other.Y) < 0.3 {
							t.Errorf("walkers stand at %v and %v", at, other)
						}
					}
					slots[walker.Slot] = at
					if walker.Slot.Number == 0 || at.X > 52 || at.X < 45 {
						t.Errorf("a walker at %v has slot %v", at, walker.Slot)
					}
				}
				if len(slots) != 12 {
					t.Errorf("%d slots are held, want 12", len(slots))
				}
				if err := w.Send("crowd.switch", switchTo("zebra", "open")); err != nil {
					t.Fatal(err)
				}
				w.StepUntil(300, func() bool { return walkers(w) == 0 })
			})
		}
	}
}

func TestAQueueWithATailIsTheSameOnAnyGridAndThroughChanges(t *testing.T) {
	options := throngtest.Options{Scenario: beforeAGate("{points: " + densePoints(0.5, 1) + "}"), Set: []string{"world.identity=true", "spawn.0.in.box={min: [41, 49], max: [43, 50]}"}, Unchecked: true}
	throngtest.AssertSameOnAnyGrid(t, gametest.Simulation(kit.Install), options, func(w *throngtest.World) {
		w.Step(70)
		if _, err := w.Revise(throngtest.Revision{Set: []string{"lanes.lines.0.gate.slots=9"}}); err != nil {
			t.Fatal(err)
		}
		w.Step(60)
		if got := w.Stats()["crowd.in_slots"]; got != uint64(9) {
			t.Errorf("%v are in slots, want 9", got)
		}
	})
}

func TestAQueueInARoomHasATailToo(t *testing.T) {
	w := fast(t, beforeAGate("{points: "+densePoints(0.5, 0)+"}"), "world.rooms=true", "spawn=[]")
	for i := range 12 {
		w.Spawn("east", space.Position{X: 44 - float64(i), Y: 49.5}, space.Room{Key: signals.NameKey("a")})
	}
	w.Step(250)
	slots := map[crowd.Slot]ecs.Entity{}
	for e, walker := range throngtest.All[crowd.Walker](w) {
		slots[crowd.Slot{Number: walker.Slot.Number}] = e
	}
	if len(slots) != 12 || slots[crowd.Slot{}] != 0 {
		t.Errorf("the slots are %v, want 12", slots)
	}
}

func TestLongStepsPassManyPoints(t *testing.T) {
	arrival := func(points string, set ...string) uint64 {
		w := fast(t, streams+"lanes: {lines: [{points: "+points+"}]}", append(set, "state_trees.east.states.go.tasks.0.walk.to=[52, 50]", "templates.east.traits.walker.spread=0")...)
		w.Spawn("east", space.Position{X: 30, Y: 50})
		w.StepUntil(1000, func() bool { return walkers(w) == 0 })
		return w.Tick()
	}
	off := []string{"templates.east.traits.lod={}", "lod.off.period=11"}
	plain := arrival("[[30, 50], [52, 50]]", off...)
	for _, apart := range []float64{1, 0.5, 0.1} {
		if got := arrival(densePoints(apart, 0), off...); got > plain+11 || got < plain-11 {
			t.Errorf("with points %v m apart the walk takes %d ticks, and without them %d", apart, got, plain)
		}
	}
	if got, want := arrival(densePoints(0.25, 3), off...), arrival(densePoints(0.25, 3)); got > want+33 || got < want-22 {
		t.Errorf("a curve takes %d ticks in long steps, and %d in short ones", got, want)
	}
}
