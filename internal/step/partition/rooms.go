package partition

import (
	"cmp"
	"math"
	"slices"

	"github.com/throng-sim/throng/internal/step/signalqueue"
)

// A room starts on the shard that its key hashes to. That spreads many small rooms evenly, and needs no record
// of any. The map moves only the rooms that weigh enough to matter, and forgets each when it is empty.

const (
	// MaxPlacedRooms bounds the rooms that the map has moved. Every shard stores the list.
	MaxPlacedRooms = 1024
	// RoomShare is the part of its shard's weight from which a room is worth moving: one in so many.
	RoomShare = 16
	// leastGap is the difference between two shards below which no room moves.
	leastGap = 16 * Unit
)

// spreadRooms moves rooms from the heavy shards to the lightest.
func (p *planner) spreadRooms() {
	loads := make([]uint64, p.world.Usable())
	var donors []int
	for shard, w := range p.weighings {
		if shard < len(loads) {
			loads[shard] = w.Weight + w.RoomWeight
		}
		if len(w.Rooms) > 0 {
			donors = append(donors, shard)
		}
	}
	slices.SortFunc(donors, func(a, b int) int { return cmp.Or(cmp.Compare(loads[b], loads[a]), cmp.Compare(a, b)) })
	for shard := range p.touched { // Its next weight is not known, so it takes no room now.
		loads[shard] = math.MaxUint64 / 2
	}
	for _, from := range donors {
		for _, room := range p.weighings[from].Rooms {
			key := keyOf(room)
			if room.Weight == 0 {
				delete(p.rooms, key)
				p.changed = true
				continue
			}
			to := slices.Index(loads, slices.Min(loads))
			// It must leave the other shard clearly lighter than this one was, or a room could go back and forth.
			if p.touched[from] || loads[from] < loads[to]+max(leastGap, room.Weight+room.Weight/2) || !p.place(key, to) {
				continue
			}
			loads[from] -= room.Weight
			loads[to] += room.Weight
		}
	}
}

// place moves a room, unless the map is full.
func (d *draft) place(room signalqueue.Key, shard int) bool {
	_, placed := d.rooms[room]
	switch {
	case shard == room.Home(d.world.Usable()):
		delete(d.rooms, room)
	case placed || len(d.rooms) < MaxPlacedRooms:
		d.rooms[room] = shard
	default:
		return false
	}
	d.changed = true
	return true
}
