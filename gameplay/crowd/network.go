package crowd

import (
	"fmt"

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
	// firstRelease is set to build the graph that the numbers in a world of the first release refer to.
	firstRelease bool
	warnings     []warning

	lanes []lane // by LaneID; the first is no lane
	named map[string]LaneID
	nodes []node
	arcs  []arc
	index arcIndex

	// These serve only until the graph is compiled.
	nodeCells map[[2]int64][]traced
	gated     map[string]bool // the names that the scenario gives a gate
	ends      []laneEnd
	scenery   [][]space.Position
}

// lane is all the lines that share a name, or one line without a name. Its area turns a count of walkers into a density.
type lane struct {
	area float64
	gate *gate
	// arcs are in the direction of the points. One with several names is listed by each, though it belongs to one.
	arcs []int32
}

// node is a point where straight pieces of lanes end or meet.
type node struct {
	at vec.V
	// arcs holds all that start here, and exits those that may be walked.
	arcs, exits []int32
	// roams holds the exits from which there is a way back.
	roams []int32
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
	// noReturn is set on a one-way arc from whose end no route leads back to the main part of its piece.
	noReturn bool
	// waitOn is the arc on which those who come along this one queue, and queue is set on that arc.
	waitOn int32
	queue  queue
	part   queuePart
}

// point returns the place so far along an arc and so far to the right of it.
func (a *arc) point(along, aside float64) vec.V {
	return a.middle.Add(a.direction.Scale(along - float64(a.length/2))).Add(a.direction.Right().Scale(aside))
}

// way returns the vector that goes so far along an arc and so far to the right.
func (a *arc) way(along, aside float64) vec.V {
	return a.direction.Scale(along).Add(a.direction.Right().Scale(aside))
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
		a.waitOn, a.part = i, queuePart{head: i, behind: -1}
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
	n.checkReach()
	n.placeQueues()
	c.Scenery("lanes", n.scenery)
	n.addExplainers(c)
	n.nodeCells, n.ends, n.scenery = nil, nil, nil

	c.Setup(n.start)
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

// start runs on one shard, when a world begins or its lanes have changed.
func (n *network) start(s *shard.Setup) error {
	n.logWarnings(s.Context.Log())
	return n.spawnKeepers(s)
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
				return end.placeError(fmt.Errorf("it ends on another lane at [%v, %v] without joining it: give that lane a point there too, or set lanes.join", p.X, p.Y))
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
