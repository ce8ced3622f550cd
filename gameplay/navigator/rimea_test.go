package navigator_test

import (
	"flag"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/gameplay/motion"
	"github.com/throng-sim/throng/shard/space"
	"github.com/throng-sim/throng/throngtest"
)

// These are cases of the RiMEA guideline for evacuation analyses. A shard border runs through the middle of each.

var people = flag.Int("people", 200, "how many are in the hall of cases 9 and 11; the guideline has 1000")

// evacuation is what a run has shown: when each person left, and where.
type evacuation struct {
	seconds []float64
	places  []space.Position
}

// evacuate runs until nobody is left. In each tick it checks that all are clear of the walls.
func (s scene) evacuate(t *testing.T, limit float64, watch func(w *throngtest.World)) (out evacuation) {
	t.Helper()
	w := s.start(t)
	for last := map[ecs.Entity]space.Position{}; w.Len() > 0; {
		if float64(w.Tick())/s.rate() > limit {
			t.Fatalf("%d are left after %v s: %v", w.Len(), limit, last)
		}
		w.Step(1)
		s.checkClear(t, w)
		for e, at := range last {
			if !w.Alive(e) {
				out.seconds, out.places = append(out.seconds, float64(w.Tick())/s.rate()), append(out.places, at)
				delete(last, e)
			}
		}
		for e, at := range throngtest.All[space.Position](w) {
			last[e] = at
		}
		if watch != nil {
			watch(w)
		}
	}
	return out
}

func (e evacuation) total() float64 { return slices.Max(e.seconds) }

// flow is in people a second, between the first tenth and the last.
func (e evacuation) flow() float64 {
	first, last := len(e.seconds)/10, len(e.seconds)*9/10
	return float64(last-first) / (e.seconds[last] - e.seconds[first])
}

// block returns a spawner of people who stand in rows, in a rectangle.
func block(template string, count int, r rect) string {
	spacing := math.Sqrt((r[2] - r[0]) * (r[3] - r[1]) / float64(count))
	columns := int(math.Ceil((r[2] - r[0]) / spacing))
	spacing = min((r[2]-r[0])/float64(columns), (r[3]-r[1])/math.Ceil(float64(count)/float64(columns)))
	return fmt.Sprintf("{template: %s, count: %d, in: {grid: {origin: [%v, %v], spacing: %v, columns: %d}}}", template, count, r[0]+spacing/2, r[1]+spacing/2, spacing, columns)
}

func TestRiMEA1APersonKeepsItsSpeedInACorridor(t *testing.T) {
	s := scene{size: [2]float64{44, 4}, floors: []rect{{1, 1, 43, 3}}, exits: "{end: [[42, 1], [42, 3]]}", spread: "0", spawn: []string{block("leaver", 1, rect{1.5, 1.5, 2.5, 2.5})}}
	seconds := s.evacuate(t, 60, nil).total()
	if t.Logf("40 m take %.1f s", seconds); seconds < 26 || seconds > 34 {
		t.Error("want 26 to 34")
	}
}

func TestRiMEA4SpeedFallsWithDensity(t *testing.T) {
	var measured, expected []xy
	for _, density := range []float64{0.5, 1, 2, 3, 4, 5, 6} {
		// The middle of a long column walks as in an endless one, until the thinning from its ends comes by.
		s := scene{size: [2]float64{200, 3}, exits: "{end: [[199, 0], [199, 3]]}", spawn: []string{
			fmt.Sprintf("{template: leaver, count: %d, in: {box: {min: [80, 0.2], max: [120, 2.8]}}}", int(density*120)),
		}}
		w := s.start(t)
		w.Step(50)
		var people, speeds float64
		for range 40 {
			w.Step(1)
			for e, at := range throngtest.All[space.Position](w) {
				if at.X > 95 && at.X < 110 {
					people, speeds = people+1, speeds+throngtest.Get[motion.Velocity](w, e).X
				}
			}
		}
		density, speed := people/40/45, speeds/people
		t.Logf("%.2f people a square metre walk at %.2f m/s; Weidmann has %.2f", density, speed, weidmann(density))
		if math.Abs(speed-weidmann(density)) > 0.25 {
			t.Error("want a difference of at most 0.25")
		}
		measured = append(measured, xy{density, speed})
	}
	for density := 0.1; density < 6; density += 0.1 {
		expected = append(expected, xy{density, weidmann(density)})
	}
	plot(t, "speed", "People per m²", "Speed, m/s", series{"Throng", measured}, series{"Weidmann", expected})
}

