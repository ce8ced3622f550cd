package crowd

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/gameplay/internal/conf"
	"github.com/throng-sim/throng/gameplay/internal/rooms"
	"github.com/throng-sim/throng/shard"
	"github.com/throng-sim/throng/shard/space"
	"github.com/throng-sim/throng/signals"
)

// GateState says what decides whether a lane with a gate is open.
type GateState uint8

const (
	// Automatic follows the gate's cycle, or its starting state if it has none.
	Automatic GateState = iota
	// Open holds the lane open.
	Open
	// Closed holds the lane closed. Routes then go around it where they can.
	Closed
)

// Switch is the signal "crowd.switch". Send it to every shard for the open world. For a room, send it to any entity in that room.
// It does nothing to a lane without a gate.
type Switch struct {
	Lane  LaneID
	State GateState
}

// switchInput is the input "crowd.switch", by which a backend or an operator sends a Switch.
type switchInput struct {
	Lane  ecs.Text[[128]byte]
	State ecs.Text[[16]byte]
}

// censusPeriod is the number of ticks between two counts of the walkers on each lane.
const censusPeriod = 15

// tally is a part of one shard's census, which it sends to all.
type tally struct {
	First  LaneID
	Counts [32]uint32
}

// tallied is the First of a tally that a migration has added up already.
const tallied LaneID = -1

func (t *tally) addTo(lanes []condition) {
	for i := 0; t.First != tallied && i < min(len(t.Counts), len(lanes)-int(t.First)); i++ {
		lanes[int(t.First)+i].walkers += t.Counts[i]
	}
}

func clearWalkers(lanes []condition) {
	for i := range lanes {
		lanes[i].walkers = 0
	}
}

// conditions is the resource of which every shard has an equal copy. It is empty until first written.
type conditions struct{ lanes []condition }

// condition is what changes about a lane: how many walk on it, and whether its gate has been switched.
type condition struct {
	walkers uint32
	state   GateState
}

const conditionsFormat, conditionSize = 1, 5

var conditionsCodec = ecs.Codec[conditions]{
	Append: func(dst []byte, c *conditions) []byte {
		dst = append(dst, conditionsFormat)
		for _, l := range c.lanes {
			dst = append(binary.LittleEndian.AppendUint32(dst, l.walkers), byte(l.state))
		}
		return dst
	},
	Decode: func(c *conditions, data []byte) error {
		if len(data)%conditionSize != 1 || data[0] != conditionsFormat {
			return errors.New("the lanes' conditions are in an unknown format")
		}
		for data = data[1:]; len(data) > 0; data = data[conditionSize:] {
			c.lanes = append(c.lanes, condition{binary.LittleEndian.Uint32(data), GateState(data[4])})
		}
		return nil
	},
}

func (n *network) installTraffic(s *shard.Simulation) {
	shard.Resource[conditions](s, "crowd.conditions", shard.Stored(ecs.KindResource, ecs.WithCodec(conditionsCodec)))
	shard.Signal[tally](s, "crowd.tally")
	shard.Signal[Switch](s, "crowd.switch")
	shard.Input(s, "crowd.switch", n.handleSwitch)
}

func (n *network) handleSwitch(call *shard.Call[switchInput]) error {
	states := map[string]GateState{"automatic": Automatic, "open": Open, "closed": Closed}
	state, ok := states[call.Value.State.String()]
	if !ok {
		return conf.Unknown("state", call.Value.State.String(), states)
	}
	id, err := n.find(call.Value.Lane.String())
	if err != nil {
		return err
	}
	if n.lanes[id].gate == nil {
		return fmt.Errorf("the lane %q has no gate", call.Value.Lane)
	}
	signals.Of[Switch](call.Context).Send(call.Context, signals.Envelope{EveryShard: true}, Switch{id, state})
	return nil
}

func (n *network) isLane(id LaneID) bool { return id > 0 && int(id) < len(n.lanes) }

func (n *network) updateTraffic(p *ecs.Processor) {
	inbox, resource := signals.NewInbox(p, p.Query()), ecs.WriteResource[conditions](p)
	switches, tallies := signals.Receive(inbox, signals.Of[Switch](p)), signals.Receive(inbox, signals.Of[tally](p))
	p.Run(func(ctx *ecs.Context) {
		c := resource.Get(ctx)
		if missing := len(n.lanes) - len(c.lanes); missing > 0 {
			c.lanes = append(c.lanes, make([]condition, missing)...)
		}
		for _, s := range switches.Broadcasts(ctx) {
			if n.isLane(s.Lane) && s.State <= Closed {
				c.lanes[s.Lane].state = s.State
			}
		}
		if ctx.Tick%censusPeriod != 2 {
			return
		}
		for _, t := range tallies.Broadcasts(ctx) {
			if t.First == tallied {
				return
			}
		}
		clearWalkers(c.lanes)
		for _, t := range tallies.Broadcasts(ctx) {
			t.addTo(c.lanes)
		}
	})
}

