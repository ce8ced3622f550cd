// Package rooms tells the gameplay packages which room an entity is in.
//
// They keep rooms apart only under world.rooms. In any other world, a keyed one too, all is the open world to them.
package rooms

import (
	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/shard/space"
)

// Column is a query's access to the rooms of its entities.
type Column struct {
	apart bool
	rooms ecs.Column[space.Room]
}

// Read does not narrow the query.
func Read(world space.World, q *ecs.Query) Column {
	if !world.Rooms {
		return Column{}
	}
	return Column{true, ecs.Read[space.Room](q, ecs.Optional)}
}

// Of returns the room of each entity of a chunk, or nil if none of them can be in one.
func (c Column) Of(chunk ecs.Chunk) []space.Room {
	if !c.apart {
		return nil
	}
	return c.rooms.Of(chunk)
}

// Get returns the room of one entity.
func (c Column) Get(row ecs.Row) space.Room {
	if c.apart {
		if room := c.rooms.Get(row); room != nil {
			return *room
		}
	}
	return space.Room{}
}

// At returns the room of a row in what [Column.Of] has returned.
func At(rooms []space.Room, row int) space.Room {
	if rooms == nil {
		return space.Room{}
	}
	return rooms[row]
}
