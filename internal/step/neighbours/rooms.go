package neighbours

import (
	"sort"

	"github.com/throng-sim/throng/internal/step/neighbours/strips"
	"github.com/throng-sim/throng/internal/step/signalqueue"
)

// indexRooms gives each room an index of its own, over its part of Items.
func (s *Selection) indexRooms(cut strips.Cut) {
	for _, index := range s.Rooms { // The order does not matter: a spare is only memory.
		s.spareRooms = append(s.spareRooms, index)
	}
	clear(s.Rooms)
	if s.Rooms == nil {
		s.Rooms = map[signalqueue.Key]*strips.Index{}
	}
	s.Open.Build(cut, nil, nil, 0)
	items, rooms := s.unsorted, s.itemRooms[:0]
	for i := range items {
		rooms = append(rooms, s.rooms[items[i].Source])
	}
	s.itemRooms = rooms
	sort.Sort(byRoom{rooms, items})
	for from, to := 0, 0; from < len(items); from = to {
		for to < len(items) && rooms[to] == rooms[from] {
			to++
		}
		s.indexOf(rooms[from]).Build(cut, items[from:to], s.Items[from:to], from)
	}
}

func (s *Selection) indexOf(room signalqueue.Key) *strips.Index {
	if room == (signalqueue.Key{}) {
		return &s.Open
	}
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

func (b byRoom) Less(i, j int) bool {
	x, y := b.rooms[i], b.rooms[j]
	return x.High < y.High || x.High == y.High && x.Low < y.Low
}

func (b byRoom) Swap(i, j int) {
	b.rooms[i], b.rooms[j] = b.rooms[j], b.rooms[i]
	b.items[i], b.items[j] = b.items[j], b.items[i]
}
