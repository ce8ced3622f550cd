package interest

import (
	"github.com/throng-sim/throng/internal/contract"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

// filterSide is the resolution at which a filter holds the union of its boxes.
const filterSide = 128

// Filter tells a publisher, at a fixed cost for each entity, whether a gateway wants it.
// Near the edge of an area it may say yes in vain. It never changes.
type Filter struct {
	everything bool
	sample     float64
	bounds     Box
	grid       grid
	cells      []bool
	templates  []bool
	entities   Set
	groups     map[uint32]bool

	// If openWorld is set, everything, sample, bounds and templates hold for no entity in a room.
	openWorld bool
	rooms     map[contract.Room]*roomFilter
	unplaced  bool
}

// NewFilter compiles a gateway's interest. OpenWorld says that there are rooms beside an open world.
func NewFilter(in *throngv1.FeedInterest, s *Space, templates int, openWorld bool) *Filter {
	f := &Filter{
		everything: in.GetEverything(), sample: in.GetSample(), bounds: Nowhere, groups: map[uint32]bool{},
		openWorld: openWorld, rooms: newRoomFilters(in.GetRooms()), unplaced: in.GetUnplaced(),
	}
	var boxes []Box
	for v := in.GetBoxes(); len(v) >= 4; v = v[4:] {
		boxes = append(boxes, Box{v[0], v[1], v[2], v[3]})
		f.bounds = f.bounds.Union(boxes[len(boxes)-1])
	}
	if len(boxes) > 1 {
		f.paint(boxes, s)
	}
	for _, t := range in.GetTemplates() {
		if f.templates == nil {
			f.templates = make([]bool, templates+1)
		}
		if int(t) <= templates {
			f.templates[t] = true
		}
	}
	for _, e := range in.GetEntities() {
		f.entities.Add(e)
	}
	for _, g := range in.GetGroups() {
		f.groups[g] = true
	}
	return f
}

func (f *Filter) paint(boxes []Box, s *Space) {
	f.grid = newGrid(f.bounds, s, filterSide)
	f.cells = make([]bool, filterSide*filterSide)
	var filled [filterSide]bool
	for i := range filled {
		filled[i] = true
	}
	for _, b := range boxes {
		first, last := f.grid.column(b.MinX), f.grid.column(b.MaxX)
		for row, end := f.grid.row(b.MinY), f.grid.row(b.MaxY); row <= end && first <= last; row++ {
			copy(f.cells[row*filterSide+first:row*filterSide+last+1], filled[:])
		}
	}
}

// Hears reports whether an event at a place is wanted. Its room may be zero.
func (f *Filter) Hears(room contract.Room, x, y float64) bool {
	if room == (contract.Room{}) {
		// In a keyed world it may be for any room of its shard.
		return f.covers(x, y) || !f.openWorld && len(f.rooms) > 0
	}
	return f.rooms[room].covers(x, y) || !f.openWorld && f.covers(x, y)
}

func (f *Filter) covers(x, y float64) bool {
	return f.everything || f.bounds.Contains(x, y) && f.painted(x, y)
}

func (f *Filter) painted(x, y float64) bool {
	return f.cells == nil || f.cells[f.grid.row(y)*filterSide+f.grid.column(x)]
}

// Select appends the wanted rows of a chunk. The entities in also are wanted too.
func (f *Filter) Select(rows []int32, c *contract.Chunk, also *Set) []int32 {
	if c.Rooms != nil && (f.openWorld || len(f.rooms) > 0) {
		return f.selectByRoom(rows, c, also)
	}
	if c.Positions != nil && !f.everything && f.sample == 0 && f.templates == nil && f.entities.Empty() && also.Empty() {
		if f.bounds == Nowhere {
			return rows
		}
		for row := range c.Positions {
			if p := &c.Positions[row]; f.bounds.Contains(p[0], p[1]) && f.painted(p[0], p[1]) {
				rows = append(rows, int32(row))
			}
		}
		return rows
	}
	for row, entity := range c.Entities {
		if f.everything || f.wants(c, row) || f.entities.Has(entity) || also.Has(entity) || Rank(entity) < f.sample {
			rows = append(rows, int32(row))
		}
	}
	return rows
}

func (f *Filter) wants(c *contract.Chunk, row int) bool {
	if f.templates != nil && c.Templates != nil && f.templates[c.Templates[row]] {
		return true
	}
	if c.Positions != nil {
		return f.covers(c.Positions[row][0], c.Positions[row][1])
	}
	return f.unplaced || f.wantsItem(c, row)
}

// wantsItem reports whether an entity without a position belongs to a wanted entity or group.
func (f *Filter) wantsItem(c *contract.Chunk, row int) bool {
	return c.Positions == nil && c.Access != nil && (f.entities.Has(c.Access[row].Controller) || f.groups[c.Access[row].Group])
}

// Rank spreads entities evenly from 0 to 1. A sample holds those below its share, on whichever shard they are.
func Rank(entity uint64) float64 {
	entity = (entity ^ entity>>32) * 0xD6E8FEB86659FD93
	entity = (entity ^ entity>>32) * 0xD6E8FEB86659FD93
	return float64(entity>>11) / (1 << 53)
}

// Set is a set of entities that is quick to say no.
type Set struct {
	members map[uint64]struct{}
	bloom   [256]uint64
}

func bloomBit(entity uint64) uint64 { return entity * 0x9E3779B97F4A7C15 >> 50 }

// Add puts an entity in the set.
func (s *Set) Add(entity uint64) {
	if s.members == nil {
		s.members = map[uint64]struct{}{}
	}
	s.members[entity] = struct{}{}
	bit := bloomBit(entity)
	s.bloom[bit>>6] |= 1 << (bit & 63)
}

// Has reports whether an entity is in the set.
func (s *Set) Has(entity uint64) bool {
	if bit := bloomBit(entity); s.bloom[bit>>6]&(1<<(bit&63)) == 0 {
		return false
	}
	_, ok := s.members[entity]
	return ok
}

// Len returns the number of members.
func (s *Set) Len() int { return len(s.members) }

// Empty reports whether the set has no members.
func (s *Set) Empty() bool { return len(s.members) == 0 }

// Clear empties the set.
func (s *Set) Clear() {
	if !s.Empty() {
		clear(s.members)
		s.bloom = [256]uint64{}
	}
}
