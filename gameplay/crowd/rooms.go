package crowd

import (
	"math/bits"
	"slices"

	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/gameplay/internal/vec"
	"github.com/throng-sim/throng/shard"
	"github.com/throng-sim/throng/shard/space"
	"github.com/throng-sim/throng/signals"
)

// Every room has the world's lanes, with gates, densities and queues of its own. A room is whole on one shard,
// so it needs neither broadcasts nor keepers. All that is known of it is held by entities in it,
// and therefore moves with the room and ends with it.

const roomTrafficName = "crowd.room_traffic"

type (
	// lastRoom is the fragment that holds where a walker was in the previous tick. Without it, that is the open world.
	lastRoom space.Room
	// roomSwitch is the fragment of an entity that stands for one switched gate of its room.
	roomSwitch Switch

	// roomLane is a lane in one room, and roomQueue the queue of an arc.
	roomLane struct {
		room space.Room
		lane LaneID
	}
	roomQueue struct {
		room space.Room
		arc  int32
	}

	// roomConditions is the resource that has the lanes of a shard's rooms. It is worked out afresh in each tick, before any reader runs.
	roomConditions struct{ lanes map[roomLane]condition }
)

func installRooms(s *shard.Simulation) {
	shard.Fragment[lastRoom](s, "crowd.last_room")
	shard.Fragment[roomSwitch](s, "crowd.room_switch")
	shard.Weight(s, func(*roomSwitch) float64 { return 0 })
	shard.Resource[roomConditions](s, "crowd.room_conditions", shard.NotInherited(),
		shard.Stored(ecs.KindResource, ecs.Local(ecs.LocalHooks[roomConditions]{})))
}

// followRooms has a walker that has changed rooms give up its place in a queue, and go on from the nearest lane.
func (n *network) followRooms(p *ecs.Processor) {
	q := p.Query()
	walkers, positions := ecs.Write[Walker](q), ecs.Read[space.Position](q)
	rooms, lastRooms := ecs.Read[space.Room](q, ecs.Any), ecs.Read[lastRoom](q, ecs.Any)
	releases, replans := signals.Of[release](p), signals.Of[replan](p)
	p.Run(func(ctx *ecs.Context) {
		for c := range q.Chunks(ctx) {
			now, before := rooms.Of(c), lastRooms.Of(c)
			for i, e := range c.Entities() {
				room := valueAt(now, i)
				if lastRoom(room) == valueAt(before, i) {
					continue
				}
				ecs.Set(ctx.Defer(), e, lastRoom(room))
				w := &walkers.Of(c)[i]
				if w.Lane == 0 { // It is new, and has yet to take a lane.
					continue
				}
				n.releaseSlot(ctx, releases, e, w)
				n.moveToArc(w, n.nearest(vec.Of(positions.Of(c)[i]), nil))
				if w.journey.active {
					w.journey, w.wait.detoured = journey{active: true, goal: w.journey.goal}, false
					replans.Send(ctx, signals.Envelope{To: e}, replan{})
				}
			}
		}
	})
}

// valueAt reads a column that a chunk may lack.
func valueAt[T any](column []T, i int) (value T) {
	if column != nil {
		value = column[i]
	}
	return value
}

// roomTraffic works out the conditions in one shard's rooms.
type roomTraffic struct {
	*network
	lanes map[roomLane]condition
	// switched has the gates that have been switched in this tick, in order.
	switched []roomLane

	walkerQuery, gateQuery             *ecs.Query
	walkers                            ecs.Column[Walker]
	gates                              ecs.Column[roomSwitch]
	walkerRooms, gateRooms, otherRooms ecs.Column[space.Room]
	switches                           signals.Receiver[Switch]
	gate                               *ecs.Bundle
}

func (n *network) updateRoomTraffic(p *ecs.Processor) {
	t := &roomTraffic{network: n, lanes: map[roomLane]condition{}, walkerQuery: p.Query(), gateQuery: p.Query()}
	t.walkers, t.walkerRooms = ecs.Read[Walker](t.walkerQuery), ecs.Read[space.Room](t.walkerQuery)
	t.gates, t.gateRooms = ecs.Read[roomSwitch](t.gateQuery), ecs.Read[space.Room](t.gateQuery)
	anybody := p.Query()
	t.otherRooms, t.switches = ecs.Read[space.Room](anybody), signals.Receive(signals.NewInbox(p, anybody), signals.Of[Switch](p))
	t.gate = ecs.NewBundle(p.World().Registry(), space.Room{}, roomSwitch{})
	resource := ecs.WriteResource[roomConditions](p)
	p.Run(func(ctx *ecs.Context) {
		clear(t.lanes)
		t.receiveSwitches(ctx)
		t.readGates(ctx)
		t.countWalkers(ctx)
		resource.Get(ctx).lanes = t.lanes
	})
}

