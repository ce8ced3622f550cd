package scenario

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const wolves = `
params: {entities: 10}
templates:
  wolf: {health: 60, states: {hunt: {to: rest}, rest: {to: hunt}}}`

// kept returns a scenario of the simulation "game" as a world keeps it.
func kept(t *testing.T, defaults, text string) *Scenario {
	t.Helper()
	s, _, err := build(Parse("s.yaml", []byte(text), Options{Defaults: map[string]string{"game": defaults}}))
	if err != nil {
		t.Fatal(err)
	}
	return restored(t, s)
}

func restored(t *testing.T, s *Scenario) *Scenario {
	t.Helper()
	s, err := Unmarshal(s.Marshal())
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func rebased(t *testing.T, s *Scenario, defaults string) *Scenario {
	t.Helper()
	choices, err := s.Rebase(defaults)
	if err != nil {
		t.Fatal(err)
	}
	return choices[0]
}

func edited(t *testing.T, s *Scenario, e Edit) *Scenario {
	t.Helper()
	next, _, err := build(s.Edit(e))
	if err != nil {
		t.Fatal(err)
	}
	return next
}

func wantChanges(t *testing.T, from, to *Scenario, want ...string) {
	t.Helper()
	var got []string
	for _, c := range Changes(from, to) {
		got = append(got, fmt.Sprintf("%s: %s > %s", c.Path, c.From, c.To))
	}
	if !slices.Equal(got, want) {
		t.Errorf("the changes are %q, want %q", got, want)
	}
}

func TestNewDefaultsAddNamedThingsWholeAndChangeValuesOnRequest(t *testing.T) {
	const next = `
params: {entities: 99, speed: 2}
templates:
  bear: {health: 200}
  wolf: {health: 90, states: {hunt: {to: flee}, flee: {to: rest}, rest: {to: hunt}}}`
	old := kept(t, wolves, "params: {entities: 5}")
	now := rebased(t, old, next)
	wantChanges(t, old, now, `params.speed: nothing > 2`, "templates.bear: nothing > an entry")
	if own := kept(t, next, "params: {entities: 5}"); len(Diff(now, own)) > 0 || own.Digest() != old.Digest() {
		t.Errorf("a node of the new build with the same file differs: %v", Diff(now, own))
	}
	wantChanges(t, now, edited(t, now, Edit{Defaults: true}),
		"templates.wolf.health: 60 > 90", "templates.wolf.states.flee: nothing > a mapping", "templates.wolf.states.hunt.to: rest > flee")
}

func TestTheDefaultsChangeOnlyAnOrderThatIsTheirOwn(t *testing.T) {
	own := kept(t, wolves, "use_defaults: false\nparams: {entities: 10}\ntemplates: {fox: {}, wolf: {health: 60, states: {nap: {to: rest}, hunt: {to: rest}, rest: {to: hunt}}}}")
	taken := func(s *Scenario) *Scenario {
		s = edited(t, s, Edit{Defaults: true})
		s.Section("templates").Get("wolf").Get("states").Fields()
		return s
	}
	wantChanges(t, own, taken(own))
	swapped := rebased(t, kept(t, wolves, "{}"), strings.Replace(wolves, "hunt: {to: rest}, rest: {to: hunt}", "rest: {to: hunt}, hunt: {to: rest}", 1))
	swapped.Section("templates").Fields() // as a build does
	wantChanges(t, swapped, taken(swapped), "templates.wolf.states: one order > another")
}

func TestWhatIsRemovedStaysRemoved(t *testing.T) {
	s := kept(t, wolves, "templates: {fox: {health: 1}}")
	next := edited(t, s, Edit{Unset: []string{"templates.wolf"}})
	wantChanges(t, s, next, "templates.wolf: an entry > nothing")
	wantChanges(t, next, rebased(t, restored(t, next), wolves+"\n# another build"))
	_, err := s.Edit(Edit{Unset: []string{"templates.wolf.states.nap"}})
	wantError(t, err, `templates.wolf.states has no "nap"`)
}

func TestAShownScenarioCanBeEditedAndApplied(t *testing.T) {
	s := kept(t, wolves, `templates: {odd: {texts: ["null", "", "a: b", "1", "- x", "two\nlines", é], empty: {}, none: [], big: 18446744073709551615, "<<": 1}}`)
	text, err := s.YAML()
	if err != nil {
		t.Fatal(err)
	}
	for _, shown := range []string{text, string(s.JSON())} {
		same := edited(t, s, Edit{Name: "shown", File: []byte(shown)})
		wantChanges(t, s, same)
		if same.Digest() != s.Digest() {
			t.Errorf("the defaults of this count as written:\n%s", shown)
		}
	}
	wantChanges(t, s, edited(t, s, Edit{Name: "shown", File: []byte(strings.Replace(text, ", rest: {to: hunt}", "", 1))}),
		"templates.wolf.states.rest: a mapping > nothing")
}

func TestWhatCannotChangeIsRefusedByName(t *testing.T) {
	s := kept(t, wolves, "")
	for _, set := range []string{"seed=2", "tick_rate=10", "world.wrap=true", "world.partition=keyed"} {
		key, _, _ := strings.Cut(set, "=")
		wantError(t, Revisable(s, edited(t, s, Edit{Set: []string{set}})), key+" cannot change")
	}
	if got := Changes(s, edited(t, s, Edit{Set: []string{"world.margin=5"}})); !slices.Equal(got, []Change{{Path: "world.margin", From: "nothing", To: "5"}}) {
		t.Errorf("a margin that was left out changes as %v", got)
	}
	if err := Revisable(s, edited(t, s, Edit{Set: []string{"world.margin=5", "params.entities=1"}})); err != nil {
		t.Error(err)
	}
}

func TestARevisionKeepsTextFilesAndReadsAssetsAgain(t *testing.T) {
	dir := t.TempDir()
	pattern, asset := filepath.Join(dir, "pattern"), filepath.Join(dir, "asset")
	write(t, pattern, "one")
	write(t, asset, "wall")
	s, _, err := build(Parse(filepath.Join(dir, "s.yaml"), []byte("params: {pattern: pattern}"), Options{Defaults: map[string]string{"game": wolves}}))
	if err == nil {
		_, err = s.ReadAsset("asset")
	}
	if err != nil {
		t.Fatal(err)
	}
	write(t, pattern, "two")
	write(t, asset, "moved wall")
	next := edited(t, restored(t, s), Edit{})
	if _, err := next.ReadAsset("asset"); err != nil {
		t.Fatal(err)
	}
	if changes := Changes(s, next); len(changes) != 1 || changes[0].Path != "asset" {
		t.Errorf("the changes are %v", changes)
	}
	next = edited(t, s, Edit{Open: func(_ string, known []byte) ([]byte, error) { return append(known, " more"...), nil }})
	if changes := Changes(s, next); len(changes) != 1 || changes[0].Path != "pattern" {
		t.Errorf("with another text, the changes are %v", changes)
	}
}

func TestTakingTheDefaultsDoesNotBringBackWhatWasRemoved(t *testing.T) {
	const shown = "use_defaults: false\nparams: {entities: 10}\ntemplates: {wolf: {health: 60, states: {hunt: {to: rest}}}}"
	for _, s := range []*Scenario{
		kept(t, wolves, shown),
		edited(t, kept(t, wolves, "{}"), Edit{Name: "s.yaml", File: []byte(shown)}),
		edited(t, kept(t, wolves, "{}"), Edit{Unset: []string{"templates.wolf.states.rest"}}),
	} {
		s = rebased(t, restored(t, s), strings.Replace(wolves, "health: 60,", "health: 90, speed: 2,", 1))
		s = edited(t, s, Edit{Set: []string{"params.entities=3"}})
		taken := edited(t, s, Edit{Defaults: true})
		wantChanges(t, s, taken, "templates.wolf.health: 60 > 90", "templates.wolf.speed: nothing > 2")
		if again := restored(t, taken).Untaken(); len(again) > 0 {
			t.Errorf("%v are still to take", again)
		}
	}
}

func TestAStoredWorldDoesNotGainWhatIsForNewOnes(t *testing.T) {
	const later = "params: {entities: 10, speed: 1.5, vision: 3}\nnew_worlds: {params: {walls: true, vision: 4}, templates: {bench: {}}}"
	type all struct {
		Walls                   bool
		Entities, Speed, Vision float64
	}
	expect := func(s *Scenario, want all, templates int) {
		t.Helper()
		var got all
		if err := s.Section("params").Decode(&got); err != nil || got != want || len(s.Section("templates").Fields()) != templates || s.Unclaimed() != nil {
			t.Errorf("got %+v, %v, %v", got, err, s.Unclaimed())
		}
	}
	old := rebased(t, mustParse(t, "simulation: ants"), later)
	expect(old, all{false, 10, 1.5, 3}, 0)
	expect(rebased(t, old, later), all{false, 10, 1.5, 3}, 0)

	asked, err := old.Edit(Edit{Defaults: true})
	if err != nil {
		t.Fatal(err)
	}
	expect(asked, all{true, 10, 1.5, 4}, 1)

	fresh, err := Load("ants", Options{Defaults: map[string]string{"ants": later}})
	if err != nil {
		t.Fatal(err)
	}
	expect(fresh, all{true, 10, 1.5, 4}, 1)
	expect(rebased(t, fresh, later), all{true, 10, 1.5, 4}, 1)

	_, err = Load("ants", Options{Defaults: map[string]string{"ants": "new_worlds: [1]"}})
	wantError(t, err, "new_worlds: must be a mapping")
}
