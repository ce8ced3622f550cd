package ground

import (
	"slices"

	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/gameplay/internal/conf"
	"github.com/throng-sim/throng/gameplay/internal/mesh"
	"github.com/throng-sim/throng/gameplay/internal/terrain"
	"github.com/throng-sim/throng/shard"
	"github.com/throng-sim/throng/shard/space"
	"github.com/throng-sim/throng/signals"
)

const doorsName, maxName = "ground.doors", 128

// DoorID is a door's number.
type DoorID int32

// Switch is the signal "ground.switch". Send it to every shard for the open world. For a room, send it to any entity in that room.
type Switch struct {
	Door   DoorID
	Closed bool
}

// switchInput is the input "ground.switch", by which a backend or an operator sends a Switch.
type switchInput struct {
	Door  ecs.Text[[maxName]byte]
	State ecs.Text[[16]byte]
}

// roomDoors is the fragment of the entity that holds a room's switched doors. It moves with the room, and ends with it.
type roomDoors terrain.Switched

// FindDoor returns the door of a name, among the scenario's and those added so far.
func FindDoor(c *shard.Config, name string) (DoorID, error) {
	if err := Install(c); err != nil {
		return 0, err
	}
	door, err := terrain.Find("door", name, shard.Extension[site](c).DoorNames)
	return DoorID(door), err
}

func (s *site) installDoors(c *shard.Config) {
	shard.Resource[terrain.Switched](c.Simulation, "ground.switched")
	shard.Resource[terrain.State](c.Simulation, "ground.state", shard.NotInherited(),
		shard.Stored(ecs.KindResource, ecs.Local(ecs.LocalHooks[terrain.State]{})))
	shard.Fragment[roomDoors](c.Simulation, "ground.room_doors")
	shard.Weight(c.Simulation, func(*roomDoors) float64 { return 0 })
	shard.Signal[Switch](c.Simulation, "ground.switch")
	shard.Input(c.Simulation, "ground.switch", s.handleSwitch)
	c.Processor(terrain.DoorsProcessor, s.switchDoors)
	c.OnMigrate(migrateDoors)
}

func (s *site) handleSwitch(call *shard.Call[switchInput]) error {
	states := map[string]bool{"open": false, "closed": true}
	closed, ok := states[call.Value.State.String()]
	if !ok {
		return conf.Unknown("state", call.Value.State.String(), states)
	}
	door, err := terrain.Find("door", call.Value.Door.String(), s.DoorNames)
	if err == nil {
		signals.Of[Switch](call.Context).Send(call.Context, signals.Envelope{EveryShard: true}, Switch{DoorID(door), closed})
	}
	return err
}

// apply switches a door. Of the switches of one tick, one that closes wins, so their order does not matter.
func (s *site) apply(to *terrain.Switched, closing *mesh.Doors, sw Switch) {
	if door := int(sw.Door); door >= 0 && door < len(s.Doors) && !closing.Has(door) {
		to.Held.Set(door, true)
		to.Closed.Set(door, sw.Closed)
		closing.Set(door, sw.Closed)
	}
}

// roomChange is what this tick's switches have made of a room's doors.
type roomChange struct {
	room     space.Room
	switched terrain.Switched
	closing  mesh.Doors
	stored   bool
}

// switchDoors takes the switches, and works out which doors are closed.
//
//hotloop:allow it visits only the rooms in which a door has been switched
func (s *site) switchDoors(p *ecs.Processor) {
	anybody, holders := p.Query(), p.Query()
	targetRooms, switches := ecs.Read[space.Room](anybody), signals.Receive(signals.NewInbox(p, anybody), signals.Of[Switch](p))
	held, heldRooms := ecs.Write[roomDoors](holders), ecs.Read[space.Room](holders)
	world, state := ecs.WriteResource[terrain.Switched](p), ecs.WriteResource[terrain.State](p)
	holder := ecs.NewBundle(p.World().Registry(), space.Room{}, roomDoors{})
	var changes []roomChange
	changeOf := func(room space.Room) int {
		return slices.IndexFunc(changes, func(c roomChange) bool { return c.room == room })
	}
	p.Run(func(ctx *ecs.Context) {
		var closing mesh.Doors
		for _, sw := range switches.Broadcasts(ctx) {
			s.apply(world.Get(ctx), &closing, sw)
		}
		now := state.Get(ctx)
		now.Reset(world.Get(ctx).Over(&s.Shut))
		changes = changes[:0]
		for d, sw := range switches.All(ctx) {
			if room := *targetRooms.Get(d.Row); s.World.Rooms && !room.Key.IsZero() {
				i := changeOf(room)
				if i < 0 {
					i, changes = len(changes), append(changes, roomChange{room: room})
				}
				s.apply(&changes[i].switched, &changes[i].closing, sw)
			}
		}
		for c := range holders.Chunks(ctx) {
			for row, room := range heldRooms.Of(c) {
				doors := (*terrain.Switched)(&held.Of(c)[row])
				if i := changeOf(room); i >= 0 {
					doors.Take(&changes[i].switched)
					changes[i].stored = true
				}
				now.SetRoom(room, doors.Over(&s.Shut))
			}
		}
		for i := range changes {
			if c := &changes[i]; !c.stored {
				ctx.Defer().Create(holder.With(c.room, roomDoors(c.switched)))
				now.SetRoom(c.room, c.switched.Over(&s.Shut))
			}
		}
	})
}

func migrateDoors(m *shard.Migration) error {
	numbers := m.Renumbering(doorsName)
	if !numbers.Changed() {
		return nil
	}
	renumber := func(s *terrain.Switched) {
		old := *s
		*s = terrain.Switched{}
		for was := range mesh.MaxDoors {
			if door, kept := numbers.New(was); kept && old.Held.Has(was) {
				s.Held.Set(door, true)
				s.Closed.Set(door, old.Closed.Has(was))
			}
		}
	}
	renumber(ecs.EditResource[terrain.Switched](m.World))
	shard.EditEntities(m, func(_ ecs.Entity, doors, _, _ *roomDoors) { renumber((*terrain.Switched)(doors)) })
	shard.EditSignals(m, func(sw *Switch) bool {
		door, kept := numbers.New(int(sw.Door))
		sw.Door = DoorID(door)
		return kept
	})
	return nil
}
