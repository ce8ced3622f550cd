package nearby

import (
	"fmt"
	"slices"
	"unsafe"

	"github.com/throng-sim/throng/internal/ecshost"
	"github.com/throng-sim/throng/internal/partition"
	"github.com/throng-sim/throng/internal/post"
	"github.com/throng-sim/throng/internal/strips"
)

// Chunk is a run of a shard's own entities that have a position and something visible.
type Chunk struct {
	Entities  []uint64
	Positions []partition.Point
	// Rooms is nil unless the world is keyed and the entities have one.
	Rooms []post.Key
	// Visible is in step with Format.Visible.
	Visible []Column
}

// Column is an element's values in a chunk. Base is nil if the entities lack the element.
type Column struct {
	Base   unsafe.Pointer
	Stride uintptr
}

// at returns a row's value. SAFETY: the row must be one of the chunk's.
func (c Column) at(row int) unsafe.Pointer { return unsafe.Add(c.Base, uintptr(row)*c.Stride) }

// Sights holds the Sight of each world that is a shard.
var Sights = ecshost.NewKey[Sight]()

// Sight is all that one shard's neighbour queries can see.
type Sight struct {
	Format *Format
	Grid   *partition.Grid
	// Box holds the positions of which the shard knows everything.
	Box   partition.Box
	Keyed bool

	selections []*Selection
	// Scratch space for building an index.
	items  []strips.Item
	rooms  []post.Key
	ghosts []Ghost
}

// Selection is one processor's index of the entities that have some visible elements and lack others.
// It holds copies, so it shows the previous tick whatever processors write meanwhile.
type Selection struct {
	Radius float64
	// Items is in the order of the indexes, and so is each of Copies.
	Items  []strips.Item
	Copies []Copy
	// Open indexes the entities without a room, and Rooms those with one.
	Open  strips.Index
	Rooms map[post.Key]*strips.Index

	with, without []int
	spareRooms    []*strips.Index
}

// Copy is a selection's values of one element.
type Copy interface {
	// Gather fills the copy with a value for each item.
	Gather(items []strips.Item, from *Source)
}

// Source finds the values of one element for the items of a selection.
type Source struct {
	sight   *Sight
	chunks  []Chunk
	visible int // negative for the position
}

// Local returns the address of a local item's value, or nil for a ghost.
func (s *Source) Local(item *strips.Item) unsafe.Pointer {
	switch {
	case item.Source < 0:
		return nil
	case s.visible < 0:
		return unsafe.Pointer(&s.chunks[item.Source].Positions[item.Row])
	}
	return s.chunks[item.Source].Visible[s.visible].at(int(item.Row))
}

// Packed returns the packed value of a ghost.
func (s *Source) Packed(item *strips.Item) []byte {
	return s.sight.Format.value(s.sight.ghosts[item.Row], s.visible)
}

// copyOf is a Copy with the element that it is of.
type copyOf struct {
	Copy
	visible int
}

// Select adds a selection for queries of up to this radius.
func (s *Sight) Select(radius float64) *Selection {
	selection := &Selection{Radius: radius}
	s.selections = append(s.selections, selection)
	return selection
}

// Used reports whether any processor has a selection.
func (s *Sight) Used() bool { return len(s.selections) > 0 }

// Reach returns the largest radius of all selections.
func (s *Sight) Reach() (reach float64) {
	for _, selection := range s.selections {
		reach = max(reach, selection.Radius)
	}
	return reach
}

// Require narrows a selection to the entities that have an element, or that lack it. If into
// is not nil it gets their values. The position, which is element 0, need not be visible.
func (s *Sight) Require(selection *Selection, element int, name string, present bool, into Copy) {
	visible := slices.IndexFunc(s.Format.Visible, func(e Element) bool { return e.ID == element })
	switch {
	case element == 0 && present:
		visible = -1
	case visible < 0:
		panic(fmt.Errorf("space: neighbours cannot be told by %q: register it with the option Visible", name))
	case present:
		selection.with = append(selection.with, visible)
	default:
		selection.without = append(selection.without, visible)
	}
	if into != nil {
		selection.Copies = append(selection.Copies, copyOf{into, visible})
	}
}

func (selection *Selection) accepts(has func(visible int) bool) bool {
	for _, visible := range selection.with {
		if !has(visible) {
			return false
		}
	}
	return !slices.ContainsFunc(selection.without, has)
}

