package crowd

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/throng-sim/throng/gameplay/internal/conf"
	"github.com/throng-sim/throng/gameplay/internal/vec"
)

// line is a Lane on its way into the graph. It is first traced, which turns its points into nodes, then perhaps joined to others, and then laid as arcs.
type line struct {
	Lane
	// written is set unless it is from a map, where a line may have no length, or end on another without a shared point.
	written bool
	blame   func(error) error

	// These come from a map. A barred line is not walked on, and only its names are kept.
	names     []string
	barred    bool
	layer     int
	floor     string
	altitudes []float64

	nodes  []int32
	levels []level
}

// level says how high a point of a line is, as far as its map does.
type level struct {
	layer    int
	floor    string
	altitude float64 // or NaN
}

// headroom is the difference in altitude, in metres, from which one lane passes over another.
const headroom = 2

func (l level) meets(other level) bool {
	oneFloor := func(floor string) bool { return floor != "" && !strings.ContainsAny(floor[1:], ";-") }
	apart := oneFloor(l.floor) && oneFloor(other.floor) && l.floor != other.floor || math.Abs(l.altitude-other.altitude) >= headroom
	return l.layer == other.layer && !apart
}

// traced is a node, with what decides whether another point there is the same node.
type traced struct {
	node  int32
	level level
	// end is set if it was made for an end of a line, which is where a way changes its level.
	end bool
}

// add puts lines in the graph, and joins their ends within a tolerance.
func (n *network) add(lines []*line, tolerance float64) error {
	for _, l := range lines {
		if err := n.trace(l); err != nil {
			return l.blame(err)
		}
	}
	for _, l := range n.join(lines, tolerance) {
		if err := n.lay(l); err != nil {
			return l.blame(err)
		}
	}
	return nil
}

func (n *network) trace(l *line) error {
	if l.barred {
		return nil
	}
	if err := n.check(&l.Lane); err != nil {
		return err
	}
	for i, p := range l.Points {
		at := level{l.layer, l.floor, math.NaN()}
		if l.altitudes != nil {
			at.altitude = l.altitudes[i]
		}
		node := n.nodeAt(vec.Of(p), at, p == l.Points[0] || i == len(l.Points)-1)
		if i == 0 || n.nodes[node].at != n.nodes[l.nodes[len(l.nodes)-1]].at { // A piece that goes straight up has no direction.
			l.nodes, l.levels = append(l.nodes, node), append(l.levels, at)
		}
	}
	if len(l.nodes) < 2 && l.written {
		return errors.New("a lane needs at least two different points")
	}
	return nil
}

// nodeAt returns the node at a point, which may be new. Lines of different levels share one only if one of them ends there.
func (n *network) nodeAt(p vec.V, at level, end bool) int32 {
	cell, other := [2]int64{int64(p.X / joinDistance), int64(p.Y / joinDistance)}, int32(-1)
	for i := range int64(9) {
		for _, t := range n.nodeCells[[2]int64{cell[0] + i%3 - 1, cell[1] + i/3 - 1}] {
			switch {
			case n.nodes[t.node].at.Sub(p).Len() > joinDistance:
			case at.meets(t.level):
				return t.node
			case end || t.end:
				other = t.node
			}
		}
	}
	if other >= 0 {
		return other
	}
	if n.nodeCells == nil {
		n.nodeCells = map[[2]int64][]traced{}
	}
	id := int32(len(n.nodes))
	n.nodes, n.nodeCells[cell] = append(n.nodes, node{at: p}), append(n.nodeCells[cell], traced{id, at, end})
	return id
}

func (n *network) lay(l *line) error {
	if l.barred {
		for _, name := range l.names { // A scenario may still speak of it.
			n.laneNamed(name)
		}
	}
	if len(l.nodes) < 2 {
		return nil
	}
	id, others := n.lanesOf(l)
	if l.Gate != nil {
		g, err := newGate(*l.Gate, n.tickRate)
		if old := n.lanes[id].gate; err == nil && old != nil && *old != *g {
			err = errors.New("another lane of this name has a different gate")
		}
		if err != nil {
			return err
		}
		n.lanes[id].gate = g
	}
	for i := 1; i < len(l.nodes); i++ {
		from, to := l.nodes[i-1], l.nodes[i]
		for _, other := range others {
			n.lanes[other].arcs = append(n.lanes[other].arcs, int32(len(n.arcs)))
		}
		n.connect(from, to, id, cmp.Or(l.Width, n.width), l.OneWay)
		if max(len(n.nodes[from].arcs), len(n.nodes[to].arcs)) > math.MaxUint8 {
			return fmt.Errorf("more than %d lanes meet at one point", math.MaxUint8)
		}
	}
	if l.written {
		n.ends = append(n.ends, laneEnd{l.nodes[0], l.blame}, laneEnd{l.nodes[len(l.nodes)-1], l.blame})
	}
	n.scenery = append(n.scenery, l.Points)
	return nil
}

// lanesOf returns the lane that a line belongs to, and those of its other names. Of several, the first with a gate gets it.
func (n *network) lanesOf(l *line) (id LaneID, others []LaneID) {
	id = n.laneNamed(l.Name)
	gated := n.gated[norm.NFC.String(l.Name)]
	others = []LaneID{id}
	for _, name := range l.names {
		other := n.laneNamed(name)
		if slices.Contains(others, other) {
			continue
		}
		others = append(others, other)
		if hasGate := n.gated[norm.NFC.String(name)]; hasGate && gated {
			n.warn("a lane has several names with gates, and follows only the first gate", "lane", l.blame(fmt.Errorf("%q", l.names)).Error())
		} else if hasGate {
			id, gated = other, true
		}
	}
	return id, slices.DeleteFunc(others, func(other LaneID) bool { return other == id })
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
