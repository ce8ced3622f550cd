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

// World is the shape of the world and how it is cut into shards.
type World struct {
	Size [2]float64
	Wrap bool
	// Shards counts columns and rows. A keyed world has one row.
	Shards [2]int
	Margin float64
	Keyed  bool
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

func defaultsSource(simulation string) string { return "defaults of " + simulation }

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
	defaults, err := parseDocument(defaultsSource(name), []byte(o.Defaults[name]), true)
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

func decodeWorld(node Node) (World, error) {
	spec := struct {
		Size      [2]float64
		Wrap      bool
		Shards    Node
		Margin    float64
		Partition string
	}{Size: [2]float64{1024, 1024}, Partition: "grid"}
	if err := node.Decode(&spec); err != nil {
		return World{}, err
	}
	w := World{Size: spec.Size, Wrap: spec.Wrap, Margin: spec.Margin, Keyed: spec.Partition == "keyed"}
	switch {
	case !w.Keyed && spec.Partition != "grid":
		return w, node.Get("partition").Errorf("must be grid or keyed, not %q", spec.Partition)
	case min(w.Size[0], w.Size[1]) <= 0 || max(w.Size[0], w.Size[1]) > MaxWorldSize:
		return w, node.Get("size").Errorf("width and height must be above 0 and at most %v, not %v", MaxWorldSize, w.Size)
	case w.Margin < 0:
		return w, node.Get("margin").Errorf("must not be negative")
	case w.Margin > max(w.Size[0], w.Size[1]):
		return w, node.Get("margin").Errorf("%v is more than the size of the world", w.Margin)
	}
	var err error
	w.Shards, err = decodeShards(spec.Shards, w.Keyed)
	return w, err
}

func decodeShards(node Node, keyed bool) ([2]int, error) {
	shards := [2]int{1, 1}
	var target any = &shards
	if node.Kind() == Scalar {
		if !keyed {
			return shards, node.Errorf("a grid needs [columns, rows], such as [4, 4], not %s", node.describe())
		}
		target = &shards[0]
	}
	if err := node.Decode(target); err != nil {
		return shards, err
	}
	if shards[0] < 1 || shards[1] < 1 {
		return shards, node.Errorf("a world needs at least 1 shard each way")
	}
	if shards[0] > MaxShards || shards[1] > MaxShards || shards[0]*shards[1] > MaxShards {
		return shards, node.Errorf("a world has at most %d shards", MaxShards)
	}
	if keyed {
		shards = [2]int{shards[0] * shards[1], 1}
	}
	return shards, nil
}
