package ecs

import "fmt"

// Entity is a generational handle: 24 bits of generation, 14 of birth shard and 26 of index.
// It names one entity on every shard, and never another after that entity's death.
// The zero Entity names nothing.
type Entity uint64

const (
	indexBits       = 26
	shardBits       = 14
	generationShift = indexBits + shardBits
	addressMask     = 1<<generationShift - 1
	maxGeneration   = 1<<24 - 1

	// MaxShards is the number of birth shards that an Entity can tell apart.
	MaxShards = 1 << shardBits
	// MaxEntities is the number of entities born in one world that can exist at a time.
	MaxEntities = 1 << indexBits
)

// IsZero reports whether e is the zero handle. Any other handle may still be stale: ask
// [World.Alive] or [World.State].
func (e Entity) IsZero() bool { return e == 0 }

// Shard returns the shard on which e was born, which is 0 in a standalone world.
func (e Entity) Shard() int { return int(e >> indexBits & (MaxShards - 1)) }

// Index returns e's slot on its birth shard. Slots are reused.
func (e Entity) Index() int { return int(e & (MaxEntities - 1)) }

// Generation returns how often e's slot had been used when e took it, counting from 1.
func (e Entity) Generation() int { return int(e >> generationShift) }

// String returns "shard:index.generation".
func (e Entity) String() string {
	if e == 0 {
		return "none"
	}
	return fmt.Sprintf("%d:%d.%d", e.Shard(), e.Index(), e.Generation())
}

// State is what a world knows about a handle.
type State uint8

// The states of a handle.
const (
	Absent   State = iota // zero, destroyed, or on another shard
	Reserved              // handed out, not yet built
	Alive                 // built
	Dying                 // being destroyed: still readable, but skipped by ordinary queries
)

// String returns the state's name in lower case.
func (s State) String() string {
	return enumName(int(s), "absent", "reserved", "alive", "dying")
}

func enumName(i int, names ...string) string {
	if i >= len(names) {
		return fmt.Sprintf("unknown(%d)", i)
	}
	return names[i]
}