func weidmann(density float64) float64 { return max(1.34*(1-math.Exp(-1.913*(1/density-1/5.4))), 0) }

func TestRiMEA6TwentyGoRoundACorner(t *testing.T) {
	s := scene{size: [2]float64{22, 14}, floors: []rect{{0, 0, 12, 2}, {10, 0, 12, 12}}, exits: "{end: [[10, 11.5], [12, 11.5]]}", spawn: []string{block("leaver", 20, rect{0, 0, 6, 2})}}
	tracks := map[ecs.Entity][]xy{}
	out := s.evacuate(t, 60, func(w *throngtest.World) {
		for e, at := range throngtest.All[space.Position](w) {
			if w.Tick()%3 == 1 {
				tracks[e] = append(tracks[e], xy{at.X, at.Y})
			}
		}
	})
	if t.Logf("all have left after %.1f s", out.total()); len(out.seconds) != 20 {
		t.Errorf("%d have left", len(out.seconds))
	}
	plotTracks(t, "corner", []xy{{0, 0}, {12, 0}, {12, 12}, {10, 12}, {10, 2}, {0, 2}, {0, 0}}, tracks)
}

// hall is 30 x 20 m, with doors of 1 m in its long walls.
func hall(people int, doors ...xy) scene {
	s := scene{size: [2]float64{30, 24}, floors: []rect{{0, 2, 30, 22}}, spawn: []string{block("leaver", people, rect{2, 4, 28, 20})}}
	var exits []string
	for i, d := range doors {
		s.floors = append(s.floors, rect{d.x - 0.5, d.y - 1.5, d.x + 0.5, d.y + 1.5})
		exits = append(exits, fmt.Sprintf("exit%d: [[%v, %v], [%v, %[3]v]]", i, d.x-0.5, d.y, d.x+0.5))
	}
	s.exits = "{" + strings.Join(exits, ", ") + "}"
	return s
}

func TestRiMEA9HalfTheDoorsTakeTwiceTheTime(t *testing.T) {
	t.Parallel()
	four := hall(*people, xy{7.5, 1.5}, xy{22.5, 1.5}, xy{7.5, 22.5}, xy{22.5, 22.5}).evacuate(t, 400, nil)
	two := hall(*people, xy{7.5, 1.5}, xy{22.5, 1.5}).evacuate(t, 800, nil)
	ratio := two.total() / four.total()
	if t.Logf("four doors take %.0f s, and two %.0f s: %.2f times", four.total(), two.total(), ratio); ratio < 1.8 || ratio > 2.2 {
		t.Error("want 1.8 to 2.2")
	}
	plot(t, "hall", "Seconds", "People who have left", four.curve("Four doors"), two.curve("Two doors"))
}

