package space

import (
	"fmt"
	"reflect"
	"slices"
	"unsafe"

	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/internal/layout"
	"github.com/throng-sim/throng/internal/nearby"
	"github.com/throng-sim/throng/internal/post"
	"github.com/throng-sim/throng/internal/strips"
)

// Neighbourhood finds the visible entities around a place, on either side of any border.
//
// It shows them as they were at the end of the previous tick, the shard's own as well as the
// ghosts of others, and always in the same order. So no result depends on where a border runs
// or on which processor ran first. To change a neighbour, send it a signal.
type Neighbourhood struct {
	// Area holds the entities that are in no room, which in a grid world is all of them.
	Area

	world     *ecs.World
	sight     *nearby.Sight
	selection *nearby.Selection
}

// NewNeighbourhood declares that a processor makes queries of up to a radius, which must be within
// the world's margin. The index is rebuilt in every tick, and is fastest for queries of about that radius.
func NewNeighbourhood(p *ecs.Processor, radius float64) *Neighbourhood {
	sight := nearby.Sights.Get(p.World())
	if sight == nil {
		panic("space: neighbourhoods need a shard: run this processor in a simulation")
	}
	if !(radius > 0) { // NaN must fail too.
		panic(fmt.Errorf("space: a neighbourhood needs a positive radius, not %v", radius))
	}
	n := &Neighbourhood{world: p.World(), sight: sight, selection: sight.Select(radius)}
	n.Area = Area{n, &n.selection.Open}
	return n
}

var nobody strips.Index

// In returns the entities of one room of a keyed world. Only the room's own shard has any.
func (n *Neighbourhood) In(room Room) Area {
	if !n.sight.Keyed || room.Key.IsZero() {
		return n.Area
	}
	// SAFETY: a Room is a signals.Key, which is a post.Key.
	if index := n.selection.Rooms[*(*post.Key)(unsafe.Pointer(&room))]; index != nil {
		return Area{n, index}
	}
	return Area{n, &nobody}
}

// With narrows a neighbourhood to the entities that have a visible fragment or tag.
func With[T any](n *Neighbourhood) { require[T](n, true, nil) }

// Without narrows a neighbourhood to the entities that lack a visible fragment or tag.
func Without[T any](n *Neighbourhood) { require[T](n, false, nil) }

// Column holds the neighbours' values of one fragment.
type Column[T any] struct{ copied *copied[T] }

// Read is like [With], and also gives the values. T may be Position.
func Read[T any](n *Neighbourhood) Column[T] {
	c := new(copied[T])
	require[T](n, true, c)
	c.layout, _ = layout.Of(reflect.TypeFor[T]()) // Only plain data can be visible.
	return Column[T]{c}
}

// Get returns a neighbour's value, which is a copy of the previous tick's. It must not be written to.
func (c Column[T]) Get(n Neighbour) *T { return &c.copied.values[n.at] }

func require[T any](n *Neighbourhood, present bool, into nearby.Copy) {
	t, ok := ecs.TypeOf[T](n.world.Registry())
	if !ok {
		panic(fmt.Errorf("space: type %s is not registered: pass it to Fragment or Tag, with the option Visible", reflect.TypeFor[T]()))
	}
	n.sight.Require(n.selection, int(t.ID), t.Name, present, into)
}

type copied[T any] struct {
	layout *layout.Type
	values []T
}

func (c *copied[T]) Gather(items []strips.Item, from *nearby.Source) {
	c.values = slices.Grow(c.values[:0], len(items))[:len(items)]
	for i := range items {
		// SAFETY: the source is of the element whose type is T.
		if local := from.Local(&items[i]); local != nil {
			c.values[i] = *(*T)(local)
		} else {
			c.layout.Unpack(unsafe.Pointer(&c.values[i]), from.Packed(&items[i]))
		}
	}
}
