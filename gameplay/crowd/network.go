package crowd

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"golang.org/x/text/unicode/norm"

	"github.com/throng-sim/throng/gameplay/internal/conf"
	"github.com/throng-sim/throng/gameplay/internal/vec"
	"github.com/throng-sim/throng/shard"
	"github.com/throng-sim/throng/shard/space"
)

// joinDistance is the distance within which two points are the same node.
const joinDistance = 0.05

// network is a world's lane graph. Once compiled it never changes, and all shards share it.
//
// Each straight piece of a lane is two arcs, one for each direction, so the reverse of arc i is i^1.
type network struct {
	install  conf.Once
	compiled bool
	world    space.World
	tickRate float64
	width    float64

	lanes []lane // by LaneID; the first is no lane
	named map[string]LaneID
	nodes []node
	arcs  []arc
	index arcIndex

	// These serve only until the graph is compiled.
	nodeCells map[[2]int64][]int32
	ends      []laneEnd
	scenery   [][]space.Position
}

// lane is all the lines that share a name, or one line without a name. Its area turns a count of walkers into a density.
type lane struct {
	area float64
	gate *gate
	arcs []int32 // in the direction of the points
}

// node is a point where straight pieces of lanes end or meet.
type node struct {
	at vec.V
	// arcs holds all that start here, and exits those that may be walked.
	arcs, exits []int32
}

// arc is one direction of a straight piece of a lane. A place on it is given as along, the distance from
// its start, and aside, the distance to the right of its centre line.
type arc struct {
	middle, direction vec.V
	length, halfWidth float64
	from, to          int32
	lane              LaneID
	// allowed is false against a one-way lane.
	allowed, oneWay bool
	// waitOn is the arc on which those who come along this one queue, and queue is set on that arc.
	waitOn int32
	queue  queue
}

// point returns the place so far along an arc and so far to the right of it.
func (a *arc) point(along, aside float64) vec.V {
	return a.middle.Add(a.direction.Scale(along - float64(a.length/2))).Add(a.direction.Right().Scale(aside))
}

// locate is the inverse of point.
func (n *network) locate(a *arc, p vec.V) (along, aside float64) {
	offset := p.Sub(a.middle)
	if n.world.Wrap {
		offset.X, offset.Y = n.world.Offset(space.Position{X: a.middle.X, Y: a.middle.Y}, space.Position{X: p.X, Y: p.Y})
	}
	return offset.Dot(a.direction) + float64(a.length/2), offset.Dot(a.direction.Right())
}

// laneEnd is an end of a lane that somebody wrote, with the way to report a fault in it.
type laneEnd struct {
	node       int32
	placeError func(error) error
}

// add puts a lane in the graph. One from a map is not strict: it may be too short, or end on another without a shared point.
func (n *network) add(l Lane, strict bool, blame func(error) error) error {
	if err := n.check(&l); err != nil {
		return blame(err)
	}
	var nodes []int32
	for _, p := range l.Points {
		nodes = append(nodes, n.nodeAt(toVec(p)))
	}
	nodes = slices.Compact(nodes)
	if len(nodes) < 2 {
		if strict {
			return blame(errors.New("a lane needs at least two different points"))
		}
		return nil
	}
	id := n.laneNamed(l.Name)
	if l.Gate != nil {
		g, err := newGate(*l.Gate, n.tickRate)
		if old := n.lanes[id].gate; err == nil && old != nil && *old != *g {
			err = errors.New("another lane of this name has a different gate")
		}
		if err != nil {
			return blame(err)
		}
		n.lanes[id].gate = g
	}
	for i := 1; i < len(nodes); i++ {
		n.connect(nodes[i-1], nodes[i], id, cmp.Or(l.Width, n.width), l.OneWay)
		if max(len(n.nodes[nodes[i-1]].arcs), len(n.nodes[nodes[i]].arcs)) > math.MaxUint8 {
			return blame(fmt.Errorf("more than %d lanes meet at one point", math.MaxUint8))
		}
	}
	if strict {
		n.ends = append(n.ends, laneEnd{nodes[0], blame}, laneEnd{nodes[len(nodes)-1], blame})
	}
	n.scenery = append(n.scenery, l.Points)
	return nil
}

