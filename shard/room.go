package shard

import (
	"errors"
	"fmt"
	"slices"
	"unsafe"

	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/internal/step/ecsaccess"
	"github.com/throng-sim/throng/internal/step/partition"
	"github.com/throng-sim/throng/internal/step/signalqueue"
	"github.com/throng-sim/throng/shard/space"
	"github.com/throng-sim/throng/signals"
)

// The signals of a world with rooms follow the built-in ones. Backends can send them too.
const (
	enterRoomSignal = builtinSignals + iota
	destroyRoomSignal
)

type (
	// roomItself marks the entity that holds a room's values.
	roomItself struct{}
	enterRoom  struct {
		Room signals.Key
		At   space.Position
	}
	destroyRoom struct{ Room signals.Key }
)

func (p *program) addRooms() error {
	p.roomTag = ecs.TypeID(len(p.elements))
	return errors.Join(
		addElement[roomItself](p, "throng.room_itself", ecs.KindTag, nil),
		addMessage[enterRoom](&p.signals, "throng.enter_room", nil),
		addMessage[destroyRoom](&p.signals, "throng.destroy_room", nil),
	)
}

func roomsOf(ctx *ecs.Context) *rooms {
	r := &stateOf(ctx).rooms
	if !r.on {
		panic("shard: this world has no rooms: set world.rooms to true in the scenario")
	}
	return r
}

// MakeRoom makes a room with an entity of its own, whose fragments are the room's values. That entity is spawned
// under the room's key, as by [SpawnUnder]: signals to the key reach it, and the maker hears if the key is taken.
// It lives with the room's other entities. Destroying it is a [DestroyRoom].
//
// A room that needs no values need not be made. It exists while an entity has its key as its space.Room.
func MakeRoom(ctx *ecs.Context, room signals.Key, values *ecs.Bundle, maker ecs.Entity) {
	roomsOf(ctx)
	if values == nil {
		values = stateOf(ctx).program.empty
	}
	SpawnUnder(ctx, room, values.With(space.Room{Key: room}, roomItself{}), maker)
}

// RoomEntity returns the entity that [MakeRoom] has made for a room, from the next tick on. It is zero if there is none,
// and on any shard but the room's own. Read and write the room's values with a query's Find, or a view.
func RoomEntity(ctx *ecs.Context, room signals.Key) ecs.Entity {
	if e := roomsOf(ctx).entities[rawKey(room)]; ctx.Alive(e) {
		return e
	}
	return 0
}

// SendToRoom moves an entity, on whichever shard it is, to a place in a room, or in the open world for the zero key.
// That happens at the end of the next tick. What the entity owns goes along, unless it has a position or a room of its own.
func SendToRoom(ctx *ecs.Context, e ecs.Entity, room signals.Key, at space.Position) {
	roomsOf(ctx)
	if !finite(at.X) || !finite(at.Y) || !finite(at.Z) {
		panic(fmt.Errorf("shard: cannot send entity %s to (%v, %v, %v)", e, at.X, at.Y, at.Z))
	}
	signals.Of[enterRoom](ctx).Send(ctx, signals.Envelope{To: e}, enterRoom{room, at})
}

// DestroyRoom destroys all that is in a room when this tick ends. That happens before the next tick's inputs and processors.
// An entity that [SendToRoom] has been called for in this tick lives, whether it leaves the room or enters it.
//
// The key is taken for the rest of this tick, so [MakeRoom] fails with [KeyTaken]. From the next tick on,
// the key names a new, empty room.
func DestroyRoom(ctx *ecs.Context, room signals.Key) {
	roomsOf(ctx)
	if room.IsZero() {
		panic("shard: the zero key is the open world, which cannot be destroyed")
	}
	// The room may be about to move, and its key's home must hear of it too.
	signals.Of[destroyRoom](ctx).Send(ctx, signals.Envelope{EveryShard: true}, destroyRoom{room})
}

// rooms finds the entities of the rooms themselves, and does what the rooms' signals ask. It keeps no state of its own.
type rooms struct {
	on    bool
	tag   ecs.TypeID
	store ecsaccess.Store
	queue *signalqueue.Queue
	clock *clock
	watch *watch

	// entities is as of a version of the world, which had so many of them.
	entities map[signalqueue.Key]ecs.Entity
	indexed  uint64
	count    int

	chunks []ecsaccess.Chunk // scratch, as is the rest
	doomed map[signalqueue.Key]bool
}

// own lists the chunks of the rooms' own entities. It counts those, and reports whether they are others than in the index.
func (r *rooms) own() (count int, changed bool) {
	r.chunks = slices.DeleteFunc(r.store.AppendChunks(r.chunks[:0]), func(c ecsaccess.Chunk) bool {
		return c.Dying() || !c.Has(r.tag) || !c.Has(roomID)
	})
	for _, c := range r.chunks {
		count += len(c.Entities())
		changed = changed || c.Changed(roomID) >= r.indexed
	}
	return count, changed || count != r.count
}

