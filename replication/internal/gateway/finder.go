package gateway

import (
	"github.com/throng-sim/throng/internal/contract"
	"github.com/throng-sim/throng/replication/internal/interest"
)

// finder finds the slots of a replica by what they hold. It is built anew for each tick in which
// a subscriber asks for less than everything.
type finder struct {
	// built is the replica's stamp, as of which all of it holds.
	built uint64
	// The ID of a point is its slot, or the complement of that if its entity is not for everyone or has a room.
	points []interest.Point
	index  interest.Index
	// controlled and grouped list the entities without a position, by their Access.
	controlled map[uint64][]int32
	grouped    map[uint32][]int32
	// Rooms all lie on one plane in the index, so each also has a list of its entities. That of noRoom has only those with a position.
	rooms map[contract.Room][]int32
}

func (f *finder) bytes() int {
	return 24*cap(f.points) + f.index.Bytes() + 64*(len(f.controlled)+len(f.grouped)+len(f.rooms))
}

// prepare makes the entities ready to be searched.
func (r *replica) prepare(space *interest.Space) {
	if r.built == r.stamp {
		return
	}
	r.built, r.points = r.stamp, r.points[:0]
	r.controlled, r.grouped, r.rooms = reuse(r.controlled), reuse(r.grouped), reuse(r.rooms)
	for at := range int32(len(r.headers)) {
		if form := r.formOf(at); form.shape.placed && !form.guarded && r.catalog.Room < 0 {
			x, y := placeIn(r.data(at))
			r.points = append(r.points, interest.Point{X: x, Y: y, ID: at})
			continue
		}
		t := r.traits(at)
		if t.room != noRoom || t.placed && r.catalog.Room >= 0 {
			r.rooms[t.room] = append(r.rooms[t.room], at)
		}
		if t.placed {
			id := at
			if t.access.Audience != contract.Everyone || t.room != noRoom {
				id = ^at
			}
			r.points = append(r.points, interest.Point{X: t.x, Y: t.y, ID: id})
			continue
		}
		if controller := t.access.Controller; controller != 0 {
			r.controlled[controller] = append(r.controlled[controller], at)
		}
		if group := t.access.Group; group != 0 {
			r.grouped[group] = append(r.grouped[group], at)
		}
	}
	r.index.Build(r.points, space)
}

// reuse empties each list, and drops those that were empty already.
func reuse[K comparable](lists map[K][]int32) map[K][]int32 {
	if lists == nil {
		return map[K][]int32{}
	}
	for key, list := range lists {
		if len(list) == 0 {
			delete(lists, key)
		} else {
			lists[key] = list[:0]
		}
	}
	return lists
}
