package traits

import (
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/gameplay/internal/conf"
	"github.com/throng-sim/throng/shard"
)

// Definition describes a template in Go.
type Definition struct {
	// Extends names a template to start from. Its traits are replaced by those of the same type.
	Extends string
	Traits  []Trait
	// Fragments are added after the traits, and replace their values.
	Fragments      []any
	Representation []shard.Representation
}

// Template is a named bundle, which is compiled after the Configure hooks.
type Template struct {
	name    string
	defined Definition
	// written holds the scenario's part, and at is its place.
	written struct{ Extends, Traits, Fragments, Representation shard.Node }
	at      shard.Node

	traits    []placedTrait
	fragments []func(*Builder) error
	levels    []shard.Representation
	resolved  bool
	bundle    *ecs.Bundle
}

// placedTrait is a trait with the place where it was last written.
type placedTrait struct {
	Trait
	at shard.Node
}

// Bundle returns what to create entities from. It is ready in set-up hooks, processors, and any
// Configure hook that another has added after [Install].
func (t *Template) Bundle() *ecs.Bundle {
	if t.bundle == nil {
		panic(fmt.Sprintf("traits: template %q is not compiled yet: call Install, and ask for the bundle where it is used", t.name))
	}
	return t.bundle
}

// Define adds a template. One of the same name in the scenario is laid over it.
func Define(c *shard.Config, name string, d Definition) *Template {
	all := shard.Extension[catalog](c)
	if all.compiled {
		panic(fmt.Sprintf("traits: template %q comes too late: define it in a Configure hook of the simulation itself", name))
	}
	t := all.entry(name)
	t.defined = d
	return t
}

// Use returns the template of a name. If none is defined by the end, the world does not start.
func Use(c *shard.Config, name string) (*Template, error) {
	all := shard.Extension[catalog](c)
	if t := all.templates[name]; t != nil {
		return t, nil
	}
	if all.compiled {
		return nil, conf.Unknown("template", name, all.templates)
	}
	all.used = append(all.used, &Template{name: name})
	return all.used[len(all.used)-1], nil
}

func (all *catalog) entry(name string) *Template {
	if all.templates[name] == nil {
		t := &Template{name: name}
		conf.Set(&all.templates, "template", name, t)
		all.order = append(all.order, t)
	}
	return all.templates[name]
}

