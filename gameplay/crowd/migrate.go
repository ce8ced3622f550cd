package crowd

import (
	"crypto/sha256"
	"encoding/binary"
	"math"

	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/gameplay/internal/vec"
	"github.com/throng-sim/throng/gameplay/motion"
	"github.com/throng-sim/throng/gameplay/traits"
	"github.com/throng-sim/throng/shard"
	"github.com/throng-sim/throng/shard/space"
	"github.com/throng-sim/throng/signals"
)

// A piece is a pair of arcs. Its name is its two ends, so a walker's goal can be placed even if the piece is gone.
// The graph is a numbering of one name, a digest of the rest that turns and waiting slots depend on.
const lanesName, piecesName, graphName = "crowd.lanes", "crowd.pieces", "crowd.graph"

const pieceNameSize = 32

func (n *network) declare(c *shard.Config) {
	le, pieces := binary.LittleEndian, make([]string, len(n.arcs)/2)
	var name, graph []byte
	for i := range n.arcs {
		a := &n.arcs[i]
		graph = le.AppendUint32(le.AppendUint32(graph, uint32(a.lane)), uint32(a.waitOn))
		graph = append(graph, byte(a.queue.slots), flag(a.allowed), flag(n.lanes[a.lane].gate != nil))
		name = le.AppendUint64(le.AppendUint64(name, math.Float64bits(n.nodes[a.from].at.X)), math.Float64bits(n.nodes[a.from].at.Y))
		if i%2 == 1 {
			pieces[i/2], name = string(name), name[:0]
		}
	}
	lanes := make([]string, len(n.lanes))
	for name, id := range n.named { //hotloop:allow each lane has one name
		lanes[id] = name
	}
	for id := 1; id < len(lanes); id++ {
		if lanes[id] == "" {
			lanes[id] = pieces[n.lanes[id].arcs[0]/2]
		}
	}
	digest := sha256.Sum256(graph)
	c.Numbering(lanesName, lanes)
	c.Numbering(graphName, []string{string(digest[:])})
	shard.LongNumbering(c, piecesName, pieces, func(w *Walker, use func(int)) {
		if w.Lane != 0 {
			use(int(w.arc / 2))
		}
		if w.journey.active {
			use(int(w.journey.goal.arc / 2))
		}
	})
}

func flag(set bool) byte {
	if set {
		return 1
	}
	return 0
}

// migration takes one shard's crowd to this program.
type migration struct {
	*shard.Migration
	network       *network
	lanes, pieces shard.Renumbering
	// changed is set if the graph has. Routes are then planned again, and all queues formed again under new keepers.
	changed bool
	replan  signals.Signal[replan]
}

func (n *network) migrate(in *shard.Migration) error {
	m := &migration{Migration: in, network: n, lanes: in.Renumbering(lanesName), pieces: in.Renumbering(piecesName), replan: signals.Of[replan](in.Context)}
	m.changed = m.lanes.Changed() || m.pieces.Changed() || in.Renumbering(graphName).Changed()
	shard.EditEntities(in, m.migrateWalker)
	if !m.changed {
		return nil
	}
	m.migrateTraffic()
	shard.EditSignals(in, func(o *Order) bool {
		o.lane = m.lane(o.lane) // An order for a lane that is gone is answered with NoRoute.
		return true
	})
	shard.EditSignals(in, func(*claim) bool { return false })
	shard.EditSignals(in, func(*grant) bool { return false })
	shard.EditSignals(in, func(*release) bool { return false })
	shard.EditEntities(in, func(e ecs.Entity, _, _, _ *keeper) { in.Context.Defer().Destroy(e) })
	if in.Shard != 0 {
		return nil
	}
	return n.start(&in.Setup)
}

// lane returns zero for one that is gone.
func (m *migration) lane(old LaneID) LaneID {
	id, _ := m.lanes.New(int(old))
	return LaneID(id)
}

func (m *migration) migrateTraffic() {
	c := ecs.EditResource[conditions](m.World)
	old := c.lanes
	// A census that is under way has pages of old numbers, so it is added up here.
	cleared := false
	shard.EditSignals(m.Migration, func(t *tally) bool {
		if t.First != tallied && !cleared {
			clearWalkers(old)
			cleared = true
		}
		t.addTo(old)
		*t = tally{First: tallied}
		return true
	})
	c.lanes = make([]condition, len(m.network.lanes))
	for i, was := range old {
		if id := m.lane(LaneID(i)); id != 0 {
			c.lanes[id].walkers = was.walkers
			if m.network.lanes[id].gate != nil {
				c.lanes[id].state = was.state
			}
		}
	}
	shard.EditSignals(m.Migration, func(s *Switch) bool {
		s.Lane = m.lane(s.Lane)
		return s.Lane != 0
	})
	if m.network.world.Rooms {
		shard.EditEntities(m.Migration, func(e ecs.Entity, s, _, _ *roomSwitch) {
			s.Lane = m.lane(s.Lane)
			if !m.network.hasGate(s.Lane) {
				m.Context.Defer().Destroy(e)
			}
		})
	}
}

