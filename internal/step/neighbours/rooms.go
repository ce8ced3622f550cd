package neighbours

import (
	"sort"

	"github.com/throng-sim/throng/internal/step/neighbours/strips"
	"github.com/throng-sim/throng/internal/step/partition"
	"github.com/throng-sim/throng/internal/step/signalqueue"
)

// setRoomsAside leaves only the items of the open world in the unsorted list.
func (s *Selection) setRoomsAside() {
	s.inRooms = s.inRooms[:0]
	if !s.sight.Roomed {
		return
	}
	open := s.unsorted[:0]
	for _, item := range s.unsorted {
		if item.Source < len(s.rooms) && s.rooms[item.Source] != (signalqueue.Key{}) {
			s.inRooms = append(s.inRooms, item)
		} else {
			open = append(open, item)
		}
	}
	s.unsorted = open
}

// indexRooms gives each room an index of its own, over its part of the items from a place on.
func (s *Selection) indexRooms(cut strips.Cut, first int) {
	for _, index := range s.Rooms { // The order does not matter: a spare is only memory.
		s.spareRooms = append(s.spareRooms, index)
	}
	clear(s.Rooms)
	if s.Rooms == nil {
		s.Rooms = map[signalqueue.Key]*strips.Index{}
	}
	items, rooms := s.unsorted[first:], s.itemRooms[:0]
	for i := range items {
		rooms = append(rooms, s.rooms[items[i].Source])
	}
	s.itemRooms = rooms
	sort.Sort(byRoom{rooms, items})
	for from, to := 0, 0; from < len(items); from = to {
		for to < len(items) && rooms[to] == rooms[from] {
			to++
		}
		s.indexOf(rooms[from]).Build(cut, items[from:to], s.Items[first+from:first+to], first+from)
	}
}

func (s *Selection) indexOf(room signalqueue.Key) *strips.Index {
	if n := len(s.spareRooms) - 1; n >= 0 {
		s.Rooms[room], s.spareRooms = s.spareRooms[n], s.spareRooms[:n]
	} else {
		s.Rooms[room] = new(strips.Index)
	}
	return s.Rooms[room]
}

// byRoom brings the items of each room together. rooms[i] is the room of items[i].
type byRoom struct {
	rooms []signalqueue.Key
	items []strips.Item
}

func (b byRoom) Len() int { return len(b.rooms) }

func (b byRoom) Less(i, j int) bool { return partition.CompareRooms(b.rooms[i], b.rooms[j]) < 0 }

func (b byRoom) Swap(i, j int) {
	b.rooms[i], b.rooms[j] = b.rooms[j], b.rooms[i]
	b.items[i], b.items[j] = b.items[j], b.items[i]
}
