package ecs

import (
	"cmp"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/throng-sim/throng/internal/base/flatmap"
	"github.com/throng-sim/throng/internal/base/sealed"
	"github.com/throng-sim/throng/internal/packed"
)

// Kind says how the values of a type are stored.
type Kind uint8

// The kinds of element.
const (
	KindFragment    Kind = iota // a value per entity, in a column of its chunk
	KindTag                     // no data; part of the archetype
	KindShared                  // one mutable value for the entities that were given an equal one
	KindConstShared             // immutable; equal values are stored once
	KindChunk                   // one value per chunk
	KindSparse                  // a value per entity, in a pool outside the archetype
	KindSparseTag               // no data; outside the archetype
	KindResource                // one value per world
)

// String returns the kind as it is written in messages.
func (k Kind) String() string {
	return enumName(int(k), "fragment", "tag", "shared fragment", "const shared fragment",
		"chunk fragment", "sparse fragment", "sparse tag", "resource")
}

func (k Kind) tag() bool    { return k == KindTag || k == KindSparseTag }
func (k Kind) shared() bool { return k == KindShared || k == KindConstShared }
func (k Kind) sparse() bool { return k == KindSparse || k == KindSparseTag }

// TypeID numbers the types of one [Registry] from 0, in the order of registration.
type TypeID int32

// TypeInfo describes a registered type.
type TypeInfo struct {
	ID     TypeID
	Name   string
	Kind   Kind
	GoType reflect.Type
}

// Registry gives each element type a stable name and a kind. Any number of worlds can share one,
// and it is safe for concurrent use.
//
// Until it is sealed, a type that is used without being registered is registered on the spot,
// under its Go name: as a tag if it has no data, and otherwise as a fragment or a resource.
type Registry struct {
	sealedFunctions //nolint:unused // The linter does not follow sealed.Open.

	index atomic.Pointer[typeIndex] // replaced, never changed, so that reading takes no lock

	mu     sync.Mutex
	sealed bool
	shapes map[string]*shape
	empty  *Bundle
}

type typeIndex struct {
	types  []*elementType
	byGo   flatmap.Map[*elementType]
	byCode flatmap.Map[*elementType]
}

// NewRegistry returns an empty registry.
func NewRegistry() *Registry {
	r := &Registry{shapes: map[string]*shape{}}
	*sealed.Open(r) = hostFunctions{}
	r.index.Store(&typeIndex{})
	r.empty = &Bundle{registry: r, shape: r.shapeOf(nil, false)}
	return r
}

// Register adds T to a registry. Names are what checkpoints and clients know a type by.
//
// T must be plain data: numbers, bools, entities, [Text], [List], and arrays and structs of those.
// Otherwise the error names the field at fault; [WithCodec] and [Local] opt out of the rule.
func Register[T any](r *Registry, name string, kind Kind, options ...Option) (TypeID, error) {
	t := &elementType{TypeInfo: TypeInfo{Name: name, Kind: kind, GoType: reflect.TypeFor[T]()}}
	for _, option := range options {
		if option.apply == nil || (option.goType != nil && option.goType != t.GoType) {
			return 0, misuse("cannot register %q: an option is not for type %s", name, t.GoType)
		}
		option.apply(t)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if err := r.add(t); err != nil {
		return 0, misuse("cannot register %q: %w", name, err)
	}
	return t.ID, nil
}

// MustRegister is like [Register], but panics if it fails.
func MustRegister[T any](r *Registry, name string, kind Kind, options ...Option) TypeID {
	id, err := Register[T](r, name, kind, options...)
	if err != nil {
		panic(err)
	}
	return id
}

// Seal ends registration. From then on, using a type that is not registered panics.
func (r *Registry) Seal() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.sealed = true
}

// Types returns all registered types, indexed by ID.
func (r *Registry) Types() []TypeInfo { return infos(r.index.Load().types) }

// Lookup returns the type with the given name.
func (r *Registry) Lookup(name string) (TypeInfo, bool) {
	if t := r.named(name); t != nil {
		return t.TypeInfo, true
	}
	return TypeInfo{}, false
}

// TypeOf returns how T is registered, and false if it is not.
func TypeOf[T any](r *Registry) (TypeInfo, bool) {
	if t := r.find(reflect.TypeFor[T]()); t != nil {
		return t.TypeInfo, true
	}
	return TypeInfo{}, false
}

func infos(types []*elementType) []TypeInfo {
	out := make([]TypeInfo, len(types))
	for i, t := range types {
		out[i] = t.TypeInfo
	}
	return out
}

