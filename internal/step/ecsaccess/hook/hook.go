// Package hook has the types that packages ecs and ecsaccess both name. It imports neither, so they
// take the entity type as a parameter. Other packages use the aliases in ecsaccess.
package hook

import (
	"unsafe"

	"github.com/throng-sim/throng/internal/packed"
)

// Chunk is a storage chunk, with types given by ID. Reading it never changes the world's state.
// It is good until the next structural change.
type Chunk[E, ID any] interface {
	// Serial identifies the chunk for as long as it has rows. It is never reused in a World value,
	// and is not saved: Load gives every chunk a new one.
	Serial() uint64
	// Entities returns the rows' entities, which must not be changed.
	Entities() []E
	// Dying reports whether the entities are being destroyed.
	Dying() bool
	// Has reports whether all rows have a type or, for a sparse one, whether any has.
	Has(id ID) bool
	// Column returns the first of a fragment's values, or the one value of a shared or chunk
	// fragment. It is nil if the type is absent or sparse.
	Column(id ID) unsafe.Pointer
	// Value returns one row's value of any kind, or nil. For a tag it is some other pointer.
	Value(id ID, row int) unsafe.Pointer
	// Changed returns the version at which a type last changed here, or a row came or went.
	// Adding and removing a sparse element count.
	Changed(id ID) uint64
	// Watched returns the watcher's last answer for this chunk, and whether it still holds: no row
	// has come or gone since, and the watched type was not written. It is not saved, so it may spare
	// the host work but must not change a result.
	Watched() (note uint64, current bool)
	// Prefetch starts loading a row into the cache.
	Prefetch(row int)
}

// Leaver is an entity that goes to another shard.
type Leaver[E any] struct {
	Entity E
	To     int
}

// Link is an ownership link whose ends are on different shards.
type Link[E any] struct{ Owner, Child E }

// Journal is what has happened in a world that other shards must hear of, in order.
type Journal[E any] struct {
	Destroyed []E       // natives and immigrants that were erased here
	Orphans   []Link[E] // the owner was erased here: call DestroyChild where the child is
	Unlink    []Link[E] // the child left its owner here: call Unlink where the owner is
}

// Migration says how to load a snapshot whose types differ from the registry's.
// A stored type that is not registered is dropped.
type Migration struct {
	// Renamed maps stored names to present ones.
	Renamed map[string]string
	// Convert is asked about each plain type, by its present name. If it is nil or returns a nil
	// converter, packed.Convert handles a changed layout.
	Convert func(name string, from, to *packed.Type) (packed.Converter, error)
}

// Task describes a call outside the pipeline.
type Task struct {
	Name  string // stands for a processor's name, in errors and random streams
	Tick  uint64
	Delta float64
	Salt  uint64 // tells apart the random streams of calls with one name in one tick
	// Rank, unless zero, says that the call is made once for the whole world, with the same salt on any grid.
	// In a world with identities its newborns are then numbered in order, and it is the rank of its signals without a sender.
	Rank uint64
}

// Type is what the host may know about a type beyond ecs.TypeInfo.
type Type struct {
	Layout *packed.Type // nil if the type has a codec or is local
}

// Author says whose changes come next.
type Author struct {
	// Name is that of a processor or observer. It is empty for the engine, and for a Task.
	Name string
	Pass int
	// Deferred is the kind of its commands that a flush applies, or empty for its run.
	Deferred string
	// Destroyers names who has asked for each entity of a batch that is destroyed.
	Destroyers map[uint64]string
}
