package shard

import (
	"fmt"
	"math"
	"reflect"
	"slices"

	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/internal/base/sealed"
	"github.com/throng-sim/throng/internal/contract"
	"github.com/throng-sim/throng/internal/scenario"
	"github.com/throng-sim/throng/shard/space"
)

// Config is what a Configure hook works with: the scenario, and the simulation as it will
// run in this one world.
type Config struct {
	// Simulation takes registrations for this world.
	*Simulation
	// Registry holds the types registered so far, and is what bundles are made with.
	Registry *ecs.Registry
	World    space.World
	Seed     uint64
	// TickRate is in ticks a second.
	TickRate float64
}

// Node is a place in the scenario, with whatever is written there:
//
//	Present() bool              whether anything is
//	Decode(&v) error            stores it in v; an unknown key is an error, an absent one leaves v alone
//	Get(key) Node               an entry of a mapping
//	Fields() []struct{Key, Value}  all entries of a mapping, in order
//	Items() []Node              the items of a list
//	Scalar() string             the text of a plain value
//	Errorf(format, ...) error   an error that starts with the file, line and key
//
// Struct fields go by their names in snake_case. A field of type Node keeps its place for later.
type Node = scenario.Node

func newConfig(name string, p *program) *Config {
	s := p.scenario
	return &Config{
		Simulation: newSimulation(definition{name: name, program: p}),
		Registry:   p.registry, World: p.space, Seed: s.Seed, TickRate: s.TickRate,
	}
}

func (c *Config) program() *program { return sealed.Open(c.Simulation).program }

// Section returns a top-level section of the scenario, such as "params" or "world".
// A section that no hook asks for is an error, so that a misspelt one is noticed.
func (c *Config) Section(key string) Node { return c.program().scenario.Section(key) }

// ReadFile returns a text file that the scenario names, as UTF-8 with plain newlines. The path is
// relative to the scenario file. The text is stored with the world, so restarts and backups need no file.
func (c *Config) ReadFile(path string) ([]byte, error) { return c.program().scenario.ReadFile(path) }

// ReadAsset returns a large file that every node has, such as a navigation map. It is in no
// checkpoint. Its hash is, and a node whose copy differs can neither join nor restore.
func (c *Config) ReadAsset(path string) ([]byte, error) { return c.program().scenario.ReadAsset(path) }

// Extension returns this world's one value of type T, which starts as zero.
// Through it, the Configure hooks of several packages share what they have compiled.
func Extension[T any](c *Config) *T {
	key := reflect.TypeFor[T]()
	if c.program().extensions[key] == nil {
		c.program().extensions[key] = new(T)
	}
	return c.program().extensions[key].(*T)
}

// Template is the fragment that says which template an entity was made from.
type Template struct{ id uint16 }

// Representation says how clients should draw an entity up to some distance from the viewer.
type Representation struct {
	Distance float64
	// Mode is "high", "low", "instanced" or "none".
	Mode string
	// Rate is in updates a second. Zero is every frame.
	Rate float64
}

// Template names a bundle, so that operators can spawn it and subscribers can select it.
// It returns the bundle to create entities from, which also has the Template fragment.
func (c *Config) Template(name string, bundle *ecs.Bundle, levels ...Representation) *ecs.Bundle {
	p := c.program()
	bundle = ecs.NewBundle(p.registry).Merge(bundle).With(Template{uint16(len(p.templates) + 1)})
	c.register(func(p *program) error {
		if p.template(name) != nil || len(p.templates) == math.MaxUint16 {
			return fmt.Errorf("template %q is registered twice, or is one more than %d", name, math.MaxUint16)
		}
		described := contract.Template{Name: name}
		for i, level := range levels {
			if !slices.Contains([]string{"high", "low", "instanced", "none"}, level.Mode) {
				return fmt.Errorf("template %q: mode %q is not high, low, instanced or none", name, level.Mode)
			}
			if !finite(level.Distance) || !finite(level.Rate) || level.Rate < 0 || i > 0 && level.Distance <= levels[i-1].Distance {
				return fmt.Errorf("template %q: distances must be finite and rise, and rates cannot be negative", name)
			}
			described.Representation = append(described.Representation, contract.Representation(level))
		}
		p.templates, p.schema.Templates = append(p.templates, bundle), append(p.schema.Templates, described)
		return checkName("template", name)
	})
	return bundle
}

// Scenery adds a layer of fixed lines, such as streets, for maps to draw beneath the entities.
func (c *Config) Scenery(name string, lines [][]space.Position) {
	layer := contract.Scenery{Name: name, Lines: make([][][2]float64, len(lines))}
	for i, line := range lines {
		for _, at := range line {
			layer.Lines[i] = append(layer.Lines[i], [2]float64{at.X, at.Y})
		}
	}
	c.register(func(p *program) error {
		p.schema.Scenery = append(p.schema.Scenery, layer)
		return checkName("scenery", name)
	})
}

func finite(v float64) bool { return !math.IsNaN(v) && !math.IsInf(v, 0) }
