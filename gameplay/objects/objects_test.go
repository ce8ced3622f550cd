package objects_test

import (
	"math"
	"strings"
	"testing"

	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/gameplay/internal/gametest"
	"github.com/throng-sim/throng/gameplay/motion"
	"github.com/throng-sim/throng/gameplay/objects"
	"github.com/throng-sim/throng/shard"
	"github.com/throng-sim/throng/shard/space"
	"github.com/throng-sim/throng/signals"
	"github.com/throng-sim/throng/throngtest"
)

const park = `
world: {rooms: true}
templates:
  bench: {traits: {object: {kind: bench, slots: [[1, 0], [0, 1]]}}, fragments: {heard: {}}}
  stool: {traits: {object: {kind: bench}}}
  well: {traits: {object: {kind: well}}}
  person: {traits: {motion: {}, object_user: {reach: 20}}, fragments: {heard: {}}}
`

var hall = space.Room{Key: signals.NameKey("hall")}

// Heard has the names of the signals that an entity has got.
type Heard struct{ Names ecs.Text[[200]byte] }

func install(c *shard.Config) error {
	shard.Fragment[Heard](c.Simulation, "heard")
	c.Processor("hear", func(p *ecs.Processor) {
		q := p.Query()
		heard, inbox := ecs.Write[Heard](q), signals.NewInbox(p, q)
		signals.Receive(inbox, signals.Of[objects.Claimed](p))
		signals.Receive(inbox, signals.Of[objects.NoneFree](p))
		signals.Receive(inbox, signals.Of[objects.InUse](p))
		signals.Receive(inbox, signals.Of[objects.Lost](p))
		signals.Receive(inbox, signals.Of[objects.Entered](p))
		signals.Receive(inbox, signals.Of[objects.Left](p))
		p.Run(func(ctx *ecs.Context) {
			for mail := range inbox.Entities(ctx) {
				for d := range mail.Deliveries() {
					names := &heard.Get(mail.Row).Names
					names.Set(strings.TrimSpace(names.String() + " " + strings.TrimPrefix(d.Name(), "objects.")))
				}
			}
		})
	})
	return objects.Install(c)
}

// order gives one, and waits for all that follows from it.
func order(w *throngtest.World, e ecs.Entity, o objects.Order) objects.User {
	w.Signal("objects.order", e, o)
	w.Step(6)
	return throngtest.Get[objects.User](w, e)
}

func wantHeard(t *testing.T, w *throngtest.World, e ecs.Entity, want string) {
	t.Helper()
	if got := throngtest.Get[Heard](w, e).Names.String(); got != want {
		t.Errorf("it has heard %q, want %q", got, want)
	}
}

func TestAUserFindsClaimsUsesAndReleasesOverABorder(t *testing.T) {
	w := gametest.World(t, park, install)
	w.Spawn("well", space.Position{X: 48, Y: 11})
	w.Spawn("bench", space.Position{X: 48, Y: 12}, hall)
	w.Spawn("bench", space.Position{X: 48, Y: 40})
	bench, stool := w.Spawn("bench", space.Position{X: 52, Y: 10}, motion.Orientation{Y: 2}), w.Spawn("stool", space.Position{X: 40, Y: 10})
	var people []ecs.Entity
	for i, want := range []objects.User{
		{Stage: objects.Holding, Object: bench, Slot: 1, Place: space.Position{X: 52, Y: 11}},
		{Stage: objects.Holding, Object: bench, Slot: 2, Place: space.Position{X: 51, Y: 10}},
		{Stage: objects.Holding, Object: stool, Slot: 1, Place: space.Position{X: 40, Y: 10}},
		{},
	} {
		people = append(people, w.Spawn("person", space.Position{X: 48, Y: 10}))
		if u := order(w, people[i], objects.Find("bench", math.Inf(1))); u.Stage != want.Stage || u.Object != want.Object || u.Slot != want.Slot || u.Place != want.Place {
			t.Errorf("person %d is %+v, want %+v", i, u, want)
		}
	}
	if u := order(w, people[0], objects.Use()); u.Stage != objects.Using {
		t.Errorf("after Use it is %+v", u)
	}
	if u := order(w, people[0], objects.Claim(bench)); u.Stage != objects.Holding || u.Slot != 1 {
		t.Errorf("claiming its own full bench again, it is %+v", u)
	}
	order(w, people[0], objects.Order{})
	if u := order(w, people[3], objects.Find("bench", 3)); u.Stage != objects.Idle {
		t.Errorf("looking only 3 m, it is %+v", u)
	}
	if u := order(w, people[3], objects.Find("bench", 4)); u.Object != bench || u.Slot != 1 {
		t.Errorf("after a release, the next is %+v", u)
	}
	wantHeard(t, w, people[0], "claimed using claimed")
	wantHeard(t, w, people[3], "none_free none_free claimed")
	wantHeard(t, w, bench, "entered left")
	w.AssertDeterministic()
}

