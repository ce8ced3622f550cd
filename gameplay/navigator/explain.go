package navigator

import (
	"slices"

	"github.com/throng-sim/throng/gameplay/internal/conf"
	"github.com/throng-sim/throng/gameplay/internal/vec"
	"github.com/throng-sim/throng/shard"
	"github.com/throng-sim/throng/shard/space"
)

// explain names a navigator's goal, and draws the corners that it knows.
func (g *guide) explain(x *shard.Explanation, a Agent) {
	if !a.Walking() {
		x.Text("goal", "none")
		return
	}
	g.explainGoal(x, &a)
	r := &a.route
	switch {
	case r.Searching:
		x.Text("route", "still being searched for; the next attempt is at tick %d", max(r.Due, x.Tick+1))
	case !r.Last:
		x.Text("route", "the next %d corners are drawn, and more follow", r.Count-r.Next)
	}
	if r.Displaced {
		x.Text("route", "ends as near to the goal as the walls allow")
	}
	if a.blocked > 0 {
		x.Text("blocked", "for %.1f s", a.blocked)
	}
	if r.Next < r.Count {
		at, _ := shard.Peek[space.Position](x)
		way := []space.Position{at}
		for _, corner := range r.Corners[r.Next:r.Count] {
			way = append(way, vec.Position(corner.Metres()))
		}
		x.Draw("route", conf.RouteColor, way...)
	}
}

func (g *guide) explainGoal(x *shard.Explanation, a *Agent) {
	line := a.order.line
	switch {
	case a.order.kind == roamOrder:
		x.Text("goal", "a place within %g m, not chosen yet", line[0].X)
		return
	case a.order.kind == leaveOrder && a.route.Line == [2]vec.V{}:
		x.Text("goal", "the best exit, not chosen yet")
		return
	case a.order.kind == leaveOrder:
		line = a.route.Line
	}
	from, to := vec.Position(line[0]), vec.Position(line[1])
	if exit := slices.Index(g.Exits, line); exit >= 0 {
		x.Text("goal", "the exit %s", g.ExitNames[exit])
	} else if from == to {
		x.Text("goal", "%.1f, %.1f", from.X, from.Y)
	} else {
		x.Text("goal", "the line from %.1f, %.1f to %.1f, %.1f", from.X, from.Y, to.X, to.Y)
	}
	x.Draw("goal", conf.GoalColor, slices.Compact([]space.Position{from, to})...)
}