var validName = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9_.-]{0,63}$`)

func (all *catalog) read(section shard.Node) error {
	entries, err := conf.Entries(section)
	for _, e := range entries {
		if !validName.MatchString(e.Key) {
			return e.Value.Errorf("a name is a letter and up to 63 more letters, digits or _ . -")
		}
		t := all.entry(e.Key)
		t.at = e.Value
		if err := e.Value.Decode(&t.written); err != nil {
			return err
		}
	}
	return err
}

func (all *catalog) compile(c *shard.Config) error {
	for _, hook := range all.prepare {
		if err := hook(c); err != nil {
			return err
		}
	}
	all.compiled = true
	for _, t := range all.order {
		if err := all.resolve(t, nil); err != nil {
			return err
		}
		if err := t.build(c); err != nil {
			return err
		}
	}
	for _, t := range all.used {
		if all.templates[t.name] == nil {
			return c.Section("templates").Errorf("the simulation uses a template that is missing: %w", conf.Unknown("template", t.name, all.templates))
		}
		t.bundle = all.templates[t.name].bundle
	}
	return nil
}

// placeError places an error in the scenario, or else names the template.
func (t *Template) placeError(at shard.Node, err error) error {
	if !t.at.Present() {
		return fmt.Errorf("template %q: %w", t.name, at.Errorf("%w", err))
	}
	if at == (shard.Node{}) {
		at = t.at
	}
	return at.Errorf("%w", err)
}

// resolve works out a template's traits and fragments: its parent's, then those from Go, then the scenario's.
func (all *catalog) resolve(t *Template, path []string) error {
	if t.resolved {
		return nil
	}
	if err := all.inherit(t, append(path, t.name)); err != nil {
		return err
	}
	for _, trait := range t.defined.Traits {
		t.put(placedTrait{Trait: trait})
	}
	if err := all.readTraits(t); err != nil {
		return err
	}
	t.fragments = append(t.fragments, func(b *Builder) error { b.Add(t.defined.Fragments...); return nil }, t.readFragments)
	if t.defined.Representation != nil {
		t.levels = t.defined.Representation
	}
	t.resolved = true
	return t.readRepresentation()
}

func (all *catalog) inherit(t *Template, path []string) error {
	name := t.defined.Extends
	if err := t.written.Extends.Decode(&name); err != nil || name == "" {
		return err
	}
	parent := all.templates[name]
	if parent == nil {
		return t.placeError(t.written.Extends, conf.Unknown("template", name, all.templates))
	}
	if i := slices.Index(path, name); i >= 0 {
		return t.placeError(t.written.Extends, fmt.Errorf("templates extend each other in a cycle: %s -> %s", strings.Join(path[i:], " -> "), name))
	}
	if err := all.resolve(parent, path); err != nil {
		return err
	}
	t.traits, t.fragments, t.levels = slices.Clone(parent.traits), slices.Clone(parent.fragments), parent.levels
	return nil
}

func (t *Template) indexOf(like Trait) int {
	return slices.IndexFunc(t.traits, func(p placedTrait) bool { return reflect.TypeOf(p.Trait) == reflect.TypeOf(like) })
}

func (t *Template) put(p placedTrait) {
	if i := t.indexOf(p.Trait); i >= 0 {
		t.traits[i] = p
	} else {
		t.traits = append(t.traits, p)
	}
}

func (all *catalog) readTraits(t *Template) error {
	entries, err := conf.Entries(t.written.Traits)
	for _, e := range entries {
		start, ok := all.traits[e.Key]
		if !ok {
			return e.Value.Errorf("%w", conf.Unknown("trait", e.Key, all.traits))
		}
		if i := t.indexOf(start); i >= 0 {
			start = t.traits[i].Trait
		}
		trait, err := decodeOver(start, e.Value)
		if err != nil {
			return err
		}
		t.put(placedTrait{trait.(Trait), e.Value})
	}
	return err
}

func (t *Template) readFragments(b *Builder) error {
	entries, err := conf.Entries(t.written.Fragments)
	for _, e := range entries {
		info, known := b.Config.Registry.Lookup(e.Key)
		if !known || !b.bundle.Has(info.ID) {
			if b.bundle, err = b.bundle.WithJSON(e.Key, nil); err != nil {
				return e.Value.Errorf("%w", err)
			}
		}
		value, err := decodeOver(b.bundle.Value(info.ID), e.Value)
		if err != nil {
			return err
		}
		b.Add(value)
	}
	return err
}

func (t *Template) readRepresentation() error {
	if err := t.written.Representation.Decode(&t.levels); err != nil {
		return err
	}
	for i, item := range t.written.Representation.Items() {
		switch level := t.levels[i]; {
		case !slices.Contains([]string{"high", "low", "instanced", "none"}, level.Mode):
			return item.Get("mode").Errorf("must be high, low, instanced or none")
		case level.Rate < 0:
			return item.Get("rate").Errorf("cannot be negative")
		case i > 0 && level.Distance <= t.levels[i-1].Distance:
			return item.Get("distance").Errorf("must be above that of the entry before")
		}
	}
	return nil
}

// decodeOver returns a copy of a value, changed by what the scenario says.
func decodeOver(start any, n shard.Node) (any, error) {
	copied := reflect.New(reflect.TypeOf(start))
	copied.Elem().Set(reflect.ValueOf(start))
	err := n.Decode(copied.Interface())
	return copied.Elem().Interface(), err
}

func (t *Template) build(c *shard.Config) error {
	b := &Builder{Config: c, bundle: ecs.NewBundle(c.Registry, Serial{})}
	for _, trait := range t.traits {
		b.at = trait.at
		if err := trait.Apply(b); err != nil {
			return t.placeError(trait.at, err)
		}
	}
	for _, add := range t.fragments {
		if err := add(b); err != nil {
			return err
		}
	}
	for _, check := range b.checks {
		if err := check.run(b.bundle); err != nil {
			return t.placeError(check.at, err)
		}
	}
	t.bundle = c.Template(t.name, b.bundle, t.levels...)
	return nil
}
