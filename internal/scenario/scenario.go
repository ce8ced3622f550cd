// Package scenario reads scenario files: YAML or JSON, merged over a simulation's
// defaults and then changed by overrides.
//
// A scenario is a tree of values that remember where they were written, so that any
// error names file, line and key. The engine's own keys are decoded into [Scenario].
// The other sections are decoded by whoever claims them.
package scenario

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/throng-sim/throng/internal/base/suggest"
	"github.com/throng-sim/throng/internal/base/textfile"
)

// The limits of a scenario.
const (
	MaxBytes     = 2 << 20  // of the scenario file
	MaxDepth     = 64       // of nested lists and mappings
	MaxValues    = 500_000  // after aliases are expanded
	MaxFileBytes = 16 << 20 // of all the files that are embedded in it
	MaxAssetSize = 1 << 30
	MaxShards    = 16_384
	MaxWorldSize = 1e12
	MinTickRate  = 0.001
	MaxTickRate  = 10_000
)

// Scenario says which world to run. It is safe for concurrent use.
type Scenario struct {
	Simulation string
	Seed       uint64
	// TickRate is in ticks a second.
	TickRate float64
	World    World

	// past is nil until a revision has changed the world's shape.
	past *past

	root *value
	// dir is the absolute folder that paths are relative to.
	dir string
	// overridden holds the texts given by overrides. As paths, they are relative to the working folder.
	overridden map[string]bool
	// defaults is the simulation's default scenario that this one was made with. It is empty for one that the first release stored.
	defaults string
	// removed holds the paths of the keys of those defaults that the user has removed.
	removed [][]string
	// stored is the scenario before it was rebased.
	stored *Scenario
	// open, if set, supplies text files in place of the disk.
	open func(path string) ([]byte, error)
	// locateAsset, if set, says where an asset is.
	locateAsset func(path string) string

	mu      sync.Mutex
	claimed map[string]bool
	files   map[string]string
	assets  map[string]asset
}

// Options are what loading needs besides the text.
type Options struct {
	// Defaults holds each known simulation's default scenario, by name. If there
	// is only one, a scenario need not name it.
	Defaults map[string]string
	// Set holds overrides of the form PATH=VALUE, applied in order.
	Set []string
}

var coreKeys = []string{"simulation", "seed", "tick_rate", "world"}

// Load reads the scenario in a file, or returns the default one if source names a simulation.
func Load(source string, o Options) (*Scenario, error) {
	if _, ok := o.Defaults[source]; ok {
		root := &value{Kind: Mapping, Source: defaultsSource(source), Default: true}
		root.put("simulation", &value{Kind: Scalar, Text: source, Quoted: true, Source: root.Source})
		return assemble(root, ".", o)
	}
	text, err := textfile.ReadRaw(source, MaxBytes)
	if errors.Is(err, os.ErrNotExist) && !strings.ContainsAny(source, `./\`) {
		return nil, fmt.Errorf("scenario %q is neither a file nor a simulation: %s", source, suggest.Hint(source, o.names()))
	}
	if err != nil {
		return nil, fmt.Errorf("scenario: %w", err)
	}
	return Parse(source, text, o)
}

// Parse reads a scenario from text. name stands for its file: it shows in errors, and
// paths are relative to its folder. Empty text gives the defaults.
func Parse(name string, text []byte, o Options) (*Scenario, error) {
	root, err := parseDocument(name, text, false)
	if err != nil {
		return nil, err
	}
	return assemble(root, filepath.Dir(name), o)
}

func (o Options) names() []string { return slices.Collect(maps.Keys(o.Defaults)) }

func assemble(root *value, dir string, o Options) (*Scenario, error) {
	s := &Scenario{overridden: map[string]bool{}}
	var err error
	if s.dir, err = filepath.Abs(dir); err != nil {
		return nil, fmt.Errorf("scenario: %w", err)
	}
	overrides := make([]override, len(o.Set))
	for i, text := range o.Set {
		if overrides[i], err = parseOverride(text); err != nil {
			return nil, err
		}
		s.overridden[overrides[i].value.Text] = true
		if slices.Equal(overrides[i].path, []string{"simulation"}) {
			root.put("simulation", overrides[i].value)
		}
	}
	name, err := simulationOf(root, o)
	if err != nil {
		return nil, err
	}
	defaults, err := parseDefaults(name, o.Defaults[name])
	if err != nil {
		return nil, err
	}
	s.defaults = o.Defaults[name]
	if s.root, err = layOver(defaults, root); err != nil {
		return nil, err
	}
	for _, change := range overrides {
		if s.root, err = change.apply(s.root, 0); err != nil {
			return nil, err
		}
	}
	s.root.put("simulation", &value{Kind: Scalar, Text: name, Quoted: true, Source: root.Source})
	s.removed = removals(nil, defaults, defaults, s.root)
	return s, s.decodeCore()
}

func simulationOf(root *value, o Options) (string, error) {
	names := o.names()
	node := Node{value: root, at: root}.Get("simulation")
	if !node.Present() {
		if len(names) == 1 {
			return names[0], nil
		}
		for _, field := range root.Fields {
			if field.Key != "simulation" && suggest.Hint(field.Key, coreKeys) == suggest.Hint("simulation", coreKeys) {
				return "", Node{value: root}.unknownKey(field, coreKeys)
			}
		}
		slices.Sort(names)
		return "", node.Errorf("is missing; name one of %s", strings.Join(names, ", "))
	}
	var name string
	if err := node.Decode(&name); err != nil {
		return "", err
	}
	if !slices.Contains(names, name) {
		return "", node.Errorf("there is no simulation %q; %s", name, suggest.Hint(name, names))
	}
	return name, nil
}

// Root returns the whole tree. Reading it claims nothing.
func (s *Scenario) Root() Node { return Node{value: s.root, at: s.root} }

// Section claims a top-level section and returns it. It need not be present.
func (s *Scenario) Section(key string) Node {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.claimed == nil {
		s.claimed = map[string]bool{}
	}
	s.claimed[key] = true
	return s.Root().Get(key)
}

// Unclaimed returns an error for the first top-level section that nobody has asked for.
func (s *Scenario) Unclaimed() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	valid := slices.AppendSeq(slices.Clone(coreKeys), maps.Keys(s.claimed))
	for _, field := range s.root.Fields {
		if !slices.Contains(valid, field.Key) {
			return s.Root().unknownKey(field, valid)
		}
	}
	return nil
}

func (s *Scenario) decodeCore() error {
	root := s.Root()
	s.Seed, s.TickRate = 1, 30
	err := errors.Join(
		root.Get("simulation").Decode(&s.Simulation),
		root.Get("seed").Decode(&s.Seed),
		root.Get("tick_rate").Decode(&s.TickRate),
	)
	if err != nil {
		return err
	}
	if s.TickRate < MinTickRate || s.TickRate > MaxTickRate {
		return root.Get("tick_rate").Errorf("must be from %v to %v ticks a second, not %v", MinTickRate, MaxTickRate, s.TickRate)
	}
	s.World, err = decodeWorld(root.Get("world"))
	return err
}