// census counts the walkers of the open world. It does so in the same tick on every shard, so a handoff can neither hide nor double a walker.
func (n *network) census(p *ecs.Processor) {
	q := p.Query()
	walkers, inRooms, signal := ecs.Read[Walker](q), rooms.Read(n.world, q), signals.Of[tally](p)
	const page = len(tally{}.Counts)
	pages := make([][page]uint32, len(n.lanes)/page+1)
	p.Run(func(ctx *ecs.Context) {
		if ctx.Tick%censusPeriod != 1 || q.Count(ctx) == 0 {
			return
		}
		clear(pages)
		for c := range q.Chunks(ctx) {
			all, room := walkers.Of(c), inRooms.Of(c)
			for i := range all {
				if room == nil || room[i].Key.IsZero() {
					lane := int(all[i].Lane)
					pages[lane/page][lane%page]++
				}
			}
		}
		for i := range pages {
			if pages[i] != [page]uint32{} {
				signal.Send(ctx, signals.Envelope{EveryShard: true}, tally{LaneID(i * page), pages[i]})
			}
		}
	})
}

// trafficView is the state of all lanes in one tick, in the open world or in one room.
type trafficView struct {
	lanes      []lane
	conditions []condition
	tick       uint64
	room       space.Room
	inRooms    map[roomLane]condition
}

func (v *trafficView) condition(id LaneID) condition {
	if !v.room.Key.IsZero() {
		return v.inRooms[roomLane{v.room, id}] //hotloop:allow a table for each room would be mostly empty
	}
	if int(id) < len(v.conditions) {
		return v.conditions[id]
	}
	return condition{}
}

func (v *trafficView) open(id LaneID) bool {
	g := v.lanes[id].gate
	if g == nil {
		return true
	}
	if state := v.condition(id).state; state != Automatic {
		return state == Open
	}
	if g.cycle == 0 {
		return !g.shut
	}
	return (v.tick+g.cycle-g.offset)%g.cycle < g.open
}

// closedForGood reports whether a lane is closed with no end in sight.
func (v *trafficView) closedForGood(id LaneID) bool {
	return !v.open(id) && (v.lanes[id].gate.cycle == 0 || v.condition(id).state == Closed)
}

// Traffic tells a processor how the lanes of the open world stand. Every shard gets the same answers.
type Traffic struct {
	network  *network
	resource ecs.Resource[conditions]
	room     space.Room
	inRooms  ecs.Resource[roomConditions]
}

// Watch returns the traffic for a processor that is being built, in the world that c configured.
// A processor sees a Switch in the tick of its arrival if it runs after "crowd.traffic".
func Watch(c *shard.Config, p *ecs.Processor) Traffic { return shard.Extension[network](c).watch(p) }

func (n *network) watch(p *ecs.Processor) Traffic {
	t := Traffic{network: n, resource: ecs.ReadResource[conditions](p)}
	if n.walksInRooms() {
		p.After(roomTrafficName)
		t.inRooms = ecs.ReadResource[roomConditions](p)
	}
	return t
}

func (n *network) walksInRooms() bool { return n.world.Rooms && len(n.arcs) > 0 }

// In returns the traffic of a room, or of the open world for the zero Room. Only the room's own shard knows it.
// Without world.rooms, all rooms share the open world's.
func (t Traffic) In(room space.Room) Traffic {
	if t.network.world.Rooms {
		t.room = room
	}
	return t
}

func (t Traffic) view(ctx *ecs.Context) trafficView {
	v := trafficView{lanes: t.network.lanes, conditions: t.resource.Get(ctx).lanes, tick: ctx.Tick, room: t.room}
	if t.network.walksInRooms() {
		v.inRooms = t.inRooms.Get(ctx).lanes
	}
	return v
}

// Open reports whether walkers may enter a lane in this tick.
func (t Traffic) Open(ctx *ecs.Context, lane LaneID) bool {
	v := t.view(ctx)
	return t.network.isLane(lane) && v.open(lane)
}

// Density returns a lane's walkers per square metre, on all shards together. It is counted every 15 ticks, and in a room every tick.
func (t Traffic) Density(ctx *ecs.Context, lane LaneID) float64 {
	if !t.network.isLane(lane) || t.network.lanes[lane].area == 0 {
		return 0
	}
	v := t.view(ctx)
	return float64(v.condition(lane).walkers) / v.lanes[lane].area
}
