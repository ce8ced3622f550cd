package shard

import (
	"fmt"
	"reflect"
	"slices"
	"unsafe"

	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/internal/contract"
	"github.com/throng-sim/throng/internal/packed"
	"github.com/throng-sim/throng/internal/step/ecsaccess"
	"github.com/throng-sim/throng/internal/step/signalqueue"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
	"github.com/throng-sim/throng/shard/space"
	"github.com/throng-sim/throng/signals"
)

// output is what processors produce besides commands and signals. Each task has its own,
// and they are merged into the shard's in a fixed order.
type output struct {
	events []contract.Event
	// payloads backs those of the events. When it grows, older events keep the old array alive.
	payloads []byte
	records  []contract.Record
	spawns   []*throngv1.KeyedSpawn
	globals  []partial
	// bytes is roughly the memory that all this takes.
	bytes int
}

// charge stops a task that produces output without end.
func (o *output) charge(c *clock, payload int) {
	const overhead, stride = 96, 1 << 20
	if (o.bytes+payload+overhead)/stride != o.bytes/stride {
		c.need(o.bytes + payload) // Its slices may be about to move.
	}
	o.bytes += payload + overhead
	if o.bytes > maxOutputBytes {
		panic(fmt.Errorf("shard: more than %d MiB of events, records and keyed spawns in one tick: is a loop running without end?", maxOutputBytes>>20))
	}
}

func (o *output) clear() {
	clear(o.events)
	clear(o.records)
	clear(o.spawns)
	o.events, o.payloads, o.records, o.spawns, o.bytes = o.events[:0], signalqueue.Recycle(o.payloads), o.records[:0], o.spawns[:0], 0
	for i := range o.globals {
		o.globals[i].set = false
	}
}

// outputs merges the output of a shard's tasks. It keeps the events and keyed spawns, and passes the rest on.
type outputs struct {
	tasks   *ecs.Collector[output]
	merged  output
	clock   *clock
	outbox  *outbox
	globals *globals
}

// beginTick drops the last tick's events. Spawns stay: an observer may have asked for one during the exchange.
func (o *outputs) beginTick() {
	all := &o.merged
	all.events, all.payloads, all.bytes = all.events[:0], signalqueue.Recycle(all.payloads), 0
}

// sendSpawns sends keyed spawns to their home shards.
func (o *outputs) sendSpawns(out *outgoing, homes int) {
	for _, spawn := range o.merged.spawns {
		mail := out.to(signalqueue.Key{High: spawn.KeyHigh, Low: spawn.KeyLow}.Home(homes))
		mail.Spawns = append(mail.Spawns, spawn)
	}
	o.merged.spawns = nil
}

// merge takes over what one task has produced.
func (o *outputs) merge(task *output) {
	all := &o.merged
	all.charge(o.clock, task.bytes)
	for _, event := range task.events {
		at := len(all.payloads)
		all.payloads = append(all.payloads, event.Payload...)
		event.Payload = slices.Clip(all.payloads[at:])
		all.events = append(all.events, event)
	}
	for _, record := range task.records {
		o.outbox.put(record)
	}
	all.spawns = append(all.spawns, task.spawns...)
	o.globals.add(task.globals)
	task.clear()
}

// Event registers T, which is plain data, as something that processors tell subscribers.
// Events are not part of the state: a subscriber that is not there misses them.
func Event[T any](s *Simulation, name string) {
	s.register(func(p *program) error { return addMessage[T](&p.events, name, nil) })
}

// Notice says whom an event is for. The zero Notice is for every subscriber, and a field that is
// zero limits nothing. For a value that may be zero, such as the group of a player who has none,
// use [Notice.ToGroup], [Notice.ToPlayer], [Notice.InRoom] or [Notice.About].
type Notice struct {
	// Entity limits the event to those who see that entity, or saw it in the tick before.
	Entity ecs.Entity
	// At, if there is no Entity, limits it to those whose area holds that place.
	At *space.Position
	// Player hides it from all players but the one who controls that entity.
	Player ecs.Entity
	// Group hides it from the players of other groups.
	Group uint32
	// Room hides it from the players of other rooms, and of the open world. An event with an Entity needs none.
	// With At and without a Room, it reaches that place in the open world or, in a keyed world, in every room of this shard.
	Room signals.Key
}

// nobody is a handle that no entity has, since generations count from 1.
const nobody ecs.Entity = 1

