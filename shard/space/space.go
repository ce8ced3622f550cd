// Package space gives entities a place, and finds their neighbours without regard to shard borders.
//
// An entity with a [Position] lives on the shard that covers it. In a keyed world it lives on
// the shard of its [Room] instead. A processor that wants to know what is around an entity
// declares a [Neighbourhood].
package space

import "github.com/throng-sim/throng/signals"

// Position is the built-in fragment "position". Shards look at X and Y, and so do all neighbour queries but those of a [Volume].
//
// At the end of each tick, a position in a wrapping world is brought back into [0, size).
// In a bounded world, what lies past an edge belongs to the shard at that edge.
// NaN or infinity in X, Y or Z halts the world.
type Position struct{ X, Y, Z float64 }

// Room is the built-in fragment "throng.room". In a keyed world, and in one with world.rooms, an entity with a key other
// than zero is on that room's own plane. A room's entities live on one shard, and changing the key moves an entity.
// In any other world it means nothing.
type Room struct{ Key signals.Key }

// Box is a rectangle of the X/Y plane.
type Box struct{ MinX, MinY, MaxX, MaxY float64 }

// World is the shape of a world, as its scenario gives it.
type World struct {
	Width, Height float64
	// Wrap joins opposite edges.
	Wrap bool
	// Keyed is set if entities are placed by their Room and not by their Position.
	Keyed bool
	// Shards counts all shards, those without a territory too.
	Shards int
	// Rooms is set by world.rooms.
	Rooms bool
}

// Offset returns the shortest way from one position to another, which may cross the edge of a
// wrapping world. Both must be inside the world, or nearly so.
func (w *World) Offset(from, to Position) (dx, dy float64) {
	dx, dy = to.X-from.X, to.Y-from.Y
	if w.Wrap {
		return shortest(dx, w.Width), shortest(dy, w.Height)
	}
	return dx, dy
}

func shortest(d, size float64) float64 {
	if 2*d > size {
		return d - size
	}
	if 2*d < -size {
		return d + size
	}
	return d
}
