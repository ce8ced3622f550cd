package placement

import (
	"cmp"
	"slices"

	"github.com/throng-sim/throng/internal/scenario"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

// Atlas says where the shards are in a world whose territories are not those of its first grid. A nil one knows nothing.
type Atlas struct {
	// boxes has x0, y0, x1 and y1 of each shard that has a territory.
	boxes      [][]float64
	spares     []bool
	neighbours [][]int
}

// NewAtlas takes the shards of a status. One with neither a territory nor rooms is a spare.
func NewAtlas(shards []*throngv1.ShardStatus, w scenario.World) *Atlas {
	a := &Atlas{neighbours: make([][]int, len(shards))}
	for _, s := range shards {
		a.boxes, a.spares = append(a.boxes, s.Box), append(a.spares, len(s.Box) != 4 && s.Rooms == 0 && int(s.Id) >= roomShards(w))
	}
	for axis := range 2 {
		starting := map[float64][]int{}
		for shard, box := range a.boxes {
			if len(box) == 4 {
				starting[box[axis]] = append(starting[box[axis]], shard)
			}
		}
		for shard, box := range a.boxes {
			if len(box) != 4 {
				continue
			}
			end := box[2+axis]
			if w.Wrap && end == w.Size[axis] {
				end = 0
			}
			for _, other := range starting[end] {
				if b := a.boxes[other]; other != shard && max(b[1-axis], box[1-axis]) < min(b[3-axis], box[3-axis]) {
					a.neighbours[shard], a.neighbours[other] = append(a.neighbours[shard], other), append(a.neighbours[other], shard)
				}
			}
		}
	}
	return a
}

// roomShards counts the shards of a keyed world, which are in use though they have no territory.
func roomShards(w scenario.World) int {
	if w.Keyed {
		return w.Cells()
	}
	return 0
}

func (a *Atlas) spare(shard int) bool { return a != nil && a.spares[shard] }

// pull is by how much a move would lower the number of borders between nodes.
func (a *Atlas) pull(owners []int, shard, to int) (gain int) {
	if a == nil {
		return 0
	}
	for _, other := range a.neighbours[shard] {
		switch owners[other] {
		case to:
			gain++
		case owners[shard]:
			gain--
		}
	}
	return gain
}

// Borders counts the pairs of neighbours that are on different nodes.
func (a *Atlas) Borders(owners []int) (n int) {
	for shard, others := range a.neighbours {
		for _, other := range others {
			if other > shard && owners[other] != owners[shard] {
				n++
			}
		}
	}
	return n
}

// Closer reports whether a placement keeps neighbours together so much better than another that moves are worth it.
func (a *Atlas) Closer(plan, owners []int) bool {
	return a != nil && 4*(a.Borders(plan)+1) <= 3*a.Borders(owners)
}

// regroup cuts the world into one region of equal weight for each target, and gives each to the node that has most of it.
func (s *Shards) regroup(owners []int, weights []float64, targets []int) []int {
	var placed []int
	for shard, box := range s.boxes {
		if len(box) == 4 && !s.pinned(shard) {
			placed = append(placed, shard)
		}
	}
	regions := s.bisect(placed, weights, len(targets))
	type claim struct {
		region, node int
		weight       float64
	}
	var claims []claim
	for region, shards := range regions {
		held := map[int]float64{}
		for _, shard := range shards {
			held[owners[shard]] += weights[shard]
		}
		for _, node := range targets {
			claims = append(claims, claim{region, node, held[node]})
		}
	}
	slices.SortStableFunc(claims, func(a, b claim) int { return cmp.Compare(b.weight, a.weight) })
	owners = slices.Clone(owners)
	given, taken := map[int]bool{}, map[int]bool{}
	for _, c := range claims {
		if given[c.region] || taken[c.node] {
			continue
		}
		given[c.region], taken[c.node] = true, true
		for _, shard := range regions[c.region] {
			owners[shard] = c.node
		}
	}
	return owners
}

// bisect splits shards into so many regions, each time across the longer side of their centres' spread.
func (a *Atlas) bisect(shards []int, weights []float64, regions int) [][]int {
	if regions == 1 || len(shards) < 2 {
		return [][]int{shards}
	}
	centre := func(shard, axis int) float64 { return a.boxes[shard][axis] + a.boxes[shard][2+axis] }
	order := func(axis int) float64 {
		slices.SortFunc(shards, func(x, y int) int {
			return cmp.Or(cmp.Compare(centre(x, axis), centre(y, axis)), cmp.Compare(centre(x, 1-axis), centre(y, 1-axis)))
		})
		return centre(shards[len(shards)-1-len(shards)/8], axis) - centre(shards[len(shards)/8], axis)
	}
	if wide := order(0); order(1) < wide {
		order(0)
	}
	var total, sum float64
	for _, shard := range shards {
		total += weights[shard]
	}
	n, share := 0, total*float64(regions/2)/float64(regions)
	for ; n < len(shards)-1 && (n == 0 || sum+weights[shards[n]]/2 < share); n++ {
		sum += weights[shards[n]]
	}
	return append(a.bisect(shards[:n], weights, regions/2), a.bisect(shards[n:], weights, regions-regions/2)...)
}

// placeSpares deals the spares out, and puts the one that the next split will fill on the lightest node.
func (s *Shards) placeSpares(owners []int, weights []float64, targets []int) {
	load, first := loads(owners, weights), true
	for shard := range owners {
		switch {
		case !s.spare(shard) || s.pinned(shard):
		case first:
			owners[shard], first = slices.MinFunc(targets, func(a, b int) int { return cmp.Compare(load[a], load[b]) }), false
		default:
			owners[shard] = dealt(shard, targets)
		}
	}
}
