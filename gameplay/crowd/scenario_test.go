package crowd_test

import (
	"fmt"
	"math"
	"testing"

	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/gameplay/crowd"
	"github.com/throng-sim/throng/gameplay/internal/gametest"
	"github.com/throng-sim/throng/gameplay/kit"
	"github.com/throng-sim/throng/gameplay/motion"
	"github.com/throng-sim/throng/shard/space"
	"github.com/throng-sim/throng/throngtest"
)

// streams has walkers go east to x = 64 and west to x = 36, along y = 50, and vanish there.
const streams = `
state_trees:
  east: {states: {go: {tasks: [walk: {to: [64, 50]}], transitions: [{on: succeeded, to: end}]}, end: {tasks: [destroy]}}}
  west: {states: {go: {tasks: [walk: {to: [36, 50]}], transitions: [{on: succeeded, to: end}]}, end: {tasks: [destroy]}}}
templates:
  east: {traits: {motion: {}, walker: {}, state_tree: {name: east}}}
  west: {extends: east, traits: {state_tree: {name: west}}}
`

// crossing has a gate from x = 52 to 56, so the western queue lies across the border at x = 50.
// It is open for the first 60 ticks of every 160.
const crossing = streams + `
world: {shards: [2, 2]}
lanes:
  width: 4
  lines:
    - {points: [[30, 50], [52, 50]]}
    - {name: zebra, points: [[52, 50], [54, 50], [56, 50]], gate: {open: 6s, closed: 10s, slots: 12}}
    - {points: [[56, 50], [70, 50]]}
spawn:
  - {template: east, count: 70, rate: 1.6, in: {box: {min: [40, 48.5], max: [42, 51.5]}}}
  - {template: west, count: 40, rate: 1, in: {box: {min: [62, 48.5], max: [64, 51.5]}}}
`

func fast(t *testing.T, scenario string, set ...string) *throngtest.World {
	return throngtest.New(t, gametest.Simulation(kit.Install), throngtest.Options{Scenario: scenario, Set: set, Unchecked: true})
}

func walkers(w *throngtest.World) uint64 { return w.Stats()["crowd.walkers"].(uint64) }

// atEachLevel runs the crossing until it is empty, at full detail and with long steps.
func atEachLevel(t *testing.T, watch func(*testing.T, *throngtest.World) (afterTick, atEnd func())) {
	for name, set := range map[string][]string{"high": nil, "off": {"templates.east.traits.lod={}", "lod.off.period=7", "seed=2"}} {
		t.Run(name, func(t *testing.T) {
			w := fast(t, crossing, set...)
			afterTick, atEnd := watch(t, w)
			w.StepUntil(2000, func() bool { afterTick(); return w.Tick() > 100 && walkers(w) == 0 })
			atEnd()
		})
	}
}

func TestNoSlotEverHoldsTwoWalkers(t *testing.T) {
	atEachLevel(t, func(t *testing.T, w *throngtest.World) (func(), func()) {
		fullest, straddled, grants := 0, false, map[ecs.Entity]bool{}
		return func() {
				holders, shards, lengths := map[crowd.Slot]ecs.Entity{}, map[int32]int{}, map[int32]int{}
				var doomed ecs.Entity
				for e, walker := range throngtest.All[crowd.Walker](w) {
					if walker.Slot == (crowd.Slot{}) {
						continue
					}
					if other, taken := holders[walker.Slot]; taken {
						t.Fatalf("in tick %d, %v and %v both hold %v", w.Tick(), e, other, walker.Slot)
					}
					queue := walker.Slot.Queue
					holders[walker.Slot], grants[e], doomed = e, true, e
					lengths[queue]++
					shards[queue] |= 1 << (w.ShardOf(e) % 2)
					fullest, straddled = max(fullest, lengths[queue]), straddled || shards[queue] == 3
				}
				if doomed != 0 && w.Tick() < 200 && w.Tick()%10 == 0 { // The dead must give their slots back.
					w.Destroy(doomed)
				}
				if w.Tick() == 320 {
					fullest = 0
				}
			}, func() {
				if fullest != 12 || !straddled || len(grants) < 40 {
					t.Errorf("the longest late queue had %d, want 12; %d walkers had slots; across the border: %v", fullest, len(grants), straddled)
				}
			}
	})
}