func (n *network) laneNamed(name string) LaneID {
	name = norm.NFC.String(name) // An accent can be written in two ways.
	if id, ok := n.named[name]; ok {
		return id
	}
	id := LaneID(len(n.lanes))
	n.lanes = append(n.lanes, lane{})
	if name != "" {
		conf.Set(&n.named, "lane", name, id)
	}
	return id
}

func (n *network) nodeAt(p vec.V) int32 {
	cell := [2]int64{int64(p.X / joinDistance), int64(p.Y / joinDistance)}
	for i := range int64(9) {
		for _, id := range n.nodeCells[[2]int64{cell[0] + i%3 - 1, cell[1] + i/3 - 1}] {
			if n.nodes[id].at.Sub(p).Len() <= joinDistance {
				return id
			}
		}
	}
	if n.nodeCells == nil {
		n.nodeCells = map[[2]int64][]int32{}
	}
	id := int32(len(n.nodes))
	n.nodes, n.nodeCells[cell] = append(n.nodes, node{at: p}), append(n.nodeCells[cell], id)
	return id
}

func (n *network) connect(from, to int32, id LaneID, width float64, oneWay bool) {
	start, span := n.nodes[from].at, n.nodes[to].at.Sub(n.nodes[from].at)
	length := span.Len()
	forward := arc{
		middle: start.Add(span.Scale(0.5)), direction: span.Scale(1 / length), length: length, halfWidth: width / 2,
		from: from, to: to, lane: id, allowed: true, oneWay: oneWay,
	}
	back := forward
	back.direction, back.from, back.to, back.allowed = forward.direction.Scale(-1), to, from, !oneWay
	n.lanes[id].area += float64(length * width)
	n.lanes[id].arcs = append(n.lanes[id].arcs, int32(len(n.arcs)))
	for _, a := range []arc{forward, back} {
		i, start := int32(len(n.arcs)), &n.nodes[a.from]
		a.waitOn = i
		n.arcs, start.arcs = append(n.arcs, a), append(start.arcs, i)
		if a.allowed {
			start.exits = append(start.exits, i)
		}
	}
}

func (n *network) compile(c *shard.Config) error {
	n.compiled = true
	defer n.declare(c) // also without lanes, since the next program may have some
	if err := n.readGates(c.Section("lanes").Get("gates")); err != nil || len(n.arcs) == 0 {
		return err
	}
	n.buildIndex()
	if err := n.checkEnds(); err != nil {
		return err
	}
	n.placeQueues()
	c.Scenery("lanes", n.scenery)
	n.nodeCells, n.ends, n.scenery = nil, nil, nil

	c.Setup(n.spawnKeepers)
	if n.world.Rooms {
		c.Processor("crowd.follow_rooms", n.followRooms)
		c.Processor("crowd.keep_rooms", n.assignRoomSlots)
		c.Processor(roomTrafficName, n.updateRoomTraffic)
	}
	c.Processor("crowd.traffic", n.updateTraffic)
	c.Processor("crowd.keep", assignSlots)
	c.Processor("crowd.vacate", n.releaseOnDestroy)
	c.Processor("crowd.plan", n.plan)
	c.Processor("crowd.walk", n.walk)
	c.Processor("crowd.census", n.census)
	return nil
}

// checkEnds finds the junctions that look joined and are not.
func (n *network) checkEnds() error {
	for _, end := range n.ends {
		p := n.nodes[end.node].at
		if len(n.nodes[end.node].arcs) > 1 {
			continue
		}
		for _, i := range n.index.cells[n.index.cellOf(p)] {
			if a := &n.arcs[i]; a.from != end.node && a.to != end.node && n.distance(a, p) <= joinDistance {
				return end.placeError(fmt.Errorf("it ends on another lane at [%v, %v] without joining it: give that lane a point there too", p.X, p.Y))
			}
		}
	}
	return nil
}

// distance is from a point to the centre line of an arc.
func (n *network) distance(a *arc, p vec.V) float64 {
	along, aside := n.locate(a, p)
	return vec.V{X: max(-along, along-a.length, 0), Y: aside}.Len()
}