// index comes before anything can ask for a room's entity.
func (r *rooms) index() {
	if !r.on {
		return
	}
	count, changed := r.own()
	if !changed {
		return
	}
	if r.entities == nil || count < len(r.entities)/4 {
		r.entities = make(map[signalqueue.Key]ecs.Entity, count)
	}
	clear(r.entities)
	r.indexed, r.count = r.store.Version(), count
	for _, c := range r.chunks {
		for row, room := range columnOf[signalqueue.Key](c, roomID) {
			r.entities[room] = c.Entities()[row]
		}
	}
}

// receive follows the processors, so an entity never runs a tick in a room that is on another shard.
func (r *rooms) receive() error {
	if !r.on || r.queue.Count(enterRoomSignal) == 0 {
		return nil
	}
	r.watch.engine("(rooms)")
	return r.store.Exclusive(r.clock.task("(rooms)", 0), func(ctx *ecs.Context) error {
		for i := range r.queue.Order {
			if l := r.queue.At(i); isOrder(l, enterRoomSignal) {
				var order enterRoom
				r.queue.Catalog.Kinds[enterRoomSignal].Layout.Unpack(unsafe.Pointer(&order), l.Payload()) // SAFETY: the layout is that of the kind.
				r.enter(ctx, ecs.Entity(l.Target()), order)
			}
		}
		return nil
	})
}

func isOrder(l signalqueue.Letter, kind int) bool {
	return l.Kind() == kind && !l.Has(signalqueue.Returned)
}

func (r *rooms) enter(ctx *ecs.Context, e ecs.Entity, order enterRoom) {
	if !ctx.Alive(e) || r.store.Value(e, r.tag) != nil {
		return
	}
	ecs.Set(ctx.Defer(), e, order.At)
	if !order.Room.IsZero() || r.store.Value(e, roomID) != nil {
		ecs.Set(ctx.Defer(), e, space.Room{Key: order.Room})
	}
}

// doom notes the room that a letter orders to be destroyed, if it is such a letter.
func (r *rooms) doom(l signalqueue.Letter) {
	if !isOrder(l, destroyRoomSignal) {
		return
	}
	var order destroyRoom
	r.queue.Catalog.Kinds[destroyRoomSignal].Layout.Unpack(unsafe.Pointer(&order), l.Payload()) // SAFETY: the layout is that of the kind.
	if r.doomed == nil {
		r.doomed = map[signalqueue.Key]bool{}
	}
	if !order.Room.IsZero() {
		r.doomed[rawKey(order.Room)] = true
	}
}

// holdKeys keeps the keys of the rooms that a tick's broadcasts destroy from being spawned under, until releaseKeys.
func (r *rooms) holdKeys(broadcasts []byte) {
	if !r.on {
		return
	}
	for l := range signalqueue.Letters(broadcasts) {
		r.doom(l)
	}
}

func (r *rooms) holds(key signalqueue.Key) bool { return r.doomed[key] }

func (r *rooms) releaseKeys() { clear(r.doomed) }

// destroyDoomed destroys the rooms that this tick's signals name. It comes before anything can put an entity into a room,
// so what the tick makes is in a new one.
func (r *rooms) destroyDoomed() error {
	if !r.on || r.queue.Count(destroyRoomSignal) == 0 {
		return nil
	}
	r.watch.engine("(rooms)")
	defer clear(r.doomed)
	sent := map[ecs.Entity]bool{}
	for i := range r.queue.Order {
		l := r.queue.At(i)
		r.doom(l)
		if isOrder(l, enterRoomSignal) {
			sent[ecs.Entity(l.Target())] = true
		}
	}
	for room := range r.doomed { // Or followDeaths would destroy the new room too.
		if _, made := r.entities[room]; made {
			delete(r.entities, room)
			r.count--
		}
	}
	var victims []ecs.Entity
	r.chunks = r.store.AppendChunks(r.chunks[:0])
	for _, c := range r.chunks {
		var (
			last   signalqueue.Key
			doomed bool
		)
		for row, room := range columnOf[signalqueue.Key](c, roomID) {
			if room != last {
				last, doomed = room, r.doomed[room]
			}
			if e := c.Entities()[row]; doomed && !c.Dying() && (!sent[e] || c.Has(r.tag)) {
				victims = append(victims, e)
			}
		}
	}
	return r.store.Destroy(victims...)
}

// followDeaths does as DestroyRoom for each room whose own entity has died since the index was made.
func (r *rooms) followDeaths() {
	if !r.on {
		return
	}
	if count, _ := r.own(); count == r.count {
		return
	}
	var dead []signalqueue.Key
	for room, e := range r.entities {
		if !r.store.World().Alive(e) {
			dead = append(dead, room)
		}
	}
	slices.SortFunc(dead, partition.CompareRooms)
	for _, room := range dead {
		// SAFETY: a destroyRoom is a key.
		payload := r.queue.Catalog.Kinds[destroyRoomSignal].Layout.Pack(nil, unsafe.Pointer(&room))
		r.queue.Send(signalqueue.Header{Kind: destroyRoomSignal, Delay: 1, Flags: signalqueue.Broadcast}, payload)
	}
}
