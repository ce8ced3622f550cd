// Package ecsaccess has the operations on an ecs.World that only the engine may use: handoff, save and
// load, access without generics, and running code outside the pipeline.
//
// Unless it says otherwise, a method is for the world's own goroutine, between ticks.
package ecsaccess

import (
	"io"
	"log/slog"
	"sync/atomic"
	"unsafe"

	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/internal/base/sealed"
	"github.com/throng-sim/throng/internal/step/ecsaccess/hook"
)

// These types are documented in package hook.
type (
	// Chunk is a storage chunk.
	Chunk = hook.Chunk[ecs.Entity, ecs.TypeID]
	// Leaver is an entity that goes to another shard.
	Leaver = hook.Leaver[ecs.Entity]
	// Link is an ownership link whose ends are on different shards.
	Link = hook.Link[ecs.Entity]
	// Journal is what other shards must hear of.
	Journal = hook.Journal[ecs.Entity]
	// Migration says how to load a snapshot with other types.
	Migration = hook.Migration
	// Task describes a call outside the pipeline.
	Task = hook.Task
	// Author says whose changes come next.
	Author = hook.Author
)

// Store is the engine's side of an ecs.World.
type Store interface {
	Reader
	Runner
	Migrator

	// World returns the public side.
	World() *ecs.World
	// Shard returns the birth shard of the entities created here.
	Shard() int

	// Save appends all that a later tick can see. Equal states give equal bytes, whatever the order
	// of registration, and saving changes nothing. Commands must have been flushed.
	Save(dst []byte) []byte
	// SavedSize is about how many bytes Save appends.
	SavedSize() int
	// SaveTo writes the same bytes, a chunk at a time.
	SaveTo(out io.Writer) error
	// Load replaces the world's state, before or after its processors are added. With a nil migration
	// any difference in the stored types is an error. After an error the world is empty.
	Load(data []byte, migration *Migration) error
	// ConvertBundle decodes a bundle of another schema, as Load would its values. A snapshot of that schema must use all its types.
	ConvertBundle(data, snapshot []byte, migration *Migration) (*ecs.Bundle, error)

	// Mark returns the present version and starts a new one, so that all later changes are greater.
	// It changes the state: call it at fixed points, never for a subscriber's sake.
	Mark() uint64
	// Watch sets a function that is called when an ordinary processor has finished a chunk in which it
	// took write access to a fragment. Calls for different chunks may be concurrent.
	// It is left out where the processor may write again unseen. Chunk.Watched gives back the result.
	Watch(id ecs.TypeID, watcher func(Chunk) uint64)
	// WatchAuthors sets a function, or nil, that is called before the changes of each run and of each processor's
	// commands of one kind. It may use the Reader. While it is set, processors run one at a time.
	WatchAuthors(tell func(Author))
	// Identify has the world give every entity an identity, also those that Load finds without one. Call it on an empty
	// world, whose sealed registry has had RegisterIdentity. Placed reports whether an entity goes to the shard
	// that its values name. OfGhost returns the identity of an entity elsewhere, or zero, on any goroutine.
	Identify(placed func(ecs.Entity) bool, ofGhost func(ecs.Entity) uint64)
	// Twins reports whether, in this tick, a newborn has left that may have the identity of one from another
	// shard, and whether such a one has arrived and been given the next identity that was free.
	Twins() (sent, met bool)
	// SetLogger replaces the logger behind Context.Log.
	SetLogger(logger *slog.Logger)
	// Silence turns that logger off or on.
	Silence(silent bool)
}

