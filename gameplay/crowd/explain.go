package crowd

import (
	"fmt"

	"github.com/throng-sim/throng/gameplay/internal/conf"
	"github.com/throng-sim/throng/gameplay/internal/vec"
	"github.com/throng-sim/throng/shard"
	"github.com/throng-sim/throng/shard/space"
)

// addExplainers runs once the lanes are compiled. A world without gates gets no overlay, so no map keeps asking for it.
func (n *network) addExplainers(c *shard.Config) {
	shard.Explain(c.Simulation, n.explainWalker)
	var gated []LaneID
	for id := range n.lanes {
		if n.lanes[id].gate != nil {
			gated = append(gated, LaneID(id))
		}
	}
	if len(gated) > 0 {
		c.Overlay("crowd.gates", func(x *shard.Explanation) { n.drawGates(x, gated) })
	}
}

// explainWalker names a walker's lane and goal, and draws as much of its route as it has planned.
func (n *network) explainWalker(x *shard.Explanation, w Walker) {
	if w.Lane == 0 {
		x.Text("lane", "none yet")
		return
	}
	x.Text("lane", "%s", n.laneName(w.Lane))
	j := &w.journey
	if !j.active {
		x.Text("goal", "none")
		return
	}
	at, _ := shard.Peek[space.Position](x)
	route, last, traffic, closed := []space.Position{at}, w.arc, n.peekTraffic(x), LaneID(0)
	for _, turn := range j.turns[j.next:j.last] {
		from := &n.arcs[last]
		route, last = append(route, toPosition(n.nodes[from.to].at)), n.exit(last, turn)
		if lane := n.arcs[last].lane; closed == 0 && lane != from.lane && !traffic.open(lane) {
			closed = lane
		}
	}
	goal := toPosition(n.arcs[j.goal.arc].point(j.goal.along, 0))
	x.Text("goal", "%.1f, %.1f on %s", goal.X, goal.Y, n.laneName(n.arcs[j.goal.arc].lane))
	if j.whole {
		route = append(route, goal)
	} else {
		route = append(route, toPosition(n.nodes[n.arcs[last].to].at))
		x.Text("route", "planned in part; the rest follows on the way")
	}
	if closed != 0 {
		x.Text("gate ahead", "%s is closed", n.laneName(closed))
	}
	if w.Slot != (Slot{}) {
		x.Text("queue", "holds waiting slot %d", w.Slot.Number)
	}
	x.Draw("route", conf.RouteColor, route...)
	x.Draw("goal", conf.GoalColor, goal)
}

func (n *network) laneName(id LaneID) string {
	for name, named := range n.named { //hotloop:allow a lane has one name at most
		if named == id {
			return name
		}
	}
	return fmt.Sprintf("unnamed lane %d", id)
}

// peekTraffic returns the gates of an explanation's room. It does not read roomConditions, which is empty on a shard that has just been loaded.
func (n *network) peekTraffic(x *shard.Explanation) trafficView {
	world, _ := shard.Peek[conditions](x)
	v := trafficView{lanes: n.lanes, conditions: world.lanes, tick: x.Tick}
	if n.world.Rooms {
		v.room, v.inRooms = x.Room, map[roomLane]condition{}
		for _, s := range shard.PeekRoom[roomSwitch](x) {
			v.inRooms[roomLane{x.Room, s.Lane}] = condition{state: s.State}
		}
	}
	return v
}

func (n *network) drawGates(x *shard.Explanation, gated []LaneID) {
	traffic := n.peekTraffic(x)
	for _, id := range gated {
		label, color := "closed gate", uint32(conf.ClosedColor)
		if traffic.open(id) {
			label, color = "open gate", conf.OpenColor
		}
		for _, i := range n.lanes[id].arcs {
			if a := &n.arcs[i]; a.lane == id {
				x.Draw(label, color, toPosition(n.nodes[a.from].at), toPosition(n.nodes[a.to].at))
			}
		}
	}
}

func toPosition(p vec.V) space.Position { return space.Position{X: p.X, Y: p.Y} }
