package perception_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/gameplay/ground"
	"github.com/throng-sim/throng/gameplay/internal/gametest"
	"github.com/throng-sim/throng/gameplay/motion"
	"github.com/throng-sim/throng/gameplay/perception"
	"github.com/throng-sim/throng/shard"
	"github.com/throng-sim/throng/shard/space"
	"github.com/throng-sim/throng/signals"
	"github.com/throng-sim/throng/throngtest"
)

const pasture = `
world: {rooms: true}
templates:
  sheep:
    traits: {motion: {}, appearance: {kind: sheep}, perception: {range: 10, field_of_view: 90, look_for: [wolf, fox], every: 0s}}
    fragments: {heard: {}}
  owl: {traits: {appearance: {kind: owl}, perception: {range: 20, every: 500ms}}}
  wolf: {traits: {appearance: {kind: wolf}}}
  fox: {traits: {appearance: {kind: fox}}}
  ghost: {traits: {motion: {}}}
`

var den = space.Room{Key: signals.NameKey("den")}

// Heard has the signals that an entity has got.
type Heard struct{ Text ecs.Text[[200]byte] }

func install(c *shard.Config) error {
	shard.Fragment[Heard](c.Simulation, "heard")
	c.Processor("hear", func(p *ecs.Processor) {
		q := p.Query()
		heard, inbox := ecs.Write[Heard](q), signals.NewInbox(p, q)
		seen, lost := signals.Receive(inbox, signals.Of[perception.Seen](p)), signals.Receive(inbox, signals.Of[perception.Lost](p))
		p.Run(func(ctx *ecs.Context) {
			for d, s := range seen.All(ctx) {
				heard.Get(d.Row).Text.Set(fmt.Sprint(heard.Get(d.Row).Text, "+", s.Entity))
			}
			for d, s := range lost.All(ctx) {
				heard.Get(d.Row).Text.Set(fmt.Sprint(heard.Get(d.Row).Text, "-", s.Entity))
			}
		})
	})
	return perception.Install(c)
}

func TestWhatIsSeen(t *testing.T) {
	// The sheep stands at (48, 50), by the border, and faces east unless it is told otherwise.
	for name, c := range map[string]struct {
		template     string
		x, y         float64
		other, sheep []any
		want         bool
	}{
		"over the border, at the end of the range": {template: "wolf", x: 58, y: 50, want: true},
		"not beyond it":               {template: "wolf", x: 58.1, y: 50},
		"just inside the field":       {template: "fox", x: 53, y: 54.9, want: true},
		"not just outside":            {template: "fox", x: 53, y: 44.9},
		"not behind":                  {template: "wolf", x: 47, y: 50},
		"unless it turns":             {template: "wolf", x: 47, y: 50, sheep: []any{motion.Orientation{X: -3}}, want: true},
		"on the same spot":            {template: "wolf", x: 48, y: 50, want: true},
		"not another kind":            {template: "owl", x: 52, y: 50},
		"not what has no appearance":  {template: "ghost", x: 52, y: 50},
		"not what is in another room": {template: "wolf", x: 52, y: 50, other: []any{den}},
		"but what is in its own":      {template: "wolf", x: 52, y: 50, other: []any{den}, sheep: []any{den}, want: true},
	} {
		w := gametest.World(t, pasture, install)
		other := w.Spawn(c.template, append(c.other, space.Position{X: c.x, Y: c.y})...)
		sheep := w.Spawn("sheep", append(c.sheep, space.Position{X: 48, Y: 50})...)
		w.Step(1)
		if s := throngtest.Get[perception.Sight](w, sheep); s.Visible != c.want || (s.Entity == other) != c.want {
			t.Errorf("%s: the sight is %+v", name, s)
		}
	}
}

