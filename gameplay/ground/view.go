package ground

import (
	"math"

	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/gameplay/internal/mesh"
	"github.com/throng-sim/throng/gameplay/internal/terrain"
	"github.com/throng-sim/throng/gameplay/internal/vec"
	"github.com/throng-sim/throng/shard"
	"github.com/throng-sim/throng/shard/space"
)

// Access is a processor's way to the ground.
type Access struct{ access terrain.Access }

// Watch returns the ground for a processor that is being built, in the world that c configured.
// If this package is not installed there, nothing is ever in the way.
func Watch(c *shard.Config, p *ecs.Processor) Access {
	return Access{shard.Extension[terrain.Terrain](c).Watch(p)}
}

// View returns the open world's ground in this tick. Take it before a parallel loop.
func (a Access) View(ctx *ecs.Context) View { return View{a.access.View(ctx)} }

// View answers questions about the ground, anywhere in the world. It only reads, so parallel chunks can share it.
//
// A radius counts as the next larger one that the ground serves, or else as the largest. Answers keep Z as it was.
type View struct{ view terrain.View }

// In returns the ground of a room, which has the world's walls and its own doors. The zero Room is the open world.
func (v View) In(room space.Room) View { return View{v.view.In(room)} }

// Closed reports whether a door is.
func (v View) Closed(door DoorID) bool {
	return door >= 0 && int(door) < len(v.view.Doors) && v.view.Closed.Has(int(door))
}

func (v View) bare() bool { return len(v.view.Meshes) == 0 }

// Sees reports whether no wall or closed door lies between two places. Nothing is seen from within a wall.
func (v View) Sees(from, to space.Position) bool { return v.Clear(from, to, 0) }

// Clear reports whether a body fits at one place, and can go straight to another.
func (v View) Clear(from, to space.Position, radius float64) bool {
	if v.bare() {
		return true
	}
	floor := v.view.Floor(radius)
	spot, ok := floor.Find(point(from), -1)
	if ok {
		_, ok = floor.Reach(spot, point(to))
	}
	return ok
}

// Nearest returns the closest place where a body fits. If closed doors leave none, it returns the place that it was given.
func (v View) Nearest(to space.Position, radius float64) space.Position {
	return v.Slide(to, to, radius)
}

// Slide returns where a body ends that moves from one place towards another, and slides along the walls that it meets.
// One that starts in a wall goes to the nearest place where it fits.
func (v View) Slide(from, to space.Position, radius float64) space.Position {
	if !v.bare() {
		floor := v.view.Floor(radius)
		_, end := floor.Move(-1, vec.Of(from), vec.Of(to))
		to.X, to.Y = end.X, end.Y
	}
	return to
}

// Path finds a way for a body, and writes its corners into a slice, as many as fit. The last is the goal, or the nearest place
// that the body can reach if the goal is in a wall. It returns the part that it has written, and the length of the whole way.
func (v View) Path(into []space.Position, from, to space.Position, radius float64) (corners []space.Position, length float64, found bool) {
	if v.bare() {
		return into[:copy(into, []space.Position{to})], vec.Of(to).Sub(vec.Of(from)).Len(), true //hotloop:allow it stays on the stack
	}
	floor, written := v.view.Floor(radius), 0
	start, ok := floor.Place(point(from), -1)
	if !ok {
		return into[:0], 0, false
	}
	path := floor.Path(start, floor.Goal(start, point(to)), math.MaxInt, func(i int, corner mesh.Point) { //hotloop:allow it stays on the stack
		if i < len(into) {
			into[i], written = space.Position{X: corner.Metres().X, Y: corner.Metres().Y, Z: to.Z}, i+1
		}
	})
	return into[:written], path.Length, path.Outcome == mesh.Found
}
