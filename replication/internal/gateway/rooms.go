package gateway

import (
	"cmp"

	"github.com/throng-sim/throng/internal/contract"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

// noRoom is the room of an entity that is in none. Beside rooms, that is the open world.
var noRoom contract.Room

func roomOf(e *throngv1.FeedEvent) contract.Room {
	return contract.Room{e.GetRoomHigh(), e.GetRoomLow()}
}

// enterRoom keeps a view to one room: the one that it names, or that of the entity it follows, or the open world.
// For a player, the simulation says which it is.
func (g *Gateway) enterRoom(s *Subscriber, v *view) {
	named := s.Selection.room
	v.roomed, v.claimsRoom = true, g.catalog.OpenWorld || named != noRoom
	if !v.player && named != noRoom {
		v.room, v.shard = named, g.shardOfRoom(s, named)
		return
	}
	v.anchor = v.followed
	if v.player {
		v.anchor = cmp.Or(s.session.GetFollow(), v.self)
	}
	anchor, shard := g.replica.find(v.anchor)
	if shard == nobody && v.player && g.catalog.OpenWorld {
		// A player in a room must not see the open world because the entity that it follows has died, or is on its way.
		if g.wouldHold(s, v.anchor) {
			anchor, shard = g.replica.find(v.self)
		} else {
			v.area = false
		}
	}
	v.room, v.shard = anchor.room, shard
	if named != noRoom && named != v.room {
		v.area = false
	}
}

// wouldHold reports whether the replica would have an anchor, if that existed.
func (g *Gateway) wouldHold(s *Subscriber, anchor uint64) bool {
	if s.asked != nil && g.whole && g.honoured >= s.asked.version {
		return s.asked.anchor == anchor
	}
	return s.held != nil && s.held.anchor == anchor
}

// shardOfRoom goes by the entities that a subscriber has. If none is in the room, the shard is nobody.
func (g *Gateway) shardOfRoom(s *Subscriber, room contract.Room) int {
	for i := range s.known {
		if t, shard := g.replica.find(s.known[i].entity); t.room == room {
			return shard
		}
	}
	return nobody
}

// sharesRoom reports whether an entity is in the view's room. For a player, one with neither room nor position is in all.
func (v *view) sharesRoom(t *traits) bool {
	return !v.roomed || t.room == v.room || v.player && !t.placed && t.room == noRoom
}

// forOtherRoom reports whether an event names a room that keeps it from the subscriber.
func (v *view) forOtherRoom(e *throngv1.FeedEvent) bool {
	if room := roomOf(e); !v.roomed || room == noRoom || room == v.room || room == contract.OpenWorld && v.room == noRoom {
		return false
	}
	// A backend sees the entities that it lists in any room, so it hears of them too.
	return v.player || !v.claimsRoom || !v.lists(e.GetEvent().GetEntity())
}

// placedInRoom reports whether the place of an event, which is not for another room, lies in the view's room.
func (g *Gateway) placedInRoom(v *view, e *throngv1.FeedEvent) bool {
	if v.room == noRoom || roomOf(e) != noRoom {
		return true
	}
	// In a keyed world, a place without a room could be in any of the shard's rooms, but in no other.
	return !g.catalog.OpenWorld && int(e.GetShard())-1 == v.shard
}

// includeRoom adds a claim's area to what an interest wants of its room.
func (g *Gateway) includeRoom(in *throngv1.FeedInterest, rooms map[contract.Room]*throngv1.FeedRoom, c *claim) {
	room := rooms[c.room]
	if room == nil {
		room = &throngv1.FeedRoom{KeyHigh: c.room[0], KeyLow: c.room[1]}
		rooms[c.room], in.Rooms = room, append(in.Rooms, room)
	}
	room.Everything, room.Sample = room.Everything || c.everywhere, max(room.Sample, c.sample)
	room.Boxes = g.appendBoxes(room.Boxes, c)
	// A player's area may hold what is in all rooms.
	in.Unplaced = in.Unplaced || c.self != 0 && (c.everywhere || c.sample > 0)
}
