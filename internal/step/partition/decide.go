package partition

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"

	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

// Unit is the weight of an ordinary entity. Weights are whole numbers, so that their sums are exact.
const Unit = 1 << 10

// restWeighings is how many weighings a cut lasts at least. That keeps a weight which swings from splitting and merging at each.
const restWeighings = 4

// Peak returns a territory's weight, or what is left of its last peak if that is more. Merges go by it,
// so a crowd that steps over a cut and back does not undo the cuts on either side.
func Peak(last, weight uint64) uint64 {
	if last -= last / 3; last < Unit {
		return weight
	}
	return max(last, weight)
}

// Decision is what follows from the weighings of one tick.
type Decision struct {
	// Next is nil if the map stays.
	Next *Map
	// Stuck says for each shard that is too heavy why it has not split.
	Stuck map[int]string
}

// Heavy reports whether a territory of this weight should split.
func (m *Map) Heavy(weight uint64) bool {
	above := m.world.Split.Above
	return above > 0 && float64(weight) > above*Unit
}

// planner makes the next map.
type planner struct {
	*draft
	before    *Map
	tick      uint64
	weighings map[int]*throngv1.Weighing
	// spares had no territory before, and touched has the shards whose weighings no longer hold.
	spares  []int
	touched map[int]bool
}

func (m *Map) plan(tick uint64, weighings map[int]*throngv1.Weighing) *planner {
	p := &planner{draft: m.draft(), before: m, tick: tick, weighings: weighings, touched: map[int]bool{}}
	// The lowest comes first, so a shard that a merge has emptied is used before one that never had a territory.
	for shard := m.world.Cells(); shard < m.world.Usable(); shard++ {
		if !m.has(shard) {
			p.spares = append(p.spares, shard)
		}
	}
	return p
}

// Check says for each of a tick's orders why it cannot be obeyed, or has nil. That does not depend on any weight.
func (m *Map) Check(orders []*throngv1.CutInput) []error {
	p, refusals := m.plan(0, nil), make([]error, len(orders))
	for i, order := range orders {
		refusals[i] = p.obey(order)
	}
	return refusals
}

// Decide obeys the orders that Check has passed. If a weighing is due, it also follows the weights.
// A shard without a weighing weighs nothing.
func (m *Map) Decide(tick uint64, due bool, orders []*throngv1.CutInput, weighings map[int]*throngv1.Weighing) Decision {
	p := m.plan(tick, weighings)
	for _, order := range orders {
		_ = p.obey(order) // It has been checked.
	}
	var decision Decision
	if due {
		p.mergeLight()
		decision.Stuck = p.splitHeavy()
		p.spreadRooms()
	}
	if p.changed {
		decision.Next, p.stored = p.Map, p.encode()
	}
	return decision
}

func (p *planner) obey(order *throngv1.CutInput) error {
	shard := int(order.Shard)
	bounds, had := p.before.Bounds(shard)
	_, has := p.Bounds(shard)
	switch {
	case p.world.Keyed:
		return errors.New("a keyed world has no territories")
	case !had:
		return fmt.Errorf("shard %d has no territory", shard)
	case !has || p.touched[shard]:
		return fmt.Errorf("the territory of shard %d is being changed already; try again", shard)
	case order.Merge && !p.has(shard):
		return fmt.Errorf("shard %d has a whole cell of the grid; to join cells, change world.shards", shard)
	case order.Merge:
		p.mergeTouching(shard)
		return nil
	case len(p.spares) == 0:
		return errors.New(p.noSpare())
	}
	cut, wide := p.middle(bounds)
	if !wide {
		return fmt.Errorf("the territory of shard %d is too small: each half must be %d margins wide", shard, leastMargins)
	}
	if proposed, ok := p.proposal(shard); ok {
		cut = proposed
	}
	cut.byHand = true
	p.splitOff(shard, cut)
	return nil
}

