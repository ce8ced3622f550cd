package crowd_test

import (
	"maps"
	"testing"

	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/gameplay/crowd"
	"github.com/throng-sim/throng/gameplay/internal/gametest"
	"github.com/throng-sim/throng/gameplay/traits"
	"github.com/throng-sim/throng/shard"
	"github.com/throng-sim/throng/shard/space"
	"github.com/throng-sim/throng/signals"
	"github.com/throng-sim/throng/throngtest"
)

const bridge = walker + `
world: {rooms: true}
lanes:
  lines:
    - {name: bridge, points: [[52, 10], [62, 10]], gate: {shut: true, slots: 4}}
    - {name: west, points: [[30, 10], [52, 10]]}
    - {points: [[62, 10], [80, 10]]}
`

var (
	hall   = space.Room{Key: signals.NameKey("hall")}
	cellar = space.Room{Key: signals.NameKey("cellar")}
)

// Gauge is what an entity sees of the bridge and of the lane before it, in its own room.
type Gauge struct {
	Open    bool
	Density float64
}

// eastwards sends each new walker over the bridge, and keeps the gauges.
func eastwards(c *shard.Config) error {
	shard.Fragment[Gauge](c.Simulation, "gauge")
	c.Processor("send", func(p *ecs.Processor) {
		q, order := ecs.OnAdd[crowd.Walker](p), signals.Of[crowd.Order](p)
		p.Run(func(ctx *ecs.Context) {
			for c := range q.Chunks(ctx) {
				order.SendMany(ctx, signals.Envelope{}, c.Entities(), crowd.To(space.Position{X: 78, Y: 10}))
			}
		})
	})
	c.Processor("gauge", func(p *ecs.Processor) {
		q := p.Query()
		gauges, rooms, traffic := ecs.Write[Gauge](q), ecs.Read[space.Room](q), crowd.Watch(c, p)
		p.Run(func(ctx *ecs.Context) {
			for c := range q.Chunks(ctx) {
				for i, room := range rooms.Of(c) {
					gauges.Of(c)[i] = Gauge{traffic.In(room).Open(ctx, 1), traffic.In(room).Density(ctx, 2)}
				}
			}
		})
	})
	return nil
}

func fill(room string) string {
	return "\n  - {template: a, count: 11, room: '" + room + "', in: {box: {min: [40, 9], max: [48, 11]}}}"
}

// walkersIn returns the places of a room's walkers, and how many slots they hold.
func walkersIn(t *testing.T, w *throngtest.World, room space.Room) (places map[traits.Serial]space.Position, slots int) {
	t.Helper()
	places, held := map[traits.Serial]space.Position{}, map[crowd.Slot]bool{}
	for e, walker := range throngtest.All[crowd.Walker](w) {
		if own, _ := throngtest.TryGet[space.Room](w, e); own != room {
			continue
		}
		places[throngtest.Get[traits.Serial](w, e)] = throngtest.Get[space.Position](w, e)
		if held[walker.Slot] {
			t.Fatalf("%v has two holders in tick %d", walker.Slot, w.Tick())
		}
		if walker.Slot != (crowd.Slot{}) {
			held[walker.Slot] = true
		}
	}
	return places, len(held)
}

func TestWalkersGoAsIfNoOtherRoomHadAny(t *testing.T) {
	for own, room := range map[string]space.Room{"": {}, "hall": hall} {
		run := func(others string) map[traits.Serial]space.Position {
			w := gametest.World(t, bridge+"spawn:"+fill(own)+others, crowd.Install, eastwards)
			w.Step(100)
			places, slots := walkersIn(t, w, room)
			if len(places) != 11 || slots != 4 {
				t.Fatalf("room %q has %d walkers in %d slots, want 11 in 4", own, len(places), slots)
			}
			return places
		}
		others := fill("cellar") + fill("attic") + fill(map[string]string{"": "hall", "hall": ""}[own])
		if !maps.Equal(run(""), run(others)) {
			t.Errorf("the walkers of room %q have felt those of others", own)
		}
	}
}

