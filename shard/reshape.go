package shard

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/internal/contract"
	"github.com/throng-sim/throng/internal/step/partition"
	"github.com/throng-sim/throng/internal/step/signalqueue"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

// A revision can give the world another shape: a size, a grid, more shards, or rooms. Every shard then loads under a map
// that its entities do not fit, and the shards that are new have nothing at all. A round before the next tick mends both.

const shapeName = "throng.shape"

// shape is what a saved shard remembers of its world.
type shape struct {
	Shape  string `json:"shape"`
	Shards int    `json:"shards"`
}

// rememberShape leaves out a bare grid that has never changed, so that the shards which have no such value need no migration.
func (p *program) rememberShape() error {
	s := p.scenario
	if !s.Reshaped() && !s.World.Adapts() {
		return nil
	}
	data, err := json.Marshal(shape{s.World.Shape(), s.Shards()})
	return errors.Join(err, p.legend.addValue(shapeName, data))
}

// reshaping is what a shard keeps of the changes of shape.
type reshaping struct {
	// from is the number of shards before the change, until the round that follows it. Otherwise it is zero.
	from int
	// unborn is set until a shard that the change has added gets its inheritance.
	unborn bool
	// inherited has what the resources that it got then add to each sum. Without taking that away, shard 0's would count twice.
	inherited map[string]uint64
}

func (r *reshaping) save(saved *throngv1.ShardState) {
	saved.ReshapedFrom, saved.Unborn, saved.Inherited = uint32(r.from), r.unborn, r.inherited
}

func (r *reshaping) load(saved *throngv1.ShardState) {
	*r = reshaping{int(saved.ReshapedFrom), saved.Unborn, saved.Inherited}
}

// loadMap gives a loaded shard its map. Old is the legend of the program that saved it, if that is another.
func (s *state) loadMap(saved *throngv1.ShardState, old *storedLegend) error {
	p, now, next := s.program, saved.Map, saved.NextMap
	if old == nil || bytes.Equal(old.values[shapeName], p.legend.values[shapeName]) {
		return s.territories.load(now, next)
	}
	was := shape{Shards: p.scenario.Homes()}
	if data := old.values[shapeName]; data != nil && json.Unmarshal(data, &was) != nil {
		return errDamagedLegend
	}
	s.reshaping.from = cmp.Or(s.reshaping.from, was.Shards)
	// The cuts stay if they can. All entities are about to be placed afresh, so a map that was to come holds at once.
	now, err := p.maps.bare.Refit(cmp.Or(next, now))
	if err != nil {
		return err
	}
	return s.territories.load(now, nil)
}

// countDisplaced tells the operator what the round after a change of shape will do. It changes nothing.
// What only goes along with its owner is not counted.
func (m *Migration) countDisplaced() {
	s := m.state
	if s.reshaping.from == 0 {
		return
	}
	where, beyond, leaving := s.territories.now, 0, 0
	for _, c := range s.store.AppendChunks(nil) {
		if c.Dying() {
			continue
		}
		positions := columnOf[partition.Point](c, positionID)
		var rooms []signalqueue.Key
		if s.border.hasRooms(c) {
			rooms = columnOf[signalqueue.Key](c, roomID)
		}
		for row := range c.Entities() {
			to := s.id
			if positions != nil && finite(positions[row][0]) && finite(positions[row][1]) {
				x, y := positions[row][0], positions[row][1]
				if x < 0 || y < 0 || x >= where.Size[0] || y >= where.Size[1] {
					beyond++
				}
				if !s.border.keyed {
					to = where.Locate(where.Normalize(x, y))
				}
			}
			if rooms != nil && rooms[row] != (signalqueue.Key{}) {
				to = where.RoomShard(rooms[row])
			}
			if to != s.id {
				leaving++
			}
		}
	}
	if where.Wrap {
		m.Count("are beyond the world's edge, and wrap round", beyond)
	} else {
		m.Count("are beyond the world's edge", beyond)
	}
	m.Count("move to another shard", leaving)
}

