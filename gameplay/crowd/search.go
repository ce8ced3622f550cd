package crowd

import (
	"math"
	"slices"

	"github.com/throng-sim/throng/gameplay/internal/vec"
)

// search is A* over the nodes. Its buffers have room for the whole graph, and carry nothing from one run to the next.
type search struct {
	*network
	// A visit counts only if it has this run's number, which saves clearing them.
	number uint64
	visits []visit
	// heap holds the open nodes, in the first size places.
	heap   []int32
	size   int32
	target vec.V
}

// visit is what a run of the search knows about one node.
type visit struct {
	number uint64
	// cost is from the start, and estimate is that plus the straight line to the target.
	cost, estimate float64
	// via is the arc that leads here, and place the index in the heap, or -1 once the node is closed.
	via, place int32
	// hops is the number of nodes before this one.
	hops int32
}

// run returns the arc to start on, which is from's or its reverse, and the journey. That is not active if there is no way.
func (s *search) run(v *trafficView, from, to spot) (int32, journey) {
	if s.visits == nil { // A shard that never has a walker needs no buffers.
		//hotloop:allow it happens once
		s.visits, s.heap = make([]visit, len(s.nodes)), make([]int32, len(s.nodes))
	}
	starts, goals := [2]spot{from, s.reverse(from)}, [2]spot{to, s.reverse(to)}
	s.number, s.size, s.target = s.number+1, 0, s.arcs[to.arc].point(to.along, 0)
	for _, start := range starts {
		if !s.arcs[start.arc].allowed {
			continue
		}
		for _, goal := range goals {
			if goal.arc == start.arc && goal.along >= start.along {
				return start.arc, journey{active: true, whole: true, goal: goal}
			}
		}
		s.relax(start.arc, s.arcs[start.arc].length-start.along, 0)
	}
	best, least := spot{}, math.Inf(1)
	for s.size > 0 && s.visits[s.heap[0]].estimate < least {
		node := s.pop()
		here := &s.visits[node]
		for _, exit := range s.nodes[node].exits {
			a, cost := &s.arcs[exit], here.cost
			if a.lane != s.arcs[here.via].lane && v.closedForGood(a.lane) {
				cost += lastResortCost
			}
			for _, goal := range goals {
				if goal.arc == exit && cost+goal.along < least {
					best, least = goal, cost+goal.along
				}
			}
			s.relax(exit, cost+a.length, here.hops+1)
		}
	}
	if math.IsInf(least, 1) {
		return 0, journey{}
	}
	return s.trace(best)
}

// trace follows the route back from the goal, and keeps as much of its beginning as a journey holds.
func (s *search) trace(goal spot) (int32, journey) {
	j, arc := journey{active: true, goal: goal}, goal.arc
	turns := int(s.visits[s.arcs[arc].from].hops) + 1
	j.whole, j.last = turns <= len(j.turns), uint8(min(turns, len(j.turns)))
	for i := turns - 1; i >= 0; i-- {
		node := s.arcs[arc].from
		if i < len(j.turns) {
			j.turns[i] = uint8(slices.Index(s.nodes[node].exits, arc))
		}
		arc = s.visits[node].via
	}
	return arc, j
}

// relax notes a way to the end of an arc, if it is the best so far.
func (s *search) relax(via int32, cost float64, hops int32) {
	node := s.arcs[via].to
	v := &s.visits[node]
	if v.number != s.number {
		v.number, v.place = s.number, s.size
		s.size++
	} else if v.place < 0 || cost >= v.cost {
		return
	}
	v.cost, v.estimate, v.via, v.hops = cost, cost+s.nodes[node].at.Sub(s.target).Len(), via, hops
	i := v.place
	for ; i > 0 && s.visits[s.heap[(i-1)/2]].estimate > v.estimate; i = (i - 1) / 2 {
		s.set(i, s.heap[(i-1)/2])
	}
	s.set(i, node)
}

func (s *search) set(place, node int32) { s.heap[place], s.visits[node].place = node, place }

func (s *search) pop() int32 {
	s.size--
	top, last, i := s.heap[0], s.heap[s.size], int32(0)
	for child := int32(1); child < s.size; i, child = child, 2*child+1 {
		if child+1 < s.size && s.visits[s.heap[child+1]].estimate < s.visits[s.heap[child]].estimate {
			child++
		}
		if s.visits[s.heap[child]].estimate >= s.visits[last].estimate {
			break
		}
		s.set(i, s.heap[child])
	}
	s.set(i, last)
	s.visits[top].place = -1
	return top
}