func TestEachRoomHasItsOwnGatesAndDensities(t *testing.T) {
	w := gametest.World(t, bridge+"spawn:"+fill("")+fill("hall")+fill("hall")+fill("cellar"), crowd.Install, eastwards)
	var gauges [3]ecs.Entity
	for i, room := range []space.Room{{}, hall, cellar} {
		gauges[i] = w.Spawn("", room, Gauge{})
	}
	expect := func(want ...Gauge) {
		t.Helper()
		for i, e := range gauges {
			if got := throngtest.Get[Gauge](w, e); got != want[i] {
				t.Errorf("tick %d: gauge %d shows %v, want %v", w.Tick(), i, got, want[i])
			}
		}
	}
	const some = 11.0 / 66
	w.Step(20)
	expect(Gauge{false, some}, Gauge{false, 2 * some}, Gauge{false, some})

	w.Signal("crowd.switch", gauges[1], crowd.Switch{Lane: 1, State: crowd.Closed})
	w.Signal("crowd.switch", gauges[1], crowd.Switch{Lane: 1, State: crowd.Open})
	if _, err := w.Revise(throngtest.Revision{Set: []string{"world.shards=[3, 2]", "lanes.lines.2.points=[[62, 10], [79, 10]]"}}); err != nil {
		t.Fatal(err)
	}
	w.Step(200)
	expect(Gauge{false, some}, Gauge{true, 0}, Gauge{false, some})

	w.Signal("crowd.switch", gauges[1], crowd.Switch{Lane: 1, State: crowd.Automatic})
	if err := w.Send("crowd.switch", switchTo("bridge", "open")); err != nil {
		t.Fatal(err)
	}
	w.Step(150)
	expect(Gauge{true, 0}, Gauge{false, 0}, Gauge{false, some})
	w.AssertDeterministic()
}

func TestAWalkerThatChangesRoomsLeavesItsSlotBehind(t *testing.T) {
	w := gametest.World(t, bridge+"spawn:"+fill("")+fill("hall"), crowd.Install, eastwards)
	w.Step(100)
	for _, way := range [][2]space.Room{{{}, hall}, {hall, {}}} {
		var holder ecs.Entity
		for e, walker := range throngtest.All[crowd.Walker](w) {
			if room, _ := throngtest.TryGet[space.Room](w, e); room == way[0] && walker.Slot != (crowd.Slot{}) {
				holder = e
			}
		}
		w.Set(holder, way[1])
		w.Step(40)
		for _, room := range way {
			if _, slots := walkersIn(t, w, room); slots != 4 {
				t.Errorf("%d slots are held in %v, want all 4", slots, room)
			}
		}
		if !throngtest.Get[crowd.Walker](w, holder).Walking() {
			t.Error("the walker has lost its order")
		}
	}
	w.AssertDeterministic()
}

func TestNewShardsKnowOfASwitchedGate(t *testing.T) {
	w := gametest.World(t, loop+"spawn: [{template: a, count: 45, in: {box: {min: [47, 9], max: [53, 11]}}}]", crowd.Install, signs)
	if err := w.Send("crowd.switch", switchTo("short", "closed")); err != nil {
		t.Fatal(err)
	}
	// The switch is still under way at the first of these.
	for _, set := range []string{"world.shards=[2, 2]", "world.shards=[3, 2]", "world.split={above: 10, max_shards: 9, every: 2}"} {
		if _, err := w.Revise(throngtest.Revision{Set: []string{set}}); err != nil {
			t.Fatal(err)
		}
		w.Step(17)
		for i, sign := range throngtest.Resources[Sign](w) {
			if sign.Open || sign.Density != 1.5 {
				t.Errorf("after %s, shard %d sees %v", set, i, sign)
			}
		}
	}
	if shards := len(throngtest.Resources[Sign](w)); shards != 9 {
		t.Errorf("there are %d shards, want 9", shards)
	}
	w.AssertDeterministic()
}