func (r *Registry) add(t *elementType) error {
	t.code = codeOf(t.Name)
	switch sameGo, sameCode := r.find(t.GoType), r.coded(t.code); {
	case r.sealed:
		return fmt.Errorf("the registry is sealed: register %s before the world starts", t.GoType)
	case t.Name == "" || t.Kind > KindResource:
		return fmt.Errorf("type %s needs a name and a valid kind", t.GoType)
	case sameGo != nil:
		return fmt.Errorf("type %s is already registered as %q", t.GoType, sameGo.Name)
	case sameCode != nil && sameCode.Name == t.Name:
		return fmt.Errorf("the name is taken by type %s", sameCode.GoType)
	case sameCode != nil:
		return fmt.Errorf("the name has the same hash as %q: rename one of them", sameCode.Name)
	}
	if err := t.describe(); err != nil {
		return err
	}
	old := r.index.Load()
	t.ID = TypeID(len(old.types))
	t.only = r.bundleLocked([]value{{typ: t, ptr: t.allocate(1)}})

	next := &typeIndex{types: append(slices.Clip(old.types), t), byGo: old.byGo.Clone(), byCode: old.byCode.Clone()}
	next.byGo.Put(typeKey(t.GoType), t)
	next.byCode.Put(uint64(t.code), t)
	r.index.Store(next)
	return nil
}

func (t *elementType) describe() (err error) {
	t.size = t.GoType.Size()
	switch {
	case t.Kind.tag() && (t.size > 0 || !t.plain()):
		return fmt.Errorf("a %s has no data, but %s does: make it an empty struct, or a fragment", t.Kind, t.GoType)
	case t.local && (t.codec != nil || t.Kind.shared() || t.Kind == KindChunk):
		return fmt.Errorf("only a fragment, sparse fragment or resource without a codec can be local")
	case t.concurrent && t.Kind != KindShared && t.Kind != KindResource:
		return fmt.Errorf("only a shared fragment or a resource can be concurrent")
	case t.codec != nil && (t.codec.append == nil || t.codec.decode == nil):
		return fmt.Errorf("its codec needs both Append and Decode")
	case !t.plain():
		return nil
	}
	if t.layout, err = packed.Of(t.GoType); err != nil {
		return fmt.Errorf("%w; or give the type a codec, or make it local", err)
	}
	t.schema, err = json.Marshal(t.layout)
	return err
}

// codeOf returns the number that stands for a type between shards. It comes from the name, so
// builds that register in another order still agree.
func codeOf(name string) uint32 { return max(1, uint32(mix(hashName(name)))) }

// typeKey returns the address of a type's descriptor, which is unique and never moves.
func typeKey(rt reflect.Type) uint64 {
	// SAFETY: an interface is two words, and the second is the *rtype inside.
	return uint64(uintptr((*[2]unsafe.Pointer)(unsafe.Pointer(&rt))[1]))
}

func (r *Registry) find(rt reflect.Type) *elementType {
	if t := r.index.Load().byGo.Find(typeKey(rt)); t != nil {
		return *t
	}
	return nil
}

func (r *Registry) coded(code uint32) *elementType {
	if t := r.index.Load().byCode.Find(uint64(code)); t != nil {
		return *t
	}
	return nil
}

func (r *Registry) named(name string) *elementType {
	if t := r.coded(codeOf(name)); t != nil && t.Name == name {
		return t
	}
	return nil
}

// element returns a type that entities can have.
func (r *Registry) element(rt reflect.Type) *elementType {
	t := r.find(rt)
	if t == nil {
		t = r.firstUse(rt, KindFragment)
	}
	if t.Kind == KindResource {
		panic(misuse("%s belongs to the world, not to an entity: use ReadResource, WriteResource or SetResource", t))
	}
	return t
}

func (r *Registry) resource(rt reflect.Type) *elementType {
	t := r.find(rt)
	if t == nil {
		t = r.firstUse(rt, KindResource)
	}
	if t.Kind != KindResource {
		panic(misuse("%s is used as a resource: register a type of its own for that", t))
	}
	return t
}

func (r *Registry) firstUse(rt reflect.Type, kind Kind) *elementType {
	r.mu.Lock()
	defer r.mu.Unlock()
	if t := r.find(rt); t != nil {
		return t
	}
	if kind == KindFragment && rt.Size() == 0 {
		kind = KindTag
	}
	name := rt.String()
	for n := 2; r.coded(codeOf(name)) != nil; n++ {
		name = fmt.Sprintf("%s#%d", rt, n)
	}
	t := &elementType{TypeInfo: TypeInfo{Name: name, Kind: kind, GoType: rt}}
	if err := r.add(t); err != nil {
		panic(misuse("type %s is not registered, and %w", rt, err))
	}
	return t
}

func byName(a, b *elementType) int { return cmp.Compare(a.Name, b.Name) }
