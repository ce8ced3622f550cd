package interest

import (
	"github.com/throng-sim/throng/internal/contract"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

// roomFilter is what a gateway wants of one room, or nil for nothing. There may be thousands, and
// they are made anew with each interest, so one holds only the bounds of its boxes.
type roomFilter struct {
	everything bool
	sample     float64
	bounds     Box
}

func newRoomFilters(rooms []*throngv1.FeedRoom) map[contract.Room]*roomFilter {
	filters := make(map[contract.Room]*roomFilter, len(rooms))
	for _, in := range rooms {
		r := &roomFilter{everything: in.GetEverything(), sample: in.GetSample(), bounds: Nowhere}
		for v := in.GetBoxes(); len(v) >= 4; v = v[4:] {
			r.bounds = r.bounds.Union(Box{v[0], v[1], v[2], v[3]})
		}
		filters[contract.Room{in.GetKeyHigh(), in.GetKeyLow()}] = r
	}
	return filters
}

func (r *roomFilter) covers(x, y float64) bool {
	return r != nil && (r.everything || r.bounds.Contains(x, y))
}

func (r *roomFilter) wants(c *contract.Chunk, row int) bool {
	return r != nil && (r.everything || Rank(c.Entities[row]) < r.sample ||
		c.Positions != nil && r.bounds.Contains(c.Positions[row][0], c.Positions[row][1]))
}

// selectByRoom is Select for a chunk whose entities may be in rooms.
func (f *Filter) selectByRoom(rows []int32, c *contract.Chunk, also *Set) []int32 {
	var room contract.Room
	var ofRoom *roomFilter
	for row, entity := range c.Entities {
		if c.Rooms[row] != room {
			room = c.Rooms[row]
			ofRoom = f.rooms[room]
		}
		wanted := ofRoom.wants(c, row) || f.entities.Has(entity) || also.Has(entity) || f.wantsItem(c, row)
		if !wanted && (!f.openWorld || room == contract.Room{}) {
			wanted = f.everything || f.wants(c, row) || Rank(entity) < f.sample
		}
		if wanted {
			rows = append(rows, int32(row))
		}
	}
	return rows
}
