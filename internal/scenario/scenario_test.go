package scenario

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/throng-sim/throng/internal/packed"
)

var defaults = map[string]string{
	"ants": "seed: 7\nworld: {size: [100, 50], shards: [2, 2]}\nparams: {entities: 10, speed: 1.5}\n",
	"bees": "",
}

type params struct {
	Entities int
	Speed    float32
	Pattern  string
}

// build does what a simulation does with its scenario.
func build(s *Scenario, err error) (*Scenario, params, error) {
	var p params
	if err == nil {
		err = s.Section("params").Decode(&p)
	}
	if err == nil && p.Pattern != "" {
		_, err = s.ReadFile(p.Pattern)
	}
	if err == nil {
		s.Section("templates").Fields()
		err = s.Unclaimed()
	}
	return s, p, err
}

func parse(text string, set ...string) (*Scenario, params, error) {
	return build(Parse("s.yaml", []byte(text), Options{Defaults: defaults, Set: set}))
}

func mustParse(t *testing.T, text string, set ...string) *Scenario {
	t.Helper()
	s, _, err := parse(text, set...)
	if err != nil {
		t.Fatalf("%q: %v", text, err)
	}
	return s
}

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got error %v, want %q", err, want)
	}
}

func TestFileAndOverridesMergeOverDefaults(t *testing.T) {
	s, p, err := parse("simulation: ants\nworld: {wrap: true}\nparams:\n  speed: 2\n  entities:", "world.shards[1]=3", "seed=18446744073709551615")
	if err != nil {
		t.Fatal(err)
	}
	if want := (World{Size: [2]float64{100, 50}, Wrap: true, Shards: [2]int{2, 3}}); s.World != want || s.Seed != 1<<64-1 || s.TickRate != 30 {
		t.Errorf("got %+v, seed %d, rate %v", s.World, s.Seed, s.TickRate)
	}
	if want := (params{Entities: 10, Speed: 2}); p != want {
		t.Errorf("got %+v, want %+v", p, want)
	}
	if w := mustParse(t, "simulation: ants\nworld: {partition: keyed, shards: 9}").World; !w.Keyed || w.Shards != [2]int{9, 1} {
		t.Errorf("keyed: got %+v", w)
	}
}

func TestLoadByName(t *testing.T) {
	_, p, err := build(Load("ants", Options{Defaults: defaults, Set: []string{"params={speed: 4}"}}))
	if err != nil || p != (params{Entities: 10, Speed: 4}) {
		t.Errorf("got %+v, %v", p, err)
	}
	_, err = Load("ant", Options{Defaults: defaults})
	wantError(t, err, `did you mean "ants"?`)
}

func TestSpellingsOfOneWorld(t *testing.T) {
	want := mustParse(t, "simulation: ants\nparams: {entities: 1000000}\n")
	for _, text := range []string{
		"\ufeff# c\r\nsimulation: ants # c\r\nparams:\r\n  entities: 1e6",
		"---\nparams: {entities: 1_000_000, speed: 1.50}\nsimulation: 'ants'\n...\n",
		"simulation: ants\nparams: {entities: 1000000.0}\nseed: 0x7\nworld: {wrap: no}\n---\n",
		"simulation: ants\nparams: {<<: {entities: +1.0E+6, speed: 3}, speed: 1.5}",
		"simulation:\tants\t# c\n\t\nparams:\n\t# c\n  entities: 1e6\n",
		"// c\n{\n\t\"simulation\":\"ants\", /* c */\n\t\"params\": {\"entities\": \"1000000\"}\n}",
	} {
		got, p, err := parse(text)
		if err != nil || p.Entities != 1e6 || len(Diff(want, got)) > 0 {
			t.Errorf("%q: got %+v, %v", text, p, err)
		}
	}
}

// Released builds read these, though stricter parsers refuse them or read something else.
func TestLenientYAMLIsRead(t *testing.T) {
	for text, want := range map[string][]string{
		"a: [x, y]#comment":           {"x", "y"},
		"a:\n  - 'x'#comment":         {"x"},
		"a: [+, -]":                   {"+", "-"},
		"a: [x:]":                     {"x:"},
		"a:\n  - x\n\t# c\n  - y":     {"x", "y"},
		"a:\n  - |\n    x\n\t\n  - y": {"x\n", "y"},
	} {
		var got []string
		s, err := Parse("s.yaml", []byte("simulation: ants\n"+text), Options{Defaults: defaults})
		if err == nil {
			err = s.Section("a").Decode(&got)
		}
		if err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%q: got %q, %v", text, got, err)
		}
	}
}

func TestTheVersionOfYAMLMayBeStated(t *testing.T) {
	for _, head := range []string{"%YAML 1.1", "%YAML 1.2", "# ants\n\n%YAML  1.2 # new"} {
		if _, err := Parse("s.yaml", []byte(head+"\n---\nsimulation: ants"), Options{Defaults: defaults}); err != nil {
			t.Errorf("%q: %v", head, err)
		}
	}
	_, err := Parse("s.yaml", []byte("%YAML 2.0\n---\nsimulation: ants"), Options{Defaults: defaults})
	wantError(t, err, "incompatible YAML")
}

