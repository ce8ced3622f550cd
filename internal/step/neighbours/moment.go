package neighbours

import (
	"math"

	"github.com/throng-sim/throng/internal/step/neighbours/strips"
	"github.com/throng-sim/throng/internal/step/signalqueue"
)

// Moment is a selection's index of one tick of the past. It is built when it is first asked for, and then only read.
type Moment struct {
	// Trails is in the order of the ghosts, which an item's Source gives.
	Trails []Trail
	Rooms  map[signalqueue.Key]*Place
}

// Place indexes one room, or the open world. Its items are where the entities were at the end of the tick.
type Place struct {
	strips.Index
	Items []strips.Item
}

// Trail is an entity, and the way that it went in the next tick. That is zero if it jumped, died or changed its room.
type Trail struct {
	Ghost    Ghost
	Identity uint64
	DX, DY   float64
}

// Rewind returns the tick of the past at or before a moment, and the fraction of the way to the next. The moment
// is kept within what the selection keeps. The index is nil if nothing was there.
func (s *Selection) Rewind(moment float64) (_ *Moment, tick uint64, fraction float64) {
	p := &s.sight.past
	if earliest := max(0, float64(p.latest)-float64(s.Keeps)); !(moment > earliest) { // NaN too.
		moment = earliest
	}
	whole, fraction := math.Modf(min(moment, float64(p.latest)))
	t := p.at(uint64(whole))
	if t == nil {
		return nil, uint64(whole), fraction
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.indexes == nil {
		t.indexes = map[*Selection]*Moment{}
	}
	if t.indexes[s] == nil {
		t.indexes[s] = s.index(t, p.at(t.tick+1))
	}
	return t.indexes[s], t.tick, fraction
}

func (s *Selection) index(t, next *pastTick) *Moment {
	type whereabouts struct {
		room signalqueue.Key
		x, y float64
	}
	later := map[uint64]whereabouts{}
	if next != nil {
		for g, room := range next.each {
			later[g.Entity()] = whereabouts{room, g.coordinate(0), g.coordinate(1)}
		}
	}
	m, unsorted := &Moment{Rooms: map[signalqueue.Key]*Place{}}, map[signalqueue.Key][]strips.Item{}
	for g, room := range t.each {
		if !s.accepts(g.has) {
			continue
		}
		trail, x, y := Trail{Ghost: g, Identity: g.Entity()}, g.coordinate(0), g.coordinate(1)
		if s.sight.Format.Identified {
			trail.Identity = g.Identity()
		}
		// Every shard that can be asked about the entity has seen the end of a step, so all agree on what is a jump.
		if to, ok := later[g.Entity()]; ok && to.room == room {
			if dx, dy := s.shortest(to.x-x, 0), s.shortest(to.y-y, 1); float64(dx*dx)+float64(dy*dy) <= s.Step*s.Step {
				trail.DX, trail.DY = dx, dy
			}
		}
		unsorted[room] = append(unsorted[room], strips.Item{X: x, Y: y, Entity: trail.Identity, Source: len(m.Trails)})
		m.Trails = append(m.Trails, trail)
	}
	cut := strips.NewCut(s.sight.Map.Size[1], s.Radius)
	for room, items := range unsorted { // The order does not matter: each room has an index of its own.
		place := &Place{Items: make([]strips.Item, len(items))}
		place.Build(cut, items, place.Items, 0)
		m.Rooms[room] = place
	}
	return m
}

// shortest returns a difference along an axis, across the edge of a wrapping world if that is shorter.
func (s *Selection) shortest(d float64, axis int) float64 {
	if size := s.sight.Map.Size[axis]; s.sight.Map.Wrap && 2*math.Abs(d) > size {
		return d - math.Copysign(size, d)
	}
	return d
}