func TestTheNearerOfTwoGetsTheSlotAndTheOtherMovesOn(t *testing.T) {
	w := gametest.World(t, park, install, func(c *shard.Config) error {
		c.Processor("all_at_once", func(p *ecs.Processor) {
			q, orders := p.Query(), signals.Of[objects.Order](p)
			ecs.With[objects.User](q)
			p.Run(func(ctx *ecs.Context) {
				for c := range q.Chunks(ctx) {
					if ctx.Tick == 5 {
						orders.SendMany(ctx, signals.Envelope{}, c.Entities(), objects.Find("bench", 20))
					}
				}
			})
		})
		return nil
	})
	first, second := w.Spawn("stool", space.Position{X: 50}), w.Spawn("stool", space.Position{X: 35})
	far, near := w.Spawn("person", space.Position{X: 47}), w.Spawn("person", space.Position{X: 52})
	w.Step(10)
	if a, b := throngtest.Get[objects.User](w, near), throngtest.Get[objects.User](w, far); a.Object != first || b.Object != second {
		t.Errorf("the near one is %+v, and the far one %+v", a, b)
	}
	wantHeard(t, w, far, "claimed")
}

func TestAClaimEnds(t *testing.T) {
	revise := func(t *testing.T, w *throngtest.World, r throngtest.Revision) {
		t.Helper()
		if _, err := w.Revise(r); err != nil {
			t.Fatal(err)
		}
	}
	for name, end := range map[string]func(t *testing.T, w *throngtest.World, person, bench ecs.Entity){
		"its holder dies":            func(_ *testing.T, w *throngtest.World, person, _ ecs.Entity) { w.Destroy(person) },
		"its holder leaves the room": func(_ *testing.T, w *throngtest.World, person, _ ecs.Entity) { w.Set(person, hall) },
		"the object dies":            func(_ *testing.T, w *throngtest.World, _, bench ecs.Entity) { w.Destroy(bench) },
		"the object leaves the room": func(_ *testing.T, w *throngtest.World, _, bench ecs.Entity) { w.Set(bench, hall) },
		"the object moves":           func(_ *testing.T, w *throngtest.World, _, bench ecs.Entity) { w.Set(bench, space.Position{X: 53}) },
		"its slots are revised": func(t *testing.T, w *throngtest.World, _, bench ecs.Entity) {
			revise(t, w, throngtest.Revision{Set: []string{"templates.bench.traits.object.slots=[[2, 0]]"}})
			if o := throngtest.Get[objects.Object](w, bench); o.Slots != 1 {
				t.Errorf("the bench is %+v", o)
			}
		},
		"it stops being an object": func(t *testing.T, w *throngtest.World, _, _ ecs.Entity) {
			revise(t, w, throngtest.Revision{Unset: []string{"templates.bench.traits"}})
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := gametest.World(t, park, install)
			person, bench := w.Spawn("person", space.Position{X: 48}), w.Spawn("bench", space.Position{X: 52})
			order(w, person, objects.Find("bench", 10))
			order(w, person, objects.Use())
			revise(t, w, throngtest.Revision{Set: []string{"templates.person.traits.object_user.reach=15"}})
			w.Set(bench, space.Position{X: 52.4})
			w.Step(3)
			wantHeard(t, w, person, "claimed using")

			end(t, w, person, bench)
			w.Step(4)
			if w.Alive(person) {
				wantHeard(t, w, person, "claimed using lost")
			}
			if w.Alive(bench) {
				wantHeard(t, w, bench, "entered left")
			}
			if o, _ := throngtest.TryGet[objects.Object](w, bench); o.Taken != 0 {
				t.Errorf("the bench is %+v", o)
			}
		})
	}
}

func TestAClaimThatCannotBeGrantedIsAnswered(t *testing.T) {
	w := gametest.World(t, park, install)
	person, dead := w.Spawn("person"), w.Spawn("bench", space.Position{X: 90})
	w.Destroy(dead)
	for _, o := range []objects.Order{
		objects.Claim(dead), objects.Claim(0), objects.Claim(w.Spawn("person")), objects.Claim(w.Spawn("bench", hall)),
		objects.Find("bench", math.NaN()), objects.Find(strings.Repeat("x", 99), 5),
	} {
		w.Set(person, Heard{})
		if u := order(w, person, o); u.Stage != objects.Idle {
			t.Errorf("after %+v it is %+v", o, u)
		}
		wantHeard(t, w, person, "none_free")
	}
}

func TestRoomsOfAKeyedWorldHaveTheirOwnObjects(t *testing.T) {
	w := gametest.World(t, strings.Replace(park, "{rooms: true}", "{partition: keyed, shards: 1}", 1), install)
	w.Spawn("bench", space.Room{Key: signals.NameKey("cellar")})
	bench := w.Spawn("bench", hall, space.Position{X: 5})
	if u := order(w, w.Spawn("person", hall), objects.Find("bench", 10)); u.Object != bench {
		t.Errorf("it is %+v", u)
	}
}

func TestMistakesNameTheirLine(t *testing.T) {
	trait := func(text string) string { return "templates: {a: {traits: {" + text + "}}}" }
	gametest.Refuses(t, map[string]string{
		"needs a kind":                  trait("object: {}"),
		`the kind "a b" is not`:         trait("object: {kind: a b}"),
		"has 33 slots":                  trait("object: {kind: a, slots: [" + strings.Repeat("[0, 0], ", 33) + "]}"),
		"reach must be above 0":         trait("object_user: {reach: 0}"),
		`needs the fragment "position"`: trait("object_user: {}"),
	}, objects.Offer)
}
