package neighbours

import (
	"slices"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/throng-sim/throng/internal/step/neighbours/strips"
	"github.com/throng-sim/throng/internal/step/partition"
	"github.com/throng-sim/throng/internal/step/signalqueue"
)

// Selection is one processor's index of the entities that have some visible elements and lack others.
//
// It copies their columns at the start of a tick, so it shows the previous tick whatever processors
// write meanwhile. Sorting costs far more than copying, and waits for the tick's first query.
type Selection struct {
	Radius float64
	// Keeps is how many ticks before the last it can go back, and Step how far an entity moves in one without jumping.
	Keeps int
	Step  float64
	// Items and their Coordinates are in the order of the indexes. They and the indexes are valid after Prepare.
	Items       []strips.Item
	Coordinates strips.Coordinates
	// Open indexes the entities without a room, and Rooms those with one.
	Open  strips.Index
	Rooms map[signalqueue.Key]*strips.Index

	sight         *Sight
	with, without []int
	copies        []copyOf
	reserved      int // the most items that memory has been asked for

	// What was captured, in step with each other. Ghosts come last, and have no rooms.
	entities   []uint64
	positions  []partition.Point
	rooms      []signalqueue.Key
	identities []uint64 // empty in a world without those

	mu         sync.Mutex
	prepared   atomic.Bool
	unsorted   []strips.Item
	inRooms    []strips.Item
	itemRooms  []signalqueue.Key
	spareRooms []*strips.Index
}

// Copy is a selection's values of one element.
type Copy interface {
	Clear()
	// AddColumn and AddPacked capture the values of some local entities, or of one ghost.
	AddColumn(c Column, rows int)
	AddPacked(packed []byte)
	// Arrange lines the values up with items, whose Source is a place in the order of capture.
	Arrange(items []strips.Item)
}

// copyOf is a Copy with its element: a place in Format.Visible, or negative for the position.
type copyOf struct {
	Copy
	visible int
}

func (s *Selection) accepts(has func(visible int) bool) bool {
	for _, visible := range s.with {
		if !has(visible) {
			return false
		}
	}
	return !slices.ContainsFunc(s.without, has)
}

func (s *Selection) acceptsChunk(c *Chunk) bool {
	return s.accepts(func(visible int) bool { return c.Visible[visible].Base != nil })
}

func (s *Selection) capture(chunks []Chunk, ghosts []byte) {
	s.prepared.Store(false)
	s.reserve(chunks, ghosts)
	s.entities, s.positions, s.rooms, s.identities = s.entities[:0], s.positions[:0], s.rooms[:0], s.identities[:0]
	for _, c := range s.copies {
		c.Clear()
	}
	for i := range chunks {
		if c := &chunks[i]; s.acceptsChunk(c) {
			s.captureChunk(c)
		}
	}
	for len(ghosts) > 0 {
		g := FirstGhost(ghosts)
		ghosts = ghosts[len(g):]
		if !s.accepts(g.has) {
			continue
		}
		s.entities, s.positions = append(s.entities, g.Entity()), append(s.positions, partition.Point{g.coordinate(0), g.coordinate(1)})
		if s.sight.Format.Identified {
			s.identities = append(s.identities, g.Identity())
		}
		for _, c := range s.copies {
			c.AddPacked(s.sight.Format.Value(g, c.visible))
		}
	}
}

// reserve asks for the memory of the copies and the index, if they are about to grow.
func (s *Selection) reserve(chunks []Chunk, ghosts []byte) {
	const itemBytes, leastGhost = 176, 32
	items := len(ghosts) / leastGhost
	for i := range chunks {
		if s.acceptsChunk(&chunks[i]) {
			items += len(chunks[i].Entities)
		}
	}
	if items > s.reserved && s.sight.Need != nil {
		s.sight.Need((items - s.reserved) * itemBytes)
		s.reserved = items
	}
}

func (s *Selection) captureChunk(c *Chunk) {
	s.entities, s.positions = append(s.entities, c.Entities...), append(s.positions, c.Positions...)
	s.identities = append(s.identities, c.Identities...)
	if s.sight.Roomed {
		s.rooms = append(s.rooms, c.Rooms...)
		s.rooms = append(s.rooms, make([]signalqueue.Key, len(s.entities)-len(s.rooms))...)
	}
	for _, into := range s.copies {
		column := Column{unsafe.Pointer(&c.Positions[0]), unsafe.Sizeof(c.Positions[0])}
		if into.visible >= 0 {
			column = c.Visible[into.visible]
		}
		into.AddColumn(column, len(c.Entities))
	}
}

// Prepare builds the indexes, unless that has been done in this tick. Parallel tasks may call it.
func (s *Selection) Prepare() {
	if !s.prepared.Load() {
		s.prepare()
	}
}

func (s *Selection) prepare() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.prepared.Load() {
		return
	}
	s.unsorted = slices.Grow(s.unsorted[:0], len(s.entities))[:len(s.entities)]
	// An index settles ties by what it is given as the entity.
	for i, e := range s.tieBreakers() {
		s.unsorted[i] = strips.Item{X: s.positions[i][0], Y: s.positions[i][1], Entity: e, Source: i}
	}
	s.setRoomsAside()
	s.unwrap(0, s.sight.Box)
	open := len(s.unsorted)
	s.unsorted = append(s.unsorted, s.inRooms...)
	s.unwrap(open, s.sight.Plane)
	cut := strips.NewCut(s.sight.Map.Size[1], s.Radius)
	s.Items = slices.Grow(s.Items[:0], len(s.unsorted))[:len(s.unsorted)]
	s.Open.Build(cut, s.unsorted[:open], s.Items[:open], 0)
	if s.sight.Roomed {
		s.indexRooms(cut, open)
	}
	if s.sight.Format.Identified {
		for i := range s.Items {
			s.Items[i].Entity = s.entities[s.Items[i].Source]
		}
	}
	s.Coordinates.Set(s.Items)
	for _, c := range s.copies {
		c.Arrange(s.Items)
	}
	s.prepared.Store(true)
}

func (s *Selection) tieBreakers() []uint64 {
	if s.sight.Format.Identified {
		return s.identities
	}
	return s.entities
}

// Identity returns that of the item at a place, or its handle in a world without identities.
func (s *Selection) Identity(at int) uint64 { return s.tieBreakers()[s.Items[at].Source] }

// unwrap moves or copies the items from a place on that are in sight across the world's edge to where they are seen.
func (s *Selection) unwrap(first int, sight partition.Box) {
	if m := s.sight.Map; m.Wrap {
		s.unwrapAlong(first, func(item *strips.Item) *float64 { return &item.X }, sight.MinX, sight.MaxX, m.Size[0])
		s.unwrapAlong(first, func(item *strips.Item) *float64 { return &item.Y }, sight.MinY, sight.MaxY, m.Size[1])
	}
}

func (s *Selection) unwrapAlong(first int, coordinate func(*strips.Item) *float64, low, high, size float64) {
	if low > 0 && high < size {
		return
	}
	// A little more than the sight is taken, so that rounding cannot lose an item at its very edge.
	slack := float64(size * 0x1p-40)
	low, high = low-slack, high+slack
	for i, end := first, len(s.unsorted); i < end; i++ {
		v := *coordinate(&s.unsorted[i])
		if v-size < low && v+size > high {
			continue
		}
		image := v - size
		if image < low {
			image = v + size
		}
		if v >= low && v <= high {
			s.unsorted = append(s.unsorted, s.unsorted[i])
		}
		*coordinate(&s.unsorted[i]) = image
	}
}
