package navigator_test

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/throng-sim/throng/gameplay/internal/gametest"
	"github.com/throng-sim/throng/gameplay/kit"
	"github.com/throng-sim/throng/shard/space"
	"github.com/throng-sim/throng/throngtest"
)

// rect is x0, y0, x1, y1.
type rect [4]float64

func (r rect) String() string {
	return fmt.Sprintf("[[%v, %v], [%v, %[2]v], [%[3]v, %v], [%[1]v, %[4]v]]", r[0], r[1], r[2], r[3])
}

func (r rect) has(x, y float64) bool { return x >= r[0] && x <= r[2] && y >= r[1] && y <= r[3] }

func list(rects []rect) string {
	var all []string
	for _, r := range rects {
		all = append(all, r.String())
	}
	return "[" + strings.Join(all, ", ") + "]"
}

// scene is a scenario of rectangles. Its template "leaver" takes the best exit and is gone.
type scene struct {
	size          [2]float64
	tickRate      float64
	floors, walls []rect
	exits, doors  string
	spread        string
	spawn         []string
	// more and trees are further templates and state trees, and world further keys of that section.
	more, trees, world string
}

func (s scene) rate() float64 { return cmp.Or(s.tickRate, 10) }

func (s scene) String() string {
	return fmt.Sprintf(`
tick_rate: %v
world: {size: [%v, %v], shards: [2, 1], %s}
ground: {walkable: %s, obstacles: %s, exits: %s, doors: %s}
state_trees:
  leave: {states: {go: {tasks: [leave], transitions: [{on: succeeded, to: out}]}, out: {tasks: [destroy]}}}%s
templates:
  leaver: {traits: {motion: {}, navigator: {spread: %s}, state_tree: {name: leave}}}%s
spawn: [%s]
`, s.rate(), s.size[0], s.size[1], s.world, list(s.floors), list(s.walls), cmp.Or(s.exits, "{}"), cmp.Or(s.doors, "{}"),
		s.trees, cmp.Or(s.spread, "0.2"), s.more, strings.Join(s.spawn, ", "))
}

func (s scene) start(t testing.TB) *throngtest.World {
	t.Helper()
	return gametest.World(t, s.String(), kit.Install)
}

// checkClear fails if the middle of a body is in a wall, which is more than its centre.
func (s scene) checkClear(t *testing.T, w *throngtest.World) {
	t.Helper()
	for e, at := range throngtest.All[space.Position](w) {
		for i := range 4 {
			x, y := at.X+0.13*float64(2*(i%2)-1), at.Y+0.13*float64(2*(i/2)-1)
			has := func(r rect) bool { return r.has(x, y) }
			if len(s.floors) > 0 && !slices.ContainsFunc(s.floors, has) || slices.ContainsFunc(s.walls, has) {
				t.Fatalf("tick %d: %v is in a wall at %v", w.Tick(), e, at)
			}
		}
	}
}
