package crowd

import (
	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/gameplay/internal/rooms"
	"github.com/throng-sim/throng/gameplay/internal/vec"
	"github.com/throng-sim/throng/gameplay/motion"
	"github.com/throng-sim/throng/gameplay/traits"
	"github.com/throng-sim/throng/shard/space"
	"github.com/throng-sim/throng/signals"
)

// spot is a place on an arc.
type spot struct {
	arc   int32
	along float64
}

// journey is a walker's order, and the next part of the way.
type journey struct {
	active bool
	// whole is set if the turns lead all the way to the goal. A longer route is planned again on the way.
	whole      bool
	next, last uint8
	// turns holds which of a node's exits to take, for each node ahead.
	turns [28]uint8
	goal  spot
}

// replan is the signal by which a walker asks for a new route to its goal.
type replan struct{}

// planner answers the orders of one shard's walkers.
type planner struct {
	*network
	search  search
	view    trafficView
	release signals.Signal[release]
	noRoute signals.Signal[NoRoute]
}

func (n *network) plan(p *ecs.Processor) {
	q := p.Query()
	walkers, targets := ecs.Write[Walker](q), ecs.Write[motion.Target](q)
	positions, serials := ecs.Read[space.Position](q), ecs.Read[traits.Serial](q)
	inbox, traffic, room := signals.NewInbox(p, q), n.watch(p), rooms.Read(n.world, q)
	orders, replans := signals.Receive(inbox, signals.Of[Order](p)), signals.Receive(inbox, signals.Of[replan](p))
	grants := signals.Receive(inbox, signals.Of[grant](p))
	pl := &planner{network: n, search: search{network: n}, release: signals.Of[release](p), noRoute: signals.Of[NoRoute](p)}

	p.Run(func(ctx *ecs.Context) {
		pl.view = traffic.view(ctx)
		for d, g := range grants.All(ctx) {
			if w := walkers.Get(d.Row); !w.wait.claimed || w.wait.ticket != g.Ticket {
				continue
			} else if g.Number > 0 {
				w.Slot = Slot{n.queueOf(w), g.Number}
			} else {
				w.wait.claimed, w.wait.retry = false, ctx.Tick+n.retryTicks()
			}
		}
		for d := range replans.All(ctx) {
			if w := walkers.Get(d.Row); w.journey.active {
				pl.view.room = room.Get(d.Row)
				pl.route(ctx, d.Entity(), w, vec.Of(*positions.Get(d.Row)), w.journey.goal)
			}
		}
		for d, order := range orders.All(ctx) {
			e, w, at := d.Entity(), walkers.Get(d.Row), vec.Of(*positions.Get(d.Row))
			n.releaseSlot(ctx, pl.release, e, w)
			w.journey, w.wait.detoured = journey{}, false
			if order.kind == stopOrder {
				continue
			}
			*targets.Get(d.Row), pl.view.room = motion.Target{}, room.Get(d.Row)
			if a := &n.arcs[w.arc]; w.Lane == 0 || n.distance(a, at) > a.halfWidth+1 {
				n.moveToArc(w, n.nearest(at, &pl.view))
			}
			random := ctx.RandFor(serials.Get(d.Row).OrIdentity(ctx, e))
			if goal, ok := pl.goal(order, w, at, &random); ok {
				pl.route(ctx, e, w, at, goal)
			} else {
				pl.noRoute.Send(ctx, signals.Envelope{From: e, To: e}, NoRoute{})
			}
		}
	})
}

// moveToArc moves a walker, which must have no claim, to an arc.
func (n *network) moveToArc(w *Walker, arc int32) { w.arc, w.Lane = arc, n.arcs[arc].lane }

func (n *network) spotOn(arc int32, p vec.V) spot {
	along, _ := n.locate(&n.arcs[arc], p)
	return spot{arc, min(max(along, 0), n.arcs[arc].length)}
}

func (n *network) reverse(s spot) spot { return spot{s.arc ^ 1, n.arcs[s.arc].length - s.along} }

func (pl *planner) goal(order Order, w *Walker, at vec.V, random *ecs.Rand) (spot, bool) {
	switch {
	case order.kind == placeOrder && vec.Finite(order.to.Dot(order.to)):
		return pl.spotOn(pl.nearest(order.to, nil), order.to), true
	case order.kind == laneOrder && pl.isLane(order.lane) && len(pl.lanes[order.lane].arcs) > 0:
		arcs := pl.lanes[order.lane].arcs
		arc := arcs[random.IntN(len(arcs))]
		return spot{arc, random.Range(0, pl.arcs[arc].length)}, true
	case order.kind == roamOrder && order.distance >= 0:
		return pl.randomGoal(pl.spotOn(w.arc, at), order.distance, random), true
	}
	return spot{}, false
}

// randomGoal finds a destination by a random walk, so there is sure to be a route, and the cost does
// not grow with the map. It does not end on a lane with a gate, nor go where there is no way back.
func (pl *planner) randomGoal(from spot, distance float64, random *ecs.Rand) spot {
	const mostTurns = 1000
	if pl.arcs[from.arc^1].allowed && random.IntN(2) == 0 {
		from = pl.reverse(from)
	}
	goal, at := from, from.arc
	left := from.along + float64(distance*random.Range(0.5, 1))
	for range mostTurns {
		a := &pl.arcs[at]
		if pl.lanes[a.lane].gate == nil {
			if left <= 0 { // The walk has run on to get off a gate's lane.
				left = random.Range(0, a.length)
			}
			goal = (spot{at, min(left, a.length)})
			if left <= a.length {
				break
			}
		}
		exits := pl.nodes[a.to].roams
		if len(exits) == 0 {
			break
		}
		turn := random.IntN(len(exits))
		if exits[turn] == at^1 && len(exits) > 1 {
			turn = (turn + 1 + random.IntN(len(exits)-1)) % len(exits)
		}
		at, left = exits[turn], left-a.length
		if pl.view.closedForGood(pl.arcs[at].lane) {
			break
		}
	}
	return goal
}

func (pl *planner) route(ctx *ecs.Context, e ecs.Entity, w *Walker, at vec.V, goal spot) {
	pl.releaseSlot(ctx, pl.release, e, w)
	first, j := pl.search.run(&pl.view, pl.spotOn(w.arc, at), goal)
	w.journey = j
	if j.active {
		pl.moveToArc(w, first)
	} else {
		pl.noRoute.Send(ctx, signals.Envelope{From: e, To: e}, NoRoute{})
	}
}
