package contract

import "errors"

// View reads one shard between two ticks. It never changes the state. All that it
// returns is valid during the visit only, and must not be written to.
//
// An entity is the uint64 of its handle. An element is an index into Schema.Elements.
// A payload is a value in packed form.
type View interface {
	Shard() int
	// Version is the shard's change counter. A column whose version is above an earlier
	// reading has been written to, or has gained, lost or reordered rows, since then.
	Version() uint64
	// Chunks calls fn for each chunk with entities. The Chunk is reused between calls.
	Chunks(fn func(*Chunk))
	// Read appends the payload of any plain element of an entity on this shard, sparse ones too.
	Read(dst []byte, entity uint64, element int) (out []byte, ok bool)
	// Holds reports whether an entity lives on this shard.
	Holds(entity uint64) bool
	// Destroyed lists the entities that ended on this shard in this tick.
	Destroyed() []uint64
	// HandedOff lists the entities that left for another shard in this tick.
	HandedOff() []uint64
	// Home returns the home shard of a key. All shards agree.
	Home(key string) int
	// Resolve returns the entity under a key, wherever it lives. Only the key's home shard knows it.
	Resolve(key string) (entity uint64, ok bool)
	// Events lists what this shard emitted in this tick, in order.
	Events() []Event
	// Players lists the open sessions whose entities are on this shard.
	Players() []Player
	// Departures lists the sessions that this shard ended in this tick.
	Departures() []Departure
	// Refusals lists the reasons that this shard has given players in this tick, each player's in order.
	Refusals() []Refusal
	// Outbox lists this shard's unacknowledged records, oldest first.
	Outbox() []Record
	// DroppedRecords counts the records that its full outbox has ever dropped.
	DroppedRecords() uint64
	// Global appends the payload of a global, by its index in Schema.Globals. All shards agree.
	Global(dst []byte, global int) []byte
}

// Chunk is a run of entities with the same elements.
type Chunk struct {
	// ID names the chunk for as long as it has entities.
	ID       uint64
	Entities []uint64
	// Positions, Templates and Access are nil if the entities have no such fragment.
	Positions [][3]float64
	// Templates count from 1 in Schema.Templates; 0 is none.
	Templates []uint16
	Access    []Access
	// Rooms is nil too if the world is neither keyed nor has rooms.
	Rooms []Room
	// Version is the highest of all its columns, replicated or not.
	Version uint64
	// Columns holds the replicated elements, in schema order. Sparse ones are only in View.Read.
	Columns []Column
}

// Room is the key of a room, as it lies in memory. The zero Room is none.
type Room [2]uint64

// OpenWorld is the room of an event that is for nobody in a room, and has neither an entity nor a place to say so.
var OpenWorld = Room{1<<64 - 1, 1<<64 - 1}

// Column is one element of a chunk.
type Column struct {
	Element int
	// Data holds the values as they lie in memory (see packed.Type), Stride bytes apart.
	// Stride is 0 if all rows share one value. A tag has no data.
	Data    []byte
	Stride  int
	Version uint64
}

// Audience says which players may see something. Backends and operators see everything that is replicated.
type Audience uint8

// The audiences.
const (
	Everyone Audience = iota
	// Controller is the player who controls the entity, or who controls its Access.Controller.
	Controller
	// Group is the controller, and the players who are in the entity's Access.Group, if that is not zero.
	Group
)

// Access says whose an entity is, and which players may see it at all.
type Access struct {
	Controller uint64
	Group      uint32
	Audience   Audience
}

// Event is something that a shard tells subscribers.
type Event struct {
	// Type is an index into Schema.Events.
	Type int
	// Entity is what the event is about, and it goes to those who see that entity, or saw it
	// in the tick before. If Entity is zero, it goes to those whose area holds Position, or,
	// without a position, to all.
	Entity      uint64
	HasPosition bool
	Position    [3]float64
	// If Player is not zero, the only player who gets the event is the one who controls that
	// entity. If Group is not zero, the only players are those of that group.
	Player uint64
	Group  uint32
	// If Room is not zero, the only players are those who look into that room.
	Room    Room
	Payload []byte
}

// Player is an open session.
type Player struct {
	Key                 string
	Entity              uint64
	Session, Connection uint64
	// Policy counts from 1 in Schema.Policies. With 0, the player sees nothing.
	Policy int
	// Follow is the entity at the centre of the player's view.
	Follow uint64
	Group  uint32
	// Groups are those besides.
	Groups [MaxGroups]uint32
	// Applied is the sequence of the last input whose effect is in this state, and
	// Received that of the last one that was applied, buffered or dropped.
	Applied, Received uint64
}

// MaxGroups is how many groups a player can be in besides its first.
const MaxGroups = 8

// Refusal is why a player's input was turned down, in words that are meant for the player.
type Refusal struct {
	Key               string
	Session, Sequence uint64
	Reason            string
}

// ErrPlayerGone is why a join that may only resume is rejected.
var ErrPlayerGone = errors.New("the player's entity is gone")

// Departure is the end of a session.
type Departure struct {
	Key     string
	Session uint64
	// Reason is "left", "kicked", "replaced", "timeout" or "destroyed".
	Reason string
}

// Record is an entry of the outbox. Records are ordered by (Tick, shard, Sequence).
type Record struct {
	Tick     uint64
	Sequence uint32
	// Type is an index into Schema.Records.
	Type    int
	Payload []byte
}