// receiveSwitches makes an entity for each gate that a signal has switched. Of several signals, the last counts.
//
//hotloop:allow few gates are switched in a tick
func (t *roomTraffic) receiveSwitches(ctx *ecs.Context) {
	t.switched = t.switched[:0]
	for d, s := range t.switches.All(ctx) {
		at := roomLane{*t.otherRooms.Get(d.Row), s.Lane}
		if at.room.Key.IsZero() || !t.hasGate(s.Lane) || s.State > Closed {
			continue
		}
		if _, again := t.lanes[at]; !again {
			t.switched = append(t.switched, at)
		}
		t.lanes[at] = condition{state: s.State}
	}
	for _, at := range t.switched {
		if state := t.lanes[at].state; state != Automatic {
			ctx.Defer().Create(t.gate.With(at.room, roomSwitch{at.lane, state}))
		}
	}
}

func (n *network) hasGate(id LaneID) bool { return n.isLane(id) && n.lanes[id].gate != nil }

// readGates takes the states of earlier ticks, and destroys those that have been replaced.
//
//hotloop:allow a table for each room would be mostly empty
func (t *roomTraffic) readGates(ctx *ecs.Context) {
	for c := range t.gateQuery.Chunks(ctx) {
		rooms := t.gateRooms.Of(c)
		for i, s := range t.gates.Of(c) {
			at := roomLane{rooms[i], s.Lane}
			if _, replaced := t.lanes[at]; replaced {
				ctx.Defer().Destroy(c.Entities()[i])
			} else {
				t.lanes[at] = condition{state: s.State}
			}
		}
	}
}

//hotloop:allow a table for each room would be mostly empty
func (t *roomTraffic) countWalkers(ctx *ecs.Context) {
	for c := range t.walkerQuery.Chunks(ctx) {
		walkers := t.walkers.Of(c)
		for i, room := range t.walkerRooms.Of(c) {
			if !room.Key.IsZero() {
				at := roomLane{room, walkers[i].Lane}
				lane := t.lanes[at]
				lane.walkers++
				t.lanes[at] = lane
			}
		}
	}
}

// roomClaim is a claim of this tick by a walker in a room.
type roomClaim struct {
	claim
	queue  roomQueue
	walker *Walker
}

// assignRoomSlots answers the claims that walkers in rooms send to themselves. It tells the free slots by looking at who holds one.
//
//hotloop:allow walkers claim seldom, and the buffers keep their capacity from tick to tick
func (n *network) assignRoomSlots(p *ecs.Processor) {
	q := p.Query()
	walkers, rooms := ecs.Write[Walker](q), ecs.Read[space.Room](q)
	claims := signals.Receive(signals.NewInbox(p, q), signals.Of[claim](p))
	var requests []roomClaim
	held := map[roomQueue]uint32{} // a bit for each slot
	p.Run(func(ctx *ecs.Context) {
		requests = requests[:0]
		for d, c := range claims.All(ctx) {
			if w := walkers.Get(d.Row); w.wait.claimed && w.wait.ticket == c.Ticket {
				requests = append(requests, roomClaim{c, roomQueue{*rooms.Get(d.Row), n.queueOf(w)}, w})
			}
		}
		if len(requests) == 0 {
			return
		}
		clear(held)
		for c := range q.Chunks(ctx) {
			all := walkers.Of(c)
			for i, room := range rooms.Of(c) {
				if slot := all[i].Slot; slot != (Slot{}) {
					held[roomQueue{room, slot.Queue}] |= 1 << (slot.Number - 1)
				}
			}
		}
		slices.SortFunc(requests, func(a, b roomClaim) int { return a.compare(b.claim) })
		for _, r := range requests {
			r.walker.wait.claimed = false // There is no keeper to release the slot to.
			if free := bits.TrailingZeros32(^held[r.queue]); free < n.arcs[r.queue.arc].queue.slots {
				held[r.queue] |= 1 << free
				r.walker.Slot = Slot{r.queue.arc, int32(free + 1)}
			} else {
				r.walker.wait.retry = ctx.Tick + n.retryTicks()
			}
		}
	})
}
