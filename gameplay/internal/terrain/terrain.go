// Package terrain is the compiled ground, as packages ground and navigator share it.
package terrain

import (
	"slices"

	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/gameplay/internal/conf"
	"github.com/throng-sim/throng/gameplay/internal/mesh"
	"github.com/throng-sim/throng/gameplay/internal/vec"
	"github.com/throng-sim/throng/shard/space"
)

// DoorsProcessor writes the State. It comes before every reader.
const DoorsProcessor = "ground.doors"

// Terrain is a world's ground. It does not change once the world is configured, and all shards share it.
type Terrain struct {
	World space.World
	// Meshes go from radius zero to the largest. There are none unless package ground is installed.
	Meshes []*mesh.Mesh
	Doors  []mesh.Door
	// Shut has the doors that start closed.
	Shut                 mesh.Doors
	Exits                [][2]vec.V
	DoorNames, ExitNames []string
	// Digest stands for the walls, doors and exits.
	Digest uint64
}

// Find returns the place of a name in a list.
func Find(noun, name string, names []string) (int, error) {
	if i := slices.Index(names, name); i >= 0 {
		return i, nil
	}
	known := map[string]bool{}
	for _, n := range names {
		known[n] = true
	}
	return 0, conf.Unknown(noun, name, known)
}

// Body is the fragment of a solid entity.
type Body struct {
	// From is where its last move began.
	From vec.V
	// Triangle is where to look for it first. It is checked before each use, so it need not outlive its mesh.
	Triangle int32
}

// Switched is the resource that has the doors which have been switched, and how. Every shard has an equal copy.
type Switched struct{ Held, Closed mesh.Doors }

// Over returns the closed doors, given those that start so.
func (s *Switched) Over(shut *mesh.Doors) (closed mesh.Doors) {
	for i := range closed {
		closed[i] = shut[i]&^s.Held[i] | s.Closed[i]
	}
	return closed
}

// Take adds later switches.
func (s *Switched) Take(later *Switched) {
	s.Closed = later.Over(&s.Closed)
	for i := range s.Held {
		s.Held[i] |= later.Held[i]
	}
}

// State is the resource that has a shard's closed doors. It is worked out afresh in each tick.
type State struct {
	world mesh.Doors
	rooms map[space.Room]int
	doors []mesh.Doors
}

// Reset sets the open world's doors, and forgets the rooms.
func (s *State) Reset(world mesh.Doors) {
	s.world, s.doors = world, s.doors[:0]
	clear(s.rooms)
}

// SetRoom sets a room's doors.
func (s *State) SetRoom(room space.Room, closed mesh.Doors) {
	if s.rooms == nil {
		s.rooms = map[space.Room]int{}
	}
	s.rooms[room], s.doors = len(s.doors), append(s.doors, closed)
}

// Access is a processor's way to the terrain.
type Access struct {
	terrain *Terrain
	state   ecs.Resource[State]
}

// Watch declares that a processor reads the doors.
func (t *Terrain) Watch(p *ecs.Processor) Access {
	if len(t.Meshes) == 0 {
		return Access{terrain: t}
	}
	p.After(DoorsProcessor)
	return Access{t, ecs.ReadResource[State](p)}
}

// View is the terrain with the doors of one room, or of the open world.
type View struct {
	*Terrain
	Closed *mesh.Doors
	state  *State
}

// View returns the open world.
func (a Access) View(ctx *ecs.Context) View {
	if len(a.terrain.Meshes) == 0 {
		return View{Terrain: a.terrain}
	}
	state := a.state.Get(ctx)
	return View{a.terrain, &state.world, state}
}

// In returns a room.
func (v View) In(room space.Room) View {
	if len(v.Doors) == 0 || !v.World.Rooms {
		return v
	}
	if room.Key.IsZero() {
		v.Closed = &v.state.world
	} else if i, switched := v.state.rooms[room]; switched { //hotloop:allow only in rooms, on ground with doors
		v.Closed = &v.state.doors[i]
	} else {
		v.Closed = &v.Shut
	}
	return v
}

// Floor returns the one for the least radius that is not below the given one, or else for the largest.
func (v View) Floor(radius float64) mesh.Floor {
	i := 0
	for i < len(v.Meshes)-1 && v.Meshes[i].Radius < radius {
		i++
	}
	return mesh.Floor{Mesh: v.Meshes[i], Closed: v.Closed}
}
