package objects_test

import (
	"flag"
	"fmt"
	"math/bits"
	"testing"

	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/gameplay/internal/gametest"
	"github.com/throng-sim/throng/gameplay/objects"
	"github.com/throng-sim/throng/gameplay/spawn"
	"github.com/throng-sim/throng/shard"
	"github.com/throng-sim/throng/shard/space"
	"github.com/throng-sim/throng/signals"
	"github.com/throng-sim/throng/throngtest"
)

const turmoil = `
world: {size: [60, 60], shards: [2, 2], rooms: true, identity: true}
templates:
  bench: {traits: {object: {kind: bench, slots: [[0, 0], [1, 0]]}}}
  person: {traits: {motion: {}, object_user: {reach: 6}}}
spawn:
  - {template: bench, count: 10, in: &middle {circle: {radius: 9}}}
  - {template: bench, count: 4, in: *middle, room: hall}
  - {template: person, count: 50, in: *middle}
  - {template: bench, rate: 1, count: 7, in: *middle}
  - {template: person, rate: 5, count: 35, in: *middle}
`

var seeds = flag.Int("seeds", 4, "how many more seeds to try")

const calm = 80 // the tick from which nothing more is stirred up

// stir has people and benches do all that they can to each other, at random.
func stir(p *ecs.Processor) {
	p.Phase(ecs.PostPhysics)
	q := p.Query()
	positions, users, orders := ecs.Write[space.Position](q), ecs.Read[objects.User](q, ecs.Optional), signals.Of[objects.Order](p)
	p.Run(func(ctx *ecs.Context) {
		for c := range q.Chunks(ctx) {
			for i, e := range c.Entities() {
				r, self := ctx.Rand(e), signals.Envelope{From: e, To: e}
				switch roll := r.IntN(200); {
				case ctx.Tick >= calm:
				case roll < 2:
					ctx.Defer().Destroy(e)
				case roll < 4:
					ecs.Set(ctx.Defer(), e, []space.Room{{}, hall}[r.IntN(2)])
				case roll < 8:
					positions.Of(c)[i] = space.Position{X: r.Range(22, 38), Y: r.Range(22, 38)}
				case users.Of(c) == nil:
				case roll < 35:
					orders.Send(ctx, self, objects.Find("bench", 6))
				case roll < 40:
					orders.Send(ctx, self, objects.Order{})
				case roll < 46:
					orders.Send(ctx, self, objects.Claim(users.Of(c)[i].Object))
				case roll < 90:
					orders.Send(ctx, self, objects.Use())
				}
			}
		}
	})
}

// held returns the slots that users believe to be theirs, by object, and fails if two believe the same.
func held(t *testing.T, w *throngtest.World) (masks map[ecs.Entity]uint32, count int) {
	t.Helper()
	masks = map[ecs.Entity]uint32{}
	for _, u := range throngtest.All[objects.User](w) {
		if u.Stage < objects.Holding {
			continue
		}
		bit := uint32(1) << (u.Slot - 1)
		if masks[u.Object]&bit != 0 {
			t.Fatalf("tick %d: slot %d of %v has two users", w.Tick(), u.Slot, u.Object)
		}
		masks[u.Object] |= bit
		count++
	}
	return masks, count
}

// endure runs the turmoil, and calls between after each tick. In the calm after it, users and objects must agree.
func endure(t *testing.T, w *throngtest.World, between func()) {
	t.Helper()
	most := 0
	for w.Tick() < calm+15 {
		w.Step(1)
		between()
		_, count := held(t, w)
		most = max(most, count)
	}
	masks, count := held(t, w)
	for e, o := range throngtest.All[objects.Object](w) {
		if o.Taken != masks[e] {
			t.Errorf("%v has given out the slots %b, but users hold %b", e, o.Taken, masks[e])
		}
		count -= bits.OnesCount32(o.Taken)
	}
	for e, u := range throngtest.All[objects.User](w) {
		if u.Stage == objects.Claiming {
			t.Errorf("%v still waits for an answer", e)
		}
	}
	if count != 0 || most < 8 {
		t.Errorf("%d users hold slots of objects that are gone, and at most %d slots were held at once", count, most)
	}
}

func TestNoSlotEverHasTwoUsers(t *testing.T) {
	sim := gametest.Simulation(objects.Offer, spawn.Install, func(c *shard.Config) error { c.Processor("stir", stir); return nil })
	throngtest.AssertSameOnAnyGrid(t, sim, throngtest.Options{Scenario: turmoil}, func(w *throngtest.World) { endure(t, w, func() {}) })
	for seed := 2; seed < 2+*seeds; seed++ {
		options := throngtest.Options{Scenario: turmoil, Set: []string{fmt.Sprint("seed=", seed)}, Unchecked: true}
		endure(t, throngtest.New(t, sim, options), func() {})
	}
	w := throngtest.New(t, sim, throngtest.Options{Scenario: turmoil, Set: []string{"world.shards=[1, 1]", "world.split.max_shards=4"}})
	endure(t, w, func() {
		var err error
		switch w.Tick() {
		case 15, 60:
			err = w.Split(0)
		case 30:
			_, err = w.Revise(throngtest.Revision{Set: []string{"templates.bench.traits.object.slots=[[0, 0], [1, 0], [2, 0]]"}})
		case 45:
			err = w.Merge(0)
		}
		if err != nil {
			t.Fatal(err)
		}
	})
	w.AssertDeterministic()
}