func (s *state) Migrated() bool { return s.ghosts.stale || s.reshaping.from > 0 || s.reshaping.unborn }

func (s *state) SendMigrated() ([]*throngv1.ShardMail, error) {
	out := &s.second
	out.empty()
	s.visibility.sendPast(out, s.border.keyed)
	if s.reshaping.from == 0 {
		s.visibility.sendGhosts(out)
		return out.filled, nil
	}
	if s.id == 0 {
		inheritance := s.bequeath()
		for shard := s.reshaping.from; shard < s.program.Shards(); shard++ {
			out.to(shard).Inheritance = inheritance
		}
	}
	if err := s.border.findLeavers(); err != nil {
		return nil, s.haltNext(err)
	}
	s.sendLate(out)
	s.directory.early = len(s.directory.left)
	return out.filled, nil
}

func (s *state) ReceiveMigrated(mail []*throngv1.ShardMail, from []uint32) error {
	s.ghosts.forget(from)
	s.visibility.sight.Forget(func(owner int) bool { return slices.Contains(from, uint32(owner)) })
	if s.reshaping.from == 0 && !s.reshaping.unborn {
		for _, m := range mail {
			s.visibility.sight.Learn(m.Past)
			if int(m.From) != s.id { // A migration may have moved an entity over the border, and it is still here.
				s.ghosts.add(m.Ghosts)
			}
		}
		return nil
	}
	s.reshaping.from = 0
	if s.reshaping.unborn {
		if len(mail) == 0 || mail[0].Inheritance == nil {
			return fmt.Errorf("shard %d is new, and shard 0 does not know of it", s.id)
		}
		if err := s.inherit(mail[0].Inheritance); err != nil {
			return s.haltNext(err)
		}
	}
	return s.haltNext(s.receiveLate(mail))
}

// haltNext is halt for the round before a tick.
func (s *state) haltNext(err error) error {
	s.clock.tick++
	defer func() { s.clock.tick-- }()
	return s.halt(err)
}

// bequeath returns all that the shards have in common.
func (s *state) bequeath() *throngv1.Inheritance {
	in := &throngv1.Inheritance{Tick: s.clock.tick, Notes: s.notes, Resources: map[string][]byte{}, Map: s.territories.now.Proto()}
	for i := range s.globals.totals {
		in.Globals = append(in.Globals, s.globals.appendTotal(nil, i))
	}
	for id, o := range s.program.elements {
		if o.kind != ecs.KindResource || o.notInherited {
			continue
		}
		if value, ok := s.store.AppendResource(nil, ecs.TypeID(id)); ok {
			in.Resources[s.program.schema.Elements[id].Name] = value
		}
	}
	for l := range signalqueue.Letters(s.queue.Run) {
		if l.Has(signalqueue.Broadcast) {
			in.Broadcasts = append(in.Broadcasts, l...)
		}
	}
	return in
}

func (s *state) inherit(in *throngv1.Inheritance) error {
	p := s.program
	s.clock.tick, s.queue.Now, s.notes = in.Tick, in.Tick+1, maps.Clone(in.Notes)
	s.queue.Accept(in.Broadcasts)
	s.globals.receive(in.Globals)
	s.store.Mark() // The resources count as changed.
	for id, e := range p.schema.Elements {
		if value, ok := in.Resources[e.Name]; ok {
			if err := s.store.ImportResource(ecs.TypeID(id), value); err != nil {
				return err
			}
		}
	}
	// Only a load runs the hooks that build local resources from the others.
	if err := s.store.Load(s.store.Save(nil), nil); err != nil {
		return err
	}
	s.reshaping = reshaping{}
	inherited := map[string]uint64{}
	for i := range p.metrics {
		m := &p.metrics[i]
		if m.element < 0 || contract.Aggregate(m.rule) != contract.Sum {
			continue
		}
		if _, ok := in.Resources[p.schema.Elements[m.element].Name]; ok {
			inherited[m.key()] = s.sample(m).Value
		}
	}
	s.reshaping.inherited = inherited
	return s.territories.load(in.Map, nil)
}
