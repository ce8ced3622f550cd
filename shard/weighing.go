package shard

import (
	"cmp"
	"fmt"
	"math"
	"reflect"
	"runtime/debug"
	"slices"
	"unsafe"

	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/internal/contract"
	"github.com/throng-sim/throng/internal/scenario"
	"github.com/throng-sim/throng/internal/step/ecsaccess"
	"github.com/throng-sim/throng/internal/step/partition"
	"github.com/throng-sim/throng/internal/step/signalqueue"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

// maxWeight bounds one entity's weight, so that no sum overflows.
const maxWeight = 1 << 20

// Weight says how much an entity with a T counts when shards split and rooms spread. T is a registered fragment
// or tag. An entity without any such type weighs 1, and one with several weighs their sum.
//
// Weigh must only read, and return a number from 0 to 2^20. It is called every few ticks, and never in a world
// that neither splits nor has rooms.
func Weight[T any](s *Simulation, weigh func(*T) float64) {
	s.register(func(p *program) error {
		if weigh == nil {
			return fmt.Errorf("the weight of %s needs a function", reflect.TypeFor[T]())
		}
		// SAFETY: bindWeights finds the element whose type is T.
		p.weights = append(p.weights, weightRule{source: reflect.TypeFor[T](), weigh: func(value unsafe.Pointer) float64 { return weigh((*T)(value)) }})
		return nil
	})
}

type weightRule struct {
	source  reflect.Type
	element ecs.TypeID
	weigh   func(value unsafe.Pointer) float64
}

func (p *program) bindWeights() error {
	types := p.registry.Types()
	for i := range p.weights {
		rule := &p.weights[i]
		at := slices.IndexFunc(types, func(t ecs.TypeInfo) bool { return t.GoType == rule.source && t.Kind != ecs.KindResource })
		if at < 0 {
			return fmt.Errorf("%s has a weight, but is not a registered fragment or tag", rule.source)
		}
		rule.element = types[at].ID
	}
	return nil
}

// weigh returns the shard's part in deciding the next map, or nil if it has none in this tick.
// It comes before the processors, while every entity is where it belongs. Shard 0 also answers the operators' orders.
func (s *state) weigh(plan *contract.Plan) (*throngv1.Weighing, error) {
	t := &s.territories
	if !t.world.Adapts() && len(plan.Cuts) == 0 {
		return nil, nil
	}
	// In the tick of a cut, entities have yet to go where they count.
	due := t.world.Adapts() && !t.cutting && s.clock.tick%uint64(cmp.Or(t.world.Split.Every, scenario.DefaultEvery)) == 0
	var all, passed []*throngv1.CutInput
	for _, i := range plan.Cuts {
		all = append(all, plan.Inputs[i].GetCut())
	}
	if s.id == 0 && all != nil {
		for i, refusal := range t.now.Check(all) {
			s.calls.answer(plan.Cuts[i], 0, refusal)
			if refusal == nil {
				passed = append(passed, all[i])
			}
		}
	}
	ordered := t.world.Adapts() && slices.ContainsFunc(all, func(o *throngv1.CutInput) bool { return int(o.Shard) == s.id && !o.Merge })
	if !due && !ordered && passed == nil {
		return nil, nil
	}
	w, err := s.scales.weigh(t.now, ordered)
	if due && t.world.Split.Below > 0 {
		t.peak = partition.Peak(t.peak, w.GetWeight())
	}
	if t.peak > 0 {
		w = cmp.Or(w, &throngv1.Weighing{})
		w.Peak = t.peak
	}
	if err != nil || s.id != 0 {
		return w, err
	}
	w = cmp.Or(w, &throngv1.Weighing{})
	w.Map, w.Due, w.Orders = t.now.Proto(), due, passed
	return w, nil
}

// sampleSize is how many points a cut is chosen from.
const sampleSize = 1024

// scales weighs a shard's entities. It keeps nothing from tick to tick but buffers.
type scales struct {
	store   ecsaccess.Store
	shard   int
	rules   []weightRule
	rooms   bool
	roomTag ecs.TypeID

	chunks  []ecsaccess.Chunk
	weights []uint64
	byRoom  map[signalqueue.Key]uint64
}

// weigh returns nil for a shard that has nothing to say. It proposes a cut if the shard is heavy, or is ordered to split.
func (sc *scales) weigh(m *partition.Map, ordered bool) (_ *throngv1.Weighing, err error) {
	defer func() {
		if r := recover(); r != nil {
			err = &ecs.PanicError{Processor: "(weights)", Value: r, Stack: debug.Stack()}
		}
	}()
	// A room's own entity weighs nothing, so an empty room is never looked at.
	sc.chunks = slices.DeleteFunc(sc.store.AppendChunks(sc.chunks[:0]), func(c ecsaccess.Chunk) bool {
		return c.Dying() || sc.rooms && c.Has(sc.roomTag)
	})
	placed := m.PlacedOn(sc.shard)
	if len(sc.chunks)+len(placed) == 0 {
		return nil, nil
	}
	w := &throngv1.Weighing{}
	clear(sc.byRoom)
	for _, c := range sc.chunks {
		w.Weight += sc.weighChunk(c)
	}
	sc.describeRooms(w, placed)
	if ordered || m.Heavy(w.Weight) {
		w.Cut = m.Propose(sc.shard, sc.sample(m.Territory(sc.shard), w.Weight))
	}
	return w, nil
}

// roomsOf returns the rooms of a chunk's entities, or nil if all are in the open world.
func (sc *scales) roomsOf(c ecsaccess.Chunk) []signalqueue.Key {
	if !sc.rooms {
		return nil
	}
	return columnOf[signalqueue.Key](c, roomID)
}

// weighChunk adds to the rooms' weights, and returns that in the open world. An entity with no place counts in neither: no cut would move it.
func (sc *scales) weighChunk(c ecsaccess.Chunk) (open uint64) {
	rooms, placed := sc.roomsOf(c), c.Has(positionID)
	if rooms == nil && !placed {
		return 0
	}
	for row, weight := range sc.weightsOf(c) {
		switch {
		case rooms != nil && rooms[row] != signalqueue.Key{}:
			if sc.byRoom == nil {
				sc.byRoom = map[signalqueue.Key]uint64{}
			}
			sc.byRoom[rooms[row]] += weight
		case placed:
			open += weight
		}
	}
	return open
}

// weightsOf returns the weight of each row, in a buffer that it reuses.
func (sc *scales) weightsOf(c ecsaccess.Chunk) []uint64 {
	const unweighed = math.MaxUint64
	rows := len(c.Entities())
	sc.weights = slices.Grow(sc.weights[:0], rows)[:rows]
	for row := range sc.weights {
		sc.weights[row] = unweighed
	}
	for _, rule := range sc.rules {
		for row := 0; row < rows && c.Has(rule.element); row++ {
			value := c.Value(rule.element, row)
			if value == nil {
				continue
			}
			weight := rule.weigh(value)
			if !(weight >= 0 && weight <= maxWeight) { // NaN must fail too.
				panic(fmt.Errorf("the %s of entity %s weighs %v, which is not from 0 to %d", rule.source, c.Entities()[row], weight, maxWeight))
			}
			if sc.weights[row] == unweighed {
				sc.weights[row] = 0
			}
			sc.weights[row] += uint64(weight * partition.Unit)
		}
	}
	for row, weight := range sc.weights {
		if weight == unweighed {
			sc.weights[row] = partition.Unit
		}
	}
	return sc.weights
}

// describeRooms lists the rooms that the map has put here and are empty, and then those that are worth moving, heaviest first.
func (sc *scales) describeRooms(w *throngv1.Weighing, placed []signalqueue.Key) {
	for _, weight := range sc.byRoom {
		w.RoomWeight += weight
	}
	w.RoomCount = uint32(len(sc.byRoom))
	var heavy []signalqueue.Key
	for room, weight := range sc.byRoom {
		if weight > 0 && weight*partition.RoomShare >= w.Weight+w.RoomWeight {
			heavy = append(heavy, room)
		}
	}
	slices.SortFunc(heavy, func(a, b signalqueue.Key) int {
		return cmp.Or(cmp.Compare(sc.byRoom[b], sc.byRoom[a]), partition.CompareRooms(a, b))
	})
	empty := slices.DeleteFunc(placed, func(room signalqueue.Key) bool { return sc.byRoom[room] > 0 })
	for _, room := range append(empty, heavy...) {
		w.Rooms = append(w.Rooms, &throngv1.PlacedRoom{KeyHigh: room.High, KeyLow: room.Low, Weight: sc.byRoom[room]})
	}
}

// sample returns the X and Y of points in a territory, one for each equal part of a weight.
func (sc *scales) sample(territory partition.Box, total uint64) (sample [2][]float64) {
	if total == 0 {
		return sample
	}
	step, sum := (total+sampleSize-1)/sampleSize, uint64(0)
	// Rows are often in a pattern, such as that of a lattice, which points at fixed steps would follow.
	jitter := func(n uint64) uint64 { return n*step + signalqueue.Mix(n)%step }
	taken := uint64(0)
	next := jitter(taken)
	for _, c := range sc.chunks {
		positions, rooms := columnOf[partition.Point](c, positionID), sc.roomsOf(c)
		if positions == nil {
			continue
		}
		for row, weight := range sc.weightsOf(c) {
			if rooms != nil && rooms[row] != (signalqueue.Key{}) {
				continue
			}
			sum += weight
			for ; next < sum; next = jitter(taken) {
				taken++
				if at := &positions[row]; territory.Contains(at[0], at[1]) {
					sample[0], sample[1] = append(sample[0], at[0]), append(sample[1], at[1])
				}
			}
		}
	}
	return sample
}
