package space

import (
	"fmt"
	"reflect"
	"slices"
	"unsafe"

	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/internal/packed"
	"github.com/throng-sim/throng/internal/step/neighbours"
	"github.com/throng-sim/throng/internal/step/neighbours/strips"
	"github.com/throng-sim/throng/internal/step/signalqueue"
)

// Neighbourhood finds the visible entities around a place, on either side of any border.
//
// It shows them as they were at the end of the previous tick, the shard's own as well as the
// ghosts of others, and always in the same order. So no result depends on where a border runs
// or on which processor ran first. To change a neighbour, send it a signal.
type Neighbourhood struct {
	// Area holds the entities that are in no room, which in a world without rooms is all of them.
	Area

	world     *ecs.World
	sight     *neighbours.Sight
	selection *neighbours.Selection
}

// NewNeighbourhood declares that a processor makes queries of up to a radius, which must be within
// the world's margin. The index is built in each tick that has a query, and is fastest for queries of about that radius.
func NewNeighbourhood(p *ecs.Processor, radius float64) *Neighbourhood {
	sight := neighbours.Sights.Get(p.World())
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

// In returns the entities of one room, or of the open world for the zero Room. Only the room's own shard has any.
func (n *Neighbourhood) In(room Room) Area {
	if !n.sight.Roomed || room.Key.IsZero() {
		return n.Area
	}
	n.selection.Prepare()
	// SAFETY: a Room is a signals.Key, which is a signalqueue.Key.
	if index := n.selection.Rooms[*(*signalqueue.Key)(unsafe.Pointer(&room))]; index != nil {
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
	c.visible, c.format = require[T](n, true, c), n.sight.Format
	c.layout, _ = packed.Of(reflect.TypeFor[T]()) // Only plain data can be visible.
	return Column[T]{c}
}

// Get returns a neighbour's value, which is a copy of the previous tick's. It must not be written to.
func (c Column[T]) Get(n Neighbour) *T { return &c.copied.values[n.at] }

func require[T any](n *Neighbourhood, present bool, into neighbours.Copy) (visible int) {
	t, ok := ecs.TypeOf[T](n.world.Registry())
	if !ok {
		panic(fmt.Errorf("space: type %s is not registered: pass it to Fragment or Tag, with the option Visible", reflect.TypeFor[T]()))
	}
	return n.sight.Require(n.selection, int(t.ID), t.Name, present, into)
}

// copied is a neighbours.Copy of an element whose type is T.
type copied[T any] struct {
	layout           *packed.Type
	captured, values []T
	// These find the value in a ghost.
	format  *neighbours.Format
	visible int
}

func (c *copied[T]) Clear() { c.captured = c.captured[:0] }

func (c *copied[T]) AddColumn(column neighbours.Column, rows int) {
	// SAFETY: the column holds that many of T or, with no stride, one for all.
	if column.Stride != 0 {
		c.captured = append(c.captured, unsafe.Slice((*T)(column.Base), rows)...)
		return
	}
	for range rows {
		c.captured = append(c.captured, *(*T)(column.Base))
	}
}

func (c *copied[T]) AddPacked(raw []byte) {
	c.captured = append(c.captured, *new(T))
	c.layout.Unpack(unsafe.Pointer(&c.captured[len(c.captured)-1]), raw) // SAFETY: the layout is that of T.
}

func (c *copied[T]) Arrange(items []strips.Item) {
	c.values = slices.Grow(c.values[:0], len(items))[:len(items)]
	for i := range items {
		c.values[i] = c.captured[items[i].Source]
	}
}