// Reader reads a world without generics, and without changing its state. Processors may call it too.
type Reader interface {
	// Version returns the version that changes are stamped with now. A Run ends in a later version
	// than any that its processors wrote.
	Version() uint64
	// AppendChunks appends all chunks, dying ones too, in the order of iteration.
	AppendChunks(dst []Chunk) []Chunk
	// Locate returns where an alive or dying entity is stored, or a nil chunk.
	Locate(e ecs.Entity) (Chunk, int)
	// Value returns an entity's value of any kind, or nil.
	Value(e ecs.Entity, id ecs.TypeID) unsafe.Pointer
	// Resource returns a resource and the version of its last change. Not for processors.
	Resource(id ecs.TypeID) (unsafe.Pointer, uint64)
	// AppendValue appends one row's value as Save would, and AppendResource a resource. They report false for an absent or local one.
	AppendValue(dst []byte, c Chunk, id ecs.TypeID, row int) ([]byte, bool)
	AppendResource(dst []byte, id ecs.TypeID) ([]byte, bool)
	// AppendChildren appends what e directly owns on this shard.
	AppendChildren(dst []ecs.Entity, e ecs.Entity) []ecs.Entity
	// HasLinks reports whether any entity here has an owner or a child.
	HasLinks() bool
	// Check tests the storage invariants.
	Check() error
}

// Runner changes a world outside the pipeline. A panic, say in an observer, comes back as an
// *ecs.PanicError.
type Runner interface {
	// Running names a processor that is running, if any. It may be called at any time, from any goroutine.
	Running() string
	// SetTime begins a tick. It sets what observers see as the tick and delta, as Run, Exclusive and Try do too.
	SetTime(tick uint64, delta float64)
	// Exclusive runs fn as an exclusive processor, then flushes.
	Exclusive(task Task, fn func(*ecs.Context) error) error
	// Try runs fn, which may read anything and defer. If it fails, panics, or has a command for an
	// entity on another shard, it is rejected and the state is as if it had never run. Otherwise its
	// work is flushed, and err tells of a failure in that, after which the state is not to be trusted.
	Try(task Task, fn func(*ecs.Context) error) (rejected, err error)

	// Create is World.Create.
	Create(b *ecs.Bundle) (ecs.Entity, error)
	// CreateUnder is Create for an entity whose identity, if any, comes from the tick and the hash of a key.
	CreateUnder(key uint64, b *ecs.Bundle) (ecs.Entity, error)
	// Set is ecs.Set, from a packed value, which is validated.
	Set(e ecs.Entity, id ecs.TypeID, packed []byte) error
	// Remove is ecs.Remove.
	Remove(e ecs.Entity, id ecs.TypeID) error
	// Destroy is World.DestroyBatch, except that it skips entities on other shards.
	Destroy(entities ...ecs.Entity) error
}

// Migrator moves entities between shards, and keeps the birth shard's directory.
type Migrator interface {
	// Export appends each leaver with all of its state to the mail for its shard, and removes it without observers.
	// Mail is asked each time, and told about how many bytes will follow. A native is from then on away at that
	// shard. Export panics if an entity is not here. The bytes are for a build with the same schema, and are not
	// migrated: keep them out of checkpoints.
	Export(leavers []Leaver, mail func(to, size int) *[]byte)
	// Import adds the entities in data, without observers. After an error the world has those before the one at fault.
	Import(data []byte) error
	// PrefetchSlot makes it faster to find an entity, or where it has gone, soon after. It changes nothing.
	PrefetchSlot(e ecs.Entity)

	// ImportResource replaces a resource with what AppendResource gave, in a build with the same schema.
	ImportResource(id ecs.TypeID, data []byte) error
	// Away returns the shard of a native that has left. Processors may call it too.
	Away(e ecs.Entity) (shard int, ok bool)
	// SetAway updates that shard, and reports whether e is away.
	SetAway(e ecs.Entity, shard int) bool
	// Free frees the slot of a native that died elsewhere, and reports whether e was away.
	Free(e ecs.Entity) bool
	// Bound has tooMany called before more than so many entities that were born here exist, and need before
	// the world's storage or a command buffer grows. Both are called on any goroutine, and may panic.
	Bound(entities uint64, tooMany func(would uint64), need func(bytes int))
	// SetElsewhere sets the test for an entity that is not here but known to be alive, for which a
	// command is an error. It is called on the world's goroutine. The default is Away.
	SetElsewhere(known func(ecs.Entity) bool)

	// TakeJournal moves the journal into j, and reuses j's slices for the next one.
	// Only a world from New keeps one.
	TakeJournal(j *Journal)
	// DestroyChild destroys an orphan, if it is here and still has that owner.
	DestroyChild(link Link) error
	// Unlink takes a child off its owner's list, if the owner is here.
	Unlink(link Link)
}