func TestErrorsNamePlaceAndCause(t *testing.T) {
	bomb := "a: &a0 [x, x]\n"
	for i := range 25 {
		bomb += fmt.Sprintf("a%d: &a%d [*a%d, *a%d]\n", i+1, i+1, i, i)
	}
	for text, want := range map[string]string{
		"params:\n  entites: 5":         `s.yaml:3: unknown key "params.entites"; did you mean "entities"?`,
		"parms:\n  entities: 5":         `s.yaml:2: unknown key "parms"; did you mean "params"?`,
		"world: {shard: [1, 1]}":        `s.yaml:2: unknown key "world.shard"; did you mean "shards"?`,
		"seed: 1\nseed: 2":              `s.yaml:3: the key "seed" is repeated; it is first on line 2`,
		"params:\n\tspeed: 1":           "s.yaml:3: is indented with a tab",
		"params:\n  speed: 1,5":         "s.yaml:3: params.speed: 1,5 has a comma",
		"params: {speed: 1,5}":          "s.yaml:2: speed: 1,5 has a comma",
		"params: {entities: 1,000,000}": "has a comma",
		"world: {size: [10,5, 20]}":     "world.size: must be a list of 2, not a list of 3",
		"params: {speed: .nan}":         "s.yaml:2: params.speed: must be a finite number",
		"params: {speed: 1e40}":         "too large",
		"params: {entities: 1.5}":       "must be a whole number",
		"params: {entities: 010}":       "leading zero",
		"params: {entities: 1e30}":      "must be from",
		"params: {entities: [1]}":       "must be a whole number, not a list of 1",
		"seed: -1":                      "must be from 0 to",
		"tick_rate: 0":                  "s.yaml:2: tick_rate: must be from",
		"world:\n  shards: [0, 4]":      "s.yaml:3: world.shards: a world needs at least 1 shard",
		"world: {shards: [4e9, 4e9]}":   "at most 16384 shards",
		"world: {shards: 4}":            "[columns, rows]",
		"world: {shards: [2, ~]}":       "world.shards[1]: is empty",
		"world: {margin: -1}":           "must not be negative",
		"world: {size: [0, 1]}":         "above 0",
		"world: {wrap: maybe}":          "true or false",
		"seed: !!binary AA==":           "tag !!binary",
		"---\nseed: 2":                  "s.yaml:2: a second document",
		"seed: 1\nworld: {size: [1, 2}": "s.yaml:3: not valid YAML",
		"seed: 1\nworld: a: b":          "s.yaml:3: not valid YAML",
		"world:\n    wrap: true\n    margin: 1\n  size: 2\nseed: 1": "s.yaml:5: not valid YAML",
		"world: {\n  wrap: \"a\"\n  ,margin: \"b\"\n  size: 2\n}":   "s.yaml:5: not valid YAML",
		"a: &a [*a]":                     "nested more than",
		"a: " + strings.Repeat("[", 1e5): "nested more than",
		bomb:                             "counting what aliases repeat",
		"#" + strings.Repeat(" ", 1<<21): "larger than the limit of 2 MiB",
	} {
		_, _, err := parse("simulation: ants\n" + text)
		wantError(t, err, want)
	}
	for text, want := range map[string]string{
		"":                               "simulation: is missing; name one of ants, bees",
		"simulaton: ants":                `s.yaml:1: unknown key "simulaton"; did you mean "simulation"?`,
		"simulation:":                    "simulation: is missing",
		"seed:\u00a01\nsimulation: ants": `line 1 has "\u00a0"`,
		"simulation: ant":                `did you mean "ants"?`,
		"[1]":                            "a scenario is a mapping",
	} {
		_, _, err := parse(text)
		wantError(t, err, want)
	}
	for set, want := range map[string]string{
		"params.sped=1":    `--set params.sped=1: unknown key "params.sped"; did you mean "speed"?`,
		"params.speed":     "write PATH=VALUE",
		"params.speed=":    "must be a number",
		"seed.x=1":         "seed is a single value",
		"world.shards.2=1": "has no item",
	} {
		_, _, err := parse("simulation: ants", set)
		wantError(t, err, want)
	}
}

type level int

func (l *level) UnmarshalText(text []byte) error { *l = level(len(text)); return nil }

