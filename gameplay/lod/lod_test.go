package lod_test

import (
	"math"
	"slices"
	"testing"

	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/gameplay/internal/gametest"
	"github.com/throng-sim/throng/gameplay/lod"
	"github.com/throng-sim/throng/gameplay/spawn"
	"github.com/throng-sim/throng/shard"
	"github.com/throng-sim/throng/shard/space"
	"github.com/throng-sim/throng/signals"
	"github.com/throng-sim/throng/throngtest"
)

// Age adds up what a throttled processor is given.
type Age struct {
	Seconds      float64
	Visits, Last uint64
}

func install(c *shard.Config) error {
	shard.Fragment[Age](c.Simulation, "age")
	shard.Signal[space.Position](c.Simulation, "jump")
	c.Processor("age", func(p *ecs.Processor) {
		q := p.Query()
		ages, pace := ecs.Write[Age](q), lod.Throttle(p, q)
		p.Run(func(ctx *ecs.Context) {
			for c := range q.Chunks(ctx) {
				steps := pace.Of(ctx, c)
				for i, age := range ages.Of(c) {
					ages.Of(c)[i] = Age{age.Seconds + steps.Delta(i), age.Visits + 1, ctx.Tick}
				}
			}
		})
	})
	c.Processor("jump", func(p *ecs.Processor) {
		q := p.Query()
		positions, jumps := ecs.Write[space.Position](q), signals.Receive(signals.NewInbox(p, q), signals.Of[space.Position](p))
		p.Run(func(ctx *ecs.Context) {
			for d, to := range jumps.All(ctx) {
				*positions.Get(d.Row) = to
			}
		})
	})
	return lod.Install(c)
}

const base = `
templates:
  thing: {traits: {lod: {}}, fragments: {position: {}, age: {}}}
  eye: {traits: {viewer: {}}}
`
const bands = "lod: {high: {within: 10}, medium: {within: 20}, low: {within: 60}, off: {period: 16}}\n"

func TestLevelsFollowAViewerOnAnotherShardWithHysteresis(t *testing.T) {
	w := gametest.World(t, base+bands, install)
	w.Spawn("eye", space.Position{X: 5, Y: 90})
	w.Spawn("eye", space.Position{X: 45})
	e := w.Spawn("thing", space.Position{X: 51})
	born := w.Tick()
	for _, step := range []struct {
		x, y float64
		want lod.Level
	}{{54, 0, lod.High}, {55.9, 0, lod.High}, {56.1, 0, lod.Medium}, {55.5, 0, lod.Medium}, {70, 0, lod.Low}, {99, 99, lod.Off}, {8, 90, lod.High}} {
		w.Signal("jump", e, space.Position{X: step.x, Y: step.y})
		w.Step(20)
		_, dormant := throngtest.TryGet[lod.Dormant](w, e)
		if got := throngtest.Get[lod.Schedule](w, e).Level; got != step.want || dormant != (got == lod.Off) {
			t.Errorf("at %v, %v the level is %v, want %v; dormant: %v", step.x, step.y, got, step.want, dormant)
		}
		if age := throngtest.Get[Age](w, e); math.Abs(age.Seconds-float64(age.Last-born)/10) > 1e-9 {
			t.Errorf("the deltas add up to %v s in %d ticks", age.Seconds, age.Last-born)
		}
	}
	w.AssertDeterministic()
}

func TestViewersAreSeenAcrossTheEdgeOfAWrappingWorld(t *testing.T) {
	w := gametest.World(t, base+bands+"world: {wrap: true}", install)
	w.Spawn("eye", space.Position{X: 1, Y: 99})
	e := w.Spawn("thing", space.Position{X: 98, Y: 2})
	w.Step(20)
	if throngtest.Get[lod.Schedule](w, e).Level != lod.High {
		t.Error("the viewer is 4.2 away, so the level should be High")
	}
}

func TestACapKeepsTheNearest(t *testing.T) {
	w := gametest.World(t, base+`
lod: {high: {within: 100, cap: 5}, medium: {within: 100, cap: 10}, low: {within: 100}, hysteresis: 0}
spawn:
  - {template: thing, count: 40, in: {grid: {origin: [1, 0], spacing: 1, columns: 40}}}
  - {template: eye, count: 1, in: {circle: {centre: [0, 0]}}}
`, install, spawn.Install)
	w.Step(20)
	for e, s := range throngtest.All[lod.Schedule](w) {
		x, want := throngtest.Get[space.Position](w, e).X, lod.Low
		if x <= 5 {
			want = lod.High
		} else if x <= 15 {
			want = lod.Medium
		}
		if s.Level != want {
			t.Errorf("at %v the level is %v, want %v", x, s.Level, want)
		}
	}
}

func TestEachRoomHasItsOwnViewersAndCaps(t *testing.T) {
	text := base + "world: {rooms: true, shards: [1, 1]}\nlod: {high: {within: 50, cap: 5}, medium: {within: 50}}\nspawn:"
	for _, room := range []string{"", "hall", "cellar", "attic"} {
		text += "\n  - {template: thing, count: 8, room: '" + room + "', in: {grid: {origin: [1, 0], spacing: 1, columns: 8}}}"
	}
	w := gametest.World(t, text, install, spawn.Install)
	in := func(name string) space.Room { return space.Room{Key: signals.NameKey(name)} }
	expect := func(watched ...space.Room) {
		t.Helper()
		w.Step(40)
		got := map[space.Room][lod.Off + 1]int{}
		for e, s := range throngtest.All[lod.Schedule](w) {
			room, _ := throngtest.TryGet[space.Room](w, e)
			levels := got[room]
			levels[s.Level]++
			got[room] = levels
		}
		for _, room := range []space.Room{{}, in("hall"), in("cellar"), in("attic")} {
			want := [...]int{lod.Off: 8}
			if slices.Contains(watched, room) {
				want = [...]int{5, 3, 0, 0}
			}
			if got[room] != want {
				t.Errorf("with viewers in %v, %v has the levels %v, want %v", watched, room, got[room], want)
			}
		}
	}
	w.Spawn("eye", in("hall"))
	eye := w.Spawn("eye", in("cellar"))
	expect(in("hall"), in("cellar"))
	w.Set(eye, space.Room{})
	expect(in("hall"), space.Room{})
	w.AssertDeterministic()
}

func TestEveryTickHasTheSameLoad(t *testing.T) {
	w := gametest.World(t, base+bands+"spawn: [{template: thing, count: 160}]", install, spawn.Install)
	w.Step(2)
	for range 20 {
		w.Step(1)
		visited := 0
		for _, age := range throngtest.All[Age](w) {
			if age.Last == w.Tick() {
				visited++
			}
		}
		if visited != 10 {
			t.Fatalf("tick %d visits %d entities, want a sixteenth of 160", w.Tick(), visited)
		}
	}
}

func TestMistakesNameTheirLine(t *testing.T) {
	gametest.Refuses(t, map[string]string{
		"must be from 1 to 1024":        "lod: {off: {period: 0}}",
		"must be at least 30":           "lod: {medium: {within: 5}}",
		"cannot be negative":            "lod: {high: {cap: -1}}",
		`needs the fragment "position"`: "templates: {a: {traits: {lod: {}}}}",
	}, lod.Install)
}
