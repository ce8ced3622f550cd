package shard

import (
	"cmp"
	"sync"

	"google.golang.org/protobuf/proto"

	"github.com/throng-sim/throng/internal/contract"
	"github.com/throng-sim/throng/internal/scenario"
	"github.com/throng-sim/throng/internal/step/partition"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

// A change of the map takes three ticks. In the first, shards broadcast their weights, and each node decides the same
// from them. In the second, leavers and ghosts go by the new map, while queries still have the old sight, since
// that is what the ghosts at hand cover. From the third on, the sight is the new one.

// territories holds a shard's copy of the map, and keeps the border and the visibility true to it.
type territories struct {
	shard      int
	world      *scenario.World
	maps       *mapCache
	border     *border
	visibility *visibility

	// next is the map that the coming tick changes to, or nil. Cutting is set in that tick.
	now, next *partition.Map
	cutting   bool
	// peak is that of the shard's weight.
	peak uint64

	// findings and surveyed are for operators, and no part of the state.
	findings, surveyed *throngv1.Survey
}

func (t *territories) start(now, next *partition.Map) {
	t.change(now)
	t.next, t.cutting, t.visibility.sight.Box = next, false, now.Sight(t.shard)
	t.border.void = false // There has been no test, and a loaded shard must go on as one that has stayed.
}

func (t *territories) change(m *partition.Map) {
	t.now, t.next, t.cutting, t.surveyed = m, nil, true, nil
	t.border.follow(m)
	t.visibility.follow(m, t.shard)
}

func (t *territories) beginTick() {
	if t.cutting {
		t.cutting, t.visibility.sight.Box = false, t.now.Sight(t.shard)
	}
	if t.next != nil {
		t.change(t.next)
	}
}

// receive takes what was decided in this tick.
func (t *territories) receive(tally *contract.Tally) (err error) {
	if tally.Findings != nil && t.shard == 0 {
		t.findings, t.surveyed = tally.Findings, nil
	}
	if tally.Remaps {
		t.next, err = t.maps.read(tally.Map)
	}
	return err
}

// save returns the maps. A next one that is the bare grid is empty, since nil says that there is none.
func (t *territories) save() (now, next *throngv1.ShardMap) {
	if t.next != nil {
		next = cmp.Or(t.next.Proto(), &throngv1.ShardMap{})
	}
	return t.now.Proto(), next
}

func (t *territories) load(now, next *throngv1.ShardMap) error {
	current, err := t.maps.read(now)
	var coming *partition.Map
	if err == nil && next != nil {
		coming, err = t.maps.read(next)
	}
	if err == nil {
		t.start(current, coming)
	}
	return err
}

// survey describes the map, on shard 0 of a world in which that can change.
func (t *territories) survey() *throngv1.Survey {
	if t.shard != 0 || t.surveyed != nil || !t.world.Adapts() {
		return t.surveyed
	}
	t.surveyed = &throngv1.Survey{}
	found := t.findings.GetUsed()
	for shard := range t.world.Usable() {
		s := &throngv1.ShardSurvey{Shard: uint32(shard)}
		if len(found) > 0 && found[0].Shard == s.Shard {
			s.Rooms, s.CannotSplit, found = found[0].Rooms, found[0].CannotSplit, found[1:]
		}
		if b, ok := t.now.Bounds(shard); ok && !t.world.Keyed {
			s.Box = []float64{b.MinX, b.MinY, b.MaxX, b.MaxY}
		}
		if s.Box != nil || s.Rooms > 0 {
			t.surveyed.Used = append(t.surveyed.Used, s)
		}
	}
	return t.surveyed
}

// mapCache reads stored maps, so that the shards of a node share one copy of each.
type mapCache struct {
	bare *partition.Map

	mu sync.Mutex
	// recent has the latest first. A saved shard has at most two.
	recent [2]*partition.Map
}

func (c *mapCache) read(stored *throngv1.ShardMap) (*partition.Map, error) {
	if stored.GetColumns() == 0 {
		return c.bare, nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, m := range c.recent {
		if m != nil && (m.Proto() == stored || proto.Equal(m.Proto(), stored)) {
			return m, nil
		}
	}
	m, err := c.bare.Read(stored)
	if err == nil {
		c.recent = [2]*partition.Map{m, c.recent[0]}
	}
	return m, err
}

// decide adds to a tally what follows from the weighings among the broadcasts.
func (c *mapCache) decide(tally *contract.Tally, tick uint64, broadcasts []*throngv1.Broadcast) error {
	if len(broadcasts) == 0 || broadcasts[0].Weighing == nil || broadcasts[0].From != 0 {
		return nil
	}
	first, weighings := broadcasts[0].Weighing, map[int]*throngv1.Weighing{}
	for _, b := range broadcasts {
		if b.Weighing != nil {
			weighings[int(b.From)] = b.Weighing
		}
	}
	m, err := c.read(first.Map)
	if err != nil {
		return err
	}
	decision := m.Decide(tick, first.Due, first.Orders, weighings)
	if decision.Next != nil {
		tally.Remaps, tally.Map = true, decision.Next.Proto()
	}
	if !first.Due {
		return nil
	}
	tally.Findings = &throngv1.Survey{}
	for _, b := range broadcasts {
		if stuck := decision.Stuck[int(b.From)]; stuck != "" || b.Weighing.GetRoomCount() > 0 {
			tally.Findings.Used = append(tally.Findings.Used, &throngv1.ShardSurvey{Shard: b.From, CannotSplit: stuck, Rooms: b.Weighing.RoomCount})
		}
	}
	return nil
}