func (m *migration) migrateWalker(e ecs.Entity, w, was, now *Walker) {
	if was != nil && now == nil || len(m.network.arcs) == 0 {
		m.Count("stop being walkers", 1)
		if m.changed {
			w.wait.claimed = false // Its keeper is gone.
		}
		ecs.Remove[Walker](m.Context.Defer(), e)
		if view := m.Context.View(e); ecs.Has[motion.Velocity](view) {
			*ecs.Edit[motion.Velocity](view) = motion.Velocity{}
		}
		return
	}
	if was != nil && (was.speed != now.speed || was.spread != now.spread) {
		m.Count("take the new walking speed of their template", 1)
		w.followSpeed(was, now)
	}
	if m.changed && w.Lane != 0 {
		m.moveWalker(e, w)
	}
}

// followSpeed keeps a walker as much faster or slower than the others as it was.
func (w *Walker) followSpeed(was, now *Walker) {
	lead := 0.0
	if w.begun && was.spread > 0 {
		lead = min(max((w.speed-was.speed)/was.spread, -1), 1)
	}
	w.speed, w.spread = now.speed+float64(lead*now.spread), now.spread
}

// arc returns an old arc's number in this program, if it is still there.
func (m *migration) arc(old int32) (int32, bool) {
	piece, ok := m.pieces.New(int(old / 2))
	return int32(2*piece) + old%2, ok
}

func (m *migration) moveWalker(e ecs.Entity, w *Walker) {
	n, view := m.network, m.Context.View(e)
	position, _ := ecs.TryGet[space.Position](view)
	at, queued := vec.Of(position), w.wait.claimed || w.Slot != Slot{}
	if w.Slot != (Slot{}) {
		m.Count("give up their waiting slots, and claim new ones", 1)
	}
	w.Slot, w.wait = Slot{}, wait{ticket: w.wait.ticket}
	arc, kept := m.arc(w.arc)
	if !kept {
		arc = n.nearest(at, nil)
		if n.distance(&n.arcs[arc], at) > n.arcs[arc].halfWidth {
			m.Count("lose the lane that they are on, and take the nearest", 1)
		}
	}
	n.moveToArc(w, arc)
	if !w.journey.active {
		return
	}
	a, goal := &n.arcs[arc], m.goal(w.journey.goal, at)
	if j := w.journey; kept && j.whole && j.next == j.last && goal.arc == arc && a.allowed {
		w.journey.goal = goal
		return
	}
	// Those with some way to go on their arc ask later, so that no one tick has to plan every route.
	w.journey = journey{active: true, goal: goal}
	delay := 1
	if along, _ := n.locate(a, at); kept && !queued && a.allowed && goal.arc != arc && along < a.length-lookAhead {
		serial, _ := ecs.TryGet[traits.Serial](view)
		delay += int(serial.OrIdentity(m.Context, e) % uint64(math.Ceil(n.tickRate/2)))
	}
	m.replan.Send(m.Context, signals.Envelope{To: e, Delay: delay}, replan{})
}

// goal returns the spot that is nearest to an old one. If nothing is known of that, it is the one nearest to the walker.
func (m *migration) goal(old spot, at vec.V) spot {
	n := m.network
	if arc, ok := m.arc(old.arc); ok {
		return spot{arc, old.along}
	}
	if name := []byte(m.pieces.Name(int(old.arc / 2))); len(name) == pieceNameSize {
		number := func(i int32) float64 { return math.Float64frombits(binary.LittleEndian.Uint64(name[8*i:])) }
		end := func(i int32) vec.V { return vec.V{X: number(2 * i), Y: number(2*i + 1)} }
		from, span := end(old.arc%2), end(1-old.arc%2).Sub(end(old.arc%2))
		at = from.Add(span.Scale(old.along / span.Len()))
	}
	arc := n.nearest(at, nil)
	if n.distance(&n.arcs[arc], at) > n.arcs[arc].halfWidth {
		m.Count("lose the lane of their destination, and make for the nearest", 1)
	}
	return n.spotOn(arc, at)
}