func TestNobodyEntersAClosedLane(t *testing.T) {
	const zebra = 2
	atEachLevel(t, func(t *testing.T, w *throngtest.World) (func(), func()) {
		entered := map[ecs.Entity]bool{}
		return func() {
				for e, walker := range throngtest.All[crowd.Walker](w) {
					x := throngtest.Get[space.Position](w, e).X
					if on := walker.Lane == zebra || x > 52 && x < 56; on && !entered[e] {
						entered[e] = true
						if w.Tick()%160 >= 60 {
							t.Fatalf("in tick %d, %v enters the closed lane at x = %v", w.Tick(), e, x)
						}
					}
				}
			}, func() {
				if len(entered) != 110 {
					t.Errorf("%d walkers have crossed, want 110", len(entered))
				}
			}
	})
}

func TestWalkersStandInTheirSlots(t *testing.T) {
	w := fast(t, crossing, "spawn.0.count=9", "spawn.1.count=1", "lanes.lines.1.gate={open: 0s, closed: 0s, shut: true}")
	w.Step(400)
	var places []space.Position
	for e, walker := range throngtest.All[crowd.Walker](w) {
		at := throngtest.Get[space.Position](w, e)
		for _, other := range places {
			if math.Hypot(at.X-other.X, at.Y-other.Y) < 0.39 {
				t.Errorf("walkers stand at %v and %v", at, other)
			}
		}
		places = append(places, at)
		if walker.Slot == (crowd.Slot{}) || math.Abs(at.X-54) > 6 {
			t.Errorf("a walker at %v has slot %v", at, walker.Slot)
		}
	}
	if len(places) != 10 {
		t.Errorf("%d walkers wait, want 10", len(places))
	}
	w.AssertDeterministic()
}

func TestOpposingStreamsPass(t *testing.T) {
	for _, c := range []struct {
		width       float64
		each, limit int
	}{{3, 60, 900}, {2, 50, 1200}, {1, 15, 1200}, {0.5, 5, 1500}} {
		for seed := range 2 {
			w := fast(t, streams+fmt.Sprintf(`
seed: %d
lanes: {width: %v, lines: [{name: a, points: [[36, 50], [48, 50]]}, {points: [[48, 50], [52, 50]]}, {name: b, points: [[52, 50], [64, 50]]}]}
spawn: [{template: east, count: %d, in: {lanes: [a]}}, {template: west, count: %[3]d, in: {lanes: [b]}}]
`, seed, c.width, c.each))
			w.StepUntil(c.limit, func() bool {
				for _, at := range throngtest.All[space.Position](w) {
					if math.Abs(at.Y-50) > c.width/2 {
						t.Fatalf("a walker at %v has left the corridor", at)
					}
				}
				return walkers(w) == 0
			})
			t.Logf("%d each way in %v m: clear after %d ticks", c.each, c.width, w.Tick())
		}
	}
}

func TestWalkersGoAroundSomebodyWhoStands(t *testing.T) {
	w := fast(t, streams+"lanes: {lines: [{points: [[36, 50], [64, 50]], one_way: true}]}")
	e := w.Spawn("east", space.Position{X: 40, Y: 50})
	w.StepUntil(200, func() bool { return throngtest.Get[space.Position](w, e).X > 47 })
	obstacle := space.Position{X: 50.1, Y: throngtest.Get[space.Position](w, e).Y}
	w.Spawn("", obstacle, motion.Radius{Value: 0.2}, motion.Velocity{})
	w.StepUntil(70, func() bool {
		at := throngtest.Get[space.Position](w, e)
		if math.Hypot(at.X-obstacle.X, at.Y-obstacle.Y) < 0.4 {
			t.Fatalf("the walker at %v has run into %v", at, obstacle)
		}
		return at.X > 52
	})
}
