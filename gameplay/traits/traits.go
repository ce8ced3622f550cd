// Package traits builds templates from traits.
//
// A trait is a struct of parameters that adds fragments and shared values to a template, and
// checks it. Templates come from the scenario's "templates" section or from [Define], and can
// extend each other. All are compiled to bundles before the first tick, after every Configure
// hook of the simulation has run.
package traits

import (
	"fmt"
	"reflect"

	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/gameplay/internal/conf"
	"github.com/throng-sim/throng/shard"
)

// Trait is a part of a template. A template has at most one trait of each Go type.
type Trait interface {
	// Apply adds to the template, or says what is wrong with the trait's parameters.
	Apply(*Builder) error
}

// Serial is a number that tells an entity from all others. Unlike its handle, it does not depend
// on how the world is cut into shards. Every template has one, which spawners fill in.
type Serial struct{ Number uint64 }

// Or returns the number, or the handle of an entity that was given none.
func (s Serial) Or(e ecs.Entity) uint64 {
	if s.Number == 0 {
		return uint64(e)
	}
	return s.Number
}

// OrIdentity is like Or, but falls back on [ecs.Context.Identity], which with world.identity does not depend on the shards either.
func (s Serial) OrIdentity(ctx *ecs.Context, e ecs.Entity) uint64 {
	if s.Number == 0 {
		return ctx.Identity(e)
	}
	return s.Number
}

// catalog is a world's traits and templates.
type catalog struct {
	install   conf.Once
	traits    map[string]Trait
	templates map[string]*Template
	order     []*Template
	used      []*Template
	prepare   []func(*shard.Config) error
	compiled  bool
}

// Install reads the scenario's "templates" section. Calling it again does nothing.
func Install(c *shard.Config) error {
	all := shard.Extension[catalog](c)
	return all.install.Do(func() error {
		shard.Fragment[Serial](c.Simulation, "traits.serial")
		c.Configure(all.compile)
		return all.read(c.Section("templates"))
	})
}

// Register lets scenarios use a trait by a name. What they write is decoded over the defaults.
func Register(c *shard.Config, name string, defaults Trait) {
	conf.Set(&shard.Extension[catalog](c).traits, "trait", name, defaults)
}

// Prepare adds a hook that runs after the simulation's Configure hooks and before any trait is
// applied. It is where a package compiles what its traits refer to.
func Prepare(c *shard.Config, hook func(*shard.Config) error) {
	all := shard.Extension[catalog](c)
	all.prepare = append(all.prepare, hook)
}

// Builder is a template that is being compiled.
type Builder struct {
	// Config is the world that the template is for.
	Config *shard.Config

	bundle *ecs.Bundle
	checks []check
	at     shard.Node
}

// check is a test of a finished template, with the place in the scenario that its error names.
type check struct {
	run func(*ecs.Bundle) error
	at  shard.Node
}

// Add adds fragments, tags and shared values, which replace those of the same type.
func (b *Builder) Add(values ...any) { b.bundle = b.bundle.With(values...) }

// Check has fn look at the finished template, so the order of traits does not matter to it.
func (b *Builder) Check(fn func(*ecs.Bundle) error) { b.checks = append(b.checks, check{fn, b.at}) }

// Require makes it an error if the finished template has no T.
func Require[T any](b *Builder) {
	b.Check(func(bundle *ecs.Bundle) error {
		info, registered := ecs.TypeOf[T](b.Config.Registry)
		if !registered {
			return fmt.Errorf("needs the type %s, which is not registered", reflect.TypeFor[T]())
		}
		if !bundle.Has(info.ID) {
			return fmt.Errorf("needs the fragment %q, which nothing in the template adds", info.Name)
		}
		return nil
	})
}