// private has the operations that need no world. It has no state, so any registry's will do.
var private = sealed.Open(new(ecs.Registry))

// New returns an empty world whose entities are born on a shard, which must be below ecs.MaxShards.
func New(config ecs.Config, shard int) Store {
	w := *sealed.Open(ecs.NewWorld(config))
	w.Adopt(shard)
	return w
}

// Of returns the engine's side of any world.
func Of(w *ecs.World) Store { return *sealed.Open(w) }

// Type is a registered type with its layout.
type Type struct {
	ecs.TypeInfo
	hook.Type
}

// Types returns a registry's types, indexed by ID.
func Types(r *ecs.Registry) []Type {
	var types []Type
	for _, info := range r.Types() {
		types = append(types, Type{info, private.Describe(r, info.ID)})
	}
	return types
}

// WithPacked returns b with one more value, from its packed form, which is validated.
func WithPacked(b *ecs.Bundle, id ecs.TypeID, packed []byte) (*ecs.Bundle, error) {
	return private.WithPacked(b, id, packed)
}

// EncodeBundle appends a bundle, for a build with the same schema. Local values are left out, and
// come back as zero.
func EncodeBundle(dst []byte, b *ecs.Bundle) []byte { return private.EncodeBundle(dst, b) }

// DecodeBundle reads the first bundle in data, and returns the rest.
func DecodeBundle(r *ecs.Registry, data []byte) (b *ecs.Bundle, rest []byte, err error) {
	return private.DecodeBundle(r, data)
}

// TaskID returns a number that no other task of this world has in this tick, whatever the number of
// workers: the run of a processor, from 1, in the high 32 bits, and the task within it in the low.
// A processor becomes a new task after each parallel loop. All of World.Context is task 0.
func TaskID(ctx *ecs.Context) uint64 { return private.TaskID(ctx) }

// IdentityName is that of the fragment which holds an entity's identity, as 8 bytes.
const IdentityName = "throng.identity"

// RegisterIdentity adds that fragment to a registry.
func RegisterIdentity(r *ecs.Registry) error { return private.RegisterIdentity(r, IdentityName) }

// Rank returns the identity of an entity on this shard, or else the rank of the running Task, or else zero.
// It is below 1<<63. The world must have identities.
func Rank(ctx *ecs.Context, e ecs.Entity) uint64 { return private.Rank(ctx, e) }

// HashBundle returns a hash of a bundle's values that leaves out handles and timers. The world must have identities.
func HashBundle(w *ecs.World, b *ecs.Bundle) uint64 { return private.HashBundle(w, b) }

// Prefetch makes finding entities through a query faster. Give each first among the later ones, and then
// among the sooner. It changes nothing.
func Prefetch(q *ecs.Query, sooner, later []ecs.Entity) { private.Prefetch(q, sooner, later) }

// Key attaches a package's own state to worlds. Make one for each purpose, as a package variable.
type Key[T any] struct{ index int }

var keys atomic.Int32

// NewKey returns a new key.
func NewKey[T any]() Key[T] { return Key[T]{int(keys.Add(1)) - 1} }

// Set attaches a value to w. It must not be called during processing.
func (k Key[T]) Set(w *ecs.World, value *T) {
	attached := private.Attached(w)
	for len(*attached) <= k.index {
		*attached = append(*attached, nil)
	}
	(*attached)[k.index] = value
}

// Get returns the value attached to w, or nil. Processors reach w by p.World() or ctx.World().
func (k Key[T]) Get(w *ecs.World) *T {
	if attached := *private.Attached(w); k.index < len(attached) {
		value, _ := attached[k.index].(*T)
		return value
	}
	return nil
}
