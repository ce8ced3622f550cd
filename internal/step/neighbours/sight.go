package neighbours

import (
	"fmt"
	"slices"
	"unsafe"

	"github.com/throng-sim/throng/internal/step/ecsaccess"
	"github.com/throng-sim/throng/internal/step/partition"
	"github.com/throng-sim/throng/internal/step/signalqueue"
)

// Chunk is a run of a shard's own entities that have a position and something visible.
type Chunk struct {
	Entities  []uint64
	Positions []partition.Point
	// Identities is nil in a world without those.
	Identities []uint64
	// Rooms is nil unless rooms count and the entities have one.
	Rooms []signalqueue.Key
	// Visible is in step with Format.Visible.
	Visible []Column
}

// InRoom reports whether a row's entity is outside the open world.
func (c *Chunk) InRoom(row int) bool { return c.Rooms != nil && c.Rooms[row] != signalqueue.Key{} }

// Column is an element's values in a chunk. Base is nil if the entities lack the element.
type Column struct {
	Base   unsafe.Pointer
	Stride uintptr
}

// at returns a row's value. SAFETY: the row must be one of the chunk's.
func (c Column) at(row int) unsafe.Pointer { return unsafe.Add(c.Base, uintptr(row)*c.Stride) }

// Sights holds the Sight of each world that is a shard.
var Sights = ecsaccess.NewKey[Sight]()

// Sight is all that one shard's neighbour queries can see.
type Sight struct {
	Format *Format
	// Map gives the world's size and margin.
	Map *partition.Map
	// Box holds the positions in the open world of which the shard knows everything, and Plane those in its rooms.
	Box, Plane partition.Box
	// Roomed is set if an entity's room counts.
	Roomed bool
	// Need, if set, is called before the selections grow. It may panic.
	Need func(bytes int)

	selections []*Selection
	past       past
}

// Select adds a selection for queries of up to this radius.
func (s *Sight) Select(radius float64) *Selection {
	selection := &Selection{Radius: radius, sight: s}
	s.selections = append(s.selections, selection)
	return selection
}

// Used reports whether any processor has a selection.
func (s *Sight) Used() bool { return len(s.selections) > 0 }

// Reach returns the largest radius of all selections.
func (s *Sight) Reach() (reach float64) {
	for _, selection := range s.selections {
		reach = max(reach, selection.Radius+selection.Step)
	}
	return reach
}

// Require narrows a selection to the entities that have an element, or that lack it. If into
// is not nil it gets their values. The position, which is element 0, need not be visible.
// It returns the element's number for [Format.Value].
func (s *Sight) Require(selection *Selection, element int, name string, present bool, into Copy) int {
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
		selection.copies = append(selection.copies, copyOf{into, visible})
	}
	return visible
}

// Wants reports whether a chunk's entities are of use to a selection. It also does if there is
// none, since ghosts then still tell a shard who lives next door.
func (s *Sight) Wants(c *Chunk) bool {
	for _, selection := range s.selections {
		if selection.acceptsChunk(c) {
			return true
		}
	}
	return !s.Used()
}

// SameAs reports whether two shards have declared the same selections.
func (s *Sight) SameAs(other *Sight) bool {
	return slices.EqualFunc(s.selections, other.selections, func(a, b *Selection) bool {
		return a.Radius == b.Radius && a.Keeps == b.Keeps && a.Step == b.Step && slices.Equal(a.with, b.with) && slices.Equal(a.without, b.without)
	})
}

// String describes the selections, which decide what ghosts a shard needs.
func (s *Sight) String() (text string) {
	for _, selection := range s.selections {
		text += fmt.Sprintln(selection.Radius, selection.with, selection.without)
		if selection.Keeps > 0 {
			text += fmt.Sprintln(selection.Keeps, selection.Step)
		}
	}
	return text
}

// Capture has every selection copy what it needs of the shard's own entities and its ghosts.
func (s *Sight) Capture(chunks []Chunk, ghosts []byte) {
	for _, selection := range s.selections {
		selection.capture(chunks, ghosts)
	}
}
