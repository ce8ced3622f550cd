package shard

import (
	"fmt"
	"reflect"
	"slices"
	"unsafe"

	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/internal/contract"
	"github.com/throng-sim/throng/internal/packed"
)

// Option changes how a type is registered. One that does not apply to the type is an error.
type Option struct {
	name  string
	apply func(*options)
}

type options struct {
	kind                ecs.Kind
	storage             []ecs.Option
	replicated, visible bool
	audience            contract.Audience
	precision           float64
	notInherited        bool
	migrationRule
}

// migrationRule says where a type's stored values come from after a schema change.
type migrationRule struct {
	was string
	// migrate packs the new value for the JSON of an old one.
	migrate     func(old []byte, to *packed.Type) ([]byte, error)
	migrateType reflect.Type
}

// Replicated lets subscribers see a fragment, tag or global. Nothing else reaches them.
func Replicated() Option { return Option{"Replicated", func(o *options) { o.replicated = true }} }

// Precision replicates a fragment, and lets the compact encoding round its floats to this step.
// A field's own `throng:",precision=0.1"` tag wins.
func Precision(step float64) Option {
	return Option{"Precision", func(o *options) { o.replicated, o.precision = true, step }}
}

// Only replicates a fragment or tag, but hides it from the players outside an audience.
func Only(audience Audience) Option {
	return Option{"Only", func(o *options) { o.replicated, o.audience = true, contract.Audience(audience) }}
}

// Visible lets neighbour queries read a fragment or tag. An entity with a position and
// anything visible is copied, as a ghost, to the shards whose margin covers it.
func Visible() Option { return Option{"Visible", func(o *options) { o.visible = true }} }

// Stored picks another kind of storage, such as ecs.KindSparse or ecs.KindConstShared,
// and takes options such as ecs.WithCodec.
func Stored(kind ecs.Kind, storage ...ecs.Option) Option {
	return Option{"Stored", func(o *options) { o.kind, o.storage = kind, storage }}
}

// NotInherited has a resource start as zero on a shard that a revision adds, and not as a copy of shard 0's.
// It is for what a shard keeps about its own entities.
func NotInherited() Option { return Option{"NotInherited", func(o *options) { o.notInherited = true }} }

// Was gives the name that the type had in an earlier build, so that its stored values are kept.
func Was(name string) Option { return Option{"Was", func(o *options) { o.was = name }} }

// Migrate converts stored values whose fields differ from T's, in place of the conversion
// by field name. The function gets the old value as JSON, and must always give the same result for it.
func Migrate[T any](convert func(old []byte) (T, error)) Option {
	return Option{"Migrate", func(o *options) {
		o.migrateType = reflect.TypeFor[T]()
		o.migrate = func(old []byte, to *packed.Type) ([]byte, error) {
			v, err := convert(old)
			// SAFETY: gather has checked that to is the layout of T.
			return to.Pack(nil, unsafe.Pointer(&v)), err
		}
	}}
}

// gather checks a name and applies the options for type T. Was and Migrate are always allowed.
func gather[T any](o *options, noun, name string, given []Option, allowed ...string) error {
	for _, option := range given {
		if option.name != "Was" && option.name != "Migrate" && !slices.Contains(allowed, option.name) {
			return fmt.Errorf("%s %q cannot take the option %s", noun, name, option.name)
		}
		option.apply(o)
	}
	if o.migrate != nil && o.migrateType != reflect.TypeFor[T]() {
		return fmt.Errorf("%s %q: its Migrate returns %s, not %s", noun, name, o.migrateType, reflect.TypeFor[T]())
	}
	if o.precision < 0 || !finite(o.precision) {
		return fmt.Errorf("%s %q: a precision of %v is not a positive number", noun, name, o.precision)
	}
	return checkName(noun, name)
}
