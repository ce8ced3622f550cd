package crowd_test

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/gameplay/internal/gametest"
	"github.com/throng-sim/throng/gameplay/kit"
	"github.com/throng-sim/throng/shard/space"
	"github.com/throng-sim/throng/throngtest"
)

const hallAndNeck = "[{points: [[30, 50], [48, 50]], width: 10}, {points: [[48, 50], [52, 50]]}, {points: [[52, 50], [70, 50]], width: 10}]"

func TestALaneOneMetreWidePassesAsManyAsARealOne(t *testing.T) {
	const count = 150
	for name, lines := range map[string]string{
		"from a hall":    hallAndNeck,
		"one way":        strings.ReplaceAll(hallAndNeck, "]]", "]], one_way: true"),
		"from its side":  "[{points: [[43, 30], [43, 50], [43, 60]], width: 10}, {points: [[43, 50], [70, 50]]}]",
		"from no lane":   "[{points: [[48, 50], [70, 50]]}]",
		"through a gate": strings.Replace(hallAndNeck, "[52, 50]]}", "[52, 50]], gate: {open: 300s, closed: 10s, offset: 10s}}", 1),
	} {
		t.Run(name, func(t *testing.T) {
			w := fast(t, streams+fmt.Sprintf("lanes: {width: 1, lines: %s}\nspawn: [{template: east, count: %d, in: {box: {min: [38.5, 45.5], max: [47, 54.5]}}}]", lines, count))
			passed := map[ecs.Entity]bool{}
			var ticks []uint64
			w.StepUntil(2000, func() bool {
				for e, at := range throngtest.All[space.Position](w) {
					if at.X > 48.2 && at.X < 52 && math.Abs(at.Y-50) > 0.5 {
						t.Fatalf("in tick %d, a walker at %v is beside the lane", w.Tick(), at)
					}
					if at.X > 50 && !passed[e] {
						passed[e], ticks = true, append(ticks, w.Tick())
					}
				}
				return len(ticks) == count
			})
			ticks = ticks[count/10 : count-count/10]
			flow := 10 * float64(len(ticks)-1) / float64(ticks[len(ticks)-1]-ticks[0])
			t.Logf("%.2f pass a second", flow)
			if flow < 1.2 || flow > 2 {
				t.Error("want 1.2 to 2.0")
			}
		})
	}
}

func TestOpposingStreamsPassANeckOnAnyGrid(t *testing.T) {
	scenario := streams + "lanes: {width: 1, lines: " + hallAndNeck + `}
spawn: [{template: east, count: 10, in: {box: {min: [44, 47], max: [47, 53]}}}, {template: west, count: 10, in: {box: {min: [53, 47], max: [56, 53]}}}]`
	options := throngtest.Options{Scenario: scenario, Set: []string{"world.identity=true"}, Unchecked: true}
	throngtest.AssertSameOnAnyGrid(t, gametest.Simulation(kit.Install), options, func(w *throngtest.World) { w.Step(60) })
	w := fast(t, scenario)
	w.StepUntil(1000, func() bool { return walkers(w) == 0 })
}

func TestANeckIsFoundAtAnyAngleAndLevelOfDetail(t *testing.T) {
	for degrees := -160.0; degrees <= 160; degrees += 40 {
		for _, set := range [][]string{nil, {"templates.east.traits.lod={}", "lod.off.period=12"}} {
			sin, cos := math.Sincos(degrees * math.Pi / 180)
			end := fmt.Sprintf("[%v, %v]", 50+15*cos, 50+15*sin)
			w := fast(t, streams+"lanes: {lines: [{points: [[38, 50], [50, 50]], width: 6}, {points: [[50, 50], "+end+"], width: 0.8}]}\n"+
				"spawn: [{template: east, count: 4, in: {box: {min: [38, 48], max: [42, 52]}}}]", append(set, "state_trees.east.states.go.tasks.0.walk.to="+end)...)
			w.Step(360)
			if walkers(w) > 0 {
				t.Errorf("at %v degrees with %v, %d walkers have not arrived", degrees, set, walkers(w))
			}
		}
	}
}
