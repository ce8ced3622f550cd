package crowd

import (
	"slices"

	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/gameplay/spawn"
	"github.com/throng-sim/throng/shard"
	"github.com/throng-sim/throng/shard/space"
)

// AlongLanes spreads a spawner's entities evenly over some lanes or, with none given, over all so far
// that have no gate. It returns nil, which is the whole world, if there are none.
func AlongLanes(c *shard.Config, lanes ...LaneID) spawn.Distribution {
	return shard.Extension[network](c).along(lanes)
}

func (n *network) readDistribution(written shard.Node) (spawn.Distribution, error) {
	var names []shard.Node
	if written.Fields() == nil || len(written.Fields()) > 0 { // Both {} and [] mean all.
		if err := written.Decode(&names); err != nil {
			return nil, err
		}
	}
	var lanes []LaneID
	for _, name := range names {
		id, err := n.find(name.Scalar())
		if err != nil {
			return nil, name.Errorf("%w", err)
		}
		lanes = append(lanes, id)
	}
	if distribution := n.along(lanes); distribution != nil {
		return distribution, nil
	}
	if anywhere := n.along(nil); anywhere != nil {
		n.warn("a spawner fills all lanes, since the map's tags let nobody walk on its own: lanes.ignore_access opens those", "spawner", written.Errorf("here").Error())
		return anywhere, nil
	}
	return nil, written.Errorf("there is no lane without a gate to spawn on")
}

func (n *network) along(lanes []LaneID) spawn.Distribution {
	var arcs []int32
	for id, l := range n.lanes {
		if !slices.Contains(lanes, LaneID(id)) && (len(lanes) > 0 || l.gate != nil) {
			continue
		}
		for _, i := range l.arcs { // An arc with several names counts once.
			if own := n.arcs[i].lane; own == LaneID(id) || len(lanes) > 0 && !slices.Contains(lanes, own) {
				arcs = append(arcs, i)
			}
		}
	}
	if len(arcs) == 0 {
		return nil
	}
	areas, total := make([]float64, len(arcs)), 0.0
	for i, id := range arcs {
		total += float64(n.arcs[id].length * n.arcs[id].halfWidth)
		areas[i] = total
	}
	return func(_ uint64, r ecs.Rand) space.Position {
		i, _ := slices.BinarySearch(areas, r.Range(0, total))
		a := &n.arcs[arcs[i]]
		room := max(a.halfWidth-slotSpacing/2, 0)
		p := a.point(r.Range(0, a.length), r.Range(-room, room))
		return space.Position{X: p.X, Y: p.Y}
	}
}