func TestWallsAndClosedDoorsBlockSight(t *testing.T) {
	for shut, want := range map[string]float64{"true": 42, "false": 54} {
		w := gametest.World(t, pasture+`
ground:
  obstacles: [[[49, 0], [51, 0], [51, 49], [49, 49]], [[49, 51], [51, 51], [51, 99], [49, 99]]]
  doors: {gate: {line: [[50, 49], [50, 51]], shut: `+shut+`}}`, install, ground.Install)
		owl := w.Spawn("owl", space.Position{X: 48.5, Y: 50})
		for _, at := range []space.Position{{X: 52, Y: 46}, {X: 54, Y: 50}, {X: 42, Y: 50}} {
			w.Spawn("wolf", at)
		}
		w.Step(5)
		if s := throngtest.Get[perception.Sight](w, owl); !s.Visible || s.At.X != want {
			t.Errorf("with shut: %s, the sight is %+v", shut, s)
		}
	}
}

func TestSightFollowsTheNearestAndRemembersTheLast(t *testing.T) {
	w := gametest.World(t, pasture, install)
	sheep, wolf := w.Spawn("sheep", space.Position{X: 48}), w.Spawn("wolf", space.Position{X: 56})
	fox := w.Spawn("fox", space.Position{X: 54})
	w.Destroy(fox)
	w.Set(wolf, space.Position{X: 57, Z: 2})
	w.Set(wolf, space.Position{X: 70})
	last := w.Tick()
	w.Step(5)
	if s := throngtest.Get[perception.Sight](w, sheep); s.Visible || s.Entity != wolf || !s.Kind.Is("wolf") || s.At != (space.Position{X: 57, Z: 2}) || s.Tick != last {
		t.Errorf("the sight is %+v", s)
	}
	if got, want := throngtest.Get[Heard](w, sheep).Text.String(), fmt.Sprintf("+%v+%v+%v-%v", wolf, fox, wolf, wolf); got != want {
		t.Errorf("it has heard %s, want %s", got, want)
	}
	w.AssertDeterministic()
}

func TestAnEntityLooksOnceInItsPeriodAndFollowsItsTemplate(t *testing.T) {
	w := gametest.World(t, pasture, install)
	owl, wolf := w.Spawn("owl", space.Position{X: 60}), w.Spawn("wolf", space.Position{X: 45})
	looks := map[uint64]bool{}
	w.Step(5)
	for range 16 {
		looks[throngtest.Get[perception.Sight](w, owl).Tick] = true
		w.Step(1)
	}
	if s := throngtest.Get[perception.Sight](w, owl); len(looks) != 4 || s.Entity != wolf {
		t.Errorf("it has looked in the ticks %v, and its sight is %+v", looks, s)
	}
	if _, err := w.Revise(throngtest.Revision{Set: []string{"templates.owl.traits.perception.range=12"}}); err != nil {
		t.Fatal(err)
	}
	w.Step(5)
	if s := throngtest.Get[perception.Sight](w, owl); s.Visible {
		t.Errorf("with a shorter range, its sight is %+v", s)
	}
	if _, err := w.Revise(throngtest.Revision{Unset: []string{"templates.owl.traits.perception"}}); err != nil {
		t.Fatal(err)
	}
	if s, has := throngtest.TryGet[perception.Sight](w, owl); has {
		t.Errorf("without the trait, its sight is %+v", s)
	}
}

func TestMistakesNameTheirLine(t *testing.T) {
	trait := func(text string) string { return "templates: {a: {traits: {" + text + "}}}" }
	gametest.Refuses(t, map[string]string{
		"needs a kind":                     trait("appearance: {}"),
		"range must be above 0":            trait("perception: {range: 0}"),
		"from 0 to 360":                    trait("perception: {field_of_view: 400}"),
		"every: -1s is not between":        trait("perception: {every: -1s}"),
		"look_for has 9 kinds":             trait("perception: {look_for: [" + strings.Repeat("a, ", 9) + "]}"),
		`needs the fragment "orientation"`: trait("appearance: {kind: a}, perception: {field_of_view: 90}"),
		`unknown kind of appearance "wlof"; valid names: wolf`: `templates:
  b: {traits: {motion: {}, perception: {look_for: [wlof]}}} # here
  a: {traits: {appearance: {kind: wolf}}}`,
	}, perception.Offer)
}
