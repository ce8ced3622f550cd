package traits_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/throng-sim/throng/gameplay/internal/gametest"
	"github.com/throng-sim/throng/gameplay/traits"
	"github.com/throng-sim/throng/shard"
	"github.com/throng-sim/throng/throngtest"
)

type (
	Body   struct{ Mass, Height float64 }
	Armour struct{ Grade int32 }

	bodyTrait   Body
	armourTrait struct{}
)

func (t bodyTrait) Apply(b *traits.Builder) error {
	if t.Mass <= 0 {
		return errors.New("mass must be above 0")
	}
	b.Add(Body(t))
	return nil
}

func (armourTrait) Apply(b *traits.Builder) error {
	b.Add(Armour{Grade: 1})
	traits.Require[Body](b)
	return nil
}

func install(c *shard.Config) error {
	shard.Fragment[Body](c.Simulation, "body")
	shard.Fragment[Armour](c.Simulation, "armour")
	traits.Register(c, "body", bodyTrait{Mass: 70, Height: 1.7})
	traits.Register(c, "armour", armourTrait{})
	return errors.Join(traits.Install(c), traits.Install(c))
}

func TestTemplatesExtendEachOtherFieldByField(t *testing.T) {
	w := gametest.World(t, `
templates:
  giant: {extends: knight, traits: {body: {height: 3}}}
  knight:
    extends: human
    traits:
      armour:
    fragments: {armour: {grade: 4}}
  human: {traits: {body: {height: 1.8}}}
`, install, func(c *shard.Config) error {
		traits.Define(c, "human", traits.Definition{Traits: []traits.Trait{bodyTrait{Mass: 80}}})
		traits.Define(c, "ogre", traits.Definition{Extends: "giant", Fragments: []any{Armour{9}}})
		return nil
	})
	for name, want := range map[string]struct {
		Body
		Armour
	}{"human": {Body{80, 1.8}, Armour{}}, "knight": {Body{80, 1.8}, Armour{4}}, "giant": {Body{80, 3}, Armour{4}}, "ogre": {Body{80, 3}, Armour{9}}} {
		e := w.Spawn(name)
		armour, _ := throngtest.TryGet[Armour](w, e)
		if body := throngtest.Get[Body](w, e); body != want.Body || armour != want.Armour {
			t.Errorf("a %s has %v and %v, want %v", name, body, armour, want)
		}
	}
}

func TestATraitWithoutParametersCountsInAnyOrder(t *testing.T) {
	w := gametest.World(t, "templates:\n  a:\n    traits:\n      armour:\n      body:\n", install)
	if e := w.Spawn("a"); throngtest.Get[Armour](w, e).Grade != 1 || throngtest.Get[Body](w, e).Mass != 70 {
		t.Error("the traits' defaults are missing")
	}
}

func TestMistakesNameTheirLine(t *testing.T) {
	gametest.Refuses(t, map[string]string{
		`unknown trait "bodie"; valid names: armour, body`: "templates:\n  a:\n    traits:\n      bodie: {} # here",
		`unknown trait "bare"`:                             "templates:\n  a:\n    traits:\n      bare: # here",
		`needs the fragment "body"`:                        "templates:\n  a:\n    traits:\n      armour: {} # here",
		`no fragment or tag is named "wings"`:              "templates:\n  a:\n    fragments:\n      wings: {} # here",
		"cycle: a -> b -> a":                               "templates:\n  a: {extends: b}\n  b: {extends: a} # here",
		"cycle: a -> a":                                    "templates: {a: {extends: a}}",
		`unknown template "b"`:                             "templates: {a: {extends: b}}",
		"mass must be above 0":                             "templates: {a: {traits: {body: {mass: 0}}}}",
		"unknown key":                                      "templates: {a: {traits: {body: {mas: 1}}}}",
		"must be a mapping":                                "templates: {a: {traits: [body]}}",
		"must be high, low":                                "templates: {a: {representation: [{distance: 1, mode: ultra}]}}",
		"a name is a letter":                               `templates: {"a b": {}}`,
	}, install)
}

func TestATemplateThatIsUsedMustExist(t *testing.T) {
	_, err := throngtest.Try(t, gametest.Simulation(install, func(c *shard.Config) error {
		_, err := traits.Use(c, "hero")
		return err
	}), throngtest.Options{})
	if err == nil || !strings.Contains(err.Error(), `"hero"`) {
		t.Errorf("the error is %v", err)
	}
}