func TestDecode(t *testing.T) {
	type vec struct{ X, Y, Z float64 }
	type Base struct{ MaxHP uint8 }
	type name struct {
		n     packed.TextLen
		bytes [4]byte
	}
	type all struct {
		Base
		Renamed bool `throng:"other,precision=1"`
		Kept    int
		Wait    time.Duration
		Level   level
		At, To  vec
		Limit   *int
		Costs   map[string][]int
		Name    name
		Any     any
	}
	s, err := Parse("s.json", []byte(`{"simulation": "bees", "params": {"max_hp": 9, "other": true, "wait": "1.5s", "level": "high",
		"at": [1, 2], "to": {"z": 3}, "limit": 4, "costs": {"b": [2]}, "name": "\ud83d\udc1c", "any": {"a": [1, 0.5, "2", true]}}}`), Options{Defaults: defaults})
	if err != nil {
		t.Fatal(err)
	}
	got := all{Kept: 5, Costs: map[string][]int{"a": {1}}}
	want := all{Base{9}, true, 5, 1500 * time.Millisecond, 4, vec{1, 2, 0}, vec{0, 0, 3}, new(4), map[string][]int{"a": {1}, "b": {2}},
		name{4, [4]byte([]byte("🐜"))}, map[string]any{"a": []any{int64(1), 0.5, "2", true}}}
	if err := s.Section("params").Decode(&got); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v\nwant %+v", got, err, want)
	}
	var later struct{ Rest Node }
	if err := s.Section("missing").Decode(&later); err != nil {
		t.Fatal(err)
	}
	wantError(t, later.Rest.Errorf("is needed"), "s.json:1: missing.rest: is needed")
}

func TestDiff(t *testing.T) {
	want := mustParse(t, "simulation: ants\ntemplates: {a: {}, b: [1]}")
	got := mustParse(t, "simulation: ants\ntemplates: {b: [2], a: {}}", "world.shards=[4,4]", "params.entities=11")
	lines := "world.shards is [4, 4], not [2, 2]; params.entities is 11, not 10; templates.b[0] is 2, not 1; templates is in another order"
	if diff := strings.Join(Diff(want, got), "; "); diff != lines {
		t.Errorf("got  %s\nwant %s", diff, lines)
	}
}

func write(t *testing.T, path, text string) string {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestStoredScenarioNeedsNoFiles(t *testing.T) {
	load := func(name, content string) *Scenario {
		dir := t.TempDir()
		defer os.Remove(write(t, filepath.Join(dir, name), content))
		s, _, err := build(Load(write(t, filepath.Join(dir, "é s.yaml"), "simulation: ants\nparams: {pattern: "+name+"}"), Options{Defaults: defaults}))
		if err != nil {
			t.Fatal(err)
		}
		return s
	}
	stored, _, err := build(Unmarshal(load("a b.rle", "x\r\ny\r\n").Marshal()))
	if err != nil {
		t.Fatal(err)
	}
	if text, _ := stored.ReadFile("a b.rle"); string(text) != "x\ny\n" {
		t.Errorf("got %q", text)
	}
	if diff := Diff(stored, load("renamed.rle", "x\ny")); len(diff) > 0 {
		t.Errorf("the same content differs: %v", diff)
	}
	if diff := Diff(stored, load("a b.rle", "z")); len(diff) != 1 {
		t.Errorf("other content: got %v", diff)
	}
	_, err = Unmarshal([]byte(`{"version": 3, "root": 1}`))
	wantError(t, err, "format version 3")
}

func TestChangedAssetIsRefused(t *testing.T) {
	s, path := mustParse(t, "simulation: ants"), write(t, filepath.Join(t.TempDir(), "map.bin"), "one")
	if data, err := s.ReadAsset(path); err != nil || string(data) != "one" {
		t.Fatalf("got %q, %v", data, err)
	}
	stored, err := Unmarshal(s.Marshal())
	if err != nil {
		t.Fatal(err)
	}
	write(t, path, "two")
	_, err = stored.ReadAsset(path)
	wantError(t, err, "has changed")
}

func TestRebaseFollowsTheKeysOfNewDefaults(t *testing.T) {
	old := mustParse(t, "simulation: ants")
	s := rebased(t, old, "seed: 8\ntick_rate: 5\nparams: {entities: 99, vision: 3}")
	var p struct{ Entities, Vision int }
	if err := s.Section("params").Decode(&p); err != nil || p.Entities != 10 || p.Vision != 3 || len(Diff(old, s)) > 0 {
		t.Errorf("got %+v, %v, differences %v", p, err, Diff(old, s))
	}
}

func FuzzParse(f *testing.F) {
	f.Add("simulation: ants\nworld: {size: [1e3, 1_0], shards: [2, 2]}\nx: &a {b: [1]}\ny: {<<: *a}", "x.b.0=[2]")
	f.Add(`{"simulation": "bees", "params": {"speed": 1.5}}`, "seed=2")
	f.Fuzz(func(t *testing.T, text, set string) {
		s, err := Parse("s", []byte(text), Options{Defaults: defaults, Set: []string{set}})
		if err != nil {
			_, _ = Unmarshal([]byte(text))
			return
		}
		var anything any
		if err := s.Root().Decode(&anything); err != nil {
			t.Fatal(err)
		}
		stored, err := Unmarshal(s.Marshal())
		if err != nil || len(Diff(s, stored)) > 0 {
			t.Fatalf("storing changed the scenario: %v", err)
		}
		if shown, err := s.YAML(); err == nil && len(shown) < MaxBytes {
			if again, err := Parse("shown", []byte(shown), Options{Defaults: defaults}); err == nil && len(Changes(s, again)) > 0 {
				t.Fatalf("showing changed the scenario: %v\n%s", Changes(s, again), shown)
			}
		}
	})
}