func (p *planner) noSpare() string {
	const remedy = "coordinator scenario apply --set world.split.max_shards=N"
	switch unset, usable := p.world.Split.MaxShards == 0, p.world.Usable(); {
	case unset && p.Shards > usable:
		return "no spare may take a territory without world.split; allow that with: " + remedy
	case unset:
		return "the world has no spare shard; add some with: " + remedy
	case p.Shards > usable:
		return fmt.Sprintf("only %d of the %d shards may have a territory, so the spares stay empty; raise world.split.max_shards", usable, p.Shards)
	}
	return fmt.Sprintf("all %d shards have a territory; raise world.split.max_shards", p.world.Usable())
}

func (p *planner) proposal(shard int) (Cut, bool) {
	proposed := p.weighings[shard].GetCut()
	bounds, _ := p.Bounds(shard)
	cut := Cut{Axis: int(proposed.GetAxis()), At: proposed.GetAt()}
	return cut, proposed != nil && p.allows(bounds, cut)
}

func (p *planner) splitOff(shard int, cut Cut) {
	cut.tick = p.tick
	p.split(shard, p.spares[0], cut)
	p.touched[shard], p.touched[p.spares[0]] = true, true
	p.spares = p.spares[1:]
}

func (p *planner) mergeTouching(shard int) {
	p.touched[shard] = true
	if shard != p.leaves[shard].cell {
		for _, heir := range p.heirs(shard) {
			p.touched[heir] = true
		}
	}
	p.merge(shard)
}

// mergeLight empties each shard whose heirs could all take the whole of its weight. It starts with the highest,
// so that of two halves the older shard stays.
func (p *planner) mergeLight() {
	rules := &p.world.Split
	if rules.Below == 0 {
		return
	}
	for _, shard := range slices.Backward(slices.Sorted(maps.Keys(p.leaves))) {
		if p.touched[shard] || !p.has(shard) || p.leaves[shard].cell == shard {
			continue
		}
		_, path := p.path(shard)
		if cut, _ := beside(path); cut.byHand || p.tick < cut.tick+uint64(restWeighings*rules.Every) {
			continue
		}
		if !slices.ContainsFunc(p.heirs(shard), func(heir int) bool {
			return p.touched[heir] || float64(p.weighings[shard].GetPeak()+p.weighings[heir].GetPeak()) > rules.Below*Unit
		}) {
			p.mergeTouching(shard)
		}
	}
}

// splitHeavy gives the spares to the heaviest first.
func (p *planner) splitHeavy() (stuck map[int]string) {
	var heavy []int
	for shard, w := range p.weighings {
		if _, has := p.Bounds(shard); has && p.Heavy(w.Weight) && !p.touched[shard] {
			heavy = append(heavy, shard)
		}
	}
	slices.SortFunc(heavy, func(a, b int) int {
		return cmp.Or(cmp.Compare(p.weighings[b].Weight, p.weighings[a].Weight), cmp.Compare(a, b))
	})
	stuck = map[int]string{}
	for _, shard := range heavy {
		switch cut, ok := p.proposal(shard); {
		case !ok:
			stuck[shard] = fmt.Sprintf("its entities stand too close together for two territories that are each %d margins wide", leastMargins) + p.describeWeight(shard)
		case len(p.spares) == 0:
			stuck[shard] = p.noSpare() + p.describeWeight(shard)
		default:
			p.splitOff(shard, cut)
		}
	}
	return stuck
}

// describeWeight rounds up to two digits, since the leader builds a new atlas whenever the text changes.
func (p *planner) describeWeight(shard int) string {
	weight, step := (p.weighings[shard].Weight+Unit-1)/Unit, uint64(1)
	for weight > 100*step {
		step *= 10
	}
	return fmt.Sprintf(" (it weighs about %d, and splits above %s)", (weight+step-1)/step*step, strconv.FormatFloat(p.world.Split.Above, 'f', -1, 64))
}