func TestRiMEA10EachRoomTakesTheExitThatItIsGiven(t *testing.T) {
	// Twelve rooms lie on both sides of a corridor. The main exit is between two of the upper ones, and the other at the corridor's end.
	s := scene{size: [2]float64{22, 14}, floors: []rect{{0, 5.2, 21, 6.4}, {9.5, 6, 10.7, 13}}, exits: "{main: [[9.5, 12.5], [10.7, 12.5]], side: [[20.5, 5.2], [20.5, 6.4]]}"}
	s.more = `
  to_main: {traits: {motion: {}, navigator: {}, state_tree: {name: main}}}
  to_side: {traits: {motion: {}, navigator: {}, state_tree: {name: side}}}`
	s.trees = `
  main: {states: {go: {tasks: [{navigate: {exit: main}}], transitions: [{on: succeeded, to: out}]}, out: {tasks: [destroy]}}}
  side: {states: {go: {tasks: [{navigate: {exit: side}}], transitions: [{on: succeeded, to: out}]}, out: {tasks: [destroy]}}}`
	for i, x := range []float64{0, 3.1, 6.2, 10.9, 14, 17.1} {
		template := map[bool]string{true: "to_main", false: "to_side"}[i < 4]
		s.floors = append(s.floors, rect{x, 0, x + 3, 5}, rect{x, 6.6, x + 3, 11.6}, rect{x + 1, 4, x + 1.9, 7})
		s.spawn = append(s.spawn, block(template, 2, rect{x, 1, x + 3, 2.5}), block(template, map[bool]int{true: 1, false: 2}[i == 2], rect{x, 9, x + 3, 10.5}))
	}
	out, main := s.evacuate(t, 90, nil), 0
	for _, at := range out.places {
		if at.Y > 12 {
			main++
		}
	}
	if t.Logf("%d take the main exit and %d the other, in %.0f s", main, len(out.places)-main, out.total()); main != 15 || len(out.places) != 23 {
		t.Error("want 15 and 8")
	}
}

func TestRiMEA11SomeTakeTheFartherExitWhenTheNearOneJams(t *testing.T) {
	t.Parallel()
	s := hall(*people, xy{21, 22.5}, xy{27, 22.5})
	s.spawn = []string{block("leaver", *people, rect{0.5, 2.5, 18, 21.5})}
	out, near := s.evacuate(t, 900, nil), 0
	for _, at := range out.places {
		if at.X < 24 {
			near++
		}
	}
	if t.Logf("%d take the near exit and %d the far one, in %.0f s", near, *people-near, out.total()); near <= *people/2 || near > *people*98/100 {
		t.Error("want most at the near one, and some at the far one")
	}
}

func TestRiMEA12OnlyTheFirstBottleneckJams(t *testing.T) {
	s := scene{size: [2]float64{27, 10}, floors: []rect{{0, 0, 10, 10}, {9, 4.5, 16, 5.5}, {15, 0, 25, 10}, {24, 4.5, 26, 5.5}}, exits: "{end: [[25.5, 4.5], [25.5, 5.5]]}"}
	s.spawn = []string{block("leaver", 150, rect{0, 0, 5, 10})}
	var waiting [2][]xy
	var most [2]float64
	s.evacuate(t, 200, func(w *throngtest.World) {
		for i, door := range []float64{10, 25} {
			count := 0.0
			for _, at := range throngtest.All[space.Position](w) {
				if at.X < door && math.Hypot(at.X-door, at.Y-5) < 3 {
					count++
				}
			}
			if most[i] = max(most[i], count); w.Tick()%10 == 0 {
				waiting[i] = append(waiting[i], xy{float64(w.Tick()) / s.rate(), count})
			}
		}
	})
	if t.Logf("at most %v are within 3 m of the first, and %v of the second", most[0], most[1]); most[0] < 30 || most[1] > 12 {
		t.Error("want a jam at the first alone")
	}
	plot(t, "bottlenecks", "Seconds", "People within 3 m", series{"First", waiting[0]}, series{"Second", waiting[1]})
}

func TestDoorsPassAsManyAsRealOnes(t *testing.T) {
	t.Parallel()
	for rate, widths := range map[float64][]float64{10: {1, 1.5, 2, 2.5}, 30: {1, 2.5}} {
		for _, width := range widths {
			s := scene{size: [2]float64{24, 12}, tickRate: rate, floors: []rect{{0, 0, 12, 12}, {11, 6 - width/2, 13, 6 + width/2}, {12.3, 0, 24, 12}}}
			s.exits, s.spawn = "{far: [[16, 0], [16, 12]]}", []string{block("leaver", 150, rect{3, 1, 11, 11})}
			flow := s.evacuate(t, 200, nil).flow() / width
			if t.Logf("%v Hz, %v m: %.2f people a metre and second", rate, width, flow); flow < 1.2 || flow > 2 {
				t.Error("want 1.2 to 2")
			}
		}
	}
}