// ToGroup hides the event from the players of other groups. With zero, no player gets it.
func (n Notice) ToGroup(group uint32) Notice {
	n.Group = group
	return n.hiddenIf(group == 0)
}

// ToPlayer hides the event from all players but the one who controls an entity. With zero, no player gets it.
func (n Notice) ToPlayer(player ecs.Entity) Notice {
	hidden := player == 0 || n.Player == nobody
	n.Player = player
	return n.hiddenIf(hidden)
}

// InRoom hides the event from the players of other rooms. The zero key stands for the open world.
func (n Notice) InRoom(room signals.Key) Notice {
	n.Room = room
	if room.IsZero() {
		n.Room = openWorld
	}
	return n
}

var openWorld = signals.NameKey("throng.open_world")

// About limits the event to those who see an entity. With zero, no player gets it.
func (n Notice) About(e ecs.Entity) Notice {
	n.Entity = e
	return n.hiddenIf(e == 0)
}

func (n Notice) hiddenIf(hidden bool) Notice {
	if hidden {
		n.Player = nobody
	}
	return n
}

// Emitter is a processor's handle on a type of event.
type Emitter[T any] struct{ outlet }

// outlet is a type of message on one shard.
type outlet struct {
	outputs *outputs
	kind    int
	layout  *packed.Type
}

func (m *messages) outlet(o *outputs, payload reflect.Type) outlet {
	kind := m.Find(payload, "")
	return outlet{o, kind, m.Kinds[kind].Layout}
}

// EmitterOf returns the handle of the event of type T.
func EmitterOf[T any](scope signals.Scope) Emitter[T] {
	s := stateOf(scope)
	return Emitter[T]{s.program.events.outlet(&s.outputs, reflect.TypeFor[T]())}
}

// Emit sends an event with this tick's frames.
func (e Emitter[T]) Emit(ctx *ecs.Context, notice Notice, payload T) {
	out := e.outputs.tasks.Of(ctx)
	out.charge(e.outputs.clock, e.layout.PackedSize)
	at := len(out.payloads)
	// SAFETY: the layout is that of T.
	out.payloads = e.layout.Pack(out.payloads, unsafe.Pointer(&payload))
	event := contract.Event{
		Type: e.kind, Entity: uint64(notice.Entity), Player: uint64(notice.Player), Group: notice.Group,
		Payload: out.payloads[at:],
	}
	room := rawKey(notice.Room)
	if notice.Room != openWorld {
		event.Room = contract.Room{room.High, room.Low}
	} else if notice.Entity == 0 && notice.At == nil {
		event.Room = contract.OpenWorld
	}
	if p := notice.At; p != nil {
		event.HasPosition, event.Position = true, [3]float64{p.X, p.Y, p.Z}
	}
	out.events = append(out.events, event)
}

// KeyTaken is the built-in signal that tells a spawner that its key was in use, so nothing was born.
type KeyTaken struct{ Key signals.Key }

// SpawnUnder asks for an entity under a key that is unique in the world. It is born on the
// key's home shard after this tick's processors, and is where it belongs in the next tick, so
// there is no handle: reach it by signals to the key. The key is free again when the entity dies.
//
// If the key is taken, the spawner, unless it is zero, gets a [KeyTaken] signal two ticks later.
func SpawnUnder(ctx *ecs.Context, key signals.Key, bundle *ecs.Bundle, spawner ecs.Entity) {
	if key.IsZero() {
		panic("shard: cannot spawn under the zero key: make one with signals.NameKey or signals.NumberKey")
	}
	s, raw := stateOf(ctx), rawKey(key)
	if bundle == nil {
		bundle = s.program.empty
	}
	spawn := &throngv1.KeyedSpawn{KeyHigh: raw.High, KeyLow: raw.Low, Spawner: uint64(spawner), Bundle: ecsaccess.EncodeBundle(nil, bundle)}
	spawn.Rank = s.rankOfSpawn(ctx, spawner, bundle)
	out := s.outputs.tasks.Of(ctx)
	out.charge(&s.clock, len(spawn.Bundle))
	out.spawns = append(out.spawns, spawn)
}

// rawKey opens a key. SAFETY: signals.Key is a struct of one signalqueue.Key.
func rawKey(key signals.Key) signalqueue.Key { return *(*signalqueue.Key)(unsafe.Pointer(&key)) }