// Build indexes the shard's own entities and its ghosts, for every selection.
func (s *Sight) Build(chunks []Chunk, ghosts []byte) {
	s.ghosts = s.ghosts[:0]
	for len(ghosts) > 0 {
		g := FirstGhost(ghosts)
		s.ghosts, ghosts = append(s.ghosts, g), ghosts[len(g):]
	}
	for _, selection := range s.selections {
		s.collect(selection, chunks)
		s.index(selection)
		for _, c := range selection.Copies {
			c.Gather(selection.Items, &Source{s, chunks, c.(copyOf).visible})
		}
	}
}

// collect lists a selection's items in no useful order.
func (s *Sight) collect(selection *Selection, chunks []Chunk) {
	s.items = s.items[:0]
	for i := range chunks {
		c := &chunks[i]
		if !selection.accepts(func(visible int) bool { return c.Visible[visible].Base != nil }) {
			continue
		}
		at := len(s.items)
		s.items = slices.Grow(s.items, len(c.Entities))[:at+len(c.Entities)]
		items, positions := s.items[at:], c.Positions[:len(c.Entities)]
		for row, e := range c.Entities {
			items[row] = strips.Item{X: positions[row][0], Y: positions[row][1], Entity: e, Source: int32(i), Row: int32(row)}
		}
	}
	for i, g := range s.ghosts {
		if selection.accepts(g.has) {
			s.items = append(s.items, strips.Item{X: g.coordinate(0), Y: g.coordinate(1), Entity: g.Entity(), Source: -1, Row: int32(i)})
		}
	}
	if s.Grid.Wrap {
		s.unwrap(0)
		s.unwrap(1)
	}
	s.rooms = s.rooms[:0]
	for i := 0; s.Keyed && i < len(s.items); i++ {
		var room post.Key
		if item := &s.items[i]; item.Source >= 0 && chunks[item.Source].Rooms != nil {
			room = chunks[item.Source].Rooms[item.Row]
		}
		s.rooms = append(s.rooms, room)
	}
}

// unwrap moves or copies the items that are in sight across the world's edge to where they are seen.
func (s *Sight) unwrap(axis int) {
	low, high, size := s.Box.MinX, s.Box.MaxX, s.Grid.Size[axis]
	if axis == 1 {
		low, high = s.Box.MinY, s.Box.MaxY
	}
	if low > 0 && high < size {
		return
	}
	// A little more than the sight is taken, so that rounding cannot lose an item at its very edge.
	slack := float64(size * 0x1p-40)
	low, high = low-slack, high+slack
	coordinate := func(item *strips.Item) *float64 {
		if axis == 0 {
			return &item.X
		}
		return &item.Y
	}
	for i := range len(s.items) {
		v := *coordinate(&s.items[i])
		if v-size < low && v+size > high {
			continue
		}
		image := v - size
		if image < low {
			image = v + size
		}
		if v >= low && v <= high {
			s.items = append(s.items, s.items[i])
		}
		*coordinate(&s.items[i]) = image
	}
}

// index sorts the collected items into the selection.
func (s *Sight) index(selection *Selection) {
	cut := strips.NewCut(s.Grid.Size[1], selection.Radius)
	selection.Items = slices.Grow(selection.Items[:0], len(s.items)+strips.Slack)[:len(s.items)]
	if !s.Keyed {
		selection.Open.Build(cut, s.items, selection.Items, 0)
		return
	}
	for _, index := range selection.Rooms { // The order does not matter: a spare is only memory.
		selection.spareRooms = append(selection.spareRooms, index)
	}
	if clear(selection.Rooms); selection.Rooms == nil {
		selection.Rooms = map[post.Key]*strips.Index{}
	}
	selection.Open.Build(cut, nil, nil, 0)
	sortByRoom(s.rooms, s.items)
	for from, to := 0, 0; from < len(s.items); from = to {
		for to < len(s.items) && s.rooms[to] == s.rooms[from] {
			to++
		}
		selection.indexOf(s.rooms[from]).Build(cut, s.items[from:to], selection.Items[from:to], from)
	}
}

func (selection *Selection) indexOf(room post.Key) *strips.Index {
	if room == (post.Key{}) {
		return &selection.Open
	}
	if n := len(selection.spareRooms) - 1; n >= 0 {
		selection.Rooms[room], selection.spareRooms = selection.spareRooms[n], selection.spareRooms[:n]
	} else {
		selection.Rooms[room] = new(strips.Index)
	}
	return selection.Rooms[room]
}
